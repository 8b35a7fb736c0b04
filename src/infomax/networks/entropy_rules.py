"""Learning rules that spread a layer's responses apart (Smith 1995, ch. 6)."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from infomax.core.aliases import Array
from infomax.core.compilation import kernel

DECAY_INTERVAL = 10
Activation = Callable[[Array], Array]


def raised_cosine(drive: Array) -> Array:
    """The thesis's activation: 0 below a drive of 0, and 1 above a drive of 1."""
    return (1 - np.cos(np.pi * np.clip(drive, 0, 1))) / 2


def step(drive: Array) -> Array:
    return (drive > 0).astype(np.float64)


RULES = ("bound", "pairs", "across-patterns", "across-units", "untrained")
# The responses that the thesis tries with the across-units rule. The kernel knows them by number.
ACTIVATIONS: dict[str, Activation] = {
    "cosine": raised_cosine,
    "ramp": lambda drive: np.clip(drive, 0, 1),
    "signed": lambda drive: np.clip(drive, -1, 1),
}
_COSINE, _RAMP, _SIGNED = range(3)


def activation_of(rule: str, name: str) -> Activation:
    return {"across-units": ACTIVATIONS[name], "untrained": step}.get(rule, expit)


def stages(lateral: Array) -> list[Array]:
    """The units in sets, each of which depends only on the sets before it."""
    depth = np.zeros(len(lateral), int)
    for unit, sources in enumerate(lateral != 0):
        depth[unit] = depth[sources].max(initial=-1) + 1
    return [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]


def respond(drive: Array, lateral: Array | None, order: list[Array], activate: Activation) -> Array:
    """Outputs (rows x units), from the inputs' drive and the weights from earlier units."""
    if lateral is None:
        return activate(drive)
    outputs = np.zeros_like(drive)
    for units in order:
        outputs[:, units] = activate(drive[:, units] + outputs @ lateral[units].T)
    return outputs


def spread(rule: str, outputs: Array, shares: Array, noise: float) -> tuple[float, Array]:
    """How far apart the responses (patterns x units) are, and the gradient of that.

    With d the distance between two responses, and means taken over patterns at their `shares`:
    "bound" is -mean log mean exp(-d² / 8 noise²), "pairs" is mean mean (1 - exp(-d² / 8 noise²)),
    and "across-patterns" is half the summed variance of the units.
    """
    centred = outputs - shares @ outputs
    if rule == "across-patterns":
        gradient = shares[:, None] * centred
        return float(np.vdot(gradient, centred)) / 2, gradient
    products = centred @ centred.T
    lengths = np.diag(products)
    overlap = np.exp(np.minimum(2 * products - lengths - lengths[:, None], 0) / (8 * noise**2))
    crowding = overlap @ shares
    if rule == "bound":
        value, weights = -shares @ np.log(crowding), shares / crowding
    else:
        value, weights = 1 - shares @ crowding, shares
    repulsion = overlap * np.outer(weights, shares)
    repulsion = (repulsion + repulsion.T) / (4 * noise**2)
    return float(value), repulsion.sum(axis=1)[:, None] * centred - repulsion @ centred


@kernel
def present_across_units(
    rows: Array,
    connections: tuple[Array, Array, Array, Array],
    thresholds: Array,
    groups: Array,
    settings: tuple[float, float, float],
    activation: int,
    n_seen: int,
) -> None:
    """Δw = rate · x · f′ · (y - the group's mean y), and Δθ = rate · (y - target), row by row.

    Connections are in compressed rows: each unit's first, then their sources, weights and rates.
    Sources past the last input are earlier units.
    """
    firsts, sources, weights, rates = connections
    threshold_rate, target, decay = settings
    n_inputs, n_units = rows.shape[1], len(thresholds)
    signals, slopes = np.zeros(n_inputs + n_units), np.zeros(n_units)
    totals, sizes = np.zeros(n_units), np.zeros(n_units)
    for unit in range(n_units):
        sizes[groups[unit]] += 1
    floor = -1.0 if activation == _SIGNED else 0.0
    for row in range(len(rows)):
        for column in range(n_inputs):
            signals[column] = rows[row, column]
        totals[:] = 0
        for unit in range(n_units):
            drive = -thresholds[unit]
            for link in range(firsts[unit], firsts[unit + 1]):
                drive += weights[link] * signals[sources[link]]
            output, slopes[unit] = min(max(drive, floor), 1.0), floor < drive < 1
            if activation == _COSINE and slopes[unit]:
                output = (1 - np.cos(np.pi * drive)) / 2
                slopes[unit] = np.pi * np.sqrt(output * (1 - output))
            signals[n_inputs + unit] = output
            totals[groups[unit]] += output
        for unit in range(n_units):
            output = signals[n_inputs + unit]
            thresholds[unit] += threshold_rate * (output - target)
            push = slopes[unit] * (output - totals[groups[unit]] / sizes[groups[unit]])
            if push != 0:
                for link in range(firsts[unit], firsts[unit + 1]):
                    weights[link] += rates[link] * push * signals[sources[link]]
        if (n_seen + row + 1) % DECAY_INTERVAL == 0:
            for link in range(len(weights)):
                weights[link] *= 1 - decay
