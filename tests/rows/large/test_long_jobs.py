"""Commands on tables that they do not hold, checkpoints and Ctrl-C."""

import signal
import socket
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from sklearn.base import clone

from infomax import InfomaxICA, KohonenMap, MaxEntFilter, Whitening, load, save
from infomax.cli import main
from infomax.density import stages
from infomax.io.tables import Table, delimited, open_table, read_table, source, write_table
from infomax.rows import blocks, checkpoints, cluster
from infomax.rows.blocks import ArrayRows
from infomax.rows.checks import check_rows


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def stream(monkeypatch, tmp_path):
    """Call it, and from then on every table counts as too large to hold."""

    def start():
        monkeypatch.setattr(source, "BATCH_CELLS", 2**13)
        monkeypatch.setattr(delimited, "LARGE_TEXT_BYTES", 0)
        monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 2**16)
        monkeypatch.delattr(Table, "whole")

    monkeypatch.chdir(tmp_path)
    return start


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_fit_streams(stream, table, name):
    table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
    run("fit", name, "-o", "held.npz", "--effort", 0.1)
    stream()
    assert "then fitted to all" in run("fit", name, "-o", "streamed.npz", "--effort", 0.1).stderr
    held, streamed = load("held.npz"), load("streamed.npz")
    assert repr(streamed.columns_) == repr(held.columns_)
    assert streamed.score(table) == pytest.approx(held.score(table), abs=0.02)


@pytest.mark.parametrize("command", [["whiten"], ["unmix"], ["map", "--no-figure", "--shape", 3]])
def test_other_fits_stream(stream, recording, command):
    pl.DataFrame(recording).with_columns(site=pl.lit("north")).write_parquet("rows.parquet")
    run(*command, "rows.parquet", "-o", "held.csv")
    stream()
    run(*command, "rows.parquet", "-o", "streamed.csv")
    assert_frame_equal(pl.read_csv("streamed.csv"), pl.read_csv("held.csv"), abs_tol=1e-3)


@pytest.mark.filterwarnings("ignore:In column")
def test_late_types_and_spellings_are_read_as_in_a_whole_table(stream, tmp_path):
    early, late = "1,2,,MALE,2024-01-02\n", "1,2.5,7,Male,2024-01-02 10:30\n"
    rows = [early] * 9000 + [late] * 9001
    grades = ["1,"] * 6000 + ["A,", "B,"] * 6001
    text = "".join(map("".join, zip(grades, rows, strict=False)))
    (tmp_path / "t.csv").write_text("grade,whole,part,late,sex,when\n" + text)
    expected = read_table("t.csv")
    stream()
    with open_table("t.csv") as opened:
        assert_frame_equal(pl.concat(batch.cells for batch in opened.batches()), expected)


@pytest.fixture
def passes(monkeypatch, recording):
    """Counts the passes over the whole recording, and interrupts the one numbered `stop`."""
    add_up = ArrayRows.sum
    monkeypatch.setattr(stages, "sample_size", lambda columns, effort: 6000)  # Two full passes.

    def counted(self, *arguments):
        counted.count += self.n_rows == len(recording)
        if counted.count == counted.stop:
            counted.stop = None
            raise KeyboardInterrupt
        return add_up(self, *arguments)

    counted.count, counted.stop = 0, None
    monkeypatch.setattr(ArrayRows, "sum", counted)
    return counted


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize(
    "model", [InfomaxICA(), KohonenMap((3, 3), n_epochs=4), MaxEntFilter(effort=0.1)], ids=str
)
def test_a_fit_resumes_where_it_stopped(model, seed, recording, passes, tmp_path):
    model, path = clone(model).set_params(random_state=seed), tmp_path / "fit.checkpoint"
    expected = clone(model).fit(recording).transform(recording[:50])
    total = passes.count
    passes.count, passes.stop = 0, max(2, total - 2)
    done = passes.stop - 1
    with pytest.raises(KeyboardInterrupt):
        model.fit(recording, checkpoint=path)
    twin = tmp_path / "twin"
    twin.write_bytes(path.read_bytes())
    if seed is None:
        passes.count = 0
        expected = clone(model).fit(recording, checkpoint=twin).transform(recording[:50])
        total = done + passes.count
    passes.count = 0
    assert np.array_equal(model.fit(recording, checkpoint=path).transform(recording[:50]), expected)
    assert passes.count == total - done
    assert not path.exists()


