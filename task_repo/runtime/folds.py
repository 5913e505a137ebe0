"""Some of a part's records as a part of their own, for a task whose layout no kit knows."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from runtime.faults import Fault
from runtime.parts import FORMAT, MANIFEST, Part, array_digest, part_digest


def owners(part: Part, records: Sequence[Mapping[str, str]]) -> dict[str, int]:
    """For each array that is called `<record>` or `<record>.<anything>`, that record's position."""
    paths = [PurePosixPath(record["name"]) for record in records]
    position = {path.name: at for at, path in enumerate(paths)}  # the two forms of `Build.short_name`
    position |= {"-".join(path.parts): at for at, path in enumerate(paths)}
    stems = {name: name if name in position else name.rpartition(".")[0] for name in part.arrays}
    return {name: position[stem] for name, stem in stems.items() if stem in position}


def write_subset(part: Part, records: Sequence[Mapping[str, str]], kept: Sequence[int], folder: Path) -> None:
    """An array must be one record's, or have a row for each. Of `info`, only the list `records` is cut."""
    owner, wanted, arrays = owners(part, records), set(kept), {}
    folder.mkdir()
    for name, digest in part.arrays.items():
        if name in owner:
            if owner[name] in wanted:
                (folder / part.path(name).name).symlink_to(part.path(name).absolute())
                arrays[name] = digest
        elif (whole := part.load(name)).shape[:1] == (len(records),):
            np.save(folder / part.path(name).name, rows := whole[list(kept)])
            arrays[name] = array_digest(rows)
        else:
            raise Fault(
                f"The array {name} cannot be split by record. Have the builder save `<record>.{name}` for "
                "each record or one row for each, or give the task a workspace/score.py of its own."
            )
    info = dict(part.info)
    if isinstance(listed := info.get("records"), list) and len(listed) == len(records):
        info["records"] = [listed[at] for at in kept]
    manifest = {"format": FORMAT, "sha256": part_digest(arrays, info), "arrays": arrays, "info": info}
    (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
