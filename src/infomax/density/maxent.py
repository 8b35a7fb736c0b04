"""The non-linear maximum-entropy filter and its inverse generator (Smith 1995, ch. 4)."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.base import DensityMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from infomax.columns.estimator import TableEstimator
from infomax.core.aliases import FilePath, Seed
from infomax.core.messages import shortened
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.density.stages import fit_stages, rows_to_hold
from infomax.density.table_model import TableModel
from infomax.rows.checkpoints import resuming

_LISTED_RULES = 20


class MaxEntFilter(TableModel, TransformerMixin, DensityMixin, TableEstimator):
    """Turns the rows of a table into independent, evenly spread outputs, and back.

    Each output is one column's distribution function given the columns before it: a mixture of
    Student-t components, corrected by boosted trees and held to the table's rules. Everything is
    chosen on held-out rows. The same fit scores, generates, predicts, fills and explains rows. It
    takes rows to be independent, and it promises no privacy.

    The trees that predict and fill cells are learnt when first needed, or when the model is saved.
    So the first `impute`, `conditional` or `explain` takes about two thirds as long as `fit`.

    Parameters
    ----------
    output : "normal", "uniform" or "imputed"
        What `transform` returns: a standard normal code; a code in (0, 1), which cannot tell apart
        rows beyond about eight standard deviations; or the table with its blanks filled, for use
        as an imputer in a `Pipeline`.
    trees : bool
        Whether trees correct the mixture. Without them the fit is several times as quick, and
        generated rows of a mixed table are much easier to tell from real ones.
    rules : list of str, optional
        SQL conditions that every row keeps, such as "end >= start". Others are found unasked.
    effort : float
        Scales the size of the mixture, and with it the time of every method.
    kinds : dict, optional
        Overrides the inferred kinds, by column name or position: "continuous", "rounded",
        "category", "date", "constant", "identifier" or "ignored". The last two are not modelled:
        in samples an identifier has fresh values, and an ignored column is blank.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional

    Attributes
    ----------
    column_kinds_ : dict
    rules_ : list of str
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

    transform = TableModel.transform  # `set_output` wraps only what a class names itself.

    def __init__(
        self,
        output: str = "normal",
        *,
        trees: bool = True,
        rules: Sequence[str] | None = None,
        effort: float = 1.0,
        kinds: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.output = output
        self.trees = trees
        self.rules = rules
        self.effort = effort
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "distribution_")

    @property
    def n_components_(self) -> int:
        return self.distribution_.density.n_components

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None, *, checkpoint: FilePath | None = None) -> Self:
        """Learn from an array, a frame, a file or a Dask collection. Rows with blanks count too.

        A fit that was stopped resumes from the file `checkpoint`, which is deleted at the end.
        """
        check_choice("output", self.output, ("normal", "uniform", "imputed"))
        check_choice("trees", self.trees, (True, False))
        check_number("effort", self.effort, at_least=0.05, at_most=100)
        with resuming(checkpoint, self) as kept:
            rng = make_rng(kept.seed)
            held = functools.partial(rows_to_hold, effort=self.effort, trees=self.trees)
            cells, sample = self._learn_columns(X, rng, held)
            self.distribution_, information = fit_stages(
                self._modelled, kept.watch(cells), sample, self.effort, self.trees, self.rules, rng
            )
        self.entropy_, self.redundancy_, self.gain_over_gaussian_ = (
            nats / math.log(2) for nats in information
        )
        self.n_searched_rows_ = len(sample)
        return self

    def summary(self) -> str:
        """A few lines on what the fit found."""
        check_is_fitted(self)
        rows, described = self.distribution_.density.rows, self.describe_columns()
        width = min(max(map(len, described)), 30)
        lines = [f"{rows:,} rows, {len(described):,} columns, {self.n_components_:,} components"]
        if self.n_searched_rows_ < rows:
            lines.append(
                f"Settings were chosen on {self.n_searched_rows_:,} rows, then fitted to all."
            )
        shown = [name for j, name in enumerate(described) if j < 30 or "ignored" in described[name]]
        lines += [f"  {name:{width}}  {described[name]}" for name in shown]
        if len(shown) < len(described):
            lines.append(f"  and {len(described) - len(shown):,} more")
        if rules := self.rules_:
            lines += ["Rules:", *(f"  {shortened(rule, 200)}" for rule in rules[:_LISTED_RULES])]
            if len(rules) > _LISTED_RULES:
                lines.append(f"  and {len(rules) - _LISTED_RULES:,} more")
        return "\n".join(
            [
                *lines,
                f"Entropy: {self.entropy_:.2f} bits a row",
                f"Redundancy removed: {self.redundancy_:.2f} bits beyond independent columns, "
                f"{self.gain_over_gaussian_:.2f} beyond a Gaussian",
            ]
        )
