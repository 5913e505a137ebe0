import json
import subprocess
import sys

import numpy as np
import pytest

from ecg_edgebench.files import write_tree
from ecg_edgebench.task.bundles import package
from fed_support import TASK, judge_plain, plain_model
from judge.partitions import deal
from public import checks
from public.federation import _shuffled
from public.sites import Site
from support import FED, judged, thorough


def at_south(action):
    return f"""
    def train(site, shared, round):
        if site.name == "south" and round == 1:
            {action}
        return shared
    """


def failed_gate(result):
    assert (result["valid"], result["score"]) == (False, 0)
    return next(gate["name"] for gate in result["gates"] if not gate["passed"])


def test_a_result_holds_every_metric_and_the_agent_gets_only_f1():
    result = judged("starter", task=FED)
    metrics = result["metrics"]
    assert result["score"] == round(metrics["global"]["mi_f1"], 4)
    assert list(metrics["local"]) == list(metrics["training_positives"]) == ["east", "north", "south", "west"]
    assert (metrics["recordings"], metrics["rounds"], list(metrics["top_k_drop"])) == (
        100,
        30,
        ["1", "3", "5"],
    )
    assert any(label["positives"] == 0 for label in metrics["per_label"])
    assert metrics["global"]["map"] < metrics["global"]["map_present"]
    assert result["feedback"]["metrics"] == {f"f1_{x['name']}": round(x["f1"]) for x in metrics["per_label"]}
    assert judged("starter", task=FED)["metrics"] == metrics


def test_each_role_keeps_its_own_state_and_the_predictor_has_none(tmp_path):
    result = judge_plain(
        tmp_path,
        """
        seen = []
        def train(site, shared, round):
            assert seen == [site.name] * round and not site.signals.flags.writeable
            assert (site.signals.dtype, site.signals.shape) == (np.float16, (60, 12, 5000))
            assert (site.labels.dtype, site.labels.shape) == (np.uint8, (60, 20))
            seen.append(site.name)
            return {"who": [os.getpid(), os.getuid()], "initial": ord(site.name[0])}
        def aggregate(shared, updates, round):
            assert seen == ["server"] * round and bytes(int(u["initial"]) for u in updates) == b"ensw"
            seen.append("server")
            return {"who": [*(u["who"] for u in updates), [os.getpid(), os.getuid()]]}
        def predict(shared, signals):
            pids, uids = zip(*shared["who"].tolist(), (os.getpid(), os.getuid()))
            assert not seen and len(set(pids)) == 6
            print("users", len(set(uids)))
            return np.zeros((len(signals), 20))
        def predict_local(site, shared, signals):
            assert seen == [site.name] * ROUNDS and len(signals) == 25
            return np.ones((len(signals), 20), bool)
        """,
    )
    assert result["valid"], result["summary"]
    assert result["score"] == 0 < min(site["mi_f1"] for site in result["metrics"]["local"].values())
    assert "users 6" in result["log"] or not result["isolation"]["user"]


def test_hospitals_train_at_the_same_time(tmp_path):
    result = judge_plain(
        tmp_path,
        """
        ROUNDS = 1
        def train(site, shared, round):
            began = time.time()
            time.sleep(1.5)
            return {"span": [began, time.time()]}
        def aggregate(shared, updates, round):
            assert max(u["span"][0] for u in updates) < min(u["span"][1] for u in updates)
            return shared
        """,
    )
    assert result["valid"], result["summary"]


def test_every_byte_is_counted_and_jax_arrays_serve(tmp_path):
    result = judge_plain(
        tmp_path,
        """
        def start():
            import jax.numpy as jnp
            return {"w": jnp.zeros(1000, jnp.float32)}
        def train(site, shared, round): return {"n" * 500: np.zeros(0)}
        def aggregate(shared, updates, round): return shared
        """,
    )
    up, down = 3 * len(f'[["{"n" * 500}", "<f8", [0]]]'), 4 * (4000 + len('[["w", "<f4", [1000]]]'))
    assert result["metrics"]["bytes"]["by_site"]["west"] == {"up": up, "down": down}
    assert (result["metrics"]["bytes"]["up"], result["metrics"]["bytes"]["down"]) == (4 * up, 4 * down)


@pytest.mark.parametrize(
    ("action", "gate", "words"),
    [
        ("raise ValueError", "runs", "raised an exception"),
        ("os._exit(3)", "runs", "ended or was killed"),
        ("return {'w': np.zeros(5)}", "predictions", "differ in names or shapes"),
        ("return {'v': np.zeros(4)}", "predictions", "differ in names or shapes"),
        ("return {'w': np.full(4, np.nan)}", "predictions", "NaN"),
        ("return {'w': np.array(['a'] * 4)}", "predictions", "malformed"),
        ("return None", "predictions", "malformed"),
        ("return {'w': np.zeros((16 << 20) + 1, np.uint8)}", "runs", "too large"),
    ],
)
def test_a_failing_hospital_is_named_with_its_round(tmp_path, action, gate, words):
    result = judge_plain(tmp_path, at_south(action))
    assert failed_gate(result) == gate
    assert words in result["feedback"]["summary"]
    assert "(site south, round 1)" in result["feedback"]["summary"]


