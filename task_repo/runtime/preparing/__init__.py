"""What a builder is handed, and the builders that any task can name. Only a build needs this."""
