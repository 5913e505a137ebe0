"""A prepared part of a cohort: a folder of `.npy` arrays and a manifest of their digests."""

import difflib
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
    """The `arrays` that a builder saved, by name, and its `info`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            self.arrays: dict[str, str] = manifest["arrays"]
            self.info: dict[str, Any] = manifest["info"]
            self._digest = part_digest(self.arrays, self.info)
            whole = manifest["format"] == FORMAT and manifest["sha256"] == self._digest
        except (OSError, ValueError, KeyError, TypeError):
            whole = False
        if not whole:
            raise Fault(f"The prepared data in {folder} is missing or damaged. {_REBUILD}")

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.npy"

    def secret(self, name: str) -> int:
        """A seed for this name that is always the same, and that only who holds the whole part can know."""
        return int.from_bytes(hashlib.sha256(f"{self._digest} {name}".encode()).digest()[:7])

    def load(self, name: str) -> NDArray[Any]:
        """A read-only, memory-mapped array, checked against its digest."""
        if name not in self.arrays:
            fault = Fault("An array was asked for that the part's builder did not save. Compare their names.")
            nearest = ", ".join(difflib.get_close_matches(name, self.arrays, cutoff=0))
            fault.add_note(f"{self.folder.name} has no array {name!r}. The nearest are: {nearest}.")
            raise fault  # the agent gets no note, which could name a hidden record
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
