"""Digests of code: what can move a score, and what can change a part's data."""

import ast
import contextlib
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

_SHARED = ("runtime/parts.py", "runtime/subjects.py", "runtime/settings.py", "runtime/task_json.py")
_SCORING = ("runtime/scores/", "runtime/fitting.py", "runtime/audit/noise.py", *_SHARED)
_BUILDING = ("runtime/reading/", "runtime/preparing/", *_SHARED)
_GUARDING = ("runtime/running/", "runtime/confinement/", "runtime/judge/main.py")


def _is_prose(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _syntax(node: object) -> object:
    """Without empty fields, in which versions of Python differ."""
    if isinstance(node, list):
        return [_syntax(each) for each in node if not _is_prose(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = ((name, _syntax(value)) for name, value in ast.iter_fields(node) if value is not None)
    return [type(node).__name__, {name: value for name, value in fields if value != []}]


@functools.cache
def _meaning(name: str, text: str) -> str:
    """A digest that no comment, docstring or layout changes."""
    if name.endswith(".py"):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):  # whatever runs it will say so
            return sha256(json.dumps(_syntax(ast.parse(text))))
    return sha256(text)


def _meanings(code: Code, of_the_runtime: tuple[str, ...]) -> dict[str, str]:
    """Of the task's and the kits' files, and of these among the runtime's."""
    return {
        name: _meaning(name, text)
        for name, text in code.items()
        if not name.startswith("runtime/") or name.startswith(of_the_runtime)
    }


def _without(code: Code, folders: set[str]) -> Code:
    return {name: text for name, text in code.items() if folders.isdisjoint(name.split("/")[:-1])}


def of_judge(task: Task, cohort: CohortSpec, code: Code) -> dict[str, str]:
    """What a result says of the judge that gave it. It is the same in an image and on the host."""
    used = _meanings(_without(code, {"audit"}) if cohort.role.gives_feedback else code, _SCORING)
    scale, limits = dataclasses.asdict(task.scale), dict(cohort.limits)
    rules = [used, task.adapter, json.dumps(task.protocol), cohort.options, scale, limits]
    return {"task_version": task.version, "evaluator_sha256": sha256(json.dumps(rules, sort_keys=True))}


def of_code(code: Code) -> str:
    return sha256(json.dumps({name: _meaning(name, text) for name, text in code.items()}, sort_keys=True))


def of_guards(code: Code) -> str:
    """They move no honest score, but what a cheat got before a guard was mended must not be served after."""
    return of_code({name: text for name, text in code.items() if name.startswith(_GUARDING)})


def building_code(part: PartSpec, code: Code) -> Code:
    """All that could shape a part which no pin holds fast."""
    unreachable = set(sources.PRIVATE_FOLDERS) - set(part.builder.partition(":")[0].split("."))
    return _meanings(_without(code, unreachable), _BUILDING)


@functools.cache
def _without_comments(text: str) -> str:
    """Stored pins hold digests of this, so it must stay as it is."""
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
