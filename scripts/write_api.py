#!/usr/bin/env python3
"""Write docs/api.md from the docstrings of the public names."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/api.md"
INTRODUCTION = """# API reference

These are the names that a task's builders, adapter and evaluator use. [Writing a task](writing-a-task.md)
shows them at work. `python scripts/write_api.py` makes this page from their docstrings, and tests run its
examples.
"""
# For each section: a module and a name, then the methods to show.
PUBLIC = {
    "Building data": [
        "runtime.preparing.build Build fetch fetch_unpinned source_of short_name read_each note warn save "
        "allocate",
        "runtime.preparing.signals recorded",
        "runtime.preparing.signals synthetic",
        "runtime.preparing.noise build_noise",
        "runtime.preparing.noise synthetic_noise",
        "runtime.reading.records read_signals",
        "runtime.reading.signals Signals filled",
        "runtime.reading.wfdb_records read_annotations",
        "runtime.reading.signals Annotations rhythm_at",
        "runtime.reading.tables read_table",
        "runtime.subjects subject_key",
    ],
    "Running a submission": [
        "runtime.settings Cohort part subjects stored_subjects",
        "runtime.parts Part load secret",
        "runtime.running.trial Trial start start_apart each_apart each_in_turn",
        "runtime.running.worker Worker call answer send rejection",
        "runtime.running.wire Message",
        "runtime.faults BadAnswer",
        "runtime.faults Fault",
    ],
    "Scoring": [
        "runtime.scores.evidence Outcome",
        "runtime.scores.evidence Answers",
        "runtime.scores.evidence Counts",
        "runtime.scores.evidence Totals of_errors",
        "runtime.scores.conditions Noise stretch under",
        "runtime.judge.strips strip",
    ],
    "The kit `recordings`": [
        "kits.recordings.recording Recording",
        "kits.recordings.recording Recordings",
        "kits.recordings.data recorded",
        "kits.recordings.data synthetic",
        "kits.recordings.data store",
        "kits.recordings.judge.scoring evaluate",
    ],
    "The kit `beats`": [
        "kits.beats.record Record",
        "kits.beats.record read_records",
        "kits.beats.data fetch_records",
        "kits.beats.data store",
        "kits.beats.protocol FittedModel",
        "kits.beats.judge.scoring score_hidden",
    ],
}
Definition = ast.ClassDef | ast.FunctionDef


def _find(scope: ast.Module | Definition, name: str) -> Definition:
    return next(node for node in scope.body if isinstance(node, Definition) and node.name == name)


def _parameters(node: Definition) -> str:
    if isinstance(node, ast.ClassDef):
        fields = [ast.unparse(field.target) for field in node.body if isinstance(field, ast.AnnAssign)]
        return f"({', '.join(fields)})" if fields else ""
    for argument in (*node.args.args, *node.args.kwonlyargs):
        argument.annotation = None
    return f"({re.sub('^(self|cls)(, )?', '', ast.unparse(node.args))})"


def _paragraphs(node: Definition) -> Iterator[str]:
    if not (docstring := ast.get_docstring(node)):
        raise SystemExit(f"{node.name} has no docstring. Write one.")
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif paragraph.startswith(("Args:", "Attributes:")):
            yield re.sub(r"^    (\w[\w, ]*):", r"- `\1`:", paragraph.partition("\n")[2], flags=re.MULTILINE)
        else:
            yield paragraph


def _entry(module: str, name: str, *methods: str) -> Iterator[str]:
    source = ROOT / "task_repo" / f"{module.replace('.', '/')}.py"
    node = _find(ast.parse(source.read_text(encoding="utf-8")), name)
    yield f"### `{module}.{name}{_parameters(node)}`"
    yield from _paragraphs(node)
    for method in (_find(node, each) for each in methods):
        yield f"**`.{method.name}{_parameters(method)}`** " + "\n\n".join(_paragraphs(method))


def page() -> str:
    blocks = [INTRODUCTION.rstrip()]
    for title, entries in PUBLIC.items():
        blocks += [f"## {title}", *(block for entry in entries for block in _entry(*entry.split()))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
