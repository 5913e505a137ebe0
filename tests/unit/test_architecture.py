"""The rules on who may import what."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from ecg_edgebench import processes, results, shared
from ecg_edgebench.cli import diagnosis
from ecg_edgebench.containers import mirror
from ecg_edgebench.judging import output
from ecg_edgebench.paths import MIRROR_VARIABLE, Repo
from ecg_edgebench.schema import Stored
from ecg_edgebench.task import benchmark
from runtime import fetch, lifeline, trial
from runtime.judge import emitters
from support import ROOT

HOST, REPO = ROOT / "src/ecg_edgebench", ROOT / "task_repo"
LAYERS = ["runtime", "kits", "public", "judge"]


def imports(file, relative=True):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (relative or not node.level):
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
    assert (done.returncode, "3 kept" in done.stdout) == (0, True), done.stdout


def test_the_architecture_page_lists_the_hosts_levels_and_the_runtimes_modules():
    page = (ROOT / "docs/architecture.md").read_text()
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0][
        "layers"
    ]
    rows = re.findall(r"^\| (\d+) \| `(\w+)", page, re.MULTILINE)
    levels = {name: level for level, layer in enumerate(reversed(layers), 1) for name in layer.split(" | ")}
    assert {name: int(level) for level, name in rows} == levels
    modules = {
        path.stem for path in (REPO / "runtime").glob("[!_]*") if path.is_dir() or path.suffix == ".py"
    }
    assert [name for name in modules if not re.search(f"`{name}/?`", page)] == []


def test_the_host_imports_no_task_and_of_the_runtime_only_what_it_shares():
    for file in HOST.rglob("*.py"):
        assert file.name == "shared.py" or not {name[0] for name in imports(file)} & set(LAYERS), file
    for module in shared.__all__:
        for name in imports(REPO / f"runtime/{module}.py", relative=False):
            assert name[0] not in LAYERS, module
        assert Path(getattr(shared, module).__file__) == REPO / f"runtime/{module}.py"


def test_only_the_command_line_chooses_a_runner():
    for file in (HOST / "analysis").glob("*.py"):
        assert not any("runners" in name for name in imports(file)), file


def test_the_hosts_documents_have_models_and_their_fields_are_described():
    assert [file.name for file in HOST.rglob("*.py") if "dict[str, Any]" in file.read_text()] == []
    for model in vars(results).values():
        if isinstance(model, type) and issubclass(model, Stored):
            assert [name for name, field in model.model_fields.items() if not field.description] == [], model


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
    assert importers == {"solution.py", "settings.py"}  # settings.py resolves names from task.yaml


def test_shared_code_names_no_task():
    general = [
        *HOST.rglob("*.py"),
        *HOST.rglob("*.html"),
        *(file for name in ("runtime", "kits", "shortcuts") for file in (REPO / name).rglob("*.py")),
    ]
    for task in Repo(REPO).task_folders():
        assert [file for file in general if task.name in file.read_text()] == []
    host = "".join(file.read_text() for file in general if file.is_relative_to(HOST))
    assert re.findall("per_record|per_label|confusion|mi_f1", host) == []


def test_host_and_runtime_agree_on_their_names():
    assert (processes.LIFELINE_VARIABLE, diagnosis.LEAST_TEMPORARY_MIB << 20) == (
        lifeline.VARIABLE,
        trial.LEAST_ROOM,
    )
    assert output.FULL_RESULT == emitters.FULL_RESULT
    assert (mirror.HOST, MIRROR_VARIABLE) == (fetch.MIRROR_HOST, fetch.MIRROR_VARIABLE)


def test_solutions_get_the_same_libraries_here_and_in_the_images():
    libraries = benchmark.solution_libraries(Repo(REPO))
    assert (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["solve"]
        == libraries
    )
    for lock in (benchmark.locked_requirements(Repo(REPO)), (ROOT / "requirements.lock").read_text()):
        assert [library for library in libraries if f"\n{library.lower()} " not in lock] == []
