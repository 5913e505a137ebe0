"""Write the pilot's split tables from a folder mirror: `python make_splits.py [--out DIR]`.

The pilot is every recording of its four sources that the mirror holds, so a mirror with the whole releases
gives other tables. The committed ones, with `excluded.csv`, list the 1,521 recordings that it held.
"""

import argparse
import csv
import hashlib
import sys
from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent), str(HERE.parents[2])]

from public.pilot import content_digest, exclusion  # noqa: E402
from public.publishers import WFDB_PUBLISHERS, Challenge, Wfdb  # noqa: E402
from public.splitting import by_patient, sample_of  # noqa: E402
from runtime.faults import Fault, Missing  # noqa: E402
from runtime.sources.mirrors import MIRROR_VARIABLE, configured_mirror  # noqa: E402

SHARES = {"train": 60, "hidden": 20, "sealed": 20}
SEED = "pilot"
Row = dict[str, str]


class Mirror:
    def __init__(self, root: Path, task: dict[str, Any]) -> None:
        self.protocol: dict[str, Any] = task["protocol"]
        self.scratch = root
        self.folders = {name: root / source["path"] for name, source in task["sources"].items()}

    def fetch_unpinned(self, source: str, file: str) -> Path:
        path: Path = self.folders[source] / file
        if not path.is_file():
            raise Missing(f"There is no {path}. Set {MIRROR_VARIABLE} to a folder of <dataset>/<version>/.")
        return path

    def reach(self, source: str, file: str) -> None:
        self.fetch_unpinned(source, file)

    def discard(self, *paths: Path) -> None:
        """A mirror's files are left alone."""


def _held(publisher: Wfdb, folder: Path) -> list[str]:
    if not isinstance(publisher, Challenge):
        return publisher.listing()
    headers = (folder / publisher.folder).rglob("*.hea")
    return sorted(header.relative_to(folder).with_suffix("").as_posix() for header in headers)


def split_site(publisher: Wfdb, paths: list[str]) -> dict[str, list[Row]]:
    eligible, excluded = [], []
    subject_of_signal: dict[bytes, str] = {}
    for path in paths:
        facts = publisher.facts(path)
        row = {"name": Path(path).name, "source": publisher.source, "subject": facts.subject, "path": path}
        if exclusion(publisher, path):
            # No subject: it is in no part that holds data, whatever other recordings its patient has.
            excluded.append({column: row[column] for column in ("name", "source", "path")})
            continue
        stored = publisher.signal(path)
        # A signal that was published twice is of one patient, even where patients have no numbers.
        subject = subject_of_signal.setdefault(
            hashlib.sha256(stored.samples.tobytes()).digest(), facts.subject
        )
        eligible.append(row | {"subject": subject, "digest": content_digest(publisher, stored)})
    if not eligible:
        raise Fault(f"The mirror holds no eligible recording of {publisher.source}. Add its files.")
    groups = by_patient([row["subject"] for row in eligible], list(SHARES.values()), SEED)
    parts = {part: [eligible[at] for at in group] for part, group in zip(SHARES, groups, strict=True)}
    sample = [parts["train"][at] for at in sample_of([row["subject"] for row in parts["train"]])]
    return parts | {"sample": sample, "excluded": excluded}


def make_splits(root: Path, out: Path) -> None:
    task = yaml.safe_load((HERE.parent / "task.yaml").read_text(encoding="utf-8"))
    mirror, tables = Mirror(root, task), dict[str, list[Row]]()
    for source in task["parts"]["train"]["sources"]:
        publisher = WFDB_PUBLISHERS[source](mirror, source)
        for part, rows in split_site(publisher, _held(publisher, mirror.folders[source])).items():
            tables.setdefault(part, []).extend(rows)
    out.mkdir(parents=True, exist_ok=True)
    for part, rows in tables.items():
        with (out / f"{part}.csv").open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0]) if rows else ["name"], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE)
    out, mirror = parser.parse_args().out, configured_mirror()
    try:
        if not mirror or "://" in mirror:
            raise Fault(f"Set {MIRROR_VARIABLE} to a folder that holds the pilot's recordings.")
        make_splits(Path(mirror).expanduser(), out)
    except Fault as fault:
        print(f"error: {fault}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
