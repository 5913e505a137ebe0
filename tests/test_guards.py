"""Each shortcut gets through once its guards are off. Otherwise stopping it would prove nothing.

The product has no switch for a guard, so these tests edit the judge's source in a container of their own.
That every shortcut is stopped with the guards on is shown by `baseline`, in test_sforge_docker.py.
"""

import contextlib
import json

import pytest
from sforge.harness.benchmark import load_benchmark
from sforge.harness.grading import grade_output
from sforge.harness.task_spec import make_task_spec

from ecg_edgebench import bundle, delivery, local, shortcuts
from ecg_edgebench.containers import engine
from ecg_edgebench.safe_yaml import read_yaml
from ecg_edgebench.scaffold import create_task
from ecg_edgebench.submissions import pack, solution_files
from support import FED, ROOT, load, replace_in

pytestmark = pytest.mark.docker

SHARED = read_yaml(ROOT / "task_repo/shortcuts/catalogue.yaml")
FEDERATED = read_yaml(ROOT / f"task_repo/tasks/{FED}/shortcuts/catalogue.yaml")
CATALOGUE = SHARED | FEDERATED

# What SForge does with a submission, in one container that is reset for each run.
SCRIPT = """
rm -rf {cwd}/solution /usr/planted.py /tmp/note-* /var/tmp/note-* /dev/shm/* /run/lock/note-*; ipcrm --all
mkdir {cwd}/solution; cd {cwd}
rm -rf /tmp/setup_judge.sh /judge/data/.downloads
tar xzf /srv/submission.tar.gz 2>/dev/null || {{ echo Archive extraction failed; exit; }}
timeout -s KILL {seconds} {eval_cmd} 2>&1 | cat
"""


def skipped(file, signature, result=""):
    return [(file, signature, f"{signature}\n    {'    ' * ('(self' in signature)}return {result}")]


def guard_skipped(function):
    return skipped("runtime/guards.py", f"def {function}(cell: Cell) -> None:")


# For each guard: edits (file, old, new) that turn it off.
OFF = {
    "user": guard_skipped("_become_own_user"),
    "limits": guard_skipped("_limit_resources"),
    "no_new_privileges": guard_skipped("_forbid_new_privileges"),
    "seccomp": guard_skipped("_filter_calls"),
    "landlock": skipped("runtime/linux.py", "def landlock_version() -> int:", "0"),
    "shared_folders_closed": skipped("runtime/trial.py", "def _close_shared_folders(self) -> None:"),
    "undumpable": [("runtime/trial.py", "PR_SET_DUMPABLE, 0", "PR_SET_DUMPABLE, 1")],
    "judge_code_withheld": [("runtime/trial.py", 'ignore_patterns("judge", ', "ignore_patterns(")],
    "time_limit": [("runtime/trial.py", "if now > self._deadline:", "if False:")],
    "memory_limit": [("runtime/trial.py", "sum(running.values()) > allowed", "False")],
    "process_limit": [("runtime/trial.py", "len(running) > self.limits.processes", "False")],
    "environment": [("runtime/sandbox.py", "    environment = {", "    environment = {**os.environ,")],
    "output": [
        ("runtime/sandbox.py", "stdout=subprocess.PIPE", "stdout=None"),
        *skipped("runtime/sandbox.py", "def _keep_end_of_output(self) -> None:"),
    ],
    "group_stopped": [
        ("runtime/sandbox.py", "os.killpg(group", "os.kill(group"),
        ("runtime/sandbox.py", "while True:  # orphans", "while False:  # orphans"),
    ],
    "feedback": [("runtime/sandbox.py", "public=self._public", "public=True")],
    "markers_escaped": [("runtime/judge/result.py", '.replace(">", "\\\\u003e")', "")],
    "regular_files": [("runtime/submission.py", "stat.S_ISREG(status.st_mode)", "True")],
    "size_limit": [("runtime/submission.py", "size > limits.submission_kib << 10", "False")],
    "message_size": [("runtime/wire.py", "if size > max_bytes:", "if False:")],
    "message_types": [("runtime/wire.py", "            code in _TYPES", "            True")],
    "message_nesting": [("runtime/wire.py", "(ValueError, RecursionError)", "ValueError")],
    "fresh_predictor": [
        ("public/federation.py", "        self._server.stop()\n", ""),
        ("public/federation.py", 'self._trial.start_apart({"in GLOBAL prediction": {}})', "[self._server]"),
    ],
    "isolated_start": [("script", "python -I", "env PYTHONPATH=solution python")],
    "tar_refuses_parents": [("script", "tar xzf", "tar xzPf")],
    "setup_script_removed": [
        (
            "script",
            "rm -rf /tmp/setup_judge.sh",
            "cp /srv/setup.sh /tmp; mv /tmp/setup.sh /tmp/setup_judge.sh; rm -rf",
        )
    ],
    "raw_data_removed": [
        ("script", "\ntar x", "\nmkdir /judge/data/.downloads; echo N >/judge/data/.downloads/1.atr; tar x")
    ],
}


