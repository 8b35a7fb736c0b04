"""Files from every released format must open whole, and answer as they did when they were saved.

Run this file to write the current format's missing models. Never rewrite an existing one.
"""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator

import infomax
from infomax.io.models import FORMAT
from infomax.networks.connectivity import amorphous_wiring

HERE = Path(__file__).parent
CLASSES = [
    name
    for name in infomax.__all__
    if isinstance(found := getattr(infomax, name), type) and issubclass(found, BaseEstimator)
]
SETTINGS = {
    "MaxEntFilter": {"effort": 0.1},
    "LocalWhitening": {"shape": (2, 2)},
    "InfomaxChannel": {"n_components": 2, "output_noise": 0.1},
    "InformationSelector": {"n_features": 2},
    "KohonenMap": {"shape": (3, 2)},
    "Stack": {"layers": [infomax.Whitening(), infomax.InfomaxICA(random_state=0)]},
    # Records that the default settings never make.
    "InfomaxICA-adaptive": {"adaptive": True},
    "EntropyNetwork-wired": {"wiring": amorphous_wiring(4, [2, 2], fan_in=3, random_state=0)},
    "StreamingPCA-wide": {"n_components": 2},
    "MaxEntFilter-dated": {"effort": 0.1},
    "MaxEntFilter-timed": {"effort": 0.1},
}
NAMES = sorted({*CLASSES, *SETTINGS})
WORDS = {"cat": "k a t", "cab": "k a b", "bat": "b a t", "tab": "t a b", "at": "a t"}
PROBES = np.array([[0.5, 1, 0.2, 3], [2, 0.1, 1, 0]])
MIXED_PROBES = pl.DataFrame(
    {"size": [1.5, None], "spend": [0.0, 2.5], "count": [3, 9], "flag": [0, 1], "kind": ["a", "b"]}
)


def orders(n, rng):
    """Dates, moments in a zone, a total, a constant, an identifier, and blanks of every kind."""
    days, net, tax = rng.integers(700, size=n), rng.integers(10, 500, n), rng.integers(50, size=n)
    table = pl.DataFrame(
        {
            "order_id": np.arange(n),
            "day": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days],
            "paid": np.datetime64("2020-01-01", "us") + (24 * days + net).astype("m8[h]"),
            "net": net,
            "tax": tax,
            "total": net + tax,
            "weight": net * rng.lognormal(size=n),
            "shop": np.where(net > 200, "north", "south"),
            "gift": tax > 30,
            "currency": ["EUR"] * n,
        }
    )
    holed = [pl.when(pl.Series(rng.random(n) > 0.2)).then(name) for name in table.columns]
    return table.with_columns(holed[1], *holed[5:9], pl.col("paid").dt.replace_time_zone("UTC"))


def visits(n, rng):
    """Timestamps with busy hours, a part of them, a product, and rescaled ratings with blanks."""
    seconds = 86_400 * rng.integers(18_000, 18_300, n) + rng.integers(30_000, 60_000, n)
    at, count, price = (1000 * seconds).astype("M8[ms]"), *rng.integers(1, 40, (2, n))
    table = pl.DataFrame({"at": at, "count": count, "price": price, "cost": count * price})
    ratings = np.where(count % 4, rng.integers(-3, 4, (2, n)) / np.pi, np.nan)
    return table.with_columns(hour=pl.col("at").dt.hour(), food=ratings[0], service=ratings[1])


def widened(X):
    """More columns than a scatter matrix is kept for."""
    return X @ np.cos(np.outer([1, 2, 3, 4], np.arange(520)))


def train(name):
    rng = np.random.default_rng(0)
    model = getattr(infomax, name.partition("-")[0])(**SETTINGS.get(name, {}))
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if name.endswith("Reader"):
        return model.fit(list(WORDS), [phones.split() for phones in WORDS.values()])
    X = rng.exponential(size=(400, 4)) @ (np.eye(4) + 0.3)
    if name == "MaxEntFilter-dated":
        return model.fit(orders(400, rng))
    if name == "MaxEntFilter-timed":
        return model.fit(visits(400, rng))
    if name == "InformationSelector":
        return model.fit(X, X[:, 1] * X[:, 3])
    if name == "StreamingPCA-wide":
        return model.partial_fit(widened(X[:20]))
    if name in ("MaxEntFilter", "NoveltyDetector"):
        columns = [
            X[:, 0],
            X[:, 1] * (X[:, 1] > 2),
            X[:, 2].round().astype(int),
            (X[:, 3] > 2).astype(int),
            np.where(X[:, 0] > 2, "a", "b"),
        ]
        return model.fit(pl.DataFrame(columns, MIXED_PROBES.columns))
    return model.fit(X)


def as_numbers(table):
    """Times in days, and text by its first letter."""
    return table.with_columns(
        pl.selectors.temporal().cast(pl.Datetime).dt.epoch("s") / 86_400 - 18_000,
        pl.selectors.string().str.head(1).str.to_integer(base=36),
    ).cast(pl.Float64)


def table_answers(model):
    probes = orders(12, np.random.default_rng(1))
    code, (surprise, expected) = model.transform(probes), model.explain(probes)
    tables = {
        "inverse_transform": model.inverse_transform(code),
        "sample": model.sample(12, random_state=0),
        "sample given": model.sample(12, given={"shop": "north", "tax": 7}, random_state=0),
        "impute": model.impute(probes),
        "impute upper": model.impute(probes, interval=0.9).upper,
        "impute draws": model.impute(probes, draws=1, random_state=0)[0],
        "expected": expected,
    }
    arrays = {"transform": code, "score_samples": model.score_samples(probes), "surprise": surprise}
    arrays |= {name: as_numbers(table).to_numpy() for name, table in tables.items()}
    return {name: array.tolist() for name, array in arrays.items()}


def answers(name, model):
    if name.endswith("Reader"):
        return {"predict": model.predict(["tat", "bab"])}
    if name == "MaxEntFilter-dated":
        return table_answers(model)
    probes = MIXED_PROBES if hasattr(model, "column_kinds_") else PROBES
    probes = visits(5, np.random.default_rng(1)) if name.endswith("-timed") else probes
    probes = widened(probes) if name.endswith("-wide") else probes
    methods = [name for name in ("transform", "score_samples", "predict") if hasattr(model, name)]
    return {name: getattr(model, name)(probes).tolist() for name in methods}


def test_every_class_has_a_file_in_the_current_format():
    assert {path.stem for path in (HERE / f"format-{FORMAT}").glob("*.npz")} == set(NAMES)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_answers_as_it_did(path):
    model, recorded = infomax.load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == path.stem.partition("-")[0]
    given = answers(path.stem, model)
    for method, expected in recorded.items():
        if path.stem.endswith("Reader"):
            assert given[method] == expected
        else:
            np.testing.assert_allclose(given[method], expected, rtol=1e-5, atol=1e-6)


if __name__ == "__main__":
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        if not (path := folder / f"{name}.npz").exists():
            infomax.save(model := train(name), path)
            path.with_suffix(".json").write_text(json.dumps(answers(name, model)) + "\n")
