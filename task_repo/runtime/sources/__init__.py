"""Getting files: downloads, mirrors and their pins. Only a build needs this."""
