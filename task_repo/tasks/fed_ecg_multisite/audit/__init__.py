"""What no image holds of this task."""
