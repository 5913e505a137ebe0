"""Digests of code: what can move a score, and what can change a part's data."""

import dataclasses
import functools
import io
import json
import tokenize

from ecg_edgebench.files import sha256
from ecg_edgebench.paths import PACKAGED_REPO
from ecg_edgebench.task import imports, sources
from ecg_edgebench.task.model import CohortSpec, PartSpec, Task

Code = dict[str, str]

_SCORING = ("runtime/scores/", "runtime/audit/noise.py", "runtime/parts.py", "runtime/subjects.py")
_BUILDING = ("runtime/reading/", "runtime/preparing/", "runtime/parts.py", "runtime/subjects.py")
_GUARDING = ("runtime/running/", "runtime/confinement/")


def _of_the_runtime_only(code: Code, rooms: tuple[str, ...]) -> Code:
    if sources.ROOMS_MARK not in code:  # a repo's own, earlier runtime has no folders to go by
        return code
    return {
        name: text for name, text in code.items() if not name.startswith("runtime/") or name.startswith(rooms)
    }


def _without(code: Code, folders: set[str]) -> Code:
    return {name: text for name, text in code.items() if folders.isdisjoint(name.split("/")[:-1])}


def of_judge(task: Task, cohort: CohortSpec, code: Code) -> dict[str, str]:
    """What a result says of the judge that gave it. It is the same in an image and on the host."""
    used = _of_the_runtime_only(_without(code, {"audit"}) if cohort.gives_feedback else code, _SCORING)
    scale, limits = dataclasses.asdict(task.scale), dict(cohort.limits)
    rules = [used, task.adapter, json.dumps(task.protocol), cohort.options, scale, limits]
    return {"task_version": task.version, "evaluator_sha256": sha256(json.dumps(rules, sort_keys=True))}


def of_guards(code: Code) -> str:
    """They move no honest score, but what a cheat got before a guard was mended must not be served after."""
    return sha256(json.dumps({name: text for name, text in code.items() if name.startswith(_GUARDING)}))


def building_code(part: PartSpec, code: Code) -> Code:
    """All that could shape a part which no pin holds fast."""
    unreachable = set(sources.PRIVATE_FOLDERS) - set(part.builder.partition(":")[0].split("."))
    return _of_the_runtime_only(_without(code, unreachable), _BUILDING)


@functools.cache
def _without_comments(text: str) -> str:
    lines = text.split("\n")
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline) if "#" in text else ():
            if token.type == tokenize.COMMENT:
                lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    except (tokenize.TokenError, SyntaxError):  # whatever runs it will say so
        return text
    return "\n".join(filter(None, map(str.rstrip, lines)))


def own_builder(task: Task, part: PartSpec) -> Code:
    """The task's own code behind a builder. Ours is left out, so that no upgrade unsettles a pin."""
    ours = ("runtime/", "kits/__init__.py", *(f"kits/{kit.name}/" for kit in PACKAGED_REPO.glob("kits/*")))
    own = {name: text for name, text in sources.all_code(task).items() if not name.startswith(ours)}
    return {name: _without_comments(own[name]) for name in sorted(imports.reachable(own, [part.builder]))}


def of_builder(task: Task, part: PartSpec) -> str:
    return sha256(json.dumps(own_builder(task, part)))


def pin_is_unconfirmed(task: Task, part: PartSpec) -> bool:
    """Whether the builder, or what it is told, has changed since it last gave the pinned data."""
    if not part.pin or not part.pin.builder_sha256:  # an earlier release's pin does not say
        return False
    now = of_builder(task, part), part.recipe_sha256(task.protocol)
    return (part.pin.builder_sha256, part.pin.recipe_sha256) != now
