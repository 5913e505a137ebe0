"""The file of `run --study`, and the models that it and the flags ask for."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness import agents
from ecg_edgebench.harness.plan import Model
from ecg_edgebench.prices import Price
from ecg_edgebench.schema import Written, parse
from ecg_edgebench.task.safe_yaml import read_yaml


def _variable_name(name: str) -> str:
    """The error does not quote it, since it may be the key itself."""
    if not (re.fullmatch("[A-Z_][A-Z0-9_]{0,63}", name) or name in os.environ):
        raise ValueError("write the name of a variable that holds the key, such as FIRST_KEY, never the key.")
    return name


def _lower(text: object) -> object:
    return text.lower() if isinstance(text, str) else text


class ModelKeys(Written):
    """One model, with its agent."""

    agent: str
    """One of SForge's agents, such as codex or claude-code."""
    model: str
    """The model, as its provider's API names it."""
    effort: Annotated[Literal["low", "medium", "high", "max"] | None, BeforeValidator(_lower)] = None
    """low, medium, high or max."""
    key_variable: Annotated[str, AfterValidator(_variable_name)] | None = None
    """The name of the variable that holds the key."""
    base_url: str | None = None
    """The provider's address, if it is not Anthropic or OpenAI."""
    price: Price | None = None
    """Dollars for a million tokens, as `input`, `cache_read`, `cache_write` and `output`."""


class StudyFile(Written):
    format: Literal[1]
    """Write `format: 1`."""
    tasks: list[str] | None = Field(default=None, min_length=1)
    """A list of tasks, in square brackets. Leave it out for all."""
    repeats: int | None = Field(default=None, ge=1, le=64)
    """Counted runs of each model on each task."""
    timeout: int | None = Field(default=None, ge=1, le=30 * 86400)
    """Seconds for each run, as a whole number."""
    cpus: int | None = Field(default=None, ge=1, le=1024)
    """Cores for each agent."""
    budget: float | None = Field(default=None, gt=0)
    """Dollars for each run, as a plain number."""
    models: list[ModelKeys] = Field(min_length=1, max_length=256)
    """A list of models, each with at least `agent` and `model`."""


def read(file: Path) -> StudyFile:
    content = read_yaml(file)
    if not isinstance(content, dict):  # it may be a file of keys, given by mistake, so it is not quoted
        raise CannotDo(f"{file} is no study. It needs at least `format: 1` and a list of `models`.")
    return parse(StudyFile, content, file)


def _model(keys: ModelKeys, *, rehearsal: bool) -> Model:
    usual_url = os.environ.get(agents.URL_VARIABLE, "").strip() or None
    key_variable = keys.key_variable or agents.KEY_VARIABLE
    if usual_url and not keys.base_url and key_variable != agents.KEY_VARIABLE and not rehearsal:
        raise CannotDo(
            f"{agents.URL_VARIABLE} is set, and {keys.model:.60} has a key of its own but no base_url, so "
            "its key could go to the wrong provider. Give it a base_url, or unset that variable."
        )
    url = keys.base_url or usual_url
    return Model(agents.find(keys.agent), keys.model, keys.effort, key_variable, url, keys.price)


def chosen_models(
    study: StudyFile, agent: str | None, name: str | None, effort: str | None, *, rehearsal: bool
) -> list[Model]:
    """`--agent` and `--model` choose among the file's models, and together can name one that it lacks."""
    listed = [
        keys
        for keys in study.models
        if keys.agent.lower() == (agent or keys.agent).lower() and keys.model == (name or keys.model)
    ]
    if not listed:
        if agent is None or name is None:
            raise CannotDo("The study has no such model. To run another, give both --agent and --model.")
        listed = [ModelKeys(agent=agent, model=name)]
    models = [_model(keys, rehearsal=rehearsal) for keys in listed]
    if effort:
        models = list(dict.fromkeys(dataclasses.replace(model, effort=effort) for model in models))
    names = list(map(str, models))
    if twice := next((each for each in names if names.count(each) > 1), None):
        raise CannotDo(f"The study names {twice} twice. Keep one, and use `repeats` for more runs.")
    return models
