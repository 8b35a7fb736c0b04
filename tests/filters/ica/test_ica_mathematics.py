import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from infomax.filters.ica.densities import LogCosh, fit_log_spline, marginal_entropies
from infomax.filters.ica.descent import Problem
from infomax.filters.ica.solver import Settings, solve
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


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-5)])
def test_kernels_give_the_derivatives_of_the_log_density(density, dtype, error, rng):
    y = 3 * rng.standard_t(3, size=(3, 501)).astype(dtype).astype(float)
    scores, slopes, zeros = y.astype(dtype), np.empty(y.shape, dtype), np.zeros(y.shape, dtype)
    energy, slope_sum = density.evaluate(scores, slopes)
    below, at, above = (-density.log_density(y + shift) for shift in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(scores, (above - below) / 2e-4, atol=error, rtol=error)
    np.testing.assert_allclose(slopes, (above - 2 * at + below) / 1e-8, atol=2e-3)
    np.testing.assert_allclose(slope_sum, slopes.sum(axis=1), rtol=1e-4)
    at_zero = -density.log_density(zeros.astype(float)).sum(axis=1)
    energy -= density.evaluate(zeros, slopes)[0]
    np.testing.assert_allclose(energy, at.sum(axis=1) - at_zero, rtol=error)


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
    problem = Problem(ArrayRows(rng.laplace(size=(300, 3))), np.float64, orthogonal)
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
    settings, steps = Settings(True, False, adaptive, 1e-6, 500), []
    whole = solve(white, 3, settings, rng, on_step=steps.append)
    resumed = solve(white, 3, settings, rng, start=steps[1])
    assert [step.n_iter for step in steps] == list(range(1, whole.n_iter + 1))
    assert resumed.gradient < 1e-6
    np.testing.assert_allclose(resumed.unmixing, whole.unmixing, atol=1e-2 if adaptive else 1e-4)
