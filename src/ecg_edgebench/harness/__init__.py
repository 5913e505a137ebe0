"""The only package that imports SForge."""
