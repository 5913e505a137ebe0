"""Each method's defining property, with the federation's loop run in this process."""

import importlib
import importlib.util
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fed_support import PROTOCOL, TASK
from public.sites import Site
from public.synthetic import SITES, make_recording
from support import FED, judged, thorough

METHODS = ["fedavg", "single_site", "fedprox", "scaffold", "fedinit", "ditto", "fedsm", "fedala"]


@pytest.fixture(scope="module")
def network():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TASK.folder / "solutions" / "shared")
        for name in ("features", "network"):
            patch.delitem(sys.modules, name, raising=False)
        yield importlib.import_module("network")
        del sys.modules["features"], sys.modules["network"]


@pytest.fixture(scope="module")
def sites():
    made = [
        [make_recording(name, n, PROTOCOL) for n in range(size)]
        for name, size in zip(SITES, (40, 70, 20, 36), strict=True)
    ]
    return [
        Site(name, np.array([r.admitted.signal for r in own]), np.array([r.labels for r in own]))
        for name, own in zip(SITES, made, strict=True)
    ]


@pytest.fixture
def method(network):
    def load(name, **settings):
        spec = importlib.util.spec_from_file_location(name, TASK.solutions[name])
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        assert settings.keys() <= vars(module).keys()
        vars(module).update(settings)
        return module

    return load


def run(module, sites, rounds=4):
    shared = module.start()
    for number in range(rounds):
        shared = module.aggregate(shared, [module.train(site, shared, number) for site in sites], number)
    return shared


def distance(a, b):
    return np.linalg.norm(a - b)


def test_the_gradient_is_that_of_the_loss(network, sites):
    weights, data = network.initial(0), (network.inputs_of(sites[0]), sites[0].labels)
    step = np.random.default_rng(0).normal(0, 1e-7, len(weights))
    change = network.loss(weights + step, *data) - network.loss(weights - step, *data)
    assert 2 * network.gradient(weights, *data) @ step == pytest.approx(change, rel=1e-4)


def test_single_site_learns_nothing_from_the_others(method, sites):
    together = method("single_site")
    shared = run(together, sites)
    assert_array_equal(shared["weights"], run(method("single_site"), [sites[1]])["weights"])  # the largest
    for site in sites:
        alone = run(method("single_site"), [site])
        expected = together.predict(alone, site.signals[:3])
        assert_array_equal(together.predict_local(site, shared, site.signals[:3]), expected)


def test_fedavg_with_one_local_step_is_pooled_gradient_descent(method, network, sites, monkeypatch):
    monkeypatch.setattr(network, "BATCH", 1000)
    inputs = np.concatenate([network.inputs_of(site) for site in sites])
    first = network.initial(0)
    pooled = first - network.RATE * network.gradient(first, inputs, np.concatenate([s.labels for s in sites]))
    assert_allclose(run(method("fedavg"), sites, 1)["weights"], pooled, atol=1e-12)


def test_fedprox_is_fedavg_at_mu_0_and_stays_nearer_above(method, sites):
    assert_array_equal(
        run(method("fedprox", MU=0), sites)["weights"], run(method("fedavg"), sites)["weights"]
    )
    first = method("fedavg").start()
    moved = [method("fedprox", MU=mu).train(sites[1], first, 0)["weights"] for mu in (0, 0.5, 2)]
    drifts = [distance(weights, first["weights"]) for weights in moved]
    assert drifts[0] > drifts[1] > drifts[2]


def test_scaffold_removes_client_drift(method, network, sites, monkeypatch):
    """On quadratic losses of unequal curvature, local steps bias FedAvg's limit but not Scaffold's."""
    pair, curvature, centre = [sites[0], sites[3]], {20: 0.2, 18: 2.0}, {20: -1.0, 18: 1.0}  # by batch size
    monkeypatch.setattr(
        network, "gradient", lambda w, rows, _: curvature[len(rows)] * (w - centre[len(rows)])
    )
    optimum = (2.0 - 0.2) / 2.2
    assert_allclose(run(method("scaffold"), pair, 80)["weights"], optimum, atol=1e-6)
    assert abs(run(method("fedinit", BETA=0), pair, 80)["weights"][0] - optimum) > 0.03  # equal-weight FedAvg


