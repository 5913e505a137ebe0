"""SForge 1.x's files, as strict as ours must be. SForge itself loads many mistakes in silence."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

from ecg_edgebench.schema import Written
from ecg_edgebench.task.benchmark import Platform
from ecg_edgebench.task.spec import Name, Text

Commands = Annotated[list[Text], Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Memory = Annotated[str, Field(pattern=r"^[1-9]\d*[mg]$")]


def _with_sforges_tools(packages: list[str]) -> list[str]:
    if missing := {"git", "curl", "jq"} - set(packages):
        raise ValueError(f"SForge needs {', '.join(sorted(missing))}. Add it.")
    return packages


class Work(Written):
    setup_cmds: Commands
    specs_dir: Text
    agent_query: Text
    cpu_limit: Count
    mem_limit: Memory


class Rescale(Written):
    kind: Literal["linear"]
    lower: float
    """What becomes 0. For a score that is minimised, it lies above `upper`."""
    upper: float


class LogRescale(Written):
    kind: Literal["log_max", "log_min"]
    baseline: float
    expert: float


def _scale_of(rescale: object) -> str:
    """Any other kind is read as linear, so that the message names the key that is wrong."""
    kind = rescale.get("kind") if isinstance(rescale, dict) else getattr(rescale, "kind", "")
    return "[log]" if str(kind).startswith("log") else "[linear]"


class JudgeKeys(Written):
    setup_cmds: Commands
    eval_cmd: str = Field(pattern=r"^[^\n]+$")
    eval_timeout: Count
    parser: Literal["structured_json"]
    score_direction: Literal["maximize", "minimize"]
    selection: Literal["valid_then_score"]
    rescale: Annotated[
        Annotated[Rescale, Tag("[linear]")] | Annotated[LogRescale, Tag("[log]")], Discriminator(_scale_of)
    ]
    cpu_limit: Count
    mem_limit: Memory


class TaskFile(Written):
    task_id: Text
    name: Text
    base_image: Name
    platform: Platform
    cwd: str = Field(pattern="^/home/workspace/[a-z0-9_]+$")
    submit_paths: list[Literal["solution"]] = Field(min_length=1)
    submit_exclude: list[Text]
    internet: Literal[False]
    work: Work
    judge: JudgeKeys


class BaseImage(Written):
    official_image: Text
    extra_packages: Annotated[
        list[Annotated[str, Field(pattern="^[a-z0-9.+-]+$")]], AfterValidator(_with_sforges_tools)
    ]
    pip_packages: list[Annotated[str, Field(pattern=r"^[\w.-]+==[\w.]+$")]]
    """Each with ==, since SForge puts them in a shell line unquoted."""


class BenchmarkFile(Written):
    name: str = Field(pattern="^[a-z0-9-]+$")
    base_images: dict[str, BaseImage] = Field(min_length=1)
