"""What only the judge holds of this kit."""
