"""What each side is given: its files, its parts, and its share of `task.yaml` as `task.json`."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.paths import JUDGE_HOME
from ecg_edgebench.shared import task_json
from ecg_edgebench.task import identity, imports, listed_records, sources
from ecg_edgebench.task.benchmark import PLATFORM, Platform
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task
from ecg_edgebench.task.roles import OFFICIAL, SMOKE
from ecg_edgebench.task.spec import Source

SETTINGS_FILE = "task.json"
AGENT_ROLES = ("public", "workspace")
JUDGE_ROLES = ("public", "train", "hidden", "extra")
GRACE_SECONDS = 180  # between the submission's time limit and the harness's
EVALUATOR_MIB = 2048
PREPARE = ("-B", "-m", "runtime.prepare")


@dataclass(frozen=True)
class Bundle:
    home: str  # where it lies in an image
    files: dict[str, str]
    parts: list[PartSpec]  # each is prepared into data/<name>
    only_to_build: Sequence[str] = ()  # of `files`: these are removed once the parts are prepared

    @property
    def kept(self) -> dict[str, str]:
        return {name: text for name, text in self.files.items() if name not in self.only_to_build}


@dataclass(frozen=True)
class Package:
    """A task with one cohort, as a harness gets it."""

    task: Task
    cohort: CohortSpec
    work: Bundle
    judge: Bundle
    platform: Platform = PLATFORM

    def judge_command(self, harness: str) -> str:
        return f"python -I {JUDGE_HOME} {self.task.cwd}/solution --emit {harness}"

    @property
    def parts(self) -> list[PartSpec]:
        return list({part.name: part for part in (*self.judge.parts, *self.work.parts)}.values())

    @property
    def public_code(self) -> dict[str, str]:
        """What may be sent to anyone who runs a submission, such as a hospital."""
        return sources.read_shipped(sources.code(self.task))

    @property
    def timeout_seconds(self) -> int:
        return self.cohort.limits.seconds + GRACE_SECONDS

    @property
    def cpus(self) -> int:
        return self.cohort.limits.cpus

    @property
    def judge_gib(self) -> int:
        return math.ceil((self.cohort.limits.memory_mib + EVALUATOR_MIB) / 1024)


def _render(value: object, indent: str = "") -> str:
    """JSON with one line for each record, file or short value."""
    flat = json.dumps(value, ensure_ascii=False)
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    if len(flat) < 100 or not any(isinstance(member, dict | list) for member in members):
        return flat
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _render(item, inner) for item in value) + f"\n{indent}]"
    assert isinstance(value, dict)
    lines = (f"{inner}{json.dumps(key)}: {_render(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def parts_in(cohort: CohortSpec, roles: Iterable[str]) -> list[PartSpec]:
    return list(
        {cohort.parts[role].name: cohort.parts[role] for role in roles if role in cohort.parts}.values()
    )


def _part_settings(task: Task, part: PartSpec, folder: str) -> task_json.PartSettings:
    pin = None
    if part.pin:
        files = {name: task_json.PinnedFile(file.sha256, file.size) for name, file in part.pin.files.items()}
        pin = task_json.Pin(part.pin.sha256, files)
    return task_json.PartSettings(
        folder=folder,
        builder=part.builder,
        sources=part.sources,
        records=listed_records.for_images(task, part),
        options=part.options,
        pin=pin,
        aliased=listed_records.has_aliases(part) and bool(part.sources),
        being_pinned=part.needs_pin and not part.pin,
    )


def _source_settings(source: Source) -> task_json.SourceSettings:
    """Where a source that is a folder lies is no image's business."""
    return task_json.SourceSettings(source.path, source.url, source.urls, source.fallback)


def _settings(
    task: Task, cohort: CohortSpec, roles: Iterable[str], folders: Mapping[str, str]
) -> task_json.TaskJson:
    by_role = {role: cohort.parts[role].name for role in roles if role in cohort.parts}
    parts = parts_in(cohort, by_role)
    used = sorted({source for part in parts for source in part.sources})
    return task_json.TaskJson(
        task=task.id,
        adapter=task.adapter,
        protocol=task.protocol,
        scale=task.scale,
        cohort_name=cohort.name,
        roles=by_role,
        options=cohort.options,
        limits=task_json.Limits(**dict(cohort.limits)),
        sources={name: _source_settings(task.sources[name]) for name in used},
        parts={part.name: _part_settings(task, part, folders.get(part.name, part.name)) for part in parts},
        worker_packages=list(sources.PUBLIC_PACKAGES),
        private_folders=list(sources.PRIVATE_FOLDERS),
    )


