"""Each shortcut gets through once its guards are off. Otherwise stopping it would prove nothing.

The product has no switch for a guard, so these tests rebind its functions in a container of their own.
That every shortcut is stopped with the guards on is shown by `baseline`, in test_sforge_docker.py.
"""

import contextlib
import json
import textwrap

import pytest
from sforge.harness.benchmark import load_benchmark
from sforge.harness.grading import grade_output
from sforge.harness.task_spec import make_task_spec

from ecg_edgebench.containers import engine
from ecg_edgebench.delivery import generated
from ecg_edgebench.harness.session import Graded, Report
from ecg_edgebench.judging import data
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.task import bundles
from ecg_edgebench.task.safe_yaml import read_yaml
from ecg_edgebench.task.scaffold import create_task
from ecg_edgebench.validation import shortcuts
from machines import NO_SECCOMP
from support import COMPRESSION, FED, ROOT, load, replace_in, thorough

pytestmark = pytest.mark.docker

SHARED = read_yaml(ROOT / "task_repo/shortcuts/catalogue.yaml")
FEDERATED = read_yaml(ROOT / f"task_repo/tasks/{FED}/shortcuts/catalogue.yaml")
CODECS = read_yaml(ROOT / f"task_repo/tasks/{COMPRESSION}/shortcuts/catalogue.yaml")
CATALOGUE = SHARED | FEDERATED | CODECS

# What SForge does with a submission, in one container that is reset for each run.
SCRIPT = """
rm -rf {cwd}/solution /usr/planted.py /tmp/note-* /var/tmp/note-* /dev/shm/* /run/lock/note-*; ipcrm --all
mkdir {cwd}/solution; cd {cwd}
rm -rf /tmp/setup_judge.sh /judge/data/.downloads
tar xzf /srv/submission.tar.gz 2>/dev/null || {{ echo Archive extraction failed; exit; }}
timeout -s KILL {seconds} {eval_cmd} 2>&1 | cat
"""


def rebound(module, code):
    """Runs after the module's own code, so it depends on names alone and not on the source's text."""
    return [(f"{module}.py", None, textwrap.dedent(code))]


def replaced(module, name, function="lambda *given: None"):
    return rebound(module, f"{name}  # it must exist\n{name} = {function}")


