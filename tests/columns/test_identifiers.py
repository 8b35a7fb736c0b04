"""Columns that name rows, people or accounts: found, kept out of the model, and made afresh."""

import re
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import infomax
from infomax.columns.fresh_identifiers import SamplePart, fresh, learn_form
from infomax.columns.identifiers import is_identifier, role_of_text

N = 600
RNG = np.random.default_rng(0)
PEOPLE = RNG.permutation(N) // 3


def word(number):
    return "".join(np.random.default_rng(number).choice(list("aeioubdklmnrst"), 6))


IDENTIFIERS = {
    "id": (np.arange(N) + 1, r"\d+"),
    "order_no": (RNG.choice(9 * 10**7, N, replace=False) + 10**7, r"\d{8}"),
    "ticket": ([f"INV-2024-{i:05}" for i in range(N)], r"INV-2024-\d{5}"),
    "token": ([str(uuid.UUID(bytes=RNG.bytes(16), version=4)) for _ in range(N)], r"[\da-f-]{36}"),
    "card": (4 * 10**15 + RNG.integers(10**15, size=N), r"4\d{15}"),
    "contact": ([f"{word(i)}@clinic.org" for i in PEOPLE], r"[a-z]{6}@example\.com"),
    "patientId": (PEOPLE // 5 + 70_001, r"7\d{4}"),
    "v7": ([f"K{7919 * i % 9000 + 1000}" for i in PEOPLE], r"K\d{4}"),
    "Name": ([f"{word(i // 4)} {word(i)}".title() for i in PEOPLE], r"[A-Z][a-z]{5} [A-Z][a-z]{5}"),
}


@pytest.fixture(scope="module")
def table():
    columns = {name: values for name, (values, _) in IDENTIFIERS.items()}
    frame = pd.DataFrame(
        {"x": RNG.normal(size=N), **columns, "diagnosis": RNG.choice(["a", "b"], N)}
    )
    frame["note"] = [f"{word(i)} called back" for i in range(N)]
    return frame.astype({"contact": "category", "id": np.int32})


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("identifiers") / "model.npz"
    infomax.save(infomax.MaxEntFilter(effort=0.05, random_state=0).fit(table), path)
    return path


@pytest.fixture(scope="module")
def sampled(saved):
    return infomax.load(saved).sample(2000, random_state=0)


def test_samples_have_the_tables_columns_and_types(table, sampled):
    assert sampled.dtypes.astype(str).to_dict() == table.dtypes.astype(str).to_dict()
    assert list(sampled) == list(table) and sampled["note"].isna().all()


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_fresh_and_of_the_same_form(table, sampled, saved, name):
    real, made = table[name].astype(str), sampled[name].astype(str)
    assert made.str.fullmatch(IDENTIFIERS[name][1]).all() and not set(made) & set(real)
    assert len(made) / made.nunique() == pytest.approx(len(real) / real.nunique(), rel=0.01)
    assert made.is_unique == real.is_unique
    header = np.load(saved)["header"].tobytes().decode()
    assert name == "id" or not any(
        re.search(rf"(?<![\d.]){re.escape(v)}\b", header) for v in set(real)
    )
    assert re.search(rf"{name} +ignored: identifier", infomax.load(saved).summary())


def test_kinds_overrule_the_judgement(table):
    kinds = {"contact": "category", "diagnosis": "identifier", "id": "ignored"}
    model = infomax.MaxEntFilter(effort=0.05, kinds=kinds).fit(pl.from_pandas(table[list(kinds)]))
    sampled = model.sample(50, random_state=0)
    assert set(sampled["contact"]) <= set(table["contact"])
    assert not set(sampled["diagnosis"]) & {"a", "b", None}
    assert sampled["id"].dtype == pl.Int32 and not sampled["id"].count()


def test_identifiers_beyond_the_sampled_rows_are_avoided_too(rng):
    ids = rng.choice(900_000, 60_000, replace=False) + 100_000
    table = pl.DataFrame({"user_id": ids, "flag": ids % 2 == 0})
    made = infomax.MaxEntFilter(effort=0.05).fit(table).sample(5000)["user_id"]
    assert made.n_unique() == 5000 and made.max() < 10**6 and not np.isin(made, ids).any()


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_each_seed_has_its_own_identifiers(saved, name):
    first, again, other = (infomax.load(saved).sample(90, random_state=s)[name] for s in (1, 1, 2))
    assert first.equals(again) and not set(first) & set(other)


@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float32, pl.Decimal(7, 2)])
def test_a_counter_skips_no_further_than_its_type_allows(rng, dtype):
    table = pl.DataFrame({"id": np.arange(300), "x": rng.normal(size=300)}).cast({"id": dtype})
    made = infomax.MaxEntFilter(effort=0.05).fit(table).sample(20_000, random_state=0)["id"]
    assert made.dtype == dtype and made.n_unique() == 20_000 and made.min() >= 300


@given(
    st.lists(st.text("ab01-é", min_size=1, max_size=4), min_size=1, unique=True)
    | st.lists(st.integers(0, 2000).map(str), min_size=1, unique=True),
    st.floats(0, 1),
    st.sampled_from([127, 2**15 - 1, np.inf]),
)
def test_fresh_identifiers_never_repeat_or_run_out(real, start, most):
    form, rng = learn_form(real, True, 1.0, 0.0), np.random.default_rng(0)
    made = np.concatenate([fresh(form, SamplePart(row, start), 700, rng, most) for row in (0, 700)])
    assert len(set(made)) == 1400 and not set(made) & set(real)


@pytest.mark.parametrize(
    ("name", "labels", "rows_each"),
    [
        ("town", [word(i) for i in range(300)], 3),
        ("x", [word(i) for i in range(300)], 10),
        ("diag_1", [f"V{i}" for i in range(200)], 2),
        ("entity", ["France", "Kenya", "Japan", *map(word, range(150))], 3),
        ("agent", [word(i) for i in range(120)], 20),
        ("customer", ["new", "returning"], 300),
        ("email", ["yes", "no"], 300),
        ("team_name", [f"{word(i)} {word(i + 1)}".title() for i in range(30)], 15),
    ],
)
def test_categories_stay_categories(name, labels, rows_each):
    assert role_of_text(name, labels, np.full(len(labels), rows_each)) == ""


def test_quantities_under_a_persons_name_stay_quantities(rng):
    for name, values in [
        ("passenger", rng.poisson(200, 500) * rng.integers(1, 9, 500)),
        ("account", rng.integers(50_000, size=500)),
        ("household", rng.geometric(0.2, 500)),
        ("admission_type_id", rng.integers(8, size=500)),
        ("child_number", rng.geometric(0.5, 500)),
    ]:
        assert not is_identifier(name, values.astype(float)), name


@pytest.mark.parametrize("name", ["published/diabetes", "everyday/hotel", "everyday/flights"])
def test_real_tables_without_identifiers_lose_no_column(data_dir, name):
    table = pl.read_parquet(data_dir / "mixed" / f"{name}_train.parquet")
    for column in table.select(pl.selectors.string()):
        words, counts = column.drop_nulls().value_counts(name="rows")
        assert role_of_text(column.name, words.to_list(), counts.to_numpy()) == ""
