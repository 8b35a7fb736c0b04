"""Files from every released format must open whole, and answer as they did when they were saved.

Run this file to write the current format's missing models. Never rewrite an existing one.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator

import infomax
from infomax.io.models import FORMAT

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
    "KohonenMap": {"shape": (3, 2)},
    "Stack": {"layers": [infomax.Whitening(), infomax.InfomaxICA(random_state=0)]},
}
WORDS = {"cat": "k a t", "cab": "k a b", "bat": "b a t", "tab": "t a b", "at": "a t"}
PROBES = np.array([[0.5, 1, 0.2, 3], [2, 0.1, 1, 0]])
MIXED_PROBES = pl.DataFrame(
    {"size": [1.5, None], "spend": [0.0, 2.5], "count": [3, 9], "flag": [0, 1], "kind": ["a", "b"]}
)


def train(name):
    rng = np.random.default_rng(0)
    model = getattr(infomax, name)(**SETTINGS.get(name, {}))
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if name.endswith("Reader"):
        return model.fit(list(WORDS), [phones.split() for phones in WORDS.values()])
    X = rng.exponential(size=(400, 4)) @ (np.eye(4) + 0.3)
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


def answers(model):
    if type(model).__name__.endswith("Reader"):
        return {"predict": model.predict(["tat", "bab"])}
    probes = MIXED_PROBES if hasattr(model, "column_kinds_") else PROBES
    methods = [name for name in ("transform", "score_samples", "predict") if hasattr(model, name)]
    return {name: getattr(model, name)(probes).tolist() for name in methods}


def test_every_class_has_a_file_in_the_current_format():
    assert {path.stem for path in (HERE / f"format-{FORMAT}").glob("*.npz")} == set(CLASSES)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_answers_as_it_did(path):
    model, recorded = infomax.load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == path.stem
    given = answers(model)
    for method, expected in recorded.items():
        if path.stem.endswith("Reader"):
            assert given[method] == expected
        else:
            np.testing.assert_allclose(given[method], expected, rtol=1e-5, atol=1e-6)


if __name__ == "__main__":
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in CLASSES:
        if not (path := folder / f"{name}.npz").exists():
            infomax.save(model := train(name), path)
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
