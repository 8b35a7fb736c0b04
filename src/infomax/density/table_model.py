"""What a fitted filter does with tables. It needs no scikit-learn, so commands start quickly."""

import copy
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logit, ndtri_exp

from infomax.columns.cells import by_name
from infomax.columns.fitted import FittedColumns
from infomax.columns.frames_out import build_table
from infomax.columns.kinds import Column
from infomax.core.aliases import Array, Seed
from infomax.core.messages import listed, quoted, warn
from infomax.core.parallel import threaded, threads
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.density.distribution import TableDistribution
from infomax.density.trees.conditioning import Conditions
from infomax.density.trees.leaves import label_cells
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


class BlanksLeftWarning(UserWarning):
    """`impute` left blanks that rules explain."""


def blanks_left(counts: Mapping[str, int]) -> str:
    places = listed((f"{n:,} in {name!r}" for name, n in counts.items()), str, most=5)
    return f"Left {sum(counts.values()):,} blanks that rules explain: {places}."


class Conditional:
    """One column's distribution in each of some rows, given the rest of the row.

    Attributes
    ----------
    labels : list
        Of a category, or of a number with only two values.
    probabilities : array of shape (rows, labels)
    """

    def __init__(self, model: "TableModel", cells: Array, j: int) -> None:
        self._model, self._cells, self._j = model, cells, j
        self._column = model.distribution_.density.columns[j]

    @property
    def has_labels(self) -> bool:
        return self._j not in self._model.distribution_.density.layout.numbers

    def _of_labels(self) -> None:
        if not self.has_labels:
            raise AttributeError(
                f"Column {self._column.name!r} holds numbers or dates, so ask for its quantiles. "
                "For a probability of each value, fit with its kind set to 'category'."
            )

    def _answer(self, question: Callable[..., Array], *settings: Any) -> Array:
        with threads(self._model.n_jobs):
            return self._model._by_blocks(
                lambda span: question(self._cells[span], self._j, *settings), len(self._cells)
            )

    @property
    def labels(self) -> list[Any]:
        self._of_labels()
        cells = label_cells(self._column)
        return build_table([self._column], cells[:, None], "polars").to_series().to_list()

    @functools.cached_property
    def probabilities(self) -> Array:
        self._of_labels()
        return self._answer(self._model.distribution_.label_chances)

    def quantiles(self, levels: Any) -> Array:
        """Of a number or a date: (rows, levels), or (rows,) for one level such as 0.5."""
        found = self._quantile_cells(levels)
        return _plain_values(self._column, found.ravel()).reshape(len(found), *np.shape(levels))

    def typed_quantiles(self, levels: Any) -> list[Any]:
        """A Polars series for each level, of the type that the column came in."""
        found = self._quantile_cells(levels)
        return [
            build_table([self._column], cells[:, None], "polars").to_series() for cells in found.T
        ]

    def _quantile_cells(self, levels: Any) -> Array:
        wanted = np.asarray(levels, np.float64)
        if self._column.is_labelled:
            raise ValueError(
                f"Column {self._column.name!r} holds labels, so ask for its probabilities."
            )
        if wanted.ndim > 1 or not wanted.size or not ((wanted >= 0) & (wanted <= 1)).all():
            raise ValueError(
                f"levels must lie from 0 to 1, such as [0.1, 0.5, 0.9], not {levels!r}."
            )
        return self._answer(
            self._model.distribution_.quantiles, wanted.reshape(-1).clip(1e-9, 1 - 1e-9)
        )


def _plain_values(column: Column, cells: Array) -> Array:
    """Floats or NumPy times, whatever type the column came in."""
    if column.kind != "date":
        return column.tidy(cells)
    plain = replace(column, frame_type=None, is_spelt=False)
    return build_table([plain], cells[:, None], "polars").to_series().to_numpy()


