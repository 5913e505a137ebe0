"""One answer for each whole recording: a number, a yes or no, or several labels."""
