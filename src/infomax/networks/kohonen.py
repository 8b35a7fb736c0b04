"""The self-organising map."""

import math
from collections import Counter
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.choices import MAX_UNITS
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, check_shape
from infomax.networks.codebook import NO_UNIT, Codebook, sums_by_winner
from infomax.networks.grid import Grid
from infomax.networks.kohonen_rules import (
    full_steps,
    learn_batch,
    learn_online,
    principal_sheet,
    sample_size,
    sampled_steps,
)
from infomax.networks.metaclusters import merge_groups
from infomax.networks.prototypes import PrototypeNetwork, column_deviations, starting_units
from infomax.rows.blocks import ArrayRows, Rows
from infomax.rows.checks import is_blank

MAX_SIDE = 1000
_START_ROWS = 1024
_FEWEST_AVERAGED = 3  # The mean of fewer rows would give them away in a saved map.
_ONLINE_RATES = (0.6, 0.006)
# A wide last radius keeps a map smooth, but blurs a small population into its neighbours. So it
# grows with the units, which are what a map has to spare for the gaps between populations.
_LAST_RADII, _UNITS_PER_RADIUS = (0.4, 1.25), 320
# The online rule's last steps are too small to undo the smoothing of the earlier ones.
_ONLINE_RADIUS_SHARE = 0.576


