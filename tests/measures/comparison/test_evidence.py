import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from infomax.measures.comparison import classifier, evidence


@given(st.integers(0, 40), st.integers(0, 40), st.integers(40, 400), st.integers(40, 400))
def test_shares_bound_fishers_exact_test(in_a, in_b, a, b):
    table = [[in_a, a - in_a], [in_b, b - in_b]]
    tail = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    found = np.exp(-evidence.of_shares(np.array([in_a, in_b]), np.array([a, b]), 1))
    assert found >= min(2 * tail, 1) * (1 - 1e-9)
    assert tail > 0.01 or found < 2.4 * tail


def test_histograms_match_the_g_test(rng):
    counts = rng.integers(900, 1100, (2, 6))
    expected = stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue
    assert evidence.of_histograms(counts, 1) == pytest.approx(-np.log(expected), rel=0.01)


def test_ties_match_a_mixture_of_beta_binomials(rng):
    counts = rng.poisson(rng.gamma(1, [[3], [1]], (2, 60)))
    n, share = counts.sum(0), counts[1].sum() / counts.sum()
    chance, factors = stats.binom.pmf(counts[1], n, share), []
    for size in evidence._CONCENTRATIONS:
        ratios = stats.betabinom.pmf(counts[1], n, size * share, size * (1 - share)) / chance
        factors += [np.prod(1 - part + part * ratios) for part in evidence._CHANGED_VALUES]
    assert evidence.of_ties(counts) == pytest.approx(np.log(np.mean(factors)))


@pytest.mark.parametrize("rows", [10, 150])
def test_ties_rarely_keep_to_one_table_by_chance(rng, rows):
    values, found = rng.geometric(0.02, 300), []
    for _ in range(300):
        sides = np.split(rng.permutation(values), [rows])
        found.append(evidence.of_ties(np.array([np.bincount(s, minlength=999) for s in sides])))
    assert np.mean(np.array(found) > evidence.NEEDED) < evidence.LEVEL


def test_evidence_goes_on_where_a_p_value_underflows():
    assert evidence.of_chi_square([10, 5000], 2) == pytest.approx([5, 2500])
    assert evidence.of_normal(100) == pytest.approx(evidence.of_chi_square(100**2, 1))


def test_the_classifiers_test_is_mann_whitneys(rng):
    is_b = rng.random(200) < 0.3
    scores = rng.integers(8, size=200) + is_b
    pairs, lead, variance, _ = classifier._wins(scores, is_b)
    expected = stats.mannwhitneyu(scores[is_b], scores[~is_b], False, "greater").pvalue
    assert 0.5 + lead / pairs == pytest.approx(roc_auc_score(is_b, scores))
    assert stats.norm.sf(lead / np.sqrt(variance)) == pytest.approx(expected)
