import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import EntropyNetwork
from infomax.measures.patterns import information_bounds
from infomax.networks.connectivity import Wiring, amorphous_wiring, patch_wiring
from infomax.networks.entropy_rules import RULES, spread
from infomax.papers.stimuli import digits
from infomax.plot.entropy_networks import pattern_responses

DIGITS = digits()
every_rule = pytest.mark.parametrize("rule", RULES)


def bits(network, frequencies=None):
    return network.information(DIGITS, frequencies).value / np.log(2)


@pytest.mark.parametrize("rule", ["bound", "across-units"])
def test_scikit_learn_conventions(rule):
    check_estimator(EntropyNetwork(3, rule, n_epochs=5, batch_size=8))


@pytest.mark.parametrize("rule", ["bound", "pairs", "across-patterns"])
@given(st.integers(0, 1000))
def test_gradients_match_finite_differences(rule, seed):
    rng = np.random.default_rng(seed)
    outputs, shares = rng.random((6, 3)), rng.dirichlet(np.ones(6))
    value, gradient = spread(rule, outputs, shares, 0.2)
    slope = approx_fprime(outputs.ravel(), lambda y: spread(rule, y.reshape(6, 3), shares, 0.2)[0])
    np.testing.assert_allclose(gradient.ravel(), slope, atol=1e-5)
    if rule == "bound":
        assert value == pytest.approx(information_bounds(outputs, 0.2, shares)[0])


@pytest.mark.parametrize("activation", ["cosine", "ramp", "signed"])
def test_across_units_matches_its_slow_twin(activation, rng):
    wiring = amorphous_wiring(64, [3, 2, 3], fan_in=60, random_state=0)
    network = EntropyNetwork(rule="across-units", learning_rate=0.01, wiring=wiring, random_state=0)
    network.set_params(activation=activation).partial_fit(DIGITS[rng.integers(10, size=512)])
    curved, floor = activation == "cosine", -(activation == "signed")
    W, theta = np.hstack([network.components_, network.lateral_]), network.thresholds_.copy()
    more = DIGITS[rng.integers(10, size=40)]
    for seen, x in enumerate(more, 513):
        z, h = np.r_[x, np.zeros(8)], np.zeros(8)
        for unit in range(8):
            h[unit] = np.clip(W[unit] @ z - theta[unit], floor, 1)
            z[64 + unit] = (1 - np.cos(np.pi * h[unit])) / 2 if curved else h[unit]
        y = z[64:]
        group_means = np.array([y[wiring.groups == group].mean() for group in wiring.groups])
        slopes = np.pi / 2 * np.sin(np.pi * h) if curved else (h > floor) & (h < 1)
        W += 0.01 * np.outer(slopes * (y - group_means), z) * wiring.mask
        theta += 0.1 * (y - 0.1)
        W *= 0.999 if seen % 10 == 0 else 1
    network.partial_fit(more)
    np.testing.assert_allclose(np.hstack([network.components_, network.lateral_]), W, atol=1e-8)
    np.testing.assert_allclose(network.thresholds_, theta, atol=1e-8)


@pytest.mark.parametrize("rate", ["auto", 0.001])
def test_the_published_rule_shows_its_published_failure(rate):
    networks = [
        EntropyNetwork(20, "across-units", learning_rate=rate, random_state=s) for s in range(20)
    ]
    responses = np.array([network.fit_transform(DIGITS) for network in networks])
    left_out = responses.max(axis=2) < 0.5
    assert 3 <= np.median(left_out.sum(axis=1)) <= 4
    assert set(np.argsort(left_out.sum(axis=0))[-4:]) == {3, 6, 8, 9}
    assert 0.77 < np.median(responses.max(axis=1)) < 0.99


@pytest.mark.parametrize("seed", range(3))
def test_four_units_nearly_reach_the_ceiling(seed):
    found = {rule: bits(EntropyNetwork(4, rule, random_state=seed).fit(DIGITS)) for rule in RULES}
    assert min(found["bound"], found["pairs"]) > 3.2
    assert max(found["untrained"], found["across-patterns"]) < 3.1


def test_frequent_patterns_get_the_codes():
    counts = np.array([1, 1, 1, 50, 1, 50, 1, 1, 50, 50])
    aware = EntropyNetwork(2, random_state=0).fit(DIGITS, frequencies=counts)
    assert len(np.unique(aware.transform(DIGITS[counts > 1]).round(), axis=0)) == 4
    assert bits(aware, counts) > bits(EntropyNetwork(2, random_state=0).fit(DIGITS), counts)
    repeated = EntropyNetwork(2, random_state=0).fit(np.repeat(DIGITS, counts, axis=0))
    assert bits(repeated, counts) == pytest.approx(bits(aware, counts), abs=0.05)


