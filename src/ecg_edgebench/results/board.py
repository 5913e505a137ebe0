"""What `leaderboard` gives and stores. A field with a default is absent from boards stored without it."""

from typing import Literal

from ecg_edgebench.results import Flag, Identified, Interval, Scale
from ecg_edgebench.results.requests import Usage
from ecg_edgebench.schema import Stored

RankedBy = Literal["runs_and_patients", "patients"]
POINTS = Scale(metric="points", unit="points")  # of the overall score

ENTRIES, PAGES = "entries", "pages"


def entry_file(sha256: str) -> str:
    """In a board's folder."""
    return f"{ENTRIES}/{sha256}.tar.gz"


class Named(Stored):
    """A model: an agent, a language model and an effort."""

    agent: str
    """The agent's program."""
    model: str
    """The language model."""
    effort: str | None = None
    """Its reasoning effort, if the run set one."""

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.agent, self.model, self.effort

    @property
    def detail(self) -> str:
        return f"{self.agent}, {self.effort} effort" if self.effort else self.agent

    @property
    def label(self) -> str:
        return f"{self.model} ({self.detail})"


class RunSettings(Stored):
    """What a run was given. Runs are compared only if all of this is the same."""

    harness: str
    """SForge or Harbor."""
    timeout: float
    """The agent's seconds."""
    cpus: float
    """The agent's cores."""
    judge_cpus: float
    """Those of the judge that gave its feedback."""
    memory_gib: float
    """The agent's memory."""
    budget: float | None = None
    """The dollars at which the run ends."""
    hooks: tuple[str, ...] = ()
    """Each way in which the harness's hooks and its rules for submissions differ from EdgeBench's."""
    task_version: str | None
    """The task's declared version, or null if the run's files do not tell it."""
    rehearsal: bool = False
    """Whether the model was the scripted one."""

    def phrases(self) -> list[str]:
        """One for each field that has something to say."""
        hours = self.timeout / 3600
        phrases = [
            self.harness,
            f"{hours:g} h" if self.timeout % 900 == 0 else f"{self.timeout:g} s",
            f"{self.cpus:g} {'core' if self.cpus == 1 else 'cores'}",
            f"{self.memory_gib:g} GB",
            f"{self.judge_cpus:g} for the judge's cores" if self.judge_cpus != self.cpus else "",
            "" if self.budget is None else f"a budget of ${self.budget:g}",
            *self.hooks,
            f"task version {self.task_version or 'unknown'}",
            "a scripted model" if self.rehearsal else "",
        ]
        return list(filter(None, phrases))


class _Moment(Stored):
    hours: float
    """Since the run started."""
    feedback: float | None
    """The best feedback score by then, or null if there is none."""
    final: float | None
    """The final score of the entry by then, or null if it could not be judged."""


class RunPoint(_Moment):
    round: str | None
    """The entry by then."""


class Point(_Moment):
    """The means over a model's counted runs."""

    feedback_range: Interval | None = None
    """The lowest and the highest of the runs' feedback scores."""
    final_range: Interval | None = None
    """The same of their final scores."""


class RunRow(Named):
    run_id: str
    """The harness's name for the run."""
    counted: bool = True
    """Whether it was a fair trial with the board's settings, was judged, and is not excluded."""
    left_out: str | None = None
    """Why it is not counted."""
    round: str | None
    """The entry at the run's end."""
    entry_sha256: str | None = None
    """The digest of the entry's files, whatever archive they came in."""
    command: str | None = None
    """In the board's folder, it scores a counted entry again."""
    feedback: float | None
    """The best score that the harness recorded."""
    final: float | None
    """The entry's final score, or the trivial solution's without a valid entry. Null if there is neither."""
    interval: Interval | None
    """Its 95% interval, from resampling subjects."""
    groups: dict[str, float]
    """Its score in each of the cohort's groups."""
    seconds: float | None = None
    """How long the agent worked, if the harness recorded it."""
    submissions: int | None = None
    """How many of the agent's own were graded in its time."""
    tokens: int | None = None
    """Those written, and those read other than from a cache, as far as its logs tell."""
    usage: Usage | None = None
    """Its tokens by kind, as far as its logs tell."""
    dollars: float | None = None
    """What those cost, or null if they or their price are not known."""
    metered: bool = False
    """Whether a gateway or the harness counted them. If not, tokens and dollars are lower bounds."""
    lost_seconds: float = 0
    """The time that its provider's faults cost it."""
    classes: dict[str, float] = {}
    """Where the score is an F1, that of each class over the whole cohort."""
    settings: RunSettings | None = None
    """What it was given."""
    agent_version: str | None = None
    """Of the agent's program."""
    started_by: str | None = None
    """The command that started it, if that was `run`."""
    page: str | None = None
    """Its own page, in the board's folder."""
    flags: list[Flag]
    """Whatever was unusual. Those that keep it from counting come first."""
    curve: list[RunPoint]
    """For each of the hours asked for."""


