"""Builders of the pilot's parts, whose recordings are listed and pinned in `splits/`."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import partial

from public.publishers import WFDB_PUBLISHERS, Publisher, Wfdb, read_many
from public.rules import Excluded, Facts, Stored, admit, check_facts, lead_order
from public.sites import Recording, store_site
from runtime.build import Build
from runtime.faults import Fault
from runtime.fetch import MIRROR_VARIABLE

Row = dict[str, str]


def content_digest(publisher: Publisher, stored: Stored, facts: Facts) -> str:
    """SHA-256 of the integer samples, lead by lead, and the mapped labels: the same in every release."""
    samples = stored.samples[lead_order(stored, publisher.files.protocol)].astype("<i2")
    return hashlib.sha256(samples.tobytes() + facts.labels.tobytes()).hexdigest()


def exclusion(publisher: Publisher, path: str) -> str | None:
    """The first rule that a recording breaks. Its samples are fetched only if its facts pass."""
    try:
        check_facts(publisher.facts(path))
        admit(publisher.signal(path), publisher.files.protocol)
    except Excluded as excluded:
        return excluded.reason
    return None


def _read_pinned(publisher: Wfdb, row: Row) -> Recording:
    path = publisher.locate(row["path"])
    try:
        facts, stored = publisher.facts(path), publisher.signal(path)
        digest = content_digest(publisher, stored, facts)
        if digest == row["digest"]:
            check_facts(facts)
            return Recording(
                row["name"], row["subject"], facts.labels, admit(stored, publisher.files.protocol)
            )
        problem = f"expected SHA-256 {row['digest']} of its samples and labels, got {digest}"
    except Excluded as excluded:
        problem = f"{excluded} ({excluded.reason})"
    publisher.discard(path)
    raise Fault(
        f"{path}{publisher.suffix} of {publisher.source}, with its header, is not the pinned recording: "
        f"{problem}. The copy is damaged or the publisher changed it. Replace it, or set {MIRROR_VARIABLE} "
        "to a good mirror."
    )


def _by_site(build: Build) -> Iterator[tuple[Wfdb, list[Row]]]:
    for source in build.sources:
        if rows := [row for row in build.records if row["source"] == source]:
            yield WFDB_PUBLISHERS[source](build, source), rows


def build_listed(build: Build) -> None:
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
