"""Starts the runs that a log folder lacks, as room comes free, until it has them all."""

import contextlib
import socket
import threading
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import docker

from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import run_record
from ecg_edgebench.containers import relay
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.gateway import server
from ecg_edgebench.harness import backends, images
from ecg_edgebench.harness.plan import Model, Plan
from ecg_edgebench.studies import forecast, preflight, providers, scripted_model
from ecg_edgebench.studies.capacity import Capacity
from ecg_edgebench.studies.logbook import Logbook, Standing
from ecg_edgebench.studies.one_run import Run, Shared
from ecg_edgebench.studies.patience import Patience
from ecg_edgebench.studies.scripted_model import Script

LOOK_SECONDS = 2  # at the log folder, where another call may be at work too
MOST_AT_ONCE = 1024


def _addresses(plan: Plan) -> tuple[str, str]:
    """Where our servers listen, and the address at which agents reach them."""
    if plan.backend == "docker":
        return relay.LOOPBACK, relay.LOOPBACK
    try:  # an isolated pod cannot look up a name
        return "0.0.0.0", socket.gethostbyname(str(plan.judge_host))
    except (OSError, UnicodeError) as error:
        raise CannotDo(f"--judge-host {plan.judge_host} is no address of IPv4, nor a known name.") from error


class Study:
    def __init__(self, plan: Plan, room: Capacity, client: docker.DockerClient) -> None:
        self.runs: list[Run] = []
        self._plan = plan
        self._room = room
        self._client = client
        self._logbook = Logbook(plan)
        self._patience = {model: Patience(model, plan.seconds) for model in plan.models}
        self._lost = Counter[tuple[Model, str]]()  # by this call, for each model and task
        self._working: dict[Future[None], Run] = {}

    def standings(self) -> list[Standing]:
        return self._logbook.standings()

    def _scripts(self, missing: list[Standing]) -> dict[str, Script]:
        """Builds the images on the way."""
        scripts = {}
        for task_id, package in {each.record.task_id: each.package for each in missing}.items():
            check = [scripted_model.CHECK] if "score.py" in package.work.files else []
            prompt = images.prepare(self._plan, package, self._client)
            scripts[task_id] = scripted_model.script(prompt, self._plan.rehearsal_steps or check)
        return scripts

    def _tidy(self) -> None:
        """After a restart of the machine, or on a cluster, a killed run's container is still there."""
        for folder in self._logbook.abandoned():
            try:
                backends.remove_agents_container(folder, self._client, self._plan.backend)
            except OSError:  # the killed command's own janitor is removing it
                continue
            run_record.update(folder, ending="stopped")

    def _losses(self, standing: Standing) -> int:
        return self._lost[standing.model, standing.record.task_id]

    def _may_yet_start(self, standing: Standing) -> bool:
        if self._plan.rehearsal:  # a script that failed would fail again
            return not self._losses(standing)
        return not self._patience[standing.model].has_ended

    def _note_endings(self) -> None:
        for ended in [future for future in self._working if future.done()]:
            run = self._working.pop(ended)
            ended.result()
            counted = self._logbook.counts(runs.read_run(run.standing.package.task, run.folder))
            self._lost[run.standing.model, run.standing.record.task_id] += not counted
            if not self._plan.rehearsal:
                self._patience[run.standing.model].note(run.began, counted=counted)

    def _start_what_fits(self, shared: Shared, pool: ThreadPoolExecutor) -> bool:
        """Whether anything is left to wait for."""
        waiting = {each.model for each in self.standings() if each.left}
        ready = {model for model in waiting if self._patience[model].allows_a_start()}
        with self._logbook.locked():
            while True:
                standings, at_work = self.standings(), self._logbook.at_work()
                if any(not run_record.is_held(run.folder) for run in self._working.values()):
                    return True  # its ending may speak against the next start
                missing = [each for each in standings if each.left and self._may_yet_start(each)]
                turn = min(
                    (each for each in missing if each.model in ready),
                    key=lambda each: len(each.counted) + len(each.under_way) + self._losses(each),
                    default=None,
                )
                if turn and not at_work and not self._plan.rehearsal and (full := self._room.short_disks()):
                    progress(f"No further run is started. {full[0]}")
                    return False
                if not (turn and self._room.holds([*at_work, turn.record])):
                    return bool(missing or any(each.under_way and not each.is_done for each in standings))
                self.runs.append(run := Run(shared, turn, *self._logbook.claim(turn)))
                self._working[pool.submit(run.carry_out)] = run

    def _announce(self, standings: list[Standing]) -> None:
        left, elsewhere = sum(each.left for each in standings), sum(len(each.under_way) for each in standings)
        progress(
            f"Runs left: {left}, and under way already: {elsewhere}. There is room for "
            f"{forecast.at_once(standings, self._room)} at once. The logs are in {self._plan.logs}; "
            "Ctrl-C stops this call's runs."
        )

    def carry_out(self) -> None:
        plan, stopping = self._plan, threading.Event()
        if not (missing := [each for each in self.standings() if not each.is_done]):
            return
        listening_on, host = _addresses(plan)
        if not plan.rehearsal:
            preflight.refuse(providers.refusals(list(dict.fromkeys(each.model for each in missing))))
        scripts = self._scripts(missing)
        self._announce(self.standings())
        with server.serving(listening_on) as gateway, ThreadPoolExecutor(MOST_AT_ONCE) as pool:
            shared = Shared(plan, gateway, listening_on, host, scripts, stopping)
            try:
                with self._logbook.locked():
                    self._tidy()
                while self._start_what_fits(shared, pool) or self._working:
                    if self._working:
                        wait(self._working, LOOK_SECONDS, FIRST_COMPLETED)
                    else:
                        stopping.wait(LOOK_SECONDS)
                    self._note_endings()
            except Exception as error:
                with contextlib.suppress(OSError):
                    progress(f"No further run is started, and those under way go on: {error}")
                wait(self._working)
                raise
            finally:
                stopping.set()
