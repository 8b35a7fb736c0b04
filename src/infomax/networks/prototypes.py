"""Networks whose units are points in the input space, of which the nearest wins.

Distances are taken over the cells of a row that are present. Learning runs in float32 on rows
that are centred and scaled, and answers are computed in float64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import threaded
from infomax.networks.base import Network, typical_size
from infomax.networks.codebook import Codebook, Coordinates
from infomax.rows.blocks import ArrayRows, BlockFunction, Rows

_CENTRE_ROWS = 255


class PrototypeNetwork(Network):
    """`transform` gives the distance to every unit, and `predict` the nearest."""

    center_: Array
    # One number, or one for each column if distances are in standard deviations.
    scale_: float | Array

    @threaded
    def predict(self, X: Any) -> Any:
        """The number of each row's nearest unit, or -1 for a row that is wholly blank."""
        return self._rows(X).map(self._codebook().winners).collect(self._block_rows())

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        return self.fit(X).predict(X)

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a row to its nearest unit."""
        return self._average(X, Codebook.errors)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance to the nearest unit, so that higher is better."""
        return -self._average(X, lambda codebook, block: codebook.errors(block) ** 2)

    @threaded
    def hits(self, X: Any) -> Array:
        """How many rows each unit wins."""
        rows, codebook = self._rows(X), self._codebook()
        return rows.sum(codebook.hits, self._block_rows()).astype(np.int64)

    @threaded
    def _average(self, X: Any, measure: Callable[["Codebook", Array], Array]) -> float:
        """The mean of a measure of each row, leaving out rows for which it is NaN."""
        rows, codebook = self._rows(X), self._codebook()

        def total(block: Array) -> tuple[Any, Any]:
            values = measure(codebook, block)
            return np.nansum(values), np.count_nonzero(~np.isnan(values))

        value, count = rows.sum(total, self._block_rows())
        if not count:
            raise ValueError("Every cell is blank, so there is nothing to measure.")
        return float(value / count)

    def _response(self) -> BlockFunction:
        return self._codebook().distances

    def _codebook(self) -> "Codebook":
        return Codebook(self.components_, self._frame())

    def _frame(self) -> "Coordinates":
        return Coordinates(self.center_, self.scale_)

    def _choose_frame(self, sample: Array, rows: Rows | None = None) -> "Coordinates":
        # Medians, so that one wild value does not use up the digits of float32.
        ordered = np.sort(sample[:_CENTRE_ROWS], axis=0)
        middle = np.count_nonzero(~np.isnan(ordered), axis=0) // 2
        center = ordered[middle, np.arange(sample.shape[1])]
        if np.isnan(center).any():  # A column that is seldom filled can still lie far from zero.
            first = (rows or ArrayRows(sample)).reduce(_first_present, _fill_blanks)
            center = _fill_blanks(center, first)
        self.center_ = np.nan_to_num(center)
        self.scale_ = typical_size(np.nan_to_num(ordered - self.center_))
        return self._frame()


def _first_present(block: Array) -> Array:
    return block[np.isnan(block).argmin(axis=0), np.arange(block.shape[1])]


def _fill_blanks(values: Array, others: Array) -> Array:
    return np.where(np.isnan(values), others, values)


def column_deviations(rows: Rows, frame: Coordinates) -> Array:
    """Each column's standard deviation over its present cells, or 1 if it does not vary."""

    def moments(block: Array) -> tuple[Array, Array, Array]:
        inside = frame.enter(block)
        present = ~np.isnan(inside)
        inside[~present] = 0
        return present.sum(axis=0), inside.sum(axis=0), np.einsum("ij,ij->j", inside, inside)

    count, total, squares = rows.sum(moments)
    count = np.maximum(count, 1)
    variances = squares / count - (total / count) ** 2
    return np.where(variances > 0, np.sqrt(np.abs(variances)) * frame.scale, 1.0)


def starting_units(init: Any, n_units: int, n_inputs: int) -> Array:
    """The caller's own starting weights, checked and copied."""
    units = np.array(init, dtype=np.float64)
    if units.shape != (n_units, n_inputs) or not np.isfinite(units).all():
        raise ValueError(
            f"init must hold finite numbers for {n_units} units by {n_inputs} inputs. "
            f"Its shape is {units.shape}."
        )
    return units
