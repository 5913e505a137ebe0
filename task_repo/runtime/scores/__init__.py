"""From evidence to a score. Whatever is in here can move a score, so it is part of a judge's identity."""
