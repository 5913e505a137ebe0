"""What a run was given, and what EdgeBench gives."""

import re

from pydantic import JsonValue

from ecg_edgebench.analysis.runs.log_files import finite, name
from ecg_edgebench.files import Json
from ecg_edgebench.results.board import RunSettings
from ecg_edgebench.results.requests import RunRecord
from ecg_edgebench.task.benchmark import RUN_SETTINGS, WORK_MEMORY
from ecg_edgebench.task.model import Task

SFORGE = "SForge"
_SWITCHES = ("disable_stop_hook", "disable_auto_eval", "disable_auto_resume")
_GIB_OF = {"": 2**-30, "k": 2**-20, "m": 2**-10, "g": 1, "t": 2**10}


def gib(memory: JsonValue) -> float:
    """From Docker's way of writing it. A run that sets none has the task's own."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)i?b?", str(memory).lower())
    return round(float(match[1]) * _GIB_OF[match[2]], 2) if match else gib(WORK_MEMORY)


def official(task: Task) -> RunSettings:
    cpus = max(RUN_SETTINGS["work_cpu_limit"], task.official.limits.cpus)
    return RunSettings(
        harness=SFORGE,
        timeout=RUN_SETTINGS["timeout"],
        cpus=cpus,
        judge_cpus=cpus,
        memory_gib=gib(WORK_MEMORY),
        task_version=task.version,
    )


def _hooks(task: Task, config: Json) -> tuple[str, ...]:
    usual = {key: RUN_SETTINGS[key] for key in ("eval_interval", "submission_cooldown")}
    rules = {**usual, "max_submissions": task.max_submissions}
    other = [
        f"{key} {name(config[key]) or 'off'}" for key, rule in rules.items() if config.get(key, rule) != rule
    ]
    return (*other, *(switch for switch in _SWITCHES if config.get(switch)))


def of_record(record: RunRecord) -> RunSettings:
    """`run` always keeps EdgeBench's hooks."""
    return RunSettings(
        harness=SFORGE,
        timeout=record.timeout,
        cpus=record.cpus,
        judge_cpus=record.judge_cpus or record.cpus,
        memory_gib=gib(record.memory),
        budget=record.budget,
        task_version=record.task_version,
        rehearsal=record.rehearsal,
    )


def timeout_of(config: Json) -> float:
    return finite(config.get("timeout")) or RUN_SETTINGS["timeout"]


def of_config(task: Task, config: Json, version: str | None) -> RunSettings:
    """From SForge's `run_config.json`. What that does not mention is taken to be as in EdgeBench."""

    def cores(key: str) -> float:
        return finite(config.get(key, official(task).cpus)) or task.official.limits.cpus

    return RunSettings(
        harness=SFORGE,
        timeout=timeout_of(config),
        cpus=cores("work_cpu_limit"),
        judge_cpus=cores("judge_cpu_limit"),
        memory_gib=gib(config.get("work_mem_limit")),
        hooks=_hooks(task, config),
        task_version=version,
    )
