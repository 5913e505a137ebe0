"""Run as a script with one SForge on its path: load, grade and select as that SForge does.

Reads a request as JSON on stdin, and answers as JSON on stdout.
"""

import json
import sys
from pathlib import Path

import yaml  # noqa: F401  (SForge needs it, and here it may still come from its bytecode)


def examine(tasks_dir: Path, outputs: dict[str, dict[str, str]]) -> dict[str, object]:
    from sforge.harness.agent.factory import list_agent_classes
    from sforge.harness.benchmark import load_benchmark
    from sforge.harness.experiment import load_experiment
    from sforge.harness.grading import grade_output
    from sforge.harness.score_rescale import rescale_score
    from sforge.harness.selection import select_best
    from sforge.harness.task_spec import load_all_tasks

    load_experiment(tasks_dir / "experiment.yaml")
    found: dict[str, object] = {}
    for spec in load_all_tasks(tasks_dir, load_benchmark(tasks_dir)):
        reports = {}
        for name, output in outputs.get(spec.task_id, {}).items():
            report = grade_output(spec, output, name)
            report.score_0_100 = rescale_score(spec.judge.rescale, report.score)
            reports[name] = report.to_dict() | {"round": name}
        entries = list(reports.values())
        histories = {"in order": entries, "reversed": entries[::-1], "first alone": entries[:1]}
        found[spec.task_id] = {
            "images": [spec.work_image_key, spec.judge_image_key],
            "install_commands": [line for agent in list_agent_classes() for line in agent.install_cmds],
            "reports": reports,
            "best": {
                name: select_best(history, spec.judge.score_direction, spec.judge.selection)["best_round"]
                for name, history in histories.items()
            },
        }
    return found


if __name__ == "__main__":
    request = json.load(sys.stdin)
    sys.pycache_prefix = request["no_bytecode"]
    sys.path.insert(0, request["import_from"])
    try:
        print(json.dumps({"tasks": examine(Path(request["tasks_dir"]), request["outputs"])}))
    except (Exception, SystemExit) as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}))
