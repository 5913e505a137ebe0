"""Who sees which of a task's files. Nothing else decides it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text
from ecg_edgebench.paths import Repo, child
from ecg_edgebench.task.model import Task

TEXT_SUFFIXES = (".py", ".md", ".txt", ".csv", ".json", ".yaml", ".toml")
PUBLIC_PACKAGES = ("runtime", "kits", "public")  # a worker gets these, less their private folders
PRIVATE_FOLDERS = ("judge", "audit")  # the first is in the judge's image, and the second in no feedback image
# A manifest's `files` and `counts` describe the sources, which also hold hidden records.
SHIPPED_MANIFEST_KEYS = ("format", "sha256", "arrays", "info")
PUBLIC_EVALUATOR = "public/evaluator.py"
_NO_CODE = ("workspace", "text", "report")


def source_files(folder: Path) -> Iterator[Path]:
    """Everything under a folder but what Python, editors and file managers leave behind."""
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        names = path.relative_to(folder).parts
        clutter = any(name.startswith(".") or name in ("__pycache__", "__MACOSX") for name in names)
        if not clutter and not path.name.endswith(("~", "Thumbs.db", "desktop.ini")) and not path.is_dir():
            yield path


def ships(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES and not path.is_symlink()


def read_shipped(files: dict[str, Path]) -> dict[str, str]:
    return {name: read_text(path) for name, path in sorted(files.items()) if ships(path)}


def _tree(folder: Path, prefix: str, without: Iterable[str] = ()) -> dict[str, Path]:
    names = {path.relative_to(folder): path for path in source_files(folder)}
    skipped = set(without)
    return {prefix + name.as_posix(): path for name, path in names.items() if name.parts[0] not in skipped}


def runtime_folder(repo: Repo) -> Path:
    """A repo's own copy must read the `task.json` that this release writes."""
    folder = repo.shared("runtime")
    if not (folder / "task_json.py").is_file():
        raise CannotDo(
            f"{folder} is a copy of an earlier release's. Delete it, and any copy of the packaged kits "
            "beside it: a task repo inherits both."
        )
    return folder


def code(task: Task, *private: str) -> dict[str, Path]:
    """The public code of runtime, kits and task, and of each the named private folders."""
    withheld = {*PRIVATE_FOLDERS, *_NO_CODE} - set(private)
    files = _tree(runtime_folder(task.repo), "runtime/", withheld)
    for kit in task.kits:
        files["kits/__init__.py"] = task.repo.shared("kits/__init__.py")
        files |= _tree(task.repo.shared(f"kits/{kit}"), f"kits/{kit}/", withheld)
    for name in ("public", *private):
        files |= _tree(child(task.folder, name), f"{name}/")
    if "judge" in private:
        files["__main__.py"] = files.pop("runtime/judge/entry.py")
        stand_in = files.pop("runtime/judge/public_evaluator.py")
        if PUBLIC_EVALUATOR in files:
            files.setdefault("judge/evaluator.py", stand_in)
    return files


def refuse_hidden_evaluator(task: Task) -> None:
    """Of two evaluators the judge would run one, and the agent would read the other."""
    private, public = (child(task.folder, name) / "evaluator.py" for name in ("judge", "public"))
    if (
        private.is_file()
        and public.is_file()
        and not re.search(r"\bpublic\b.*\bevaluator\b", read_text(private))
    ):
        raise CannotDo(f"{private} hides {public}, and does not use it. Delete the one that is left over.")


def all_code(task: Task) -> dict[str, str]:
    """With the audit's code, which no image of an agent's run holds. It is read once, so that an edit during
    a long command cannot put one judge's results under another's name."""
    if not task.code_as_read:
        task.code_as_read.update(read_shipped(code(task, *PRIVATE_FOLDERS)))
    return dict(task.code_as_read)


def _own_tools(task: Task) -> dict[str, Path]:
    folders = (*(task.repo.shared(f"kits/{kit}") for kit in task.kits), task.folder)
    return {name: path for folder in folders for name, path in _tree(folder / "workspace", "").items()}


def default_tools(task: Task) -> dict[str, Path]:
    """The runtime's loader and scorer, where neither kit nor task has one. The scorer runs the evaluator."""
    private = (child(task.folder, "judge") / "evaluator.py").exists() or PUBLIC_EVALUATOR not in code(task)
    without = {*_own_tools(task), "score.py"} if private else _own_tools(task)
    return _tree(runtime_folder(task.repo) / "workspace", "", without)


def agent_sources(task: Task) -> dict[str, Path]:
    """Every file in a folder that the agent gets, whether or not it can be shipped."""
    starter = _tree(child(task.folder, "starter"), "solution/")
    return code(task) | starter | default_tools(task) | _own_tools(task)


def private_sources(task: Task) -> dict[str, Path]:
    """The files that the agent must never get."""
    public = code(task)
    files = {name: path for name, path in code(task, *PRIVATE_FOLDERS).items() if name not in public}
    return files | _tree(child(task.folder, "reference"), "reference/")
