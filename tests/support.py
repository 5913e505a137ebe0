"""What many tests share."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from ecg_edgebench.paths import Repo
from ecg_edgebench.task.benchmark import RUN_SETTINGS
from ecg_edgebench.task.loading import find_task

ROOT = Path(__file__).resolve().parent.parent
MITBIH = "mitbih_interpatient_arrhythmia"
FED = "fed_ecg_multisite"
COMPRESSION = "ecg_compression"
SHIPPED = (MITBIH, FED, COMPRESSION)


def thorough(*cases):
    """Further cases for `parametrize`, which `.ci/run` leaves out."""
    rows = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*row, marks=pytest.mark.thorough) for row in rows]


def cli(*arguments, cwd=None, env=None, **options):
    """Run the command as a user does. Whatever happens, it must not end in a traceback of ours."""
    done = subprocess.run(
        [sys.executable, "-m", "ecg_edgebench", *map(str, arguments)],
        cwd=cwd or ROOT,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def judged(submission, *arguments, task=MITBIH, cohort="smoke", **options):
    done = cli("judge", task, submission, "--cohort", cohort, "--json", *arguments, **options)
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result.get("valid") else 1), done.stderr
    return result


def load(task_id, repo=ROOT / "task_repo"):
    return find_task(Repo(repo), task_id)


def write_model(folder, source):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.py").write_text(textwrap.dedent(source))
    return folder


def copy_task(folder, task_id=MITBIH):
    """A task repo under `folder` with one task, which inherits the runtime. Gives the task's folder."""
    target = folder / "task_repo" / "tasks" / task_id
    shutil.copytree(
        ROOT / "task_repo" / "tasks" / task_id, target, ignore=shutil.ignore_patterns("__pycache__")
    )
    return target


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new, 1))


def write_run(folder, task_id, rounds, *, started_at=1000.0, finished=True, **settings):
    """A run as SForge leaves it. Each round is (archive, score, hours into the run) and perhaps its name."""
    home = folder / task_id
    home.mkdir(parents=True)
    config = {"task_id": task_id, "agent": "scripted", "model": "m", "internet": False, **RUN_SETTINGS}
    (home / "run_config.json").write_text(json.dumps(config | settings))
    (home / "started_at").write_text(f"some day\n{started_at}\n")
    if finished:
        (home / "final_result.json").write_text("{}")
    for number, (archive, score, hours, *name) in enumerate(rounds, 1):
        (place := home / "submissions" / (name[0] if name else f"agent-{number}")).mkdir(parents=True)
        (place / "submission.tar.gz").write_bytes(archive)
        report = {"task_id": task_id, "valid": score is not None, "score": score or 0}
        (place / "report.json").write_text(json.dumps(report | {"submitted_at": started_at + 3600 * hours}))
    return folder


def documented_commands(page):
    """The page's shell blocks, less those whose first line says that they need more than this machine."""
    blocks = re.findall(r"^```sh\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [block for block in blocks if not re.match("# Needs (the internet|an agent's key)", block)]


def run_block(block, cwd, programs=Path(sys.executable).parent):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", block], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{block}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout
