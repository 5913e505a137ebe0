"""Codecs in native code: they run, and a crash or an unfit processor is blamed on the right party."""

import json
import shutil
import subprocess

import pytest

from native_codec import BUILD, MODEL, SOURCE
from support import COMPRESSION, ROOT, cli, copy_task, judged, load, write_model
from workspaces import workspace

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def built(folder, more="", command=BUILD, source=SOURCE):
    solution = write_model(folder / "solution", MODEL + more)
    (folder / "codec.cpp").write_text(source)
    subprocess.run(command.split(), cwd=folder, check=True)
    return solution


def test_a_codec_that_is_built_as_the_instructions_say_runs(tmp_path):
    assert BUILD in (ROOT / f"task_repo/tasks/{COMPRESSION}/TASK.md").read_text()
    result = judged(built(tmp_path), task=COMPRESSION)
    assert result["score"] > 1.5 and result["metrics"]["broke_a_bound"] == 0


@pytest.mark.parametrize(
    ("function", "verdict"),
    [("crash", "crashed with SIGSEGV"), ("illegal", "build it with -march=x86-64-v3")],
)
def test_a_crash_is_named_to_the_agent_and_charged_to_the_entry(tmp_path, function, verdict):
    result = judged(built(tmp_path, f"def encode(samples, info): native.{function}()"), task=COMPRESSION)
    assert verdict in result["feedback"]["summary"] and result["cause"] == "ended"


def test_a_processor_below_the_stated_level_is_the_judges_fault(tmp_path):
    copy_task(tmp_path, COMPRESSION)
    runtime = shutil.copytree(ROOT / "task_repo/runtime", tmp_path / "task_repo/runtime")
    with (runtime / "running/native.py").open("a") as source:
        source.write("\n_features = lambda own=_features: set(own()) - {'avx2'}\n")
    done = cli("judge", COMPRESSION, built(tmp_path), "--cohort", "smoke", "--json", cwd=tmp_path)
    assert done.returncode == 2 and "this processor lacks avx2" in json.loads(done.stdout)["error"]


def test_the_local_scorer_warns_of_a_library_for_a_newer_processor(tmp_path):
    python = workspace(load(COMPRESSION), tmp_path / "work")
    unused = SOURCE + 'extern "C" void halve(float* x) { for (int at = 0; at < 64; at++) x[at] /= 2; }'
    said = {
        level: python(
            "score.py",
            built(tmp_path, command=BUILD.replace("v3", level), source=unused),
            "--check",
            "--group",
            "live_10uV",
        ).stdout
        for level in ("v3", "v4")
    }
    assert "codec.so uses AVX-512" in said["v4"]
    assert "AVX-512" not in said["v3"] and "in order" in said["v3"]