def test_a_hanging_hospital_is_named_with_its_round(tmp_path):
    result = judge_plain(tmp_path, at_south("time.sleep(1000)"), "--time-limit", "8")
    assert failed_gate(result) == "runs"
    assert "time limit of 8 s was passed (site south, round 1)" in result["feedback"]["summary"]


@pytest.mark.parametrize(
    ("changes", "gate", "words"),
    [
        ("ROUNDS = 201", "loads", "ROUNDS must be an integer from 1 to 200"),
        ("ROUNDS = 2.0", "loads", "it is '2.0'"),
        ("del aggregate", "loads", "no function aggregate()"),
        ("def start(): return 1 / 0", "runs", "ZeroDivisionError"),
        ("def aggregate(s, u, r): return {'w': np.inf}", "predictions", "(server, round 0)"),
        ("def predict(s, x): return np.zeros(len(x))", "predictions", "wrong shape"),
        ("def predict(s, x): return np.full((len(x), 20), np.nan)", "predictions", "outside 0 to 1"),
    ],
)
def test_other_faults_of_a_submission(tmp_path, changes, gate, words):
    result = judge_plain(tmp_path, changes)
    assert failed_gate(result) == gate
    assert words in result["feedback"]["summary"]


def test_the_checks_refuse_what_an_adapter_would_have_caught():
    for rounds in (0, True, "3", None):
        with pytest.raises(checks.Malformed):
            checks.check_rounds(rounds, TASK.protocol)
    for arrays in ({}, {"scores": np.full((2, 20), 1.01)}, {"scores": np.full((2, 20), -1, np.int8)}):
        with pytest.raises(checks.Malformed):
            checks.check_scores(arrays, 2, TASK.protocol)
    with pytest.raises(checks.Malformed):  # it fits a header as UTF-8, but not when we pass it on
        checks.check_arrays({"é" * 100_000: np.zeros(1)}, TASK.protocol)


def test_the_agents_traceback_comes_from_the_sample_and_the_maintainers_from_the_run(tmp_path):
    result = judge_plain(tmp_path, at_south("raise ValueError(f'held {len(site.labels)} recordings')"))
    assert "held 60 recordings" in result["summary"]
    assert "held 20 recordings" in result["feedback"]["summary"]
    assert 'File "solution/model.py"' in result["feedback"]["summary"]
    assert "held 60" not in json.dumps(result["feedback"])


@pytest.mark.parametrize(
    "changes",
    [
        "def train(site, shared, round): return {'SECRET': np.nan} if len(site.labels) == 60 else shared",
        "def predict(s, x):\n    assert len(x) != 100, 'SECRET'\n    return np.zeros((len(x), 20))",
    ],
)
def test_a_failure_that_the_sample_does_not_repeat_gives_only_a_category(tmp_path, changes):
    result = judge_plain(tmp_path, changes)
    assert "SECRET" in result["summary"]
    assert "SECRET" not in json.dumps(result["feedback"])


@pytest.fixture
def sites():
    random = np.random.default_rng(0)
    return [
        Site(
            name,
            random.random((size, 2, 3)),
            np.eye(20, dtype=np.uint8)[random.integers(first, first + 3, size=size)],
        )
        for name, size, first in (("a", 300, 0), ("b", 100, 3))
    ]


def test_the_order_of_hidden_signals_follows_from_the_signals_alone(sites):
    signals = np.concatenate([site.signals for site in sites])[::-1]
    mixed = Site("", signals, np.zeros((len(signals), 20)))
    orders = [[site.signals[row].tolist() for site, row in _shuffled(given)] for given in (sites, [mixed])]
    assert orders[0] == orders[1]


def test_partitions_deal_every_recording_once_and_differ_in_skew(sites):
    skew = {}
    for kind in ("pooled", "iid", "dirichlet"):
        hospitals = deal(sites, {"partition": kind, "alpha": 0.5}).values()
        dealt = [(site.name, row) for rows in hospitals for site, row in rows]
        assert len(set(dealt)) == len(dealt) == 400
        skew[kind] = np.std([np.mean([s.labels[row] for s, row in rows], 0) for rows in hospitals], 0).sum()
    assert 0 == skew["pooled"] < skew["iid"] < skew["dirichlet"] / 2


@pytest.mark.parametrize("cohort", ["dirichlet", "shifted", *thorough("iid", "noise_6db")])
def test_cohorts_share_the_training_and_hidden_recordings(mirror, cohort):
    metrics = judged("trivial", task=FED, cohort=cohort)["metrics"]
    assert (sum(metrics["training_recordings"].values()), metrics["recordings"]) == (770, 255)
    assert len(metrics["training_recordings"]) == 4
    assert list(metrics["local"]) == ["cpsc", "georgia", "ptbxl", "shaoxing"]


@pytest.mark.thorough
def test_the_workspace_scores_checks_and_plots(tmp_path):
    write_tree(tmp_path, package(TASK, "smoke").work.files)

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert python("-m", "runtime.prepare", "data")[0] == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["smoke_sample"]
    assert float(python("score.py", "--folds", "2")[1].split()[-1]) > 30
    assert python("score.py", "--check") == (0, "The interface is in order: 3 of 3 gates passed.\n")
    status, printed = python("score.py", plain_model(tmp_path / "broken", at_south("1 / 0")), "--check")
    assert (status, "ZeroDivisionError" in printed, "site south, round 1" in printed) == (1, True, True)
    assert python("plot.py", "west", "3") == (0, "Wrote sites.png\n")
