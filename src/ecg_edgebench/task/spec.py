"""The keys of `task.yaml` and of a pin. Editors get their schema from these models."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from ecg_edgebench.files import Json
from ecg_edgebench.schema import Written

ID_PATTERN = "^[a-z][a-z0-9]*(_[a-z0-9]+)*$"


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # as 1e3 is


def _each_once(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError(f"{next(n for n in names if names.count(n) > 1)!r} stands twice. Keep one.")
    return names


def _without_login(url: str) -> str:
    if "@" in url.split("/")[2]:
        raise ValueError("it holds a login, which would go into images. Put that in ECG_EDGEBENCH_MIRROR.")
    return url


Whole = Annotated[int, BeforeValidator(_whole)]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(pattern="^[a-z][a-z0-9_]{0,63}$")]
Url = Annotated[str, Field(pattern="^https?://"), AfterValidator(_without_login)]
Reference = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_NAME_IN_FOLDERS = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]
RecordName = Annotated[
    _NAME_IN_FOLDERS,
    BeforeValidator(lambda v: str(v) if type(v) is int else v, json_schema_input_type=_NAME_IN_FOLDERS | int),
    Field(description="A record's name: letters, digits, dots, dashes and underscores, perhaps in folders."),
]
Records = Annotated[
    Annotated[list[RecordName], Field(min_length=1), AfterValidator(_each_once), Tag("[list]")]
    | Annotated[str, Tag("[file]")],
    Discriminator(lambda value: "[file]" if isinstance(value, str) else "[list]"),
]


class LimitKeys(Written):
    """Limits on a submission."""

    seconds: Whole = Field(default=1500, ge=1, le=86400)
    """Wall-clock seconds for the whole run, 1 to 86400."""
    memory_mib: Whole = Field(default=6144, ge=256, le=1 << 20)
    """Memory of all the submission's processes together, in MiB."""
    processes: Whole = Field(default=64, ge=1, le=256)
    """Processes at one time."""
    cpus: Whole = Field(default=2, ge=1, le=256)
    """Cores of each container. Docker refuses more than the machine has."""
    submission_kib: Whole = Field(default=65536, ge=1, le=262144)
    """Size of a submission in KiB, up to 262144."""
    submission_files: Whole = Field(default=2000, ge=1, le=10000)
    """Files in a submission, up to 10000."""
    source_only: bool = False
    """true or false, without quotes: refuse files other than .py and .md."""


class ScoreSpec(Written):
    """What the score is. Without this, it is F1 in per cent, and a gain counts from 1 point."""

    metric: Text | None = None
    """f1_macro, f1_micro, accuracy, auroc, average_precision, mae, rmse, ratio, or module:function."""
    direction: Literal["maximize", "minimize"] | None = None
    """maximize or minimize. A built-in metric knows its own."""
    least_gain: float = Field(default=1, gt=0)
    """The least improvement that counts, in the metric's unit."""
    unit: str | None = Field(default=None, max_length=20)
    """Such as years. With %, a score that is maximised must lie between 0 and 100."""
    worst: float | None = None
    """The score that a harness rescales to 0. Needed unless the score is maximised and in per cent."""
    best: float | None = None
    """The score that a harness rescales to 100. By default 100 for per cent, and 0 for an error."""
    log: bool = False
    """true if equal ratios count alike, as for a compression ratio. `worst` and `best` must be above 0."""


