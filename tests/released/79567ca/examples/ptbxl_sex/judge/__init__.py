"""What only the judge's image holds of this task."""
