"""Smith 1995, ch. 1 and 2: principal-component networks, and the trouble with lateral weights."""

import contextlib
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from infomax import LateralPCA, OjaNetwork, SangerNetwork
from infomax.core.aliases import Array
from infomax.networks.base import DivergenceError
from infomax.papers.results import Check, Result, near, numerals, spread
from infomax.papers.stimuli import tapered_rows
from infomax.plot.papers import Bars, Curves, curves, grouped_bars, unit_paths

_RUNS = 15
_RATE: dict[str, Any] = {"learning_rate": 0.01, "center": False}
_SYMMETRIC: dict[str, Any] = {"connections": "symmetric", "lateral_rate": 0.02, **_RATE}
# Units: the rows presented, and the published sweeps. The thesis gives no rows for five units.
_SIZES = {2: (3300, 2.4), 3: (3800, 5.4), 5: (4000, 8.3)}
# The thesis prints the weights of its three-unit network.
_FORWARD = np.array(
    [
        [0.821, 0.417, 0.38, -0.00126],
        [0.847, -0.517, -0.0507, 0.0022],
        [0.786, 0.523, -0.339, 0.00698],
    ]
)
_LATERAL = -np.array([[0, 0.462, 0.748], [0.462, 0, 0.42], [0.748, 0.42, 0]])
_UNSTATED = (
    "The thesis reports one run, and states neither its input distribution nor exactly how it "
    "counts sweeps. Trained networks also vary widely."
)


def _alignment(network: Any) -> float:
    """The least cosine between a unit's weights and the principal axis of the same number."""
    weights = network.components_
    return float(np.min(np.abs(np.diag(weights)) / np.linalg.norm(weights, axis=1)))


def _outputs_apart(network: LateralPCA, rows: Array) -> tuple[float, float]:
    """The size of two units' correlation, and the larger variance over the smaller."""
    outputs = network.transform(rows)
    low, high = np.sort(outputs.var(axis=0))
    return abs(np.corrcoef(outputs.T)[0, 1]), high / low


def weight_paths(rng: np.random.Generator) -> Result:
    common: dict[str, Any] = {"record_every": 10, "random_state": rng}
    fast: dict[str, Any] = {"learning_rate": 0.1, "lateral_rate": 0.2, "center": False}
    plans = {
        "Hebb, 1 unit": (OjaNetwork(rule="hebb", **_RATE, **common), 2500),
        "Oja, 1 unit": (OjaNetwork(**_RATE, **common), 2500),
        "Sanger, 2 units": (SangerNetwork(2, **_RATE, **common), 10_000),
        "One-way lateral, 2 units": (LateralPCA(2, **fast, **common), 1000),
        "Symmetric lateral, 2 units": (LateralPCA(2, **_SYMMETRIC, **common), _SIZES[2][0]),
        "Symmetric lateral, 3 units": (LateralPCA(3, **_SYMMETRIC, **common), _SIZES[3][0]),
    }
    rows = tapered_rows(10_000, random_state=rng)
    hebb, oja, sanger, one_way, _, triple = networks = [
        network.partial_fit(rows[:count]) for network, count in plans.values()
    ]
    paths = dict(zip(plans, (each.history_["components"] for each in networks), strict=True))
    paths["Hebb, 1 unit"] = paths["Hebb, 1 unit"][
        np.linalg.norm(paths["Hebb, 1 unit"], axis=(1, 2)) < 1.3
    ]
    runaway, length = np.linalg.norm(hebb.components_), np.linalg.norm(oja.components_)
    left = one_way.history_["lateral"][-30:, 1, 0].mean()
    pairs = _trained(2, rng)
    cross, unequal = np.array([_outputs_apart(network, rows) for network in pairs]).T
    variances = _printed_network().transform(rows).var(axis=0)
    rescaled = OjaNetwork(rule="normalized", random_state=rng, **_RATE).partial_fit(rows)
    chain = LateralPCA(3, lateral_rate=0.02, random_state=rng, n_epochs=5, **_RATE).fit(rows)
    stray = np.abs(triple.components_[:, 3]).max()
    return Result(
        "Linear units see rows whose principal axes are the inputs themselves. Hebb's rule finds "
        "the first axis and never stops growing, and Oja's holds the length at 1. More units share "
        "out the axes under Sanger's rule or one-way inhibition. With symmetric inhibition they "
        "only span the same space, and the lateral weights stay.",
        [
            Check("Hebb: length", "grows without limit", f"{runaway:.0f}", runaway > 5),
            Check(
                "Oja: the weights",
                "are the first component, at length 1",
                f"cosine {_alignment(oja):.3f}, length {length:.3f}",
                _alignment(oja) > 0.99 and abs(length - 1) < 0.02,
            ),
            *(
                Check(
                    f"{name}: the weights",
                    "are the components in order",
                    f"least cosine {_alignment(network):.3f}",
                    _alignment(network) > 0.98,
                )
                for name, network in (
                    ("Hebb, rescaled at each step", rescaled),
                    ("Sanger", sanger),
                    ("One-way, 2 units", one_way),
                    ("One-way, 3 units", chain),
                )
            ),
            near("One-way: lateral weight, over the last 300 rows", 0, left, 0.1, digits=2),
            near(
                "Symmetric, 2 units: size of the lateral weight",
                0.314,
                [abs(network.lateral_[0, 1]) for network in pairs],
                0.1,
                "It depends on the random start, and the thesis reports one run.",
            ),
            Check(
                "Symmetric, 2 units: the outputs",
                "are uncorrelated, with unequal variances (0.288 and 0.132)",
                f"correlation {spread(cross, 2)}; ratio {spread(unequal, 2)}",
                np.median(cross) < 0.15 and np.median(unequal) > 1.2,
            ),
            Check(
                "The thesis's own 3-unit weights: variances",
                "0.13, 0.22, 0.114 (margin 20%)",
                numerals(variances),
                np.allclose(variances, [0.13, 0.22, 0.114], rtol=0.2, atol=0),
                "The thesis does not state its input distribution, and ours has a little more "
                "variance on the third axis.",
            ),
            Check(
                "Symmetric, 3 units: weights on input 4",
                "very small",
                f"at most {stray:.2g}",
                stray < 0.1,
            ),
        ],
        {
            "Each line is the tip of a weight vector, and ends at a dot. The rows are grey. "
            "Hebb's path is cut off at length 1.3.": unit_paths(rows, paths)
        },
    )


