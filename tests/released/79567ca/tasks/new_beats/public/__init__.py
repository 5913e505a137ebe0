"""What both images hold of this task."""
