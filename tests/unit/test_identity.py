"""A judge's identity follows what can move a score, and a workspace holds what its tools use."""

import re
import shutil

import pytest

from ecg_edgebench.judging.result_cache import ResultCache
from ecg_edgebench.judging.runners import Here
from ecg_edgebench.task import bundles, identity, imports, sources
from support import MITBIH, ROOT, SHIPPED, copy_task, load, replace_in

TASK = f"tasks/{MITBIH}"


@pytest.fixture
def repo(tmp_path):
    copy_task(tmp_path)
    for name in ("runtime", "kits"):
        shutil.copytree(
            ROOT / "task_repo" / name,
            tmp_path / "task_repo" / name,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    return tmp_path / "task_repo"


def names(repo):
    """The judge's identity, and the file under which a result is stored."""
    task = load(MITBIH, repo)
    cohort = task.cohort("final")
    return identity.of_judge(task, cohort, sources.all_code(task)), ResultCache(task, cohort, Here())._file(
        "", 0
    )


def test_a_comment_or_docstring_anywhere_leaves_every_stored_result_valid(repo):
    before, files = names(repo), list(repo.rglob("*.py"))
    for file in files:
        reworded = re.sub(
            r'(?m)^( *)"""(?=[A-Z])', r'\1# Why.\n\n\1"""In other words:\n\n\1', file.read_text()
        )
        file.write_text(f"# a comment\n{reworded}\n\n# another\n")
    replace_in(repo / TASK / "task.yaml", "limits:", "# a comment\nlimits:")
    assert sum("In other words" in file.read_text() for file in files) > 90
    assert names(repo) == before


def test_code_that_moves_no_score_leaves_every_stored_result_valid(repo):
    before = names(repo)
    replace_in(repo / "runtime/sources/downloads.py", "PATIENCE_SECONDS = 120", "PATIENCE_SECONDS = 12")
    assert names(repo) == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (f"{TASK}/task.yaml", "seconds: 1500", "seconds: 15"),
        (f"{TASK}/task.yaml", "metric: f1_macro", "metric: f1_micro"),
        (f"{TASK}/task.yaml", "window: [90, 162]", "window: [90, 160]"),
        (f"{TASK}/judge/evaluator.py", '"train"', '"public"'),
        ("kits/beats/conditions.py", "QRS_SECONDS = 0.05", "QRS_SECONDS = 0.1"),
        ("runtime/fitting.py", "train, self._train = self._train, []", "train = self._train[1:]"),
        ("runtime/settings.py", "distinct_subjects(records)", "range(len(records))"),
        ("kits/beats/conditions.py", 'f"lead{lead + 1}"', 'f"lead {lead + 1}"'),
        ("runtime/scores/conditions.py", "SNR_DB = 6", "SNR_DB = 0"),
    ],
)
def test_a_change_that_can_move_a_score_gives_another_judge(repo, file, old, new):
    before = names(repo)
    replace_in(repo / file, old, new)
    assert [mine != theirs for mine, theirs in zip(names(repo), before, strict=True)] == [True, True]


def test_other_data_or_other_guards_have_results_judged_again(repo):
    before, digest = names(repo), load(MITBIH).parts["svdb"].pin.sha256
    replace_in(repo / TASK / "pins/svdb.json", digest, digest[::-1])
    other_data = names(repo)
    replace_in(repo / "runtime/confinement/guards.py", "1 << 30", "1 << 20")
    assert len({before[1], other_data[1], names(repo)[1]}) == 3 and names(repo)[0] == before[0]


def test_imports_are_followed_by_any_path_but_not_from_prose_or_for_types():
    files = dict.fromkeys(("runtime/__init__.py", "runtime/running/trial.py", "public/__init__.py"), "")
    files |= {f"public/{name}.py": "" for name in ("near", "named", "talked_of", "typed")}
    files["public/tool.py"] = """
"See public/talked_of.py"
from . import near
from runtime.running.trial import Trial
if TYPE_CHECKING:
    import public.typed
resolve("public.named:function")
"""
    assert files.keys() - imports.reachable(files, ["public.tool:main"]) == {
        "public/talked_of.py",
        "public/typed.py",
    }


@pytest.mark.parametrize("task_id", SHIPPED)
def test_a_workspace_keeps_no_downloader_reader_or_builder(task_id):
    work = bundles.package(load(task_id)).work
    folders = {
        name.split("/")[1] for name in work.kept if name.startswith("runtime/") and name.count("/") > 1
    }
    assert folders == {"confinement", "local", "running", "scores"}
    assert "runtime/sources/downloads.py" in work.only_to_build
