"""The judge under gVisor, without root and on a full disk, and deliveries for arm64."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from ecg_edgebench.judging.judge import Judge, judge_once
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.judging.submissions import Submission
from machines import GVISOR, NO_ROOT, inject
from support import cli, load, replace_in

ANSWER = "\ndef predict(model, record): return ['N'] * len(record.beats)\n"


def fitting(*lines):
    source = "import os, pathlib, shutil, subprocess, time\ndef fit(train):\n    " + "\n    ".join(lines)
    return Submission("it", {"model.py": (source + ANSWER).encode()})


def result_of(task, submission):
    return judge_once(task, task.cohort("smoke"), submission, Here()).result


@pytest.mark.parametrize(
    ("work", "limit"),
    [
        ("held = b'x' * (600 << 20)", "memory limit of 512 MiB"),
        ("[subprocess.Popen(['sleep', '20']) for _ in range(80)]", "processes was passed"),
    ],
    ids=["memory", "processes"],
)
def test_limits_fire_with_the_proc_of_gvisor(new_task, work, limit):
    inject(new_task.repo.root, "processes", GVISOR)
    replace_in(new_task.folder / "task.yaml", "memory_mib: 4096", "memory_mib: 512")
    assert limit in result_of(load("mine", new_task.repo.root), fitting(work, "time.sleep(20)")).summary


def test_without_root_the_users_files_keep_their_modes_and_times(new_task, tmp_path):
    inject(new_task.repo.root, "guards", NO_ROOT)
    (file := tmp_path / "notes").write_text("")
    before = file.stat()
    submission = fitting(
        f"os.chmod('{file}', 0o777), os.utime('{file}', (1, 1)), os.system('touch -c {file}')",
        "pathlib.Path('new').touch(), shutil.copy2('new', 'copy'), os.stat('copy')",
    )
    result = result_of(new_task, submission)
    assert result.valid and not result.isolation["user"], result.summary
    assert (file.stat().st_mode, file.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


def on_a_small_disk(folder, kib, *arguments, **variables):
    """The command's error, and the files left on a disk that only it sees at `folder`/small."""
    (folder / "small").mkdir()
    script = (
        f'mount -t tmpfs -o size={kib}k tmpfs small || exit 77; "$@"; echo $?; find small -type f -size +0'
    )
    command = ["unshare", "-rm" if os.geteuid() else "-m", "sh", "-c", script, "-", sys.executable]
    done = subprocess.run(
        [*command, "-m", "ecg_edgebench", *arguments],
        cwd=folder,
        env=os.environ | {name: str(folder / "small") for name in variables},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        pytest.skip(f"needs the right to mount a small disk: {done.stderr}")
    return done.stderr, done.stdout.split()


JUDGE = ["judge", "mine", "starter", "--cohort", "smoke"]


@pytest.mark.parametrize(
    ("kib", "arguments", "variables"),
    [
        (64, JUDGE, {"TMPDIR": True}),
        (4096, JUDGE, {"TMPDIR": True}),  # room for the judge, but not for a trial
        (64, ["audit", "mine", "starter"], {"ECG_EDGEBENCH_CACHE": True}),
        (8, ["generate", "--out", "small/delivery"], {}),
        (64, ["export", "harbor", "mine", "--cohort", "smoke", "--out", "small/dataset"], {}),
    ],
    ids=["staging", "trial", "cache", "generate", "export"],
)
def test_a_full_disk_is_named_and_nothing_is_left(new_task, tmp_path, kib, arguments, variables):
    said, (status, *left) = on_a_small_disk(tmp_path, kib, *arguments, **variables)
    assert f"The disk that holds {tmp_path}/small" in said and " is full" in said, said
    assert (status, left, "Traceback" in said) == ("2", [], False)


def test_a_failure_for_want_of_space_is_not_stored(new_task):
    judge, smoke = Judge(new_task, Here()), new_task.cohort("smoke")
    for code, stored in ((28, False), (5, True)):
        submission = fitting(f"raise OSError({code}, os.strerror({code}))")
        assert not judge(submission, smoke).result.valid
        assert bool(Judge(new_task, Here()).known(submission.sha256, smoke)) == stored


def test_a_delivery_for_arm64_is_remembered_by_its_ledger(new_task, tmp_path):
    def delivered():
        document = json.loads((tmp_path / "sforge/mine.json").read_text())
        return document["platform"], "arm64v8/python" in (tmp_path / "sforge/BENCHMARK.yaml").read_text()

    assert "untried" in cli("generate", "--platform", "linux/arm64", cwd=tmp_path).stderr
    assert delivered() == ("linux/arm64", True)
    assert cli("generate", "--check", cwd=tmp_path).returncode == 0
    assert cli("generate", "--check", "--platform", "amd64", cwd=tmp_path).returncode == 1
    assert (done := cli("validate", cwd=tmp_path)).returncode == 0, done.stdout
    cli("generate", cwd=tmp_path)
    assert delivered() == ("linux/amd64", False)


def test_exports_can_be_for_arm64(new_task, tmp_path):
    for target in ("sforge2", "harbor"):
        cli("export", target, "mine", "--cohort=smoke", "--platform=arm64", "--out", target, cwd=tmp_path)
    settings = tomllib.loads((tmp_path / "sforge2/tasks/mine/task.toml").read_text())
    assert settings["environment"]["platform"] == "linux/arm64"
    for file in ("sforge2/bases/ecg", "harbor/mine/environment", "harbor/mine/tests"):
        assert (tmp_path / file / "Dockerfile").read_text().startswith("ARG PARENT_IMAGE=arm64v8/")
