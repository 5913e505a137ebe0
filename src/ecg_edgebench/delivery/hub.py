"""The folder to upload to a dataset hub: a card, and SForge's files where `sforge fetch-tasks` wants them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import yaml

from ecg_edgebench import paths
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.shared import subjects
from ecg_edgebench.task import benchmark, listed_records
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.model import PartSpec
from ecg_edgebench.task.spec import Source

LEAST_KEY = 4  # characters of a source's short name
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
        cells = (source.title, source.path, source.licence or "", cite)
        yield f"| {' | '.join(map(_text, cells))} |"
    yield ""


def card(packages: list[Package]) -> str:
    about = {"license": "apache-2.0", "pretty_name": benchmark.BENCHMARK_NAME, "viewer": False}
    front = yaml.safe_dump(about | {"tags": ["ecg", "benchmark", "coding-agents", "sforge"]}, sort_keys=False)
    sections = (line for package in packages for line in _section(package))
    return "\n".join([f"---\n{front}---{_INTRODUCTION}", *sections, _CREDIT, ""])


def _plain(text: str) -> str:
    """In lower case, and with each run of spaces and line ends, also those of JSON, as one space."""
    return re.sub(r"(\s|\\+n)+", " ", text).lower()


def _names(package: Package, parts: list[PartSpec]) -> set[str]:
    found = set()
    for key in {key for part in parts for key in part.sources}:
        source = package.task.sources[key]
        dataset = source.path.partition("/")[0]  # whose versions' keys all tell as much
        keys = (name for name, each in package.task.sources.items() if each.path.startswith(f"{dataset}/"))
        short = (dataset, *keys)
        found |= {source.path, source.title, source.doi, *(each for each in short if len(each) >= LEAST_KEY)}
    found |= {
        record["name"] for part in parts for record in part.records if len(record["name"]) >= LEAST_TELLING
    }
    for pin in filter(None, (part.pin for part in parts)):
        found |= {pin.sha256, *pin.files, *(file.sha256 for file in pin.files.values())}
    return set(map(_plain, filter(None, found)))


def _holds(text: str, name: str) -> bool:
    """As a whole, since `data/1` also begins other things."""
    return name in text and re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text) is not None


def _unseen_parts(package: Package) -> list[PartSpec]:
    return [
        part
        for cohort in package.task.cohorts.values()
        if cohort.role.is_unseen
        for part in cohort.parts.values()
    ]


def _refuse_private_names(packages: list[Package], files: dict[str, str]) -> None:
    """A task's own comments, or another task's data, could give away who the final patients are."""
    texts = {name: _plain(text) for name, text in files.items()}
    of_any_task = {word for each in packages for word in _names(each, each.parts)}
    for package in packages:
        private = _names(package, _unseen_parts(package)) - _names(package, package.parts)
        for name, text in texts.items():
            # A source of one task's final patients may well train another task.
            looked_for = private if name == f"{package.task.id}.json" else private - of_any_task
            if found := next(
                (word for word in sorted(looked_for, key=len, reverse=True) if _holds(text, word)), None
            ):
                raise CannotDo(
                    f"{name} would name {found!r:.80}, which belongs to the final patients of "
                    f"{package.task.id}. "
                    "Remove that from the task's instructions and from its public and judge code."
                )


def about_final_labels(packages: list[Package]) -> Iterator[str]:
    """For the maintainer alone, since it says where to look."""
    named = {source.path.partition("/")[0] for each in packages for source in _sources(each, each.parts)}
    for package in packages:
        task, final = package.task, package.task.final_for(package.cohort)
        own = _sources(package, [final.parts["hidden"]]) if final else []
        if shared := [source.title for source in own if source.path.partition("/")[0] in named]:
            yield (
                f"{task.id}: the upload names {' and '.join(shared)}, where the labels of its final patients "
                "are too. Whoever downloads all of that has them."
            )
        elif own:
            yield f"{task.id}: no source that the upload names holds its final patients."


def _refuse_own_folders(package: Package) -> None:
    if own := [source.title for source in _sources(package, package.parts) if source.folder]:
        raise CannotDo(
            f"{own[0]} is a folder of your own, so nobody else could build {package.task.id}. Publish the "
            "data and give the source its `url`, or share the task with `export sforge2`."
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


def upload(packages: list[Package]) -> dict[str, str]:
    """Its files, by name."""
    for package in packages:
        _refuse_own_folders(package)
        _refuse_private_cells(package)
    first = packages[0]
    files = {
        "README.md": card(packages),
        PurePosixPath(paths.BENCHMARK).name: sforge1.benchmark_text(first.task.repo, first.platform),
        PurePosixPath(paths.EXPERIMENT).name: sforge1.experiment_text(packages),
        **{f"{each.task.id}.json": sforge1.task_text(each) for each in packages},
    }
    _refuse_private_names(packages, files)
    return files
