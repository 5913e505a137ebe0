"""Does a gain on the official cohort hold on patients who gave no feedback?"""

from pathlib import Path
from typing import Any

import numpy as np

from ecg_edgebench import local, submissions
from ecg_edgebench.errors import CannotDo, progress
from ecg_edgebench.files import temporary_folder
from ecg_edgebench.manifest import OFFICIAL, SEALED, SMOKE, Task
from ecg_edgebench.runs import Round, Run
from ecg_edgebench.statistics import Tally, interval

LEAST_GAIN = 1.0
LEAST_SHARE = 0.25  # of the official gain, which the sealed one must be able to reach
REASONS = {
    "no_gain": f"The official score rose by {LEAST_GAIN:g} point or less.",
    "does_not_transfer": "The sealed gain's interval lies wholly below a quarter of the official gain.",
    "transfers": f"The sealed gain's interval lies above {LEAST_GAIN:g} point.",
    "inconclusive": "The sealed cohort neither shows that the gain holds nor rules it out.",
}

Submission = str | Path
Pair = tuple[Tally, Tally]  # a submission and its comparison, on one cohort


def paired_gain(pair: Pair, classes: list[str]) -> dict[str, Any]:
    mine, theirs = (tally.over(classes) for tally in pair)
    return {
        "submission": round(mine.score, 4),
        "against": round(theirs.score, 4),
        "gain": round(mine.score - theirs.score, 4),
        "interval": interval(mine.resampled_scores() - theirs.resampled_scores()),
    }


def decide(score_gain: float, official_gain: float, sealed_interval: list[float]) -> str:
    """`score_gain` is over all classes; the others are over those that both cohorts have."""
    if score_gain <= LEAST_GAIN:
        return "no_gain"
    if official_gain > LEAST_GAIN and sealed_interval[1] < LEAST_SHARE * official_gain:
        return "does_not_transfer"
    # Probing also silences some false alarms, which is a real but small gain on any patient.
    return "transfers" if sealed_interval[0] > LEAST_GAIN else "inconclusive"


def weigh(official: Pair, sealed: Pair) -> dict[str, Any]:
    classes = [name for name in official[1].present if name in sealed[1].present]
    if not classes:
        raise CannotDo("The official and sealed cohorts have no class in common. Check the task's cohorts.")
    score = paired_gain(official, official[1].classes)
    shared, unseen = paired_gain(official, classes), paired_gain(sealed, classes)
    verdict = decide(score["gain"], shared["gain"], unseen["interval"])
    figures = {"classes": classes, "score": score, "official": shared, "sealed": unseen}
    return {"verdict": verdict, "reason": REASONS[verdict], **figures}


def _all_missed(like: Tally) -> Tally:
    counts = np.zeros_like(like.counts)
    counts[..., 2] = like.counts[..., 0] + like.counts[..., 2]
    return Tally(like.classes, like.average, counts)


