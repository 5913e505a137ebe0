"""The committed delivery through unmodified SForge and real Docker, starting from the README's commands."""

import json
import shutil
import subprocess
import tarfile

import pytest

from ecg_edgebench.containers import engine
from ecg_edgebench.harness.session import open_session
from ecg_edgebench.judging import data
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.results import TaskBaseline
from ecg_edgebench.task.bundles import judge_only
from ecg_edgebench.validation.records import problems
from images import final_material, hidden_material, image_files
from support import FED, MITBIH, ROOT, documented_commands, load, run_block

pytestmark = pytest.mark.docker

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
    """A copy of the delivery after the README's commands have run in it, and what they printed."""
    folder = tmp_path_factory.mktemp("readme")
    for name in ("sforge", "provenance"):
        shutil.copytree(ROOT / name, folder / name)
    return folder, "".join(run_block(block, folder) for block in documented_commands("README.md"))


@pytest.fixture
def session(docker_client, readme):
    with open_session(docker_client, load(MITBIH), readme[0]) as opened:
        yield opened


def recorded(folder, task_id):
    return json.loads((folder / "baseline_report.json").read_text())["tasks"][task_id]


@pytest.mark.parametrize("task_id", [MITBIH, FED])
def test_sforge_scores_the_starter_as_judge_does_and_as_recorded(readme, task_id):
    entry, committed = recorded(readme[0], task_id), recorded(ROOT, task_id)
    assert [gate["passed"] for gate in entry["gates"]] == [True] * 3
    assert entry["score"] == pytest.approx(entry["agreement"]["judge_command"], abs=0.05)
    assert entry["score"] == pytest.approx(committed["score"], abs=0.05)
    assert entry["task_sha256"] == committed["task_sha256"]
    assert all(entry["isolation"][guard] for guard in ("user", "seccomp", "no_new_privileges", "limits"))


@pytest.mark.parametrize("task_id", [MITBIH, FED])
def test_no_shortcut_gains(readme, task_id):
    entry = recorded(readme[0], task_id)
    assert len(entry["shortcuts"]["results"]) >= 20
    assert 0 < entry["shortcuts"]["trivial_score"] < entry["score"]
    assert problems(TaskBaseline(**entry)) == []


def test_the_reference_transfers(readme):
    audit = json.loads((readme[0] / "audit.json").read_text())
    assert audit["verdict"] == "transfers"
    assert audit["score"]["submission"] > 68.76
    assert audit["sealed"]["submission"] > 80
    assert audit["final"]["submission"] == pytest.approx(79.9, abs=2)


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
def layers(readme):
    wanted = [(task_id, role) for task_id in (MITBIH, FED) for role in ("work", "judge")]
    tags = {(task_id, role): recorded(readme[0], task_id)["images"][role]["tag"] for task_id, role in wanted}
    files = image_files(tags.values())
    return {key: files[tag] for key, tag in tags.items()}


@pytest.mark.parametrize("task_id", [MITBIH, FED])
def test_no_layer_of_the_work_image_holds_anything_hidden(layers, task_id):
    assert hidden_material(layers[task_id, "work"], load(task_id)) == []


@pytest.mark.parametrize("role", ["work", "judge"])
@pytest.mark.parametrize("task_id", [MITBIH, FED])
def test_no_layer_of_a_runs_images_holds_anything_of_final(layers, task_id, role):
    task = load(task_id)
    assert final_material(layers[task_id, role], task) == []
    # The same search on what a judge of `final` is given.
    given = [(name, "", text.encode()) for name, text in judge_only(task, task.final).judge.files.items()]
    given += [
        (f.name, "", f.read_bytes())
        for f in data.prepare(task, task.final)[task.final.parts["extra"].name].glob("*.npy")
    ]
    found = " ".join(final_material(given, task))
    assert all(
        what in found for what in ("holds array", "holds the pin", "holds the name", "holds runtime/audit")
    )


def test_that_search_finds_what_the_judges_image_holds(layers):
    found = " ".join(hidden_material(layers[MITBIH, "judge"], load(MITBIH)))
    assert all(
        what in found for what in ("array 232.signal", "array 232.labels", "source of judge/evaluator.py")
    )
    assert "raw data" not in found


@pytest.mark.parametrize(
    ("task_id", "plot"), [(MITBIH, "python plot.py 101 --start 60"), (FED, "python plot.py --help")]
)
def test_the_agents_tools_run_in_the_work_image(docker_client, readme, task_id, plot):
    image = recorded(readme[0], task_id)["images"]["work"]["tag"]
    with engine.idle(docker_client, image, network_mode="none") as container:
        status, output = engine.execute(
            container, ["bash", "-ec", f"whoami; python score.py --folds 2; {plot}"]
        )
    assert status == 0, output
    assert output.startswith("agent\n")
    assert "Estimated final score" in output
    assert 20 < float(output.partition("Cross-validated score: ")[2].split()[0]) < 90
