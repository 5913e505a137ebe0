"""The check that the agent's workspace has what its instructions promise."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator

from ecg_edgebench.files import temporary_folder, write_tree
from ecg_edgebench.task import bundles, sources
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.roles import SMOKE
from ecg_edgebench.validation.context import Context, refuse

_OURS = (*sources.PUBLIC_PACKAGES, *sources.PRIVATE_FOLDERS, "dataset")
_SCRIPT = re.compile(r"\bpython3? (?:-\w )*(?:\./)?(\w[\w/-]*\.py)\b")
_PATH = re.compile(rf"`((?:{'|'.join(sources.PUBLIC_PACKAGES)})/[\w/]+\.py|score\.py|dataset\.py|plot\.py)`")
_IMPORT = re.compile(r"\bfrom ([\w.]+) import (\w+(?:, \w+)*)")


def lacking(instructions: str, files: dict[str, str]) -> Iterator[str]:
    """What the instructions name and the files do not hold. solution/ is the agent's to write."""
    for name in _SCRIPT.findall(instructions) + _PATH.findall(instructions):
        if name not in files and not name.startswith("solution/") and f"solution/{name}" not in files:
            yield name
    if re.search(r"local\s+scorer", instructions, re.IGNORECASE) and not any(
        re.fullmatch(r"[^/]*(score|eval)[^/]*\.py", name) for name in files
    ):
        yield "a local scorer, score.py"
    for module, names in _IMPORT.findall(instructions):
        stem = module.replace(".", "/")
        code = files.get(f"{stem}.py", files.get(f"{stem}/__init__.py"))
        if code is not None or module.partition(".")[0] in _OURS:
            for name in names.split(", "):
                if f"{stem}/{name}.py" not in files and not re.search(rf"\b{name}\b", code or ""):
                    yield f"{module}.{name}"


def _default_scorer_fails(task: Task) -> Iterator[str]:
    """No author wrote it for this task, so only a run shows that it fits."""
    with temporary_folder() as folder:
        write_tree(folder, (work := bundles.package(task, SMOKE).work).files)
        for arguments in ((*bundles.PREPARE, "data"), ("-B", "score.py", "--folds", "2")):
            command = [sys.executable, "-E", *arguments]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                said = (done.stdout or done.stderr).strip().replace(f"{folder}{os.sep}", "")
                yield f"{task.id}: the local scorer fails on the synthetic cohort: {said[-400:]}"
                return
            for name in work.only_to_build:
                (folder / name).unlink(missing_ok=True)


def tools(context: Context) -> str:
    problems, unscored = [], []
    for task in context.tasks:
        removed = bundles.package(task, context.cohort(task).name).work.only_to_build
        files = {
            name: text for name, text in context.shipped_files(task, "work").items() if name not in removed
        }
        problems += [
            f"{task.id}: the instructions name {name}, which the workspace lacks"
            for name in lacking(context.document(task).work.agent_query, files)
        ]
        if "score.py" in sources.default_tools(task):
            problems += _default_scorer_fails(task)
        if "score.py" not in files:
            unscored.append(task.id)
    refuse(problems, "Add the tool under workspace/ or correct TASK.md, and generate again.")
    found = "Each workspace has the tools that its instructions name."
    if unscored:
        found += f" Without a score.py, which {sources.PUBLIC_EVALUATOR} would bring: {', '.join(unscored)}."
    return found
