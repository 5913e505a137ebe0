"""Which folder of the cache holds a part."""

import contextlib
import json
import os
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_versioned, sha256
from ecg_edgebench.task import identity
from ecg_edgebench.task.model import PartSpec, Task

MANIFEST = "manifest.json"


def stored_digest(folder: Path) -> str | None:
    try:
        return str(read_versioned(folder / MANIFEST).get("sha256"))
    except CannotDo:
        return None


def is_prepared(folder: Path) -> bool:
    """A folder alone proves nothing: clearing the cache leaves one that holds somebody's own file."""
    return os.path.isfile(folder / MANIFEST)


def _name(task: Task, part: PartSpec, code: dict[str, str]) -> str:
    """It changes with whatever defines the part: its pin and builder, or its code and mirror."""
    own = "".join(str(folder) for folder in task.datasets([part]).values() if folder)
    origin = paths.mirror() + own if part.unpinned else None
    built_by = None if part.pin else identity.building_code(part, code)
    told = {
        "builder": part.builder,
        "sources": part.sources,
        "records": part.records,
        "options": part.options,
    }
    pin = part.pin and part.pin.model_dump(include={"sha256", "files"})
    # The order of keys counts: a label is stored as its class's place in the protocol.
    name = f"{part.name}-{sha256(json.dumps([told | {'pin': pin}, task.protocol, built_by, origin]))[:16]}"
    has_own_builder = part.pin and identity.own_builder(task, part)
    return f"{name}.{identity.of_builder(task, part)[:8]}" if has_own_builder else name


def part_folder(task: Task, part: PartSpec, code: dict[str, str], data: Path) -> Path:
    """Any copy with the pin's digest serves, unless the part's builder or keys were edited since."""
    folder, pin = data / _name(task, part, code), part.pin
    if not pin or is_prepared(folder) or identity.pin_is_unconfirmed(task, part):
        return folder
    if pin.recipe_sha256 not in (None, part.recipe_sha256(task.protocol)):
        return folder
    # Where the pin does not say which code built it, a copy that is named after other code does not serve.
    copies = (each for each in sorted(data.glob(f"{part.name}-*")) if pin.builder_sha256 or not each.suffix)
    return next((each for each in copies if stored_digest(each) == pin.sha256), folder)


def folder_for_use(task: Task, part: PartSpec, code: dict[str, str], data: Path) -> Path:
    """A part of an earlier release's pin is renamed, which binds it to today's keys and builder."""
    found = part_folder(task, part, code, data)
    if part.pin and part.pin.builder_sha256 is None and is_prepared(found):
        with contextlib.suppress(OSError):  # another command was first, or the cache is read-only
            found.rename(data / _name(task, part, code))
        return part_folder(task, part, code, data)
    return found
