"""A worker's own copy of Python and its libraries, which becomes all of the file system that it can name.

The kernel remembers much of a file that two processes can both name: its locks, its access time, which of its
pages are cached, and even which names were looked up beside it in vain. A fresh copy has no such past.
"""

import importlib.metadata
import os
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runtime.confinement.closed_paths import installed_packages

_RUNTIME_LIBRARIES = (
    *("libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil"),  # of C
    *("libstdc++", "libgcc_s", "libgomp", "libatomic"),  # of C++ and OpenMP
    *("libz", "libbz2", "liblzma", "libffi", "libssl", "libcrypto", "libsqlite3", "libexpat", "libuuid"),
)
_NEVER_IMPORTED = re.compile(
    r"tests?|(site|dist)-packages|config-\d.*|ensurepip|idlelib|lib2to3|pydoc_data|tkinter|turtledemo"
    r"|.*\.(pyi|h|a|opt-\d\.pyc)"
)
# What a library loads without declaring it: BLAS, a base class, and the classes in a compressed pickle.
_UNDECLARED = {"numba": "scipy", "lightgbm": "scikit_learn", "joblib": "scikit_learn"}
_OPTIONAL = re.compile(r";.*\bextra\b")
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Library:
    paths: list[Path]  # its folders and files at the top of `site-packages`
    requires: list[str]


def _normalised(requirement: str) -> str:
    return re.sub(r"[-.]", "_", re.split(r"[^\w.-]", requirement)[0]).lower()


def _installed() -> dict[str, Library]:
    found: dict[str, Library] = {}
    for each in importlib.metadata.distributions():
        listing = each.read_text("RECORD") or each.read_text("top_level.txt") or ""
        tops = set(re.findall(r"^\w[^/,\n]*", listing, re.MULTILINE)) - {"__pycache__"}
        metadata = each.metadata
        name = _normalised(metadata["Name"] or "")
        needed = (line for line in metadata.get_all("Requires-Dist", []) if not _OPTIONAL.search(line))
        requires = [_normalised(line) for line in needed]
        requires.append(_UNDECLARED.get(name, name))
        found.setdefault(name, Library([Path(str(each.locate_file(top))) for top in sorted(tops)], requires))
    return found


def _libraries_named(words: Collection[str]) -> Iterator[Path]:
    """NumPy, each library that one of these words would import, and all that those need."""
    installed = _installed()
    waiting = [name for name, each in installed.items() if any(path.stem in words for path in each.paths)]
    waiting.append("numpy")
    while waiting:
        if library := installed.pop(waiting.pop(), None):
            waiting += library.requires
            yield from library.paths


def mapped_files() -> list[Path]:
    """Those that this process runs from. It keeps them when it changes its root."""
    maps = Path("/proc/self/maps")
    names = re.findall(r" (/.*)$", maps.read_text(), re.MULTILINE) if maps.exists() else []
    return [path for path in map(Path, set(names)) if path.is_file()]


def _runtime_libraries() -> Iterator[Path]:
    yield from Path("/lib64").glob("ld-linux*")  # which starts a program that a submission brings
    beside_libc = [file.parent for file in mapped_files() if re.match(r"libc[.-]", file.name)]
    for folder in (*beside_libc, Path(sys.base_prefix, "lib")):
        for name in _RUNTIME_LIBRARIES:
            yield from (path for path in folder.glob(f"{name}.so.*") if path.stem.endswith(".so"))


def files_under(path: Path) -> list[Path]:
    return [each for each in path.rglob("*") if each.is_file()]


def _importable(path: Path, closed: Collection[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in closed:
        for child in path.iterdir():
            if not _NEVER_IMPORTED.fullmatch(child.name):
                yield from _importable(child, closed)


def needed_by(submission: Path, closed: Iterable[str]) -> list[Path]:
    """The files of Python, of the C and C++ runtimes, and of each library that the submission names."""
    words = {word for file in files_under(submission) for word in re.findall(rb"\w{3,}", file.read_bytes())}
    roots = [
        Path(sysconfig.get_path("stdlib")),
        *_libraries_named({word.decode() for word in words}),
        *_runtime_libraries(),
    ]
    holes = {*installed_packages(), *(Path(path).resolve() for path in closed)}
    return sorted({file for root in roots for file in _importable(root, holes)})


def read_through(files: Iterable[Path]) -> None:
    """Afterwards all their pages are cached, whichever of them an earlier worker had chosen to read."""
    for file in files:
        with file.open("rb", buffering=0) as stream:
            while stream.read(_CHUNK):
                pass


def copy_files(files: Collection[Path], source: Path, target: Path) -> None:
    """Of each file, only its content is copied, and the time by which Python matches its bytecode."""
    for folder in {file.parent for file in files}:
        (target / folder.relative_to(source)).mkdir(parents=True, exist_ok=True)
    for file in files:
        copy = os.open(target / file.relative_to(source), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755)
        with file.open("rb", buffering=0) as reading, open(copy, "wb") as writing:
            while chunk := reading.read(_CHUNK):
                writing.write(chunk)
            writing.flush()
            modified = os.fstat(reading.fileno()).st_mtime_ns
            os.utime(copy, ns=(modified, modified))


def furnish(root: Path, files: Collection[Path]) -> None:
    """Make `root` a file system that holds these files at their own paths."""
    copy_files(files, Path("/"), root)
    devices = root / "dev"  # plain files serve, and making a device takes rights
    devices.mkdir()
    (devices / "urandom").write_bytes(os.urandom(_CHUNK))
    (devices / "null").touch()
    (devices / "null").chmod(0o666)
