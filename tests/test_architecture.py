"""The rules on who may import what."""

import ast
import tomllib

from ecg_edgebench import base
from ecg_edgebench.containers import mirror
from ecg_edgebench.paths import MIRROR_VARIABLE, Repo
from runtime import fetch
from support import ROOT

HOST, REPO = ROOT / "src/ecg_edgebench", ROOT / "task_repo"
LAYERS = ["runtime", "kits", "public", "judge"]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def shipped_code():
    """Each file, with the folders that it has in an image."""
    roots = [REPO, REPO / "template", *REPO.glob("tasks/*")]
    return [
        (f, f.relative_to(root).parts[:-1])
        for root in roots
        for layer in LAYERS
        for f in root.glob(f"{layer}/**/*.py")
    ]


def test_the_host_reads_tasks_as_data_and_only_harness_imports_sforge():
    for file in HOST.rglob("*.py"):
        names = {name[0] for name in imports(file)}
        assert not names & set(LAYERS), file
        assert "sforge" not in names or file.parent.name == "harness", file


def test_imports_go_from_judge_to_public_to_kits_to_runtime():
    assert len(shipped_code()) > 30
    for file, folders in shipped_code():
        for name in imports(file):
            assert name[0] not in ("ecg_edgebench", "model"), file
            if name[0] in LAYERS:
                assert LAYERS.index(name[0]) <= LAYERS.index(folders[0]), file
                assert all(private in folders for private in ("judge", "audit") if private in name), file


def test_only_the_worker_imports_a_submission():
    importers = {file.name for file, _ in shipped_code() if "import_module(" in file.read_text()}
    assert importers == {"worker.py", "settings.py"}  # settings.py resolves names from task.yaml


def test_shared_code_names_no_task():
    shared = [
        *HOST.rglob("*.py"),
        *(file for name in ("runtime", "kits", "shortcuts") for file in (REPO / name).rglob("*.py")),
    ]
    for task in Repo(REPO).task_folders():
        assert [file for file in shared if task.name in file.read_text()] == []


def test_host_and_runtime_agree_on_the_mirrors_names():
    assert (mirror.HOST, MIRROR_VARIABLE) == (fetch.MIRROR_HOST, fetch.MIRROR_VARIABLE)


def test_solutions_get_the_same_libraries_here_and_in_the_images():
    libraries = base.solution_libraries(Repo(REPO))
    assert (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["solve"]
        == libraries
    )
    for lock in (base.locked_requirements(Repo(REPO)), (ROOT / "requirements.lock").read_text()):
        assert [library for library in libraries if f"\n{library.lower()} " not in lock] == []