class TableModel(FittedColumns):
    """A `MaxEntFilter` without the means to fit."""

    stands_for = "MaxEntFilter"

    distribution_: TableDistribution
    entropy_: float
    redundancy_: float
    gain_over_gaussian_: float
    n_searched_rows_: int

    def __init__(self, output: str = "normal", n_jobs: int | None = None) -> None:
        self.output = output
        self.n_jobs = n_jobs

    @property
    def rules_(self) -> list[str]:
        """The rules that generated rows and filled cells keep: those declared, then those found."""
        return self.distribution_.rulebook.texts

    def _by_blocks(self, work: Callable[[slice], Array], n_rows: int) -> Array:
        return gather(work, n_rows, self.distribution_.block_rows)

    def _place(self, column: Any) -> int:
        """Among the modelled columns, of one given by name or position."""
        (name,) = by_name({column: None}, [column.name for column in self.columns_])
        names = [column.name for column in self._modelled]
        if name not in names:
            raise ValueError(f"Column {name!r} is left out of the model.")
        return names.index(name)

    @threaded
    def transform(self, X: Any) -> Any:
        """The code of each row: one output for each modelled column. Blanks stay blank (NaN)."""
        X = open_input(X)
        if self.output == "imputed" and not isinstance(X, Partitions):
            return self._modelled_part(self.impute(X, everywhere=True))
        cells, distribution = self._cells(X), self.distribution_
        if self.output == "imputed":
            filled = cells.map(lambda block: distribution.fill_blanks(block, np.isnan(block))[:, 0])
            return filled.collect_as(self._builder(cells.is_lazy), distribution.block_rows)
        squash = _to_normal if self.output == "normal" else _to_uniform
        return cells.map(distribution.encode).map(squash).collect(distribution.block_rows)

    @threaded
    def dithered_code(self, X: Any, random_state: Seed = None) -> Array:
        """A uniform code in which each label or tied value lies anywhere in its interval.

        `transform` gives the interval's middle. This code is flat if the model is right.
        """
        cells, seed = np.asarray(self._cells(X).collect()), _seed(make_rng(random_state))
        return expit(
            self._by_blocks(
                lambda span: self.distribution_.encode(cells[span], _rng_at(seed, span)), len(cells)
            )
        )

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes, as the kind of table that the model was fitted on."""
        self._check_fitted()
        check_choice("To decode, output", self.output, ("normal", "uniform"))
        codes = check_codes(self, X, len(self._modelled), allow_blank=True)
        unsquash = _from_normal if self.output == "normal" else _from_uniform
        cells = codes.map(as_float).map(unsquash).map(self.distribution_.decode)
        return cells.collect_as(self._builder(cells.is_lazy), self.distribution_.block_rows)

    @threaded
    def score_samples(self, X: Any) -> Array:
        """Each row's log density in nats. Blanks are marginalised.

        Labels and point masses count by their probability, and rounded values by their
        probability over their step.
        """
        return (
            self._cells(X)
            .map(self.distribution_.log_density)
            .collect(self.distribution_.block_rows)
        )

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density, in nats a row."""
        return float(self.score_samples(X).mean())

    @threaded
    def sample(
        self,
        n: int = 1,
        given: Mapping[Any, Any] | None = None,
        random_state: Seed = None,
        blanks: bool = True,
    ) -> Any:
        """Generate `n` rows, with blanks as the data had them unless `blanks` is false.

        `given` holds columns, by name or position, to a value, `n` values, a `slice` with both
        ends included, a `set` of values, or None for blank.
        """
        self._check_fitted()
        check_number("n", n, at_least=0, whole=True)
        conditions, rng = self._conditions(given, n) if given else None, make_rng(random_state)
        distribution, seed = self.distribution_, _seed(rng)

        def draw(span: slice) -> Array:
            wanted = conditions and conditions.take(span)
            return distribution.sample(span.stop - span.start, _rng_at(seed, span), blanks, wanted)

        rows = (
            distribution.block_rows
            if distribution.stage
            else distribution.density.block_rows
            if given
            else 16384
        )
        return self._generated_table(gather(draw, n, rows), rng, blanks)

    def _conditions(self, given: Mapping[Any, Any], n: int) -> Conditions:
        values, ranges, sets = {}, {}, {}
        for key, value in given.items():
            column = self.distribution_.density.columns[j := self._place(key)]
            if (
                isinstance(value, slice)
                and value.start is not None
                and value.start == value.stop
                and column.kind == "continuous"
            ):
                values[key] = value.start
            elif isinstance(value, slice):
                if not column.is_number or value.step is not None:
                    raise ValueError(
                        f"A range has two ends, and needs numbers or dates. For {column.name!r}, "
                        "give a set of values."
                    )
                low, high = self._given_cells({key: [value.start, value.stop]}, 2)[:, j]
                ranges[j] = low, high = np.fmax(low, column.low), np.fmin(high, column.high)
                if not low <= high or (
                    column.is_flag and not any(low <= v <= high for v in column.labels)
                ):
                    ends = listed(
                        _plain_values(column, np.array([column.low, column.high])),
                        str,
                        separator=" to ",
                    )
                    raise ValueError(
                        f"Column {column.name!r} has no value from {value.start} to {value.stop}. "
                        f"It runs from {ends}."
                    )
                if column.is_flag:
                    del ranges[j]
                    sets[j] = np.array([v for v in column.labels if low <= v <= high])
            elif value is None or isinstance(value, set | frozenset):
                members = [None] if value is None else list(value)
                sets[j] = (
                    np.unique(self._given_cells({key: members}, len(members))[:, j])
                    if members
                    else np.zeros(0)
                )
                if not self.distribution_.chain.has_blanks[j]:
                    sets[j] = sets[j][~np.isnan(sets[j])]
                if not len(sets[j]):
                    raise ValueError(
                        f"Column {column.name!r} was never blank."
                        if members
                        else f"The set for {column.name!r} is empty."
                    )
            else:
                values[key] = value
        return Conditions(self._given_cells(values, n), ranges, sets)

    @threaded
    def impute(
        self,
        X: Any,
        *,
        interval: float | None = None,
        draws: int | None = None,
        random_state: Seed = None,
        everywhere: bool = False,
        shared_state: Seed = None,
    ) -> Any:
        """A copy of X with each blank filled by its median, or likeliest label, given its row.

        With `interval`, such as 0.9, returns an `Imputation` with the ends of each number's
        central interval. With `draws`, returns a list of that many tables, each filled at random
        from the joint distribution. Cells that were present never change. A blank that a rule
        explains, such as a renter's mortgage, is left and counted in a warning, unless
        `everywhere`.

        The rows of each drawn table share one draw of the model's own error. To fill one table in
        parts, give each part its own `random_state` and all the same `shared_state`.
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
            return X.apply(
                functools.partial(copy.copy(self).impute, everywhere=everywhere), X.template
            )
        cells, distribution = np.asarray(self._cells(X).collect()), self.distribution_
        blank = distribution.to_fill(cells, everywhere)
        incomplete, rulebook = np.flatnonzero(blank.any(1)), distribution.rulebook
        wanting, wanted = cells[incomplete], blank[incomplete]

        def tables(versions: Iterable[Array], best: Array | None = None) -> list[Any]:
            """A filled cell can explain another blank, as "renter" does a mortgage."""
            found = []
            for version in versions:
                decided = version if best is None else best
                is_left = wanted & (not everywhere and rulebook.blanks_asked(decided, True))
                cells[incomplete], blank[incomplete] = (
                    np.where(is_left, np.nan, version),
                    wanted & ~is_left,
                )
                found.append(self._filled_table(X, blank, cells))
                if len(found) == 1:
                    self._warn_of_filling(
                        cells, everywhere, rulebook.newly_defied(wanting, version)
                    )
            return found

        if draws is not None:
            rng = make_rng(random_state)
            seeds = [_seed(rng) for _ in range(draws)]
            shared = make_rng(seeds[0] + 1 if shared_state is None else shared_state)

            def draw(seed: int, doubt: int) -> Array:
                rows = (
                    distribution.block_rows
                    if distribution.stage
                    else distribution.density.block_rows
                )
                return gather(
                    lambda span: distribution.draw_blanks(
                        wanting[span], wanted[span], _rng_at(seed, span), doubt
                    ),
                    len(wanting),
                    rows,
                )

            return tables(draw(seed, _seed(shared)) for seed in seeds)
        filled = self._by_blocks(
            lambda span: distribution.fill_blanks(wanting[span], wanted[span], interval),
            len(wanting),
        )
        found = tables(filled.swapaxes(0, 1), filled[:, 0])
        return found[0] if interval is None else Imputation(*found)

    def _warn_of_filling(self, cells: Array, everywhere: bool, defied: dict[str, int]) -> None:
        explained = np.isnan(cells) & ~self.distribution_.to_fill(cells, everywhere)
        counts = zip(self._modelled, explained.sum(0).tolist(), strict=True)
        if left := {column.name: count for column, count in counts if count}:
            warn(f"{blanks_left(left)} To fill those too, pass everywhere=True.", BlanksLeftWarning)
        for text, count in defied.items():
            warn(
                f"In {count:,} rows, no filling was found that keeps the rule {quoted(text)}. "
                "A rule is best kept as an equation, or with one column alone on a side."
            )

    @threaded
    def conditional(self, X: Any, column: Any) -> Conditional:
        """The distribution of one column, by name or position, given the rest of each row.

        The result has `labels` and `probabilities`, or `quantiles(levels)`. What X holds in that
        column is not looked at, and a frame need not have it.
        """
        self._check_fitted()
        j, rest = self._place(column), copy.copy(self)
        if len(self._modelled) == 1:
            return Conditional(self, np.full((len(X), 1), np.nan), j)
        name = self._modelled[j].name
        rest.columns_ = [replace(c, kind="ignored") if c.name == name else c for c in self.columns_]
        return Conditional(
            self, np.insert(np.asarray(rest._cells(X).collect()), j, np.nan, axis=1), j
        )

    @threaded
    def explain(self, X: Any) -> Explanation:
        """How surprising each cell is given the rest of its row, and what was expected there.

        Surprise is the log of how many times likelier the likeliest label, or a typical number,
        was: 0 at best, and 4.5 nats at three standard deviations of a normal.
        """
        cells, distribution = self._cells(X), self.distribution_
        both = np.asarray(cells.map(distribution.explain).collect(distribution.block_rows))
        return Explanation(both[:, 0], self._builder()(both[:, 1]))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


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
