import csv
import datetime as dt
import gzip
import io
import warnings
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from infomax.columns.text.spelling import Spelling
from infomax.io.tables import (
    ReadOptions,
    Wanted,
    delimited,
    open_table,
    read_table,
    source,
)

CLEAN = "id,town,price,rooms\n007,Ely,1234.5,3\n008,York,-12.25,12000\n009,Ely,0.5,\n"
EXPECTED = pl.DataFrame(
    {
        "id": ["007", "008", "009"],
        "town": ["Ely", "York", "Ely"],
        "price": [1234.5, -12.25, 0.5],
        "rooms": [3, 12000, None],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
NUMBER, DATE, TEXT = Wanted(Spelling("float")), Wanted(Spelling("date")), Spelling("text")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(content, name="table.csv"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 64)


def read_for(path, wanted, **options):
    with open_table(path, ReadOptions(**options), wanted) as table:
        return pl.concat(
            (batch.cells for batch in table.passages(as_text=True)), how="vertical_relaxed"
        )


SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234", "1.234")
    .replace("12000", "12.000"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("12000", '"12,000"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-12.25", "($12.25)"),
    "typographic minus": CLEAN.replace("-", "−"),
    "trailing minus": CLEAN.replace("-12.25", "12.25-"),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "padding": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",York", ', "York"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "House prices\n\n" + CLEAN,
    "padded title": "House prices,,,\nExported,2024-01-05,,\n,,,\n" + CLEAN,
    "title with commas": "Prices, by town\n" + SEMICOLONS,
    "comments": "# made by a logger\n# version 2\n# " + CLEAN,
    "group names": "Place,,Size,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n008", "\n\n,,,\n   \n008") + "\n,,,\n",
    "NA": CLEAN.replace("0.5,", "0.5,NA"),
    "dash": CLEAN.replace("0.5,", "0.5,-"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.filterwarnings("ignore:Empty rows")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_everyday_spellings_give_the_clean_table(file, spelling):
    assert_frame_equal(read_table(file(SPELLINGS[spelling])), EXPECTED, check_dtypes=False)


@pytest.mark.filterwarnings("ignore:Empty rows")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_batches_give_the_clean_table(file, spelling, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 40)
    with open_table(file(SPELLINGS[spelling])) as table:
        assert_frame_equal(table.scan().collect(), EXPECTED, check_dtypes=False)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            "M,0.5,3\nF,0.25,4\n",
            {"column_1": ["M", "F"], "column_2": [0.5, 0.25], "column_3": [3, 4]},
        ),
        ("1,5;2,5\n3,5;4\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.0]}),
        ("1 0.5\n 2   0.25\n", {"column_1": [1, 2], "column_2": [0.5, 0.25]}),
        ("# a b\n1e0 2.5\n2e0 3.5\n", {"a": [1.0, 2.0], "b": [2.5, 3.5]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3.0]}),
        ("x\n1 234\n2 500\n", {"x": [1234, 2500]}),
        ("town\nNew York\nEly\n", {"town": ["New York", "Ely"]}),
        ("0,1\n0.5,0.25\n1.5,2.5\n", {"0": [0.5, 1.5], "1": [0.25, 2.5]}),
        ("0,1\n1,0\n", {"column_1": [0, 1], "column_2": [1, 0]}),
        (
            "town,2019,2020\nEly,5,6\nYork,7,8\n",
            {"town": ["Ely", "York"], "2019": [5, 7], "2020": [6, 8]},
        ),
        (",x\n0,0.5\n1,1.5\n", {"unnamed_1": [0, 1], "x": [0.5, 1.5]}),
        ("x,y\na,0.5,1\nb,1.5,2\n", {"unnamed_1": ["a", "b"], "x": [0.5, 1.5], "y": [1, 2]}),
        ("x,x,x_2\n1,2,3\n", {"x": [1], "x_3": [2], "x_2": [3]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("e,x\np,x\ne,y\n", {"column_1": ["e", "p", "e"], "column_2": ["x", "x", "y"]}),
        ('size,n\n5" disk,1\n3" disk,2\n', {"size": ['5" disk', '3" disk'], "n": [1, 2]}),
        ('note,n\n"a\nb",1\n"say ""hi""",2\n', {"note": ["a\nb", 'say "hi"'], "n": [1, 2]}),
        ("id,n\n12345678901234567890,1\n2,2\n", {"id": ["12345678901234567890", "2"], "n": [1, 2]}),
        ("zone,n\nEU,1\nNA,2\n", {"zone": ["EU", "NA"], "n": [1, 2]}),
        ("sex,n\nM,1\nNA,2\nF,NA\n", {"sex": ["M", None, "F"], "n": [1, 2, None]}),
        ("pain,n\nNone,1\nMild,None\n", {"pain": ["None", "Mild"], "n": [1, None]}),
        ("gene,n\nAA,1\nAa,2\naa,3\n", {"gene": ["AA", "Aa", "aa"], "n": [1, 2, 3]}),
        ("ok,n\nTRUE,1\nfalse,2\n", {"ok": [True, False], "n": [1, 2]}),
        ("x,y\n0.5,0.25\nNA,NA\n", {"x": [0.5, None], "y": [0.25, None]}),
        ("^x.*$,*\n0.5,a\n1.5,b\n", {"^x.*$_": [0.5, 1.5], "*_": ["a", "b"]}),
    ],
)
def test_layouts_and_cells(file, text, columns):
    frame = read_table(file(text))
    assert frame.to_dict(as_series=False) == columns
    assert frame.schema == pl.DataFrame(columns).schema


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%m/%d/%y",
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p"])
def test_date_spellings(file, spelling, clock):
    moments = [dt.datetime(2024, 1, 5, 13, 30), dt.datetime(2023, 11, 25, 0, 5)]
    text = "day,n\n" + "".join(f'"{moment:{spelling}{clock}}",1\n' for moment in moments)
    expected = moments if clock else [moment.date() for moment in moments]
    assert read_table(file(text))["day"].to_list() == expected


@pytest.mark.parametrize("first", range(4))
def test_one_column_may_mix_spellings_of_dates(file, first):
    for cells in (
        [f"2024-01-25 10:30:15{fraction}" for fraction in ("", ".5", ".250", ".000125")],
        ["2024-01-25", "25/01/2024", "25 Jan 2024 10:30", "25.01.24"],
    ):
        alone = [read_table(file(f"t,n\n{cell},1\n"))["t"].cast(pl.Datetime)[0] for cell in cells]
        text = "t,n\n" + "".join(f"{cell},1\n" for cell in [cells[first], *cells])
        assert read_table(file(text))["t"].to_list() == [alone[first], *alone]


def test_zones_become_utc(file):
    frame = read_table(file("t\n2024-01-05T10:00:00+02:00\n2024-01-05 10:00:00.5Z\n"))
    assert frame["t"].to_list() == [
        dt.datetime(2024, 1, 5, 8, tzinfo=dt.UTC),
        dt.datetime(2024, 1, 5, 10, 0, 0, 500_000, tzinfo=dt.UTC),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a,b\n1,2.5\n\n2,lots\n3,4.5\n",
            r"Row 4, column 'b': 'lots' is not a number.*--blank.*--kind b=category",
        ),
        ("a,b\n#DIV/0!,1\n2,2\n3,3\n", "Row 2, column 'a': '#DIV/0!'"),
        ("1.5,oops\n2.5,2.5\n3.5,1.5\n", "Row 1, column 'column_2': 'oops'"),
        ("a,b\n1,gone\n2,gone\n3,gone\n4,1.5\n5,2.5\n", "Row 2, column 'b': 'gone'"),
        ("a,b\n1,2.5 kg\n2,300 g\n", "Row 2, column 'b': '2.5 kg'"),
        ("a,b\n1,$2.5\n2,€3.5\n3,$1\n", "Row 3, column 'b': '€3.5'"),
        ("a;b\n1;2,5\n2;3.5\n3;4,5\n", "Row 3, column 'b': '3.5'"),
        ("a,b\n1,2.5\n2,inf\n", "Row 3, column 'b': the value is infinite"),
        ("a,b\n1,2024-01-05\n2,2024-02-30\n", "Row 3, column 'b': '2024-02-30' is not a date"),
        ("a,b\n1,01/02/2024\n", "Row 2, column 'b'.*--date-order"),
        ("a;b\n1;1.234\n2;2.500\n", "Row 2, column 'b'.*--decimal"),
        ("a;b\n1;1,234\n2;2,500\n", "Row 2, column 'b'.*--decimal"),
        ("a,b,c\nx,2,3\ny,5,6\nSource: census\n", "Row 4 has 1 cell where the table has 3"),
        ("a,b,c\nx,2,3\ny,5,6\nSource: census,,\n", "Row 4 looks like a note"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells where the table has 2"),
        ("a,b\n1,2,5\n3,4,5\n", "Row 2 has 3 cells where the table has 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote opens in row 3"),
        ("a,b\n1,USD 2.5\n2,USD 3\n", "Row 2, column 'b': 'USD 2.5'"),
        ("a,b\n1,Infinity\n2,inf\n", "Row 2, column 'b': the value is infinite"),
        ("a,b\n1,5\n2,-1.5.2\n3,-2.5\n4,-3.5\n", "Row 3, column 'b': '-1.5.2'"),
        ("a,b\n5%,1\n0.1,2\n", "Row 3, column 'a': '0.1'"),
        ("a,b\n1.5,1\nlots,2\n", "Row 3, column 'a': 'lots'"),
        ("a\tb\n1.234\t1\n567\t2\n", "Row 2, column 'a'.*--decimal"),
        ('[{"a": 1, "b": 2},\n{"a": 2, "b": 3}]\n', "JSON"),
        ("a,b\n", "no rows"),
        ("\n\n", "no table"),
        ("a,b\nLée,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15 and no more", "cannot be read"),
        (b"\x93NUMPY and no more", "damaged"),
        ("," * source.MAX_COLUMNS + "1\n", "the limit is 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(file, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{message}"):
        read_table(file(text))


@pytest.mark.parametrize(
    ("content", "options", "column"),
    [
        ("a;b\n1;1.234\n", {"decimal": ","}, [1234]),
        ("a;b\n1;1.234\n", {"decimal": "."}, [1.234]),
        ("a,b\n1,01/02/2024\n", {"date_order": "day-first"}, [dt.date(2024, 2, 1)]),
        ("a,b\n1,01/02/2024\n", {"date_order": "month-first"}, [dt.date(2024, 1, 2)]),
        ("a,b\n25/12/2023,01/02/2024\n", {}, [dt.date(2024, 2, 1)]),
        ("a,b\n1,1.50\n2,2.5\n3,3+\n", {"kinds": {"B": "category"}}, ["1.50", "2.5", "3+"]),
        ("a,b\n1,007\n", {"kinds": {"b": "rounded"}}, [7]),
        ("a,b\n1,-999\n2,0.5\n", {"blanks": ("-999",)}, [None, 0.5]),
        ("a,b\n1,NA\n2,x\n", {"blanks": ("",)}, ["NA", "x"]),
        ("a,b\n1,Lée\n".encode("cp1252"), {"encoding": "cp1252"}, ["Lée"]),
        ("a\tb\n1\tLée\n".encode("utf-16"), {"encoding": "utf-16"}, ["Lée"]),
        ("x,y\nu,v\n", {"header": False}, ["y", "v"]),
        ("5,7\n1,2\n", {"header": True}, [2]),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, [2]),
        ("a:b\n1:2\n", {"separator": ":"}, [2]),
        ("a,b,c\n1,2,3\n2,3,oops\n4,5,6\n", {"exclude": ("C",)}, [2, 3, 5]),
        ("a,b,c\n1,2,3\n", {"columns": ("c,a",)}, [1]),
    ],
)
def test_options_settle_doubts(file, content, options, column):
    assert read_table(file(content), ReadOptions(**options))[:, -1].to_list() == column


@pytest.mark.parametrize(
    "text", ["M,,,,\nF,1,2,3,4\nM,2,3,4,5\n", "1,2,3,4,5\n2,3,4,5,6\n7,1,2,5,9\n", "5%\n0\n7.5 %\n"]
)
def test_a_first_row_of_data_is_no_title_or_header(file, text):
    assert read_table(file(text)).height == 3


def test_an_unknown_column_gets_a_suggestion(file):
    with pytest.raises(ValueError, match=r"no column 'prize'.*'price'"):
        read_table(file(CLEAN), ReadOptions(columns=("prize",)))


def test_totals_are_left_out_with_a_warning(file):
    with pytest.warns(UserWarning, match="Row 5 holds totals"):
        assert_frame_equal(read_table(file(CLEAN + "Total,,1222.75,12003\n")), EXPECTED)
    assert read_table(file("sex,n\nF,1\nTotal,3\nF,2\nTotal,5\n")).height == 4


@pytest.mark.parametrize("count", [3, 3000])
def test_labels_are_tidied_however_many_they_are(file, count):
    typed = [" a ", "e\u0301", "b\u00a0c", " N/A", "?", *(f"id{i}" for i in range(count))]
    frame = read_table(file("name,n\n" + "".join(f'"{text}",1\n' for text in typed)))
    assert frame["name"].to_list() == ["a", "\u00e9", "b c", None, None, *typed[5:]]


def test_one_label_typed_in_two_ways_is_merged_unless_declared(file):
    path = file("sex,n\nmale,1\nMALE,2\nmale,3\n")
    with pytest.warns(UserWarning, match="'MALE' is read as 'male'"):
        assert read_table(path)["sex"].to_list() == ["male"] * 3
    assert read_table(path, ReadOptions(kinds={"sex": "category"}))["sex"].n_unique() == 2


def test_a_label_with_small_words_is_merged_with_its_other_cases(file):
    typed = ["Fled on Foot", "Fled on Foot", "fled on foot", "FLED ON FOOT"]
    with pytest.warns(UserWarning, match="is read as 'Fled on Foot'"):
        frame = read_table(file("how,n\n" + "".join(f"{text},1\n" for text in typed)))
    assert frame["how"].to_list() == ["Fled on Foot"] * 4


@pytest.mark.parametrize(
    "text",
    [
        "code,zone,flag,body_mass\n01,NA,true,5\n",
        "BODY MASS,Flag ,zone,Code\n5,true,NA,01\n",
        "01,NA,true,5\n",
        "Survey,of,four,columns\ncode,zone,flag,body_mass\n01,NA,true,5\n",
    ],
)
def test_one_row_is_read_as_the_model_needs(file, text):
    wanted = {
        "code": Wanted(TEXT, ("01", "02")),
        "zone": Wanted(TEXT, ("NA", "Europe")),
        "flag": Wanted(TEXT, ("true", "maybe")),
        "body_mass": NUMBER,
    }
    assert read_for(file(text), wanted)[list(wanted)].rows() == [("01", "NA", "true", 5)]


def test_other_columns_are_carried_as_typed(file):
    frame = read_for(file("x,note,n\n1,NA,1.50\n2, a ,oops\n"), {"x": NUMBER})
    assert frame.rows() == [(1, "NA", "1.50"), (2, " a ", "oops")]


def test_carried_columns_get_a_type_only_if_every_row_allows(file, small_chunks):
    text = "x,late_word,late_code,n\n" + "1,2,3,4.5\n" * 30 + "1,two,003,4\n"
    with open_table(file(text), wanted={"x": NUMBER}) as table:
        frame = pl.concat(batch.originals for batch in table.passages(as_text=False))
    assert frame.row(-1) == (1, "two", "003", 4.0)


def test_missing_columns_are_named(file):
    with pytest.raises(ValueError, match="missing here: 'area'"):
        read_for(file(CLEAN), {"price": NUMBER, "area": NUMBER})
    with pytest.raises(ValueError, match="3 columns and no header"):
        read_for(file("1,2,3\n"), {"price": NUMBER, "area": NUMBER})


def test_later_batches_settle_what_the_first_cannot(file, small_chunks):
    text = "day;x;y\n" + "01/02/2024;1;\n" * 30 + "25/02/2024;2,5;1,5\n"
    frame = read_for(file(text), {"day": DATE, "x": NUMBER, "y": NUMBER})
    assert frame.row(0) == (dt.date(2024, 2, 1), 1, None)
    assert frame.row(-1) == (dt.date(2024, 2, 25), 2.5, 1.5)


def test_a_fault_in_a_late_batch_has_its_row_number(file, small_chunks):
    path = file("title\nx,note\n" + "".join(f'{i}.5,"a\nb"\n\n' for i in range(150)) + "oops,c\n")
    with pytest.raises(ValueError, match="Row 303, column 'x'"):
        read_for(path, {"x": NUMBER})
    with pytest.raises(ValueError, match="Row 303, column 'x'"):
        read_table(path)


@pytest.mark.parametrize("code", ["007", "1234567890123456789"])
def test_a_late_identifier_keeps_its_text(file, code):
    assert read_table(file("id,x\n" + "12,0.5\n" * 300 + f"{code},1\n"))["id"][-1] == code


def test_late_fractions_and_thousands_points(file, small_chunks):
    frame = read_table(file("n;x\n" + "12;0,5\n" * 300 + "2,5;1.234\n"))
    assert frame.row(0) == (12, 0.5) and frame.row(-1) == (2.5, 1234)


def test_a_scan_can_be_filtered_and_run_again(file, small_chunks):
    with open_table(file("x,y\n" + "".join(f"{i},{i}.5\n" for i in range(50)))) as table:
        scan = table.scan()
        assert scan.filter(pl.col("x") > 47).select("y").collect()["y"].to_list() == [48.5, 49.5]
        assert scan.head(20).collect().height == 20


def test_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Prepared for the board")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Title")
        sheet.write_row(3, 1, ["id", "tiny", "day"])
        for row, (code, tiny) in enumerate([("007", 1.25e-12), ("008", "2.5")], 4):
            sheet.write_row(row, 1, [code, tiny])
            sheet.write(row, 3, dt.date(2024, 1, row), book.add_format({"num_format": "d/m/yy"}))
        faulty = book.add_worksheet("Faulty")
        faulty.write_column(0, 0, ["x", 1, 2])
        faulty.write_formula(3, 0, "=1/0", None, "#DIV/0!")
    assert read_table(tmp_path / "book.xlsx").to_dict(as_series=False) == {
        "id": ["007", "008"],
        "tiny": [1.25e-12, 2.5],
        "day": [dt.date(2024, 1, 4), dt.date(2024, 1, 5)],
    }
    for sheet in ("faulty", "3"):
        with pytest.raises(ValueError, match="Row 4, column 'x': '#DIV/0!'"):
            read_table(tmp_path / "book.xlsx", ReadOptions(sheet=sheet))


def test_a_sheet_of_labels_needs_no_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["mild", "severe", "mild"])
    assert read_table(tmp_path / "book.xlsx")["column_1"].to_list() == ["mild", "severe", "mild"]


def test_parquet_whole_and_in_batches_agree(tmp_path):
    huge = [1e308, 1e308, None]  # Their sum is infinite, though none of them is.
    pl.DataFrame({"__null_dask_index__": 0, "x": huge}).write_parquet(tmp_path / "t.parquet")
    with open_table(tmp_path / "t.parquet") as table:
        assert table.collect().to_dict(as_series=False) == {"x": huge}
        assert_frame_equal(table.scan().collect(), table.collect())
        assert table.row_count == 3


def test_parquet_data_set_in_natural_order(tmp_path):
    for part in (2, 10):
        (folder := tmp_path / "set [1]" / f"year={part}").mkdir(parents=True)
        pl.DataFrame({"x": [part / 4, np.nan], "label": "NA"}).write_parquet(folder / "a.parquet")
        (folder / "_SUCCESS").touch()
    assert read_table(tmp_path / "set [1]").rows() == [
        (0.5, "NA", 2), (None, "NA", 2), (2.5, "NA", 10), (None, "NA", 10),
    ]  # fmt: skip


def test_numbers_stored_as_text_in_parquet_do_not_become_labels(tmp_path):
    pl.DataFrame({"x": ["1.5", "oops", "2.5"]}).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="Row 2, column 'x': 'oops'"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<f2", "<i2"])
def test_arrays(tmp_path, dtype):
    matrix = np.asfortranarray(np.arange(6).reshape(3, 2).astype(dtype))
    np.save(tmp_path / "m.npy", matrix)
    np.savez(tmp_path / "m.npz", y=matrix[:, 0], X=matrix)
    for name in ("m.npy", "m.npz"):
        assert read_table(tmp_path / name).rows() == [(0, 1), (2, 3), (4, 5)]
    assert read_table(tmp_path / "m.npz", ReadOptions(sheet="y")).rows() == [(0,), (2,), (4,)]


@pytest.mark.parametrize("array", [np.zeros((2, 2, 2)), np.zeros(2, complex), np.array([{}, {}])])
def test_arrays_that_are_no_table_are_refused(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    with pytest.raises(ValueError, match=r"m\.npy: The array"):
        read_table(tmp_path / "m.npy")


def test_archives_past_the_limit_are_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "m.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(2000))
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("name", "shape", "texts", "blanks"),
    [
        ("Folds5x2_pp.xlsx", (9568, 5), 0, 0),
        ("HTRU_2.csv", (17898, 9), 0, 0),
        ("abalone.data", (4177, 9), 1, 0),
        ("housing.csv", (20640, 10), 1, 207),
        ("magic04.data", (19020, 11), 1, 0),
        ("parkinsons_updrs.data", (5875, 22), 0, 0),
        ("penguins.csv", (344, 8), 3, 19),
        ("winequality-red.csv", (1599, 12), 0, 0),
        ("anomaly/38_thyroid.npz", (3772, 6), 0, 0),
    ],
)
def test_real_tables(data_dir, name, shape, texts, blanks):
    frame = read_table(data_dir / "tables" / name)
    assert frame.shape == shape
    assert frame.dtypes.count(pl.String) == texts
    assert sum(frame.null_count().row(0)) == blanks


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.text('ab,;" \n\té', max_size=6), st.floats(-1e30, 1e30)), min_size=1),
    st.sampled_from(",;\t"),
)
def test_agrees_with_the_standard_writer(file, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("note", "x"), *rows])
    frame = read_for(file(text.getvalue()), {"x": NUMBER}, decimal=".")
    assert frame["x"].to_list() == [x for _, x in rows]
    assert [(note or "").strip() for note in frame["note"]] == [note.strip() for note, _ in rows]


PIECES = [*',;\t"\n\r .-/:0159aé\0$#', "NA", "true", "2024-01-05", "1,234", "Total", "\n", ","]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_table_or_a_sentence(file, text):
    with warnings.catch_warnings(action="ignore"):
        try:
            assert read_table(file(text)).height > 0
        except ValueError as error:
            assert "table.csv: " in str(error) and str(error).endswith((".", "?", ","))
