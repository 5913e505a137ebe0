"""Which of a worker's guards this machine can put on."""

import json
import subprocess
import sys

from ecg_edgebench.files import temporary_folder
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.sources import runtime_folder

SECONDS = 60
# A throw-away process puts a worker's own guards on itself, and says which took hold.
_PROBE = """
import json, sys
code, trial, home, root = sys.argv[1:]
sys.path.append(code)
from runtime.confinement.guards import Cell, confine
from runtime.confinement.processes import unused_uid
because = {}
print(json.dumps([confine(Cell(trial, [], home, unused_uid([]), True, [], root), because), because]))
"""


def _probe(repo: Repo, *, own_files: bool) -> tuple[dict[str, bool], dict[str, str]]:
    with temporary_folder() as folder:
        home = folder / "cell" / "home"
        home.mkdir(parents=True)
        folder.chmod(0o711)
        arguments = [runtime_folder(repo).parent, folder, home, home if own_files else ""]
        command = [sys.executable, "-EPB", "-c", _PROBE, *map(str, arguments)]
        held, because = json.loads(subprocess.run(command, capture_output=True, timeout=SECONDS).stdout)
    return held, because


def try_guards(repo: Repo) -> tuple[dict[str, bool], dict[str, str]] | None:
    """Which held, and why the others did not. None if the trial itself failed."""
    try:
        held, because = _probe(repo, own_files=False)
        as_a_decoder, why_not = _probe(repo, own_files=True)
    except (ValueError, subprocess.TimeoutExpired):
        return None
    held["own_files"], because["own_files"] = as_a_decoder["own_files"], why_not.get("own_files", "")
    return held, because
