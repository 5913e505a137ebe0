"""A `recordings` task on a made-up clinic's files, for tests of what authors get wrong."""

import random
import struct

import yaml

from ecg_edgebench.judging import data
from ecg_edgebench.task.scaffold import create_task
from kits.recordings.recording import Recordings
from runtime.parts import Part
from support import load

RECORDED = {"builder": "kits.recordings.data:recorded", "sources": ["clinic"]}
TABLE = {"file": "labels.csv", "name": "record", "subject": "case"}
AGE = {"kind": "regression", "targets": ["age"], "table": TABLE}


def source(name):
    return {
        "title": name,
        "path": f"{name}/1",
        "url": "https://example.invalid/",
        "doi": "10.1/x",
        "licence": "CC0",
    }


def write_record(folder, name, values=None):
    """Two seconds of one lead, in microvolts. By default it is noise of its own."""
    values = values or random.Random(f"{folder.parent.name} {name}").choices(range(-200, 200), k=200)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.dat").write_bytes(struct.pack(f"<{len(values)}h", *values))
    checksum = (sum(values) + 32768) % 65536 - 32768
    lead = f"{name}.dat 16 1000/mV 16 0 {values[0]} {checksum} 0 I"
    (folder / f"{name}.hea").write_text(f"{name} 1 100 {len(values)}\n{lead}\n")


class Clinic:
    def __init__(self, home, monkeypatch, name="mine"):
        monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(home / "cache"))
        monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", str(home / "mirror"))
        self.home, self.files = home, home / "mirror/clinic/1"
        self.folder = create_task(home / "task_repo", name, "recordings")
        self.change(sources={"clinic": source("clinic")}, protocol=AGE)

    def change(self, **keys):
        spec = yaml.safe_load((self.folder / "task.yaml").read_text())
        merged = {name: spec.get(name, {}) | keys.pop(name, {}) for name in ("parts", "cohorts", "sources")}
        (self.folder / "task.yaml").write_text(yaml.safe_dump(spec | keys | merged, sort_keys=False))

    def publish(self, *rows, header="record,case,age", database="clinic"):
        folder = self.home / "mirror" / database / "1"
        for row in rows:
            write_record(folder, row.replace(";", ",").split(",")[0])
        (folder / "labels.csv").write_text("\n".join([header, *rows, ""]))

    def split(self, **parts):
        """Each part as a list of records, or as the two ends of a share."""
        made = {
            name: {"records": how} if isinstance(how, list | str) else {"options": {"share": list(how)}}
            for name, how in parts.items()
        }
        self.change(parts={name: RECORDED | keys for name, keys in made.items()})

    @property
    def task(self):
        return load(self.folder.name, self.home / "task_repo")

    def pin(self, cohort="official"):
        return data.pin(task := self.task, task.cohort(cohort))

    def recordings(self, part):
        return Recordings(Part(data.prepare(task := self.task, task.cohort("official"))[part]))
