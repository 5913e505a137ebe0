"""What every task's images share, with a folder for each job. It knows no task."""
