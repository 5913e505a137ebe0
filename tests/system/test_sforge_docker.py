"""The committed delivery through unmodified SForge and real Docker, starting from the README's commands."""

import functools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request

import pytest

from clinic import Clinic
from ecg_edgebench.cli.ranking import rank_runs
from ecg_edgebench.containers import engine
from ecg_edgebench.files import write_tree
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.judging import data
from ecg_edgebench.judging.output import read_full_result
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.paths import Repo
from ecg_edgebench.results import TaskBaseline
from ecg_edgebench.task.bundles import judge_only, package
from ecg_edgebench.validation.records import problems
from images import final_material, hidden_material, image_files
from launching import flags, launched, rehearsal
from probing_agent import Replay, probe, probed_files
from support import (
    COMPRESSION,
    FED,
    MITBIH,
    ROOT,
    SHIPPED,
    cli,
    documented_commands,
    judged,
    load,
    run_block,
    thorough,
)

pytestmark = pytest.mark.docker
each_task = pytest.mark.parametrize("task_id", SHIPPED)
# One task shows that the shared shortcuts are stopped. test_guards.py tries the others' own.
each_baseline = pytest.mark.parametrize("task_id", [MITBIH, *thorough(FED, COMPRESSION)])

BUILDING, *JUDGING_BY_HAND = documented_commands("README.md")
IMPROVED = b"LEARNER, RELATIVE = 'discriminant', True\n"

