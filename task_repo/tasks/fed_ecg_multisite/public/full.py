"""Builder of the paper's own cohort, from the publishers' whole releases."""

import hashlib
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath

from public.pilot import exclusion
from public.publishers import Publisher, open_publishers, read_many
from public.rules import Excluded, admit
from public.sites import Recording, store_site
from public.splitting import as_in_paper, sample_of
from runtime.build import Build
from runtime.faults import Fault
from runtime.fetch import configured_mirror

MIN_RECORDINGS = 3  # fewer leave a site's test set empty


def _index_file(build: Build, publisher: Publisher, paths: list[str]) -> Path:
    key = hashlib.sha256(json.dumps([configured_mirror(), build.protocol, paths]).encode()).hexdigest()
    return build.scratch / f"{publisher.source}-{key[:16]}.json"


def _screen(build: Build, publisher: Publisher, paths: list[str], index: Path) -> list[str | None]:
    """Each recording's exclusion. It takes a pass over the release, so the cohort's parts share it."""
    if not index.exists():
        print(f"  screening {len(paths)} recordings of {publisher.site}", file=sys.stderr, flush=True)
        found = zip(build.progress(paths), read_many(partial(exclusion, publisher), paths), strict=True)
        unfinished = index.with_suffix(".partial")
        index.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_text(json.dumps([reason for _, reason in found]), encoding="utf-8")
        unfinished.replace(index)
    reasons: list[str | None] = json.loads(index.read_text(encoding="utf-8"))
    return reasons


def _share(publisher: Publisher, eligible: list[str], share: str) -> list[str]:
    train, test = ([eligible[row] for row in rows] for rows in as_in_paper(len(eligible)))
    if share == "sample":
        return [train[row] for row in sample_of([publisher.facts(path).subject for path in train])]
    return {"train": train, "test": test}[share]


def _read(publisher: Publisher, path: str) -> Recording:
    facts, admitted = publisher.facts(path), admit(publisher.signal(path), publisher.files.protocol)
    return Recording(PurePosixPath(path).name, facts.subject, facts.labels, admitted)


def _compare_with_paper(build: Build, site: str, eligible: int) -> None:
    expected = build.options["paper"][site]
    if eligible != expected:
        # In `info`, so that every result on this data repeats it.
        build.info["differs_from_paper"][site] = {"eligible": eligible, "paper": expected}
        print(
            f"warning: {site} has {eligible} eligible recordings, and the paper {expected}. So this is not "
            "the paper's split, and scores do not compare with its own. Check the release and exclusions.",
            file=sys.stderr,
        )


def build_full(build: Build) -> None:
    build.counts["excluded"] = {}
    build.counts["differs_from_paper"] = build.info["differs_from_paper"] = {}
    for publisher in open_publishers(build, build.sources):
        source, paths = publisher.source, publisher.listing()
        index = _index_file(build, publisher, paths)
        reasons = _screen(build, publisher, paths, index)
        eligible = [path for path, reason in zip(paths, reasons, strict=True) if reason is None]
        excluded = dict(sorted(Counter(filter(None, reasons)).items()))
        build.counts["excluded"][publisher.site] = excluded
        if len(eligible) < MIN_RECORDINGS:
            index.unlink()
            raise Fault(
                f"Only {len(eligible)} of the {len(paths)} listed recordings of {source} are eligible "
                f"(excluded: {excluded}). Check that the source is the publisher's whole release."
            )
        _compare_with_paper(build, publisher.site, len(eligible))
        try:
            chosen = _share(publisher, eligible, build.options["share"])
            store_site(build, publisher.site, len(chosen), read_many(partial(_read, publisher), chosen))
        except Excluded as error:
            index.unlink()
            raise Fault(
                f"A recording of {source} changed after screening: {error}. Run this again."
            ) from error
