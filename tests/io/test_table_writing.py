import datetime as dt
import gc
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from infomax.io.tables import read_table, workbook_writing, write_table

FORMATS = ["csv", "tsv", "csv.gz", "xlsx", "parquet", "npy"]
MIXED = pl.DataFrame(
    {
        "id": ["007", "008", None],
        "note": ['=HYPERLINK("x")', 'a,\t"b"\nc', "<r>é</r>"],
        "=x": [0.1 + 0.2, None, -1.2345678901234567e-300],
        "n": [1, None, 2**40],
        "ok": [True, False, None],
        "day": [dt.date(2024, 1, 5), None, dt.date(1850, 3, 1)],
        "moment": [dt.datetime(2024, 1, 5, 10, 30), dt.datetime(2024, 1, 5, 0, 0, 0, 25), None],
    }
)


@pytest.mark.parametrize("suffix", FORMATS[:-1])
def test_a_mixed_table_comes_back(tmp_path, suffix):
    write_table([MIXED[:1], MIXED[1:]], tmp_path / f"t.{suffix}")
    assert_frame_equal(read_table(tmp_path / f"t.{suffix}"), MIXED, check_exact=True)


@pytest.mark.parametrize("suffix", FORMATS)
@given(values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9))
def test_floats_come_back_exactly(tmp_path_factory, suffix, values):
    path = tmp_path_factory.getbasetemp() / f"floats.{suffix}"
    write_table((pl.DataFrame({"x": [v]}) for v in values), path)
    assert read_table(path)[:, 0].to_list() == values


def test_nan_is_written_as_a_blank_and_a_duration_as_text(tmp_path):
    frame = pl.DataFrame({"x": [np.nan], "^y$": [np.inf], "": [dt.timedelta(days=1)]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'x,^y$,""\n,inf,24:00:00\n'


def test_batches_make_one_array(tmp_path, rng):
    matrix = rng.normal(size=(1200, 3))
    write_table(pl.DataFrame(matrix).iter_slices(7), tmp_path / "m.NPY")
    np.testing.assert_array_equal(np.load(tmp_path / "m.NPY"), matrix)


def test_text_in_a_workbook_is_never_a_formula_link_or_markup(tmp_path):
    texts = ["=1+1", "{=1+1}", "+A1", "@SUM(A1)", "mailto:someone", "<r><f>1</f></r>"]
    write_table(pl.DataFrame({"=A1": texts}), tmp_path / "t.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in sheet and "<hyperlink" not in sheet
    assert read_table(tmp_path / "t.xlsx")["=A1"].to_list() == texts


def test_what_a_format_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writing, "_MAX_ROWS", 3)
    for frame, name, message in [
        (MIXED, "t.npy", "only numbers, which 'id'"),
        (MIXED, "t.xlsx", "at most 3 rows"),
        (pl.DataFrame({"x": ["a" * 40_000]}), "t.xlsx", "Row 2 has a text longer"),
        (pl.DataFrame({"x": [[1]]}), "t.csv", "cannot hold 'x'"),
        (MIXED, "t.docx", "End the name in"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_table(frame, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_old_file(tmp_path, suffix, failure):
    def frames():
        yield from [MIXED[["n"]]] * 3
        raise failure

    (path := tmp_path / f"t.{suffix}").write_text("old")
    with pytest.raises(failure):
        write_table(frames(), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk_is_an_os_error(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        write_table([MIXED[["n"]]] * 5, path)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_scratch_folder_is_an_os_error_and_leaves_no_archive_open(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_table(pl.DataFrame({"n": range(5000)}), tmp_path / "t.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()
    assert not list(tmp_path.iterdir())
