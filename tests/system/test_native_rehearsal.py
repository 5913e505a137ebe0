"""A real agent program compiles a codec in its container, and that entry reaches the board."""

import shutil

import pytest

from launching import board, flags, launched, rehearsal
from native_codec import BUILD, MODEL, SOURCE
from support import COMPRESSION, cli, copy_task, judged

pytestmark = [pytest.mark.docker, pytest.mark.thorough]


def test_a_codec_that_the_agent_compiles_is_graded_as_under_judge(base_image, agents, mirror, tmp_path):
    # Without the reference, which the board would judge too.
    shutil.rmtree(copy_task(tmp_path, COMPRESSION) / "reference")
    assert cli("generate", cwd=tmp_path).returncode == 0
    step = f"cat > codec.cpp <<'END'{SOURCE}END\ncat > solution/model.py <<'END'{MODEL}END\n{BUILD}"
    arguments = rehearsal(tmp_path, COMPRESSION, "codex", agents, "--rehearse-step", step)
    [(run, folder)] = launched(arguments, logs := tmp_path / "logs", cwd=tmp_path)
    entry = folder / "submissions/agent-1/submission.tar.gz"
    assert "solution/codec.so" in entry.with_name("allowed_files.txt").read_text()
    feedback, final = (
        judged(entry, task=COMPRESSION, cohort=name)["score"] for name in ("official", "final")
    )
    assert (run["feedback"], run["final"], run["problem"]) == (feedback, final, None) and final > 1.5
    [row] = board(logs, COMPRESSION, cwd=tmp_path)["runs"]
    assert (row["counted"], row["final"], flags(row)) == (True, final, set())
