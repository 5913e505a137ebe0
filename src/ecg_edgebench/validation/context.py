"""What the checks look at, each thing read or run once."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ecg_edgebench import delivery, local, paths
from ecg_edgebench.files import read_json, temporary_folder
from ecg_edgebench.formats.sforge1 import read_heredoc
from ecg_edgebench.harness import releases
from ecg_edgebench.manifest import OFFICIAL, SMOKE, Cohort, Task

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


@dataclass
class Context:
    folder: Path
    tasks: list[Task]
    sforge: Path  # the harness's package folder

    @cached_property
    def cohorts(self) -> dict[str, str]:
        return delivery.delivered_cohorts(self.folder)

    def cohort(self, task: Task) -> Cohort:
        return task.cohort(self.cohorts.get(task.id, OFFICIAL))

    def document(self, task: Task) -> dict[str, Any]:
        return read_json(self.folder / paths.task_json(task.id))

    def shipped_files(self, task: Task, role: str) -> dict[str, str]:
        return dict(filter(None, map(read_heredoc, self.document(task)[role]["setup_cmds"])))

    @cached_property
    def judge_outputs(self) -> dict[str, dict[str, str]]:
        """For each task, what its judge prints for SForge on `smoke`: for a crash, then for the starter."""
        with temporary_folder() as scratch:
            (scratch / "crashing.py").write_text(_CRASHING)
            tried: dict[str, str | Path] = {"crashing": scratch / "crashing.py", "starter": "starter"}
            return {
                task.id: {
                    name: local.judge_output(
                        task, submission, task.cohort(SMOKE), "sforge1", scratch / task.id
                    )
                    for name, submission in tried.items()
                }
                for task in self.tasks
            }

    def through_sforge(self, outputs: dict[str, dict[str, str]]) -> dict[str, Any]:
        """For each task, what SForge makes of the delivery and of these outputs."""
        if releases.identify(self.sforge)[1]:
            raise NotRun("This SForge is no known release, so its code is not run.")
        tasks_dir = self.folder / paths.SFORGE_FOLDER
        request = {"import_from": str(self.sforge.parent), "tasks_dir": str(tasks_dir), "outputs": outputs}
        with temporary_folder() as scratch:  # an empty bytecode cache: only the hashed sources run
            command = [
                sys.executable,
                "-BP",
                "-X",
                f"pycache_prefix={scratch}",
                str(paths.PACKAGE / "harness/probe.py"),
            ]
            done = subprocess.run(
                command, input=json.dumps(request), capture_output=True, text=True, check=False
            )
        answer: dict[str, Any] = (
            json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr[-500:]}
        )
        if "error" in answer:
            raise Failed(
                f"SForge cannot load the delivery ({answer['error']}). Run `ecg-edgebench generate`."
            )
        return dict(answer["tasks"])

    @cached_property
    def graded(self) -> dict[str, Any]:
        return self.through_sforge(self.judge_outputs)
