"""Linsker's layers, which grow receptive fields from noise (Smith 1995, ch. 1)."""

import math
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.choices import MAX_UNITS
from infomax.core.compilation import kernel
from infomax.core.parameters import check_choice, check_number, check_shape, make_rng
from infomax.networks.base import Network, check_rate, typical_size
from infomax.rows.blocks import BlockFunction, Rows

WEIGHT_LIMIT = 0.5
_MAX_SIDE = 4096
_LATERAL_STEPS = 2.0
_NOISE_SHAPE = (21, 21)


class LinskerNetwork(Network):
    """Cells with limited receptive fields and a bounded Hebbian rule (Linsker 1986).

    The columns are a sheet of inputs, layer A. Layer B blurs them with fixed weights, which makes
    neighbours correlate. Each cell of layer C has synapses on B, scattered as a Gaussian about its
    place, and learns Δw = rate · (y x + (k2 - 1) y + k1) within ±0.5, where B's activity x has mean
    1 and variance 1. On average that is k1 + (Q + k2) w / n_synapses for B's covariance Q (MacKay
    and Miller 1990). From white noise, at k2 = -3:

    - k1 = 0 gives oriented cells with two lobes,
    - k1 = 0.6 gives centre-surround cells, and
    - k1 = 2 makes every synapse excitatory.

    With `excitation`, a grid of oriented cells forms a map in which the orientation changes
    smoothly. For deeper layers, put a sheet of cells in a `Stack` under another with `blur=0`.

    Parameters
    ----------
    n_units : int or (rows, columns)
        So many cells at the middle of the sheet, or a grid of cells spread over it.
    shape : (height, width), optional
        Of the input sheet, row by row. By default a square if the columns fill one, else a line.
    k1, k2 : float
    radius : float, optional
        The standard deviation of the synapses' places, in inputs. A tenth of the sheet by default.
    blur : float
        The standard deviation of layer B's fields, as a share of `radius`.
    n_synapses : int
    excitation : float
        Each cell of a grid gains this times a mean of the cells' own outputs, weighted by a
        Gaussian of two grid steps round it.
    rule : "online" or "average"
        Whether `fit` presents rows one at a time or follows the averaged rule.
    learning_rate : float or "auto"
        0.005 online and 0.5 for the averaged rule, over 1 + `excitation`. Activity is
        standardised, so scale is no matter.
    n_epochs, record_every, random_state, n_jobs
        As for every network. An epoch of the averaged rule is one step.

    Attributes
    ----------
    components_ : (units, inputs), the whole path from the centred inputs to each cell.
    weights_ : (units, synapses)
    synapses_ : (units, synapses), the column of layer B on which each synapse lies.

    Examples
    --------
    >>> centre, oriented = LinskerNetwork(1, k1=0, random_state=0).grow().field_scores()
    >>> bool(oriented[0] > 0.7 > centre[0])
    True
    """

    weights_: Array
    synapses_: Array
    mean_: float
    scale_: float

    _recorded: ClassVar[tuple[str, ...]] = ("weights_",)

    def __init__(
        self,
        n_units: int | tuple[int, int] = 4,
        *,
        shape: tuple[int, int] | None = None,
        k1: float = 0.6,
        k2: float = -3.0,
        radius: float | None = None,
        blur: float = 3**-0.5,
        n_synapses: int = 400,
        excitation: float = 0.0,
        rule: str = "online",
        learning_rate: float | str = "auto",
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.shape = shape
        self.k1 = k1
        self.k2 = k2
        self.radius = radius
        self.blur = blur
        self.n_synapses = n_synapses
        self.excitation = excitation
        self.rule = rule
        self.learning_rate = learning_rate
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def grow(self, n_rows: int = 20_000) -> Self:
        """Learn from white noise alone, on a sheet of `shape` or else of 21 x 21."""
        check_number("n_rows", n_rows, at_least=1, whole=True)
        size = math.prod(check_shape("shape", self.shape or _NOISE_SHAPE))
        rng = make_rng(self.random_state)
        return self.fit(rng.standard_normal((n_rows, size), dtype=np.float32))

    def synapse_offsets(self) -> Array:
        """(units, synapses, 2): how many inputs down and across each synapse is from its cell."""
        places = np.stack(np.unravel_index(self.synapses_, self._sheet()), axis=-1)
        return places - self._centres()[:, None]

    def field_scores(self) -> tuple[Array, Array]:
        """For each cell, how centre-surround it is (-1 to 1), and how oriented (0 to 1).

        They are the correlation of its weights with nearness to the centre, and their multiple
        correlation with the cosine and sine of the bearing. Equal weights score 0.
        """
        scores = np.zeros((2, len(self.weights_)))
        for unit, offsets in enumerate(self.synapse_offsets()):
            weights = self.weights_[unit] - self.weights_[unit].mean()
            distance = np.hypot(*offsets.T)
            if np.ptp(weights) == 0 or np.ptp(distance) == 0:
                continue
            bearing = offsets / np.maximum(distance, 1e-9)[:, None]
            bearing -= bearing.mean(axis=0)
            explained = bearing @ np.linalg.lstsq(bearing, weights)[0]
            scores[0, unit] = np.corrcoef(weights, -distance)[0, 1]
            scores[1, unit] = np.linalg.norm(explained) / np.linalg.norm(weights)
        return scores[0], scores[1]

    def orientations(self) -> Array:
        """The direction of the border between each cell's lobes, in degrees from 0 up to 180.

        0 is along the sheet's rows, and angles rise anticlockwise with the first row on top.
        """
        weights = self.weights_ - self.weights_.mean(axis=1, keepdims=True)
        down, across = np.einsum("us,usa->au", weights, self.synapse_offsets())
        return np.degrees(np.arctan2(across, down)) % 180

    def _check_parameters(self) -> None:
        check_number("excitation", self.excitation, at_least=0)
        if self.excitation and not isinstance(self.n_units, tuple | list):
            raise ValueError("excitation joins neighbours, so give n_units as (rows, columns).")
        check_choice("rule", self.rule, ("online", "average"))
        check_rate("learning_rate", self.learning_rate)
        check_number("k1", self.k1)
        check_number("k2", self.k2)
        check_number("blur", self.blur, at_least=0)
        check_number("n_synapses", self.n_synapses, at_least=1, whole=True)
        if self.radius is not None:
            check_number("radius", self.radius, above=0)
        if math.prod(self._sheet()) != self.n_features_in_:
            raise ValueError(f"shape={self.shape} does not hold the {self.n_features_in_} columns.")
        check_number("The longer side of the input sheet", max(self._sheet()), at_most=_MAX_SIDE)
        self._centres()

    def _sheet(self) -> tuple[int, int]:
        if self.shape is not None:
            return check_shape("shape", self.shape)
        side = math.isqrt(self.n_features_in_)
        return (side, side) if side**2 == self.n_features_in_ else (1, self.n_features_in_)

    def _radius(self) -> float:
        return self.radius or max(max(self._sheet()) / 10, 1.0)

    def _centres(self) -> Array:
        sheet, units = np.array(self._sheet()), self.n_units
        if isinstance(units, tuple | list):
            grid = check_shape("n_units", units)
            check_number("The number of units", math.prod(grid), at_most=MAX_UNITS)
            return (np.indices(grid).reshape(2, -1).T + 0.5) * sheet / grid - 0.5
        check_number("n_units", units, at_least=1, at_most=MAX_UNITS, whole=True)
        return np.tile((sheet - 1) / 2, (units, 1))

    def _blurring(self) -> BlockFunction:
        """Layer B. Its matrix is symmetric, so the same function carries weights back to A."""
        sheet, width = self._sheet(), self.blur * self._radius()
        if width == 0:
            return lambda block: block
        down, across = (_gaussian(np.arange(side), side, width) for side in sheet)

        def blur(block: Array) -> Array:
            return (down @ (block.reshape(-1, *sheet) @ across)).reshape(block.shape)

        return blur

    def _activity(self) -> BlockFunction:
        blur, mean, scale = self._blurring(), self.mean_, self.scale_
        return lambda block: blur((block - mean) / scale)

    def _start_rows(self) -> int:
        return 256

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        sheet, centres = self._sheet(), self._centres()
        places = [
            [
                rng.choice(side, self.n_synapses, p=chances / chances.sum())
                for chances in _gaussian(centres[:, axis], side, self._radius())
            ]
            for axis, side in enumerate(sheet)
        ]
        self.synapses_ = np.ravel_multi_index(tuple(places), sheet).astype(np.uint32)
        self.weights_ = rng.uniform(-0.05, 0.05, self.synapses_.shape)
        self.mean_ = float(sample.mean())
        self.scale_ = typical_size(
            self._blurring()(sample - self.mean_)[:, np.unique(self.synapses_)]
        )

    def _on_sheet(self) -> Array:
        """(units, inputs): the mean weight that each cell gives to each column of layer B."""
        size = self.n_features_in_
        cells = self.synapses_ + size * np.arange(len(self.synapses_))[:, None]
        totals = np.bincount(cells.ravel(), self.weights_.ravel(), size * len(cells))
        return totals.reshape(-1, size) / self.weights_.shape[1]

    def _mixing(self) -> sparse.csr_array:
        """(units, units): from what the cells' synapses give to their outputs."""
        own = sparse.eye_array(len(self.weights_), format="csr")
        if not self.excitation:
            return own
        bells = (
            _gaussian(np.arange(side), side, _LATERAL_STEPS) for side in np.ravel(self.n_units)
        )
        near = sparse.kron(*(sparse.csr_array(bell * (bell > 0.02)) for bell in bells))
        return sparse.csr_array(own + self.excitation * near / near.sum(axis=1)[:, None])

    def _rate(self, default: float) -> float:
        if self.learning_rate == "auto":
            return default / (1 + self.excitation)
        return float(self.learning_rate)

    def _learn(self, block: Array) -> None:
        settings = self._rate(0.005), float(self.k1), float(self.k2)
        mixing = self._mixing()
        links = mixing.indptr.astype(np.int64), mixing.indices.astype(np.int64), mixing.data
        _present(self._activity()(block), self.synapses_, self.weights_, links, settings)

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        if self.rule == "online":
            super()._train(rows, rng)
            return
        self._start(rows.sample(self._start_rows(), rng), rng)
        used, where = np.unique(self.synapses_, return_inverse=True)
        activity = rows.map(self._activity()).map(lambda block: block[:, used])
        covariance = activity.sum(lambda block: block.T @ block) / rows.n_rows
        self.n_planned_, mixing = self.n_epochs or 1500, self._mixing()
        with self._learning(self.n_planned_) as count_rows:
            for _ in range(self.n_planned_):
                pull = mixing @ self._on_sheet()[:, used] @ (covariance + self.k2) + self.k1
                change = self._rate(0.5) * np.take_along_axis(pull, where, axis=1)
                self.weights_ = np.clip(self.weights_ + change, -WEIGHT_LIMIT, WEIGHT_LIMIT)
                count_rows(1)

    def _finish_learning(self) -> None:
        super()._finish_learning()
        self.components_ = self._blurring()(self._mixing() @ self._on_sheet()) / self.scale_

    def _response(self) -> BlockFunction:
        return affine(self.components_, before=np.full(self.n_features_in_, self.mean_))


def _gaussian(centres: Array, side: int, width: float) -> Array:
    """(centres, side): a bell over a line of inputs, with a height of 1 at the nearest."""
    squares = (np.arange(side) - centres[:, None]) ** 2
    return np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * width**2))


@kernel
def _present(
    activity: Array,
    synapses: Array,
    weights: Array,
    mixing: tuple[Array, Array, Array],
    settings: tuple[float, float, float],
) -> None:
    """`mixing` is a matrix in compressed rows."""
    rate, k1, k2 = settings
    firsts, sources, shares = mixing
    n_units, n_synapses = weights.shape
    inputs, drives = np.empty((n_units, n_synapses)), np.empty(n_units)
    for row in range(len(activity)):
        for unit in range(n_units):
            drive = 0.0
            for j in range(n_synapses):
                inputs[unit, j] = activity[row, synapses[unit, j]] + 1
                drive += weights[unit, j] * inputs[unit, j]
            drives[unit] = drive / n_synapses
        for unit in range(n_units):
            output = 0.0
            for link in range(firsts[unit], firsts[unit + 1]):
                output += shares[link] * drives[sources[link]]
            for j in range(n_synapses):
                grown = weights[unit, j] + rate * (output * (inputs[unit, j] + k2 - 1) + k1)
                weights[unit, j] = min(max(grown, -WEIGHT_LIMIT), WEIGHT_LIMIT)