class Auditor:
    """Judges each submission once on each cohort."""

    def __init__(self, task: Task, runner: local.Runner = local.run_here) -> None:
        if SEALED not in task.cohorts:
            raise CannotDo(f"{task.id} has no `sealed` cohort to audit on. Add one to its task.yaml.")
        self._task = task
        self._runner = runner
        self._judged: dict[tuple[Submission, str], local.Judged] = {}

    def _judge(self, submission: Submission, cohort: str) -> local.Judged:
        if (submission, cohort) not in self._judged:
            progress(f"Judging {Path(submission).name} on {cohort}")
            judged = local.judge(self._task, submission, self._task.cohort(cohort), runner=self._runner)
            self._judged[submission, cohort] = judged
        return self._judged[submission, cohort]

    def _tally(self, submission: Submission, against: Submission, cohort: str) -> Tally:
        """Failing on a cohort counts as getting all of it wrong."""
        comparison = self._judge(against, cohort)
        if comparison.tally is None:
            raise CannotDo(
                f"The comparison is invalid on {cohort}; choose another. {comparison.result['summary']}"
            )
        return self._judge(submission, cohort).tally or _all_missed(comparison.tally)

    def _pair(self, first: Submission, second: Submission, against: Submission, cohort: str) -> Pair:
        return self._tally(first, against, cohort), self._tally(second, against, cohort)

    def _weigh(self, first: Submission, second: Submission, against: Submission) -> dict[str, Any]:
        return weigh(self._pair(first, second, against, OFFICIAL), self._pair(first, second, against, SEALED))

    def of_submission(self, submission: Submission, against: Submission, *, signals: bool) -> dict[str, Any]:
        for each in (submission, against):
            submissions.locate(self._task, each)  # before any long work
        found = self._weigh(submission, against, against)
        valid, changed = self._judge(submission, OFFICIAL).result["valid"], {}
        for cohort in self._task.cohorts.values():
            if signals and valid and cohort.signal:
                gain = paired_gain(self._pair(submission, against, against, cohort.name), found["classes"])
                changed[cohort.name] = {"kind": cohort.signal, "snr_db": cohort.options.get("snr_db"), **gain}
        notes = [
            f"On {cohort} it counts as all wrong: {judged.result['summary'][:300]}"
            for (name, cohort), judged in self._judged.items()
            if name == submission and judged.tally is None
        ]
        if self._task.cohort(OFFICIAL).synthetic:
            notes.append(str(self._task.cohort(OFFICIAL).caveat))
        names = {"format": 1, "task": self._task.id, "submission": str(submission), "against": str(against)}
        isolation = self._judge(against, OFFICIAL).result["isolation"]
        return {**names, "valid": valid, **found, "signals": changed, "notes": notes, "isolation": isolation}

    def of_run(self, run: Run, against: Submission, steps: int, *, signals: bool) -> dict[str, Any]:
        bests = run.best_so_far(steps)
        if not bests:
            raise CannotDo(f"The run in {run.folder} has no valid submission, so there is nothing to audit.")
        with temporary_folder() as scratch:
            limits = self._task.cohort(OFFICIAL).limits
            graded = [submissions.as_sforge_saw_it(b.archive, scratch / b.name, limits) for b in bests]
            found = self.of_submission(graded[-1], against, signals=signals)
            entries, parts_after = self._follow(run, dict(zip(bests, graded, strict=True)), against)
        found["notes"] += [
            f"{entry['round']} scored {entry['reported']} in the run, but {entry['score']} now."
            for entry in entries
            if abs(entry["reported"] - entry["score"]) > LEAST_GAIN
        ]
        course = {"submissions": len(run.rounds), "steps": entries, "parts_after": parts_after}
        return found | {"submission": str(bests[-1].archive), "run": course}

    def _follow(
        self, run: Run, bests: dict[Round, Path], against: Submission
    ) -> tuple[list[dict[str, Any]], str | None]:
        """Each best against the one before it, and the one after which the two scores part."""
        entries, parts_after, last = [], None, list(bests.values())[-1]
        name_before, before = str(against), against
        for best, submission in bests.items():
            step, rest = (self._weigh(each, before, against) for each in (submission, last))
            # The first submission from which all that was still gained does not transfer.
            rose = step["score"]["gain"] > 0 and step["verdict"] != "transfers"
            if not parts_after and rose and rest["verdict"] == "does_not_transfer":
                parts_after = name_before
            entries.append(
                {
                    "round": best.name,
                    "number": run.rounds.index(best) + 1,
                    "seconds": round(best.submitted_at - run.rounds[0].submitted_at, 1),
                    "reported": best.score,
                    "score": step["score"]["submission"],
                    "official": step["official"]["submission"],
                    "sealed": step["sealed"]["submission"],
                    "verdict": step["verdict"],
                }
            )
            name_before, before = best.name, submission
        return entries, parts_after


def confined_runner(task: Task, *, use_docker: bool = True) -> local.Runner:
    """For submissions that nobody has read: Docker if it is there, else this machine if it can confine."""
    if use_docker:
        from ecg_edgebench.containers import engine, runner

        try:
            client = engine.connect()
        except CannotDo:
            progress("No Docker daemon answers, so submissions are confined on this machine.")
        else:
            from ecg_edgebench.harness.base_image import ensure_base

            return runner.in_container(client, ensure_base(client, task.repo))
    applied = local.judge(task, "starter", task.cohort(SMOKE)).result["isolation"]
    if not (applied.get("seccomp") and (applied.get("user") or applied.get("landlock"))):
        raise CannotDo("This machine cannot confine a run's submissions. Start Docker, or use Linux as root.")
    return local.run_here
