"""Campa, Del Giudice, Nadal and Parga: the linear channel that carries most through noise."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning

from infomax import InfomaxChannel, OjaNetwork
from infomax.core.aliases import Array
from infomax.papers.results import Check, Result, numerals, spread
from infomax.plot.papers import Curves, curves

_VARIANCES = np.array([4, 2, 1, 0.5, 0.25])
_OUTPUTS = 3
_NOISE = 0.75


def _channel(axes: Array, noise: float, **settings: Any) -> InfomaxChannel:
    return InfomaxChannel(_OUTPUTS, noise, **settings).fit_covariance(axes * _VARIANCES @ axes.T)


def _climb(axes: Array, noise: float, seed: Any, **settings: Any) -> InfomaxChannel:
    """The paper's own method: fixed steps up the gradient."""
    settings |= {"solver": "ascent", "learning_rate": 0.1, "tol": 1e-9, "random_state": seed}
    return _channel(axes, noise, **settings)


def _gap(first: InfomaxChannel, second: InfomaxChannel) -> float:
    """The largest difference in JᵀJ, which no rotation of the outputs changes."""
    J, K = first.components_, second.components_
    return float(np.abs(J.T @ J - K.T @ K).max())


def _gain_panel(
    title: str, xlabel: str, line: tuple[Array, list[Any]], dots: tuple[Array, list[Any]]
) -> Curves:
    lines, marks = (
        {
            f"Variance {_VARIANCES[k]:g}": (places, [channel.gains_[k] for channel in channels])
            for k in range(_OUTPUTS)
        }
        for places, channels in (line, dots)
    )
    return Curves(title, xlabel, "Squared weight", lines, marks)


def _information_panel(
    xlabel: str, line: tuple[Array, list[Any]], dots: tuple[Array, list[Any]]
) -> Curves:
    exact, climbed = ((x, [each.information_ for each in channels]) for x, channels in (line, dots))
    return Curves("Information", xlabel, "Nats", {"Closed form": exact}, {"Ascent": climbed})


def dropout(rng: np.random.Generator) -> Result:
    axes = ortho_group.rvs(len(_VARIANCES), random_state=rng)
    fine, coarse = np.linspace(0.05, 5, 100), np.array([0.25, 0.75, 1.5, 2.5, 3.5, 4.5])
    line = fine, [_channel(axes, noise) for noise in fine]
    dots = coarse, [_climb(axes, noise, rng) for noise in coarse]
    expected = [min(_OUTPUTS, np.sum(noise < _VARIANCES)) for noise in coarse]
    ranks = [np.linalg.matrix_rank(channel.components_, tol=1e-3) for channel in dots[1]]
    quiet = _climb(axes, 1e-6, rng).components_
    skew = np.abs(quiet @ quiet.T - np.eye(_OUTPUTS)).max()
    leak = np.abs(quiet @ axes[:, _OUTPUTS:]).max()
    rows = rng.normal(size=(20_000, len(_VARIANCES))) * np.sqrt(_VARIANCES) @ axes.T
    [oja] = OjaNetwork(random_state=rng).fit(rows).components_
    [single] = InfomaxChannel(1, 1e-6).fit(rows).components_
    apart = min(np.abs(single - oja).max(), np.abs(single + oja).max())
    label = "Variance of the output noise"
    return Result(
        f"Three noisy outputs report on five inputs, whose principal components have variances "
        f"{numerals(_VARIANCES)}. Weights cost their square. A component is worth that price only "
        "while its variance exceeds the noise, so the outputs give up one component after another "
        "and repeat those that are left.",
        [
            Check(
                f"Components kept at noise {numerals(coarse)}",
                numerals(expected),
                numerals(ranks),
                ranks == expected,
            ),
            Check(
                "Without noise, the weight vectors",
                "are orthonormal",
                f"to {skew:.0e}",
                skew < 1e-4,
            ),
            Check(
                "Without noise, the weights on the two weakest components",
                "vanish",
                f"at most {leak:.0e}",
                leak < 1e-4,
            ),
            Check(
                "Without noise, a single output's weights",
                "are those that Oja's rule learns",
                f"to {apart:.2g}, from 20,000 sampled inputs",
                apart < 0.05,
            ),
        ],
        {
            "Lines are the closed form. Dots were reached by gradient ascent.": curves(
                _gain_panel("Gain of each component", label, line, dots),
                _information_panel(label, line, dots),
            )
        },
    )


