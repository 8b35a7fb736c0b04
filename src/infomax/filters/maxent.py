"""The non-linear maximum-entropy filter and its inverse generator (Smith 1995, ch. 4)."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logit, ndtri_exp
from sklearn.base import DensityMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array, FilePath, Seed
from infomax.blocks import Rows, as_float, gather
from infomax.checkpoints import resuming
from infomax.filters.density.cells import given_cells
from infomax.filters.density.fitting import fit_density, sample_size
from infomax.filters.density.frames import build_table, fill_table, modelled_part
from infomax.filters.density.model import Density
from infomax.filters.density.sources import column_names
from infomax.filters.tabular import TableEstimator
from infomax.inputs import check_codes, inside_unit_interval, open_input
from infomax.parallel import threaded
from infomax.parameters import check_choice, check_number, make_rng
from infomax.parts import Parts
from infomax.state import all_or_nothing


class Imputation(NamedTuple):
    """Three copies of a table, with each blank's best value and the ends of its interval."""

    values: Any
    lower: Any
    upper: Any


class Explanation(NamedTuple):
    """`surprise` is (rows, modelled columns) in nats; `expected` is a table of the same shape."""

    surprise: Array
    expected: Any


class MaxEntFilter(TransformerMixin, DensityMixin, TableEstimator):
    """Turns the rows of a table into independent, evenly spread outputs, and back.

    Each column is warped, the warped rows are modelled by a mixture of Student-t components, and
    each output is one column's distribution function given the columns before it, categories
    first. Everything is chosen on held-out rows. The same fit scores, generates, fills and
    explains rows. It is least at home with hundreds of columns, where it falls back to a few
    components, and it promises no privacy.

    Parameters
    ----------
    output : "normal", "uniform" or "imputed"
        What `transform` returns: a standard normal code; a code in (0, 1), which cannot tell apart
        rows beyond about eight standard deviations; or the table with its blanks filled, for use
        as an imputer in a `Pipeline`.
    effort : float
        Scales the size of the model, and with it the time of every method. Try 4 for a better fit.
    kinds : dict, optional
        Overrides the inferred kinds, by column name or position: "continuous", "rounded",
        "category", "date", "constant" or "ignored". Ignored columns are in no output.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional

    Attributes
    ----------
    column_kinds_ : dict
    entropy_ : float
        Bits a row. For numbers it is differential entropy, so it depends on their units.
    redundancy_ : float
        Bits a row saved over coding each column alone.
    gain_over_gaussian_ : float
        Bits a row saved over one Gaussian with independent categories.
    n_components_ : int

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2000, 2))
    >>> X = np.c_[x[:, 0], x[:, 0] ** 2 + 0.1 * x[:, 1]]
    >>> model = MaxEntFilter(random_state=0).fit(X)
    >>> np.allclose(model.inverse_transform(model.transform(X)), X)
    True
    >>> round(float(model.impute([[1.5, np.nan]])[0, 1]))
    2
    """

    density_: Density
    entropy_: float
    redundancy_: float
    gain_over_gaussian_: float
    n_searched_rows_: int

    def __init__(
        self,
        output: str = "normal",
        *,
        effort: float = 1.0,
        kinds: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.output = output
        self.effort = effort
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "density_")

    @property
    def n_components_(self) -> int:
        return len(self.density_.mixture.weights)

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None, *, checkpoint: FilePath | None = None) -> Self:
        """Learn from an array, a frame, a file or a Dask collection. Rows with blanks count too.

        A fit that was stopped resumes from the file `checkpoint`, which is deleted at the end.
        """
        check_choice("output", self.output, ("normal", "uniform", "imputed"))
        check_number("effort", self.effort, at_least=0.05, at_most=100)
        with resuming(checkpoint, self) as kept:
            rng = make_rng(kept.seed)
            cells, sample = self._learn_columns(
                X, rng, functools.partial(sample_size, effort=self.effort)
            )
            self.density_, measure = fit_density(
                self._modelled, kept.watch(cells), sample, self.effort, rng
            )
        self.entropy_, self.redundancy_, self.gain_over_gaussian_ = (
            nats / math.log(2) for nats in measure()
        )
        self.n_searched_rows_ = len(sample)
        return self

    def summary(self) -> str:
        """A few lines on what the fit found."""
        check_is_fitted(self)
        rows, described = self.density_.rows, self.describe_columns()
        width = min(max(map(len, described)), 30)
        lines = [f"{rows:,} rows, {len(described):,} columns, {self.n_components_:,} components"]
        if self.n_searched_rows_ < rows:
            lines.append(
                f"Settings were chosen on {self.n_searched_rows_:,} rows, then fitted to all."
            )
        shown = [name for j, name in enumerate(described) if j < 30 or described[name] == "ignored"]
        lines += [f"  {name:{width}}  {described[name]}" for name in shown]
        if len(shown) < len(described):
            lines.append(f"  and {len(described) - len(shown):,} more")
        return "\n".join(
            [
                *lines,
                f"Entropy: {self.entropy_:.2f} bits a row",
                f"Redundancy removed: {self.redundancy_:.2f} bits beyond independent columns, "
                f"{self.gain_over_gaussian_:.2f} beyond a Gaussian",
            ]
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The modelled columns, each of which has one output."""
        check_is_fitted(self)
        names = column_names(self) if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and names != column_names(self):
            raise ValueError("input_features is not equal to feature_names_in_.")
        kept = [
            n for n, column in zip(names, self.columns_, strict=True) if column.kind != "ignored"
        ]
        return np.array(kept, dtype=object)

    @threaded
    def transform(self, X: Any) -> Any:
        """The code of each row: one output for each modelled column. Blanks stay blank (NaN)."""
        X = open_input(X)
        if self.output == "imputed" and not isinstance(X, Parts):
            return modelled_part(self.impute(X), self.columns_, hasattr(self, "feature_names_in_"))
        cells, density = self._cells(X), self.density_
        if self.output == "imputed":
            filled = cells.map(lambda block: density.fill_blanks(block)[:, 0])
            return filled.collect_as(self._builder(cells), density.mixture.block_rows)
        squash = _to_normal if self.output == "normal" else _to_uniform
        return cells.map(density.encode).map(squash).collect()

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes, as the kind of table that the model was fitted on."""
        check_is_fitted(self)
        check_choice("To decode, output", self.output, ("normal", "uniform"))
        codes = check_codes(self, X, len(self.density_.columns), allow_blank=True)
        unsquash = _from_normal if self.output == "normal" else _from_uniform
        cells = codes.map(as_float).map(unsquash).map(self.density_.decode)
        return cells.collect_as(self._builder(cells), 512)

    def _builder(self, cells: Rows) -> Callable[[Array], Any]:
        # The partitions of a Dask data frame are pandas frames.
        container = "pandas" if cells.is_lazy and self.container_ else self.container_
        return functools.partial(build_table, self.density_.columns, container=container)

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
        check_is_fitted(self)
        check_number("n", n, at_least=0, whole=True)
        density, rng = self.density_, make_rng(random_state)
        if given:
            cells = self._draw(given_cells(self.columns_, given, n), rng)
        else:
            seed = int(rng.integers(2**63))
            cells = gather(
                lambda span: density.sample(span.stop - span.start, _rng_at(seed, span)), n, 16384
            )
        return build_table(density.columns, cells, self.container_)

    def _draw(self, cells: Array, rng: np.random.Generator) -> Array:
        density, seed = self.density_, int(rng.integers(2**63))
        return gather(
            lambda span: density.draw_blanks(cells[span], _rng_at(seed, span)),
            len(cells),
            density.mixture.block_rows,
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
        if isinstance(X, Parts):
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
            return fill_table(X, column_names(self), density.columns, blank, cells)

        if draws is not None:
            rng = make_rng(random_state)
            return [table(self._draw(wanting, rng)) for _ in range(draws)]
        filled = gather(
            lambda span: density.fill_blanks(wanting[span], interval),
            len(wanting),
            density.mixture.block_rows,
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
        both = np.asarray(cells.map(density.explain).collect(density.mixture.block_rows))
        return Explanation(both[:, 0], build_table(density.columns, both[:, 1], self.container_))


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
