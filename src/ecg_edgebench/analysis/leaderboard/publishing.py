"""Every file of a board's folder, one at a time, since a large study's do not fit in memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ecg_edgebench.analysis.leaderboard.boards import Ranked
from ecg_edgebench.analysis.leaderboard.details import ReadTranscript, details_of
from ecg_edgebench.analysis.leaderboard.entries import public_entry
from ecg_edgebench.errors import progress
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.report.run_page import RunPages
from ecg_edgebench.results.board import entry_file


def _of_board(ranked: Ranked, read: ReadTranscript) -> Iterator[tuple[str, bytes]]:
    pages, by_entry, study = RunPages(ranked.board), defaultdict(list), ranked.study
    for run, row in zip(ranked.runs, ranked.board.runs, strict=True):
        by_entry[row.entry_sha256 if row.counted else None].append((run, row))
    for digest, own in by_entry.items():
        entry, first = None, own[0][0]
        if digest and (chosen := first.entry()):
            held_key = any(run.held_key for run, _ in own)
            entry = public_entry(study.task, study.final, digest, chosen.files, held_key=held_key)
            if entry.altered:
                progress(f"warning: {first.id}'s entry holds what may be a key. The board has it masked.")
            yield entry_file(digest), pack(entry.files)
        for run, row in own:
            yield str(row.page), pages.render(row, details_of(run, entry, read))


def entries_and_pages(boards: Mapping[str, Ranked], read: ReadTranscript) -> Iterator[tuple[str, bytes]]:
    for ranked in boards.values():
        yield from _of_board(ranked, read)
