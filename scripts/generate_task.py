#!/usr/bin/env python3
"""`ecg-edgebench generate`, with the same flags."""

import sys

try:
    from ecg_edgebench.cli import main
except ImportError as error:
    print(f"error: {error}. Run `make setup`, then this script with .venv/bin/python.", file=sys.stderr)
    sys.exit(2)

main(["generate", *sys.argv[1:]])
