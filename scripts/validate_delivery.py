#!/usr/bin/env python3
"""`ecg-edgebench validate`, with the same flags."""

import sys

from ecg_edgebench.cli import main

main(["validate", *sys.argv[1:]])
