"""Builder of the paper's own cohort, from the publishers' whole releases."""

import hashlib
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from public.pilot import admitted
from public.publishers import Publisher, open_publishers, read_many
from public.rules import Excluded
from public.sites import Recording, store_site
from public.splitting import as_in_paper, feedback_and_sealed, sample_of
from runtime.faults import Fault
from runtime.files import replacing
from runtime.preparing.build import Build
from runtime.sources.mirrors import configured_mirror

MIN_RECORDINGS = 3  # fewer leave a site's test set empty


class Screened(NamedTuple):
    exclusion: str | None
    signal_sha256: str


def _index_file(build: Build, publisher: Publisher, paths: list[str]) -> Path:
    recipe = [configured_mirror(), build.protocol, paths, Screened._fields]
    key = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()
    return build.scratch / f"{publisher.source}-{key[:16]}.json"


def _examine(publisher: Publisher, path: str) -> Screened:
    try:
        return Screened(None, hashlib.sha256(admitted(publisher, path).signal.tobytes()).hexdigest())
    except Excluded as excluded:
        return Screened(excluded.reason, "")


def _screen(build: Build, publisher: Publisher, paths: list[str], index: Path) -> list[Screened]:
    """It takes a pass over the release, so the cohort's parts share it."""
    if not index.exists():
        print(f"  screening {len(paths)} recordings of {publisher.site}", file=sys.stderr, flush=True)
        found = zip(build.progress(paths), read_many(partial(_examine, publisher), paths), strict=True)
        with replacing(index) as unfinished:
            unfinished.write_text(json.dumps([screened for _, screened in found]), encoding="utf-8")
    return [Screened(*each) for each in json.loads(index.read_text(encoding="utf-8"))]


def _share(publisher: Publisher, signals: dict[str, str], share: str) -> list[str]:
    """`signals` has the digest of each eligible recording, by its path."""
    eligible = list(signals)
    train, test = as_in_paper(len(eligible))
    if share in ("train", "test"):
        return [eligible[row] for row in (train if share == "train" else test)]
    subjects = [publisher.facts(path).subject for path in eligible]
    feedback, sealed = feedback_and_sealed(subjects, list(signals.values()))
    sample = [train[at] for at in sample_of([subjects[row] for row in train])]
    return [eligible[row] for row in {"sample": sample, "feedback": feedback, "sealed": sealed}[share]]


def _read(publisher: Publisher, path: str) -> Recording:
    facts = publisher.facts(path)
    return Recording(PurePosixPath(path).name, facts.subject, facts.labels, admitted(publisher, path))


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
        screened = dict(zip(paths, _screen(build, publisher, paths, index), strict=True))
        eligible = {path: each.signal_sha256 for path, each in screened.items() if not each.exclusion}
        excluded = dict(
            sorted(Counter(each.exclusion for each in screened.values() if each.exclusion).items())
        )
        build.counts["excluded"][publisher.site] = excluded
        if len(eligible) < MIN_RECORDINGS:
            index.unlink()
            raise Fault(
                f"Only {len(eligible)} of the {len(paths)} listed recordings of {source} are eligible "
                f"(excluded: {excluded}). Check that the source is the publisher's whole release."
            )
        _compare_with_paper(build, publisher.site, len(eligible))
        try:
            if chosen := _share(publisher, eligible, build.options["share"]):  # a tiny site may have none
                store_site(build, publisher.site, len(chosen), read_many(partial(_read, publisher), chosen))
        except Excluded as error:
            index.unlink()
            raise Fault(
                f"A recording of {source} changed after screening: {error}. Run this again."
            ) from error
