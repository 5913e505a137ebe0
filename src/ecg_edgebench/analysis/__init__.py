"""From results to conclusions. Each analysis is handed a judge, and never chooses how it runs."""