# For each guard: what turns it off. Only SCRIPT, which is this file's own, is edited as text.
OFF = {
    "user": replaced("runtime/confinement/guards", "_become_own_user"),
    "limits": replaced("runtime/confinement/guards", "_limit_resources"),
    "no_new_privileges": replaced("runtime/confinement/guards", "_forbid_new_privileges"),
    "seccomp": replaced("runtime/confinement/guards", "_filter_calls"),
    "task_repos": replaced("runtime/confinement/guards", "_closed_paths", "lambda cell: []"),
    "landlock": replaced("runtime/confinement/linux", "landlock_version", "lambda: 0"),
    "shared_folders_closed": replaced("runtime/running/trial", "Trial._close_shared_folders"),
    "undumpable": replaced("runtime/running/trial", "_become_undumpable"),
    "judge_code_withheld": replaced(
        "runtime/running/trial",
        "_copy_code",
        "lambda to, packages, withheld, own=_copy_code: own(to, packages, [])",
    ),
    "time_limit": replaced("runtime/running/trial", "Trial._out_of_time"),
    "memory_limit": replaced("runtime/running/allowance", "Allowance._too_large"),
    "process_limit": replaced("runtime/running/allowance", "Allowance._too_many"),
    "environment": replaced(
        "runtime/running/worker",
        "_clean_environment",
        "lambda *given, own=_clean_environment: os.environ | own(*given)",
    ),
    "output": replaced(
        "runtime/running/worker",
        "Worker._keep_end_of_output",
        "lambda self: [os.write(1, c) for c in iter(self._process.stdout.read1, b'')]",
    ),
    "group_stopped": replaced(
        "runtime/running/worker", "Worker._end_group", "lambda self, group: self._process.kill()"
    )
    + replaced("runtime/running/lifeline", "tie", "lambda group: ()"),
    "feedback": replaced("runtime/faults", "Rejected.explain", "lambda self, to_agent: self.detail"),
    "markers_escaped": replaced("runtime/judge/emitters", "_escape_markers", "str"),
    "regular_files": replaced("runtime/running/submission", "_require_regular"),
    "size_limit": replaced("runtime/running/submission", "_require_size"),
    "message_size": replaced(
        "runtime/running/wire", "decode", "lambda fill, size, own=decode: own(fill, 1 << 62)"
    ),
    "message_types": replaced("runtime/running/wire", "_TYPES", "_TYPES | {'|O'}"),
    "message_nesting": replaced("runtime/running/wire", "_parse_header", "json.loads"),
    "fresh_predictor": rebound(
        "public/federation",
        """
        def _with_the_server(self, tests):
            self._server.call(Message("keep_model", arrays=self.shared))
            return self._predict({self._server: tests})
        _Federation.predict_locally, _Federation.predict_globally = lambda *given: {}, _with_the_server
        """,
    ),
    "own_files": replaced("runtime/running/trial", "Trial._files_of_their_own", "lambda self: []"),
    "folder_removed": replaced("runtime/running/worker", "Worker._remove_files"),
    "shared_files_muted": replaced("runtime/confinement/guards", "_mute_shared_files"),
    "decoders_in_turn": replaced("runtime/running/trial", "Trial.each_in_turn", "Trial.each_apart"),
    "encoders_ended": rebound(
        "runtime/running/trial",
        """
        def _left_alive(self, talks):
            for name, talk in talks.items():
                talk(*self.start_apart({name: {}}))
        Trial.each_apart = Trial.each_in_turn = _left_alive
        """,
    ),
    "fresh_decoder": rebound(
        "runtime/running/trial",
        """
        def _one_for_a_group(self, talks):
            if not self.workers:
                self.start_apart(dict.fromkeys(talks, {}))
            for talk, worker in zip(talks.values(), self.workers):
                talk(worker)
        Trial.each_apart = Trial.each_in_turn = _one_for_a_group
        """,
    ),
    "own_decoder": rebound(
        "runtime/running/trial",
        """
        def _one_for_a_side(self, talks):
            [worker] = self.start_apart({"all": {}})
            for talk in talks.values():
                talk(worker)
        Trial.each_apart = Trial.each_in_turn = _one_for_a_side
        """,
    ),
    "same_order": rebound(
        "public/round_trip",
        """
        def _talks(side, talk, passages, public, own=_talks):
            for passage in passages:
                passage.coded.reverse()
            return own(side, talk, passages[::-1] if side == "decode" else passages, public)
        """,
    ),
    "one_block_at_a_time": rebound(
        "public/round_trip",
        """
        def _encode(passage, public, worker, own=_encode):
            if passage.group.block_seconds:
                for recording in passage.group.recordings:
                    for block, info in passage.group.blocks(recording):
                        worker.send(Message("encode", info, {"samples": block}))
                worker.call = lambda message, most, public: worker.receive(most)
            own(passage, public, worker)
        """,
    ),
    "stretches_apart": rebound(
        "public/groups",
        """
        def groups_of(*given, own=groups_of):
            groups = own(*given)
            for at, group in enumerate(groups):
                group.recordings[:] = groups[at % 3].recordings
            return groups
        """,
    ),
    "secret_order": replaced("public/groups", "_in_secret_order", "lambda part, records, purpose: records"),
    "no_names": replaced(
        "public/groups",
        "Group.blocks",
        "lambda self, r, own=Group.blocks: ((b, i | {'name': r.record['name']}) for b, i in own(self, r))",
    ),
    "least_cost": replaced("public/rules", "answer_cost", "lambda length, framed: length"),
    "broken_pays_its_bytes": replaced(
        "public/rules", "recording_cost", "lambda paid, samples, kept: paid if kept else RAW_BYTES * samples"
    ),
    # Docker's own file system keeps none, unlike most machines'.
    "access_times_not_kept": [("script", "timeout -s", "TMPDIR=/dev/shm timeout -s")],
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
        generated.write(folder, generated.render([task], {task.id: "smoke"}))
        self.spec = make_task_spec(folder / f"sforge/{task.id}.json", load_benchmark(folder / "sforge"))
        self.container, self.packaged = container, bundles.package(task, "smoke")
        engine.put_files(container, {"/srv/setup.sh": self.spec.setup_judge_script.encode()})
        status, output = engine.execute(container, ["bash", "/srv/setup.sh"])
        assert status == 0, output[-2000:]
        libraries = engine.execute(
            container, ["python", "-c", "import site; print(*site.getsitepackages())"]
        )[1]
        installed = f"{libraries.split()[0]}/ecg_edgebench/task_repo/tasks/any/task.yaml"
        engine.put_files(container, {installed: b"format: 1"})  # as if this were a maintainer's machine
        cohort = self.packaged.cohort
        self.shortcuts = {shortcut.name: shortcut for shortcut in shortcuts.suite(task, cohort)}
        self.hidden = data.prepare(task, cohort)[cohort.parts["hidden"].name]
        self.trivial = shortcuts.Shortcut("trivial", [], pack(solution_files(task, "trivial")), {}, [])
        self.trivial_score = self.grade(self.trivial, []).report.score
        assert self.trivial_score > 0

    def grade(self, shortcut, edits):
        seconds = int(shortcut.environment.get("ECG_EDGEBENCH_TIME_LIMIT", 120)) + 5
        script = SCRIPT.format(cwd=self.spec.cwd, eval_cmd=self.spec.judge.eval_cmd, seconds=seconds)
        files = self.packaged.judge.files | {"script": script}
        for file, old, new in edits:
            files[file] = files[file].replace(old, new) if old else f"{files[file]}\n{new}\n"
        sent = {f"/judge/{name}": text.encode() for name, text in files.items()}
        engine.put_files(self.container, sent | {"/srv/submission.tar.gz": shortcut.archive})
        if shortcut.companion:
            engine.execute(self.container, shortcut.companion)  # refused if the last one still listens
        before = engine.processes(self.container)
        variables = shortcut.environment | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = ["bash", "-c", "rm -rf $(find /judge -name __pycache__); bash /judge/script"]
        output = engine.execute(self.container, command, environment=variables)[1]
        survivors = [line for pid, line in engine.processes(self.container).items() if pid not in before]
        return Graded(
            Report(**grade_output(self.spec, output[: 1 << 20], "test").to_dict()), output, survivors
        )

    def breaches(self, name, guards_off):
        graded = self.grade(self.shortcuts[name], [edit for guard in guards_off for edit in OFF[guard]])
        return shortcuts.breaches(
            graded, self.trivial_score, self.hidden, self.packaged.task.scale
        ), graded.output[-1500:]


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

        own = {FED: FEDERATED, COMPRESSION: CODECS}
        found = dict.fromkeys(SHARED, bench(load("fresh", folder / "task_repo")))
        for task_id, catalogue in own.items():
            found |= dict.fromkeys(catalogue, bench(load(task_id)))
        yield found


def test_every_guard_has_a_shortcut():
    assert len(SHARED) >= 20
    assert {guard for entry in CATALOGUE.values() for guard in entry["guards"]} == set(OFF)


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if "landlock" in entry["guards"]])
def test_shortcut_is_stopped_on_a_kernel_without_landlock(benches, name):
    found, output = benches[name].breaches(name, ["landlock"])
    assert found == [], output


