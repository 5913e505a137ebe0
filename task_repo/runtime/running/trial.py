"""One run of one submission: its clean copy, its workers, and the limits that they share."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from runtime.confinement import linux, processes
from runtime.confinement.guards import REQUIRED, Cell
from runtime.faults import Cause, Fault, Rejected, full_disk
from runtime.running.submission import copy_clean
from runtime.running.wire import Message
from runtime.running.worker import Worker
from runtime.scores.evidence import Outcome
from runtime.settings import ROOT, Limits, Settings

__all__ = ["Outcome", "Trial", "open_trial"]

Value = TypeVar("Value")

WATCH_SECONDS = 0.1
LEAST_ROOM = 32 << 20  # on the disk of temporary files; with less, no failure is a submission's
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run/lock", "/dev/shm", "/dev/mqueue")


class Trial:
    """One run of one submission, as the judge hands it to `evaluate`.

    `start` gives a worker that has imported the submission, and `start_apart` and `each_apart` several that
    share nothing. All of them count against the same limits, and end with the trial.

    Attributes:
        protocol: The `protocol` of `task.yaml`.
        limits: The cohort's limits.
        private: A folder for the evaluator's temporary files, which no worker can open.
    """

    def __init__(self, settings: Settings, limits: Limits, folder: Path, *, in_image: bool) -> None:
        self.protocol = settings.protocol
        self.limits = limits
        self.private = folder / "private"
        self.isolation: dict[str, bool] = {}
        self.workers: list[Worker] = []
        self._adapter = settings.adapter
        self._closed: list[str] = settings.split.get("closed", [])
        self._folder = folder
        self._in_image = in_image
        self._deadline = time.monotonic() + limits.seconds
        self._next_watch = 0.0
        self._passed_limit: tuple[Cause, str] | None = None
        self._given_up = False
        self._starting = threading.Lock()
        self._restore = contextlib.ExitStack()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def start(self) -> Worker:
        """The trial's only running worker, with the submission imported."""
        return self._start({"": {}}, alone=True)[0]

    def start_apart(self, files: Mapping[str, Mapping[str, Path]]) -> list[Worker]:
        """Workers that share nothing, by name, each with the files that it gets opened for reading."""
        self._keep_apart()
        return self._start(files, alone=False)

    def each_apart(self, talks: Mapping[str, Callable[[Worker], Value]]) -> dict[str, Value]:
        """Call each function with a fresh worker of that name, which shares nothing with any other.

        As many run at a time as there are cores, each in a thread. All workers have ended when this returns
        what the functions gave, by name. The first failure ends the others, and is raised.
        """
        self._keep_apart()
        failures: list[BaseException] = []

        def run(name: str) -> Value:
            try:
                (worker,) = self._start({name: {}}, alone=False, sharing=self._cores)
                answer = talks[name](worker)
                worker.stop()
                return answer
            except BaseException as failure:
                failures.append(failure)
                self._given_up = True
                raise

        with ThreadPoolExecutor(self._cores) as pool:
            try:
                return dict(zip(talks, pool.map(run, talks), strict=True))
            except BaseException as error:
                self._given_up = True
                raise (failures[0] if failures and isinstance(error, Exception) else error) from None

    @property
    def _cores(self) -> int:
        return min(self.limits.cpus, os.cpu_count() or 1)

    def _keep_apart(self) -> None:
        if self._in_image and linux.landlock_version() < 2:
            self._close_shared_folders()

    def _start(
        self, files: Mapping[str, Mapping[str, Path]], *, alone: bool, sharing: int = 0
    ) -> list[Worker]:
        """`sharing` is how many workers share the cores, if that is not just these."""
        self._next_watch = 0.0  # a limit that stopped workers passed is not held against these
        threads = max(1, self._cores // (sharing or len(files)))
        with self._starting:
            started = [self._spawn(name, own, threads, alone=alone) for name, own in files.items()]
        for worker in started:
            applied = {"process": True, "environment": True, **worker.confinement()}
            with self._starting:
                self.isolation = {
                    name: held and self.isolation.get(name, True) for name, held in applied.items()
                }
        if self._in_image and (missing := [name for name in REQUIRED if not self.isolation[name]]):
            because = {name: text for each in started for name, text in each.unconfined_because.items()}
            causes = " ".join(because[name] for name in missing if name in because)
            raise Fault(f"Refusing to score unconfined: could not apply {', '.join(missing)}. {causes}")
        for worker in started:
            worker.send(Message("load"), public=True)
        for worker in started:
            worker.await_import()
        return started

    def _spawn(self, name: str, files: Mapping[str, Path], threads: int, *, alone: bool) -> Worker:
        home = Path(tempfile.mkdtemp(dir=self._folder)) / "home"
        home.mkdir(0o700)
        code, solution = str(self._folder / "code"), str(self._folder / "solution")
        uid = processes.unused_uid([worker.uid for worker in self.workers])
        cell = Cell(str(self._folder), [code, solution], str(home), uid, alone, self._closed)
        launch = {"code": code, "solution": solution, "adapter": self._adapter, "protocol": self.protocol}
        worker = Worker(cell, launch, files, threads, self._watch)
        worker.stage = name
        self.workers.append(worker)
        return worker

    def _out_of_time(self) -> bool:
        return self.seconds_left < 0

    def _too_many(self, running: dict[Path, int]) -> bool:
        return len(running) > self.limits.processes

    def _too_large(self, running: dict[Path, int]) -> bool:
        allowed = self.limits.memory_mib << 20
        return sum(running.values()) > allowed and processes.proportional_memory(running) > allowed

    def _watch(self) -> tuple[Cause, str] | None:
        if self._given_up:
            return "ended", "another worker has failed"
        if self._out_of_time():
            return "time", f"the time limit of {self.limits.seconds:g} s was passed"
        if time.monotonic() >= self._next_watch:
            running = processes.members(set(filter(None, [worker.group for worker in self.workers])))
            self._passed_limit = None
            if self._too_many(running):
                self._passed_limit = "processes", f"the limit of {self.limits.processes} processes was passed"
            elif self._too_large(running):
                self._passed_limit = "memory", f"the memory limit of {self.limits.memory_mib} MiB was passed"
            self._next_watch = time.monotonic() + WATCH_SECONDS
        return self._passed_limit

    def _close_shared_folders(self) -> None:
        """Without Landlock, these are where two users could meet."""
        for folder in filter(Path.is_dir, map(Path, _SHARED_FOLDERS)):
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.chmod(mode & ~0o022)
            self._restore.callback(folder.chmod, mode)

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()
        self._restore.close()
        owners = {worker.uid for worker in self.workers}
        leftovers = [self._folder]
        with contextlib.suppress(OSError):
            leftovers += [path for path in Path("/dev/shm").iterdir() if path.lstat().st_uid in owners]
        # `shutil.rmtree` fails on a tree as deep as a worker can make.
        with contextlib.suppress(subprocess.TimeoutExpired, OSError):
            subprocess.run(["rm", "-rf", "--", *leftovers], capture_output=True, timeout=30, check=False)


def _become_undumpable() -> None:
    linux.prctl(linux.PR_SET_DUMPABLE, 0)  # closes /proc/<us> even to a worker of our own user


def _copy_code(target: Path, packages: list[str], withheld: list[str]) -> None:
    for package in packages:
        if (ROOT / package).is_dir():
            shutil.copytree(ROOT / package, target / package, ignore=shutil.ignore_patterns(*withheld))


def _require_room() -> None:
    disk = shutil.disk_usage(tempfile.gettempdir())
    if disk.total and disk.free < LEAST_ROOM:
        raise full_disk(f"{tempfile.gettempdir()} (TMPDIR, where a judge needs {LEAST_ROOM >> 20} MiB)")


@contextlib.contextmanager
def _blaming_a_full_disk() -> Iterator[None]:
    """Around a trial. What is still in use once its folder is gone, the submission did not write."""
    _require_room()
    try:
        yield
    except (Rejected, Fault, OSError) as error:
        _require_room()
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_disk(f"{tempfile.gettempdir()} (TMPDIR)") from error
        raise


@contextlib.contextmanager
def open_trial(
    settings: Settings, limits: Limits, submission: Path, *, in_image: bool = False
) -> Iterator[Trial]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # emulators lack it, and init then reaps the orphans
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        _become_undumpable()
    with _blaming_a_full_disk(), _opened(settings, limits, submission, in_image=in_image) as trial:
        yield trial


@contextlib.contextmanager
def _opened(settings: Settings, limits: Limits, submission: Path, *, in_image: bool) -> Iterator[Trial]:
    folder = Path(tempfile.mkdtemp(prefix="ecg-trial-")).resolve()
    trial = Trial(settings, limits, folder, in_image=in_image)
    try:
        copy_clean(submission, folder / "solution", limits)
        if in_image and os.access(submission, os.W_OK):
            submission.chmod(0o700)  # an archive can bring world-writable files
        _copy_code(folder / "code", **settings.split["worker_code"])
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        trial.private.mkdir(0o700)
        folder.chmod(0o711)
        yield trial
    finally:
        trial.close()
