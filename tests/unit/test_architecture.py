"""The rules on who may import what."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ecg_edgebench import processes, shared
from ecg_edgebench.cli import diagnosis
from ecg_edgebench.judging import output
from ecg_edgebench.paths import MIRROR_VARIABLE, Repo
from ecg_edgebench.task import benchmark
from runtime.judge import emitters
from runtime.running import lifeline, scratch
from runtime.sources import mirrors
from support import ROOT

HOST, REPO = ROOT / "src/ecg_edgebench", ROOT / "task_repo"
LAYERS = ["runtime", "kits", "public", "judge"]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*(node.module or "").split("."), alias.name] for alias in node.names)


def shipped_code():
    """Each file, with the folders that it has in an image."""
    roots = [REPO, *REPO.glob("template*"), *REPO.glob("tasks/*"), *ROOT.glob("examples/task_repo/tasks/*")]
    return [
        (f, f.relative_to(root).parts[:-1])
        for root in roots
        for layer in LAYERS
        for f in root.glob(f"{layer}/**/*.py")
    ]


def test_the_host_keeps_the_import_contracts_of_pyproject():
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "4 kept" in done.stdout) == (0, True), done.stdout


def test_the_host_imports_no_task_and_of_the_runtime_only_what_it_shares():
    for file in HOST.rglob("*.py"):
        assert file.name == "shared.py" or not {name[0] for name in imports(file)} & set(LAYERS), file
    loads_all = (
        "from ecg_edgebench import shared as s; [print(getattr(s, name).__file__) for name in s.MODULES]"
    )
    done = subprocess.run([sys.executable, "-I", "-c", loads_all], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [
        f"{REPO}/runtime/{path.replace('.', '/')}.py" for path in shared.MODULES.values()
    ]


@pytest.mark.parametrize(
    ("folder", "needs"),
    [
        ("sources", set()),
        ("reading", set()),
        ("confinement", set()),
        ("scores", set()),
        ("preparing", {"sources", "reading"}),
        ("running", {"confinement"}),
        ("local", {"running", "scores"}),
        ("judge", {"confinement", "running", "scores"}),
    ],
)
def test_a_folder_of_the_runtime_imports_only_the_folders_that_it_needs(folder, needs):
    folders = {path.name for path in (REPO / "runtime").glob("[!_]*/")}
    named = {
        name[1]
        for file in (REPO / "runtime" / folder).glob("*.py")
        for name in imports(file)
        if name[0] == "runtime"
    }
    assert named & folders - {folder} == needs


def test_imports_go_from_judge_to_public_to_kits_to_runtime():
    assert len(shipped_code()) > 30
    for file, folders in shipped_code():
        for name in imports(file):
            assert name[0] not in ("ecg_edgebench", "model"), file
            if name[0] in LAYERS:
                assert LAYERS.index(name[0]) <= LAYERS.index(folders[0]), file
                assert all(private in folders for private in ("judge", "audit") if private in name), file


def test_host_and_runtime_agree_on_their_names():
    assert (processes.LIFELINE_VARIABLE, diagnosis.LEAST_TEMPORARY_MIB << 20) == (
        lifeline.VARIABLE,
        scratch.LEAST_ROOM,
    )
    assert output.FULL_RESULT == emitters.FULL_RESULT
    assert MIRROR_VARIABLE == mirrors.MIRROR_VARIABLE


def test_solutions_get_the_same_libraries_here_and_in_the_images():
    libraries = benchmark.solution_libraries(Repo(REPO))
    assert (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["solve"]
        == libraries
    )
    for lock in (benchmark.locked_requirements(Repo(REPO)), (ROOT / "requirements.lock").read_text()):
        assert [library for library in libraries if f"\n{library.lower()} " not in lock] == []
