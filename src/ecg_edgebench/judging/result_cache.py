"""Results by content: the same files under the same evaluator, data, limits and libraries are judged once."""

import contextlib
import json
from pathlib import Path

from ecg_edgebench import paths
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import sha256, write_atomically
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.part_folders import stored_digest
from ecg_edgebench.judging.runners import Runner, is_confined
from ecg_edgebench.judging.staging import staged
from ecg_edgebench.schema import read_stored
from ecg_edgebench.task import bundles, identity, sources
from ecg_edgebench.task.model import CohortSpec, Task

FOLDER = ".results"


def _data_digests(task: Task, cohort: CohortSpec) -> dict[str, list[str | None]]:
    """A part without a pin is known only once it is built."""
    roles = [role for role in bundles.JUDGE_ROLES if role in cohort.parts]
    bundles.require_pins(task, cohort, roles)
    digests: dict[str, str | None] = {p.name: p.pin.sha256 for p in cohort.parts.values() if p.pin}
    if unpinned := [role for role in roles if not cohort.parts[role].pin]:
        with staged(task, cohort, unpinned) as stage:
            stage.prepare_missing()
            digests |= {name: stored_digest(folder) for name, folder in stage.folders.items()}
    return {role: [digests[cohort.parts[role].name], cohort.parts[role].records_sha256] for role in roles}


class ResultCache:
    """The stored results of one task on one cohort."""

    def __init__(self, task: Task, cohort: CohortSpec, runner: Runner) -> None:
        code = sources.all_code(task)
        judge = [
            identity.of_judge(task, cohort, code),
            identity.of_guards(code),
            cohort.name,
            runner.overrides(),
        ]
        self._key = sha256(json.dumps([judge, _data_digests(task, cohort), runner.libraries(task)]))
        self._folder = paths.private_cache(FOLDER) / task.id
        self._untrusted = runner.untrusted

    def _file(self, submission_sha256: str, repeat: int) -> Path:
        return self._folder / f"{sha256(f'{self._key} {submission_sha256} {repeat}')}.json"

    def get(self, submission_sha256: str, repeat: int = 0) -> Judged | None:
        with contextlib.suppress(CannotDo):  # absent or damaged, so it is judged again
            found = read_stored(Judged, self._file(submission_sha256, repeat))
            if not self._untrusted or not found.result.isolation or is_confined(found.result.isolation):
                return found
        return None

    def put(self, submission_sha256: str, repeat: int, judged: Judged) -> None:
        write_atomically(self._file(submission_sha256, repeat), json.dumps(judged.as_json()))
