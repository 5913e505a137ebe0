"""The command `run`: which runs a log folder lacks, and each one from its start to its verdict."""
