"""The folder to upload to a dataset hub: a card, and SForge's files where `sforge fetch-tasks` wants them."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import yaml

from ecg_edgebench import paths
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import new_folder, write_tree
from ecg_edgebench.shared import subjects
from ecg_edgebench.task import benchmark, listed_records
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.model import PartSpec
from ecg_edgebench.task.spec import Source

LEAST_TELLING = 6  # characters of a record's name; a shorter one could be any number in the code

_INTRODUCTION = """
# ECG tasks for coding agents

These files are tasks for SForge, the harness of EdgeBench. They are not official EdgeBench tasks, and
**clinical use is prohibited**. They hold code and hashes, and no recording: each image fetches its data
from the publishers when it is built.

```sh
sforge --tasks-dir tasks fetch-tasks --repo OWNER/NAME
sforge --tasks-dir tasks build --all
```

`experiment.yaml` has EdgeBench's official settings. Each task's file also holds its evaluator and names the
records behind its feedback, so run agents without the internet.

The score that SForge shows is only feedback. Runs are ranked on other patients, who are not named here. For
that, give the run folders to the tasks' maintainers, or ask them for the task repo and run `ecg-edgebench
leaderboard`.
"""
_CREDIT = "The recordings and labels are their publishers' work, and keep their own licences."


def _text(written: str) -> str:
    """On one line, and without effect in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|#&!~])", r"\\\1", " ".join(written.split()))


def _sources(package: Package, parts: list[PartSpec]) -> list[Source]:
    return [package.task.sources[name] for name in sorted({name for part in parts for name in part.sources})]


def _section(package: Package) -> Iterator[str]:
    task = package.task
    yield f"## {_text(task.name)}\n"
    about = f"{task.description} {package.cohort.caveat or ''}"
    yield f"`{task.id}`, version {task.version}. {_text(about)}"
    if sources := _sources(package, package.parts):
        yield "\n| Source | Version | Licence | Cite |\n|---|---|---|---|"
    for source in sources:
        cite = f"{source.citation + '. ' if source.citation else ''}doi:{source.doi}"
        yield f"| {' | '.join(map(_text, (source.title, source.path, source.licence, cite)))} |"
    yield ""


def card(packages: list[Package]) -> str:
    about = {"license": "apache-2.0", "pretty_name": benchmark.BENCHMARK_NAME, "viewer": False}
    front = yaml.safe_dump(about | {"tags": ["ecg", "benchmark", "coding-agents", "sforge"]}, sort_keys=False)
    sections = (line for package in packages for line in _section(package))
    return "\n".join([f"---\n{front}---{_INTRODUCTION}", *sections, _CREDIT, ""])


def _names(package: Package, parts: list[PartSpec]) -> set[str]:
    found = {word for s in _sources(package, parts) for word in (s.path, s.title, s.doi)}
    found |= {
        record["name"] for part in parts for record in part.records if len(record["name"]) >= LEAST_TELLING
    }
    for pin in filter(None, (part.pin for part in parts)):
        found |= {pin.sha256, *pin.files, *(file.sha256 for file in pin.files.values())}
    return found


def _holds(text: str, name: str) -> bool:
    """As a whole, since `data/1` also begins other things."""
    return name in text and re.search(rf"{re.escape(name)}(?![^\W_])", text) is not None


def _refuse_private_names(packages: list[Package], files: dict[str, str]) -> None:
    """A task's own comments, or another task's data, could give away who the final patients are."""
    for package in packages:
        unseen = [cohort for cohort in package.task.cohorts.values() if cohort.is_unseen]
        private = _names(package, [part for cohort in unseen for part in cohort.parts.values()])
        words = sorted(private - _names(package, package.parts))
        for name, text in files.items():
            own = name == f"{package.task.id}.json"
            # A source of one task's final patients may well train another task.
            looked_for = (
                words if own else set(words) - {w for each in packages for w in _names(each, each.parts)}
            )
            if found := next((word for word in looked_for if _holds(text, word)), None):
                raise CannotDo(
                    f"{name} would name {found!r:.80}, which belongs to the final patients of "
                    f"{package.task.id}. "
                    "Remove that from the task's instructions and from its public and judge code."
                )


def _locates(record: dict[str, str], cell: str) -> bool:
    """Whether it is a digest or a path of the record, and so can be no label."""
    return (
        bool(re.fullmatch(r"[0-9a-f]{64}", cell))
        or PurePosixPath(cell).stem == PurePosixPath(record["name"]).stem
    )


def _refuse_private_cells(package: Package) -> None:
    """A task's file lists its records, so that each image can be built from it."""
    task = package.task
    for part in package.parts:
        records = listed_records.for_images(task, part)
        cells = ((r, column) for r in records for column in r if column not in listed_records.ALWAYS)
        if column := next((column for r, column in cells if r[column] and not _locates(r, r[column])), None):
            raise CannotDo(
                f"{task.id}.json would publish the column `{column}` of the part {part.name}, which may be a "
                "label. Move it into a table among the source's files, such as that of protocol.table."
            )
        if not listed_records.has_aliases(part) and any(
            subjects.subject_key(record["subject"]) != subjects.subject_key(alias)
            for record, alias in zip(records, subjects.aliases(records), strict=True)
        ):
            raise CannotDo(
                f"{task.id}.json would publish the patients' numbers of the part {part.name}, since an "
                f"earlier release pinned it with them. Delete {part.pin_file}, and run "
                f"`ecg-edgebench data {task.id} --cohort {package.cohort.name} --pin`."
            )


def export(packages: list[Package], out: Path) -> None:
    for package in packages:
        _refuse_private_cells(package)
    first = packages[0]
    files = {
        "README.md": card(packages),
        PurePosixPath(paths.BENCHMARK).name: sforge1.benchmark_text(first.task.repo, first.platform),
        PurePosixPath(paths.EXPERIMENT).name: sforge1.experiment_text(packages),
        **{f"{each.task.id}.json": sforge1.task_text(each) for each in packages},
    }
    _refuse_private_names(packages, files)
    with new_folder(out) as folder:
        write_tree(folder, files)
