"""What only maintainers' commands use of this kit."""
