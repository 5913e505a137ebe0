"""Leaderboards from real run folders, with a judge that reads each entry's final score off its source."""

import dataclasses
import json

import numpy as np

from ecg_edgebench.analysis.leaderboard.boards import rank_heat
from ecg_edgebench.analysis.leaderboard.overall import leaderboard_of
from ecg_edgebench.analysis.leaderboard.run_rows import Rules
from ecg_edgebench.analysis.leaderboard.study import read_study
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import pack, require_solution
from ecg_edgebench.paths import Repo
from support import MITBIH, ROOT, write_run

OWN = {"trivial": 20, "starter": 40, "reference": 80}
PATIENTS = np.random.default_rng(0).normal(0, 1, 400)


def entry(final, **more):
    """`final` may also be "invalid" or "fault". `error` is its own patient error, `groups` their number."""
    return pack({"model.py": json.dumps({"final": final, **more}).encode()})


def a_run(logs, name, final, task=MITBIH, **settings):
    return write_run(logs / name, task, [(entry(final), 40, 1)], **settings)


class Scripted:
    overrides = ()

    def __init__(self, task, own):
        self.task = task
        self.own = {require_solution(task, name).sha256: {"final": final} for name, final in own.items()}

    def known(self, digest, cohort):
        return None

    def is_unconfirmed(self, digest, cohort):
        return False

    def __call__(self, submission, cohort):
        told = self.own.get(submission.sha256) or json.loads(submission.files["model.py"])
        if told["final"] == "fault":
            raise CannotDo("The disk is full.")
        valid, scale = told["final"] != "invalid", self.task.scale
        score = told["final"] if valid else scale.invalid_score
        own = np.random.default_rng(int(submission.sha256[:8], 16)).normal(0, told.get("error", 0.5), 400)
        groups = {f"holter_{at}0uV": score + at for at in range(told.get("groups", 0))}
        agents = {"valid": valid, "score": score, "pass_rate": 1, "summary": "", "details": [], "metrics": {}}
        result = {
            **{
                "task": self.task.id,
                "task_version": self.task.version,
                "cohort": cohort.name,
                "scale": scale,
            },
            **{"valid": valid, "score": score, "gates": [], "isolation": {}, "summary": "It failed."},
            **{"seconds": 1, "log": "", "cause": None if valid else "exception", "feedback": agents},
            "metrics": {"groups": groups, "flags": told.get("flags", [])},
        }
        scores = score + scale.least_gain * (PATIENTS + own)
        return Judged(result=result, resamples={"scores": scores.tolist(), "subjects": [], "left_out": []})

    attempt = __call__


def leaderboard(*paths, scales=None, own=None, hours=(2, 12), **rules):
    """`scales` and `own` are by task id."""
    heats, skipped = read_study(paths, Repo(ROOT / "task_repo"), rules.get("exclude", ()))
    boards = {}
    for name, heat in heats.items():
        task = dataclasses.replace(heat.task, scale=(scales or {}).get(name, heat.task.scale))
        heat = dataclasses.replace(
            heat, task=task, runs=[dataclasses.replace(r, task=task) for r in heat.runs]
        )
        judge = Scripted(task, (own or {}).get(name, OWN))
        boards[name] = rank_heat(heat, judge, judge, Rules(hours, **rules), 1)
    return leaderboard_of(boards, skipped)


GREEK, CHINESE = "Ωμέγα-β ΔΣ ς", "通义千问-深度求索 Max"
LONG = "provider/an-unusually-long-model-name-2026-10-27_W"
ODD = '=1+1 <b>_% \\input{x} $^~#& "é" ß -- ?` 🙂 Жук\n[1]'


def crowded_board(logs, other_task, more_models=0):
    """Two tasks, awkward names, nine groups, runs that are not counted, and a model that lacks a task."""
    names = [
        GREEK,
        CHINESE,
        LONG,
        "W" * 50,
        "模" * 50,
        ODD,
        *(f"{LONG[:-2]}{n:02}" for n in range(more_models)),
    ]
    for at, name in enumerate(names):
        for number in range(3):
            settings = {"model": name, "agent": "claude-code-2.1.214", "effort": "high" if at % 2 else None}
            final = 86 - 9 * (at % 6) + (at + 1) * number / 3
            for task in (MITBIH, other_task)[: 1 if at == 3 else 2]:
                rounds = [(entry(final - 15 + 4 * number), 50, 1), (entry(final, groups=9), 60 + at, 5)]
                write_run(logs / f"run-{at}-{number}", task, rounds, internet=at == 2, **settings)
        a_run(logs, f"left-out-{at}", "fault", **settings)
    return leaderboard(logs, hours=(2, 4, 6, 12), exclude=["run-0-1"])
