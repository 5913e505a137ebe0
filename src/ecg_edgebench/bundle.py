"""Who sees what. Nothing else decides it: formats and the local judge only render these bundles."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text, sha256
from ecg_edgebench.manifest import OFFICIAL, SEALED, Cohort, Part, Task
from ecg_edgebench.paths import JUDGE_HOME, child, mirror

TEXT_SUFFIXES = (".py", ".md", ".txt", ".csv", ".json", ".yaml", ".toml")
SETTINGS_FILE = "task.json"
GRACE_SECONDS = 180  # between the submission's time limit and the harness's
EVALUATOR_MIB = 2048
PREPARE = ("-B", "-m", "runtime.prepare")


@dataclass(frozen=True)
class Bundle:
    home: str  # where it lies in an image
    files: dict[str, str]
    parts: list[Part]  # each is prepared into data/<name>


@dataclass(frozen=True)
class Package:
    """A task with one cohort, as a harness gets it."""

    task: Task
    cohort: Cohort
    work: Bundle
    judge: Bundle

    def judge_command(self, harness: str) -> str:
        return f"python -I {JUDGE_HOME} {self.task.cwd}/solution --emit {harness}"

    @property
    def timeout_seconds(self) -> int:
        return int(self.cohort.limits["seconds"]) + GRACE_SECONDS

    @property
    def cpus(self) -> int:
        return int(self.cohort.limits["cpus"])

    @property
    def judge_gib(self) -> int:
        return math.ceil((int(self.cohort.limits["memory_mib"]) + EVALUATOR_MIB) / 1024)


def source_files(folder: Path) -> Iterator[Path]:
    """Everything under a folder but what Python, editors and file managers leave behind."""
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        names = path.relative_to(folder).parts
        clutter = any(name.startswith(".") or name in ("__pycache__", "__MACOSX") for name in names)
        if not clutter and not path.name.endswith(("~", "Thumbs.db", "desktop.ini")) and not path.is_dir():
            yield path


def ships(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES and not path.is_symlink()


def _tree(folder: Path, prefix: str, without: Iterable[str] = ()) -> dict[str, Path]:
    names = {path.relative_to(folder): path for path in source_files(folder)}
    skipped = set(without)
    return {prefix + name.as_posix(): path for name, path in names.items() if name.parts[0] not in skipped}


def _code(task: Task, *private: str) -> dict[str, Path]:
    """The public code of runtime, kits and task, and of each the named private folders."""
    withheld = {"judge", "audit", "workspace", "text"} - set(private)
    files = _tree(task.repo.shared("runtime"), "runtime/", withheld)
    for kit in task.kits:
        files["kits/__init__.py"] = task.repo.shared("kits/__init__.py")
        files |= _tree(task.repo.shared(f"kits/{kit}"), f"kits/{kit}/", withheld)
    for name in ("public", *private):
        files |= _tree(child(task.folder, name), f"{name}/")
    if private:
        files["__main__.py"] = files.pop("runtime/judge/entry.py")
    return files


def agent_sources(task: Task) -> dict[str, Path]:
    """Every file in a folder that the agent gets, whether or not it can be shipped."""
    files = _code(task) | _tree(child(task.folder, "starter"), "solution/")
    for folder in (*(task.repo.shared(f"kits/{kit}") for kit in task.kits), task.folder):
        files |= _tree(folder / "workspace", "")
    return files


def private_sources(task: Task) -> dict[str, Path]:
    """The files that the agent must never get."""
    public = _code(task)
    files = {name: path for name, path in _code(task, "judge", "audit").items() if name not in public}
    return files | _tree(child(task.folder, "reference"), "reference/")


def _read(files: dict[str, Path]) -> dict[str, str]:
    return {name: read_text(path) for name, path in sorted(files.items()) if ships(path)}


def _render(value: Any, indent: str = "") -> str:
    """JSON with one line for each record, file or short value."""
    flat = json.dumps(value, ensure_ascii=False)
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    if len(flat) < 100 or not any(isinstance(member, dict | list) for member in members):
        return flat
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _render(item, inner) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{json.dumps(key)}: {_render(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _part_settings(part: Part) -> dict[str, Any]:
    return {
        "builder": part.builder,
        "sources": part.sources,
        "records": part.records,
        "options": part.options,
        "pin": part.pin and {"sha256": part.pin["sha256"], "files": part.pin["files"]},
    }


def _bundle(
    task: Task,
    home: str,
    files: dict[str, str],
    cohort: Cohort,
    roles: Iterable[str],
    folders: dict[str, str],
) -> Bundle:
    by_role = {role: cohort.parts[role] for role in roles}
    parts = {part.name: part for part in by_role.values()}
    used = sorted({source for part in parts.values() for source in part.sources})
    settings = {
        "format": 1,
        "task": task.id,
        "adapter": task.adapter,
        "protocol": task.protocol,
        "split": {
            "name": cohort.name,
            "parts": {role: part.name for role, part in by_role.items()},
            "options": cohort.options,
            "limits": cohort.limits,
        },
        "sources": {
            name: {key: value for key, value in task.sources[name].items() if key in ("path", "url", "urls")}
            for name in used
        },
        "parts": {
            name: {"folder": folders.get(name, name), **_part_settings(p)} for name, p in parts.items()
        },
    }
    return Bundle(home, files | {SETTINGS_FILE: _render(settings) + "\n"}, list(parts.values()))


def require_pins(task: Task, cohort: Cohort) -> None:
    for part in cohort.parts.values():
        if part.needs_pin and not part.pin:
            raise CannotDo(
                f"The part {part.name} of {task.id} has no pin yet. Record one with "
                f"`ecg-edgebench data {task.id} --cohort {cohort.name} --pin`."
            )


def package(task: Task, cohort_name: str = OFFICIAL) -> Package:
    from ecg_edgebench.instructions import render_instructions  # Jinja is slow to import for `judge`

    cohort = task.cohort(cohort_name)
    if cohort.name == SEALED or cohort.signal:
        raise CannotDo(f"The cohort {cohort.name} is for audits and goes into no image. Choose another.")
    require_pins(task, cohort)
    work = _read(agent_sources(task)) | {"TASK.md": render_instructions(task, cohort)}
    judge = _read(_code(task, "judge"))
    for needed, files in (("solution/model.py", work), ("judge/evaluator.py", judge)):
        if needed not in map(str.lower, files):
            raise CannotDo(f"{task.folder} has no {needed.replace('solution', 'starter')}. Add it.")
    return Package(
        task,
        cohort,
        work=_bundle(task, task.cwd, work, cohort, ["public"], {}),
        judge=_bundle(task, JUDGE_HOME, judge, cohort, cohort.parts, {}),
    )


def local_bundle(task: Task, cohort: Cohort) -> tuple[Bundle, dict[str, str]]:
    """The judge's bundle with the audit's code added, and the cache folder of each part.

    A folder's name changes with whatever defines the part: its pin, or else its code and its mirror.
    """
    files = _read(_code(task, "judge", "audit"))
    folders = {}
    for part in cohort.parts.values():
        origin = mirror() if part.unpinned else None
        recipe = [_part_settings(part), task.protocol, None if part.pin else files, origin]
        folders[part.name] = f"{part.name}-{sha256(json.dumps(recipe, sort_keys=True))[:16]}"
    return _bundle(task, JUDGE_HOME, files, cohort, cohort.parts, folders), folders
