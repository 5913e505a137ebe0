"""The hidden evaluator: the round trip of the hidden part, with feedback and the report's figures."""

from typing import Any

from public.groups import groups_of
from public.round_trip import Passage, evidence, figures, round_trip, worst_passage
from runtime.running.trial import Trial
from runtime.scores.evidence import Outcome
from runtime.scores.outcome import scorer_of
from runtime.settings import Cohort, load_settings


def _strips(passages: list[Passage]) -> list[dict[str, Any]]:
    """For each lossy level, its worst stretch."""
    strips = []
    for level in dict.fromkeys(passage.group.level for passage in passages):
        passage = worst_passage([each for each in passages if each.group.level == level])
        if passage and (worst := passage.worst):
            lines = {"millivolts": worst.original.round(3), "overlay": worst.decoded.round(3)}
            trace = {"lead": f"lead {worst.lead + 1}", "row": 0, "fs": worst.fs, "second": 0, **lines}
            about = {"group": passage.group.name, "record": worst.record, "error_uv": round(worst.error, 1)}
            strips.append(about | {"start_second": round(worst.second, 3), "traces": [trace]})
    return strips


def evaluate(trial: Trial, cohort: Cohort) -> Outcome:
    passages = round_trip(trial, groups_of(cohort.part("hidden"), trial.protocol))
    totals, by_group = evidence(passages), {passage.group.name: figures(passage) for passage in passages}
    ratios = scorer_of(totals, load_settings().scale).groups
    broken = sum(each["broken"] for each in by_group.values())
    return Outcome(
        evidence=totals,
        feedback={name: round(ratio, 2) for name, ratio in ratios.items()} | {"broke_a_bound": broken},
        metrics={"per_group": by_group, "broke_a_bound": broken, "strips": _strips(passages)},
    )