def test_scaffolds_server_control_is_the_mean_of_the_hospitals(method, sites):
    scaffold = method("scaffold")
    assert_allclose(run(scaffold, sites)["control"], np.mean(list(scaffold._control.values()), 0), atol=1e-12)


def test_fedinit_starts_away_from_its_last_local_model(method, network, sites):
    fedinit = method("fedinit", BETA=0.5)
    updates = [fedinit.train(site, fedinit.start(), 0) for site in sites]
    assert_array_equal(updates[0]["weights"], network.epoch(network.initial(0), sites[0], 0, 0))
    shared = fedinit.aggregate({}, updates, 0)
    relaxed = 1.5 * shared["weights"] - 0.5 * updates[0]["weights"]
    assert_allclose(
        fedinit.train(sites[0], shared, 1)["weights"], network.epoch(relaxed, sites[0], 0, 1), atol=1e-9
    )


def test_ditto_shares_fedavgs_model_and_lambda_pulls_the_personal_one_to_it(method, sites):
    free, held, alone = method("ditto", LAMBDA=0), method("ditto", LAMBDA=1), method("single_site")
    shared = run(method("fedavg"), sites, 8)["weights"]
    assert_array_equal(run(held, sites, 8)["weights"], shared)
    run(free, sites, 8), run(alone, sites, 8)
    for name in SITES:
        assert_array_equal(free._personal[name], alone._own[name])
        assert distance(held._personal[name], shared) < distance(free._personal[name], shared)


def test_fedsm_soft_pull_spans_local_training_to_the_plain_average(method):
    personal = np.random.default_rng(0).random((4, 5))
    assert_allclose(method("fedsm", LAMBDA=1).soft_pull(personal), personal)
    assert_allclose(method("fedsm", LAMBDA=1 / 4).soft_pull(personal), [personal.mean(0)] * 4)
    assert_allclose(method("fedsm").soft_pull(personal[:1]), personal[:1])


def test_fedsm_selects_a_personal_model_only_when_sure(method, network, sites):
    shared, signals = run(method("fedsm"), sites, 40), sites[1].signals
    assert_array_equal(
        method("fedsm", GAMMA=1).predict(shared, signals), network.scores(shared["weights"], signals)
    )
    chosen = network.outputs(shared["selector"], network.inputs_of(sites[1]), network.softmax).argmax(1)
    assert (chosen == 1).mean() > 0.6
    answers = method("fedsm", GAMMA=0).predict(shared, signals)
    assert_array_equal(answers[chosen == 1], network.scores(shared["personal"][1], signals)[chosen == 1])


def test_fedala_blends_only_the_top_layer_and_lowers_the_local_loss(method, network, sites):
    assert_allclose(
        run(method("fedala", ETA=0), sites)["weights"], run(method("fedavg"), sites)["weights"], atol=1e-9
    )
    fedala, site = method("fedala"), sites[0]
    shared = run(fedala, sites, 10)["weights"]
    adapted, blend = fedala.adapt(site, shared, 10), fedala._blend[site.name]
    assert (blend[: network.TOP] == 1).all()
    assert 0 <= blend.min() < blend.max() <= 1
    data = network.inputs_of(site), site.labels
    assert network.loss(adapted, *data) < network.loss(shared, *data)


@pytest.mark.parametrize("name", [METHODS[0], *thorough(*METHODS[1:])])
def test_each_method_is_a_valid_seeded_submission(name):
    assert re.search(r"^SEED = \d+", TASK.solutions[name].read_text(), re.MULTILINE)
    assert judged(name, task=FED)["score"] > 40


@pytest.mark.thorough
def test_the_ladder_rises_on_smoke():
    trivial, starter, reference = (
        judged(name, task=FED)["score"] for name in ("trivial", "starter", "reference")
    )
    assert trivial + 20 < starter < reference - 10


@pytest.mark.thorough
def test_the_reference_reaches_76_holds_on_sealed_and_matches_itself_pooled(mirror):
    score = {c: judged("reference", task=FED, cohort=c)["score"] for c in ("official", "sealed", "pooled")}
    assert score["official"] >= 76
    assert (score["official"] + score["sealed"]) / 2 >= 76
    assert abs(score["official"] - score["pooled"]) <= 2
    assert judged("starter", task=FED, cohort="official")["score"] < score["official"] - 10
