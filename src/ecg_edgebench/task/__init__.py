"""A task as the host reads it: its manifest, who sees which of its files, and its instructions."""
