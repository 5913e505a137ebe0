"""Checks that nothing hidden is where the agent can read it or train on it."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ecg_edgebench.delivery.sforge1 import read_heredoc
from ecg_edgebench.files import read_text, sha256
from ecg_edgebench.task import bundles, people, sources
from ecg_edgebench.task.model import PartSpec, Task
from ecg_edgebench.validation.contents import MAX_BYTES, nested
from ecg_edgebench.validation.context import Context, NotRun, refuse

_DIGEST = re.compile(r"\b[0-9a-f]{64}\b")
_LABEL_RUN = re.compile(r"[A-Z]{300}|[0-9]{600}")
_SEPARATORS = re.compile(r"""[\s,;'"\[\]()]+""")
_SHORTEST_SOURCE = 200  # shorter files, such as __init__.py, say nothing


@dataclass(frozen=True)
class _Secrets:
    digests: dict[str, str]  # of hidden files, arrays and records, with what each is of
    paths: set[str]
    sources: dict[str, str]

    def found_in(self, content: bytes) -> Iterator[str]:
        plain = content.replace(b"\r\n", b"\n")
        for form in (content, plain, plain.replace(b"\n", b"\r\n")):
            if what := self.digests.get(sha256(form)):
                yield f"has the content of the hidden {what}"
        if content.startswith(b"\x93NUMPY"):
            yield "is a stored array"
        text = plain.decode(errors="replace")
        yield from (
            f"holds the digest of the hidden {self.digests[d]}"
            for d in _DIGEST.findall(text)
            if d in self.digests
        )
        yield from (f"names the hidden file {path}" for path in sorted(self.paths) if path in text)
        yield from (f"holds the source of {name}" for name, source in self.sources.items() if source in text)
        if _LABEL_RUN.search(_SEPARATORS.sub("", text)):
            yield "holds what looks like a list of labels"


def _digests(part: PartSpec) -> dict[str, str]:
    found = {d: f"record {r['name']}" for r in part.records for d in _DIGEST.findall(json.dumps(r))}
    if part.pin:
        found |= {digest: f"array {name}" for name, digest in part.pin.arrays.items()}
        found |= {file.sha256: f"file {name}" for name, file in part.pin.files.items()}
        found[part.pin.sha256] = f"part {part.name}"
    return found


def _secrets(task: Task, held: list[PartSpec]) -> _Secrets:
    known = {digest for part in held for digest in _digests(part)}
    digests = {
        d: what for part in task.parts.values() for d, what in _digests(part).items() if d not in known
    }
    paths = {what.removeprefix("file ") for what in digests.values() if what.startswith("file ")}
    private = {
        name: read_text(p).strip() for name, p in sources.private_sources(task).items() if p.suffix == ".py"
    }
    return _Secrets(
        digests, paths, {name: text for name, text in private.items() if len(text) >= _SHORTEST_SOURCE}
    )


def _leaks(context: Context, task: Task) -> Iterator[str]:
    secrets, visible, unshippable = (
        _secrets(task, bundles.parts_in(context.cohort(task), bundles.AGENT_ROLES)),
        {},
        [],
    )
    for path in sources.agent_sources(task).values():
        if not sources.ships(path):
            unshippable.append(f"{path} is a link or no text file, in a folder that the agent gets")
        if path.is_file():
            with path.open("rb") as stream:
                visible[str(path)] = stream.read(MAX_BYTES)
    yield from _scan(secrets, visible)
    yield from unshippable
    work, shipped = context.document(task).work, context.shipped_files(task, "work")
    others = [command for command in work.setup_cmds if not read_heredoc(command)]
    delivered = shipped | {"commands": "\n".join(others), "prompt": work.agent_query}
    yield from _scan(secrets, {f"{task.id} work {name}": text.encode() for name, text in delivered.items()})


def _scan(secrets: _Secrets, files: dict[str, bytes]) -> Iterator[str]:
    for outer, packed in files.items():
        for name, content in nested(outer, packed):
            yield from (f"{name} {finding}" for finding in secrets.found_in(content))


def hidden_material(context: Context) -> str:
    refuse(
        (leak for task in context.tasks for leak in _leaks(context, task)), "Remove it, and generate again."
    )
    return "No work bundle holds a stored array, or a hidden file, digest, label list or evaluator source."


def _handed_out_by_another(tasks: list[Task], context: Context) -> Iterator[str]:
    """An agent works on one task, but a model that is trained on one's workspace would know the other's."""
    for giver, hider in itertools.permutations(tasks, 2):
        cohorts = (context.cohort(hider), *hider.unseen_for(context.cohort(hider)))
        hidden = {c.parts["hidden"].name: c.parts["hidden"] for c in cohorts if not c.synthetic}
        for public, part in itertools.product(
            bundles.parts_in(context.cohort(giver), bundles.AGENT_ROLES), hidden.values()
        ):
            pairs = people.in_both(people.known(giver, public), people.known(hider, part))
            shared = [theirs for mine, theirs in pairs if not hider.is_known_flaw(mine, theirs)]
            if shared or people.shares_overlap(giver, public, hider, part):
                such_as = f", such as that of {shared[0]}" if shared else ""
                whom = f"patients whom {hider.id} hides in {part.name}{such_as}"
                yield f"{giver.id} hands out, in {public.name}, {whom}"


def subjects(context: Context) -> str:
    problems, declared, unlisted, unused = [], set(), set[str](), set[str]()
    for task in context.tasks:
        known = {name: people.known(task, part) for name, part in task.parts.items()}
        cohorts = filter(None, (context.cohort(task), task.final_for(context.cohort(task))))
        in_runs = {part.name for each in cohorts for role, part in each.parts.items() if role in people.ROLES}
        for one, other in task.splits:
            if people.shares_overlap(task, one, task, other) or (one is other and one.sources):
                problems.append(f"{task.id}: {one.name} and {other.name} hold the same share of the patients")
            if one.sources and other.sources and not (people.share(one) and people.share(other)):
                unknown = {part.name for part in (one, other) if not known[part.name]}
                unlisted |= unknown & in_runs
                unused |= unknown - in_runs
            for mine, theirs in people.in_both(known[one.name], known[other.name]):
                pair = f"{mine} and {theirs}"
                if task.is_known_flaw(mine, theirs):
                    declared.add(pair)
                else:
                    problems.append(f"{task.id}: {pair} are one subject, in {one.name} and in {other.name}")
    refuse(problems, "Move one, or declare the pair under same_subject with a known_flaw.")
    if unlisted:
        raise NotRun(
            f"Neither a list nor a pin names the subjects of {', '.join(sorted(unlisted))}. List their "
            "records, or give the evidence its subjects and pin them again."
        )
    told = [f"No subject is on both sides of a split{' that runs use' if unused else ''}."]
    if declared:
        told.append(f"Declared as known flaws: {'; '.join(sorted(declared))}.")
    if unused:
        told.append(
            f"Not checked, as neither a list nor a pin names their subjects: {', '.join(sorted(unused))}."
        )
    told += [f"Warning: {each}." for each in _handed_out_by_another(context.tasks, context)]
    return " ".join(told)