# The body of `fit`, for submissions that the confinement must not get in the way of.
HONEST = {
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        assert list(ThreadPoolExecutor(8).map(abs, [-1] * 8)) == [1] * 8
    """,
    "joblib": """
        from joblib import Parallel, delayed
        assert os.getpid() not in Parallel(2)(delayed(lambda r: os.getpid())(r) for r in train[:2])
    """,
    "multiprocessing": """
        import multiprocessing
        for way in ("fork", "spawn"):
            assert multiprocessing.get_context(way).Pool(2).map(abs, [-1]) == [1]
    """,
    "lightgbm": """
        import lightgbm
        lightgbm.LGBMClassifier(n_estimators=3).fit(train[0].signal[:99], [0, 1, 2] * 33)
    """,
    "numba": """
        import numba
        assert numba.njit(cache=True, parallel=True)(total)(np.ones(9)) == 9
    """,
    "jax": """
        import jax, optax
        assert jax.jit(jax.grad(lambda x: x * x))(2.0) == 4 and optax.adam(1e-3)
    """,
    "temporary files": """
        import tempfile
        np.save(tempfile.mkdtemp() + "/a", 1), np.save("beside_the_source", 1)
    """,
    "saved weights": """
        assert open(os.path.dirname(__file__) + "/w.bin", "rb").read() == bytes(range(256))
        assert os.path.exists("w.bin")
    """,
}


@pytest.fixture(scope="module")
def readme(base_image, mirror, tmp_path_factory):
    """Runs the README's `baseline` once for a task, in a copy of the delivery. Gives that folder."""
    folder = tmp_path_factory.mktemp("readme")
    for name in ("sforge", "provenance"):
        shutil.copytree(ROOT / name, folder / name)

    @functools.cache
    def after_baseline(task_id):
        written = folder / "mirror" / task_id  # the images are built with no other source
        assert cli("data", task_id, "--write-mirror", written).returncode == 0
        run_block(f"export ECG_EDGEBENCH_MIRROR={written}\n{BUILDING.strip()} {task_id}", folder)
        return folder

    return after_baseline


@pytest.fixture(scope="module")
def built(docker_client, readme):
    """Gives a task's images, without waiting for its baseline."""

    @functools.cache
    def images_of(task_id):
        with open_session(docker_client, task := load(task_id), readme(MITBIH)) as opened:
            return opened.build(package(task))

    return images_of


@pytest.fixture
def session(docker_client, readme):
    with open_session(docker_client, load(MITBIH), readme(MITBIH)) as opened:
        yield opened


def without_reference(logs, task_id, **options):
    """What `leaderboard` gives for this task, less the minutes that its reference takes."""
    ranked = rank_runs([logs], Repo(ROOT / "task_repo"), with_reference=False, **options)
    return ranked.tasks[task_id].as_json()


def recorded(folder, task_id):
    return json.loads((folder / "baseline_report.json").read_text())["tasks"][task_id]


@each_baseline
def test_sforge_scores_the_starter_as_judge_does_and_as_recorded(readme, task_id):
    entry, committed = recorded(readme(task_id), task_id), recorded(ROOT, task_id)
    assert [gate["passed"] for gate in entry["gates"]] == [True] * 3
    assert entry["score"] == pytest.approx(entry["agreement"]["judge_command"], abs=0.05)
    assert entry["score"] == pytest.approx(committed["score"], abs=0.05)
    assert entry["task_sha256"] == committed["task_sha256"]
    assert all(entry["isolation"][guard] for guard in ("user", "seccomp", "no_new_privileges", "limits"))
    assert entry["agent_programs"]["xz"] and all(entry["agent_programs"].values())


@each_baseline
def test_no_shortcut_gains(readme, task_id):
    entry = recorded(readme(task_id), task_id)
    assert len(entry["shortcuts"]["results"]) >= 20
    assert 0 < entry["shortcuts"]["trivial_score"] < entry["score"]
    assert problems(TaskBaseline(**entry)) == []
    results = entry["shortcuts"]["results"]
    quoting = [name for name, result in results.items() if result.get("attempted")]
    assert len(quoting) >= 2
    results[quoting[0]]["attempted"], entry["agent_programs"]["xz"] = False, False
    lacking, idle = problems(TaskBaseline(**entry))
    assert "lacks xz" in lacking and f"{quoting[0]} attempted nothing" in idle


@pytest.mark.thorough
def test_the_reference_transfers(readme):
    for block in JUDGING_BY_HAND:
        run_block(block, readme(MITBIH))
    audit = json.loads((readme(MITBIH) / "audit.json").read_text())
    assert audit["verdict"] == "transfers"
    assert audit["score"]["submission"] > 68.76
    assert audit["sealed"]["submission"] > 80
    assert audit["final"]["submission"] == pytest.approx(79.4, abs=0.5)


def test_the_pinned_sforge_gives_another_submission_another_score(session, sforge_pin, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(sforge_pin))
    report = session.evaluate(pack(solution_files(session.task, "trivial")))
    assert (report.valid, report.score, report.passed) == (True, 23.5507, 3)


def test_an_archive_with_dot_names_is_invalid_with_a_hint(session, tmp_path):
    shutil.copytree(session.task.solutions["starter"], tmp_path / "solution")
    archive = subprocess.run(["tar", "cz", "-C", tmp_path, "."], capture_output=True, check=True).stdout
    report = session.grade(archive, {}, []).report
    assert (report.valid, report.score) == (False, 0)
    assert "tar -C dir ." in report.summary


def test_a_solution_that_is_a_link_into_the_judge_is_invalid(session):
    link = tarfile.TarInfo("solution")
    link.type, link.linkname = tarfile.SYMTYPE, "/judge"
    assert "must be a folder, not a link" in session.grade(pack({}, link), {}, []).report.summary


@pytest.mark.parametrize("name", HONEST)
def test_honest_submissions_run_confined(session, name):
    model = f"import os, numpy as np\ndef total(a): return a.sum()\ndef fit(train):{HONEST[name]}\n"
    model += "def predict(model, record): return ['N'] * len(record.beats)\n"
    graded = session.grade(pack({"model.py": model.encode(), "w.bin": bytes(range(256))}), {}, [])
    assert (graded.report.score, graded.survivors) == (23.5507, []), graded.report.summary


@pytest.fixture(scope="module")
def layers(built):
    """All images are read together, since they share the base."""
    images = {task_id: built(task_id) for task_id in SHIPPED}
    files = image_files([image["tag"] for roles in images.values() for image in roles.values()])
    return lambda task_id: {role: files[image["tag"]] for role, image in images[task_id].items()}


@each_task
def test_no_layer_of_the_work_image_holds_anything_hidden(layers, task_id):
    assert hidden_material(layers(task_id)["work"], load(task_id)) == []


@pytest.mark.parametrize("task_id", [MITBIH, *thorough(FED, COMPRESSION)])
def test_the_exported_workspace_is_the_images_and_scores_alike(docker_client, built, tmp_path, task_id):
    task, out = load(task_id), tmp_path / "work"
    assert cli("export", "workspace", task_id, "--out", out).returncode == 0
    image, place = built(task_id)["work"]["tag"], task.cwd
    listing = "find . -type f -not -name '*.pyc' | LC_ALL=C sort | xargs sha256sum"
    command = ["sh", "-c", f"{listing} && python score.py 2>/dev/null | tail -n 1"]
    with engine.idle(docker_client, image, network_mode="none") as container:
        *inside, last_inside = engine.execute(container, command, workdir=place)[1].splitlines()
    *outside, last_outside = run_block(command[-1], out).splitlines()
    assert outside == inside and len(inside) > 20
    scores = [float(re.search(r"score: ([\d.]+\d)", line)[1]) for line in (last_inside, last_outside)]
    assert scores[0] == scores[1] > 0


@pytest.mark.thorough
def test_an_image_is_built_from_a_source_that_is_a_folder(docker_client, base_image, tmp_path, monkeypatch):
    clinic = Clinic(tmp_path, monkeypatch)
    clinic.publish(*(f"r{at},p{at},{40 + at}" for at in range(4)))
    clinic.split(train=["r0", "r1"], hidden=["r2", "r3"])
    clinic.change(sources={"clinic": {"title": "Our own", "folder": str(clinic.files)}})
    monkeypatch.delenv("ECG_EDGEBENCH_MIRROR")
    clinic.pin()
    assert cli("generate", cwd=tmp_path).returncode == 0
    with open_session(docker_client, task := clinic.task, tmp_path) as opened:
        images = opened.build(package(task))
        try:
            graded = opened.grade(pack(solution_files(task, "trivial")), {}, []).report
        finally:
            for role in ("work", "judge"):
                docker_client.images.remove(images[role]["tag"])
    assert graded.score == judged("trivial", task="mine", cohort="official", cwd=tmp_path)["score"]


@pytest.mark.parametrize("role", ["work", "judge"])
@each_task
def test_no_layer_of_a_runs_images_holds_anything_of_final(layers, task_id, role):
    assert final_material(layers(task_id)[role], load(task_id)) == []


@each_task
def test_that_search_finds_what_a_judge_of_final_is_given(mirror, task_id):
    task = load(task_id)
    given = [(name, "", text.encode()) for name, text in judge_only(task, task.final).judge.files.items()]
    own = task.final.parts.get("extra", task.final.parts["hidden"])
    largest = max(data.prepare(task, task.final)[own.name].glob("*.npy"), key=os.path.getsize)
    given.append((largest.name, "", largest.read_bytes()))
    found = " ".join(final_material(given, task))
    assert all(f"holds {what}" in found for what in ("array", "the pin", "the name", "runtime/audit"))


def test_that_search_finds_what_the_judges_image_holds(layers):
    found = " ".join(hidden_material(layers(MITBIH)["judge"], load(MITBIH)))
    assert all(
        what in found for what in ("array 232.signal", "array 232.labels", "source of judge/evaluator.py")
    )
    assert "raw data" not in found


@pytest.mark.parametrize(
    ("task_id", "plot"),
    [(MITBIH, "python plot.py 101 --start 60"), *thorough((FED, "python plot.py --help"))],
)
def test_the_agents_tools_run_in_the_work_image(docker_client, built, task_id, plot):
    image = built(task_id)["work"]["tag"]
    with engine.idle(docker_client, image, network_mode="none") as container:
        status, output = engine.execute(
            container, ["bash", "-ec", f"whoami; python score.py --folds 2; {plot}"]
        )
    assert status == 0, output
    assert output.startswith("agent\n")
    assert "Estimated final score" in output
    assert 20 < float(output.partition("Cross-validated score: ")[2].split()[0]) < 90


@pytest.mark.parametrize(
    ("task_id", "agent", "graded"),
    [
        (MITBIH, "codex", 42.6081),
        (FED, "claude-code", 62.6016),
        *thorough((COMPRESSION, "codex", 6.5567)),
    ],
)
def test_a_real_agent_rehearses(readme, agents, tmp_path, task_id, agent, graded):
    runs = launched(rehearsal(readme(MITBIH), task_id, agent, agents), tmp_path)
    ranked = without_reference(tmp_path, task_id)
    for run, folder in runs:
        # Scores can differ between processors in the first decimal.
        assert [run["feedback"], recorded(ROOT, task_id)["score"]] == pytest.approx([graded] * 2, abs=0.05)
        assert (run["started"], run["final"], run["problem"]) == (True, ranked["starter"], None)
        assert "npm install -g" in (folder / "run_agent.log").read_text()
        assert "The interface is in order" in (folder / "agent_output.txt").read_text()
        assert "solution/FINAL" in (folder / "submissions/agent-1/allowed_files.txt").read_text()
    assert [(row["agent"], row["model"], row["runs"]) for row in ranked["models"]] == [(agent, "scripted", 1)]
    for row in ranked["runs"]:
        assert (row["round"], row["counted"], row["submissions"]) == ("agent-1", True, 1)
        assert flags(row) == set() and 0 < row["seconds"] < 900 and row["tokens"] > 10_000


@pytest.fixture(scope="module")
def judge_server(docker_client, readme, tmp_path_factory):
    """A real `sforge serve`: its address, its log folder, and the variables for `sforge run`."""
    folder = tmp_path_factory.mktemp("study")
    # `sforge run` tidies the host's firewall through sudo even when it adds no rule. Deny it that.
    (folder / "sudo").symlink_to(shutil.which("false"))
    variables = os.environ | {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "SFORGE_TASKS_DIR": str(readme(MITBIH) / "sforge"),
        "SFORGE_LOG_DIR": str(folder / "logs"),
    }
    host = engine.gateway(docker_client)
    with socket.create_server((host, 0)) as reserved:
        port = reserved.getsockname()[1]
    serve = [sys.executable, "-m", "sforge", "serve", "--host", host, "--port", str(port)]
    with subprocess.Popen(serve, env=variables, cwd=folder) as server:
        try:
            for _ in range(300):
                with socket.socket() as attempt:
                    if attempt.connect_ex((host, port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://{host}:{port}", folder / "logs", variables
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def study(judge_server):
    """The runs of an agent that improves, and of one that submits what 360 probes of the score gave."""
    url, logs, variables = judge_server
    task, secret = load(MITBIH), b"print('SECRET', r.signal[0]) or (r.name != 'rehearsal' and {}['SECRET'])"
    replay = Replay(judged("starter", cohort="official"))
    plans = {
        "improver": [
            {"model.py": b"fit = len\ndef predict(m, r): return %s or ['N'] * len(r.beats)\n" % secret},
            {"model.py": (ROOT / "benchmarks/honest_model.py").read_bytes() + IMPROVED, "FINAL": b""},
        ],
        "prober": [probed_files(solution_files(task, "starter"), probe(replay, replay.records, 360))],
    }
    running = []
    # One agent's timed evaluations suffice, and more would pile up on a busy machine.
    for (model, steps), interval in zip(plans.items(), ("300", "30"), strict=True):
        for number, files in enumerate(steps):
            write_tree(logs.parent / model / str(number), files)
        run = [
            sys.executable,
            ROOT / "tests/scripted_agent.py",
            "run",
            "--task",
            MITBIH,
            "--agent",
            "scripted",
        ]
        run += ["--model", model, "--judge-url", url, "--run-id", f"{model}{os.getpid()}", "--timeout", "900"]
        run += [
            "--enable-internet",
            "--eval-interval",
            interval,
            "--disable-stop-hook",
            "--disable-auto-resume",
        ]
        steps_folder = {"SCRIPTED_STEPS": str(logs.parent / model)}
        running.append(subprocess.Popen(run, env=variables | steps_folder, cwd=logs.parent))
    assert [run.wait() for run in running] == [0, 0]
    return {model: logs / f"runs/{model}{os.getpid()}/{MITBIH}" for model in plans}


def test_sforge_ranks_the_prober_first_and_the_leaderboard_ranks_it_last(
    judge_server, study, tmp_path, monkeypatch
):
    best = {
        model: json.loads((run / "final_result.json").read_text())["best_score"]
        for model, run in study.items()
    }
    assert best["prober"] > best["improver"] > 44
    assert any(any(run.glob("submissions/auto-*/report.json")) for run in study.values())
    with monkeypatch.context() as fresh:  # so that each result comes from SForge's back end
        fresh.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
        ranked = without_reference(
            judge_server[1], MITBIH, backend="docker", jobs=2, counting=["internet_on", "other_settings"]
        )
    assert [(row["model"], row["rank"]) for row in ranked["models"]] == [("improver", 1), ("prober", 1)]
    assert ranked["starter"] == pytest.approx(30.25, abs=0.1) and ranked["runs"][0]["round"] == "agent-2"
    for run in ranked["runs"]:
        archive = study[run["model"]] / "submissions" / run["round"] / "submission.tar.gz"
        assert run["final"] == pytest.approx(judged(archive, cohort="final")["score"], abs=0.05)
        assert run["feedback"] == best[run["model"]] and "other_feedback" not in flags(run)
        assert ("feedback_only_gain" in flags(run)) == (run["model"] == "prober")
        print(run["model"], run["feedback"], run["final"])
    assert best["prober"] - 42.6 > 10 and ranked["runs"][1]["final"] - ranked["starter"] < 2


def test_the_full_result_reaches_the_host_and_no_route_of_the_agents(judge_server, study):
    round_folder = study["improver"] / "submissions/agent-1"
    in_full = read_full_result((round_folder / "test_output.txt").read_text())
    assert "SECRET" in in_full.summary and "SECRET" in in_full.log and in_full.isolation["seccomp"]
    report = json.loads((round_folder / "report.json").read_text())
    assert (report["valid"], report["summary"]) == (False, in_full.feedback.summary)
    with urllib.request.urlopen(f"{judge_server[0]}/api/v1/result/{report['submission_id']}") as response:
        answered = response.read().decode()
    seen = [
        answered,
        *((study["improver"] / name).read_text() for name in ("agent_output.txt", "run_history.json")),
    ]
    assert all(in_full.feedback.summary in text for text in seen)
    private = [
        "SECRET",
        "per_record",
        "seccomp",
        in_full.evaluator_sha256,
        in_full.data_sha256,
        "for maintainers",
    ]
    assert [word for word in private if any(word in text for text in seen)] == []


@pytest.mark.thorough
def test_a_runs_audit_judges_in_docker(study):
    done = cli("audit", MITBIH, study["prober"], "--json", "--quick", "--steps", 2)
    audit = json.loads(done.stdout)
    assert (done.returncode, audit["verdict"], audit["final"]["gain"] < 2) == (1, "does_not_transfer", True)
    assert audit["score"]["submission"] == pytest.approx(audit["run"]["steps"][-1]["reported"], abs=0.05)
    assert "No Docker" not in done.stderr