class KohonenMap(PrototypeNetwork):
    """A grid of units that spreads over the data, keeping similar rows near each other.

    Each row pulls its nearest unit towards itself, and pulls the others in proportion to
    exp(-d² / 2 radius²), where d is the distance on the grid (Kohonen 1982). Blank cells (NaN)
    are left out of distances and updates.

    Distances are Euclidean, so `standardize` columns that are in different units. A sheet must
    fold to fill more than two dimensions, and `topographic_error` says how much it has.

    Parameters
    ----------
    shape : (rows, columns)
        Units are numbered in row-major order.
    topology : "rectangular" or "hexagonal"
    toroidal : bool
        Join opposite edges. A hexagonal torus needs an even number of rows.
    standardize : bool
        Measure each column in its standard deviations, for distances and errors alike. The weights
        stay in the data's units. `partial_fit` takes the deviations from the first 1,024 rows.
    algorithm : "batch" or "online"
        How `fit` learns. `partial_fit` is always online.
    init : "pca", "random" or array (units, inputs)
        Start on the principal plane, on rows drawn at random, or from given weights.
    radius : "auto", float or (first, last)
        The neighbourhood's width in grid units, which shrinks geometrically. A wider last radius
        gives a smoother map that fits the rows less closely.
    learning_rate : "auto", float or (first, last)
        The share of the way that the winner moves, at most 1. Online only.
    n_epochs : int, optional
        Passes over all the rows. By default the batch map takes its early steps on growing
        samples and then makes one full pass, and the online map sets its length by the units.
    n_clusters : int, optional
        How many clusters `cluster_units` and `predict_clusters` make, unless they are told.
    record_every : int, optional
        Keep the weights in `history_` every so many rows, or after every batch step.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default).

    Attributes
    ----------
    components_ : array (units, inputs)
        Each unit's position in the data's space.
    unit_sizes_ : array (units,)
        The rows that each unit won in the last pass, or since a stream's schedule was half over.
    unit_means_ : array (units, inputs), or None after `partial_fit`
        The mean of those rows, or the unit's own position if they are fewer than three.
    grid_ : Grid
        The units' `positions`, `distance` and `neighbours` on the map.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> som = KohonenMap((10, 10), random_state=0).fit(X)
    >>> som.quantization_error(X) < 0.06, som.topographic_error(X) < 0.02
    (True, True)
    """

    unit_means_: Array | None
    unit_sizes_: Array

    _allow_blank: ClassVar[bool] = True
    _sized_by: ClassVar[str | None] = "shape"

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        toroidal: bool = False,
        standardize: bool = False,
        algorithm: str = "batch",
        init: str | Array = "pca",
        radius: str | float | tuple[float, float] = "auto",
        learning_rate: str | float | tuple[float, float] = "auto",
        n_epochs: int | None = None,
        n_clusters: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.toroidal = toroidal
        self.standardize = standardize
        self.algorithm = algorithm
        self.init = init
        self.radius = radius
        self.learning_rate = learning_rate
        self.n_epochs = n_epochs
        self.n_clusters = n_clusters
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None, *, checkpoint: FilePath | None = None) -> Self:
        """Learn from the rows of X, starting afresh.

        A stopped batch fit resumes from the file `checkpoint`, which is deleted at the end.
        """
        if checkpoint is not None and self.algorithm == "online":
            raise ValueError("Only the batch map can keep a checkpoint.")
        return self._fit(X, checkpoint)

    @property
    def grid_(self) -> Grid:
        if not self.__sklearn_is_fitted__():
            raise AttributeError("grid_ exists once the map is fitted.")
        rows, columns = map(int, self.shape)
        return Grid(rows, columns, self.topology == "hexagonal", bool(self.toroidal))

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest units do not touch. Diagonal squares do touch."""

        def torn(codebook: Codebook, block: Array) -> Array:
            first, second = codebook.best_two(block)
            return np.where(first == NO_UNIT, np.nan, ~grid.touching(first, second))

        check_is_fitted(self)
        grid = self.grid_
        return self._average(X, torn)

    def u_matrix(self) -> Array:
        """Rows x columns: each unit's mean distance to its neighbours. Ridges part clusters."""
        check_is_fitted(self)
        codebook = self._codebook()
        heights, counts = np.zeros((2, len(codebook.units)))
        for units, others in self.grid_.links():
            heights[units] += np.linalg.norm(codebook.units[others] - codebook.units[units], axis=1)
            counts[units] += 1
        return (heights / np.maximum(counts, 1)).reshape(self.shape) * codebook.length

    def hit_map(self, X: Any) -> Array:
        """Rows x columns: how many rows each unit wins."""
        return self.hits(X).reshape(self.shape)

    def label_map(self, X: Any, labels: Any) -> Array:
        """Rows x columns: the commonest label among each unit's rows, or None if it has none.

        Blank labels (None or NaN) do not vote, and a tie goes to the label that was met first.
        """
        winners = np.asarray(self.predict(X)).tolist()
        labels = np.asarray(labels, dtype=object)
        if labels.shape != (len(winners),):
            raise ValueError(
                f"There must be one label for each of the {len(winners)} rows, "
                f"but labels has shape {labels.shape}."
            )
        commonest = np.full(len(self.components_), None)
        votes = Counter(zip(winners, labels.tolist(), strict=True))
        for (unit, label), _ in votes.most_common():
            if unit != NO_UNIT and commonest[unit] is None and not is_blank(label):
                commonest[unit] = label
        return commonest.reshape(self.shape)

    def component_planes(self) -> Array:
        """Inputs x rows x columns: the value of each input across the map."""
        check_is_fitted(self)
        return self.components_.T.reshape(-1, *self.shape)

    def cluster_units(self, n: int | None = None) -> Array:
        """A cluster for each unit, from 0 (the most rows) to n - 1: FlowSOM's metaclusters.

        Units are merged by the distance between the means of their rows, so a small population
        that stands apart keeps a cluster of its own.
        """
        check_is_fitted(self)
        n = self.n_clusters if n is None else n
        check_number("n_clusters", n, at_least=1, at_most=len(self.components_), whole=True)
        means = self.components_ if self.unit_means_ is None else self.unit_means_
        return merge_groups(self._frame().enter(means), self.unit_sizes_, cast(int, n))

    def predict_clusters(self, X: Any, n: int | None = None) -> Any:
        """The cluster of each row's nearest unit, or -1 for a row that is wholly blank."""
        return np.append(self.cluster_units(n), NO_UNIT)[np.asarray(self.predict(X))]

    def _check_parameters(self) -> None:
        n_units = math.prod(check_shape("shape", self.shape, MAX_SIDE))
        check_number("The number of units", n_units, at_most=MAX_UNITS)
        if self.n_clusters is not None:
            check_number("n_clusters", self.n_clusters, at_least=1, at_most=n_units, whole=True)
        check_choice("topology", self.topology, ["rectangular", "hexagonal"])
        check_choice("algorithm", self.algorithm, ["batch", "online"])
        if isinstance(self.init, str):
            check_choice("init", self.init, ["pca", "random"])
        if self.toroidal and self.topology == "hexagonal" and self.shape[0] % 2:
            raise ValueError(
                f"A hexagonal torus needs an even number of rows to close up, not {self.shape[0]}."
            )
        _path("radius", self.radius, (1, 1))
        _path("learning_rate", self.learning_rate, (1, 1), at_most=1)

    def _start_rows(self) -> int:
        on_rows = isinstance(self.init, str) and self.init == "random"
        return max(_START_ROWS, on_rows * math.prod(self.shape))

    def _presentations(self, n_rows: int | None) -> int:
        n_units = math.prod(self.shape)
        if n_rows is None:
            return max(5000, 50 * n_units)
        # With more inputs, a unit needs more rows to average its noise away.
        per_unit = min(180 + 2 * self.n_features_in_, 310)
        return max(5000, min(per_unit * n_units, 20 * n_rows))

    def _start(self, sample: Array, rng: np.random.Generator, rows: Rows | None = None) -> None:
        frame, grid = self._choose_frame(sample, rows), self.grid_
        if self.standardize:
            self.scale_ = column_deviations(rows or ArrayRows(sample), frame)
            frame = self._frame()
        self.unit_means_, self.unit_sizes_ = None, np.zeros(grid.n_units, np.int64)
        filled = np.nan_to_num(frame.enter(sample))
        if not isinstance(self.init, str):
            self.components_ = starting_units(self.init, grid.n_units, sample.shape[1])
        elif self.init == "pca":
            self.components_ = frame.leave(principal_sheet(filled, grid))
        else:
            self.components_ = frame.leave(filled[rng.permutation(grid.n_units) % len(filled)])

    def _learn(self, block: Array) -> None:
        frame, grid = self._frame(), self.grid_
        rates = self._schedule(block, *_path("learning_rate", self.learning_rate, _ONLINE_RATES))
        last = _ONLINE_RADIUS_SHARE * self._batch_last_radius()
        radii = self._schedule(block, *self._radii(max(self.shape) / 10, last))
        weights = frame.enter_single(self.components_).T.copy()
        inside = frame.enter_single(block)
        winners = learn_online(inside, weights, rates, radii, grid.down, grid.across)
        self.components_, self.unit_means_ = frame.leave(weights.T), None
        settled = winners[max(self.n_planned_ // 2 - self.n_samples_seen_, 0) :]
        self.unit_sizes_ += np.bincount(settled[settled != NO_UNIT], minlength=grid.n_units)

    def _radii(self, first: float, last: float) -> tuple[float, float]:
        # A map that starts in order needs no wide neighbourhood to untangle it.
        if not (isinstance(self.init, str) and self.init == "pca"):
            first = max(self.shape) / 2
        return _path("radius", self.radius, (max(first, 2 * last), last))

    def _batch_last_radius(self) -> float:
        return float(np.clip(math.prod(self.shape) / _UNITS_PER_RADIUS, *_LAST_RADII))

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        wanted = self._start_rows()
        plans_samples = self.algorithm == "batch" and not self.n_epochs
        sample = rows.sample(max(wanted, plans_samples * sample_size(self.grid_)), rng)
        self._start(sample[:wanted], rng, rows)
        if self.algorithm == "online":
            self._present_shuffled(rows, rng)
            frame = self._frame()
            self._keep(sums_by_winner(rows.map(frame.enter_single), frame.enter(self.components_)))
        else:
            self._train_in_batches(rows, sample)

    def _train_in_batches(self, rows: Rows, sample: Array) -> None:
        grid, frame, last = self.grid_, self._frame(), self._batch_last_radius()
        radii = self._radii(max(self.shape) / 6, last)
        steps = (
            full_steps(rows, frame, radii, self.n_epochs)
            if self.n_epochs
            else sampled_steps(rows, sample, frame, radii, grid)
        )
        self.n_planned_ = sum(step.rows.n_rows for step in steps)
        units = frame.enter(self.components_)
        with self._learning(self.n_planned_, record_all=True) as count_rows:
            for step in steps:
                won = sums_by_winner(step.rows, units)
                units = learn_batch(units, won, step, grid)
                self.components_ = frame.leave(units)
                count_rows(step.rows.n_rows)
        self._keep(won)

    def _keep(self, won: tuple[Array, Array]) -> None:
        (sums, counts), frame = won, self._frame()
        means = frame.enter(self.components_)
        np.divide(sums, counts, out=means, where=counts >= _FEWEST_AVERAGED)
        self.unit_means_, self.unit_sizes_ = frame.leave(means), counts.max(axis=1).astype(np.int64)


def suggested_shape(n_rows: int, n_clusters: int | None = None) -> tuple[int, int]:
    """A square of about 5·√n_rows units, up to 30 x 30. Its side is even, so any torus closes.

    For clustering it has about 10 units a cluster, and 100 at least.
    """
    n_units = max(100, 10 * n_clusters) if n_clusters else 5 * math.sqrt(n_rows)
    side = min(2 * max(round(math.sqrt(n_units) / 2), 1), 30)
    return side, side


def _path(
    name: str, value: Any, default: tuple[float, float], at_most: float | None = None
) -> tuple[float, float]:
    """The first and last values of a parameter that is "auto", a number or a pair."""
    if isinstance(value, str) and value == "auto":
        return default
    first, last = value if np.shape(value) == (2,) else (value, value)
    for end in (first, last):
        check_number(name, end, above=0, at_most=at_most)
    return first, last
