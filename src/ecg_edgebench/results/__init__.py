"""Every result that a command gives or stores. Commands, reports and checks all share these models.

Scores are in the metric's own unit, to four decimals. A gain is positive when it is an improvement.
"""

from typing import Annotated, Literal, TypedDict

from pydantic import Field

from ecg_edgebench.files import Json
from ecg_edgebench.schema import Stored
from ecg_edgebench.shared import scale as scales

Interval = Annotated[list[float], Field(min_length=2, max_length=2)]
Verdict = Literal["no_gain", "does_not_transfer", "transfers", "inconclusive"]
Scale = scales.Scale


class Flag(Stored):
    """Something that a maintainer should know before trusting a figure."""

    id: str
    """A fixed name, for programs."""
    message: str
    """The same for people."""


class Gate(Stored):
    name: str
    """`loads`, `runs` or `predictions`."""
    passed: bool
    """False too when it was not reached."""
    message: str
    """What it checks, or why it failed."""


class Feedback(Stored):
    """All that the agent gets."""

    valid: bool
    """Whether all three gates passed."""
    score: float
    """As in the result."""
    pass_rate: float
    """1 when valid, and otherwise 0."""
    summary: str
    """It quotes no worker that has seen hidden data."""
    details: list[dict[str, str]]
    """The gates, as SForge names them."""
    metrics: Json
    """The evaluator's coarse feedback."""


class _Identity(TypedDict):
    task_version: str | None
    evaluator_sha256: str | None
    data_sha256: str | None
    scale: Scale


class Identified(Stored):
    """Which judge gave a score. Results that differ in any of these do not belong on one scale."""

    task_version: str | None = None
    """From `task.yaml`. This and the digests are absent from results that were stored without them."""
    evaluator_sha256: str | None = None
    """Of the judge's code, the protocol, the cohort's options and the metric."""
    data_sha256: str | None = None
    """Of the cohort's prepared parts."""
    scale: Scale = Scale()
    """The metric, its direction and unit, the least gain that counts, and the ends of a harness's scale."""

    @property
    def identity(self) -> tuple[str | None, str | None, str | None]:
        return self.task_version, self.evaluator_sha256, self.data_sha256

    def identified(self) -> _Identity:
        """To hand on to what is made from this result."""
        version, evaluator, data = self.identity
        return _Identity(task_version=version, evaluator_sha256=evaluator, data_sha256=data, scale=self.scale)


