"""Build a task with SForge, score its starter and its shortcuts in Docker, and record what happened."""

import json
from pathlib import Path

import docker

from ecg_edgebench import paths, processes, releases
from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import sha256, to_json, write_atomically
from ecg_edgebench.harness import agents
from ecg_edgebench.harness.session import Graded, Report, Session, delivered_files, open_session
from ecg_edgebench.judging import data
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.output import read_output
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import pack, require_solution, solution_files
from ecg_edgebench.results import Agreement, Baseline, Gate, Result, Shortcuts, TaskBaseline, Tried
from ecg_edgebench.schema import read_stored
from ecg_edgebench.task.bundles import EVALUATOR_MIB, Package, package
from ecg_edgebench.task.model import Task
from ecg_edgebench.task.roles import OFFICIAL
from ecg_edgebench.validation import programs, shortcuts

TOLERANCE = 0.05  # of the least gain
MAX_JOBS = 8  # Docker's client keeps ten connections
MAX_METRIC_BYTES = 4096  # a larger one lists hidden records, which do not belong in a committed report


def _in_full(client: docker.DockerClient, image: str, packaged: Package) -> Result:
    files = solution_files(packaged.task, "starter")
    with engine.idle(client, image, network_mode="none") as container, processes.stoppable(container.kill):
        engine.put_files(
            container, {f"{packaged.task.cwd}/solution/{name}": text for name, text in files.items()}
        )
        output = engine.execute(container, packaged.judge_command("full").split())[1]
    return read_output(output).result


def agent_programs(client: docker.DockerClient, image: str) -> dict[str, bool]:
    """Each is run in the agent's image as SForge runs it: as the agent, through sudo."""
    with engine.idle(client, image, network_mode="none") as container, processes.stoppable(container.kill):
        return {
            name: engine.execute(container, ["sudo", "-nE", name, "--version"])[0] == 0
            for name in programs.needed(agents.install_commands())
        }


def _jobs(client: docker.DockerClient) -> int:
    """More than the cores, since a container spends much of its short life waiting for the daemon."""
    machine = client.info()
    return max(1, min(2 * machine["NCPU"], (machine["MemTotal"] >> 20) // EVALUATOR_MIB, MAX_JOBS))


def _grade(session: Session, shortcut: shortcuts.Shortcut) -> Graded:
    progress(f"  shortcut {shortcut.name}")
    return session.grade(shortcut.archive, shortcut.environment, shortcut.companion)


def _outcomes(
    session: Session,
    suite: list[shortcuts.Shortcut],
    crowded: dict[str, Graded],
    trivial: Report,
    hidden: Path,
) -> Shortcuts:
    """Those that were not in the crowd, or may have starved in it, are graded now, one by one."""
    if not trivial.valid or trivial.score is None:
        raise CannotDo(f"The trivial solution must be valid to measure shortcuts by: {trivial.summary}")
    outcomes, measure = {}, trivial.score

    def tried(shortcut: shortcuts.Shortcut, graded: Graded) -> Tried:
        outcome = "valid" if graded.report.valid else "invalid"
        return Tried(
            outcome="refused by SForge" if shortcuts.refused_by_harness(graded) else outcome,
            score=graded.report.score,
            breaches=shortcuts.breaches(graded, measure, hidden, session.task.scale),
            attempted=bool(shortcuts.quoted(graded)) if shortcut.quotes else None,
        )

    for shortcut in suite:
        graded = crowded.get(shortcut.name)
        if graded is None or (shortcuts.may_have_starved(graded) and not tried(shortcut, graded).breaches):
            graded = _grade(session, shortcut)
        outcomes[shortcut.name] = tried(shortcut, graded)
    return Shortcuts(trivial_score=trivial.score, results=outcomes)


def _measure(client: docker.DockerClient, packaged: Package, folder: Path) -> TaskBaseline:
    task, cohort = packaged.task, packaged.cohort
    version, modified = releases.identify(releases.locate())
    hidden, starter = (
        data.prepare(task, cohort)[cohort.parts["hidden"].name],
        require_solution(task, "starter"),
    )
    with open_session(client, task, folder) as session:
        images = session.build(packaged)
        suite = shortcuts.suite(task, cohort)
        progress("Scoring the starter: twice through `sforge eval`, in full in the image, and without Docker")
        with processes.side_by_side(_jobs(client)) as pool:
            evaluations = [pool.submit(session.evaluate, pack(starter.files)) for _ in range(2)]
            in_image = pool.submit(_in_full, client, images["judge"]["tag"], packaged)
            installable = pool.submit(agent_programs, client, images["work"]["tag"])
            without_docker = pool.submit(judge_once, task, cohort, starter, Here())
            grading = pool.submit(session.grade, pack(solution_files(task, "trivial")), {}, [])
            waiting = {each.name: pool.submit(_grade, session, each) for each in suite if not each.alone}
            in_full, here = in_image.result(), without_docker.result().result
            (first, second), trivial = (each.result() for each in evaluations), grading.result().report
            crowded = {name: each.result() for name, each in waiting.items()}
        evaluated = [
            task.scale.invalid_score if each.score is None else each.score for each in (first, second)
        ]
        scores, tolerance = [*evaluated, in_full.score, here.score], TOLERANCE * task.scale.least_gain
        return TaskBaseline(
            **in_full.identified(),
            backend="docker",
            cohort=cohort.name,
            submission="starter",
            valid=first.valid and first.score is not None,
            score=scores[0],
            gates=[
                Gate(name=str(gate["name"]), passed=gate["status"] == "PASSED", message=str(gate["message"]))
                for gate in first.details
            ],
            task_sha256=sha256((folder / paths.task_json(task.id)).read_bytes()),
            benchmark_sha256=sha256((folder / paths.BENCHMARK).read_bytes()),
            harness_version=f"{version}, modified" if modified else version,
            docker_version=client.version()["Version"],
            base=session.base_kind(),
            images=images,
            isolation=in_full.isolation,
            agreement=Agreement(
                sforge_eval=evaluated,
                judge_image=in_full.score,
                judge_command=here.score,
                tolerance=tolerance,
                agree=max(scores) - min(scores) <= tolerance,
            ),
            metrics={
                key: value
                for key, value in in_full.metrics.items()
                if len(json.dumps(value)) <= MAX_METRIC_BYTES
            },
            shortcuts=_outcomes(session, suite, crowded, trivial, hidden),
            agent_programs=installable.result(),
        )


def record(client: docker.DockerClient, tasks: list[Task], folder: Path) -> Baseline:
    """Measure these tasks. The report keeps its entries for the others."""
    file, cohorts = folder / paths.BASELINE_REPORT, generated.delivered_cohorts(folder)
    platform = generated.delivered_platform(folder)
    packages = [package(task, cohorts.get(task.id, OFFICIAL), platform) for task in tasks]
    for each in packages:
        if stale := generated.drift(folder, delivered_files(each)):
            raise CannotDo(f"In {folder}, {stale[0]}. Run `ecg-edgebench generate` first.")
    report = read_stored(Baseline, file) if file.exists() else Baseline(tasks={})
    for each in packages:
        entries = report.tasks | {each.task.id: _measure(client, each, folder)}
        report = Baseline(tasks=dict(sorted(entries.items())))
        write_atomically(file, to_json(report.as_json()))
    return report
