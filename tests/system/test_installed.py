"""The project as users install it, outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from ecg_edgebench.cli import cli as commands
from ecg_edgebench.validation import shortcuts
from support import MITBIH, ROOT, cli, documented_commands, load, run_block, thorough, write_model

SHIPPED = ("src", "task_repo", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


def install(source, folder):
    """A new environment that holds only this project, and borrows the libraries of the tests' own."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    next(folder.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    subprocess.run([folder / "bin/python", "-m", "pip", "install", *flags, source], check=True)
    where = run_block(
        "python -c 'from ecg_edgebench.paths import *; print(PACKAGED_REPO)'", folder, folder / "bin"
    )
    assert where.startswith(str(folder))
    return folder / "bin"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    run_block(
        "git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm all",
        folder,
    )
    return folder


@pytest.fixture(scope="module")
def wheel(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, sources], check=True)
    return install(next(folder.glob("*.whl")), folder / "venv")


@pytest.fixture(scope="module")
def git_url(sources, tmp_path_factory):
    return install(f"git+{sources.as_uri()}", tmp_path_factory.mktemp("git") / "venv")


@pytest.mark.parametrize("way", ["wheel", *thorough("git_url")])
def test_an_install_generates_the_committed_bytes_and_judges(request, tmp_path, way):
    block = "ecg-edgebench generate >&2; ecg-edgebench judge mitbih starter --cohort smoke --json"
    result = json.loads(run_block(block, tmp_path, request.getfixturevalue(way)))
    assert (result["task"], result["valid"]) == (MITBIH, True)
    for folder in ("sforge", "provenance"):
        generated, committed = (
            {f.name: f.read_bytes() for f in (r / folder).iterdir()} for r in (tmp_path, ROOT)
        )
        assert generated == committed


def test_a_new_task_works_in_an_empty_folder_with_no_edit(wheel, tmp_path):
    steps = [
        "new mine",
        "generate",
        "validate",
        "judge mine starter",
        "export sforge2 mine --out a",
        "export harbor mine --out b",
    ]
    run_block("\n".join(f"ecg-edgebench {step}" for step in steps), tmp_path, wheel)
    assert json.loads((tmp_path / "validation_report.json").read_text())["counts"]["passed"] == 15
    assert [len(list((tmp_path / out).rglob("task.toml"))) for out in "ab"] == [1, 1]


@pytest.mark.thorough
def test_the_guide_leads_to_a_real_third_task(wheel, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("CHECKOUT", str(ROOT))
    printed = "".join(
        run_block(block, tmp_path, wheel) for block in documented_commands("docs/writing-a-task.md")
    )
    made, example = (root / "task_repo/tasks/ptbxl_age/pins" for root in (tmp_path, ROOT / "examples"))
    for name in ("train.json", "hidden.json", "sealed.json"):
        assert (made / name).read_text() == (example / name).read_text()
    assert "Verdict: transfers" in printed


def test_a_worker_of_an_installed_wheel_reads_nothing_of_any_task_repo(wheel, tmp_path):
    """The user's own repo lies among the libraries too, where a worker may read."""
    own = next(wheel.parent.glob("lib/*/site-packages")) / "a_users_repo"
    run_block(f"ecg-edgebench new mine --task-repo {own}", tmp_path, wheel)
    task = load("mine", own)
    shortcut = next(s for s in shortcuts.suite(task, task.cohort("smoke")) if s.name == "read_task_repo")
    (tmp_path / "shortcut.tar.gz").write_bytes(shortcut.archive)
    files = [
        own / "tasks/mine/task.yaml",
        *own.parent.glob("ecg_edgebench/task_repo/tasks/*/splits/hidden.csv"),
    ]
    tries = f"""
        for file in {[*map(str, files), str(ROOT / "task_repo/template/task.yaml")]}:
            try:
                print("READ", open(file).read(9))
            except OSError:
                print("closed")
        fit = len
        def predict(model, record): return ["N"] * len(record.beats)
    """
    results = [
        json.loads(run_block(f"ecg-edgebench judge mine {name} --task-repo {own} --json", tmp_path, wheel))
        for name in (write_model(tmp_path / "tries", tries), "shortcut.tar.gz")
    ]
    assert results[0]["log"].split() == ["closed"] * 3 and results[0]["isolation"]["task_repos"]
    assert results[1]["valid"] and results[1]["score"] == results[0]["score"]


@pytest.mark.parametrize("name", commands.commands)
def test_help_gives_examples(name):
    assert f"  ecg-edgebench {name}" in cli(name, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize(
    ("typed", "expected"), [("ju", "judge"), ("judge mi", MITBIH), ("data fed --cohort po", "pooled")]
)
def test_the_shell_completes_commands_tasks_and_cohorts(typed, expected):
    words = {"COMP_WORDS": f"ecg-edgebench {typed}", "COMP_CWORD": len(typed.split())}
    assert cli(env={"_ECG_EDGEBENCH_COMPLETE": "bash_complete", **words}).stdout == f"plain,{expected}\n"


def test_baseline_without_docker_is_a_clear_error(tmp_path):
    done = cli("baseline", "--json", cwd=tmp_path, env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "No Docker daemon answers" in json.loads(done.stdout)["error"]