class ModelRow(Named):
    runs: int
    """How many are counted. Every figure here covers those alone."""
    feedback: float | None
    """The mean over the runs that have one."""
    final: float
    """The mean of the runs' final scores."""
    deviation: float | None
    """Their standard deviation, or null for a single run."""
    interval: Interval
    """The mean's 95% interval, which allows for what the board's `ranked_by` names."""
    rank: int
    """1, plus the number of models that are clearly better than this one, or than one with a better mean."""
    groups: dict[str, float] = {}
    """The mean score in each of the cohort's groups."""
    classes: dict[str, float] = {}
    """The mean F1 of each class."""
    dollars: float | None = None
    """The mean cost of a run, or null if that of any is not known."""
    metered: bool = False
    """Whether that is the whole cost, and not a lower bound."""
    lost_seconds: float = 0
    """The mean time that a run lost to its provider."""
    flags: list[str]
    """The ids of its counted runs' flags."""
    curve: list[Point]
    """For each of the hours asked for."""


class Difference(Stored):
    better: Named
    """The model that stands higher."""
    worse: Named
    """The other."""
    gain: float
    """The first one's lead, which is never negative."""
    interval: Interval
    """The intervals of all pairs hold together, with 95% confidence."""
    more_runs: int | None
    """How many more runs of each would be likely to separate them: 0 if they are apart, null if over 100."""
    cohort_can_separate: bool
    """False if the patients alone leave too much doubt, however many runs there are."""


class Anchor(Stored):
    """One of the task's own solutions on the final cohort."""

    final: float
    """Its final score."""
    interval: Interval
    """Its 95% interval, from resampling subjects."""
    groups: dict[str, float]
    """Its score in each of the cohort's groups."""
    classes: dict[str, float] = {}
    """Its F1 of each class."""
    feedback: float | None = None
    """Its feedback score, for the starter alone."""


class TaskBoard(Identified):
    task: str | None = None
    """The task's id."""
    name: str
    """The task's title."""
    cohort: str
    """`final`, `sealed` for a task without it, or the final cohort that the runs' own cohort names."""
    note: str | None
    """The cohort's caveat."""
    trivial: float
    """The trivial solution's final score."""
    starter: float
    """The starter's."""
    reference: float | None = None
    """The reference's, or null if there is none that could be scored."""
    anchors: dict[str, Anchor] = {}
    """More on those three, and on any further trivial solution, by name."""
    ranked_by: RankedBy = "patients"
    """What intervals and ranks allow for. With one run of every model it is the patients alone, and no
    model is then ranked above another."""
    settings: RunSettings | None = None
    """Those that a run needs to count."""
    official: bool = False
    """Whether they are EdgeBench's."""
    counting: list[str] = []
    """The flags that `--count` let pass."""
    incomplete: bool = False
    """Whether a run was lost and not yet made good, or something still has to be judged."""
    runs: list[RunRow]
    """In the order of the models, counted or not."""
    models: list[ModelRow]
    """Those with a counted run, the best first."""
    differences: list[Difference] = []
    """For each pair of models, once the spread between runs is known."""


class OverallPoint(Stored):
    hours: float
    """Since the runs started."""
    points: float | None
    """Of the entries by then."""
    points_range: Interval | None
    """The same from each task's worst run, and from its best."""


class OverallRow(Named):
    points: float | None
    """The mean over the tasks, or null if the model lacks a counted run of one."""
    interval: Interval | None
    """Its 95% interval."""
    rank: int | None
    """As on a task's board."""
    tasks: dict[str, float]
    """The points on each task that it has a counted run of."""
    runs: int | None = None
    """Its counted runs of those tasks."""
    dollars: float | None = None
    """The mean cost of a run, averaged over the tasks. Null if any is not known."""
    metered: bool = False
    """Whether that is the whole cost, and not a lower bound."""
    flags: list[str] = []
    """The ids of its counted runs' flags."""
    curve: list[OverallPoint]
    """For each of the hours asked for."""


class Leaderboard(Stored):
    """What `leaderboard --json` prints."""

    format: Literal[1] = 1
    """The version of this format."""
    kind: Literal["leaderboard"] = "leaderboard"
    """Tells the formats apart."""
    made_by: str | None = None
    """The release of ecg-edgebench that made it."""
    incomplete: bool = False
    """Whether any task's board is."""
    overall: list[OverallRow] = []
    """The best first. A task gives 0 points for its starter or a trivial answer, 100 for its reference."""
    overall_tasks: list[str] = []
    """The tasks that it covers: those with counted runs of like settings, and a reference above 0 points."""
    overall_ranked_by: RankedBy = "patients"
    """The patients alone, if that is so for any of those tasks."""
    overall_differences: list[Difference] = []
    """For each pair of models with an overall rank, once the spread between runs is known."""
    tasks: dict[str, TaskBoard]
    """By task id. A task with boards on several cohorts has the further ones under `<id>-<cohort>`."""
    skipped: list[str] = []
    """The runs that could not be ranked at all, such as those of another benchmark's tasks, each with why."""
