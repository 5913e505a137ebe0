"""The part of the runtime that only the judge's image holds."""
