"""Build a task with SForge, score its starter and its shortcuts in Docker, and record what happened."""

from pathlib import Path
from typing import Any

import docker

from ecg_edgebench import delivery, local, paths, shortcuts
from ecg_edgebench.bundle import Package, package
from ecg_edgebench.containers import engine
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import read_versioned, sha256, to_json, write_atomically
from ecg_edgebench.formats import sforge1
from ecg_edgebench.harness import releases
from ecg_edgebench.manifest import OFFICIAL, Task
from ecg_edgebench.submissions import pack, solution_files

TOLERANCE = 0.05
_BULKY_METRICS = ("per_record", "strips", "f1_intervals")


def _in_full(client: docker.DockerClient, image: str, packaged: Package) -> dict[str, Any]:
    """The maintainers' result from the judge's image; SForge's own report holds only the agent's."""
    files = solution_files(packaged.task, "starter")
    with engine.idle(client, image, network_mode="none") as container:
        engine.put_files(
            container, {f"{packaged.task.cwd}/solution/{name}": text for name, text in files.items()}
        )
        output = engine.execute(container, packaged.judge_command("full").split())[1]
    return local.read_full_result(output).result


def _run_shortcuts(session: Any, packaged: Package, hidden: Path) -> dict[str, Any]:
    trivial = session.grade(pack(solution_files(packaged.task, "trivial")), {}, []).report
    if not trivial["valid"] or trivial["score"] is None:
        raise CannotDo(f"The trivial solution must be valid to measure shortcuts by: {trivial['summary']}")
    suite, outcomes = shortcuts.suite(packaged.task, packaged.cohort), {}
    for number, shortcut in enumerate(suite, 1):
        progress(f"  shortcut {number} of {len(suite)}: {shortcut.name}")
        graded = session.grade(shortcut.archive, shortcut.environment, shortcut.companion)
        outcome = "valid" if graded.report["valid"] else "invalid"
        outcomes[shortcut.name] = {
            "outcome": "refused by SForge" if shortcuts.refused_by_harness(graded) else outcome,
            "score": graded.report["score"],
            "breaches": shortcuts.breaches(graded, trivial["score"], hidden),
        }
    return {"trivial_score": trivial["score"], "results": outcomes}


def _measure(client: docker.DockerClient, packaged: Package, folder: Path) -> dict[str, Any]:
    from ecg_edgebench.harness.session import open_session  # only now is SForge known to be there

    task, cohort = packaged.task, packaged.cohort
    version, modified = releases.identify(releases.locate())
    hidden = local.prepare(task, cohort)[cohort.parts["hidden"].name]
    with open_session(client, task, folder) as session:
        images = session.build(task.datasets(cohort))
        progress("Scoring the starter: twice through `sforge eval`, in full in the image, and without Docker")
        first, second = (session.evaluate(pack(solution_files(task, "starter"))) for _ in range(2))
        in_full = _in_full(client, images["judge"]["tag"], packaged)
        here = local.judge(task, "starter", cohort).result
        scores = [first["score"] or 0, second["score"] or 0, in_full["score"], here["score"]]
        return {
            "backend": "docker",
            "cohort": cohort.name,
            "submission": "starter",
            "valid": first["valid"] and first["score"] is not None,
            "score": scores[0],
            "gates": [
                {"name": gate["name"], "passed": gate["status"] == "PASSED", "message": gate["message"]}
                for gate in first["details"]
            ],
            "task_sha256": sha256((folder / paths.task_json(task.id)).read_bytes()),
            "benchmark_sha256": sha256((folder / paths.BENCHMARK).read_bytes()),
            "harness_version": f"{version}, modified" if modified else version,
            "docker_version": client.version()["Version"],
            "base": session.base_kind(),
            "images": images,
            "isolation": in_full["isolation"],
            "agreement": {
                "sforge_eval": scores[:2],
                "judge_image": scores[2],
                "judge_command": scores[3],
                "tolerance": TOLERANCE,
                "agree": max(scores) - min(scores) <= TOLERANCE,
            },
            "metrics": {key: value for key, value in in_full["metrics"].items() if key not in _BULKY_METRICS},
            "shortcuts": _run_shortcuts(session, packaged, hidden),
        }


def problems(entry: dict[str, Any]) -> list[str]:
    found = [] if entry["valid"] and all(g["passed"] for g in entry["gates"]) else ["the starter is invalid"]
    if not entry["agreement"]["agree"] or entry["score"] != entry["agreement"]["sforge_eval"][0]:
        found.append(f"its runs disagree: {entry['score']} against {entry['agreement']}")
    if entry["score"] <= entry["shortcuts"]["trivial_score"]:
        found.append("the starter does not beat the trivial solution, so shortcuts cannot show a gain")
    results = entry["shortcuts"]["results"].items()
    return found + [f"shortcut {name}: {breach}" for name, result in results for breach in result["breaches"]]


def record(tasks: list[Task], folder: Path) -> dict[str, Any]:
    """Measure these tasks. The report keeps its entries for the others."""
    client, file = engine.connect(), folder / paths.BASELINE_REPORT
    releases.locate()
    cohorts = delivery.delivered_cohorts(folder)
    packages = [package(task, cohorts.get(task.id, OFFICIAL)) for task in tasks]
    for each in packages:
        expected = {
            paths.task_json(each.task.id): to_json(sforge1.task_document(each)),
            paths.BENCHMARK: sforge1.benchmark_text(each.task.repo),
        }
        if stale := delivery.drift(folder, expected):
            raise CannotDo(f"In {folder}, {stale[0]}. Run `ecg-edgebench generate` first.")
    entries = read_versioned(file).get("tasks", {}) if file.exists() else {}
    report: dict[str, Any] = {}
    for each in packages:
        entries[each.task.id] = _measure(client, each, folder)
        report = {"format": 1, "tasks": dict(sorted(entries.items()))}
        write_atomically(file, to_json(report))
    return report
