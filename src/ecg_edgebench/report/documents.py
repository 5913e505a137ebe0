"""From stored results to the documents of a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json, read_json, read_versioned
from ecg_edgebench.paths import BASELINE_REPORT, Repo
from ecg_edgebench.results import (
    Audit,
    Baseline,
    ComparedRow,
    Comparison,
    Flag,
    Result,
    Scored,
    TaskBaseline,
)
from ecg_edgebench.results.board import Leaderboard, TaskBoard
from ecg_edgebench.results.task_audit import TaskAudit
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.loading import task_with_id
from ecg_edgebench.task.model import CohortSpec, Task

ALL_TASKS = "All tasks"
ACCEPTED = (
    f"Give the output of `judge`, `audit`, `compare` or `leaderboard` with --json, a {BASELINE_REPORT}, "
    "or an SForge run folder."
)
Printed = Result | Audit | TaskAudit | Comparison | Leaderboard | Baseline
_MODELS: dict[str, type[Printed]] = {
    "result": Result,
    "audit": Audit,
    "task_audit": TaskAudit,
    "comparison": Comparison,
    "leaderboard": Leaderboard,
    "baseline": Baseline,
}
# Files were once stored without `kind`. Each of those has a key that no other has.
_KIND_BY_KEY = {"gates": "result", "verdict": "audit", "rows": "comparison"}


class Unaudited(Stored):
    """A run that has nothing to audit."""

    run_id: str
    flags: list[Flag]


Content = Result | TaskBaseline | Audit | TaskAudit | Comparison | Leaderboard | TaskBoard | Unaudited


@dataclass(frozen=True)
class Document:
    content: Content
    path: Path
    task_id: str
    task: Task | None  # None when the task repo does not have it: the content is enough for a page

    @property
    def cohort(self) -> CohortSpec | None:
        named = isinstance(self.content, Scored | Comparison | TaskBoard) and self.content.cohort
        return self.task.cohorts.get(named) if self.task and named else None


def _kind(content: Json) -> str | None:
    if "kind" in content:
        return str(content["kind"])
    by_key = next((kind for key, kind in _KIND_BY_KEY.items() if key in content), None)
    return by_key or ("baseline" if isinstance(content.get("tasks"), dict) else None)


def read_result(path: Path) -> Printed:
    content = read_json(path)
    if set(content) == {"error"}:
        raise CannotDo(f"{path} holds an error, not a result. Fix it and run again: {content['error']}")
    if "format" not in content or not (model := _MODELS.get(_kind(read_versioned(path)) or "")):
        raise CannotDo(f"{path} holds nothing to report. {ACCEPTED}")
    return parse(model, content, path, "It is not as ecg-edgebench writes it. Write it again.")


def documents_of(stored: Printed, path: Path, repo: Repo) -> list[Document]:
    if isinstance(stored, Leaderboard):
        ids = [(board.task or name, board) for name, board in stored.tasks.items()]
        boards = [Document(board, path, name, task_with_id(repo, name)) for name, board in ids]
        return [Document(stored, path, ALL_TASKS, None), *boards] if stored.overall else boards
    by_task = stored.tasks if isinstance(stored, Baseline) else {stored.task: stored}
    return [Document(content, path, name, task_with_id(repo, name)) for name, content in by_task.items()]


def _scale_of(document: Document) -> tuple[object, ...] | None:
    """Documents may share a ladder only if this is the same."""
    content = document.content
    return (
        (document.task_id, content.cohort, content.identity)
        if isinstance(content, Scored | Comparison)
        else None
    )


def _ladder(results: Sequence[tuple[Document, Scored]], *, apart: bool) -> list[Document]:
    """Results of one judge, beside each other and the published figures."""
    (document, first), rows = results[0], []
    for _, result in results:
        label = result.submission + (" (baseline)" if isinstance(result, TaskBaseline) else "")
        shown = result.model_dump(include={"submission", "cohort", "valid", "score", "summary"})
        rows.append(ComparedRow(label=label, interval=result.interval, **shown))
    task, cohort = document.task, document.cohort
    published = task.published_for(cohort) if task and cohort and task.scale.sign == first.scale.sign else []
    note = (
        f"These results are of the task's version {first.task_version or 'unknown'}. Those of another "
        "version, evaluator or data are kept apart."
    )
    table = Comparison(
        **first.identified(),
        task=document.task_id,
        cohort=first.cohort,
        note=note if apart else None,
        rows=rows,
        published=published,
    )
    return (
        [Document(table, document.path, document.task_id, task)]
        if published or len(rows) > 1 or apart
        else []
    )


def with_ladders(documents: Sequence[Document]) -> list[Document]:
    """After the last of each judge's results comes their ladder, unless a comparison was given."""
    compared = [_scale_of(each) for each in documents if isinstance(each.content, Comparison)]
    results = [(each, each.content) for each in documents if isinstance(each.content, Scored)]
    completed = []
    for document in documents:
        completed.append(document)
        alike = [pair for pair in results if _scale_of(pair[0]) == _scale_of(document)]
        if alike and document is alike[-1][0] and _scale_of(document) not in compared:
            subject = document.task_id, alike[0][1].cohort
            related = [each for each, result in results if (each.task_id, result.cohort) == subject]
            completed += _ladder(alike, apart=len(related) > len(alike))
    return completed
