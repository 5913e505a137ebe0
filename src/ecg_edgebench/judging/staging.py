"""The images' own code, laid out in a temporary folder and run on the cache's data."""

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
from ecg_edgebench.files import read_versioned, temporary_folder, write_tree
from ecg_edgebench.judging.part_folders import MANIFEST, folder_for_use, is_prepared, part_folder
from ecg_edgebench.processes import run_with_heartbeat
from ecg_edgebench.shared import mirrors
from ecg_edgebench.task import bundles, people
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.sources import all_code


def _authorities() -> dict[str, str]:
    """Builders run in another folder."""
    names = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    return {name: os.path.abspath(path) for name in names if os.path.exists(path := os.environ.get(name, ""))}


@dataclass(frozen=True)
class Stage:
    task: Task
    cohort: CohortSpec
    code: Path
    data: Path
    folders: dict[str, Path]  # by part

    def python(self, *arguments: str, capture: bool) -> tuple[int, str]:
        folders = json.dumps(self.task.own_folders, default=str)
        sources = {paths.MIRROR_VARIABLE: paths.mirror(), mirrors.FOLDERS_VARIABLE: folders}
        # Not -I, which would hide libraries from `pip install --user`. No submission lies in `code`.
        return run_with_heartbeat(
            [sys.executable, "-E", *arguments],
            _authorities() | sources,
            cwd=self.code,
            stdout=subprocess.PIPE if capture else sys.__stderr__,
        )

    def prepare(self, parts: Sequence[str], *options: str) -> None:
        """Verify these parts, and build those that are missing or damaged."""
        if parts and self.python(*bundles.PREPARE, str(self.data), *parts, *options, capture=False)[0] != 0:
            raise CannotDo(f"Could not prepare the cohort {self.cohort.name} of {self.task.id}; see above.")

    def prepare_missing(self) -> None:
        """The evaluator checks each array's digest as it reads it, so here presence is enough."""
        self.prepare([name for name, folder in self.folders.items() if not is_prepared(folder)])
        self.refuse_shared_subjects()

    def marks(self, part: PartSpec) -> dict[str, str] | None:
        """Of a part's subjects, as its builder gave them, if its pin or the cache has those."""
        if part.pin and part.pin.builder_sha256:
            return part.pin.subjects
        folder = self.folders.get(part.name) or part_folder(self.task, part, all_code(self.task), self.data)
        with contextlib.suppress(CannotDo):  # not prepared, or damaged, which its reader will say
            return people.as_built(self.task, part, read_versioned(folder / MANIFEST))
        return None

    def refuse_shared_subjects(self) -> None:
        """Some subjects are known only once a part is built, and not every part has a pin that names them."""
        for one, hidden in self.task.splits:
            if hidden.name not in self.folders or not hidden.sources or not (marks := self.marks(hidden)):
                continue
            sides = (people.of_marks(self.task, each) for each in (self.marks(one) or {}, marks))
            shared = [pair for pair in people.in_both(*sides) if not self.task.is_known_flaw(*pair)]
            if shared:
                raise CannotDo(
                    f"{shared[0][0]} in {one.name} and {shared[0][1]} in {hidden.name} are of one subject"
                    f"{f', as are {len(shared) - 1} more pairs' if shared[1:] else ''}. Move one of each "
                    "pair, or declare the pair under same_subject with a known_flaw."
                )


def _closed_to_workers(task: Task, data: Path) -> list[str]:
    """Task repos, what is generated from them or kept beside them, and every copy of the data."""
    repos = {task.repo.root, paths.PACKAGED_REPO}
    beside = (repo.parent / name for repo in repos for name in (paths.SFORGE_FOLDER, "provenance", ".git"))
    mirror = [Path(paths.mirror())] if os.path.isabs(paths.mirror()) else []
    found = {*repos, task.folder, *(p for p in beside if not (p / "__init__.py").exists()), *mirror}
    return sorted(map(str, {*found, *task.own_folders.values(), paths.cache_folder(), data}))


@contextlib.contextmanager
def staged(
    task: Task, cohort: CohortSpec, roles: Sequence[str] = bundles.JUDGE_ROLES, data: Path | None = None
) -> Iterator[Stage]:
    code, data = all_code(task), data or paths.private_cache(task.id)
    folders = {part.name: folder_for_use(task, part, code, data) for part in bundles.parts_in(cohort, roles)}
    names, closed = {part: folder.name for part, folder in folders.items()}, _closed_to_workers(task, data)
    bundle = bundles.judge_bundle(task, cohort, code, roles=roles, folders=names, closed=closed)
    with temporary_folder() as folder:
        write_tree(folder, bundle.files)
        yield Stage(task, cohort, folder, data, folders)
