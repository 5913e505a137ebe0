"""Each module renders bundles for one harness or engine."""