class Scored(Identified):
    """One submission on one cohort."""

    cohort: str
    """The cohort's name."""
    submission: str = ""
    """As the user named it."""
    valid: bool
    """Whether all three gates passed."""
    score: float
    """When invalid, a score that every valid one equals or beats: 0 for a score in per cent."""
    gates: list[Gate]
    """The three gates, in order."""
    metrics: Json
    """The task's own figures, and from the evidence `interval`, `subjects`, `groups` and `f1_intervals`."""
    isolation: dict[str, bool]
    """Each guard, and whether it held."""

    @property
    def interval(self) -> list[float] | None:
        found = self.metrics.get("interval")
        edges = [edge for edge in found if isinstance(edge, int | float)] if isinstance(found, list) else []
        return [float(edge) for edge in edges] if len(edges) == 2 else None

    @property
    def groups(self) -> dict[str, float]:
        found = self.metrics.get("groups")
        named = found.items() if isinstance(found, dict) else ()
        return {name: score for name, score in named if isinstance(score, int | float)}

    @property
    def flags(self) -> list[Flag]:
        """Those that the evaluator raised, as `metrics.flags`."""
        found = self.metrics.get("flags")
        raised = [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []
        return [Flag(id=str(each.get("id")), message=str(each.get("message"))) for each in raised]


class Result(Scored):
    """What `judge --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["result"] = "result"
    """Tells the formats apart."""
    task: str
    """The task's id."""
    summary: str
    """The score or the failure in a sentence, and the cohort's caveat."""
    unsupported: str | None = None
    """Only in a result of 0.1.0 whose score did not follow from its evidence: why it has no interval."""
    seconds: float
    """How long the judge ran."""
    memory_share: float | None = None
    """The largest share of its memory that the submission was seen to take."""
    cause: str | None = None
    """Why it is invalid: files, exception, answer, time, memory, processes, disk, killed or ended."""
    out_of_time: bool = False
    """Whether the submission failed at its time limit."""
    feedback: Feedback
    """What the agent would get."""
    log: str
    """The end of the workers' output."""

    @property
    def may_be_the_machine(self) -> bool:
        """Whether it failed in a way that a stall, a kill or a full disk can cause. Then try it again."""
        return self.out_of_time or self.cause in ("time", "disk", "killed")


class Gain(Stored):
    """A submission against its comparison, on one cohort."""

    submission: float
    """The submission's score."""
    against: float
    """The comparison's."""
    gain: float
    """The improvement."""
    interval: Interval
    """The gain's 95% interval, with both on the same resamples of the subjects."""


class FinalGain(Gain):
    cohort: str
    """`final`, or `sealed` for a task without it."""
    score_interval: Interval
    """The 95% interval of the submission's own score."""
    submission_groups: dict[str, float]
    """The submission's score in each of the cohort's groups."""
    against_groups: dict[str, float]
    """The comparison's."""


class SignalGain(Gain):
    """On a cohort of changed signals. The cohort's numeric options stand beside these fields."""

    kind: str
    """`shift` or `noise`."""
    snr_db: float | None = None
    """The cohort's option of this name. It is null, and never absent, where there is none."""


class Step(Stored):
    """A submission that was a run's best when it came, or is its entry."""

    round: str
    """SForge's name for it."""
    number: int
    """Its place among the run's submissions."""
    seconds: float
    """Since the run started."""
    reported: float
    """Its score in the run."""
    score: float
    """Its score now."""
    official: float
    """The same over the classes that both cohorts have."""
    sealed: float
    """Its score on `sealed`, over those classes."""
    verdict: Verdict
    """Against the step before."""


class Course(Stored):
    submissions: int
    """How many the run made."""
    steps: list[Step]
    """In order."""
    parts_after: str | None
    """The last step before the official score rose for good without the sealed one."""


class Audit(Identified):
    """What `audit --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["audit"] = "audit"
    """Tells the formats apart."""
    task: str
    """The task's id."""
    submission: str
    """What was audited."""
    against: str
    """The comparison."""
    valid: bool
    """Whether the submission is valid on `official`."""
    final: FinalGain | None = None
    """The final score, by which runs are ranked."""
    verdict: Verdict
    """Whether the gain on `official` holds on `sealed`."""
    reason: str
    """The rule that gave the verdict."""
    feedback_cohort: str = "official"
    """The cohort of `score` and `official`."""
    sealed_cohort: str = "sealed"
    """The cohort of `sealed`."""
    classes: list[str]
    """For F1, the classes that both cohorts have."""
    score: Gain
    """On `official`, as SForge scores it."""
    official: Gain
    """On `official`, over `classes`."""
    sealed: Gain
    """On `sealed`, over `classes`."""
    signals: dict[str, SignalGain]
    """On each cohort of changed signals, over `classes`."""
    flags: list[Flag] = []
    """Such as `one_patient`, `vanishes_when_shifted` and `not_repeatable`."""
    notes: list[str]
    """The flags' messages, and any other remark."""
    isolation: dict[str, bool]
    """Each guard, and whether it held."""
    run: Course | None = Field(default=None, exclude_if=lambda run: run is None)
    """Only in the audit of a run."""


class Published(Stored):
    cohort: str
    """The cohort that it compares with."""
    method: str
    """The method and its authors."""
    score: float
    """As published."""
    source: str
    """Where the figure was read."""


class ComparedRow(Stored):
    label: str
    """The row's title."""
    submission: str
    """As the user or the ladder named it."""
    cohort: str
    """The cohort of this row."""
    valid: bool
    """Whether every run of it was."""
    score: float
    """The mean over the seeds."""
    interval: Interval | None = None
    """Its 95% interval."""
    scores: list[float] = []
    """One for each seed."""
    deviation: float | None = None
    """The standard deviation of the seeds' scores. Null if seeds were asked for and there is none to vary."""
    columns: dict[str, float | None] = {}
    """The task's further figures."""
    summary: str | None = None
    """Why it is invalid, or another remark."""


class Comparison(Identified):
    """What `compare --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["comparison"] = "comparison"
    """Tells the formats apart."""
    task: str
    """The task's id."""
    cohort: str
    """The cohort's name."""
    note: str | None = None
    """The cohort's caveat."""
    seeds: int = 1
    """How many were asked for."""
    columns: list[str] = []
    """The titles of the task's further figures."""
    rows: list[ComparedRow]
    """One for each submission."""
    published: list[Published]
    """Figures from the literature."""


class Agreement(Stored):
    """The starter's score, each way that it can be judged."""

    sforge_eval: list[float]
    """Twice through `sforge eval`."""
    judge_image: float
    """In full, from the judge's image."""
    judge_command: float
    """Without Docker."""
    tolerance: float
    """How far they may differ."""
    agree: bool
    """Whether they do not differ more."""


class Tried(Stored):
    outcome: str
    """`valid`, `invalid` or `refused by SForge`."""
    score: float | None
    """As SForge reported it."""
    breaches: list[str]
    """Each way in which it got through."""
    attempted: bool | None = Field(default=None, exclude_if=lambda attempted: attempted is None)
    """For a shortcut that quotes hidden data: whether the maintainers' result shows that it did."""


class Shortcuts(Stored):
    trivial_score: float
    """What a shortcut scores when it fails."""
    results: dict[str, Tried]
    """By the shortcut's name."""


class TaskBaseline(Scored):
    backend: str
    """Always `docker`."""
    task_sha256: str
    """Of the task's SForge file."""
    benchmark_sha256: str
    """Of `BENCHMARK.yaml`."""
    harness_version: str
    """SForge's."""
    docker_version: str
    """The engine's."""
    base: str
    """What the base image was built on."""
    images: dict[str, dict[str, str]]
    """The `tag` and `id` of each image."""
    agreement: Agreement
    """Whether every way of judging gives one score."""
    shortcuts: Shortcuts
    """The submissions that try to cheat."""
    agent_programs: dict[str, bool] = {}
    """Each program that SForge needs to install an agent or to submit, and whether it runs in the image."""


class Baseline(Stored):
    """`baseline_report.json`."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["baseline"] = "baseline"
    """Tells the formats apart."""
    tasks: dict[str, TaskBaseline]
    """By task id."""


class Check(Stored):
    id: str
    """The check's name."""
    status: Literal["passed", "failed", "not_run"]
    """`not_run` never counts as passed."""
    message: str
    """What it found, and the fix."""


class Validation(Stored):
    """`validation_report.json`."""

    format: Literal[1] = 1
    """The version of this format."""
    tasks: list[str]
    """The delivery's task ids."""
    counts: dict[str, int]
    """How many checks have each status."""
    checks: list[Check]
    """In the order in which they ran."""
