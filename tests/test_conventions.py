"""What all the estimators on tables do alike."""

import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import infomax

SETTINGS = {"Stack": {"layers": [infomax.Whitening()]}}
CLASSES = {name: getattr(infomax, name) for name in infomax.__all__ if "Reader" not in name}
MODELS = [
    kind(**SETTINGS.get(name, {}))
    for name, kind in CLASSES.items()
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]
STREAMING = [model for model in MODELS if hasattr(model, "partial_fit")]
TABLE = pl.DataFrame(np.random.default_rng(0).laplace(size=(300, 4)), list("abcd"))


def seeded(model):
    model = clone(model)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def target_for(model):
    return TABLE["b"] > 0 if get_tags(model).target_tags.required else None


def answers(model, rows):
    return model.transform(rows) if hasattr(model, "transform") else model.score_samples(rows)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_failed_fit_leaves_the_model_as_it_was(model):
    model = seeded(model).fit(TABLE, target_for(model))
    before = answers(model, TABLE)
    with pytest.raises(ValueError, match="'z' is infinite"):
        model.fit(TABLE.rename({"a": "z"}).with_columns(z=np.inf), target_for(model))
    np.testing.assert_array_equal(answers(model, TABLE), before)
    with pytest.raises(ValueError, match="missing here: 'a'"):
        answers(model, TABLE.rename({"a": "z"}))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("model", STREAMING, ids=lambda model: type(model).__name__)
def test_a_folder_of_parts_teaches_what_its_rows_do(model, method, tmp_path, monkeypatch):
    monkeypatch.setattr("infomax.rows.parquet._part_rows", lambda width: 100)
    for number, part in enumerate(TABLE.iter_slices(100)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    held, streamed = (getattr(seeded(model), method)(rows) for rows in (TABLE, tmp_path))
    np.testing.assert_allclose(answers(streamed, TABLE), answers(held, TABLE), atol=1e-4)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_warning_points_at_the_caller(wrap):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wrap(infomax.Whitening()).fit(TABLE.with_columns(e=pl.col("a")))
    assert [warning.filename for warning in caught] == [__file__]
