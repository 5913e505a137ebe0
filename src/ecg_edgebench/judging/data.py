"""Prepare a cohort's parts in the cache, and pin them."""

import dataclasses
import shutil
from pathlib import Path

from ecg_edgebench.files import read_versioned, to_json, write_atomically
from ecg_edgebench.judging.overlap import refuse_shared_recordings
from ecg_edgebench.judging.staging import MANIFEST, part_folder, staged
from ecg_edgebench.schema import parse
from ecg_edgebench.task import bundles
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.spec import Pin


def prepare(task: Task, cohort: CohortSpec, mirror: Path | None = None) -> dict[str, Path]:
    """Verify or build each of the cohort's parts, and give their folders. `mirror` gets their sources."""
    bundles.require_pins(task, cohort, cohort.parts)
    with staged(task, cohort, list(cohort.parts)) as stage:
        stage.prepare(list(stage.folders), *(["--write-mirror", str(mirror.resolve())] if mirror else []))
        return stage.folders


def pin(task: Task, cohort: CohortSpec) -> list[Path]:
    """Trust today's files for the parts that have no pin. An existing pin is never changed."""
    new = {part.name: part for part in cohort.parts.values() if part.needs_pin and not part.pin}
    with staged(task, cohort, list(cohort.parts)) as stage:
        for name in new:
            shutil.rmtree(stage.folders[name], ignore_errors=True)  # of an earlier day's files
        stage.prepare(list(new))
    refuse_shared_recordings(task, cohort, new)
    for name, part in new.items():
        manifest = read_versioned(stage.folders[name] / MANIFEST)
        digests = {"records_sha256": part.records_sha256, "recipe_sha256": part.recipe_sha256(task.protocol)}
        found = {key: manifest.get(key) for key in ("sha256", "counts", "files", "arrays")}
        write_atomically(
            part.pin_file, to_json(parse(Pin, digests | found, stage.folders[name]).model_dump())
        )
        pinned = part_folder(task, dataclasses.replace(part), {}, stage.data)  # a copy reads its pin anew
        if not pinned.exists():
            stage.folders[name].rename(pinned)
    return [part.pin_file for part in new.values()]
