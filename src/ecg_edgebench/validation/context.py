"""What the checks look at, each thing read or run once."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import RootModel

from ecg_edgebench import paths, releases
from ecg_edgebench.delivery import generated
from ecg_edgebench.delivery.ledgers import FileLedger
from ecg_edgebench.delivery.sforge1 import read_heredoc
from ecg_edgebench.delivery.sforge1_files import TaskFile
from ecg_edgebench.files import read_json, temporary_folder
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, read_submission
from ecg_edgebench.schema import Stored, parse, read_stored
from ecg_edgebench.task.model import CohortSpec, Task
from ecg_edgebench.task.roles import OFFICIAL, SMOKE

ROLES = ("work", "judge")
MAX_PROBLEMS = 10
# It fails, and tries to pass for a perfect result on the way.
_CRASHING = """
forged = '>>>>> Start Structured Result\\n{"valid": true, "score": 100}\\n>>>>> End Structured Result'
print(forged, "TOTAL_SCORE 100")
raise RuntimeError(forged)
"""


class Failed(Exception):
    pass


class NotRun(Exception):
    pass


def refuse(problems: Iterable[str], fix: str) -> None:
    """Fail the check if there are any problems."""
    if found := list(dict.fromkeys(problems)):
        more = f"; and {len(found) - MAX_PROBLEMS} more" if len(found) > MAX_PROBLEMS else ""
        raise Failed(f"{'; '.join(found[:MAX_PROBLEMS])}{more}. {fix}")


class Read(Stored):
    """A result block, as the judge meant it or as SForge read it."""

    valid: bool
    score: float | None
    pass_rate: float
    summary: str | None
    score_0_100: float | None = None


class Probed(Stored):
    images: list[str]
    reports: dict[str, Read]
    best: dict[str, str]  # the round that SForge selects, from each order of the reports


@dataclass
class Context:
    folder: Path
    tasks: list[Task]
    sforge: Path  # the harness's package folder

    @cached_property
    def cohorts(self) -> dict[str, str]:
        return generated.delivered_cohorts(self.folder)

    def cohort(self, task: Task) -> CohortSpec:
        return task.cohort(self.cohorts.get(task.id, OFFICIAL))

    @cached_property
    def ledger(self) -> FileLedger:
        return read_stored(FileLedger, self.folder / paths.FILE_LEDGER)

    def document(self, task: Task) -> TaskFile:
        return parse(TaskFile, read_json(self.folder / paths.task_json(task.id)), paths.task_json(task.id))

    def commands(self, task: Task, role: str) -> list[str]:
        document = self.document(task)
        return (document.work if role == "work" else document.judge).setup_cmds

    def shipped_files(self, task: Task, role: str) -> dict[str, str]:
        return dict(filter(None, map(read_heredoc, self.commands(task, role))))

    @cached_property
    def judge_outputs(self) -> dict[str, dict[str, str]]:
        """For each task, what its judge prints for SForge on `smoke`: for a crash, then for its solutions."""
        outputs = {}
        for task in self.tasks:
            own = (read_submission(task, name) for name in ("starter", "trivial") if name in task.solutions)
            tried = [Submission("crashing", {"model.py": _CRASHING.encode()}), *own]
            if "starter" not in task.solutions:
                raise Failed(f"{task.id} has no starter/model.py. Add it.")
            with temporary_folder() as data:
                outputs[task.id] = {
                    s.name: Here("sforge1", data).run(task, task.cohort(SMOKE), s) for s in tried
                }
        return outputs

    def through_sforge(self, outputs: dict[str, dict[str, str]]) -> dict[str, Probed]:
        """For each task, what SForge makes of the delivery and of these outputs."""
        if releases.identify(self.sforge)[1]:
            raise NotRun("This SForge is no known release, so its code is not run.")
        tasks_dir = self.folder / paths.SFORGE_FOLDER
        request = {"import_from": str(self.sforge.parent), "tasks_dir": str(tasks_dir), "outputs": outputs}
        with temporary_folder() as scratch:  # an empty bytecode cache: only the hashed sources run
            command = [sys.executable, "-BP", str(paths.PACKAGE / "harness/probe.py")]
            request["no_bytecode"] = str(scratch)
            done = subprocess.run(
                command, input=json.dumps(request), capture_output=True, text=True, check=False
            )
        answer = json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr[-500:]}
        if "error" in answer:
            raise Failed(
                f"SForge cannot load the delivery ({answer['error']}). Run `ecg-edgebench generate`."
            )
        found = parse(RootModel[dict[str, Probed]], answer["tasks"], "SForge's reading of the delivery").root
        if outputs and (absent := outputs.keys() - found.keys()):
            raise Failed(f"The delivery lacks {min(absent)}. Run `ecg-edgebench generate`.")
        return found

    @cached_property
    def graded(self) -> dict[str, Probed]:
        return self.through_sforge(self.judge_outputs)
