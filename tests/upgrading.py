"""Tasks of the first two releases, after the steps that CHANGELOG.md gives for them."""

import re
import shutil

from support import ROOT, replace_in

RELEASED = ROOT / "tests/released"


def moved_imports():
    """From the changelog's table: each old module with its new one, and each old import of a name."""
    rows = re.findall(r"^\| `(runtime\..+) \| `(runtime\..+)` \|$", (ROOT / "CHANGELOG.md").read_text(), re.M)
    moved = {}
    for old, new in rows:
        for each in re.findall(r"[\w.]+(?: import \w+)?", old):
            moved[each] = new.replace("*", each.rpartition(".")[2])
    return moved


def with_todays_imports(task):
    moved = moved_imports()

    def rewritten(line):
        module, names = line[1], line[2].split(", ")
        homes = (moved.get(f"{module} import {name}") or moved.get(module, module) for name in names)
        return "\n".join(f"from {home} import {name}" for home, name in zip(homes, names, strict=True))

    for file in task.rglob("*.py"):
        file.write_text(re.sub(r"from (runtime\S+) import (.*)", rewritten, file.read_text()))
    return task


def own_keys(tasks):
    return with_todays_imports(shutil.copytree(RELEASED / "b88b961/tasks/own_keys", tasks / "own_keys"))


def own_parts(tasks):
    task = with_todays_imports(shutil.copytree(RELEASED / "tasks/own_parts", tasks / "own_parts"))
    evaluator = task / "judge/evaluator.py"
    stated = evaluator.read_text().splitlines()[-1]
    replace_in(evaluator, stated, '    return Outcome(Counts(counts, ["fast"]), metrics={"hits": int(hits)})')
    replace_in(evaluator, "import Outcome", "import Counts, Outcome")
    replace_in(task / "task.yaml", "limits:", "score: {metric: f1_micro}\nlimits:")
    return task
