"""The part of the kit that no image holds."""
