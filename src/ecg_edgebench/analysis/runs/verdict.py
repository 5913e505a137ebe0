"""Whether a run was a fair trial of its model. `run` and `leaderboard` both ask here."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from ecg_edgebench.analysis.runs import settings
from ecg_edgebench.analysis.runs.model import (
    DAMAGED,
    INTERNET_ON,
    NO_COHORT,
    NOT_STARTED,
    PROVIDER_FAILED,
    RUNNING,
    STOPPED,
    AgentRun,
)
from ecg_edgebench.results import Flag
from ecg_edgebench.results.board import RunSettings
from ecg_edgebench.task.model import Task

LOST_SHARE = 0.1  # of its time-out, that a run may lose to its provider
OTHER_SETTINGS, OTHER_VERSION, NO_VERSION = "other_settings", "other_task_version", "no_task_version"

# Each flag that keeps a run from counting, in a caption's words. A run is listed under the first that it has.
CAUSES = {
    RUNNING: "still under way",
    PROVIDER_FAILED: "lost over a tenth of its time to the provider",
    STOPPED: "stopped before its end",
    NOT_STARTED: "never reached the agent",
    DAMAGED: "files missing or cut short",
    OTHER_VERSION: "made on another major version of the task",
    NO_COHORT: "its cohort is unknown",
    INTERNET_ON: "had the internet",
    "other_model": "taken over by another model",
    "no_settings": "its settings are unknown",
    NO_VERSION: "its version of the task is unknown",
    OTHER_SETTINGS: "had other settings",
}
# These leave a model short of a run that it should have had.
LOST = (RUNNING, PROVIDER_FAILED, STOPPED, NOT_STARTED, DAMAGED, NO_COHORT, NO_VERSION)
# With these there is no entry that today's judge could score, so `--count` cannot help.
UNSCORABLE = (NOT_STARTED, OTHER_VERSION)


def _provider_flags(run: AgentRun) -> Iterator[Flag]:
    lost, timeout, cause = run.lost_seconds, run.settings.timeout, run.cost.lost_to or "its provider"
    told = f"It lost {lost:,.0f} of its {timeout:,.0f} s to {cause}."
    if lost > LOST_SHARE * timeout or any(flag.id == PROVIDER_FAILED for flag in run.flags):
        yield Flag(id=PROVIDER_FAILED, message=told)


def _version_flags(run: AgentRun) -> Iterator[Flag]:
    then, now = run.settings.task_version, run.task.version
    if then is None:
        message = "No round names its version of the task, and its instructions are not today's."
        yield Flag(id=NO_VERSION, message=message)
    elif then.partition(".")[0] != now.partition(".")[0]:
        message = f"It was made on version {then} of the task, so version {now} cannot score it."
        yield Flag(id=OTHER_VERSION, message=message)


def flags_of(run: AgentRun) -> list[Flag]:
    """All of them, whether they keep it from counting or not."""
    read = (flag for flag in run.flags if flag.id != PROVIDER_FAILED)
    return [*_provider_flags(run), *read, *_version_flags(run), *run.breaches]


def against(run: AgentRun, counting: Collection[str] = ()) -> list[Flag]:
    """The flags that keep this run from counting by itself, the weightiest first. None means that it counts.

    `counting` holds the ids of flags that the maintainer lets pass.
    """
    flags = flags_of(run)
    found = [*(flag for cause in CAUSES for flag in flags if flag.id == cause), *run.breaches]
    return [flag for flag in found if flag.id in UNSCORABLE or flag.id not in counting]


def are_official(given: RunSettings, task: Task) -> bool:
    """Whatever the task's version."""
    return given.model_copy(update={"task_version": task.version}) == settings.official(task)


def settings_of_board(task: Task, fair: Iterable[AgentRun], *, strict: bool = False) -> RunSettings:
    """EdgeBench's if any fair run had them, and otherwise those of most runs, the longest on a tie."""
    counts = Counter(run.settings for run in fair if not strict or are_official(run.settings, task))

    def claim(given: RunSettings) -> tuple[object, ...]:
        official, current = are_official(given, task), given.task_version == task.version
        size = counts[given], given.timeout
        return official, official and current, not given.rehearsal, *size, current, given.phrases()

    return max(counts, key=claim, default=settings.official(task))


def against_settings(run: AgentRun, wanted: RunSettings) -> list[Flag]:
    """Empty if the run had these settings."""
    if run.settings == wanted:
        return []
    had, others = run.settings.phrases(), wanted.phrases()
    own = ", ".join(phrase for phrase in had if phrase not in others)
    lacked = ", ".join(phrase for phrase in others if phrase not in had)
    told = (
        f"It had {own}, and not {lacked}"
        if own and lacked
        else f"It had {own}"
        if own
        else f"It lacked {lacked}"
    )
    return [Flag(id=OTHER_SETTINGS, message=f"Its settings are not the board's. {told}.")]
