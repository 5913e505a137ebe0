"""One run from start to end: its judge server, its account at the gateway, and its `sforge run`."""

import contextlib
import functools
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench import processes
from ecg_edgebench.analysis import runs
from ecg_edgebench.analysis.runs import run_record, verdict
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.gateway.account import Account
from ecg_edgebench.gateway.server import Gateway
from ecg_edgebench.harness import agents, commands, launcher, run_folder, settings
from ecg_edgebench.harness.agent_side import Setup
from ecg_edgebench.harness.commands import Child
from ecg_edgebench.harness.plan import Plan
from ecg_edgebench.results.launch import LaunchedRun
from ecg_edgebench.results.requests import REQUEST_LOG, Ending
from ecg_edgebench.studies import display, run_state, scripted_model
from ecg_edgebench.studies.logbook import Standing
from ecg_edgebench.studies.providers import provider_of
from ecg_edgebench.studies.scripted_model import Script, ScriptedModel

LOOK_SECONDS = 0.25
HEARTBEAT_SECONDS = 600
SAVING_SECONDS = 5  # for a stopped run to fetch its history, before its server stops
ROUNDING_SECONDS = 2  # SForge rounds the time left down when it resumes an agent
FALSE_STARTS = 3  # after which a program that has had no answer and submitted nothing is given up
LEAST_HOLD_SECONDS = 900  # a short run is held to its end, as that costs little


@dataclass(frozen=True)
class Shared:
    """What the runs of one call share."""

    plan: Plan
    gateway: Gateway
    listening_on: str  # this machine's address for the servers
    host: str  # and the same, as agents reach it
    scripts: dict[str, Script]  # by task, for rehearsals
    stopping: threading.Event


