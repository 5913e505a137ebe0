"""SForge 1.x: one self-contained JSON file for each task, with its files as heredocs."""

import posixpath
import re
import shlex
from typing import Any

import yaml

from ecg_edgebench import base
from ecg_edgebench.bundle import PREPARE, Bundle, Package
from ecg_edgebench.instructions import agent_prompt
from ecg_edgebench.paths import JUDGE_HOME, Repo

_HEREDOC = re.compile(r"cat > ([^\n]+) <<'(END_OF_FILE_*)'\n(.*)\2", re.DOTALL)


def heredoc(name: str, text: str) -> str:
    """`text` must be empty or end in a newline, as `read_text` makes it."""
    delimiter = "END_OF_FILE"
    while delimiter in text:
        delimiter += "_"
    return f"cat > {shlex.quote(name)} <<'{delimiter}'\n{text}{delimiter}"


def read_heredoc(command: str) -> tuple[str, str] | None:
    """The file that a command writes, if it is one of ours: it then does nothing else."""
    if not (match := _HEREDOC.fullmatch(command)):
        return None
    try:
        (name,) = shlex.split(match[1])
    except ValueError:
        return None
    inside = not name.startswith("/") and ".." not in name.split("/")
    whole_lines = match[3].endswith("\n") or not match[3]
    return (name, match[3]) if inside and whole_lines and heredoc(name, match[3]) == command else None


def _install(bundle: Bundle) -> list[str]:
    folders = sorted({posixpath.dirname(name) for name in bundle.files} - {""})
    return [
        f"cd {bundle.home}",
        f"mkdir -p -- {shlex.join(folders)}",
        *(heredoc(name, text) for name, text in bundle.files.items()),
        f"python {' '.join(PREPARE)} data",
    ]


def task_document(package: Package) -> dict[str, Any]:
    task = package.task
    return {
        "task_id": task.id,
        "name": task.name,
        "base_image": base.BASE_NAME,
        "platform": base.PLATFORM,
        "cwd": task.cwd,
        "submit_paths": ["solution"],
        "submit_exclude": ["__pycache__", "*.pyc"],
        "internet": False,
        "work": {
            "setup_cmds": [f"mkdir -p {task.cwd}", *_install(package.work)],
            "specs_dir": task.cwd,
            "agent_query": agent_prompt(task, package.cohort),
            "cpu_limit": package.cpus,
            "mem_limit": base.WORK_MEMORY,
        },
        "judge": {
            "setup_cmds": [
                # Empty, since SForge lays a submission over whatever is there.
                f"mkdir -p {task.cwd}/solution",
                f"install -d -m 700 {JUDGE_HOME}",
                *_install(package.judge),
                "rm -f /tmp/setup_judge.sh",
            ],
            "eval_cmd": package.judge_command("sforge1"),
            "eval_timeout": package.timeout_seconds,
            "parser": "structured_json",
            "score_direction": "maximize",
            "selection": "valid_then_score",
            "rescale": {"kind": "linear", "lower": 0, "upper": 100},
            "cpu_limit": package.cpus,
            "mem_limit": f"{package.judge_gib}g",
        },
    }


def benchmark_text(repo: Repo) -> str:
    content = {"name": base.BENCHMARK_NAME, "base_images": {base.BASE_NAME: base.sforge_spec(repo)}}
    return "# Written by `ecg-edgebench generate`.\n" + yaml.safe_dump(content, sort_keys=False)


def experiment_text(packages: list[Package]) -> str:
    content = {
        "defaults": {
            "timeout": base.RUN_SECONDS,
            "submission_cooldown": 120,
            "disable_auto_eval": True,
            "internet": False,
            "work_cpu_limit": 4,
        },
        "tasks": {p.task.id: {"max_submissions": p.task.max_submissions} for p in packages},
    }
    return (
        "# Written by `ecg-edgebench generate`: the recommended settings for `sforge run --experiment`.\n"
        "# Every score tells the agent something about the hidden labels, hence the cap. Timed\n"
        "# evaluations are off, as they would compete for the best score outside the cap.\n"
    ) + yaml.safe_dump(content, sort_keys=False)
