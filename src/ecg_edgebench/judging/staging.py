"""The images' own code, laid out in a temporary folder, and the cache folders that hold its data."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_versioned, sha256, temporary_folder, write_tree
from ecg_edgebench.processes import LIFELINE_VARIABLE, run_with_heartbeat
from ecg_edgebench.task import bundles
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.sources import PRIVATE_FOLDERS

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Stage:
    task: Task
    cohort: CohortSpec
    code: Path
    data: Path
    folders: dict[str, Path]  # by part

    def python(self, *arguments: str, capture: bool) -> tuple[int, str]:
        # Not -I, which would hide libraries from `pip install --user`. No submission lies in `code`.
        return run_with_heartbeat(
            [sys.executable, "-E", *arguments],
            cwd=self.code,
            env=os.environ | {paths.MIRROR_VARIABLE: paths.mirror(), LIFELINE_VARIABLE: "1"},
            stdout=subprocess.PIPE if capture else sys.__stderr__,
        )

    def prepare(self, parts: Sequence[str], *options: str) -> None:
        """Verify these parts, and build those that are missing or damaged."""
        if parts and self.python(*bundles.PREPARE, str(self.data), *parts, *options, capture=False)[0] != 0:
            raise CannotDo(f"Could not prepare the cohort {self.cohort.name} of {self.task.id}; see above.")

    def prepare_missing(self) -> None:
        """The evaluator checks each array's digest as it reads it, so here presence is enough."""
        self.prepare([name for name, folder in self.folders.items() if not folder.is_dir()])


def stored_digest(folder: Path) -> str | None:
    try:
        return str(read_versioned(folder / MANIFEST).get("sha256"))
    except CannotDo:
        return None


def _builders_code(part: PartSpec, code: dict[str, str]) -> dict[str, str]:
    unreachable = set(PRIVATE_FOLDERS) - set(part.builder.partition(":")[0].split("."))
    return {name: text for name, text in code.items() if unreachable.isdisjoint(name.split("/"))}


def _names(task: Task, part: PartSpec, code: dict[str, str]) -> tuple[str, str]:
    """A part's folder, and the same as the first release named it, without regard to the order of keys."""
    origin = paths.mirror() if part.unpinned else None
    recipe = [
        bundles.part_settings(part),
        task.protocol,
        None if part.pin else _builders_code(part, code),
        origin,
    ]
    # The order of keys counts: a label is stored as its class's place in the protocol.
    ordered, unordered = (sha256(json.dumps(recipe, sort_keys=sort))[:16] for sort in (False, True))
    return f"{part.name}-{ordered}", f"{part.name}-{unordered}"


def part_folder(task: Task, part: PartSpec, code: dict[str, str], data: Path) -> Path:
    """Its name changes with whatever defines the part: its pin, or else its builder's code and its mirror."""
    folder, unordered = (data / name for name in _names(task, part, code))
    if not part.pin or folder.exists():
        return folder
    if part.pin.recipe_sha256 is None:  # such a pin's part may lie under the first release's name
        return unordered if unordered.exists() else folder
    if part.pin.recipe_sha256 == part.recipe_sha256(task.protocol):
        copies = (
            each for each in sorted(data.glob(f"{part.name}-*")) if stored_digest(each) == part.pin.sha256
        )
        return next(copies, folder)
    return folder


def _folder_for_use(task: Task, part: PartSpec, code: dict[str, str], data: Path) -> Path:
    """A part under the first release's name is renamed, which binds it to today's order of keys."""
    if part.pin and part.pin.recipe_sha256 is None:
        folder, unordered = (data / name for name in _names(task, part, code))
        with contextlib.suppress(OSError):  # there is none, both are there, or the cache is read-only
            unordered.rename(folder)
    return part_folder(task, part, code, data)


def _closed_to_workers(task: Task, data: Path) -> list[str]:
    """Task repos, what is generated from them or kept beside them, and every copy of the data."""
    repos = {task.repo.root, paths.PACKAGED_REPO}
    beside = (repo.parent / name for repo in repos for name in (paths.SFORGE_FOLDER, "provenance", ".git"))
    mirror = [Path(paths.mirror())] if os.path.isabs(paths.mirror()) else []
    found = {*repos, task.folder, *(p for p in beside if not (p / "__init__.py").exists()), *mirror}
    return sorted(map(str, {*found, paths.cache_folder(), data}))


@contextlib.contextmanager
def staged(
    task: Task, cohort: CohortSpec, roles: Sequence[str] = bundles.JUDGE_ROLES, data: Path | None = None
) -> Iterator[Stage]:
    code, data = bundles.all_code(task), data or paths.private_cache(task.id)
    folders = {part.name: _folder_for_use(task, part, code, data) for part in bundles.parts_in(cohort, roles)}
    names, closed = {part: folder.name for part, folder in folders.items()}, _closed_to_workers(task, data)
    bundle = bundles.judge_bundle(task, cohort, code, roles=roles, folders=names, closed=closed)
    with temporary_folder() as folder:
        write_tree(folder, bundle.files)
        yield Stage(task, cohort, folder, data, folders)
