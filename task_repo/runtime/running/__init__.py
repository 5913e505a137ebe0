"""Running a submission: its files, its trial, and both ends of the pipe."""
