"""The part of the kit that only the judge's image holds."""
