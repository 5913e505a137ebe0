"""Leaderboards from real run folders, with a judge that reads each entry's final score off its source."""

import dataclasses
import functools
import json

import numpy as np

from ecg_edgebench.analysis.leaderboard.boards import rank_task
from ecg_edgebench.analysis.leaderboard.grouping import read_study, with_hours
from ecg_edgebench.analysis.leaderboard.overall import leaderboard_of
from ecg_edgebench.analysis.leaderboard.rules import Rules
from ecg_edgebench.cli.ranking import publish
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.batch import Jobs
from ecg_edgebench.judging.output import Judged
from ecg_edgebench.judging.submissions import pack, require_solution
from ecg_edgebench.paths import Repo
from ecg_edgebench.results.requests import REQUEST_LOG, RUN_RECORD, Request, RunRecord
from support import MITBIH, ROOT, load, write_run

REPO = Repo(ROOT / "task_repo")
OWN = {"trivial": 20, "starter": 40, "reference": 80}
PATIENTS = np.random.default_rng(0).normal(0, 1, 400)


def entry(final, **more):
    """`final` may also be "invalid" or "fault". `error` is its own patient error, `groups` their number."""
    return pack({"model.py": json.dumps({"final": final, **more}).encode()})


def a_run(logs, name, final, task=MITBIH, **settings):
    return write_run(logs / name, task, [(entry(final), 40, 1)], **settings)


@functools.cache
def version_of(task):
    return load(task).version


def with_gateway(run, requests=({},), task=MITBIH, **changes):
    """Makes it a run of `run`. Each request is its fields, with `ts` in seconds from the run's start."""
    home = run / task
    config = json.loads((home / "run_config.json").read_text())
    start = float((home / "started_at").read_text().split()[-1])
    told = {key: config.get(key) for key in ("task_id", "agent", "model", "effort", "timeout")}
    usual = {"task_version": version_of(task), "cpus": 4, "memory": "16g", "ending": "time"}
    (home / RUN_RECORD).write_text(RunRecord(**told | usual | changes).model_dump_json())
    answered = {"status": 200, "model": config["model"]}
    lines = (Request(**answered | each | {"ts": start + each.get("ts", 0)}) for each in requests)
    (home / REQUEST_LOG).write_text("".join(f"{line.model_dump_json()}\n" for line in lines))
    return run


def costing(dollars, ts=0):
    return {"ts": ts, "usage": {"input_tokens": 1000, "output_tokens": 100}, "dollars": dollars}


class Scripted:
    def __init__(self, task, own):
        self.task = task
        own = {name: own["trivial"] for name in task.solutions if name.startswith("trivial")} | own
        self.own = {require_solution(task, name).sha256: {"final": final} for name, final in own.items()}

    def known(self, digest, cohort):
        return None

    def is_unconfirmed(self, digest, cohort):
        return False

    def doubt(self, judged, cohort):
        return None

    def __call__(self, submission, cohort, crowded=False):
        told = self.own.get(submission.sha256) or json.loads(submission.files["model.py"])
        if told["final"] == "fault":
            raise CannotDo("The record HIDDEN is damaged.")
        valid, scale = told["final"] != "invalid", self.task.scale
        score = told["final"] if valid else scale.invalid_score
        own = np.random.default_rng(int(submission.sha256[:8], 16)).normal(0, told.get("error", 0.5), 400)
        groups = {f"holter_{at}0uV": score + at for at in range(told.get("groups", 0))}
        agents = {
            "valid": valid,
            "score": score,
            "pass_rate": 1,
            "summary": "It failed.",
            "details": [],
            "metrics": {},
        }
        result = {
            **{
                "task": self.task.id,
                "task_version": self.task.version,
                "cohort": cohort.name,
                "scale": scale,
            },
            **{
                "valid": valid,
                "score": score,
                "gates": [],
                "isolation": {},
                "summary": "It failed on HIDDEN.",
            },
            **{"seconds": 1, "log": "", "cause": None if valid else "exception", "feedback": agents},
            "metrics": {"groups": groups, "flags": told.get("flags", [])},
        }
        scores = score + scale.least_gain * (PATIENTS + own)
        tally = {"metric": "f1_macro", "classes": ["N", "V"], "counts": [[[90, 5, 5], [abs(score), 20, 20]]]}
        resamples = {"scores": scores.tolist(), "subjects": [], "left_out": [], "tally": tally}
        return Judged(result=result, resamples=resamples)

    attempt = __call__


def leaderboard(*paths, scales=None, own=None, hours=(2, 12), exclude=(), out=None, repo=REPO, **more):
    """`scales` and `own` are by task id."""
    rules = Rules(hours, exclude if isinstance(exclude, dict) else dict.fromkeys(exclude, ""), **more)
    (studies, skipped), boards = read_study(paths, repo, rules), {}
    for name, study in studies.items():
        task = dataclasses.replace(study.task, scale=(scales or {}).get(name, study.task.scale))
        study = dataclasses.replace(
            study, task=task, runs=[dataclasses.replace(r, task=task) for r in study.runs]
        )
        judge = Scripted(task, (own or {}).get(name, OWN))
        boards[name] = rank_task(study, judge, judge, with_hours(rules, studies), Jobs())
    ranked = leaderboard_of(boards, skipped)
    if out:
        publish(ranked, boards, repo, out)
    return ranked


GREEK, CHINESE = "Ωμέγα-β ΔΣ ς", "通义千问-深度求索 Max"
LONG = "provider/an-unusually-long-model-name-2026-10-27_W"
ODD = '=1+1 <b>_% \\input{x} $^~#& "é" ß -- ?` 🙂 Жук\n[1]'


def crowded_board(logs, other_task, more_models=0, out=None):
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
                run = write_run(logs / f"run-{at}-{number}", task, rounds, internet=at == 2, **settings)
                if at != 4:
                    limited = {"ts": 9000, "status": 429, "fault": "rate_limit", "lost_s": 70, "message": ODD}
                    spent = [costing(9 * (7 - at % 6) + number, 3000 * hour) for hour in range(14)]
                    with_gateway(run, [*spent, limited, {"ts": 500, "refused": "web_search"}], task)
        a_run(logs, f"left-out-{at}", "fault", **settings)
    return leaderboard(logs, hours=(2, 4, 6, 12), exclude=["run-0-1"], counting=["internet_on"], out=out)
