"""Prepare a cohort's parts in the cache, and pin them."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from ecg_edgebench.files import read_versioned, to_json, write_atomically
from ecg_edgebench.judging.overlap import refuse_shared_recordings
from ecg_edgebench.judging.part_folders import MANIFEST, part_folder
from ecg_edgebench.judging.pin_trial import try_new_pins
from ecg_edgebench.judging.staging import staged
from ecg_edgebench.schema import parse
from ecg_edgebench.task import bundles, identity, listed_records, people
from ecg_edgebench.task.loading import load_task
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.spec import Pin


def prepare(
    task: Task, cohort: CohortSpec, mirror: Path | None = None, *, roles: Sequence[str] = ()
) -> dict[str, Path]:
    """Verify or build the parts in these roles, or all, and give their folders. `mirror` gets their files."""
    bundles.require_pins(task, cohort, roles or cohort.parts)
    with staged(task, cohort, roles or list(cohort.parts)) as stage:
        stage.prepare(list(stage.folders), *(["--write-mirror", str(mirror.resolve())] if mirror else []))
        stage.refuse_shared_subjects()
        return stage.folders


def _write_pin(task: Task, part: PartSpec, folder: Path) -> None:
    manifest = read_versioned(folder / MANIFEST)
    found = {key: manifest.get(key) for key in ("sha256", "counts", "files", "arrays")} | {
        "records_sha256": part.records_sha256,
        "recipe_sha256": part.recipe_sha256(task.protocol),
        "builder_sha256": identity.of_builder(task, part),
        "subjects": people.as_built(task, part, manifest) or (part.pin.subjects if part.pin else None),
        "aliased": listed_records.has_aliases(part) or None,
    }
    write_atomically(part.pin_file, to_json(parse(Pin, found, folder).model_dump(exclude_none=True)))


def pin(task: Task, cohort: CohortSpec) -> list[Path]:
    """Trust today's files for the parts that have no pin. The data that a pin names is never changed.

    A pinned part whose builder or keys were edited is built again, and its pin then vouches for them.
    """
    new = {part.name: part for part in cohort.parts.values() if part.needs_pin and not part.pin}
    edited = {part.name: part for part in cohort.parts.values() if identity.pin_is_unconfirmed(task, part)}
    with staged(task, cohort, list(cohort.parts)) as stage:
        for name in new:
            shutil.rmtree(stage.folders[name], ignore_errors=True)  # of an earlier day's files
        stage.prepare(list(new | edited))
    stage.refuse_shared_subjects()
    refuse_shared_recordings(task, cohort, new)
    for name, part in (new | edited).items():
        _write_pin(task, part, stage.folders[name])
        pinned = part_folder(task, dataclasses.replace(part), {}, stage.data)  # a copy reads its pin anew
        if not pinned.exists():
            stage.folders[name].rename(pinned)
    try:
        with_pins = load_task(task.repo, task.folder)
        try_new_pins(with_pins, with_pins.cohorts[cohort.name], new)
    except BaseException:
        for part in new.values():
            part.pin_file.unlink()
        raise
    return [part.pin_file for part in (new | edited).values()]