class Source(Written):
    title: Text
    """The dataset's title."""
    folder: Text | None = None
    """For data of your own: its folder, from the task's. It may hold ~ and $VARIABLES."""
    path: str = Field(default="", pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    """<dataset>/<version>, its place in a mirror."""
    url: Url | None = None
    """The publisher's folder, as an http or https URL."""
    urls: dict[str, Url] = {}
    """Files that the publisher keeps elsewhere: file name to URL."""
    fallback: Url | None = None
    """A second copy of the folder, for when the first fails. PhysioNet's is known."""
    doi: str | None = Field(default=None, pattern=r"^10\.\d+/\S+$")
    """A DOI, such as 10.13026/C2F305."""
    licence: Text | None = None
    """The data's licence, as an SPDX name."""
    citation: Text | None = None
    """The work that its publisher asks users to cite."""
    note: Text | None = None
    """Anything else for the ledger."""

    @model_validator(mode="after")
    def _is_published_or_a_folder(self) -> Self:
        if self.folder and (self.url or self.urls or self.fallback):
            raise ValueError("it has both a folder and a URL. Keep one.")
        lacking = [key for key in ("path", "url", "doi", "licence") if not getattr(self, key)]
        if lacking and not self.folder:
            raise ValueError(f"{lacking[0]}: missing. Add it, or for data of your own give its `folder`.")
        return self


class PartKeys(Written):
    builder: Reference
    """The function that fills the part, as package.module:function."""
    sources: list[Name] = []
    """A list of names from `sources`. A part without any is synthetic."""
    records: Records | None = None
    """A list of different record names, or the path of a CSV file with a `name` column."""
    options: Json = {}
    """Passed to the builder."""
    unpinned: Text | None = None
    """Why this real part has no pin."""


class CohortKeys(Written):
    public: Text
    """The part that the agent holds."""
    train: Text | None = None
    """The part to train on, if it is not the public one."""
    hidden: Text
    """The part that is scored."""
    extra: Text | None = None
    """One more part for the evaluator."""
    workspace: Text | None = None
    """One more part for the agent, which the judge does not get."""
    options: Json = {}
    """Passed to the evaluator. The agent can read those of the cohort that it is given."""
    limits: LimitKeys = Field(default_factory=LimitKeys)
    """Limits that differ from the task's."""
    signal: Literal["shift", "noise"] | None = None
    """Marks a cohort that only `audit` uses: shift or noise."""
    note: Text | None = None
    """Shown wherever the cohort is used."""
    final: Text | None = None
    """The cohort that ranks runs on this one, if it is not `final`. It then goes into no image."""
    for_runs: Text | None = None
    """The cohort that `generate` and `export` package in this one's place."""
    like_final: Json = {}
    """Options under which the local scorer estimates the final score, with `workspace` as `extra`."""


class SameSubject(Written):
    records: list[Annotated[str, Field(pattern="^[^/]+/.+")]] = Field(min_length=2)
    """Two or more of <source>/<record>."""
    known_flaw: Text | None = None
    """Why they may lie on both sides of a split."""


class PublishedKeys(Written):
    method: Text
    """The method and its authors."""
    score: float
    """Its score, in the metric's unit."""
    source: Text
    """Where the figure was read."""
    cohort: Text = "official"
    """The cohort that it compares with."""


class AlsoCompared(Written):
    solution: Text
    """One of the task's solutions."""
    cohort: Text
    """One of its cohorts."""
    label: Text | None = None
    """The row's title."""


class CompareSpec(Written):
    """What `compare` adds to its table."""

    seeds: Whole = Field(default=1, ge=1, le=10)
    """Runs of each solution of the ladder, with `SEED = n` replaced."""
    columns: dict[str, Text] = {}
    """More columns: a title, and a dotted path in the result's metrics, such as global.map."""
    also: list[AlsoCompared] = []
    """More rows: solutions on other cohorts."""


class TaskKeys(Written):
    """A task is a mapping of keys, starting with `format: 1`."""

    format: Literal[1]
    """The version of this file's format: 1. A higher one needs a newer ecg-edgebench."""
    id: str = Field(pattern=ID_PATTERN, max_length=64)
    """The task's folder name: lower-case words and digits joined by single underscores."""
    name: Text = Field(max_length=200)
    """The task's title."""
    version: str = Field(pattern=r"^\d+\.\d+\.\d+$")
    """Three numbers, such as 1.0.0. Raise it when scores can move."""
    description: Text = Field(max_length=2000)
    """One paragraph about the task."""
    kits: Annotated[list[Name], AfterValidator(_each_once)] = []
    """A list of folders under kits/ that the task builds on, such as [beats]."""
    adapter: Reference
    """The class that calls a submission inside the worker, as package.module:Class."""
    score: ScoreSpec = Field(default_factory=ScoreSpec)
    limits: LimitKeys = Field(default_factory=LimitKeys)
    protocol: Json = {}
    """Facts that builders, adapter, evaluator and TASK.md share. The agent can read them."""
    sources: dict[Name, Source] = {}
    """Published datasets and folders of your own, by name: lower-case letters, digits and underscores."""
    parts: dict[Name, PartKeys] = Field(min_length=1)
    """Sets of records that are prepared together, by name: lower-case letters, digits and underscores."""
    same_subject: list[SameSubject] = []
    """A list of groups of records that are of one person."""
    cohorts: dict[Name, CohortKeys]
    """Splits, by name. `official` gives the feedback score, and `smoke` needs no download."""
    ladder: Annotated[list[Name], Field(min_length=1)] | None = None
    """The solutions that `compare` shows by default."""
    published: list[PublishedKeys] = []
    """A list of figures from the literature."""
    compare: CompareSpec = Field(default_factory=CompareSpec)
    max_submissions: Annotated[Whole, Field(ge=1, le=360)] | None = None
    """A cap for the experiment file. Runs under a cap do not compare with EdgeBench's."""

    @model_validator(mode="after")
    def _has_both_cohorts(self) -> Self:
        for name in ("official", "smoke"):
            if name not in self.cohorts:
                raise ValueError(f"cohorts.{name}: missing. Add it.")
        return self


class PinnedFile(Written):
    sha256: Digest
    size: int = Field(ge=0)


class Pin(Written):
    """The hashes of a part's data, as `data --pin` recorded them."""

    format: Literal[1] = 1
    records_sha256: Digest
    """Of the records that `task.yaml` listed."""
    recipe_sha256: Digest | None = None
    """Of all that the builder was told. While that stays the same, any copy of the pinned arrays serves."""
    builder_sha256: Digest | None = None
    """Of the task's own code behind the builder, when that last gave these arrays."""
    subjects: dict[str, str] | None = None
    """For each <source>/<record>, a digest of its subject, where the builder has stored those."""
    aliased: bool | None = None
    """Whether the part knows its subjects only by aliases. An earlier release's does not."""
    sha256: Digest
    """Of the whole prepared part."""
    counts: Json
    files: dict[str, PinnedFile]
    """Each source file."""
    arrays: dict[str, Digest]
    """Each prepared array."""