def ascent(rng: np.random.Generator) -> Result:
    axes = ortho_group.rvs(len(_VARIANCES), random_state=rng)
    exact, steps = _channel(axes, _NOISE), np.unique(np.geomspace(1, 500, 24).astype(int))
    seeds = rng.integers(2**31, size=3).tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # These climbs are cut short by design.
        paths = {
            f"Start {count}": [_climb(axes, _NOISE, seed, max_iter=int(n)) for n in steps]
            for count, seed in enumerate(seeds, 1)
        }
    ends = [_climb(axes, _NOISE, seed) for seed in seeds]
    gains = 1 - _NOISE / _VARIANCES[:_OUTPUTS]
    nats = np.log(_VARIANCES[:_OUTPUTS] / _NOISE).sum() / 2
    reached = np.array([end.information_ for end in ends])
    apart, gap = np.abs(ends[0].components_ - ends[1].components_).max(), _gap(*ends[:2])
    rising = {name: (steps, [each.information_ for each in path]) for name, path in paths.items()}
    falling = {name: (steps, [_gap(each, exact) for each in path]) for name, path in paths.items()}
    return Result(
        f"The paper's learning rule climbs the information, less the price of the weights J, from "
        f"a random start. Here the noise is {_NOISE} and the step 0.1. Every start ends at the "
        "optimum that the paper derives, with its outputs rotated in its own way.",
        [
            Check(
                "Squared weights, 1 − noise / variance",
                numerals(gains, 4),
                numerals(ends[0].gains_, 4),
                all(np.allclose(end.gains_, gains, atol=1e-6) for end in ends),
            ),
            Check(
                "Information at the optimum, nats",
                f"{nats:.6g}, from the formula",
                spread(reached, 6),
                np.abs(reached - nats).max() < 1e-6,
            ),
            Check(
                "Two starts",
                "differ only by a rotation",
                f"J differs by {apart:.2f}, JᵀJ by {gap:.0e}",
                apart > 0.01 and gap < 1e-6,
            ),
        ],
        {
            "Three random starts.": curves(
                Curves("Information", "Steps", "Nats", rising, log="x"),
                Curves("Distance from the closed form", "Steps", "Error in JᵀJ", falling, log="y"),
            )
        },
    )


def input_noise(rng: np.random.Generator) -> Result:
    axes = ortho_group.rvs(len(_VARIANCES), random_state=rng)
    fine, coarse = np.linspace(0, 3, 61), np.array([0, 0.5, 1, 2, 3])
    line = fine, [_channel(axes, _NOISE, input_noise=noise) for noise in fine]
    dots = coarse, [_climb(axes, _NOISE, rng, input_noise=noise) for noise in coarse]
    gap = max(
        _gap(climbed, _channel(axes, _NOISE, input_noise=noise))
        for noise, climbed in zip(*dots, strict=True)
    )
    kept = [np.linalg.matrix_rank(channel.components_, tol=1e-3) for channel in dots[1]]
    bounded = _channel(axes, 1e-9, input_noise=0.5).information_
    limit = np.log1p(_VARIANCES[:_OUTPUTS] / 0.5).sum() / 2
    label = "Variance of the input noise"
    return Result(
        "The paper leaves noise on the input for later work, so this closed form is ours. Large "
        "weights now amplify noise along with the signal. Every gain shrinks, but only the output "
        f"noise, here {_NOISE}, decides which components survive.",
        [
            Check(
                "Information with input noise 0.5 and almost no output noise",
                "is finite",
                f"{bounded:.3f} nats, and its limit is {limit:.3f}",
                abs(bounded - limit) < 0.01,
            ),
            Check(
                "Ascent against the closed form",
                "the same JᵀJ",
                f"to {gap:.0e}",
                gap < 1e-6,
                published=False,
            ),
            Check(
                f"Components kept at input noise {numerals(coarse)}",
                f"always {_OUTPUTS}",
                numerals(kept),
                set(kept) == {_OUTPUTS},
                published=False,
            ),
        ],
        {
            "Lines are the closed form. Dots were reached by gradient ascent.": curves(
                _gain_panel("Gain of each component", label, line, dots),
                _information_panel(label, line, dots),
            )
        },
    )
