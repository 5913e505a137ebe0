"""`leaderboard --out` on 150 runs and on 1,500: its time, its memory and the size of its first page.

Ten models have runs of 12 rounds, each with 500 requests and a transcript of 100 KB, and every seventh run
was lost to its provider. The entries are judged beforehand. Exits 1 if the first page reaches 2 MB, or if
time or memory grow more than elevenfold.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.results.requests import REQUEST_LOG, RUN_RECORD, Request, RunRecord, Usage
from ecg_edgebench.task.scaffold import create_task
from paired import Command, compare, measure

MODELS, ROUNDS, ENTRIES, REQUESTS, HOURS = 10, 12, 4, 500, 12
SIZES, MAX_PAGE, MAX_GROWTH = (150, 1500), 2_000_000, 11
SOURCE = "fit = len\ndef predict(_, r): return ['N' if at % {} else 'V' for at in range(len(r.beats))]\n"
STEP = "codex\nI will try another filter.\nexec\npython score.py in /home\n succeeded in 9ms:\nScore 51.2\n"


def write_run(folder: Path, number: int) -> None:
    model, start = f"model-{number % MODELS}", 1.7e9 + number
    record = RunRecord(
        task_id="study",
        task_version="0.1.0",
        agent="codex",
        model=model,
        timeout=3600 * HOURS,
        cpus=4,
        memory="16g",
        ending="time",
    )
    usage = Usage(input_tokens=9000, output_tokens=400)
    requests = [
        Request(ts=start + 80 * at, model=model, status=200, usage=usage, dollars=0.1)
        for at in range(REQUESTS)
    ]
    if number % 7 == 6:
        requests.append(Request(ts=start, status=429, fault="rate_limit", lost_s=9000, message="Slow down."))
    texts = {
        RUN_RECORD: record.model_dump_json(),
        REQUEST_LOG: "".join(f"{request.model_dump_json()}\n" for request in requests),
        "started_at": f"\n{start}\n",
        "agent_output.txt": f"OpenAI Codex v0.130.0\n--------\nmodel: {model}\n--------\n{STEP * 1100}",
    }
    folder.mkdir(parents=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    for at in range(ROUNDS):
        (place := folder / f"submissions/agent-{at + 1}").mkdir(parents=True)
        source = SOURCE.format(2 + (number + at) % ENTRIES)
        (place / "submission.tar.gz").write_bytes(pack({"model.py": source.encode()}))
        (place / "allowed_files.txt").write_text("solution/model.py\n")
        (place / "report.json").write_text(json.dumps({"score": at, "submitted_at": start + 3600 * at}))


def main(folder: Path) -> int:
    shutil.rmtree(create_task(folder / "task_repo", "study") / "reference")
    for size in SIZES:
        for number in range(size):
            write_run(folder / f"logs-{size}/run-{number}/study", number)

    def call(size: int) -> Command:
        options = ["--task-repo", folder, "--no-docker", "--out", folder / f"board-{size}"]
        arguments = [sys.executable, "-m", "ecg_edgebench", "leaderboard", folder / f"logs-{size}", *options]
        return lambda: (list(map(str, arguments)), {"ECG_EDGEBENCH_CACHE": str(folder / "cache")})

    measure(call(SIZES[0]))
    found = compare(call(SIZES[1]), call(SIZES[0]), pairs=1)
    pages = [(folder / f"board-{size}/index.html").stat().st_size for size in SIZES[::-1]]
    print(json.dumps({"runs": SIZES[::-1], **found, "first_page_bytes": pages}))
    growth = max(found["ratio"], found["peak_mib"][0] / found["peak_mib"][1])
    return int(pages[0] >= MAX_PAGE or growth > MAX_GROWTH)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
