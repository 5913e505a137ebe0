"""The one owner of the layout: task repos, deliveries and the cache."""

import contextlib
import errno
import fcntl
import os
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench.errors import CannotDo

PACKAGE = Path(__file__).resolve().parent
# A wheel holds task_repo inside the package; a checkout has it at the top.
PACKAGED_REPO = (
    PACKAGE / "task_repo" if (PACKAGE / "task_repo").is_dir() else PACKAGE.parents[1] / "task_repo"
)

SFORGE_FOLDER = "sforge"
BENCHMARK = "sforge/BENCHMARK.yaml"
EXPERIMENT = "sforge/experiment.yaml"
SOURCE_LEDGER = "provenance/sources.json"
FILE_LEDGER = "provenance/files.json"
VALIDATION_REPORT = "validation_report.json"
BASELINE_REPORT = "baseline_report.json"
REQUIREMENT_MATRIX = "requirement_matrix.md"

JUDGE_HOME = "/judge"
CACHE_VARIABLE = "ECG_EDGEBENCH_CACHE"
MIRROR_VARIABLE = "ECG_EDGEBENCH_MIRROR"


def task_json(task_id: str) -> str:
    return f"{SFORGE_FOLDER}/{task_id}.json"


def child(folder: Path, *names: str) -> Path:
    """The entry with one of these names, in any letter case; if there is none, the first name."""
    wanted = {name.lower() for name in names}
    found = sorted(p for p in folder.iterdir() if p.name.lower() in wanted) if folder.is_dir() else []
    if len(found) > 1:
        raise CannotDo(f"{found[0]} and {found[1].name} could both be meant. Keep one of them.")
    return found[0] if found else folder / names[0]


def mirror() -> str:
    """A URL, an absolute folder (builders run in another one), or "" for the publishers."""
    chosen = os.environ.get(MIRROR_VARIABLE, "").strip()
    if chosen.startswith("file://"):
        chosen = urllib.parse.unquote(urllib.parse.urlparse(chosen).path)
    return chosen if not chosen or "://" in chosen else str(Path(chosen).expanduser().resolve())


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE, "").strip():
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ecg-edgebench"


@contextlib.contextmanager
def cache_lock(name: str) -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / f".{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def private_cache(name: str) -> Path:
    """A folder of the cache. It holds hidden labels, so it is closed to other users, as workers are."""
    folder = cache_folder() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise CannotDo(
            f"Cannot use the cache {folder}: {error.strerror}. Set {CACHE_VARIABLE} to a folder of your own."
        ) from error
    return folder


def _tasks_in(root: Path) -> list[Path]:
    found = sorted((root / "tasks").glob("*/"))
    return [path for path in found if path.is_dir() and not path.name.startswith((".", "__"))]


@dataclass(frozen=True)
class Repo:
    root: Path

    @classmethod
    def find(cls, chosen: Path | None, *near: Path) -> "Repo":
        if chosen is None:
            candidates = (folder / "task_repo" for folder in (*near, Path.cwd()))
            return cls(next((path for path in candidates if path.is_dir()), PACKAGED_REPO).resolve())
        for root in (chosen, chosen / "task_repo"):
            if (root / "tasks").is_dir():
                return cls(root.resolve())
        raise CannotDo(f"{chosen} is no task repo, as it has no tasks/ folder. Check --task-repo.")

    def shared(self, name: str) -> Path:
        """A repo needs only its tasks: what it lacks of the runtime, kits and base is inherited."""
        return self.root / name if (self.root / name).exists() else PACKAGED_REPO / name

    def kit_names(self) -> set[str]:
        return {path.name for root in (self.root, PACKAGED_REPO) for path in root.glob("kits/[!_.]*")}

    def task_folders(self) -> list[Path]:
        """Its own tasks, which are what a delivery holds."""
        if not (tasks := _tasks_in(self.root)):
            raise CannotDo(f"{self.root} holds no task. Start one with `ecg-edgebench new TASK_ID`.")
        return tasks

    def folders_by_id(self) -> dict[str, Path]:
        """Every task that can be named: its own, and the packaged ones."""
        return {path.name.lower(): path for root in (PACKAGED_REPO, self.root) for path in _tasks_in(root)}
