"""Shipped as the judge folder's `__main__.py`, so that `python -I DIR` imports nothing submitted."""

import sys

from runtime.judge.main import main

if __name__ == "__main__":
    sys.exit(main())