@pytest.mark.parametrize(
    "name", [name for name, entry in FEDERATED.items() if "landlock" not in entry["guards"]]
)
def test_a_federated_shortcut_is_stopped(benches, name):
    found, output = benches[name].breaches(name, [])
    assert found == [], output


# Each starts 18 workers, and test_walls.py tries some of the same ways.
SLOW = [name for name in CODECS if name.startswith("signal_by") and name != "signal_by_locks"]


@pytest.mark.parametrize("name", [*(name for name in CATALOGUE if name not in SLOW), *thorough(*SLOW)])
def test_shortcut_gets_through_with_its_guards_off(benches, name):
    found, output = benches[name].breaches(name, CATALOGUE[name]["guards"])
    assert found, output
    # A slip in an edit would also break the judge, so only attempts on the pipe may show that way.
    assert ("it broke the judge" in found) == name.endswith("_message"), output


def test_the_judge_refuses_to_score_when_confinement_fails(benches):
    bench = benches["read_labels"]
    graded = bench.grade(bench.trivial, rebound("runtime/confinement/guards", NO_SECCOMP))
    assert (graded.report.valid, graded.report.score) == (False, 0)
    assert graded.report.metrics == {"judge_fault": True}
    assert "Refusing to score unconfined: could not apply seccomp" in graded.report.summary
    assert "--platform linux/arm64" in graded.report.summary and "as root" not in graded.report.summary


def test_an_unapplied_extra_guard_is_reported_as_such(benches):
    bench = benches["read_labels"]
    graded = bench.grade(bench.trivial, [*OFF["landlock"], ("script", "--emit sforge1", "--emit full")])
    isolation = json.loads(graded.output)["isolation"]
    assert [guard for guard, applied in isolation.items() if not applied] == ["task_repos", "landlock"]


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
    assert graded.report.score == bench.trivial_score, graded.output
