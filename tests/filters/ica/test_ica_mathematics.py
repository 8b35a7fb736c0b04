import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from infomax.filters.ica.densities import LogCosh, fit_log_spline, marginal_entropies
from infomax.filters.ica.descent import Problem, SolverSettings
from infomax.filters.ica.passes import CpuPasses
from infomax.filters.ica.solver import solve, stability
from infomax.rows.blocks import ArrayRows, Rows


def shaped_columns(rng, n=20_000):
    two_peaks = rng.choice([-2, 2], n) + rng.normal(size=n)
    return np.column_stack([rng.laplace(size=n), rng.gamma(3, size=n) - 3, two_peaks])


@pytest.fixture(params=["log cosh", "spline"])
def density(request, rng):
    if request.param == "log cosh":
        return LogCosh(np.array([0, 1, -1]))
    return fit_log_spline(ArrayRows(shaped_columns(rng)))


def test_densities_integrate_to_one(density):
    u = np.linspace(-12, 12, 20_001)
    heights = np.exp(density.log_density(np.tile(np.sinh(u), (3, 1))))
    assert integrate.trapezoid(heights * np.cosh(u), u) == pytest.approx([1, 1, 1], abs=1e-4)


def test_derivatives_are_those_of_the_log_density(density, rng):
    y = 3 * rng.standard_t(3, size=(3, 501))
    energies, scores, slopes = (part.T for part in density.derivatives(np, np.asarray)(y.T))
    below, at, above = (-density.log_density(y + shift) for shift in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(scores, (above - below) / 2e-4, atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(slopes, (above - 2 * at + below) / 1e-8, atol=2e-3)
    np.testing.assert_allclose(energies + getattr(density, "log_masses", np.zeros(3))[:, None], at)


def obvious_means(rows, unmixing, density):
    y = rows @ unmixing.T
    energies, scores, slopes = density.derivatives(np, np.asarray)(y)
    sums = np.array([energies.sum(axis=0), slopes.sum(axis=0), np.sum(y**2, axis=0)])
    return [total / len(y) for total in (sums, scores.T @ rows, slopes.T @ y**2)]


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-11)])
def test_the_passes_give_the_obvious_means(density, dtype, error, rng):
    rows, unmixing = shaped_columns(rng, 2001).astype(dtype), rng.normal(size=(3, 3))
    found = CpuPasses(ArrayRows(rows), dtype).means(unmixing, density, True)
    for mean, expected in zip(found, obvious_means(rows, unmixing, density), strict=True):
        np.testing.assert_allclose(mean, expected, atol=error, rtol=error)


@given(n=st.integers(1, 50), n_rows=st.integers(1, 250), fewer=st.integers(0, 49))
def test_the_fused_pass_takes_any_shape(n, n_rows, fewer):
    rng, k = np.random.default_rng(n_rows), max(n - fewer * (fewer % 2), 1)
    rows = rng.laplace(size=(n_rows, n)).astype(np.float32)
    unmixing, density = rng.normal(size=(k, n)) / np.sqrt(n), LogCosh(rng.integers(-1, 2, k))
    found = CpuPasses(ArrayRows(rows), np.float32).means(unmixing, density, k == n)
    for mean, expected in zip(found, obvious_means(rows, unmixing, density), strict=False):
        np.testing.assert_allclose(mean, expected, atol=2e-5, rtol=2e-5)


def test_stability_is_icassos_index():
    turn = np.array([[1, 0, 0], [0, 0.8, 0.6], [0, -0.6, 0.8]])
    # The turned pair's four estimates have correlations of 0.8 within, and 0, 0, 0.6, 0.6 between.
    np.testing.assert_allclose(stability(np.eye(3), [-2 * turn[::-1]]), [1, 0.65, 0.65])


def test_rearranging_a_density_follows_its_sources(density, rng):
    y, order, signs = rng.normal(size=(3, 50)), np.array([2, 0, 1]), np.array([1, -1, -1])
    moved = density.rearranged(order, signs).log_density((signs[:, None] * y)[order])
    np.testing.assert_allclose(moved, density.log_density(y)[order], atol=1e-12)


@pytest.mark.parametrize("law", [stats.norm(), stats.laplace(0, 1e-9), stats.t(3), stats.gamma(3)])
def test_entropies_match_closed_forms(law, rng):
    x = law.rvs((50_000, 1), random_state=rng) - law.mean()
    assert marginal_entropies(ArrayRows(x))[0] == pytest.approx(law.entropy(), abs=0.015)


@given(seed=st.integers(0, 1000), orthogonal=st.booleans())
def test_the_gradient_is_the_slope_of_the_loss(seed, orthogonal):
    rng = np.random.default_rng(seed)
    problem = Problem(CpuPasses(ArrayRows(rng.laplace(size=(300, 3))), np.float64), orthogonal)
    density, unmixing = LogCosh(np.array([0, 1, -1])), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    step = 1e-6 * rng.normal(size=(3, 3))
    step = step - step.T if orthogonal else step
    back, here, on = (
        problem.measure(problem.move(unmixing, k * step), density, False) for k in (-1, 0, 1)
    )
    assert (on.loss - back.loss) / 2 == pytest.approx(np.vdot(here.gradient, step), abs=1e-12)


class Uncached(Rows):
    """Rows that, like a cluster's, keep nothing and cannot be gathered."""

    def __init__(self, rows):
        self.rows, self.n_rows, self.dtype = rows, rows.n_rows, rows.dtype

    def sum(self, statistic, block_rows=1024):
        return self.rows.sum(statistic, block_rows)

    def map(self, function):
        return Uncached(self.rows.map(function))

    def collect(self, block_rows=1024):
        raise AssertionError("The solver must not gather the rows.")

    def cached(self):
        return self

    def sample(self, n_rows, rng):
        return self.rows.sample(n_rows, rng)

    reduce = take = in_order = None


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_fit_resumes_from_any_step_on_rows_that_cannot_be_held(adaptive, rng):
    x = shaped_columns(rng, 9000) @ rng.normal(size=(3, 3))
    white = Uncached(ArrayRows(np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(len(x))))
    settings, steps = SolverSettings(True, False, adaptive, 1e-6, 500), []
    whole, _ = solve(white, 3, settings, rng, on_step=steps.append)
    resumed, _ = solve(white, 3, settings, rng, start=steps[1])
    assert [step.n_iter for step in steps] == list(range(1, whole.n_iter + 1))
    assert resumed.gradient < 1e-6
    np.testing.assert_allclose(resumed.unmixing, whole.unmixing, atol=1e-2 if adaptive else 1e-4)
