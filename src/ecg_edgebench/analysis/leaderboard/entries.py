"""The counted entries' archives, with which others can check a board."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ecg_edgebench.analysis.leaderboard.boards import Ranked
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import write_atomically
from ecg_edgebench.judging.submissions import Submission, pack, read_submission
from ecg_edgebench.results.board import ENTRIES, entry_file


def write_entries(boards: Iterable[Ranked], folder: Path) -> Iterator[Submission]:
    """One at a time, since they can be large. Those of a board that this one replaces go."""
    written = set()
    for ranked in boards:
        for digest, source in ranked.entries.items():
            if (
                entry := read_submission(ranked.heat.task, source, ranked.heat.final.limits)
            ).sha256 != digest:
                raise CannotDo(f"{source} changed while this command ran. Run it again.")
            as_it_came = entry.refusal and source.is_file()  # so that it is refused again, for the same cause
            write_atomically(
                folder / entry_file(digest), source.read_bytes() if as_it_came else pack(entry.files)
            )
            written.add(folder / entry_file(digest))
            yield entry
    for file in set((folder / ENTRIES).glob("*")) - written:
        if re.fullmatch(r"[0-9a-f]{64}\.tar\.gz", file.name):
            file.unlink()
