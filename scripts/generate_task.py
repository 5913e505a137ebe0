#!/usr/bin/env python3
"""`ecg-edgebench generate`, with the same flags."""

import sys

from ecg_edgebench.cli import main

main(["generate", *sys.argv[1:]])
