"""From a plan to finished runs: the images, the servers, and one `sforge run` for each repeat."""

import contextlib
import re
import secrets
import time
from collections.abc import Iterator

import docker
from sforge.harness.config import load_config

from ecg_edgebench import processes
from ecg_edgebench.containers import engine, relay
from ecg_edgebench.delivery import sforge1
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.harness import cluster
from ecg_edgebench.harness.running import agents, commands, launcher, servers
from ecg_edgebench.harness.running.commands import Child
from ecg_edgebench.harness.running.display import Display
from ecg_edgebench.harness.running.outcome import Watched
from ecg_edgebench.harness.running.plan import Plan
from ecg_edgebench.harness.running.scripted_model import Script, ScriptedModel, script
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.results.launch import LaunchedRun
from ecg_edgebench.task import benchmark

REHEARSAL_SECONDS = 900  # at most; it ends when its script is through
HEARTBEAT_SECONDS = 600
SAVING_SECONDS = 5  # for stopped runs to fetch their history, before their server stops


def _prepare(plan: Plan, client: docker.DockerClient) -> dict[str, Script]:
    """Builds and publishes what is missing. Gives what a rehearsal would do on each task."""
    config, scripts = load_config(), {}
    remote = cluster.connect(config) if plan.backend == "k8s" else None
    for package in plan.packages:
        with open_session(client, package.task, plan.delivery) as session:
            session.build(package.task.datasets(package.parts))
        for tag in (session.spec.work_image_key, session.spec.judge_image_key):
            if remote and not remote.image_exists(tag):
                cluster.publish(client, config, tag)
                if not remote.image_exists(tag):
                    raise CannotDo(f"{tag} was pushed, but SForge cannot find it. {cluster.BY_NETWORK}")
        prompt = session.spec.work.agent_query
        scripts[package.task.id] = script(prompt, scores_locally="score.py" in package.work.files)
    return scripts


def _addresses(plan: Plan, client: docker.DockerClient) -> tuple[str, str]:
    """Where our servers listen, and the host under which agents reach them."""
    if plan.backend == "k8s":  # SForge's own calls go to the loopback then
        return "0.0.0.0", str(plan.judge_host)
    address = relay.LOOPBACK if plan.sealed else engine.gateway(client)
    return address, address


class Study:
    def __init__(self, plan: Plan, client: docker.DockerClient) -> None:
        self._plan = plan
        self._client = client
        self._model = ScriptedModel(_prepare(plan, client))
        stem = f"{re.sub('[^A-Za-z0-9]+', '-', plan.model)[:40]}-{time.strftime('%m%d-%H%M')}"
        stem += f"-{secrets.token_hex(2)}"
        self.run_ids = [f"{stem}-{repeat}" for repeat in range(1, plan.repeats + 1)]
        self._watched = [
            Watched(package.task, plan.logs / "runs" / run_id / package.task.id)
            for run_id in self.run_ids
            for package in plan.packages
        ]

    @contextlib.contextmanager
    def _started(self) -> Iterator[tuple[Child, dict[str, Child]]]:
        plan = self._plan
        address, host = _addresses(plan, self._client)
        shared, ports, own = commands.shared_variables(plan, host), [], {}
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(temporary_folder())
            (experiment := scratch / "experiment.yaml").write_text(sforge1.experiment_text(plan.packages))
            if plan.rehearsal:
                ports.append(stack.enter_context(servers.serving(address, self._model.handler())))
            if plan.program:
                mirror = servers.node_mirror(plan.program, agents.program(plan.agent), host)
                ports.append(stack.enter_context(servers.serving(address, mirror)))
                own["SFORGE_NODEJS_MIRROR_URL"] = f"http://{host}:{ports[-1]}"
            children: dict[str, Child] = {}
            stack.callback(_wait, children)  # last, since a run may wait for its server to go
            server, port = stack.enter_context(commands.judge_server(address, shared, scratch / "serve"))
            if plan.sealed:
                (sockets := scratch / "relay").mkdir()
                stack.enter_context(relay.offering(sockets, [port, *ports]))
                own[launcher.RELAY_VARIABLE] = str(sockets)
            stack.callback(_stop, children)
            timeout = plan.timeout or (REHEARSAL_SECONDS if plan.rehearsal else benchmark.RUN_SECONDS)
            for run_id in self.run_ids:
                variables = (
                    commands.for_rehearsal(plan, shared, f"http://{host}:{ports[0]}/{run_id}")
                    if plan.rehearsal
                    else commands.for_real(shared)
                )
                arguments = commands.run_arguments(plan, run_id, experiment, f"http://{host}:{port}", timeout)
                children[run_id] = Child(arguments, variables | own, scratch / run_id)
            yield server, children

    def _is_through(self, run: Watched) -> bool:
        """Whether a rehearsal has nothing more to learn from this run."""
        return run.is_over or (run.run_id, run.task.id) in self._model.ended or run.restarts >= 3

    def carry_out(self) -> None:
        plan = self._plan
        display = Display(processes.HEARTBEAT_SECONDS if plan.rehearsal else HEARTBEAT_SECONDS)
        progress(f"Starting {plan.agent.name}. The logs are in {plan.logs}; Ctrl-C stops all runs.")
        with self._started() as (server, children):
            while True:
                for run in self._watched:
                    if not children[run.run_id].is_running:
                        run.last_words = children[run.run_id].last_words
                if not (working := [run for run in self._watched if run.last_words is None]):
                    return
                if not server.is_running:
                    raise CannotDo(f"`sforge serve` ended, so the runs were stopped:\n{server.last_words}")
                display.update(self._watched)
                if plan.rehearsal and not plan.timeout and all(map(self._is_through, working)):
                    return
                children[working[0].run_id].wait(1)

    def _result(self, run: Watched) -> LaunchedRun:
        state = run.state()
        if state.problem or not self._plan.rehearsal:
            return state
        problem = self._model.ended.get((run.run_id, run.task.id))
        if not problem and state.feedback is None:
            problem = f"No valid submission was graded. {run.last_output}"
        return state.model_copy(update={"problem": problem})

    def results(self) -> list[LaunchedRun]:
        return [self._result(run) for run in self._watched]


def _wait(children: dict[str, Child], seconds: float = 2 * launcher.PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    for child in children.values():
        child.wait(max(0, deadline - time.monotonic()))


def _stop(children: dict[str, Child]) -> None:
    for child in children.values():
        child.stop()
    _wait(children, SAVING_SECONDS)
