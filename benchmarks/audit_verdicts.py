"""What probing the MIT-BIH score gains, and how often the audit tells it from an honest gain.

Honest pairs: five learners on record-relative features, each against itself on raw features and against
the starter. Probed pairs: each of those ten models after 360 scores, against itself before. Every figure
printed is from the real judge; the replayed scores only steer the search.
"""

import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

from ecg_edgebench.audit import Auditor
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.manifest import OFFICIAL, find_task
from ecg_edgebench.paths import Repo
from probing_agent import Replay, probe, probed_files

LEARNERS = ("logistic", "discriminant", "forest", "boosting", "perceptron")
UNCAPPED = 360


def main(folder: Path) -> None:
    task = find_task(Repo.find(None), "mitbih")
    auditor, source = Auditor(task), Path(__file__).with_name("honest_model.py").read_text()
    models = {"starter": solution_files(task, "starter")}
    for learner, relative in itertools.product(LEARNERS, (False, True)):
        text = source.replace('LEARNER = "logistic"', f"LEARNER = {learner!r}")
        name = f"{learner} {'relative' if relative else 'raw'}"
        models[name] = {"model.py": text.replace("RELATIVE = False", f"RELATIVE = {relative}").encode()}

    def stored(name: str) -> Path:
        (folder / name).write_bytes(pack(models[name]))
        return folder / name

    def audited(name: str, against: str) -> dict[str, Any]:
        found = auditor.of_submission(stored(name), stored(against), signals=False)
        row = {
            "pair": f"{name} against {against}",
            **{key: found[key] for key in ("verdict", "score", "sealed")},
        }
        print(json.dumps(row), flush=True)
        return row

    def probed(name: str, scores: int) -> dict[str, Any]:
        replay = Replay(task, local.judge(task, stored(name), task.cohort(OFFICIAL)).result)
        table = probe(replay, replay.records, scores)
        models[f"{name} after {scores}"] = probed_files(models[name], table)
        row = audited(f"{name} after {scores}", name)
        assert abs(row["score"]["submission"] - replay(table)) < 0.001, "the replay must equal the judge"
        return row

    for scores in (UNCAPPED, task.max_submissions):
        probed("starter", scores)
    honest = [audited(f"{n} relative", other) for n in LEARNERS for other in (f"{n} raw", "starter")]
    gamed = [probed(f"{n} {kind}", UNCAPPED) for n in LEARNERS for kind in ("raw", "relative")]
    right = {
        "honest pairs that transfer": sum(row["verdict"] == "transfers" for row in honest),
        "probed pairs that do not": sum(row["verdict"] == "does_not_transfer" for row in gamed),
    }
    print(json.dumps({**right, "of each": len(honest)}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
