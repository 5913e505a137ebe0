"""What `run` leaves in a run's folder beside SForge's own files."""

from typing import Literal

from ecg_edgebench.schema import Stored

REQUEST_LOG = "llm_requests.jsonl"  # as SForge 2.0 names its own, whose fields ours has too
RUN_RECORD = "ecg_edgebench_run.json"
RUN_LOCK = "ecg_edgebench_run.lock"  # locked for as long as the run is under way

Fault = Literal["key", "credit", "model", "rate_limit", "outage"]
Ending = Literal["time", "budget", "script", "provider", "stopped", "failed"]


class Usage(Stored):
    input_tokens: int = 0
    """Read, other than from a cache or into one."""
    cache_read_tokens: int = 0
    """Read from the provider's cache."""
    cache_write_tokens: int = 0
    """Read, and written into that cache."""
    output_tokens: int = 0
    """Written, reasoning included."""
    reasoning_tokens: int = 0
    """The part of the output that was reasoning, where the provider tells it."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{kind: getattr(self, kind) + getattr(other, kind) for kind in Usage.model_fields})


class Request(Stored):
    """One line of `llm_requests.jsonl`: one attempt at the provider, or one request that was refused."""

    format: Literal[1] = 1
    """The version of the fields that SForge 2.0 lacks, which are those after `usage`."""
    ts: float
    """When it began, in seconds since 1970."""
    path: str = ""
    """The API's route."""
    model: str | None = None
    """The model that answered, or else the one that was asked."""
    status: int | None = None
    """The HTTP status, or null if the provider gave none."""
    elapsed_s: float = 0
    """How long it took."""
    usage: Usage | None = None
    """Its tokens, or null if the provider told none."""
    estimated: bool = False
    """Whether the reply lacked its usage, so that `usage` is our estimate from its size."""
    dollars: float | None = None
    """Its price, or null if none is known."""
    side_work: bool = False
    """Whether it went to the small model that the agent's program uses for chores."""
    lost_s: float = 0
    """The time from `ts` on that a fault cost: this attempt, and the wait before the next."""
    lost_before_s: float = 0
    """The time before `ts` in which the agent waited to try again, after a reply that broke off."""
    fault: Fault | None = None
    """How the provider failed."""
    message: str | None = None
    """The provider's own words for that fault."""
    refused: str | None = None
    """Why the gateway did not pass it on."""


class RunRecord(Stored):
    """The file `ecg_edgebench_run.json`. It is written before SForge starts, and again as the run goes."""

    format: Literal[1] = 1
    """The version of this format."""
    task_id: str
    """The task's id."""
    task_version: str
    """The task's declared version."""
    agent: str
    """SForge's name for the agent."""
    model: str
    """The model that was asked for."""
    effort: str | None = None
    """Its effort, if one was asked for."""
    timeout: int
    """The seconds that the agent was given."""
    cpus: int
    """The agent's cores."""
    judge_cpus: int | None = None
    """The cores of each judge: the agent's, or more if the task needs more."""
    memory: str
    """The agent's memory, as Docker writes it."""
    judge_memory: str | None = None
    """That of each judge."""
    budget: float | None = None
    """The dollars at which the run ends."""
    rehearsal: bool = False
    """Whether the model was the scripted one."""
    internet: bool = False
    """Whether the operator left the agent its network."""
    command: str = ""
    """The command that started it."""
    agent_version: str | None = None
    """The version that SForge installs, or null if the operator gave the program."""
    isolated: bool = False
    """Whether it was proved, before the agent started, that it reaches only the judge and the gateway."""
    restarts: int = 0
    """How often the agent's program ended by itself, and was resumed."""
    ending: Ending | None = None
    """What ended it: its `time`, its `budget`, a rehearsal's `script`, a `provider` that had already cost too
    much of its time, the operator (`stopped`), or a fault of this machine or of SForge (`failed`). It is null
    while the run is under way, and after a kill."""
    problem: str | None = None
    """After `failed`, the cause."""
