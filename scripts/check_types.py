#!/usr/bin/env python3
"""`mypy --strict` on all source. Tasks and solutions reuse module names, so each task is checked apart."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

REPO = Path("task_repo")
EXAMPLES = Path("examples/task_repo")
BY_PATH = "--explicit-package-bases"
NO_TOOLS = "--exclude=(runtime|kits/.*)/workspace"


def _imports_a_neighbour(folder: Path) -> bool:
    """Its files are then top-level modules, with names that other folders have too."""
    neighbours = "|".join(re.escape(path.stem) for path in folder.rglob("*"))
    imports = re.compile(rf"^\s*(from|import) ({neighbours})\b", re.MULTILINE)
    return any(imports.search(file.read_text()) for file in folder.rglob("*.py"))


def groups() -> Iterator[tuple[list[Path], list[Path], str]]:
    """What to check together, the folders that it imports from, and how mypy is to name its modules."""
    yield (
        [Path("src"), Path("scripts"), REPO / "runtime", REPO / "kits", REPO / "shortcuts"],
        [REPO],
        NO_TOOLS,
    )
    yield [Path("benchmarks")], [REPO, REPO / "tasks/fed_ecg_multisite"], NO_TOOLS
    for workspace in (REPO / "runtime/workspace", *REPO.glob("kits/*/workspace")):
        yield sorted(workspace.glob("*.py")), [workspace, REPO], BY_PATH
    for task in sorted([*REPO.glob("template*"), *REPO.glob("tasks/*"), *EXAMPLES.glob("tasks/*")]):
        folders = [folder for folder in sorted(task.glob("*/")) if any(folder.rglob("*.py"))]
        apart = [folder for folder in folders if folder.name == "shortcuts" or _imports_a_neighbour(folder)]
        yield [folder for folder in folders if folder not in apart], [REPO, task], BY_PATH
        for folder in apart:
            yield [folder], [REPO, task, REPO / "shortcuts"], NO_TOOLS


def main() -> int:
    failed = False
    for targets, roots, flag in groups():
        print(*targets, end=": ", flush=True)
        environment = os.environ | {"MYPYPATH": os.pathsep.join(map(str, roots))}
        command = [sys.executable, "-m", "mypy", "--strict", flag, *map(str, targets)]
        failed |= subprocess.run(command, env=environment, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
