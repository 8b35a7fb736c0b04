"""What a model gives back has the types that it was fitted on."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import infomax
from infomax.cli import main
from infomax.io.tables import read_table, write_table
from infomax.plot import write_report

N = 120
RNG = np.random.default_rng(0)
COUNTS, PICKS = RNG.integers(100, size=N), RNG.integers(3, size=N)
CENTS = [Decimal(int(cents)) / 100 for cents in RNG.integers(10_000, size=N)]
MOMENTS = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(RNG.integers(10**7, size=N), "s"))
GRADES = np.array(["low", "mid", "high"])[PICKS]
INDIA = dt.timezone(dt.timedelta(hours=5, minutes=30))

PANDAS = pd.DataFrame(
    {
        "ordered": pd.Categorical(GRADES, ["low", "unused", "mid", "high"], ordered=True),
        "numbered": pd.Categorical(PICKS, [2, 1, 0]),
        "dated": pd.Categorical(MOMENTS[PICKS].to_numpy()),
        "cut": pd.cut(COUNTS, 4),
        "intervals": pd.arrays.IntervalArray.from_arrays(PICKS, PICKS + 1, "left"),
        "Int64": pd.array(COUNTS, "Int64"),
        "int8": (COUNTS + 28).astype(np.int8),
        "uint16": COUNTS.astype(np.uint16),
        "boolean": pd.array(PICKS > 0, "boolean"),
        "bool": PICKS > 1,
        "float32": (COUNTS / 10).astype(np.float32),
        "Float64": pd.array(COUNTS / 10, "Float64"),
        "months": MOMENTS.dt.to_period("M"),
        "decimals": CENTS,
        "seconds": MOMENTS.astype("M8[s]"),
        "offset": MOMENTS.dt.tz_localize(INDIA).astype(pd.DatetimeTZDtype("ns", INDIA)),
        "spans": (MOMENTS - MOMENTS[0]).astype("m8[ms]"),
        "days": MOMENTS.dt.date,
        "times": MOMENTS.dt.time,
        "objects": pd.Series(GRADES, dtype=object),
        "mixed": pd.Series([[4, 6, "rotary"][pick] for pick in PICKS]),
        "string": pd.array(GRADES, "string"),
        "arrow": pd.array(COUNTS, "int16[pyarrow]"),
        "arrow decimals": pd.array(CENTS, pd.ArrowDtype(pa.decimal128(6, 2))),
        "arrow dates": pd.array(MOMENTS.dt.date, pd.ArrowDtype(pa.date32())),
        "digits": COUNTS.astype(str),
        "few digits": PICKS.astype(str),
    }
)
POLARS = pl.DataFrame(
    {
        "enum": pl.Series(GRADES, dtype=pl.Enum(["low", "unused", "mid", "high"])),
        "categorical": pl.Series(GRADES, dtype=pl.Categorical),
        "int8": pl.Series(COUNTS + 28, dtype=pl.Int8),
        "uint32": pl.Series(COUNTS, dtype=pl.UInt32),
        "float32": pl.Series(COUNTS / 10, dtype=pl.Float32),
        "decimals": pl.Series(CENTS, dtype=pl.Decimal(6, 2)),
        "moments": pl.Series(MOMENTS).cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"),
        "spans": pl.Series(MOMENTS - MOMENTS[0]).cast(pl.Duration("ms")),
        "times": pl.Series(MOMENTS).dt.time(),
        "bool": PICKS > 1,
    }
)
MONEY = RNG.lognormal(7, 1, N)
TEXTS = {
    "dots": (MOMENTS.dt.strftime("%d.%m.%Y"), r"\d\d\.\d\d\.2024"),
    "american": ([f"{m.month}/{m.day}/24" for m in MOMENTS], r"[1-9]/[1-9]\d?/2[34]"),
    "named": (MOMENTS.dt.strftime("%B %d, %Y %I:%M %p"), r"[A-Z][a-z]+ \d\d, 202. \d\d:\d\d [AP]M"),
    "tokyo": (MOMENTS.dt.strftime("%Y-%m-%dT%H:%M:%S+09:00"), r"202.-..-..T..:..:..\+09:00"),
    "utc": (MOMENTS.dt.strftime("%Y-%m-%d %H:%M:%S UTC"), r"202.-..-.. ..:..:.. UTC"),
    "clock": (MOMENTS.dt.strftime("%H:%M"), r"([01]\d|2[0-3]):[0-5]\d"),
    "hours": ([f"{count}:30" for count in COUNTS], r"\d+:30"),
    "dollars": ([f"${value:,.2f}" for value in MONEY], r"\$\d{1,3}(,\d{3})*\.\d\d"),
    "euros": ([f"{value:.1f} €".replace(".", ",") for value in MONEY[::-1]], r"\d+,\d €"),
    "percent": ([f"{count / 10:.1f}%" for count in COUNTS], r"\d+\.\d%"),
}


def saved_and_loaded(table, path):
    infomax.save(infomax.MaxEntFilter(effort=0.05, random_state=0).fit(table), path / "model.npz")
    return infomax.load(path / "model.npz")


@pytest.fixture(scope="module")
def pandas_model(tmp_path_factory):
    return saved_and_loaded(PANDAS, tmp_path_factory.mktemp("pandas"))


@pytest.fixture(scope="module")
def pandas_results(pandas_model):
    holed = PANDAS.copy()
    for place, name in enumerate(PANDAS):
        if not (isinstance(PANDAS[name].dtype, np.dtype) and PANDAS[name].dtype.kind in "iub"):
            holed[name] = PANDAS[name].mask(PANDAS.index == place)
    return {
        "decoded": pandas_model.inverse_transform(pandas_model.transform(PANDAS)),
        "sampled": pandas_model.sample(200, random_state=0),
        "holed": holed,
        "filled": pandas_model.impute(holed),
    }


@pytest.mark.parametrize("name", PANDAS)
def test_pandas_types_return(pandas_results, name):
    given = PANDAS[name]
    decoded, sampled, holed, filled = (table[name] for table in pandas_results.values())
    pd.testing.assert_series_equal(decoded, given, check_exact=True)
    assert (sampled.dtype, filled.dtype) == (given.dtype, holed.dtype)
    assert filled.notna().all() and filled[holed.notna()].equals(holed.dropna())
    if given.dtype == object:
        assert set(map(type, sampled)) | set(map(type, filled)) == set(map(type, given))


def test_polars_types_return(tmp_path):
    model = saved_and_loaded(POLARS, tmp_path)
    assert_frame_equal(model.inverse_transform(model.transform(POLARS)), POLARS, check_exact=True)
    assert model.sample(2000, random_state=0).schema == POLARS.schema
    row = pl.int_range(pl.len())
    holed = POLARS.select(pl.when(row != j).then(name) for j, name in enumerate(POLARS.columns))
    filled = model.impute(holed)
    assert filled.schema == POLARS.schema and not sum(filled.null_count().row(0))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_the_commands_keep_the_types_of_a_typed_file(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    POLARS.write_parquet("rows.parquet")
    for job in [
        "fit rows.parquet -o model.npz --effort 0.05",
        f"impute model.npz rows.parquet -o same.{suffix}",
        f"encode model.npz same.{suffix} -o code.csv",
        "decode model.npz code.csv -o back.parquet",
    ]:
        assert CliRunner().invoke(main, job.split(), catch_exceptions=False).exit_code == 0
    assert_frame_equal(pl.read_parquet("back.parquet"), POLARS)


def test_a_value_that_its_type_cannot_hold_is_not_altered(pandas_model):
    odd = PANDAS[:2].assign(int8=[300, 5], Int64=[2.5, np.nan])
    decoded = pandas_model.inverse_transform(pandas_model.transform(odd))
    assert decoded["int8"].tolist() == [300, 5]
    np.testing.assert_allclose(decoded["Int64"], [2.5, np.nan])


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    table = pd.DataFrame({name: list(cells) for name, (cells, _) in TEXTS.items()})
    model = saved_and_loaded(table, tmp_path_factory.mktemp("texts"))
    holed = table.mask(np.eye(*table.shape, dtype=bool))
    decoded = model.inverse_transform(model.transform(table))
    return model, table, decoded, pd.concat([model.sample(50, random_state=0), model.impute(holed)])


@pytest.mark.parametrize("name", TEXTS)
def test_text_gives_text_in_its_own_spelling(texts, name):
    model, table, decoded, made = texts
    assert model.column_kinds_[name] in ("date", "rounded")
    assert decoded[name].tolist() == table[name].tolist()
    assert made[name].str.fullmatch(TEXTS[name][1].replace("2024", "202.")).all()


def test_text_means_the_same_in_a_frame_and_in_any_file(texts, tmp_path):
    model, table = texts[:2]
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    table.to_feather(tmp_path / "t.feather")
    write_table(pl.from_pandas(table), tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        read = read_table(path)
        assert pl.String not in read.dtypes
        np.testing.assert_allclose(model.transform(read), model.transform(table), atol=1e-6)


def test_one_row_is_read_by_the_conventions_of_the_training_text(texts):
    model, table = texts[:2]
    row = table[table["american"].str.fullmatch(r"[1-4]/[5-9]/24")][:1]
    np.testing.assert_allclose(model.transform(row), model.transform(table)[row.index])
    with pytest.raises(ValueError, match="'01/02/2024' in column 'day' could have the day or"):
        infomax.MaxEntFilter().fit(pd.DataFrame({"day": ["01/02/2024", "03/04/2024"]}))


@pytest.mark.parametrize("kind", [None, "continuous"])
def test_short_decimals_decode_to_the_very_same_number(rng, kind):
    X = np.c_[
        rng.integers(2, 20, 300) * 2 / 10, rng.integers(40, size=300) / 2, rng.normal(size=300)
    ]
    X[:5, 1], X[:, 2] = 2.4, X[:, 2].round(7)
    model = infomax.MaxEntFilter(effort=0.05, kinds=kind and {0: kind}, random_state=0).fit(X)
    assert np.array_equal(model.inverse_transform(model.transform(X)), X)


def test_the_report_takes_every_type(tmp_path):
    names = ["mixed", "cut", "months", "decimals", "offset", "spans", "times", "digits"]
    table = PANDAS[names].assign(day=TEXTS["dots"][0], user=[f"u{i}@a.org" for i in range(N)])
    write_report(infomax.MaxEntFilter(effort=0.05).fit(table), table, page := tmp_path / "r.html")
    assert "rotary" in page.read_text() and "@a.org" not in page.read_text()


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize(
    ("unit", "first", "last"),
    [
        ("D", "0001-01-01", "9999-12-31"),
        ("ms", "1753-01-01", "9999-12-31T23:59:59.997"),
        ("us", "0001-01-01", "9999-12-31T23:59:59.999999"),
        ("ns", "1677-09-22", "2262-04-11T23:47:16.854775807"),
    ],
)
def test_the_ends_of_the_calendar_come_back(rng, library, unit, first, last):
    moments = (np.datetime64("2020-01-01") + rng.integers(900, size=600)).astype(f"M8[{unit}]")
    moments[:60], moments[60:240] = first, last
    table = library.DataFrame({"end": moments, "x": rng.random(600)})
    model = infomax.MaxEntFilter(random_state=0, effort=0.3).fit(table)
    made, back = model.sample(2000, random_state=0), model.inverse_transform(model.transform(table))
    assert made["end"].dtype == table["end"].dtype
    meant = moments.astype("M8[us]")  # Times are kept to the microsecond.
    assert (back["end"].to_numpy().astype("M8[us]") == meant).all()
    assert (made["end"].to_numpy().astype("M8[us]") == meant.max()).mean() == pytest.approx(
        0.3, 0.2
    )


def test_names_that_polars_takes_for_patterns_are_only_names(tmp_path):
    counts = [None, *RNG.integers(0, 9, N - 1).tolist()]
    days = np.datetime64("2020-01-01") + RNG.integers(0, 900, N)
    frame = pl.DataFrame({"*": RNG.normal(size=N), "^count$": counts, "^day$": days})
    model = infomax.MaxEntFilter(random_state=0).fit(frame)
    assert model.sample(5).schema == frame.schema
    assert model.impute(frame).get_column("^count$").to_list()[1:] == counts[1:]
    assert infomax.odd_rows(frame, 1).names == frame.columns
    with pytest.raises(ValueError, match=r"Rename the column '\*'"):
        write_report(model, frame, tmp_path / "page.html")
