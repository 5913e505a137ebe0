"""Renders bundles, and parts that are already prepared, for a harness."""
