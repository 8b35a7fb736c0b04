"""Cells, rows and formats of the kinds that real files hold."""

import bz2
import datetime as dt
import gzip
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import infomax
from infomax.io.tables import ReadOptions, delimited, read_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore:Column .* is read as labels")
MANY = [str(100 + 7 * i) for i in range(40)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", ReadOptions(**options))

    return read_text


def column_of(cells):
    return "n,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["192.168.100.200", "192.168.100.201", "10.100.200.250"],
        ["1935-", "1920", "1901"],
        ["50-", "55-", "60-"],
        ["250.00", "250.0", "428.0"] * 2,
        ["+4915112345678", "+4915112345679"],
        [*MANY, "V57"],
        [*MANY, "207a"],
        [*MANY, "98115-4820"],
        [*MANY, "c168"],
        ["4", "6", "8", "6", "rotary"],
        [f"{1980 + i}{'FAIL' if i % 2 else 'PASS'}" for i in range(40)],
        [f"{1980 + i} Q1" for i in range(40)],
        ["0.0cwt", "0.2cwt", "0.4cwt"] * 3,
        ["7/27/1953", "1/-9/1953", "3/30/1856"],
        ["13:30", "9.12", "10:30"],
        ["22:07", "1:02:03", "59:59"],
        ["one\r\ntwo", "a\rb", "c"],
    ],
    ids=lambda cells: cells[-1],
)
def test_what_would_lose_something_as_a_value_is_a_label(read, cells):
    assert read(column_of(cells))["x"].to_list() == cells


def test_a_lone_word_among_many_numbers_is_an_error_and_among_few_is_named(read):
    with pytest.raises(ValueError, match="Row 42, column 'x': 'rotary' is not a number"):
        read(column_of([*MANY, "rotary"]))
    with pytest.warns(UserWarning, match="'x' is read as labels, because it holds 'rotary'"):
        read(column_of(["4", "6", "rotary"]))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234", "$950"], [1234, 950]),
        (["1,234", "950"], [1234, 950]),
        (["$1,234.50", " $-   ", "$(3.25)"], [1234.5, 0, -3.25]),
        (["R$ 12,50", "R$ 1.234,00"], [12.5, 1234]),
        (["2.8%", "0", "110 %"], [0.028, 0, 1.1]),
        (["12", "300-", "1935-"], [12, -300, -1935]),
        (["6.2", "7\x1a"], [6.2, 7]),
        (["09:30", "5:15:30 PM"], [dt.time(9, 30), dt.time(17, 15, 30)]),
        (["26:30", "-0:15"], [dt.timedelta(hours=26.5), dt.timedelta(minutes=-15)]),
        (["1 days 02:00:00", "-1 days +23:00:00"], [dt.timedelta(hours=h) for h in (26, -1)]),
        (["2024-01-05 07:14:20 UTC"], [dt.datetime(2024, 1, 5, 7, 14, 20, tzinfo=dt.UTC)]),
    ],
    ids=str,
)
def test_money_percentages_times_and_durations(read, cells, values):
    assert read(column_of(cells))["x"].to_list() == values


@pytest.mark.parametrize("years", [range(1940, 1996, 5), range(1996, 2012), range(1925, 2016, 3)])
def test_two_digit_years_make_one_unbroken_run(read, years):
    days = read(column_of(f"1/13/{year % 100:02}" for year in years))["x"]
    assert days.dt.year().to_list() == list(years)


def test_a_rare_cell_decides_a_long_column(read):
    cells = [str(10_000 + i) for i in range(5000)]
    for rare, dtype in [("00123", pl.String), ("123.5", pl.Float64), ("1,234.5", pl.Float64)]:
        assert read(column_of([*cells[:3001], rare, "n/a", *cells]))["x"].dtype == dtype


def test_years_above_whole_numbers_are_a_header(read):
    assert read("1850,1860,1870\n1900,52,61\n7,8,9\n").columns == ["1850", "1860", "1870"]
    assert read("1850,1860,1870\n1851,1862,1875\n1849,1866,1880\n").height == 3


@pytest.mark.parametrize(
    ("second", "rows"),
    [
        ("How old are you?,Rate us", "31,4\n45,5\n31,4\n"),
        ("-,-", "31,4.5\n45,5\n28,3\n"),
        ("years,", "3,a\n4,b\n3,c\n"),
        ("Do you agree?,Why?", "yes,price\nno,taste\n" * 15),
    ],
)
def test_a_second_row_of_the_header_is_named(read, second, rows):
    with pytest.raises(ValueError, match=r"Row 2 looks like units .* --header-rows 2"):
        read(f"q1,q2\n{second}\n{rows}")
    assert read(f"q1,q2\n{second}\n{rows}", header_rows=2).equals(read(f"q1,q2\n{rows}"))


def test_a_first_row_with_dashes_for_blanks_is_data(read):
    assert read("town,a,b\nEly,-,-\nYork,1,2\nBath,3,4\n").row(0) == ("Ely", None, None)


