"""The numbers behind the report: the verdict, held-out rows, and what each column holds."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import kolmogi, ndtri

from infomax.columns.twins import first_twins
from infomax.core.aliases import Array
from infomax.core.state import parameters_of
from infomax.density.table_learner import TableLearner
from infomax.measures.comparison.alignment import align
from infomax.measures.comparison.comparing import compare_tables, input_tables
from infomax.measures.comparison.copying import Copying, measure_copying
from infomax.measures.comparison.pool import find_records
from infomax.measures.comparison.verdict import Comparison
from infomax.measures.comparison.wording import Sides, spelt_p
from infomax.outliers.blame import shown
from infomax.outliers.ranking import kinds_for_subset
from infomax.rows.partitions import RowError

_FEWEST_ROWS = 10
_MOST_FITTED, _MOST_HELD_OUT = 50_000, 20_000
_OFTEN_AUC, _EASY_AUC = 0.65, 0.8
_SIDES = Sides("the data", "the sample")


class Flatness(NamedTuple):
    """The dithered code of rows that its model never saw, with the least flat column first."""

    code: Array
    names: list[str]
    distance: float  # That column's Kolmogorov distance from uniform.
    chance_distance: float  # What it stays under if the whole code is perfect, 19 times in 20.
    correlation: float


class HeldOut(NamedTuple):
    fitted_rows: int
    rows: int
    flatness: Flatness | None
    copying: Copying


class Copies(NamedTuple):
    generated: float  # The share of generated rows that equal a real one.
    real: float  # The share of real rows that equal another.
    sample_count: int


def judge_samples(
    model: Any, table: pl.DataFrame, samples: pl.DataFrame, rng: np.random.Generator
) -> Comparison:
    """Of the modelled columns. The others are in no sample as they are in the table."""
    given = input_tables(table[samples.columns], samples)
    return compare_tables(given, kinds_for_subset(model), model.n_jobs, rng, _SIDES)[0]


def judge_held_out(model: Any, table: pl.DataFrame, rng: np.random.Generator) -> HeldOut | None:
    """Fit the model's like to four fifths of the rows, and test it on the rest. None: too few."""
    table = table[list(model.get_feature_names_out())]
    # The copies of a record fall on one side, or the held-out ones would have been seen after all.
    codes = np.array([cells.rank("dense").fill_null(0) for cells in table], np.int64) - 1
    held = rng.permutation(table.height)[find_records(first_twins(codes.T), codes)] % 5 == 0
    fitted, unseen = (rng.permutation(np.flatnonzero(side)) for side in (~held, held))
    if min(len(fitted), len(unseen)) < _FEWEST_ROWS:
        return None
    train, rows = table[fitted[:_MOST_FITTED]], table[unseen[:_MOST_HELD_OUT]]
    kinds = kinds_for_subset(model)
    settings: dict[str, Any] = parameters_of(model) | {"kinds": kinds, "random_state": rng}
    second = TableLearner(**settings)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of labels left unseen.
        try:
            second.fit(train)
        except RowError:  # A declared rule's few exceptions can be too many for fewer rows.
            second.rules = None
            second.fit(train)
        code = second.dithered_code(rows, rng)
    samples = second.sample(rows.height, random_state=rng)
    copying = measure_copying(align(input_tables(train, samples, rows), kinds, rng), rng)
    flatness = _flatness(code, list(second.get_feature_names_out()))
    return HeldOut(train.height, rows.height, flatness, copying)


def headline(verdict: Comparison, held_out: HeldOut | None) -> str:
    """By the higher AUC, unless the held-out rows are too few to vouch for theirs."""
    auc, p_value = verdict.auc, spelt_p(verdict.p_value)
    if held_out and held_out.copying.holdout_auc - 3 * held_out.copying.holdout_auc_error > 0.5:
        auc = max(auc, held_out.copying.holdout_auc)
    elif not verdict.differ:
        return f"No test could tell generated rows from real ones ({p_value})."
    if auc >= _OFTEN_AUC:
        how = "are easy to tell" if auc >= _EASY_AUC else "can often be told"
        return f"Generated rows {how} from real ones."
    though = f", though together they differ ({p_value})" * verdict.differ
    return f"Generated rows are hard to tell from real ones{though}."


def _flatness(code: Array, names: list[str]) -> Flatness | None:
    counts = np.count_nonzero(~np.isnan(code), axis=0)
    usable = np.flatnonzero(counts >= _FEWEST_ROWS)
    if not len(usable):
        return None
    ordered = np.sort(code, axis=0)
    distances = np.array([_kolmogorov_distance(ordered[: counts[j], j]) for j in usable])
    chances = kolmogi(0.05 / len(usable)) / np.sqrt(counts[usable])
    order = np.argsort(-distances / chances, kind="stable")
    code = code[:, usable[order]]
    scores = np.nan_to_num(ndtri(np.clip(code, 1e-6, 1 - 1e-6)))
    varying = scores[:, scores.std(0) > 0]
    correlations = np.corrcoef(varying.T) if varying.shape[1] > 1 else np.zeros((1, 1))
    return Flatness(
        code,
        [names[j] for j in usable[order]],
        distance=float(distances[order[0]]),
        chance_distance=float(chances[order[0]]),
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
