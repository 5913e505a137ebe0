"""The keys of `task.yaml` that are a kit's or the author's own: `protocol`, and each `options`.

A key is in order if a kit declares it, or if the task's own code or instructions name it.
"""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from ecg_edgebench import shared
from ecg_edgebench.errors import CannotDo, near_miss
from ecg_edgebench.files import Json, read_text
from ecg_edgebench.paths import PACKAGED_REPO, child
from ecg_edgebench.schema import mistakes
from ecg_edgebench.task import sources
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.spec import TaskKeys

_MODELS = "keys.py"
_REMARKS = {"note", "title", "name", "label", "description", "citation", "source", "doi", "url", "version"}
_LOOKED_UP = re.compile(r"""(?:protocol|options)(?:\[|\.get\()["'](\w+)["']""")
_OF_THE_RUNTIME = {"Protocol": ["fs"], "PartOptions": ["half", "seconds"], "CohortOptions": ["snr_db"]}


def kit_model(kit: str, name: str) -> Any:
    """The dataclass of this name that a packaged kit declares, if it does. No user's code is imported."""
    declares = (PACKAGED_REPO / "kits" / kit / _MODELS).is_file()
    return getattr(shared.packaged(f"kits.{kit}.keys"), name, None) if declares else None


@functools.cache
def holding(model: Any) -> type[BaseModel]:
    """A model whose field `keys` is that dataclass, without room for any other key inside it."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
    return create_model("Keys", __config__=config, keys=(model, ...))


def _field_names(model: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(model)]


class _Checker:
    def __init__(self, task: Task, file: Path) -> None:
        self._task, self._file = task, file
        self._kits = [kit for kit in task.kits if kit_model(kit, "Protocol")]  # the others are the author's

    @functools.cached_property
    def _own(self) -> dict[Path, str]:
        folders = [child(self._task.folder, name) for name in ("public", "judge", "audit", "workspace")]
        folders += [self._task.repo.shared(f"kits/{kit}") for kit in self._task.kits if kit not in self._kits]
        files = (
            *(file for folder in folders for file in sources.source_files(folder)),
            child(self._task.folder, "TASK.md"),
        )
        return {
            file: read_text(file)
            for file in files
            if file.suffix.lower() in (".py", ".md") and file.is_file()
        }

    def _is_named(self, key: str, suffixes: Collection[str] = (".py", ".md")) -> bool:
        word = re.escape(key)
        use = re.compile(rf"""["']{word}["']|(protocol|options)\.{word}\b""")
        return any(use.search(text) for file, text in self._own.items() if file.suffix.lower() in suffixes)

    def _meant_otherwise(self, key: str) -> str | None:
        """The fix, if it is a key of another place or a slip for one that the task's own code reads."""
        models = [kit_model(kit, name) for kit in self._kits for name in _OF_THE_RUNTIME]
        schemas = [
            TaskKeys.model_json_schema(),
            *(holding(each).model_json_schema() for each in filter(None, models)),
        ]
        settings = {
            name
            for schema in schemas
            for each in schema["$defs"].values()
            for name in each.get("properties", ())
        }
        if key.lower() in (settings | {*TaskKeys.model_fields}) - _REMARKS:
            return "Move it to where it belongs, or remove it."
        read = {word for text in self._own.values() for word in _LOOKED_UP.findall(text)}
        return (meant := near_miss(key, read)) and f"Did you mean {meant!r}?"

    def _wrong_values(self, place: str, given: Json, kit: str, model: Any) -> Iterator[str]:
        declared = {key: given[key] for key in _field_names(model) if key in given}
        uses_its_adapter = self._task.adapter.startswith(f"kits.{kit}.")
        for (_, *keys), missing, text in mistakes(holding(model), {"keys": declared}):
            if missing and len(keys) == 1:
                is_wrong = uses_its_adapter
            else:  # what the task's own code reads, it may read in its own way
                is_wrong = not (keys and self._is_named(str(keys[0]), [".py"]))
            if is_wrong:
                problem = f"{self._file}: {place}{text.removeprefix('keys')}"
                yield problem.replace(": protocol: protocol", ": protocol")

    def check(self, place: str, given: Json, name: str) -> list[str]:
        """Gives warnings, and raises for what is surely a mistake."""
        models = {kit: model for kit in self._kits if (model := kit_model(kit, name))}
        known = [key for model in models.values() for key in _field_names(model)] + _OF_THE_RUNTIME[name]
        problems, warnings = [], []
        for key in given:
            if key in known or self._is_named(key):
                continue
            at = f"{self._file}: {place}.{key}"
            if meant := near_miss(key, known):
                listed = ", ".join(dict.fromkeys(known))
                problems.append(f"{at}: unknown key. Did you mean {meant!r}? The keys are {listed}.")
            elif fix := self._meant_otherwise(key):
                problems.append(f"{at}: nothing reads this key here, so it would have no effect. {fix}")
            else:
                warnings.append(f"{at}: nothing reads this key. Check its spelling, or remove it.")
        if given or name == "Protocol":
            for kit, model in models.items():
                problems += self._wrong_values(place, given, kit, model)
        if problems:
            raise CannotDo("\n".join(dict.fromkeys(problems)))
        return warnings


def check(task: Task, file: Path) -> Iterator[str]:
    """Warnings of what is allowed but probably a slip. A certain one raises `CannotDo`."""
    checker = _Checker(task, file)
    yield from checker.check("protocol", task.protocol, "Protocol")
    for name, part in task.parts.items():
        yield from checker.check(f"parts.{name}.options", part.options, "PartOptions")
    for name, cohort in task.cohorts.items():
        yield from checker.check(f"cohorts.{name}.options", cohort.options, "CohortOptions")
        yield from checker.check(f"cohorts.{name}.like_final", cohort.like_final, "CohortOptions")
