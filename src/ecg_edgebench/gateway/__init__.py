"""Stands between agents and their providers. It holds the keys, waits out failures and counts the cost."""