def test_rows_may_omit_their_last_blank_cells(read):
    with pytest.warns(UserWarning, match="end early, from row 2"):
        frame = read("a,b,c\n1,x\n2,y,z\n3\n")
    assert frame.rows() == [(1, "x", None), (2, "y", "z"), (3, None, None)]


@pytest.mark.parametrize("names", [('"1" ', '"2" '), ("", "")])
def test_rs_write_table(read, names):
    frame = read(f'"town" "size" "kind"\n{names[0]}"New York" 3 "a"\n{names[1]}"Ely" NA "b"\n')
    assert frame["town", "size", "kind"].rows() == [("New York", 3, "a"), ("Ely", None, "b")]


@pytest.mark.parametrize("chunk", [16, 2**20])
def test_a_row_is_a_summary_when_its_numbers_say_so(read, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk)
    brands = "brand,sales,price\nShell,10,1.5\nEsso,20,1.7\n"
    assert read(brands + "Total,12,1.6\n").height == 3
    report = brands + "Subtotal,30,1.6\nBP,5,1.25\nTotal,6,1.75\nSubtotal,11,1.5\nGrand total,41,\n"
    with pytest.warns(UserWarning, match="Rows 4, 7, 8 hold totals"):
        assert read(report)["brand"].to_list() == ["Shell", "Esso", "BP", "Total"]


@pytest.mark.parametrize("chunk", [4, 2**20])
def test_a_row_of_blanks_is_data_where_every_column_has_blanks(read, monkeypatch, chunk):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk)
    assert read('x\n1.5\n""\n\n2\n')["x"].to_list() == [1.5, None, 2]
    if chunk > 4:
        assert read("x,y\n1,\n,\n\n,2\n3,4\n,\n").rows() == [
            (1, None),
            (None,) * 2,
            (None, 2),
            (3, 4),
        ]
    with pytest.warns(UserWarning, match="Empty rows are skipped, the first being row 3"):
        assert read("x,y\n1,2\n,\n3,4\n").height == 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("columns", [["x", "y"], ["x"], ["y"]])
def test_a_row_of_blanks_that_is_written_is_read(tmp_path, suffix, columns):
    frame = pl.DataFrame({"x": [None, 1.5, None, 2, None], "y": [None, "a", None, "b", None]})
    write_table(frame[columns], path := tmp_path / f"t.{suffix}")
    assert read_table(path).equals(frame[columns])


def test_a_formula_in_a_csv_is_guarded_and_read_back(tmp_path):
    risky = ["=2+3", "+A1", "-2+3", "@SUM(A1)", "'=quoted", "-cmd|' /C calc'!A0"]
    plain = ["-3.5", "+1e-3", "-$1,200", "-", "a=b", "'tis", "-01:30:00"]
    frame = pl.DataFrame({"=name": risky + plain, "n": range(13)})
    write_table(frame.cast({"=name": pl.Categorical}), tmp_path / "t.csv")
    written = pl.read_csv(tmp_path / "t.csv")["'=name"].to_list()
    assert written == ["'" + text for text in risky] + plain
    assert read_table(tmp_path / "t.csv").equals(frame)


def test_a_sheets_merged_cells_durations_and_formulas(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Hours")
        sheet = book.add_worksheet("Data")
        sheet.write_row(1, 1, ["team", "worked", "start", "share", "pay"])
        sheet.merge_range(2, 1, 3, 1, "north")
        sheet.write(4, 1, "south")
        for place, form in enumerate(["[h]:mm", "h:mm", "0.0%"], 2):
            days = [0.25, 70.5 if place == 2 else 0.5, 0.028 if place == 4 else 0.75]
            sheet.write_column(2, place, days, book.add_format({"num_format": form}))
        sheet.write_formula(3, 5, "=C4*20", None, "")
    with pytest.raises(
        ValueError, match="Row 4, column 'pay' has a formula without a stored value"
    ):
        read_table(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ReadOptions(columns=("team,share",))).shape == (3, 2)
    assert read_table(tmp_path / "t.xlsx", ReadOptions(exclude=("pay",))).to_dict(
        as_series=False
    ) == {
        "team": ["north", "north", "south"],
        "worked": [dt.timedelta(days) for days in (0.25, 70.5, 0.75)],
        "start": [dt.time(6), dt.time(12), dt.time(18)],
        "share": [0.25, 0.5, 0.028],
    }


def test_feather_and_json_lines(tmp_path):
    frame = pl.DataFrame({"x": [1.5, None], "day": [dt.date(2024, 1, 5), None], "a": ["NA", "b"]})
    frame.write_ipc(tmp_path / "feather")
    frame.write_ndjson(tmp_path / "lines")
    (tmp_path / "python").write_text(
        '{"x": 1.5, "day": "2024-01-05", "a": "NA"}\n{"x": NaN, "a": "b"}'
    )
    (tmp_path / "zipped").write_bytes(gzip.compress(frame.write_ndjson().encode()))
    for path in tmp_path.iterdir():
        assert read_table(path).equals(frame)


def test_other_formats_are_refused_by_name(tmp_path):
    frame, text = pd.DataFrame({"x": [1.5]}), b"x\n1.5\n"
    frame.to_stata(tmp_path / "Stata")
    frame.to_stata(tmp_path / "a Stata", version=118)
    frame.to_pickle(tmp_path / "pickle")
    frame.to_json(tmp_path / "JSON document")
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("t.csv", text)
    starts = {"SPSS": b"$FL2@(#) SPSS", "FCS": b"FCS3.1    256", "CNT": b"Version 3.0\0\0"}
    for name, content in (
        starts | {"xz": lzma.compress(text), "bzip2": bz2.compress(text)}
    ).items():
        (tmp_path / name).write_bytes(content)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=rf": This is .*{path.name}"):
            read_table(path)