def _trained(n_units: int, rng: np.random.Generator) -> list[LateralPCA]:
    """Symmetric networks at the published rates, without those that diverge."""
    networks = []
    for _ in range(_RUNS):
        rows = tapered_rows(_SIZES[n_units][0], max(4, n_units + 1), rng)
        network = LateralPCA(n_units, random_state=rng, **_SYMMETRIC)
        with contextlib.suppress(DivergenceError, ConvergenceWarning), warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            networks.append(network.partial_fit(rows))
    return networks


def _printed_network(**settings: Any) -> LateralPCA:
    network = LateralPCA(3, random_state=0, **_SYMMETRIC).partial_fit(_FORWARD)
    network.components_, network.lateral_ = _FORWARD, _LATERAL
    return network.set_params(**settings)


def _mean_sweeps(network: LateralPCA, rng: np.random.Generator) -> float:
    """All the rows of one call meet the same orders of update, so there are many calls."""
    lots = np.split(tapered_rows(1000, network.n_features_in_, rng), 25)
    return float(np.mean([network.settle(rows, random_state=rng).sweeps for rows in lots]))


def settling(rng: np.random.Generator) -> Result:
    sweeps = {}
    for size in _SIZES:
        sweeps[size] = [_mean_sweeps(network, rng) for network in _trained(size, rng)]
    medians = [np.median(runs) for runs in sweeps.values()]
    published = {size: count for size, (_, count) in _SIZES.items()}
    printed = _mean_sweeps(_printed_network(), rng)
    lost = len(_SIZES) * _RUNS - sum(map(len, sweeps.values()))
    series: Any = {"Published": list(published.values()), "Computed": list(sweeps.values())}
    return Result(
        "Units that inhibit each other must settle before they can answer. They are updated in "
        "random order until a sweep changes them by under 10%. The thesis argues from the growing "
        f"count that brains cannot afford such wiring. We train {_RUNS} networks of each size; "
        f"{lost} became unstable and are left out.",
        [
            Check("Sweeps", "rise with the units", numerals(medians, 2), all(np.diff(medians) > 0)),
            *(
                near(f"Sweeps with {size} units", count, sweeps[size], 0.2 * count, _UNSTATED, 2)
                for size, count in published.items()
            ),
            near(
                "Sweeps with the thesis's own 3-unit weights", 5.4, printed, 0.2 * 5.4, _UNSTATED, 2
            ),
        ],
        {
            "Each dot is one network.": grouped_bars(
                Bars("", "Mean sweeps to settle", list(map(str, _SIZES)), series, "Units")
            )
        },
    )


def oscillation(rng: np.random.Generator) -> Result:
    rows, sweeps = tapered_rows(200, random_state=rng), np.arange(1, 31)
    schemes = {"All at once": "batch", "Random order": "random", "Half steps": "differential"}
    fixed_points = _printed_network().transform(rows)
    shown = np.abs(rows[:, 0]).argmax()
    traces, errors, shares = {}, {}, {}
    for name, update in schemes.items():
        network = _printed_network(update=update, step=0.5, tol=0)
        states = np.array(
            [network.set_params(max_sweeps=int(n)).settle(rows).outputs for n in sweeps]
        )
        traces[name] = sweeps, states[:, shown, 0]
        errors[name] = sweeps, np.sqrt(np.mean((states - fixed_points) ** 2, axis=(1, 2)))
        shares[name] = network.set_params(tol=1e-3, max_sweeps=300).settle(rows)
    swinging = shares["All at once"].oscillating.mean()
    in_turn, halved = (shares[name].settled.mean() for name in ("Random order", "Half steps"))
    return Result(
        "If all units update at once, they can switch each other off together and then on again. "
        "That happens when the lateral weights have an eigenvalue of −1 or less. Those printed in "
        f"the thesis have {np.linalg.eigvalsh(_LATERAL)[0]:.2f}, and are used here. Updating one "
        "unit at a time cures it, as does moving only part of the way.",
        [
            Check("All at once", "oscillates", f"for {swinging:.0%} of rows", swinging > 0.5),
            Check("Random order", "settles", f"for {in_turn:.0%} of rows", in_turn == 1),
            Check(
                "Half steps", "settles", f"for {halved:.0%} of rows", halved == 1, published=False
            ),
        ],
        {
            "The thesis's three-unit network under three ways of updating.": curves(
                Curves("One unit, for one row", "Sweeps", "Output", traces),
                Curves("All rows", "Sweeps", "Distance from the fixed point", errors, log="y"),
            )
        },
    )
