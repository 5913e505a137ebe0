"""Checks that run the evaluator, and SForge's own loader, grader and selection."""

import json
import math
from typing import Any

from ecg_edgebench.harness import releases
from ecg_edgebench.validation.context import Context, Failed, refuse


def _result(output: str) -> dict[str, Any]:
    lines = output.splitlines()
    if len(lines) != 3 or not lines[1].startswith("{"):
        raise Failed(f"The judge must print one result block and nothing else, not {output[:200]!r}.")
    return dict(json.loads(lines[1]))


def harness(context: Context) -> str:
    version, differing = releases.identify(context.sforge)
    refuse(
        (f"sforge/{name} differs from SForge {version}" for name in differing),
        f"Give --upstream a clean checkout of the pin. Or: {releases.INSTALL_HINT}",
    )
    return f"Every source file equals that of SForge {version}."


def smoke(context: Context) -> str:
    results = {task: _result(outputs["starter"]) for task, outputs in context.judge_outputs.items()}
    refuse(
        (f"{task}: {result['summary'][:600]}" for task, result in results.items() if not result["valid"]),
        "See `ecg-edgebench judge TASK starter --cohort smoke`.",
    )
    return "Each starter passes 3 of 3 gates on the synthetic cohort."


def loader(context: Context) -> str:
    loaded, ids = context.through_sforge({}), {task.id for task in context.tasks}
    problems = [f"{name} is not both a task and in the delivery" for name in sorted(ids ^ set(loaded))]
    problems += [
        f"{name} has no cap on submissions" for name, task in loaded.items() if not task["max_submissions"]
    ]
    refuse(problems, "Run `ecg-edgebench generate`, and remove other JSON files from sforge/.")
    images = ", ".join(image for task in loaded.values() for image in task["images"])
    return f"SForge loads the experiment file and every task. Their images: {images}."


def grader(context: Context) -> str:
    problems = []
    for task, outputs in context.judge_outputs.items():
        for name, output in outputs.items():
            meant, read = _result(output), context.graded[task]["reports"][name]
            keys = ("valid", "score", "pass_rate", "summary")
            problems += [
                f"{task}: SForge misreads the {key} of {name}" for key in keys if read[key] != meant[key]
            ]
            if read["score_0_100"] is None or not math.isclose(read["score_0_100"], meant["score"]):
                problems.append(f"{task}: rescaling changes the score of {name}")
        crash = context.graded[task]["reports"]["crashing"]
        if crash["valid"] or crash["score"] != 0 or not str(crash["summary"]).startswith("INVALID"):
            problems.append(f"{task}: a crash that forges a result is not graded as invalid with score 0")
    refuse(problems, "Check the task's parser and rescale, then run `ecg-edgebench generate`.")
    return "SForge's grader reads a valid result and a crash that forges one as the judge meant them."


def selection(context: Context) -> str:
    expected = {"in order": "starter", "reversed": "starter", "first alone": ""}
    refuse(
        (
            f"{name}: of a crash and the starter, SForge selects {task['best']}"
            for name, task in context.graded.items()
            if task["best"] != expected
        ),
        "The selection must be valid_then_score, and the starter valid.",
    )
    return "SForge selects the starter over a crash in either order, and never a crash alone."
