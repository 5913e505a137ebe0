#!/usr/bin/env python3
"""Write the references of flags, keys and fields in docs/, from the code that defines them."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ecg_edgebench import results
from ecg_edgebench.cli import cli
from ecg_edgebench.judging.inventory import Inventory
from ecg_edgebench.results.board import Leaderboard
from ecg_edgebench.results.launch import Launch
from ecg_edgebench.results.requests import Request, RunRecord
from ecg_edgebench.results.task_audit import TaskAudit
from ecg_edgebench.studies.study_file import StudyFile
from ecg_edgebench.task.free_keys import holding, kit_model
from ecg_edgebench.task.spec import Pin, TaskKeys

DOCS = Path(__file__).resolve().parent.parent / "docs"
MADE = "`python scripts/write_references.py` makes this page from the code."
STORED: list[type[BaseModel]] = [
    results.Result, results.Audit, TaskAudit, results.Comparison, Leaderboard, Launch, Request, RunRecord,
    results.Baseline, results.Validation, Inventory, Pin,
]  # fmt: skip
KIT_KEYS = {
    "Protocol": "`protocol`",
    "PartOptions": "a part's `options`",
    "CohortOptions": "a cohort's `options`",
}

Schema = dict[str, Any]


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", r"\<")


def _kind(rule: Schema) -> str:
    if name := rule.get("$ref", "").rpartition("/")[2]:
        return "any JSON" if name == "JsonValue" else f"[{name}](#{name.lower()})"
    if choices := rule.get("anyOf") or rule.get("oneOf"):
        return " or ".join(dict.fromkeys(map(_kind, choices)))
    if values := rule.get("enum") or ([rule["const"]] if "const" in rule else []):
        return " or ".join(f"`{value}`" for value in values)
    if "items" in rule:
        return f"list of {_kind(rule['items'])}"
    members = [rule.get("additionalProperties"), *rule.get("patternProperties", {}).values()]
    if member := next((each for each in members if isinstance(each, dict)), None):
        return f"{_kind(member)}, by name"
    return str(rule.get("type", "any"))


def _table(schema: Schema, *, defaults: bool) -> Iterator[str]:
    yield (
        "| Key | Type | Default | Meaning |\n|---|---|---|---|"
        if defaults
        else "| Field | Type | Meaning |\n|---|---|---|"
    )
    for key, rule in schema["properties"].items():
        cells = [f"`{key}`", _kind(rule), _cell(rule.get("description", ""))]
        if defaults:
            usual = rule.get("default")
            given = "" if usual in (None, "", [], {}) else f"`{str(usual).lower()}`"
            cells.insert(2, "required" if key in schema.get("required", ()) else given)
        yield f"| {' | '.join(cells)} |"


def _sections(schemas: dict[str, Schema], *, defaults: bool) -> Iterator[str]:
    for name, schema in schemas.items():
        if "properties" in schema:
            about = " ".join(schema.get("description", "").split())
            yield from filter(None, [f"### {name}", about, "\n".join(_table(schema, defaults=defaults))])


def _schemas(models: list[type[BaseModel]]) -> dict[str, Schema]:
    """These models first, and then those inside them."""
    found: dict[str, Schema] = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    return {model.__name__: found[model.__name__] for model in models} | found


def keys() -> Iterator[str]:
    yield "# Keys of `task.yaml` and of a study file"
    yield f"[Writing a task](writing-a-task.md) and [Running agents](running.md) show them at work. {MADE}"
    yield from ("## `task.yaml`", *_sections(_schemas([TaskKeys]), defaults=True))
    for kit in ("beats", "recordings"):
        yield f"## The kit `{kit}`"
        for name, place in KIT_KEYS.items():
            schemas = holding(kit_model(kit, name)).model_json_schema()["$defs"]
            yield from (f"In {place}:", "\n".join(_table(schemas.pop(name), defaults=True)))
            yield from _sections(schemas, defaults=True)
    yield from ("## A study file", *_sections(_schemas([StudyFile]), defaults=True))


def fields() -> Iterator[str]:
    yield "# Fields of results and stored files"
    yield f"[Formats](formats.md) says which command writes what. {MADE}"
    yield from _sections(_schemas(STORED), defaults=False)


def flags() -> Iterator[str]:
    yield "# Flags of each command"
    yield f"This is what `--help` prints. [Commands](commands.md) has what they share. {MADE}"
    top = click.Context(cli, info_name="ecg-edgebench", terminal_width=110)
    for name, command in cli.commands.items():
        printed = command.get_help(click.Context(command, top, name))
        yield from (f"## `{name}`", f"```text\n{inspect.cleandoc(chr(10) + printed)}\n```")


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (keys, fields, flags)}


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, encoding="utf-8")
