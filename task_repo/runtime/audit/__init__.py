"""The part of the runtime that no image holds."""