def test_the_online_rule_draws_patterns_at_their_frequencies(monkeypatch):
    shown, shares = [], np.array([0.7, 0.2, 0.1, 0])
    monkeypatch.setattr(EntropyNetwork, "_learn", lambda _, block: shown.append(block))
    EntropyNetwork(2, "across-units", random_state=0).fit(np.eye(4), frequencies=10 * shares)
    np.testing.assert_allclose(np.concatenate(shown).mean(axis=0), shares, atol=0.04)


def test_many_rows_are_learnt_in_batches(rng):
    noisy = DIGITS[rng.integers(10, size=3000)] + rng.normal(0, 0.1, (3000, 64))
    assert bits(EntropyNetwork(5, random_state=0).fit(noisy)) > 3.1


@every_rule
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_does_not_matter(rule, scale):
    plain, scaled = (
        EntropyNetwork(4, rule, n_epochs=40, random_state=0).fit_transform(DIGITS * factor)
        for factor in (1, scale)
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-6)


@every_rule
def test_cuts_in_a_stream_do_not_matter(rule, rng, tmp_path):
    stream, wiring = rng.random((900, 64)), amorphous_wiring(64, [2, 2], 40, random_state=0)
    whole, cut = (EntropyNetwork(rule=rule, wiring=wiring, random_state=0) for _ in range(2))
    for chunk in np.split(stream, [1, 2, 3, 300, 601, 602]):
        infomax.save(cut.partial_fit(chunk), tmp_path / "network")
        cut = infomax.load(tmp_path / "network")
    np.testing.assert_allclose(cut.transform(stream), whole.partial_fit(stream).transform(stream))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("rule", ["bound", "across-units"])
def test_a_huge_rate_never_leaves_blank_weights(rule):
    network = EntropyNetwork(4, rule, learning_rate=1e308, random_state=0)
    with pytest.raises(ValueError, match="learning_rate"):
        network.fit(DIGITS * 1e3)
    assert not hasattr(network, "components_")


@every_rule
def test_units_see_only_their_patch(rule):
    wiring = patch_wiring((8, 8), patch=4, block=2)
    network = EntropyNetwork(rule=rule, wiring=wiring, n_epochs=20, random_state=0).fit(DIGITS)
    np.testing.assert_array_equal(network.components_ != 0, wiring.inputs)


def test_patches_cover_a_sheet_in_order():
    wiring = patch_wiring((5, 7), patch=3, block=2)
    assert wiring.inputs.any(axis=0).all()
    assert (wiring.inputs.sum(axis=1) == 9).all()
    np.testing.assert_array_equal(
        wiring.groups.reshape(4, 6)[::2], [[0, 0, 1, 1, 2, 2], [3, 3, 4, 4, 5, 5]]
    )
    assert wiring.inputs[-1].reshape(5, 7)[2:, 4:].all()


def test_amorphous_units_respond_in_order(rng):
    wiring = amorphous_wiring(6, [2] * 8, fan_in=4, random_state=0)
    assert (wiring.mask.sum(axis=1) == 4).all()
    assert wiring.units.any()
    X = rng.normal(size=(200, 6))
    network = EntropyNetwork(wiring=wiring, n_epochs=20, random_state=0).fit(X)
    y = network.transform(X)
    drive = (X - network.mean_) @ network.components_.T + y @ network.lateral_.T
    np.testing.assert_allclose(y, 1 / (1 + np.exp(network.thresholds_ - drive)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wiring": patch_wiring((4, 4))}, "64 columns"),
        ({"wiring": patch_wiring((8, 8)), "n_units": 3}, "wiring has 16"),
        ({"wiring": Wiring(np.zeros((2, 64)), np.zeros(2))}, "Unit 0"),
        ({"wiring": Wiring(np.ones((2, 64)), np.zeros(2), np.ones((2, 2)))}, "earlier units"),
        ({"rule": "hebb"}, "rule must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        EntropyNetwork(**settings).fit(DIGITS)


def test_history_and_figure():
    network = EntropyNetwork(4, n_epochs=50, record_every=100, random_state=0).fit(DIGITS)
    assert list(network.history_["step"]) == [0, 100, 200, 300, 400, 500]
    np.testing.assert_array_equal(network.history_["components"][-1], network.components_)
    image = pattern_responses(network, DIGITS, labels=range(10)).axes[0].images[0]
    np.testing.assert_array_equal(image.get_array(), network.transform(DIGITS))


def test_a_fit_keeps_none_of_its_rows(rng):
    network = EntropyNetwork(4, n_epochs=2, random_state=0).fit(rng.normal(size=(1000, 5)))
    assert network.pending_.shape == (0, 5)
