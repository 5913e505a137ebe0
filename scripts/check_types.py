#!/usr/bin/env python3
"""`mypy --strict` on all source. Tasks and solutions reuse module names, so each is checked apart."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

REPO = Path("task_repo")
EXAMPLES = Path("examples/task_repo")
PACKAGES = ("public", "judge", "audit")


def groups() -> Iterator[tuple[list[Path], list[Path]]]:
    """What to check together, and the folders that it imports from."""
    yield [Path("src"), Path("scripts")], [REPO]
    yield [REPO / "runtime", REPO / "kits", REPO / "shortcuts"], [REPO]
    yield [Path("benchmarks")], [REPO, REPO / "tasks/fed_ecg_multisite"]
    for workspace in (REPO / "runtime/workspace", *REPO.glob("kits/*/workspace")):
        yield sorted(workspace.glob("*.py")), [workspace, REPO]
    for task in sorted([*REPO.glob("template*"), *REPO.glob("tasks/*"), *EXAMPLES.glob("tasks/*")]):
        yield [task / name for name in PACKAGES if (task / name).is_dir()], [REPO, task]
        for folder in sorted(task.glob("*/")):
            if folder.name not in PACKAGES and any(folder.rglob("*.py")):
                yield [folder], [REPO, task, REPO / "shortcuts"]


def main() -> int:
    failed = False
    for targets, roots in groups():
        print(*targets, end=": ", flush=True)
        environment = os.environ | {"MYPYPATH": os.pathsep.join(map(str, roots))}
        # Named one by one, a workspace's scripts are top-level modules and not parts of their kit.
        flag = "--explicit-package-bases" if targets[0].is_file() else "--exclude=(runtime|kits/.*)/workspace"
        command = [sys.executable, "-m", "mypy", "--strict", flag, *map(str, targets)]
        failed |= subprocess.run(command, env=environment, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
