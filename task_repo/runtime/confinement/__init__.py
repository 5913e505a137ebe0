"""The guards around a worker, and why one of them failed."""
