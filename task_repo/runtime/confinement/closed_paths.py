"""Which paths a worker may read, and which it may not although they lie among them.

An installed ecg-edgebench holds its task repo inside `site-packages`, which a worker needs for its libraries.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

SYSTEM = ("/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/sys", "/nix/store")
_PACKAGE = "ecg_edgebench"


def _libraries() -> list[str]:
    # Not all of sys.path: an editable install would open a whole checkout.
    return [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")]


def interpreter_paths() -> list[str]:
    return [path for path in (sys.prefix, sys.base_prefix, *_libraries()) if os.path.isdir(path)]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return sorted({Path(os.path.realpath(path)) for path in paths if os.path.exists(path)})


def installed_packages() -> list[Path]:
    """Every copy of ecg-edgebench that this Python or the system holds."""
    prefixes = {Path(prefix) for prefix in (sys.prefix, sys.base_prefix, "/usr", "/usr/local")}
    found = (path for prefix in prefixes for path in prefix.glob(f"lib*/python*/*-packages/{_PACKAGE}"))
    return _real([*found, *(Path(library, _PACKAGE) for library in _libraries())])


def around(roots: Iterable[str | Path], holes: Iterable[str | Path]) -> list[Path]:
    """The fewest paths that cover `roots` but hold none of `holes`."""
    avoided = _real(holes)

    def cover(path: Path) -> Iterator[Path]:
        if not any(hole.is_relative_to(path) for hole in avoided):
            yield path
        elif path not in avoided:
            for child in path.iterdir():
                if not child.is_symlink():  # as a venv's lib64 does, it could lead back over a hole
                    yield from cover(child)

    return [path for root in _real(roots) for path in cover(root)]
