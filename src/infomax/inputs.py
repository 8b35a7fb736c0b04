"""Checks on what callers pass to estimators, with errors that say where the fault is."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from infomax.aliases import Array, Seed
from infomax.blocks import ArrayRows, Rows, spans


def make_rng(seed: Seed) -> np.random.Generator:
    """A generator from any `random_state` that scikit-learn or NumPy accepts."""
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31))
    return np.random.default_rng(seed)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    whole: bool = False,
) -> None:
    if (
        isinstance(value, Integral if whole else Real)
        and np.isfinite(float(value))
        and (at_least is None or float(value) >= at_least)
        and (above is None or float(value) > above)
        and (at_most is None or float(value) <= at_most)
    ):
        return
    limits = {"at least": at_least, "above": above, "at most": at_most}
    wanted = "".join(f", {word} {limit}" for word, limit in limits.items() if limit is not None)
    raise ValueError(f"{name} must be a {'whole ' * whole}number{wanted}, not {value!r}.")


def column_label(estimator: Any, index: int) -> str:
    """How to name an input column in a message."""
    names = getattr(estimator, "feature_names_in_", None)
    return str(index) if names is None else repr(str(names[index]))


def select_columns(X: Any, names: Sequence[str] | Array | None) -> Any:
    """A frame's columns in the order that a model was fitted on. Anything else is unchanged."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if names is None or not isinstance(frame, nw.DataFrame) or frame.columns == list(names):
        return X
    present = set(frame.columns)
    if not any(isinstance(name, str) for name in present):
        return X
    if missing := [repr(str(name)) for name in names if name not in present]:
        raise ValueError(f"The model needs columns that are missing here: {', '.join(missing)}.")
    return frame.select(list(names)).to_native()


def check_numbers(
    estimator: Any, X: Any, *, reset: bool, allow_blank: bool = False, min_rows: int = 1
) -> Array:
    """X as a two-dimensional array of its own numeric type, not copied if that can be avoided.

    With `reset`, the estimator records the columns. Without, it must be fitted, and a frame's
    columns are matched to the recorded ones by name.
    """
    if not reset:
        check_is_fitted(estimator)
        X = select_columns(X, getattr(estimator, "feature_names_in_", None))
    array = validate_data(
        estimator, X, reset=reset, ensure_all_finite=False, ensure_min_samples=min_rows
    )
    if array.dtype.kind == "f":
        for span in spans(len(array), max(1, 2**18 // array.shape[1])):
            check_finite(estimator, array[span], span.start, allow_blank)
    return array


def check_rows(
    estimator: Any, X: Any, *, reset: bool, allow_blank: bool = False, min_rows: int = 1
) -> Rows:
    """Like `check_numbers`, for methods that need only visit the rows in blocks."""
    return ArrayRows(
        check_numbers(estimator, X, reset=reset, allow_blank=allow_blank, min_rows=min_rows)
    )


class _Code(BaseEstimator):
    """Stands in for an estimator while its outputs, and not its inputs, are checked."""

    n_features_in_: int


def check_codes(X: Any, names: Sequence[str] | Array, allow_blank: bool = False) -> Rows:
    """What `transform` returned, as rows. A frame that has the output names is matched by name."""
    if set(names) & set(getattr(X, "columns", ())):
        X = select_columns(X, names)
    code = _Code()
    rows = check_rows(code, X, reset=True, allow_blank=allow_blank)
    if code.n_features_in_ != len(names):
        raise ValueError(
            f"This model's code has {len(names)} columns, not {code.n_features_in_}. "
            "Pass what transform returned."
        )
    return rows


def check_finite(estimator: Any, block: Array, first_row: int, allow_blank: bool) -> None:
    fine = ~np.isinf(block) if allow_blank else np.isfinite(block)
    if not fine.all():
        row, column = np.argwhere(~fine)[0]
        fault = "blank (NaN)" if np.isnan(block[row, column]) else "infinite"
        raise ValueError(
            f"The value in row {first_row + row} (counting from 0), column "
            f"{column_label(estimator, column)} is {fault}. Correct it or drop the row."
        )
