"""How a run of SForge ended, and whether its folder is whole."""

import gzip
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from ecg_edgebench.analysis.runs import provider_faults, sforge_wording
from ecg_edgebench.analysis.runs.log_files import at, finite, json_in, listed, name, text_in
from ecg_edgebench.analysis.runs.model import DAMAGED, PROVIDER_FAILED, RUNNING, STOPPED, Round
from ecg_edgebench.files import Json
from ecg_edgebench.results import Flag
from ecg_edgebench.results.requests import RunRecord

AGENT_ENDED = "agent_ended"
WHOLE_RUN = 0.95  # of its time-out: SForge keeps an agent working until then
LAST_GRADE_SECONDS = 900  # that SForge waits after the time-out
SMALL_ARCHIVE = 1 << 20  # a larger one is unpacked only if it is the entry
_MAX_UNPACKED = 1 << 30


def recorded_flags(record: RunRecord, *, is_held: bool) -> Iterator[Flag]:
    if record.ending is None and is_held:
        yield Flag(id=RUNNING, message="It is under way.")
    elif record.ending is None:
        yield Flag(id=STOPPED, message="It was killed before its end, as by a restart of the machine.")
    elif record.ending == "stopped":
        yield Flag(id=STOPPED, message="The operator stopped it.")
    elif record.ending == "failed":
        cause = provider_faults.quoted(record.problem or "no cause is known")
        yield Flag(id=STOPPED, message=f"A fault of its machine or of SForge ended it: {cause}")
    elif record.ending == "provider":
        yield Flag(id=PROVIDER_FAILED, message="It was ended, as its provider had cost too much of its time.")


def unrecorded_flags(folder: Path, start: float, timeout: float) -> Iterator[Flag]:
    """SForge writes its result after Ctrl-C too, and then says that the agent timed out."""
    ending = json_in(folder / "final_result.json")
    seconds = finite(ending.get("runtime_seconds"))
    if not (folder / "final_result.json").exists():
        if time.time() < start + timeout + LAST_GRADE_SECONDS:
            yield Flag(id=RUNNING, message="It is under way, or was killed: it has no final_result.json yet.")
        else:
            yield Flag(id=STOPPED, message="It was killed before its end: it has no final_result.json.")
    elif seconds is not None and seconds < WHOLE_RUN * timeout:
        when = f"after {seconds:.0f} of its {timeout:.0f} s"
        gave_up = sforge_wording.GAVE_UP.search(text_in(folder / "run_agent.log"))
        if seconds and (gave_up or ending.get("timed_out") is False):
            yield Flag(id=AGENT_ENDED, message=f"Its agent's program gave up or crashed {when}.")
        else:
            yield Flag(id=STOPPED, message=f"It was stopped {when}, as by Ctrl-C.")


def session_lengths(folder: Path, seconds: float) -> list[float]:
    """Of each start of the agent's program."""
    exits = sforge_wording.SESSION_SECONDS.findall(text_in(folder / "run_agent.log"))
    lengths = list(map(float, exits))
    return [*lengths, max(0.0, seconds - sum(lengths))]


def _is_cut(archive: Path, *, is_entry: bool) -> bool:
    """An archive that is odd in other ways may be as the agent sent it."""
    size = archive.stat().st_size
    if saved := sforge_wording.ARCHIVE_BYTES.search(text_in(archive.with_name("run_instance.log"))):
        return size < int(saved[1])
    try:
        with gzip.open(archive) as stream:
            stream.seek(_MAX_UNPACKED if is_entry or size <= SMALL_ARCHIVE else 1)
    except (EOFError, zlib.error):
        return True
    except gzip.BadGzipFile:
        return False
    return not size


def _named_rounds(folder: Path, ending: Json) -> set[str]:
    """Those that SForge says it graded."""
    history = json_in(folder / "run_history.json")
    entries = listing if isinstance(listing := history.get("entries"), list) else []
    graded = [
        at(each, "round") for each in entries if at(each, "status") == "completed" and at(each, "valid")
    ]
    return set(filter(None, map(name, [*graded, history.get("best_round"), ending.get("best_round")])))


def damage_flags(folder: Path, read: Mapping[str, Round | None], entry: Round | None) -> Iterator[Flag]:
    """`read` has each round's folder. SForge unpacked every valid round, so their archives were whole."""
    ending = json_in(folder / "final_result.json")
    valid = [each for each in read.values() if each and each.score is not None]
    missing = {named for named in _named_rounds(folder, ending) if not read.get(named)}
    missing |= {each.name for each in valid if not each.files.is_file()}
    cut = [
        each.name
        for each in valid
        if each.name not in missing and _is_cut(each.files, is_entry=each is entry)
    ]
    for rounds, state in ((missing, "missing"), (cut, "cut short")):
        if rounds:
            yield Flag(
                id=DAMAGED, message=f"Files of {listed(sorted(rounds))} are {state}. Copy the run again."
            )
    if not missing and not read and (count := finite(ending.get("total_rounds"))):
        yield Flag(id=DAMAGED, message=f"Its {count:g} rounds are missing. Copy the run again.")
