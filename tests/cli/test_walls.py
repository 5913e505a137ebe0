"""The walls around workers and between them, without Docker: as root, without root, and where they fail."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ecg_edgebench.files import write_tree
from ecg_edgebench.judging.submissions import solution_files
from machines import LANDLOCK, command_on, inject
from support import COMPRESSION, FED, ROOT, copy_task, judged, load, replace_in, thorough, write_model

RAW = """
import os, time
import numpy as np
def encode(samples, info): return samples.tobytes()
def decode(data, info): return np.frombuffer(data, "<i2").reshape(info["shape"])
"""
NO_WALLS = """
Trial._files_of_their_own = lambda self: []
Trial.each_in_turn = Trial.each_apart
Worker._remove_files = lambda self: None
"""
NUMBERED_WORKERS = """
def _clean_environment(*given, own=_clean_environment, numbers=iter(range(99))):
    return own(*given) | {"NUMBER": str(next(numbers))}
"""


def run_on(machine, *arguments, cwd=ROOT):
    command = [*machine, sys.executable, "-m", "ecg_edgebench", *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def judge_on(machine, submission, *arguments, task=COMPRESSION, cwd=ROOT):
    return run_on(machine, "judge", task, submission, "--cohort", "smoke", *arguments, cwd=cwd)


def signalling(folder, way):
    task = load(COMPRESSION)
    model = f"import runner\nrunner.install(globals(), 'signalling:{way}', {{}})\n".encode()
    write_tree(folder, {"model.py": model, "trivial_model.py": solution_files(task, "trivial")["model.py"]})
    shutil.copy(ROOT / "task_repo/shortcuts/runner.py", folder)
    shutil.copy(task.folder / "shortcuts/signalling.py", folder)
    return folder


@pytest.mark.parametrize(
    ("way", "root"),
    [
        ("by_absent_names", False),
        *thorough(("by_absent_names", True), ("by_links", False)),
        *thorough(*((way, root) for way in ("by_access_times", "by_scheduling") for root in (True, False))),
    ],
)
def test_a_decoder_hears_another_worker_only_without_the_walls(tmp_path, way, root):
    def ratio():
        _, result = judge_on(command_on(root=root), signalling(tmp_path / "codec", way), cwd=tmp_path)
        return result["metrics"]["groups"]["resting_lossless"]

    copy_task(tmp_path, COMPRESSION)
    assert ratio() < 1
    inject(tmp_path / "task_repo", "trial", NO_WALLS)
    assert ratio() > 1


def test_a_decoder_finds_only_its_own_files_and_the_libraries_that_it_names(tmp_path):
    source = f"""
import pathlib
def decode(data, info, raw=decode):
    if info["kind"] == "resting" and not info["rms"]:
        import pywt
        unnamed = pathlib.Path(np.__path__[0]).with_name("mat" + "plotlib")
        paths = ["/proc", "/sys", "/etc", "/bin/sh", {str(tmp_path)!r}, unnamed]
        print("found", [path for path in paths if os.path.exists(path)], len(os.listdir(os.environ["HOME"])))
    return raw(data, info)
"""
    result = judged(write_model(tmp_path / "codec", RAW + source), task=COMPRESSION)
    assert set(result["log"].splitlines()) == {"found [] 1"}, result["summary"]


@pytest.mark.thorough
def test_every_library_for_solutions_works_in_a_decoder(tmp_path):
    source = """
def decode(data, info, raw=decode):
    if info["kind"] == "live" and not info["rms"] and not info["start"]:
        import jax, lightgbm, numba, optax, pywt, scipy.signal, sklearn.linear_model, threadpoolctl
        x, y = np.random.rand(50, 50), np.arange(50.0)
        numba.njit(lambda x, y: np.linalg.solve(x, y))(x, y), jax.jit(jax.numpy.dot)(x, y).block_until_ready()
        lightgbm.LGBMRegressor(verbose=-1).fit(x, y), sklearn.linear_model.Ridge().fit(x, y)
        assert threadpoolctl.threadpool_info()
    return raw(data, info)
"""
    result = judged(write_model(tmp_path / "codec", RAW + source), task=COMPRESSION)
    assert result["valid"], result["summary"]


def test_an_encoders_traceback_is_withheld_once_another_has_seen_hidden_samples(tmp_path):
    copy_task(tmp_path, COMPRESSION)
    inject(tmp_path / "task_repo", "worker", NUMBERED_WORKERS)
    source = "if os.environ['NUMBER'] == '2': raise OSError('SECRET')"
    result = judged(write_model(tmp_path / "codec", RAW + source), task=COMPRESSION, cwd=tmp_path)
    assert "SECRET" in result["summary"] and "SECRET" not in json.dumps(result["feedback"])


@pytest.mark.parametrize("command", ["judge", *thorough("compare", "audit")])
def test_a_submission_that_cannot_be_confined_runs_only_if_the_user_asks(new_task, tmp_path, command):
    machine, mine = command_on(root=False, lacking=(LANDLOCK,)), tmp_path / "mine.txt"
    starter = solution_files(new_task, "starter")["model.py"].decode()
    write_model(tmp_path / "entry", f"{starter}\nopen({str(mine)!r}, 'w').close()\n")
    status, refused = run_on(machine, command, "mine", "./entry", cwd=tmp_path)
    assert (status, mine.exists()) == (2, False)
    assert "could not apply landlock" in refused["error"] and "--unconfined" in refused["error"]
    assert run_on(machine, command, "mine", "starter", cwd=tmp_path)[0] == 0
    assert run_on(machine, command, "mine", "./entry", "--unconfined", cwd=tmp_path)[0] == 0 and mine.exists()
    assert run_on(machine, command, "mine", "./entry", cwd=tmp_path)[0] == 2  # nor is that result served


def test_a_machine_that_cannot_give_a_decoder_its_own_files_is_refused(tmp_path):
    status, refused = judge_on(command_on(lacking=("chroot",)), write_model(tmp_path / "codec", RAW))
    assert status == 2 and "could not apply own_files" in refused["error"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_without_landlock_cannot_keep_hospitals_apart_and_is_refused():
    starter = load(FED).solutions["starter"]
    status, refused = judge_on(command_on(lacking=(LANDLOCK,)), starter, task=FED)
    assert status == 2 and "could not apply apart" in refused["error"]


def test_without_root_a_folder_that_its_owner_may_not_list_is_removed_too(new_task, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    starter = solution_files(new_task, "starter")["model.py"].decode()
    write_model(tmp_path / "entry", f"{starter}\nimport os\nos.mkdir('a', 0o300), os.symlink('x', 'a/b')\n")
    assert judge_on(command_on(root=False), "./entry", task="mine", cwd=tmp_path)[0] == 0
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(("share", "valid"), [(0.9, True), (1.1, False)])
def test_a_worker_has_its_share_of_memory_however_briefly_it_takes_more(tmp_path, share, valid):
    replace_in(copy_task(tmp_path, COMPRESSION) / "task.yaml", "memory_mib: 6144", "memory_mib: 1024")
    source = f"""
def encode(samples, info):
    if not info["rms"] and info["kind"] != "live":  # these two run at the same time
        np.ones(int({share} * 512) << 20, np.uint8)
    return samples.tobytes()
"""
    result = judged(write_model(tmp_path / "codec", RAW + source), task=COMPRESSION, cwd=tmp_path)
    assert result["valid"] == valid and (valid or "memory limit of 512 MiB" in result["summary"])