def _as_file(settings: task_json.TaskJson) -> dict[str, str]:
    return {SETTINGS_FILE: _render(settings.as_json()) + "\n"}


def require_pins(task: Task, cohort: CohortSpec, roles: Iterable[str]) -> None:
    for part in parts_in(cohort, roles):
        if part.needs_pin and not part.pin:
            raise CannotDo(
                f"The part {part.name} of {task.id} has no pin yet. Record one with "
                f"`ecg-edgebench data {task.id} --cohort {cohort.name} --pin`."
            )


def _roles_to_read(task: Task, cohort: CohortSpec) -> list[str]:
    """An evaluator that ignored `train` would train on the public part. `smoke` shows that for `official`."""
    meant = (cohort, task.official) if cohort.name == SMOKE else (cohort,)
    return ["train"] if any(each.parts["train"] is not each.parts["public"] for each in meant) else []


def judge_bundle(
    task: Task,
    cohort: CohortSpec,
    code: dict[str, str],
    *,
    roles: Sequence[str] = JUDGE_ROLES,
    folders: Mapping[str, str] = {},
    closed: Sequence[str] = (),
) -> Bundle:
    """`folders` are the parts' where they differ from their names. No worker may read a path of `closed`."""
    settings = dataclasses.replace(
        _settings(task, cohort, roles, folders),
        identity=identity.of_judge(task, cohort, code),
        closed=list(closed),
        must_read=_roles_to_read(task, cohort),
    )
    return Bundle(JUDGE_HOME, code | _as_file(settings), parts_in(cohort, roles))


def _workspace(task: Task, cohort: CohortSpec, instructions: str) -> Bundle:
    """What the agent's tools and instructions lead to, and only while it is built, the builders."""
    files, parts = sources.read_shipped(sources.agent_sources(task)), parts_in(cohort, AGENT_ROLES)
    of_any_builder = imports.reachable(files, (part.builder for part in task.parts.values()))
    roots = [
        name
        for name in files
        if not name.startswith(("runtime/", "kits/") if name.endswith(".py") else "runtime/")
        and name not in of_any_builder
    ]
    named = json.dumps([task.adapter, task.scale.metric, task.protocol, cohort.options, cohort.like_final])
    kept = imports.reachable(files, imports.mentioned(named + instructions), roots)
    building = imports.reachable(files, [PREPARE[-1], *(part.builder for part in parts)])
    shipped = {name: text for name, text in files.items() if name in kept | building} | {
        "TASK.md": instructions
    }
    settings = dataclasses.replace(_settings(task, cohort, AGENT_ROLES, {}), like_final=cohort.like_final)
    return Bundle(task.cwd, shipped | _as_file(settings), parts, sorted(building - kept))


def package(task: Task, cohort_name: str = OFFICIAL, platform: Platform = PLATFORM) -> Package:
    from ecg_edgebench.task.instructions import render_instructions  # Jinja is slow to import for `judge`

    cohort = task.cohort(task.cohort(cohort_name).role.packaged_as)
    if not cohort.role.gives_feedback:
        raise CannotDo(f"The cohort {cohort.name} is for audits and goes into no image. Choose another.")
    require_pins(task, cohort, cohort.parts)
    work = _workspace(task, cohort, render_instructions(task, cohort))
    judge = sources.read_shipped(sources.code(task, "judge"))
    for needed, files in (("solution/model.py", work.files), ("judge/evaluator.py", judge)):
        if needed not in map(str.lower, files):
            raise CannotDo(f"{task.folder} has no {needed.replace('solution', 'starter')}. Add it.")
    return Package(task, cohort, work, judge_bundle(task, cohort, judge), platform)


def judge_only(task: Task, cohort: CohortSpec) -> Package:
    """A judge for any cohort, with no workspace, to score submissions after their run."""
    require_pins(task, cohort, JUDGE_ROLES)
    return Package(task, cohort, Bundle(task.cwd, {}, []), judge_bundle(task, cohort, sources.all_code(task)))
