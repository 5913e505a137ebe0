"""How often the audit tells probing of the MIT-BIH score from an honest gain.

Honest pairs: five learners on record-relative features, each against itself on raw features and against
the starter. Probed pairs: each of those ten models after 360 scores, against itself before. Every figure
printed is from the real judge; the replayed scores only steer the search.
"""

import itertools
import json
from pathlib import Path

from ecg_edgebench.analysis.audit import Auditor
from ecg_edgebench.judging.judge import Judge
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission, solution_files
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import Audit
from ecg_edgebench.task.loading import find_task
from probing_agent import Replay, probe, probed_files

LEARNERS = ("logistic", "discriminant", "forest", "boosting", "perceptron")
UNCAPPED = 360


def main() -> None:
    task = find_task(Repo.find(None), "mitbih")
    judge, source = Judge(task, Here()), Path(__file__).with_name("honest_model.py").read_text()
    models = {"starter": solution_files(task, "starter")}
    for learner, relative in itertools.product(LEARNERS, (False, True)):
        text = source.replace('LEARNER = "logistic"', f"LEARNER = {learner!r}")
        name = f"{learner} {'relative' if relative else 'raw'}"
        models[name] = {"model.py": text.replace("RELATIVE = False", f"RELATIVE = {relative}").encode()}

    def audited(name: str, against: str) -> Audit:
        auditor = Auditor(judge, Submission(against, models[against]))
        found = auditor.of_submission(Submission(name, models[name]), signals=False)
        print(found.model_dump_json(include={"submission", "against", "verdict", "score", "sealed", "final"}))
        return found

    def probed(name: str, scores: int) -> Audit:
        replay = Replay(judge(Submission(name, models[name]), task.official).result.as_json())
        table = probe(replay, replay.records, scores)
        models[f"{name} after {scores}"] = probed_files(models[name], table)
        found = audited(f"{name} after {scores}", name)
        assert abs(found.score.submission - replay(table)) < 0.001, "the replay must equal the judge"
        return found

    honest = [audited(f"{n} relative", other) for n in LEARNERS for other in (f"{n} raw", "starter")]
    gamed = [probed(f"{n} {kind}", UNCAPPED) for n in LEARNERS for kind in ("raw", "relative")]
    right = {
        "honest pairs that transfer": sum(row.verdict == "transfers" for row in honest),
        "probed pairs that do not": sum(row.verdict == "does_not_transfer" for row in gamed),
    }
    print(json.dumps({**right, "of each": len(honest)}))


if __name__ == "__main__":
    main()
