"""Agents at work, through SForge's own `serve` and `run`."""