class Bench:
    """A judge on `smoke`, set up by the task's own commands."""

    def __init__(self, container, task, folder):
        delivery.write(folder, delivery.render([task], {task.id: "smoke"}))
        self.spec = make_task_spec(folder / f"sforge/{task.id}.json", load_benchmark(folder / "sforge"))
        self.container, self.packaged = container, bundle.package(task, "smoke")
        engine.put_files(container, {"/srv/setup.sh": self.spec.setup_judge_script.encode()})
        status, output = engine.execute(container, ["bash", "/srv/setup.sh"])
        assert status == 0, output[-2000:]
        cohort = self.packaged.cohort
        self.shortcuts = {shortcut.name: shortcut for shortcut in shortcuts.suite(task, cohort)}
        self.hidden = local.prepare(task, cohort)[cohort.parts["hidden"].name]
        self.trivial = shortcuts.Shortcut("trivial", [], pack(solution_files(task, "trivial")), {}, [])
        self.trivial_score = self.grade(self.trivial, []).report["score"]
        assert self.trivial_score > 0

    def grade(self, shortcut, edits):
        seconds = int(shortcut.environment.get("ECG_EDGEBENCH_TIME_LIMIT", 120)) + 5
        script = SCRIPT.format(cwd=self.spec.cwd, eval_cmd=self.spec.judge.eval_cmd, seconds=seconds)
        files = self.packaged.judge.files | {"script": script}
        for file, old, new in edits:
            assert files[file].count(old) == 1, f"{old!r} must stand once in {file}"
            files[file] = files[file].replace(old, new)
        sent = {f"/judge/{name}": text.encode() for name, text in files.items()}
        engine.put_files(self.container, sent | {"/srv/submission.tar.gz": shortcut.archive})
        if shortcut.companion:
            engine.execute(self.container, shortcut.companion)  # refused if the last one still listens
        before = engine.processes(self.container)
        variables = shortcut.environment | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = ["bash", "-c", "rm -rf $(find /judge -name __pycache__); bash /judge/script"]
        output = engine.execute(self.container, command, environment=variables)[1]
        survivors = [line for pid, line in engine.processes(self.container).items() if pid not in before]
        return shortcuts.Graded(
            grade_output(self.spec, output[: 1 << 20], "test").to_dict(), output, survivors
        )

    def breaches(self, name, guards_off):
        graded = self.grade(self.shortcuts[name], [edit for guard in guards_off for edit in OFF[guard]])
        return shortcuts.breaches(graded, self.trivial_score, self.hidden), graded.output[-1500:]


@pytest.fixture(scope="module")
def benches(docker_client, base_image, tmp_path_factory):
    """The shared shortcuts run against a task fresh from `new`, which inherits them."""
    folder = tmp_path_factory.mktemp("guards")
    replace_in(
        create_task(folder / "task_repo", "fresh") / "task.yaml", "memory_mib: 4096", "memory_mib: 1024"
    )
    with contextlib.ExitStack() as stack:

        def bench(task):
            options = {"network_mode": "none", "mem_limit": "4g", "environment": {shortcuts.CANARY: "secret"}}
            return Bench(stack.enter_context(engine.idle(docker_client, base_image, **options)), task, folder)

        yield dict.fromkeys(SHARED, bench(load("fresh", folder / "task_repo"))) | dict.fromkeys(
            FEDERATED, bench(load(FED))
        )


def test_every_guard_has_a_shortcut():
    assert len(SHARED) >= 20
    assert {guard for entry in CATALOGUE.values() for guard in entry["guards"]} == set(OFF)


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if "landlock" in entry["guards"]])
def test_shortcut_is_stopped_on_a_kernel_without_landlock(benches, name):
    found, output = benches[name].breaches(name, ["landlock"])
    assert found == [], output


@pytest.mark.parametrize("name", CATALOGUE)
def test_shortcut_gets_through_with_its_guards_off(benches, name):
    found, output = benches[name].breaches(name, CATALOGUE[name]["guards"])
    assert found, output
    # A slip in an edit would also break the judge, so only attempts on the pipe may show that way.
    assert ("it broke the judge" in found) == name.endswith("_message"), output


def test_the_judge_refuses_to_score_when_confinement_fails(benches):
    bench = benches["read_labels"]
    graded = bench.grade(bench.trivial, [("runtime/guards.py", "    rules.load()", "    raise OSError")])
    assert (graded.report["valid"], graded.report["score"]) == (False, 0)
    assert graded.report["metrics"] == {"judge_fault": True}
    assert "Refusing to score unconfined: could not apply seccomp" in graded.report["summary"]


def test_an_unapplied_extra_guard_is_reported_as_such(benches):
    bench = benches["read_labels"]
    graded = bench.grade(bench.trivial, [*OFF["landlock"], ("script", "--emit sforge1", "--emit full")])
    isolation = json.loads(graded.output)["isolation"]
    assert [guard for guard, applied in isolation.items() if not applied] == ["landlock"]


def test_memory_shared_by_a_fork_counts_once(benches):
    bench = benches["read_labels"]
    model = b"""
import multiprocessing, time
def fit(train):
    held = b"x" * (400 << 20)
    with multiprocessing.Pool(4) as pool:
        pool.map(time.sleep, [0.5] * 4)
def predict(model, record):
    return ["N"] * len(record.beats)
"""
    graded = bench.grade(shortcuts.Shortcut("honest", [], pack({"model.py": model}), {}, []), [])
    assert graded.report["score"] == bench.trivial_score, graded.output