@pytest.mark.parametrize("name", ["rows.npy", "rows.parquet"])
def test_a_pass_resumes_where_it_stopped(name, recording, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(blocks, "_STRETCH_BLOCKS", 2)
    write_table(pl.DataFrame(recording), tmp_path / name)
    model, seen = InfomaxICA(n_jobs=1), []

    def add_up(stop):
        def statistic(block):
            seen.append(len(block))
            if sum(seen) > stop:
                raise KeyboardInterrupt
            return block.sum(axis=0), len(block)

        seen.clear()
        with checkpoints.resuming(tmp_path / "kept", model) as kept:
            return kept.watch(check_rows(model, tmp_path / name, reset=True)).sum(statistic)

    with pytest.raises(KeyboardInterrupt):
        add_up(stop=15_000)
    total, count = add_up(stop=8000)
    assert count == len(recording)
    np.testing.assert_allclose(total, recording.sum(axis=0))


def test_a_failed_start_leaves_no_checkpoint(tmp_path):
    with pytest.raises(ValueError, match="at least 2 rows"):
        MaxEntFilter().fit(pl.DataFrame({"a": [1]}), checkpoint=tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_a_checkpoint_serves_only_its_own_fit(recording, passes, tmp_path):
    path, passes.stop = tmp_path / "fit.checkpoint", 3
    with pytest.raises(KeyboardInterrupt):
        InfomaxICA().fit(recording, checkpoint=path)
    changed = recording.copy()
    changed[12_345, 2] += 1e-9
    for model, X in [(InfomaxICA(3), recording), (InfomaxICA(), changed)]:
        with pytest.raises(ValueError, match="other data or settings"):
            model.fit(X, checkpoint=path)
    assert InfomaxICA(n_jobs=2).fit(recording, checkpoint=path).converged_


@pytest.mark.parametrize("text", ["x", "Notes that must not be lost.\n" * 40])
def test_another_file_is_never_taken_for_a_checkpoint(recording, tmp_path, text):
    (path := tmp_path / "notes.txt").write_text(text)
    with pytest.raises(ValueError, match="checkpoint"):
        InfomaxICA().fit(recording, checkpoint=path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "command", [["fit", "--effort", 0.1], ["unmix"], ["map", "--epochs", 3, "--no-figure"]]
)
def test_a_command_resumes(command, recording, passes, tmp_path):
    np.save(tmp_path / "rows.npy", recording)
    output = tmp_path / ("model.npz" if command[0] == "fit" else "out.npy")
    arguments = (*command, tmp_path / "rows.npy", "-o", output, "--checkpoint", tmp_path / "kept")
    passes.stop = 2
    assert run(*arguments).exit_code == 1 and not output.exists()
    assert run(*arguments).exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"rows.npy", output.name}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_the_old_output(recording, tmp_path):
    save(Whitening().fit(recording), tmp_path / "model.npz")
    (output := tmp_path / "out.parquet").write_text("old")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from infomax.cli import main; main()"
    )
    endless = ["sample", "model.npz", "-n", str(10**11), "-o", output.name]
    job = subprocess.Popen(
        [sys.executable, "-c", script, *endless], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    )
    try:
        while job.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".draft*")):
            time.sleep(0.05)
        job.send_signal(signal.SIGINT)
        assert job.communicate(timeout=60)[1].strip() == "Aborted!"
    finally:
        job.kill()
    assert job.returncode and output.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"model.npz", "out.parquet"}


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    (tmp_path / "a.csv").write_text("a,b\n1,2\n2,1\n4,4\n")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        result = run("whiten", tmp_path / "a.csv", "--scheduler", address)
    assert result.exit_code == 1 and f"No Dask scheduler answers at {address}" in result.stderr