def test_parquet_is_read_as_pandas_would_read_it(tmp_path, capfd):
    (folder := tmp_path / "run=3" / "rows").mkdir(parents=True)
    moments = pd.date_range("2024-01-01T00:00+05:30", periods=40, freq="7h")
    frame = pd.DataFrame(
        {"x": np.arange(40) ** 0.5, "at": moments}, pd.Index(range(80, 0, -2), name="k")
    )
    frame["band"] = pd.arrays.IntervalArray.from_arrays(frame.index % 4, frame.index % 4 + 2)
    frame["month"] = pd.period_range("2020-01", periods=40, freq="M")
    frame[:20].assign(late=None).to_parquet(folder / "0.parquet", index=True)
    frame[20:].assign(late=["a", "b"] * 10).to_parquet(folder / "part-1", index=True)
    read = read_table(folder)
    assert (
        read.columns == [*frame, "late"] and read["late"].to_list() == [None] * 20 + ["a", "b"] * 10
    )
    assert read["at"].to_list() == list(moments)
    assert read["band"].to_list() == list(map(str, frame["band"]))
    assert read["month"].to_list() == frame["month"].dt.start_time.to_list()
    assert list(infomax.MaxEntFilter(effort=0.05).fit(folder).column_kinds_) == read.columns
    assert read_table(folder / "0.parquet").columns == read.columns and not capfd.readouterr().err
    (folder / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        read_table(folder)


def test_a_parquet_column_may_widen_midway(tmp_path):
    batches = [pl.DataFrame({"x": [value], "n": [1]}) for value in (None, 1, 2, 2.5, 3)]
    write_table(iter(batches), tmp_path / "t.parquet")
    assert pl.read_parquet(tmp_path / "t.parquet").rows() == [(x, 1) for x in (None, 1, 2, 2.5, 3)]


@pytest.mark.parametrize("end", ["9999-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999999Z"])
def test_the_last_moment_of_the_calendar_is_read_exactly(read, end):
    cells = ["2024-01-31T10:00:00.123456Z", end]
    moments = read(column_of([*cells, ""]))["x"].to_list()
    assert moments == [*map(dt.datetime.fromisoformat, cells), None]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("colon", [": ", ":"])
def test_nan_in_json_lines_is_blank_and_in_their_text_stays(tmp_path, pack, colon):
    texts = ['"x": NaN,', '"x":NaN}']
    rows = [{"x": x, "a": a, "y": x} for x, a in zip([1.5, np.nan], texts, strict=True)]
    lines = "\n".join(json.dumps(row, separators=(",", colon)) for row in rows)
    (tmp_path / "t").write_bytes(pack(lines.encode()))
    assert read_table(tmp_path / "t").rows() == [(1.5, texts[0], 1.5), (None, texts[1], None)]


@pytest.mark.parametrize("suffix", ["npy", "parquet", "xlsx"])
def test_only_text_is_read_through_gzip(tmp_path, suffix):
    write_table(pl.DataFrame({"x": [1.5, 2]}), path := tmp_path / f"t.{suffix}")
    (tmp_path / "t.gz").write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(ValueError, match="Unpack the table first"):
        read_table(tmp_path / "t.gz")


@pytest.mark.parametrize("offset", ["", "+02:00", "+05:30"])
def test_feather_from_pandas_is_read_as_its_parquet_is(tmp_path, offset):
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "band": pd.interval_range(0, 3)}, index=[5, 2, 9])
    frame["at"] = pd.date_range(f"2024-01-01T00:00{offset}", periods=3)
    frame.to_feather(tmp_path / "t.feather")
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.feather")
    assert table.row(0) == (dt.datetime(2024, 1, 1), "(0, 1]", frame["at"][5])
    assert table.equals(read_table(tmp_path / "t.parquet"))


def test_codes_in_folder_names_keep_their_zeros(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "zip": ["02134", "10001"], "year": [2023, 2024]})
    frame.to_parquet(tmp_path / "set", partition_cols=["zip", "year"])
    assert read_table(tmp_path / "set").rows() == [(1, "02134", 2023), (2, "10001", 2024)]
