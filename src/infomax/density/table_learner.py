"""Fitting a filter to a table. It needs no scikit-learn, so commands start quickly."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from infomax.columns.learning import learn_columns
from infomax.core.aliases import FilePath, Seed
from infomax.core.messages import shortened
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.density.stages import fit_stages, rows_to_hold
from infomax.density.table_model import TableModel
from infomax.rows.checkpoints import resuming

_LISTED_RULES = 20


class TableLearner(TableModel):
    """A `MaxEntFilter` that is no scikit-learn estimator, and so fits only Polars' tables."""

    stands_for = "MaxEntFilter"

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
            cells, sample = learn_columns(self, X, self.kinds, rng, held)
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
        self._check_fitted()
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
