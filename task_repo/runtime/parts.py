"""A prepared part of a cohort: a folder of `.npy` arrays and a manifest of their digests."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.faults import Fault

FORMAT = 1
MANIFEST = "manifest.json"
_REBUILD = "Run `ecg-edgebench data` for this task and cohort to prepare it again."


def array_digest(array: NDArray[Any]) -> str:
    """SHA-256 of type, shape and content: unlike the file's, it does not depend on NumPy's version."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def part_digest(arrays: dict[str, str], info: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([arrays, info], sort_keys=True).encode()).hexdigest()


class Part:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            self.arrays: dict[str, str] = manifest["arrays"]
            self.info: dict[str, Any] = manifest["info"]
            whole = manifest["format"] == FORMAT and manifest["sha256"] == part_digest(self.arrays, self.info)
        except (OSError, ValueError, KeyError, TypeError):
            whole = False
        if not whole:
            raise Fault(f"The prepared data in {folder} is missing or damaged. {_REBUILD}")

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.npy"

    def load(self, name: str) -> NDArray[Any]:
        """A read-only, memory-mapped array, checked against its digest."""
        try:
            array = np.asarray(np.load(self.path(name), mmap_mode="r", allow_pickle=False))
            if array_digest(array) == self.arrays[name]:
                return array
        except (OSError, ValueError, EOFError):
            pass
        raise Fault(f"The prepared data in {self.folder} is damaged. {_REBUILD}")

    def verify(self) -> None:
        for name in self.arrays:
            self.load(name)
