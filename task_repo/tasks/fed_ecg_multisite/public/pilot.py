"""Builders of the pilot's parts, whose recordings are listed and pinned in `splits/`."""

import hashlib
from collections import Counter
from functools import partial

from public.publishers import WFDB_PUBLISHERS, Publisher, Wfdb, read_many
from public.rules import Admitted, Excluded, Stored, admit, check_facts, lead_order
from public.sites import Recording, store_site
from runtime.faults import Fault
from runtime.preparing.build import Build
from runtime.sources.mirrors import MIRROR_VARIABLE

Row = dict[str, str]


def content_digest(publisher: Publisher, stored: Stored) -> str:
    """SHA-256 of the integer samples, lead by lead, which are the same in every release.

    The labels are pinned only by the digest of the whole part: one recording's could be found by trial.
    """
    samples = stored.samples[lead_order(stored, publisher.files.protocol)].astype("<i2")
    return hashlib.sha256(samples.tobytes()).hexdigest()


def admitted(publisher: Publisher, path: str) -> Admitted:
    """Raises `Excluded`. A recording's samples are fetched only if its facts pass."""
    check_facts(publisher.facts(path))
    return admit(publisher.signal(path), publisher.files.protocol)


def exclusion(publisher: Publisher, path: str) -> str | None:
    """The first rule that a recording breaks."""
    try:
        admitted(publisher, path)
    except Excluded as excluded:
        return excluded.reason
    return None


def _read_pinned(publisher: Wfdb, row: Row) -> Recording:
    path = publisher.locate(row["path"])
    try:
        facts, stored = publisher.facts(path), publisher.signal(path)
        digest = content_digest(publisher, stored)
        if digest == row["digest"]:
            check_facts(facts)
            return Recording(
                row["name"], row["subject"], facts.labels, admit(stored, publisher.files.protocol)
            )
        problem = f"expected SHA-256 {row['digest']} of its samples, got {digest}"
    except Excluded as excluded:
        problem = f"{excluded} ({excluded.reason})"
    files = " with ".join(publisher.files_of(path))
    publisher.discard(path)
    raise Fault(
        f"{files} of {publisher.source} is not the pinned recording: "
        f"{problem}. The copy is damaged or the publisher changed it. Replace it, or set {MIRROR_VARIABLE} "
        "to a good mirror."
    )


def _by_site(build: Build) -> list[tuple[Wfdb, list[Row]]]:
    sites = []
    for source in build.sources:
        if rows := [row for row in build.records if row["source"] == source]:
            publisher = WFDB_PUBLISHERS[source](build, source)
            publisher.locate(rows[0]["path"])  # every source is tried before the long work
            sites.append((publisher, rows))
    return sites


def build_listed(build: Build) -> None:
    build.if_not_pinned = (
        "Every recording has its pinned samples, so a diagnosis or a gain differs, in a header or in "
        "ptbxl_database.csv. Replace those files with the publisher's."
    )
    for publisher, rows in _by_site(build):
        store_site(build, publisher.site, len(rows), read_many(partial(_read_pinned, publisher), rows))


def count_excluded(build: Build) -> None:
    build.counts = {"records": len(build.records), "excluded": {}}
    for publisher, rows in _by_site(build):
        paths = list(read_many(publisher.locate, [row["path"] for row in rows]))
        reasons = Counter(
            reason or "eligible_in_this_release" for reason in read_many(partial(exclusion, publisher), paths)
        )
        build.counts["excluded"][publisher.site] = dict(sorted(reasons.items()))
