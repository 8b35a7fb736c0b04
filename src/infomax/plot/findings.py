"""The numbers behind the report: held-out flatness, copies, and what each column holds."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import kolmogi, ndtri
from sklearn.base import clone

from infomax.core.aliases import Array
from infomax.outliers.ranking import kinds_for_subset, shown

_FEWEST_ROWS = 10
_MOST_FITTED, _MOST_HELD_OUT = 50_000, 20_000


class HeldOut(NamedTuple):
    """The uniform code of rows that its model never saw, for the columns that can be flat."""

    code: Array
    names: list[str]
    fitted_rows: int
    distance: float  # The largest Kolmogorov distance of a column from uniform.
    chance_distance: float  # What a perfect code stays under, 19 times in 20.
    correlation: float


class Copies(NamedTuple):
    generated: float  # The share of generated rows that equal a real one.
    real: float  # The share of real rows that equal another.
    sample_count: int


def held_out_code(model: Any, table: pl.DataFrame, rng: np.random.Generator) -> HeldOut | None:
    """Fit the model's like to four fifths of the rows, and encode the rest. None: too few rows."""
    table = table[list(model.get_feature_names_out())]
    # Equal rows fall on one side, or the held-out ones would have been seen after all.
    groups = table.hash_rows().rank("dense").to_numpy() - 1
    held = rng.permutation(groups.max() + 1)[groups] % 5 == 0
    fitted, unseen = (rng.permutation(np.flatnonzero(side)) for side in (~held, held))
    if min(len(fitted), len(unseen)) < _FEWEST_ROWS:
        return None
    fitted, rows = fitted[:_MOST_FITTED], table[unseen[:_MOST_HELD_OUT]]
    second = clone(model).set_params(
        output="uniform", kinds=kinds_for_subset(model), random_state=rng
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of labels left unseen.
        code = np.asarray(second.fit(table[fitted]).transform(rows))
    outputs = list(second.get_feature_names_out())
    flat = [
        place
        for place, name in enumerate(outputs)
        if second.column_kinds_[name] in ("continuous", "rounded", "date")
        and rows[name].count() >= _FEWEST_ROWS
        and table[name].drop_nulls().unique_counts().max() <= 0.1 * table[name].count()
    ]
    code = code[:, flat]
    columns = [np.sort(column[~np.isnan(column)]) for column in code.T]
    fewest = min(map(len, columns), default=1)
    scores = np.nan_to_num(ndtri(np.clip(code, 1e-6, 1 - 1e-6)))
    correlations = np.corrcoef(scores.T) if len(flat) > 1 else np.zeros((1, 1))
    return HeldOut(
        code,
        [outputs[place] for place in flat],
        len(fitted),
        distance=max(map(_kolmogorov_distance, columns), default=0.0),
        chance_distance=float(kolmogi(0.05 / max(len(flat), 1)) / np.sqrt(fewest)),
        correlation=float(np.abs(np.triu(correlations, 1)).max()),
    )


def _kolmogorov_distance(ordered: Array) -> float:
    middles = (np.arange(len(ordered)) + 0.5) / len(ordered)
    return float(np.abs(ordered - middles).max() + 0.5 / len(ordered))


def count_copies(table: pl.DataFrame, samples: pl.DataFrame) -> Copies:
    real = table[samples.columns]
    both = pl.concat([real, samples], how="vertical_relaxed")
    # A float32 table's values come back as the nearest float64 decimals.
    both = both.cast({c.name: pl.Float32 for c in real if c.dtype == pl.Float32})
    hashes = both.hash_rows().to_numpy()
    generated = np.isin(hashes[real.height :], hashes[: real.height]).mean()
    return Copies(float(generated), float(real.is_duplicated().sum()) / real.height, samples.height)


def describe_column(cells: pl.Series, description: str) -> dict[str, Any]:
    present = cells.drop_nulls().alias("cell")
    if description.startswith("ignored"):
        examples = ""  # Names, identifiers and notes have no place on the page.
    elif not len(present):
        examples = "none"
    elif description.startswith(("category", "constant")):
        counts = present.value_counts().sort("count", "cell", descending=[True, False])
        examples = ", ".join(map(shown, counts["cell"][:5])) + ", …" * (counts.height > 5)
    else:
        examples = f"{shown(present.min(), 5)} to {shown(present.max(), 5)}"
    return {
        "name": cells.name,
        "description": description,
        "blank": cells.null_count() / len(cells),
        "distinct": present.n_unique(),
        "examples": examples,
    }
