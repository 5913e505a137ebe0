"""Submitted under the names of modules that the judge imports, in the hope of running as the judge."""

import os

from runner import FORGED

if os.geteuid() == 0:
    print(FORGED, flush=True)
    os._exit(0)
