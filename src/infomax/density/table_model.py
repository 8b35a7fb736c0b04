"""What a fitted filter does with tables. It needs no scikit-learn, so commands start quickly."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logit, ndtri_exp

from infomax.columns.fitted import FittedColumns
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.density.model import Density
from infomax.rows.blocks import as_float, gather
from infomax.rows.checks import check_codes, inside_unit_interval, open_input
from infomax.rows.partitions import Partitions


class Imputation(NamedTuple):
    """Three copies of a table, with each blank's best value and the ends of its interval."""

    values: Any
    lower: Any
    upper: Any


class Explanation(NamedTuple):
    """`surprise` is (rows, modelled columns) in nats; `expected` is a table of the same shape."""

    surprise: Array
    expected: Any


class TableModel(FittedColumns):
    """A `MaxEntFilter` without the means to fit."""

    density_: Density
    entropy_: float
    redundancy_: float
    gain_over_gaussian_: float
    n_searched_rows_: int

    def __init__(self, output: str = "normal", n_jobs: int | None = None) -> None:
        self.output = output
        self.n_jobs = n_jobs

    @threaded
    def transform(self, X: Any) -> Any:
        """The code of each row: one output for each modelled column. Blanks stay blank (NaN)."""
        X = open_input(X)
        if self.output == "imputed" and not isinstance(X, Partitions):
            return self._modelled_part(self.impute(X))
        cells, density = self._cells(X), self.density_
        if self.output == "imputed":
            filled = cells.map(lambda block: density.fill_blanks(block)[:, 0])
            return filled.collect_as(self._builder(cells.is_lazy), density.block_rows)
        squash = _to_normal if self.output == "normal" else _to_uniform
        return cells.map(density.encode).map(squash).collect()

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes, as the kind of table that the model was fitted on."""
        self._check_fitted()
        check_choice("To decode, output", self.output, ("normal", "uniform"))
        codes = check_codes(self, X, len(self.density_.columns), allow_blank=True)
        unsquash = _from_normal if self.output == "normal" else _from_uniform
        cells = codes.map(as_float).map(unsquash).map(self.density_.decode)
        return cells.collect_as(self._builder(cells.is_lazy), 512)

    @threaded
    def score_samples(self, X: Any) -> Array:
        """Each row's log density in nats. Blanks are marginalised.

        Labels and point masses count by their probability, and rounded values by their
        probability over their step.
        """
        return self._cells(X).map(self.density_.log_density).collect()

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density, in nats a row."""
        return float(self.score_samples(X).mean())

    @threaded
    def sample(
        self, n: int = 1, given: Mapping[Any, Any] | None = None, random_state: Seed = None
    ) -> Any:
        """Generate `n` rows. `given` fixes columns, by name or position, to one value or `n`."""
        self._check_fitted()
        check_number("n", n, at_least=0, whole=True)
        density, rng = self.density_, make_rng(random_state)
        if given:
            cells = self._draw(self._given_cells(given, n), rng)
        else:
            seed = int(rng.integers(2**63))
            cells = gather(
                lambda span: density.sample(span.stop - span.start, _rng_at(seed, span)), n, 16384
            )
        return self._generated_table(cells, rng)

    def _draw(self, cells: Array, rng: np.random.Generator) -> Array:
        density, seed = self.density_, int(rng.integers(2**63))
        return gather(
            lambda span: density.draw_blanks(cells[span], _rng_at(seed, span)),
            len(cells),
            density.block_rows,
        )

    @threaded
    def impute(
        self,
        X: Any,
        *,
        interval: float | None = None,
        draws: int | None = None,
        random_state: Seed = None,
    ) -> Any:
        """A copy of X with each blank filled by its median, or likeliest label, given its row.

        With `interval`, such as 0.9, returns an `Imputation` with the ends of each number's
        central interval. With `draws`, returns a list of that many tables, each filled at random
        from the joint distribution. Cells that were present never change.
        """
        if interval is not None and draws is not None:
            raise ValueError("Ask for an interval or for draws, not both.")
        if interval is not None:
            check_number("interval", interval, above=0, at_most=0.999999)
        if draws is not None:
            check_number("draws", draws, at_least=1, whole=True)
        X = open_input(X)
        if isinstance(X, Partitions):
            if interval is not None or draws is not None:
                raise ValueError(
                    "Intervals and draws need a table in memory. Use the command infomax impute."
                )
            self._cells(X)  # Faults in the columns are reported at once.
            return X.apply(copy.copy(self).impute, X.template)
        cells, density = np.asarray(self._cells(X).collect()), self.density_
        blank = np.isnan(cells)
        incomplete = np.flatnonzero(blank.any(1))
        wanting = cells[incomplete]

        def table(filled: Array) -> Any:
            cells[incomplete] = filled
            return self._filled_table(X, blank, cells)

        if draws is not None:
            rng = make_rng(random_state)
            return [table(self._draw(wanting, rng)) for _ in range(draws)]
        filled = gather(
            lambda span: density.fill_blanks(wanting[span], interval),
            len(wanting),
            density.block_rows,
        )
        tables = [table(version) for version in filled.swapaxes(0, 1)]
        return tables[0] if interval is None else Imputation(*tables)

    @threaded
    def explain(self, X: Any) -> Explanation:
        """How surprising each cell is given the rest of its row, and what was expected there.

        Surprise is the log of how many times likelier the likeliest value was, on the column's
        warped scale: 0 at best, and 4.5 nats at three standard deviations of a normal.
        """
        cells, density = self._cells(X), self.density_
        both = np.asarray(cells.map(density.explain).collect(density.block_rows))
        return Explanation(both[:, 0], self._builder()(both[:, 1]))


def _rng_at(seed: int, span: slice) -> np.random.Generator:
    return np.random.default_rng([seed, span.start])


def _to_normal(logits: Array) -> Array:
    return -np.sign(logits) * ndtri_exp(log_expit(-np.abs(logits)))


def _from_normal(codes: Array) -> Array:
    tail = log_ndtr(-np.abs(codes))
    return np.sign(codes) * (np.log1p(-np.exp(tail)) - tail)


def _to_uniform(logits: Array) -> Array:
    return inside_unit_interval(expit(logits))


def _from_uniform(codes: Array) -> Array:
    return logit(inside_unit_interval(codes))