class Run:
    def __init__(self, shared: Shared, standing: Standing, folder: Path, lock: int) -> None:
        self.standing = standing
        self.folder = folder
        self.began = time.monotonic()
        self._shared = shared
        self._plan = shared.plan
        self._lock = lock
        self._task = standing.package.task
        self._scripted = ScriptedModel(shared.scripts[self._task.id]) if self._plan.rehearsal else None
        self._only_crashed = False
        self._news: object = None
        self._shown_at = 0.0

    def carry_out(self) -> None:
        try:
            try:
                ending, problem = self._work(), None
            except Exception as error:  # whatever it is, the other runs go on
                ending, problem = "failed", str(error) if isinstance(error, CannotDo) else repr(error)
            run_record.update(self.folder, ending=ending, problem=problem)
        finally:
            os.close(self._lock)
        display.show_end(self._task, self.state())

    def state(self) -> LaunchedRun:
        state = run_state.state(runs.read_run(self._task, self.folder))
        return state.model_copy(update={"started": False}) if self._only_crashed else state

    def _work(self) -> Ending:
        plan, shared, model = self._plan, self._shared, self.standing.model
        variables = commands.shared_variables(plan)
        with contextlib.ExitStack() as stack:
            scratch, url = stack.enter_context(temporary_folder()), None
            if self._scripted:
                api = functools.partial(scripted_model.Api, self._scripted)
                url = stack.enter_context(scripted_model.serving(api))
            last = stack.enter_context(contextlib.ExitStack())  # a run may wait for its server to go
            server, port = stack.enter_context(
                commands.judge_server(shared.listening_on, variables, scratch / "serve", self._lock)
            )
            log = self.folder / REQUEST_LOG
            with shared.gateway.account(
                provider_of(model, url), log, plan.budget, internet=plan.internet
            ) as account:
                agent = self._start_agent(scratch, port, variables, account.token)
                last.callback(agent.wait, 2 * launcher.PATIENCE_SECONDS)
                stack.callback(agent.wait, SAVING_SECONDS)
                stack.callback(agent.stop)
                while not (ending := self._ending(agent, server, account)):
                    self._show_news(account)
                    agent.wait(LOOK_SECONDS)
                agent.finish()
            if not self._let_finish(agent, server) and run_folder.awaits_a_grade(self.folder):
                return "stopped"
            if ending != "stopped":
                self._require_work(account)
            return ending

    def _start_agent(self, scratch: Path, judge_port: int, variables: dict[str, str], token: str) -> Child:
        plan, model = self._plan, self.standing.model
        (experiment := scratch / "experiment.yaml").write_text(
            sforge1.experiment_text([self.standing.package])
        )
        (sockets := scratch / "relay").mkdir()
        program = plan.program_for(model)
        setup = Setup(
            folder=self.folder,
            sockets=sockets,
            host=self._shared.host,
            judge_port=judge_port,
            gateway_port=self._shared.gateway.port,
            program=(agents.program(model.agent), program) if program else None,
            install_variables={} if program else settings.proxy_variables(),
        )
        arguments = commands.run_arguments(self.standing.record, self.folder.parent.name, experiment, setup)
        own = commands.agent_variables(plan, model, token, setup)
        return Child(arguments, variables | own, scratch / "run", self._lock)

    def _ending(self, agent: Child, server: Child, account: Account) -> Ending | None:
        plan, is_running, start = self._plan, agent.is_running, run_folder.started_at(self.folder)
        if start and time.time() >= start + plan.seconds - (0 if is_running else ROUNDING_SECONDS):
            return "time"
        if account.is_spent:
            return "budget"
        if self._shared.stopping.is_set():
            return "stopped"
        if account.lost_seconds > max(verdict.LOST_SHARE * plan.seconds, LEAST_HOLD_SECONDS):
            return "provider"  # it can no longer count, so more of it would be paid for in vain
        if self._scripted and self._scripted.is_through and not plan.timeout:
            return "script"
        if account.log_error:
            raise CannotDo(f"Its requests could not be logged: {account.log_error}. Make room for the logs.")
        if not server.is_running:
            raise CannotDo(f"`sforge serve` ended:\n{server.last_words}")
        if not is_running:
            raise CannotDo(run_folder.sforge_error(self.folder) or f"`sforge run` ended:\n{agent.last_words}")
        if self._restarts() >= FALSE_STARTS:
            self._require_a_start(account)
        return None

    def _restarts(self) -> int:
        record = run_record.read(self.folder)
        return record.restarts if record else 0

    def _require_a_start(self, account: Account) -> None:
        """A program that never got a word from its model says nothing about that model."""
        if not (account.answers or account.lost_seconds or run_folder.has_submitted(self.folder)):
            self._only_crashed = True
            raise CannotDo(
                f"The agent's program ended by itself {self._restarts()} times, and never had an answer from "
                f"its model. {run_folder.last_output(self.folder)}"
            )

    def _require_work(self, account: Account) -> None:
        if self._restarts():
            self._require_a_start(account)
        if self._scripted and self._scripted.failure:
            raise CannotDo(self._scripted.failure)
        if self._scripted and not account.is_spent and self.state().feedback is None:
            raise CannotDo(f"No valid submission was graded. {run_folder.last_output(self.folder)}")

    def _let_finish(self, agent: Child, server: Child) -> bool:
        """Each submission gets its grade, however long after the run that is. False if we were stopped."""
        for child in (agent, server):
            child.finish()
            while child.is_running:
                if self._shared.stopping.is_set():
                    return False
                child.wait(LOOK_SECONDS)
        return True

    def _show_news(self, account: Account) -> None:
        trouble, restarts = account.trouble, self._restarts()
        stage = run_folder.started_at(self.folder), run_folder.graded(self.folder)
        news = stage, trouble and trouble.fault, restarts.bit_length(), account.refusals.bit_length()
        heartbeat = processes.HEARTBEAT_SECONDS if self._plan.rehearsal else HEARTBEAT_SECONDS
        if news != self._news or time.monotonic() - self._shown_at > heartbeat:
            self._news, self._shown_at = news, time.monotonic()
            with contextlib.suppress(CannotDo, OSError):  # no run is lost for a line, as to a closed pipe
                display.show_news(self._task, self.state(), trouble, restarts, account.refusals)
