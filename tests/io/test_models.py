import io
import json
import shutil
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import infomax
from infomax.io import migrations, models

ROWS = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), ["a", "ß", "c d"])


@pytest.fixture(scope="module")
def model():
    return infomax.Whitening(method="pca").fit(ROWS)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    infomax.save(model, path := tmp_path_factory.mktemp("models") / "model.npz")
    return path


def rewritten(saved, change, sealed=True):
    """A copy of a model file, after `change(header, arrays)`, with its checksum if `sealed`."""
    arrays = dict(np.load(saved))
    checksum = arrays.pop("checksum")
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays["checksum"] = models._checksum(arrays) if sealed else checksum
    np.savez(path := saved.with_name("changed.npz"), **arrays)
    return path


def test_a_loaded_model_is_the_saved_one(model, saved):
    loaded = infomax.load(saved)
    assert loaded.get_params() == model.get_params()
    assert list(loaded.feature_names_in_) == ROWS.columns
    np.testing.assert_array_equal(loaded.transform(ROWS), model.transform(ROWS))


def test_the_name_is_kept_as_given(model, tmp_path):
    infomax.save(model, tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def round_trip(value):
    arrays = {}
    return models._unpack(json.loads(json.dumps(models._pack(value, arrays))), arrays.__getitem__)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.text() | st.integers(), inner)
        ),
        max_leaves=8,
    )
)
def test_plain_values_survive(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_random_streams_carry_on(make):
    stream = make(3)
    stream.normal(size=5)
    assert round_trip(stream).normal() == stream.normal()


def test_only_our_fitted_models_are_saved(tmp_path):
    with pytest.raises(NotFittedError):
        infomax.save(infomax.Whitening(), tmp_path / "m.npz")
    with pytest.raises(TypeError, match="StandardScaler"):
        infomax.save(StandardScaler().fit(ROWS), tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=models.FORMAT + 1), "Upgrade infomax"),
        (lambda header, _: header.update(library="other"), "not an infomax model"),
        (lambda header, _: header["model"].update({"class": "load"}), "holds a 'load'"),
        (lambda header, _: header["model"].update({"class": "os.system"}), "lacks"),
        (lambda header, _: header["model"]["state"].append(["transform", 1]), "unknown fields"),
        (lambda header, _: header["model"].update(state=[]), "damaged"),
        (lambda header, _: header.update(model=[1]), "damaged"),
        (lambda _, arrays: arrays.pop("array0"), "damaged"),
    ],
)
def test_refusals_name_the_file(saved, change, message):
    with pytest.raises(ValueError, match=rf"changed\.npz .*{message}"):
        infomax.load(rewritten(saved, change))


