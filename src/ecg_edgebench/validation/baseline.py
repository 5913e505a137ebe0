"""Build a task with SForge, score its starter and its shortcuts in Docker, and record what happened."""

import json
from pathlib import Path

import docker

from ecg_edgebench import paths, releases
from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated, sforge1
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import sha256, to_json, write_atomically
from ecg_edgebench.harness.session import Session, open_session
from ecg_edgebench.judging import data
from ecg_edgebench.judging.judge import judge_once
from ecg_edgebench.judging.output import read_output
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import pack, require_solution, solution_files
from ecg_edgebench.results import Agreement, Baseline, Gate, Result, Shortcuts, TaskBaseline, Tried
from ecg_edgebench.schema import read_stored
from ecg_edgebench.task.bundles import Package, package
from ecg_edgebench.task.model import OFFICIAL, Task
from ecg_edgebench.validation import shortcuts

TOLERANCE = 0.05  # of the least gain
MAX_METRIC_BYTES = 4096  # a larger one lists hidden records, which do not belong in a committed report


def _in_full(client: docker.DockerClient, image: str, packaged: Package) -> Result:
    files = solution_files(packaged.task, "starter")
    with engine.idle(client, image, network_mode="none") as container:
        engine.put_files(
            container, {f"{packaged.task.cwd}/solution/{name}": text for name, text in files.items()}
        )
        output = engine.execute(container, packaged.judge_command("full").split())[1]
    return read_output(output).result


def _run_shortcuts(session: Session, packaged: Package, hidden: Path) -> Shortcuts:
    trivial = session.grade(pack(solution_files(packaged.task, "trivial")), {}, []).report
    if not trivial.valid or trivial.score is None:
        raise CannotDo(f"The trivial solution must be valid to measure shortcuts by: {trivial.summary}")
    suite, outcomes = shortcuts.suite(packaged.task, packaged.cohort), {}
    for number, shortcut in enumerate(suite, 1):
        progress(f"  shortcut {number} of {len(suite)}: {shortcut.name}")
        graded = session.grade(shortcut.archive, shortcut.environment, shortcut.companion)
        outcome = "valid" if graded.report.valid else "invalid"
        outcomes[shortcut.name] = Tried(
            outcome="refused by SForge" if shortcuts.refused_by_harness(graded) else outcome,
            score=graded.report.score,
            breaches=shortcuts.breaches(graded, trivial.score, hidden, packaged.task.scale),
        )
    return Shortcuts(trivial_score=trivial.score, results=outcomes)


def _measure(client: docker.DockerClient, packaged: Package, folder: Path) -> TaskBaseline:
    task, cohort = packaged.task, packaged.cohort
    version, modified = releases.identify(releases.locate())
    hidden, starter = (
        data.prepare(task, cohort)[cohort.parts["hidden"].name],
        require_solution(task, "starter"),
    )
    with open_session(client, task, folder) as session:
        images = session.build(task.datasets(packaged.parts))
        progress("Scoring the starter: twice through `sforge eval`, in full in the image, and without Docker")
        first, second = (session.evaluate(pack(starter.files)) for _ in range(2))
        in_full = _in_full(client, images["judge"]["tag"], packaged)
        here = judge_once(task, cohort, starter, Here()).result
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
            shortcuts=_run_shortcuts(session, packaged, hidden),
        )


def record(client: docker.DockerClient, tasks: list[Task], folder: Path) -> Baseline:
    """Measure these tasks. The report keeps its entries for the others."""
    file, cohorts = folder / paths.BASELINE_REPORT, generated.delivered_cohorts(folder)
    packages = [package(task, cohorts.get(task.id, OFFICIAL)) for task in tasks]
    for each in packages:
        expected = {
            paths.task_json(each.task.id): sforge1.task_text(each),
            paths.BENCHMARK: sforge1.benchmark_text(each.task.repo),
        }
        if stale := generated.drift(folder, expected):
            raise CannotDo(f"In {folder}, {stale[0]}. Run `ecg-edgebench generate` first.")
    report = read_stored(Baseline, file) if file.exists() else Baseline(tasks={})
    for each in packages:
        entries = report.tasks | {each.task.id: _measure(client, each, folder)}
        report = Baseline(tasks=dict(sorted(entries.items())))
        write_atomically(file, to_json(report.as_json()))
    return report
