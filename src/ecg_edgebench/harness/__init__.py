"""The adapter for SForge. It holds all that imports, starts, subclasses or patches it."""
