"""An entry's files as a page shows them."""

from collections.abc import Mapping
from dataclasses import dataclass

MAX_BYTES = 256 << 10  # of one entry's text. Its archive has the rest


@dataclass(frozen=True)
class Listed:
    name: str
    size: int
    text: str | None  # None for data, or beyond the limit


def listing(files: Mapping[str, bytes]) -> list[Listed]:
    """Python source has the first claim on the room."""
    listed, room = [], MAX_BYTES
    for name in sorted(files, key=lambda name: (name != "model.py", not name.endswith(".py"), name)):
        content = files[name]
        shown = len(content) <= room and b"\0" not in content
        room -= len(content) * shown
        listed.append(Listed(name, len(content), content.decode(errors="replace") if shown else None))
    return listed
