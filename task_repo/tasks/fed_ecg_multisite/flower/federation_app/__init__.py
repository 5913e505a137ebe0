"""A Flower app that runs the unchanged submission in `solution/`, with the judge's loop and checks."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROTOCOL: dict[str, Any] = json.loads((ROOT / "protocol.json").read_text(encoding="utf-8"))


class Failed(Exception):
    """The run cannot go on. The message holds nothing of a hospital's data, so it may leave the hospital."""
