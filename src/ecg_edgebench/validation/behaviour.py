"""Checks that run the evaluator, and SForge's own loader, grader and selection."""

import math

from ecg_edgebench import releases
from ecg_edgebench.judging.output import FULL_RESULT, read_full_result
from ecg_edgebench.validation.context import Context, Failed, NotRun, Read, refuse


def _result(output: str) -> Read:
    lines = [line for line in output.splitlines() if not line.startswith(FULL_RESULT)]
    if len(lines) != 3 or not lines[1].startswith("{"):
        raise Failed(f"The judge must print one result block and nothing else, not {output[:200]!r}.")
    return Read.model_validate_json(lines[1])


def harness(context: Context) -> str:
    version, differing = releases.identify(context.sforge)
    refuse(
        (f"sforge/{name} differs from SForge {version}" for name in differing),
        f"Give --upstream a clean checkout of a known release. Or: {releases.INSTALL_HINT}",
    )
    return f"Every source file equals that of SForge {version}."


def smoke(context: Context) -> str:
    results = {task: _result(outputs["starter"]) for task, outputs in context.judge_outputs.items()}
    refuse(
        (f"{task}: {result.summary!s:.600}" for task, result in results.items() if not result.valid),
        "See `ecg-edgebench judge TASK starter --cohort smoke`.",
    )
    return "Each starter passes 3 of 3 gates on the synthetic cohort."


def evidence(context: Context) -> str:
    refuse(
        (
            f"{task}: on {name}, {_result(output).summary!s:.600}"
            for task, outputs in context.judge_outputs.items()
            for name, output in outputs.items()
            if (full := read_full_result(output)) and full.feedback.metrics.get("judge_fault")
        ),
        "Have the evaluator return `Outcome(evidence=...)` that suits `score.metric`, and generate again.",
    )
    if unscored := [
        task for task, outputs in context.judge_outputs.items() if not _result(outputs["starter"]).valid
    ]:
        raise NotRun(f"The starter of {', '.join(unscored)} got no score: see `smoke`.")
    return "On the synthetic cohort, each evaluator's evidence gives a score by the declared metric."


def loader(context: Context) -> str:
    loaded, ids = context.through_sforge({}), {task.id for task in context.tasks}
    problems = [f"{name} is not both a task and in the delivery" for name in sorted(ids ^ set(loaded))]
    refuse(problems, "Run `ecg-edgebench generate`, and remove other JSON files from sforge/.")
    images = ", ".join(image for task in loaded.values() for image in task.images)
    return f"SForge loads the experiment file and every task. Their images: {images}."


def grader(context: Context) -> str:
    problems = []
    for task in context.tasks:
        reports = context.graded[task.id].reports
        for name, output in context.judge_outputs[task.id].items():
            meant, read = _result(output), reports[name]
            for key in ("valid", "score", "pass_rate", "summary"):
                if getattr(read, key) != getattr(meant, key):
                    problems.append(f"{task.id}: SForge misreads the {key} of {name}")
            if read.score_0_100 is None or not math.isclose(
                read.score_0_100, task.scale.rescaled(meant.score or 0)
            ):
                problems.append(
                    f"{task.id}: SForge rescales the score of {name} otherwise than the task says"
                )
        crash = reports["crashing"]
        if crash.valid or crash.score_0_100 != 0 or not str(crash.summary).startswith("INVALID"):
            problems.append(
                f"{task.id}: a crash that forges a result is not graded as invalid, with 0 of 100"
            )
    refuse(problems, "Check the task's parser and rescale, then run `ecg-edgebench generate`.")
    return "SForge's grader reads a valid result and a crash that forges one as the judge meant them."


def selection(context: Context) -> str:
    problems = []
    for task in context.tasks:
        results = {name: _result(output) for name, output in context.judge_outputs[task.id].items()}
        merit = {name: task.scale.sign * (r.score or 0) for name, r in results.items() if r.valid}
        winners, best = {n for n in merit if merit[n] == max(merit.values())}, context.graded[task.id].best
        if best["first alone"] or not {best["in order"], best["reversed"]} <= winners:
            problems.append(f"{task.id}: of {', '.join(results)}, SForge selects {best}")
    refuse(
        problems, "The selection must be valid_then_score, in the task's direction, and the starter valid."
    )
    return "SForge selects the better valid submission in either order, and never a crash."
