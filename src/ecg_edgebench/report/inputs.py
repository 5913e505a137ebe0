"""From the paths that a user names to the documents of a page."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from ecg_edgebench import audit, runs
from ecg_edgebench.compare import published_figures
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_json, read_versioned
from ecg_edgebench.manifest import Cohort, Task, find_task, load_task
from ecg_edgebench.paths import BASELINE_REPORT, Repo

_ACCEPTED = (
    f"Give the output of `judge`, `audit` or `compare` with --json, a {BASELINE_REPORT}, "
    "or an SForge run folder."
)
_KINDS = {"gates": "result", "verdict": "audit", "rows": "ladder"}  # by a key that only that kind has


@dataclass(frozen=True)
class Document:
    kind: str  # the name of its template
    content: dict[str, Any]
    path: Path
    task: Task | None  # None when the task repo does not have it: the content is enough for a page

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in (self.content["task"], self.content.get("cohort", ""))):
            raise TypeError("the task and cohort must be names")

    @property
    def subject(self) -> tuple[str, str | None]:
        return self.content["task"], self.content.get("cohort")

    @property
    def cohort(self) -> Cohort | None:
        return self.task.cohorts.get(self.content.get("cohort", "")) if self.task else None


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A key that is missing, or a value of the wrong kind, is the file's fault."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        jinja2.UndefinedError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise CannotDo(f"{path} is not as ecg-edgebench writes it ({cause}). Write it again.") from error


def _task(repo: Repo, task_id: str) -> Task | None:
    folders = [folder for folder in repo.task_folders() if folder.name.lower() == task_id]
    return load_task(repo, folders[0]) if folders else None


def _read_file(path: Path, repo: Repo) -> list[Document]:
    content = read_json(path)
    if set(content) == {"error"}:
        raise CannotDo(f"{path} holds an error, not a result. Fix it and run again: {content['error']}")
    if "format" in content:
        content = read_versioned(path)
        with blaming(path):
            for key, kind in _KINDS.items():
                if key in content:
                    return [Document(kind, content, path, _task(repo, content["task"]))]
            if entries := content.get("tasks"):
                return [
                    Document("result", entry | {"task": name}, path, _task(repo, name))
                    for name, entry in entries.items()
                ]
    raise CannotDo(f"{path} holds nothing to report. {_ACCEPTED}")


def _task_of_run(folder: Path, repo: Repo) -> Task:
    """The reports name it, even if the folder was renamed."""
    for file in sorted(folder.glob("submissions/*/report.json")):
        with contextlib.suppress(CannotDo):
            if task := _task(repo, read_json(file).get("task_id", "")):
                return task
    return find_task(repo, folder.name)


def _audit_runs(path: Path, repo: Repo, steps: int, *, use_docker: bool) -> Iterator[Document]:
    for folder in runs.task_folders(path):
        task = _task_of_run(folder, repo)
        run = runs.find_run(task, folder)
        assert run
        progress(f"Auditing {folder}")
        auditor = audit.Auditor(task, audit.confined_runner(task, use_docker=use_docker))
        yield Document("audit", auditor.of_run(run, "starter", steps, signals=False), path, task)


def _ladder(results: list[Document]) -> list[Document]:
    """Results of one task and cohort, beside each other and the published figures."""
    first, rows = results[0], []
    for result in results:
        with blaming(result.path):
            found = result.content
            label = found["submission"] + (" (baseline)" if "backend" in found else "")
            shown = {"label": label, "columns": {}, "interval": found["metrics"].get("interval")}
            rows.append(found | shown)
    published = published_figures(first.task, first.cohort) if first.task and first.cohort else []
    table: dict[str, Any] = dict(zip(("task", "cohort"), first.subject, strict=True))
    table |= {"seeds": 1, "columns": [], "rows": rows, "published": published}
    return [Document("ladder", table, first.path, first.task)] if published or len(rows) > 1 else []


def _with_ladders(documents: list[Document]) -> list[Document]:
    compared = [each.subject for each in documents if each.kind == "ladder"]
    completed = []
    for document in documents:
        completed.append(document)
        alike = [each for each in documents if each.kind == "result" and each.subject == document.subject]
        if alike and document is alike[-1] and document.subject not in compared:
            completed += _ladder(alike)
    return completed


def read_inputs(paths: Sequence[Path], repo: Repo, steps: int, *, use_docker: bool) -> list[Document]:
    """In the order given. Every path is checked before any run is audited, which takes long."""
    files = {path: _read_file(path, repo) for path in paths if not path.is_dir()}
    for path in paths:
        if path not in files and not runs.task_folders(path):
            raise CannotDo(f"{path} holds no submissions/*/report.json. {_ACCEPTED}")
    documents: list[Document] = []
    for path in dict.fromkeys(paths):
        documents += files.get(path) or _audit_runs(path, repo, steps, use_docker=use_docker)
    return _with_ladders(documents)