def test_pickles_are_refused(saved):
    path = rewritten(saved, lambda _, arrays: arrays.update(array0=np.array([{}])), sealed=False)
    with pytest.raises(ValueError, match="damaged"):
        infomax.load(path)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "data.npz", X=np.ones(3))
    (tmp_path / "table.csv").write_text("a,b\n")
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name} is not an infomax model"):
            infomax.load(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_HEADER_BYTES"])
def test_limits_hold_both_ways(model, saved, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(models, limit, 100)
    with pytest.raises(ValueError, match="limit"):
        infomax.load(saved)
    with pytest.raises(ValueError, match="limit"):
        infomax.save(model, tmp_path / "m.npz")


def test_an_array_that_claims_terabytes_is_refused_before_allocation(saved, tmp_path):
    claim = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(saved) as real, zipfile.ZipFile(tmp_path / "m.npz", "w") as fake:
        for name in real.namelist():
            fake.writestr(name, claim.getvalue() if name == "array0.npy" else real.read(name))
    with pytest.raises(ValueError, match="wrong size"):
        infomax.load(tmp_path / "m.npz")


@settings(max_examples=300)
@given(st.integers(0, 2**32).map(Random))
def test_damage_is_refused_or_harmless(model, saved, random):
    content = bytearray(saved.read_bytes())
    start = random.randrange(len(content))
    if random.random() < 0.2:
        del content[start : start + random.randrange(1, len(content))]
    else:
        content[start] ^= random.randrange(1, 256)
    (path := saved.with_name("damaged.npz")).write_bytes(content)
    try:
        loaded = infomax.load(path)
    except ValueError as error:
        assert "damaged.npz" in str(error)
    else:
        np.testing.assert_array_equal(loaded.transform(ROWS), model.transform(ROWS))


def some_entry(node, data):
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if (
            not (node[key] and isinstance(node[key], dict | list))
            or data.draw(st.integers(0, 4)) == 4
        ):
            return node, key
        node = node[key]


@pytest.fixture(scope="module")
def saved_filter(tmp_path_factory):
    """A model with rules and blanks, whose arrays kernels index without a check."""
    path = Path(__file__).parent / "saved_models" / f"format-{models.FORMAT}"
    return Path(shutil.copy(path / "MaxEntFilter-dated.npz", tmp_path_factory.mktemp("filter")))


ARRAY_EDITS = [
    lambda array: array.ravel()[:-1] if array.size else np.zeros(1, array.dtype),
    lambda array: array[None],
    lambda array: array.astype(np.complex64),
    lambda array: array.view(array.dtype.newbyteorder()) if array.itemsize > 1 else array[None],
    lambda array: np.full_like(array, array.max() == 0) if array.size else array[None],
]


@settings(max_examples=60)
@given(st.data(), st.sampled_from([infomax.load, models.load_to_apply]))
def test_an_edited_file_is_refused_before_a_kernel_sees_it(saved_filter, data, load):
    def change(header, arrays):
        name = data.draw(st.sampled_from(sorted(arrays.keys() - {"header"})))
        match data.draw(st.sampled_from([*ARRAY_EDITS, "array", "field"])):
            case "array":
                del arrays[name]
            case "field":
                node, key = some_entry(header["model"], data)
                del node[key]
            case edit:
                arrays[name] = edit(arrays[name])

    with pytest.raises(ValueError, match=r"changed\.npz is damaged .*changed since it was saved"):
        load(rewritten(saved_filter, change, sealed=False))


def test_a_file_that_was_only_packed_again_still_loads(saved_filter):
    arrays = dict(reversed(list(np.load(saved_filter).items())))
    np.savez_compressed(path := saved_filter.with_name("smaller.npz"), **arrays)
    assert infomax.load(path).summary() == infomax.load(saved_filter).summary()
    del arrays["checksum"]
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=r"damaged.*checksum"):
        infomax.load(path)


@settings(max_examples=100)
@given(st.data())
def test_any_change_to_the_header_gives_a_model_or_a_sentence(saved, data):
    def change(header, _):
        node, key = some_entry(header, data)
        node[key] = data.draw(
            st.sampled_from([None, 1e400, "x", [], {}, {"array": 0}, {"generator": 1}])
        )

    try:
        assert isinstance(infomax.load(rewritten(saved, change)), infomax.Whitening)
    except ValueError as error:
        assert "changed.npz" in str(error)


def test_a_migration_brings_a_renamed_field_up_to_date(tmp_path, rng, monkeypatch):
    X = rng.normal(size=(50, 3))
    model = infomax.Stack([infomax.Whitening()]).fit(X)
    infomax.save(model, path := tmp_path / "old.npz")
    arrays = dict(np.load(path))
    del arrays["checksum"]
    header = arrays["header"].tobytes().replace(b'"components_"', b'"filter_"')
    header = header.replace(b'"format": %d' % models.FORMAT, b'"format": 1')
    np.savez(path, **arrays | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(ValueError, match="filter_"):
        infomax.load(path)

    def rename(saved):
        if saved.fields:
            saved.fields["components_"] = saved.fields.pop("filter_")

    monkeypatch.setitem(migrations._STEPS, (1, "Whitening"), rename)
    np.testing.assert_array_equal(infomax.load(path).transform(X), model.transform(X))
