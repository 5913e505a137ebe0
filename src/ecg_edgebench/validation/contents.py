"""Look inside a file: through archives, compression and base64, within limits."""

import base64
import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

MAX_BYTES = 64 << 20
MAX_DEPTH = 5
MAX_ITEMS = 500
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ENCODED = re.compile(rb"(?:[A-Za-z0-9+/]{60,}+\s*+)++[A-Za-z0-9+/]*+")


def _children(content: bytes) -> Iterator[tuple[str, bytes]]:
    stream = io.BytesIO(content)
    if content.startswith(b"PK"):  # .npz too: each member is a key
        with zipfile.ZipFile(stream) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    yield name.removesuffix(".npy"), member.read(MAX_BYTES)
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            for entry in tar:
                if entry.isreg() and (file := tar.extractfile(entry)):
                    yield entry.name, file.read(MAX_BYTES)
    elif opener := next((o for magic, o in _DECOMPRESSORS.items() if content.startswith(magic)), None):
        yield "", opener(stream).read(MAX_BYTES)
    else:
        for match in _ENCODED.finditer(content):
            if len(text := b"".join(match[0].split())) >= 100:
                hexadecimal = re.fullmatch(rb"(?:[0-9a-fA-F]{2})++", text)
                padded = text[: len(text) - (len(text) % 4 == 1)] + b"=="
                yield (
                    "encoded text",
                    bytes.fromhex(text.decode()) if hexadecimal else base64.b64decode(padded),
                )


def nested(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """The file, then everything packed in it, each named by the way there."""
    remaining = MAX_ITEMS

    def walk(name: str, content: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
        nonlocal remaining
        yield name, content
        try:
            for inner, packed in _children(content) if depth < MAX_DEPTH else ():
                if (remaining := remaining - 1) < 0:
                    return
                yield from walk(f"{name} > {inner}" if inner else name, packed, depth + 1)
        except Exception:  # not what it looked like; the caller has seen its bytes all the same
            return

    return walk(name, content, 0)
