"""Shipped as the judge folder's `__main__.py`, so that `python -I DIR` imports nothing submitted."""

import os
import sys

from runtime.startup import importing

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin while they wait
    with importing():
        from runtime.judge.main import main
    sys.exit(main())
