"""One run of one submission: its clean copy, its workers, and the limits that they share."""

import contextlib
import os
import shutil
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from runtime.confinement import linux, own_files, processes
from runtime.confinement.guards import Cell
from runtime.confinement.required import Place, require_guards
from runtime.running import native, scratch
from runtime.running.allowance import Allowance, Passed, Share
from runtime.running.submission import folder_members, select, write_files
from runtime.running.wire import Message
from runtime.running.worker import Worker
from runtime.settings import ROOT, Settings
from runtime.task_json import Limits

Value = TypeVar("Value")
Talks = Mapping[str, Callable[[Worker], Value]]

_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run/lock", "/dev/shm", "/dev/mqueue")


class Trial:
    """One run of one submission, as the judge hands it to `evaluate`.

    `start` gives a worker that has imported the submission, and `start_apart`, `each_apart` and
    `each_in_turn` several that share nothing. A worker's folder ends with it, and it with the trial.

    Attributes:
        protocol: The `protocol` of `task.yaml`.
        limits: The cohort's limits.
        private: A folder for the evaluator's temporary files, which no worker can open.
    """

    def __init__(self, settings: Settings, limits: Limits, folder: Path, place: Place) -> None:
        self.protocol = settings.protocol
        self.limits = limits
        self.private = folder / "private"
        self.isolation: dict[str, bool] = {}
        self.workers: list[Worker] = []
        self._adapter = settings.adapter
        self._closed = settings.closed
        self._shares = settings.limits.cpus  # the task's own, whatever a harness gives
        self._folder = folder
        self._code = folder / "code"
        self._submission = self.private / "submission"
        self._place = place
        self._deadline = time.monotonic() + limits.seconds
        self._together = Allowance(limits.memory_mib, limits.processes)
        self._allowances = [self._together]
        self._shared_folders_closed = False
        self._given_up = False
        self._starting = threading.Lock()
        self._restore = contextlib.ExitStack()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def memory_share(self) -> float:
        """The most of its memory that the submission, or a worker with its own share, was seen to take."""
        return max(each.fullest for each in self._allowances)

    def start(self) -> Worker:
        """The trial's only running worker, with the submission imported."""
        return self._start({"": {}}, alone=True)[0]

    def start_apart(self, files: Mapping[str, Mapping[str, Path]]) -> list[Worker]:
        """Workers that share nothing, by name, each with the files that it gets opened for reading."""
        self._keep_apart()
        return self._start(files, alone=False)

    def each_apart(self, talks: Talks[Value]) -> dict[str, Value]:
        """Call each function with a fresh worker of that name, and give what they gave, by name.

        As many run at a time as the task has cores, each with one of them and with that share of the memory
        and the processes. Workers that overlap can signal to one another by their load. All have ended when
        this returns. The first failure ends the others, and is raised.
        """
        self._keep_apart()
        failures: list[BaseException] = []
        seen_hidden = threading.Event()  # what one has seen, another could put into its traceback

        def run(name: str) -> Value:
            try:
                return self._with_one_share(name, talks[name], seen_hidden, [])
            except BaseException as failure:
                failures.append(failure)
                self._given_up = True
                raise

        with ThreadPoolExecutor(min(self._shares, self._cores)) as pool:
            try:
                return dict(zip(talks, pool.map(run, talks), strict=True))
            except BaseException as error:
                self._given_up = True
                raise (failures[0] if failures and isinstance(error, Exception) else error) from None

    def each_in_turn(self, talks: Talks[Value]) -> dict[str, Value]:
        """As `each_apart`, for workers that must learn nothing from any other.

        Each starts when all others have ended, in a file system of its own: a fresh copy of Python, of the C
        and C++ runtimes, and of the libraries that the submission names. It holds no other program.
        """
        self._stop_all()
        files = self._files_of_their_own()
        return {name: self._with_one_share(name, talks[name], threading.Event(), files) for name in talks}

    def _files_of_their_own(self) -> list[Path]:
        files = own_files.needed_by(self._submission, self._closed)
        own_files.read_through(files)  # or the pace of the copy would show what an earlier worker read
        return [*files, *own_files.files_under(self._code)]

    @property
    def _cores(self) -> int:
        return min(self.limits.cpus, processes.usable_cores())

    def _keep_apart(self) -> None:
        if self._place == "image" and linux.landlock_version() < 2:
            self._close_shared_folders()
            self._shared_folders_closed = True

    def _start(self, files: Mapping[str, Mapping[str, Path]], *, alone: bool) -> list[Worker]:
        self._together.look_again()  # a limit that stopped workers passed is not held against these
        threads = max(1, self._cores // len(files))
        started = [
            self._spawn(name, self._cell([], alone=alone), own, threads, self._watch_all, threading.Event())
            for name, own in files.items()
        ]
        self._load(started)
        return started

    def _with_one_share(
        self, name: str, talk: Callable[[Worker], Value], seen_hidden: threading.Event, files: list[Path]
    ) -> Value:
        """With `files`, the worker can name no others."""
        began = time.monotonic()
        share = Share(self.limits.memory_mib // self._shares, max(1, self.limits.processes // self._shares))
        self._allowances.append(share)

        def watch(worker: Worker) -> Passed | None:
            return self._over() or share.passed([worker.group] if worker.group else [])

        worker = self._spawn(name, self._cell(files, alone=False), {}, 1, watch, seen_hidden)
        try:
            self._load([worker])
            answer = talk(worker)
            share.look_again()
            worker.check_limits()
        finally:
            worker.stop()
        self._wait_as_on_one_core(worker)
        worker.check_limits()
        worker.seconds = time.monotonic() - began
        return answer

    def _wait_as_on_one_core(self, worker: Worker) -> None:
        """More threads gain nothing, so a verdict does not depend on how many cores stand idle."""
        time.sleep(max(0, min(worker.cpu_seconds - worker.lifetime, self.seconds_left)))

    def _cell(self, files: list[Path], *, alone: bool) -> Cell:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        home, root = folder / "home", folder / "root"
        if files:
            own_files.furnish(root, files)
            (inside := root / home.relative_to("/")).mkdir(0o700, parents=True)
            home.symlink_to(inside)  # for a machine on which it cannot change its root
        else:
            home.mkdir(0o700)
        # A copy of its own, so that a submission may write beside its source.
        own_files.copy_files(own_files.files_under(self._submission), self._submission, home / "solution")
        uid = processes.unused_uid([worker.cell.uid for worker in self.workers])
        readable = [str(self._code)]
        return Cell(
            str(self._folder), readable, str(home), uid, alone, self._closed, str(root) if files else ""
        )

    def _spawn(
        self,
        name: str,
        cell: Cell,
        files: Mapping[str, Path],
        threads: int,
        watch: Callable[[Worker], Passed | None],
        seen_hidden: threading.Event,
    ) -> Worker:
        launch = {"code": str(self._code), "adapter": self._adapter, "protocol": self.protocol}
        with self._starting:
            self.workers.append(worker := Worker(cell, launch, files, threads, watch, seen_hidden))
        worker.stage = name
        return worker

    def _load(self, started: list[Worker]) -> None:
        """No worker touches the submission until the guards of all are known to hold."""
        for worker in started:
            applied = {"process": True, "environment": True, **worker.confinement()}
            if not worker.cell.alone:
                by_owners = applied["user"] and self._shared_folders_closed
                applied["apart"] = applied.get("own_files") or applied["landlock"] or by_owners
            with self._starting:
                self.isolation |= {
                    name: held and self.isolation.get(name, True) for name, held in applied.items()
                }
            require_guards(self._place, applied, worker.unconfined_because)
        for worker in started:
            worker.send(Message("load"), public=True)
        for worker in started:
            worker.await_import()

    def _out_of_time(self) -> bool:
        return self.seconds_left < 0

    def _over(self) -> Passed | None:
        if self._given_up:
            return "ended", "another worker has failed"
        if self._out_of_time():
            return "time", f"the time limit of {self.limits.seconds:g} s was passed"
        return None

    def _watch_all(self, _: Worker) -> Passed | None:
        return self._over() or self._together.passed({each.group for each in self.workers if each.group})

    def _close_shared_folders(self) -> None:
        """Without Landlock, these are where two users could meet."""
        for folder in filter(Path.is_dir, map(Path, _SHARED_FOLDERS)):
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.chmod(mode & ~0o022)
            self._restore.callback(folder.chmod, mode)

    def _stop_all(self) -> None:
        for worker in self.workers:
            worker.stop()

    def take(self, submission: Path, packages: list[str], withheld: list[str]) -> None:
        """Make the clean copy of a submission, and of the code that its workers run."""
        files = select(folder_members(submission), self.limits)
        native.require_processor_for(files.values())
        self._restore.callback(os.umask, os.umask(0o022))  # workers are other users
        self.private.mkdir(0o700)
        write_files(files, self._submission)
        if self._place == "image" and os.access(submission, os.W_OK):
            submission.chmod(0o700)  # an archive can bring world-writable files
        _copy_code(self._code, packages, withheld)
        for path in [self._code, *self._code.rglob("*")]:
            path.chmod(0o755 if path.is_dir() else 0o644)
        self._folder.chmod(0o711)

    def close(self) -> None:
        self._stop_all()
        self._restore.close()
        scratch.remove(self._folder)


def _become_undumpable() -> None:
    linux.prctl(linux.PR_SET_DUMPABLE, 0)  # closes /proc/<us> even to a worker of our own user


def _copy_code(target: Path, packages: list[str], withheld: list[str]) -> None:
    for package in packages:
        if (ROOT / package).is_dir():
            skipped = shutil.ignore_patterns("__pycache__", *withheld)
            shutil.copytree(ROOT / package, target / package, ignore=skipped)


@contextlib.contextmanager
def open_trial(
    settings: Settings, limits: Limits, submission: Path, place: Place = "trusted"
) -> Iterator[Trial]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # emulators lack it, and init then reaps the orphans
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        _become_undumpable()
    with scratch.blaming_a_full_disk():
        folder = Path(tempfile.mkdtemp(prefix="ecg-trial-")).resolve()
        with contextlib.closing(Trial(settings, limits, folder, place)) as trial:
            trial.take(submission, settings.worker_packages, settings.private_folders)
            yield trial
