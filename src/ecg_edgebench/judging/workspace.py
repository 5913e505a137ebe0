"""The agent's workspace on this machine, as its image holds it, and the local scorer's figures there."""

import contextlib
import functools
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_versioned, sha256, temporary_folder, write_atomically, write_tree
from ecg_edgebench.judging import data, result_cache
from ecg_edgebench.judging.part_folders import MANIFEST, stored_digest
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission
from ecg_edgebench.processes import run_with_heartbeat
from ecg_edgebench.schema import Stored, read_stored
from ecg_edgebench.shared import submission as rules
from ecg_edgebench.task import bundles, identity
from ecg_edgebench.task.bundles import Package

SCORER = "score.py"
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_SCORE = re.compile(rf"\bscore: {_NUMBER}", re.IGNORECASE)
_ESTIMATE = re.compile(rf"^Estimated final score: {_NUMBER}", re.MULTILINE)


def _prepared(package: Package) -> dict[str, Path]:
    """Nothing hidden is fetched for it."""
    return data.prepare(package.task, package.cohort, roles=bundles.AGENT_ROLES)


def write_workspace(package: Package, folder: Path) -> None:
    write_tree(folder, package.work.kept)
    for name, prepared in _prepared(package).items():
        manifest = read_versioned(prepared / MANIFEST)
        manifest.pop("true_subjects", None)  # only the cache has patients' own numbers
        write_tree(place := folder / "data" / name, {MANIFEST: json.dumps(manifest, sort_keys=True)})
        for array in manifest["arrays"] if isinstance(manifest["arrays"], dict) else ():
            shutil.copyfile(prepared / f"{array}.npy", place / f"{array}.npy")


class LocalScore(Stored):
    format: Literal[1] = 1
    score: float
    final: float | None  # its estimate of the final score, if it gives one
    seconds: float


class LocalScorer:
    """Runs `python score.py` as the agent would, once for each distinct solution and workspace."""

    def __init__(self, package: Package, folder: Path) -> None:
        self._package = package
        self._folder = folder

    @functools.cached_property
    def _key(self) -> str:
        code = {name: text for name, text in self._package.work.kept.items() if name != "TASK.md"}
        digests = list(map(stored_digest, _prepared(self._package).values()))
        return sha256(
            json.dumps(
                [identity.of_code(code), digests, Here().libraries(self._package.task)], sort_keys=True
            )
        )

    def _run(self, solution: Submission) -> LocalScore:
        if not (self._folder / SCORER).exists():
            write_workspace(self._package, self._folder)
        shutil.rmtree(self._folder / rules.FOLDER)
        write_tree(self._folder / rules.FOLDER, solution.files)
        began = time.monotonic()
        with (self._folder / "errors.txt").open("w+") as errors:
            command = [sys.executable, "-E", SCORER]
            status, printed = run_with_heartbeat(
                command, {}, cwd=self._folder, stdout=subprocess.PIPE, stderr=errors
            )
            errors.seek(0)
            last_line = (printed.strip() or errors.read().strip()).rpartition("\n")[2]
        if status != 0:
            raise CannotDo(f"{SCORER} fails: {last_line[-300:]}")
        if not (score := _SCORE.search(last_line)):
            raise CannotDo(f"{SCORER} does not end with a line such as `Cross-validated score: 61.5`.")
        estimate = _ESTIMATE.search(printed)
        final = float(estimate[1]) if estimate else None
        return LocalScore(score=float(score[1]), final=final, seconds=round(time.monotonic() - began, 1))

    def __call__(self, solution: Submission) -> LocalScore:
        """Raises `CannotDo` if it gives no figure."""
        if SCORER not in self._package.work.kept:
            raise CannotDo(f"The workspace has no {SCORER}, so an agent can steer only by its feedback.")
        name = sha256(f"local {self._key} {solution.sha256}")
        file = paths.private_cache(result_cache.FOLDER) / self._package.task.id / f"{name}.json"
        with contextlib.suppress(CannotDo):  # absent or damaged
            return read_stored(LocalScore, file)
        found = self._run(solution)
        write_atomically(file, json.dumps(found.as_json()))
        return found


@contextlib.contextmanager
def local_scorer(package: Package) -> Iterator[LocalScorer]:
    with temporary_folder() as folder:
        yield LocalScorer(package, folder)
