import datetime as dt
import io
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import infomax
from infomax.cli import main
from infomax.io.tables import delimited, read_table, source, write_table

MODELLED = ["size", "zone", "price", "rooms", "sold", "day"]
COMMAND = [sys.executable, "-m", "infomax"]


def run(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def output_of(*arguments, stdin=None):
    text = run(*arguments, stdin=stdin).stdout_bytes.replace(b"'=", b"=")
    return pl.read_csv(io.BytesIO(text), try_parse_dates=True, schema_overrides={"id": pl.String})


def refusal(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code != 0 and not result.stdout
    return result.stderr


@pytest.fixture(scope="module")
def houses():
    rng, n = np.random.default_rng(0), 400
    size, zone = rng.lognormal(4, 0.3, n), rng.choice(["EU", "NA", "ZA"], n)
    return pl.DataFrame(
        {
            "id": [f"{i:04}" for i in range(n)],
            "size": size,
            "zone": zone,
            "price": size * np.where(zone == "NA", 3, 2) + rng.normal(size=n),
            "rooms": np.round(size / 15).astype(int),
            "sold": rng.random(n) < 0.5,
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(d)) for d in rng.integers(300, size=n)],
            "note": rng.choice(["=1+1", "1.50", "NA", "a, b"], n),
        }
    )


@pytest.fixture(scope="module")
def table(houses, tmp_path_factory):
    write_table(houses, path := tmp_path_factory.mktemp("houses") / "houses.csv")
    return path


@pytest.fixture(scope="module")
def model(table):
    result = run("fit", table, "-o", path := table.with_name("houses.npz"), "--exclude", "note")
    assert "400 rows" in result.stderr and "bits" in result.stderr and not result.stdout
    return path


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 10_000)
    monkeypatch.setattr(source, "BATCH_CELLS", 1)


def test_fit_finds_the_kinds(model):
    assert infomax.load(model).column_kinds_ == {
        "id": "ignored",
        "size": "continuous",
        "zone": "category",
        "price": "continuous",
        "rooms": "rounded",
        "sold": "category",
        "day": "date",
    }


def test_fit_takes_kinds_columns_and_standard_input(table, tmp_path):
    options = ["--columns", "Rooms,size", "--kind", "ROOMS=category", "--code", "uniform"]
    run("fit", "-", "-o", tmp_path / "m.npz", *options, stdin=table.read_bytes())
    assert infomax.load(tmp_path / "m.npz").column_kinds_["rooms"] == "category"
    assert output_of("encode", tmp_path / "m.npz", table)["size"].is_between(0, 1).all()


def test_long_identifiers_keep_every_digit(houses, tmp_path):
    frame = houses[["size"]].with_columns(card=10**18 + 7919 * pl.int_range(pl.len()) ** 3)
    run("fit", "-", "-o", path := tmp_path / "m.npz", stdin=frame.write_csv())
    code = run("encode", path, "-", stdin=frame.write_csv()).stdout
    assert output_of("decode", path, "-", stdin=code)["card"].equals(frame["card"])


def test_the_types_of_a_parquet_file_come_back(houses, tmp_path):
    frame = houses.select(
        pl.col("size").cast(pl.Float32),
        pl.col("price").cast(pl.Decimal(10, 2)),
        pl.col("rooms").cast(pl.String).cast(pl.Categorical),
        pl.col("day").cast(pl.Datetime("ns")).dt.replace_time_zone("Europe/Oslo"),
        tags=pl.concat_list("id", "note"),
    )
    frame.write_parquet(table := tmp_path / "t.parquet")
    path = tmp_path / "m.npz"
    assert "--exclude" in refusal("fit", table, "-o", path)
    run("fit", table, "-o", path, "--exclude", "tags")
    run("encode", path, table, "-o", tmp_path / "code.parquet")
    run("decode", path, tmp_path / "code.parquet", "-o", tmp_path / "back.parquet")
    back = pl.read_parquet(tmp_path / "back.parquet")
    assert back.schema["tags"] == pl.List(pl.String)
    assert_frame_equal(back.cast(frame.schema), frame)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_decode_undoes_encode(houses, table, model, tmp_path, suffix, small_batches):
    run("encode", model, table, "-o", code := tmp_path / f"code.{suffix}")
    decoded = output_of("decode", model, code)
    assert_frame_equal(decoded, houses, rel_tol=1e-8)


def test_decode_to_parquet_keeps_fractions_that_come_late(table, model, tmp_path, small_batches):
    rows = read_table(table).cast({"rooms": pl.Float64})
    rows[-1, "rooms"] += 0.25
    code = output_of("encode", model, "-", stdin=rows.write_csv())
    run("decode", model, "-", "-o", tmp_path / "rows.parquet", stdin=code.write_csv())
    assert pl.read_parquet(tmp_path / "rows.parquet")["rooms"][-1] % 1 == 0.25


def test_a_code_goes_through_npy(houses, table, model, tmp_path):
    assert "only numbers" in refusal("encode", model, table, "-o", tmp_path / "code.npy")
    run("encode", model, table, "-o", tmp_path / "code.npy", "--exclude", "id,note")
    np.testing.assert_allclose(
        np.load(tmp_path / "code.npy"), infomax.load(model).transform(houses)
    )
    run("decode", model, tmp_path / "code.npy", "-o", tmp_path / "rows.csv")
    assert_frame_equal(read_table(tmp_path / "rows.csv"), houses[MODELLED], rel_tol=1e-8)


def test_score_adds_a_column_and_changes_nothing_else(houses, table, model, small_batches):
    lines = run("score", model, table).stdout.splitlines()
    kept, scores = zip(*(line.rsplit(",", 1) for line in lines), strict=True)
    assert list(kept) == table.read_text().splitlines() and scores[0] == "log_density"
    np.testing.assert_allclose(
        list(map(float, scores[1:])), infomax.load(model).score_samples(houses)
    )


def test_a_second_score_keeps_the_first(table, model):
    scored = output_of("score", model, "-", stdin=run("score", model, table).stdout)
    assert scored["log_density"].equals(scored["log_density_2"])


@pytest.mark.parametrize(
    "text",
    [
        "size,zone,price,rooms,sold,day\n50.5,NA,150,3,true,2024-03-25\n",
        "DAY;Sold;Rooms;Price;Zone;Size\r\n25.03.2024;TRUE;3;150;NA;50,5",
        "50.5,NA,150,3,true,2024-03-25\n",
        "0001,50.5,NA,150,3.0,1,3/25/2024\n",
    ],
)
def test_one_row_scores_alike_however_it_is_typed(model, text):
    row = dict(zip(MODELLED, [50.5, "NA", 150, 3, True, dt.date(2024, 3, 25)], strict=True))
    expected = infomax.load(model).score(pl.DataFrame(row))
    assert output_of("score", model, "-", stdin=text)["log_density"][0] == pytest.approx(expected)


def test_an_unseen_label_is_named_and_scored(houses, model):
    result = run(
        "score", model, "-", stdin=houses[:1].with_columns(zone=pl.lit("Mars")).write_csv()
    )
    assert "'Mars'" in result.stderr and np.isfinite(float(result.stdout.rsplit(",", 1)[1]))


@pytest.fixture(scope="module")
def gappy(houses):
    return houses.with_columns(pl.when(pl.int_range(pl.len()) % 4 > 0).then("price")).write_csv()


def test_impute_fills_only_the_blanks(houses, model, gappy, small_batches):
    filled = output_of("impute", model, "-", "--interval", 0.9, stdin=gappy)
    blank = np.arange(houses.height) % 4 == 0
    assert filled.filter(~blank)[houses.columns].equals(houses.filter(~blank))
    truth, guess = houses.filter(blank)["price"], filled.filter(blank)
    assert (guess["price"] - truth).abs().median() < 0.1 * truth.std()
    assert truth.is_between(guess["price_lower"], guess["price_upper"]).mean() > 0.8


def test_impute_draws_keep_each_rows_copies_together(model, gappy):
    drawn = output_of("impute", model, "-", "--draws", 3, stdin=gappy)
    assert drawn[:6, ["id", "draw"]].rows() == [(f"000{i}", d) for i in (0, 1) for d in (1, 2, 3)]
    assert (drawn[:3, "price"].n_unique(), drawn[3:6, "price"].n_unique()) == (3, 1)


def test_sample_follows_its_seed_and_never_repeats_a_batch(model, small_batches):
    first, again, other = (run("sample", model, "-n", 600, "--seed", s).stdout for s in (1, 1, 2))
    assert first == again != other
    assert len(set(first.splitlines())) == 601 and first.startswith(",".join(["id", *MODELLED]))


def test_sample_given(model):
    given = ["Zone=NA", "size=60", "sold=TRUE", "day=25.03.2024"]
    text = run("sample", model, "-n", 200, *(f"--given={each}" for each in given)).stdout
    rows = pl.read_csv(io.StringIO(text))
    assert set(rows["zone", "size", "sold", "day"].rows()) == {("NA", 60, True, "2024-03-25")}
    assert rows["price"].median() == pytest.approx(180, rel=0.05)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("zone=Mars", "never 'Mars'"),
        ("size=big", "takes a number"),
        ("sise=1", "'size'"),
        ("size", "COLUMN=VALUE"),
    ],
)
def test_sample_refuses_what_it_cannot_hold_fixed(model, given, message):
    assert message in refusal("sample", model, "--given", given)


def test_other_transformers(houses, table, tmp_path):
    whitening = infomax.Whitening(method="pca").fit(houses["size", "price"])
    infomax.save(whitening, path := tmp_path / "white.npz")
    code = output_of("encode", path, table)
    outputs = list(whitening.get_feature_names_out())
    assert code.columns == ["id", *outputs, "zone", "rooms", "sold", "day", "note"]
    np.testing.assert_allclose(code[outputs].to_numpy(), whitening.transform(houses))
    decoded = output_of("decode", path, "-", stdin=code.write_csv())
    assert_frame_equal(decoded, houses, check_column_order=False)
    assert run("sample", path, "-n", 2).stdout.startswith("size,price\n")
    assert "cannot hold columns fixed" in refusal("sample", path, "--given", "size=1")
    assert "cannot fill blanks" in refusal("impute", path, table)
    assert "Row 3, column 'price' is blank" in refusal(
        "encode", path, "-", stdin="size,price\n1,2\n3,\n"
    )


@pytest.mark.parametrize("container", ["to_numpy", "to_pandas"])
def test_models_fitted_in_python(houses, tmp_path, container):
    frame = houses["size", "price"]
    fitted = infomax.MaxEntFilter(random_state=0).fit(getattr(frame, container)())
    infomax.save(fitted, path := tmp_path / "m.npz")
    code = run("encode", path, "-", stdin=frame.write_csv()).stdout
    np.testing.assert_allclose(
        output_of("decode", path, "-", stdin=code).to_numpy(), frame.to_numpy()
    )
    assert output_of("impute", path, "-", stdin="size,price\n50,\n").null_count().row(0) == (0, 0)
    name = "size" if container == "to_pandas" else "column_1"
    assert output_of("sample", path, "-n", 1, "--given", f"{name}=50")[name][0] == 50


def test_no_output_replaces_an_input(table, model, tmp_path):
    before = table.read_bytes(), model.read_bytes()
    os.link(table, link := tmp_path / "link.csv")
    for arguments in [
        ("fit", table, "-o", table),
        ("fit", table, "-o", tmp_path / "m.npz", "--report", table),
        ("encode", model, table, "-o", link),
        ("decode", model, table, "-o", model),
        ("score", model, table, "-o", table),
        ("impute", model, table, "-o", table),
        ("sample", model, "-o", model),
        ("outliers", table, "-o", table),
        ("report", model, table, "-o", table),
    ]:
        assert "would replace" in refusal(*arguments)
    assert (table.read_bytes(), model.read_bytes()) == before


def test_mistakes_get_a_sentence(table, model, tmp_path):
    assert "not an infomax model" in refusal("score", table, model)
    assert "is a model file" in refusal("score", model, model)
    assert "A sheet holds" in refusal("sample", model, "-n", 10**9, "-o", tmp_path / "s.xlsx")
    assert "missing here: 'price'" in refusal("score", model, table, "--exclude", "price")
    assert "no folder" in refusal("fit", table, "-o", tmp_path / "no" / "m.npz")
    assert "End it in .npz" in refusal("fit", table, "-o", tmp_path / "other.csv")
    assert "not one of" in refusal("fit", table, "-o", tmp_path / "m.npz", "--kind", "size=big")


def test_a_late_fault_leaves_the_old_output(table, model, tmp_path, small_batches):
    (output := tmp_path / "scores.csv").write_text("old")
    text = table.read_text() + "x,big,EU,1,1,true,2024-01-01,\n"
    assert "Row 402, column 'size'" in refusal("score", model, "-", "-o", output, stdin=text)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


def test_a_closed_pipe_ends_quietly(model):
    command = [*COMMAND, "sample", model, "-n", "100000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,size")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_command_that_is_stopped_leaves_no_file(model, tmp_path, stop):
    command = [*COMMAND, "sample", model, "-n", "100000000", "-o", tmp_path / "rows.parquet"]
    # A test run in the background would hand down an ignored signal.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        while process.poll() is None and not any(f.stat().st_size for f in tmp_path.iterdir()):
            time.sleep(0.05)
        process.send_signal(stop)
        message = process.stderr.read()
    assert b"Aborted" in message if stop == signal.SIGINT else process.returncode == -stop
    assert b"Traceback" not in message and not list(tmp_path.iterdir())


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from infomax.cli import main; main(['--help'], standalone_mode=False); "
        "assert not {'numpy', 'polars', 'sklearn'} & set(sys.modules)"
    )
    assert b"outliers" in subprocess.check_output([sys.executable, "-c", code])


def test_the_command_saves_the_same_filter_as_the_library(table, tmp_path):
    main(["fit", str(table), "-o", str(tmp_path / "own.npz")], standalone_mode=False)
    loaded, frame = infomax.load(tmp_path / "own.npz"), read_table(table)
    fitted = infomax.MaxEntFilter(random_state=0).fit(frame)
    assert type(loaded) is infomax.MaxEntFilter
    assert loaded.get_params() == fitted.get_params()
    assert loaded.summary() == fitted.summary()
    np.testing.assert_array_equal(loaded.score_samples(frame), fitted.score_samples(frame))


def test_fitting_or_applying_a_filter_needs_no_scikit_learn_or_pandas(houses, table, tmp_path):
    """Each would take longer to import than a small job takes to run."""
    for name, rows in [
        ("frame", houses.to_pandas()),
        ("array", houses["size", "price"].to_numpy()),
    ]:
        fitted = infomax.MaxEntFilter(effort=0.05, random_state=0).fit(rows)
        infomax.save(fitted, tmp_path / f"{name}.npz")
    (tmp_path / "array.csv").write_text("50,100\n60,\n")
    code = f"""
import sys; from infomax.cli import main
for model, table in [("frame.npz", {str(table)!r}), ("array.npz", "array.csv")]:
    for job in [["score", model, table], ["impute", model, table], ["sample", model],
                ["encode", model, table, "-o", "code.csv"], ["decode", model, "code.csv"]]:
        main(job, standalone_mode=False)
for job in [["fit", {str(table)!r}, "-o", "own.npz"], ["impute", {str(table)!r}]]:
    main(job, standalone_mode=False)
assert not (found := {{"sklearn", "scipy.stats", "pandas"}} & set(sys.modules)), found
"""
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL
    )


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """A table as someone typed it, with one blank in each column, and its model."""
    rng, n = np.random.default_rng(0), 120
    columns = {
        "host": [f"192.168.100.{200 + i % 3}" for i in range(n)],
        "born": [f"1/13/{40 + i % 56}" for i in range(n)],
        "price": [f"{value:.2f} €".replace(".", ",") for value in rng.lognormal(3, 1, n)],
        "rate": [f"{value:.1f}%" for value in rng.uniform(1, 5, n)],
        "weight": [f"{value:.3f}" for value in rng.normal(size=n)],
        "language": rng.choice(["Polish", "Polish", "polish", " Czech"], n),
        "unit": rng.choice(["MW", "kW"], n),
        "start": [f"{9 + i % 5:02}:{15 * (i % 4):02}" for i in range(n)],
    }
    frame = pl.DataFrame(columns)
    frame = pl.DataFrame(
        [column.scatter(j, "NA" * (j % 2) or None) for j, column in enumerate(frame)]
    )
    frame.write_csv(table := tmp_path_factory.mktemp("typed") / "typed.csv")
    run("fit", table, "-o", table.with_suffix(".npz"), "--effort", 0.05)
    frame[-1, "unit"] = "mW"
    return frame, table.with_suffix(".npz")


def text_of(*arguments, stdin):
    return pl.read_csv(run(*arguments, stdin=stdin).stdout_bytes, infer_schema=False)


def test_cells_that_are_passed_on_are_written_as_they_were_typed(typed):
    frame, model = typed
    assert text_of("score", model, "-", stdin=frame.write_csv())[frame.columns].equals(frame)
    whitened = text_of("whiten", "-", stdin=frame[8:].write_csv())
    assert whitened.drop("price", "rate", "weight").equals(
        frame[8:].drop("price", "rate", "weight")
    )
    filled = text_of("impute", model, "-", stdin=frame.write_csv())
    forms = [r"192\.168\.100\.20\d", r"1/\d\d/[4-9]\d", r"\d+,\d\d €", r"\d\.\d%", r"-?\d\.\d{3}"]
    for j, form in enumerate([*forms, "Polish|Czech", "MW|kW", r"\d\d:(00|15|30|45)"]):
        assert re.fullmatch(form, filled[j, j])
        assert filled[:, j].scatter(j, frame[j, j]).equals(frame[:, j])


def test_one_row_has_the_century_and_scale_of_the_training_rows(typed, tmp_path):
    frame, model = typed
    row = frame[-1].with_columns(born=pl.lit("1/13/41"), rate=pl.lit("2.8%"), unit=pl.lit("MW"))
    plain = row.with_columns(born=pl.lit("1941-01-13"), rate=0.028)
    assert len({run("encode", model, "-", stdin=r.write_csv()).stdout for r in (row, plain)}) == 1
    assert "not seen: 'mW'" in run("score", model, "-", stdin=frame[-1].write_csv()).stderr


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_row_of_blanks_is_encoded_and_decoded(model, tmp_path, suffix):
    text = ",".join(MODELLED) + "\n" + "50.5,EU,150,3,true,2024-03-25\nNA,,,,,\n" * 2
    run("encode", model, "-", "-o", code := tmp_path / f"code.{suffix}", stdin=text)
    assert output_of("decode", model, code)["rooms"].to_list() == [3, None, 3, None]


def test_text_is_guarded_unless_it_is_asked_for_bare(table, model):
    assert ",=1+1," in run("score", model, table, "--bare-text").stdout
    assert ",=1+1," not in run("score", model, table).stdout


def test_the_index_that_pandas_saved_is_passed_on_but_not_modelled(houses, tmp_path):
    frame = houses["size", "price"].to_pandas().set_axis(np.arange(400) ** 2 / 2)
    frame.rename_axis("at").to_parquet(table := tmp_path / "t.parquet")
    run("fit", table, "-o", model := tmp_path / "m.npz", "--effort", 0.05)
    assert list(infomax.load(model).column_kinds_) == ["size", "price"]
    for job in [("score", model, table), ("whiten", table)]:
        assert output_of(*job)["at"].to_list() == frame.index.tolist()


def test_sampled_identifiers_are_unique_across_batches(houses, model, small_batches):
    made = output_of("sample", model, "-n", 600)["id"]
    assert made.n_unique() == 600 and not set(made) & set(houses["id"])
    assert not set(made) & set(output_of("sample", model, "-n", 20, "--seed", 1)["id"])


def test_predict_gives_labels_or_quantiles(houses, table, model):
    zones = output_of("predict", model, table, "--column", "ZONE")
    assert zones.columns[houses.width :] == [
        "zone_predicted", "zone_probability", "zone=EU", "zone=NA", "zone=ZA"
    ]  # fmt: skip
    assert ((zones["zone=NA"] > 0.5) == (houses["zone"] == "NA")).mean() > 0.97
    text = houses.drop("price").write_csv()
    prices = output_of("predict", model, "-", "-c", "price", "--quantiles", "0.05,0.95", stdin=text)
    assert (prices["price_predicted"] - houses["price"]).abs().median() < 2
    assert houses["price"].is_between(prices["price_q0.05"], prices["price_q0.95"]).mean() > 0.8
    assert output_of("predict", model, table, "-c", "day")["day_q0.9"].dtype == pl.Date
    assert "left out" in refusal("predict", model, table, "-c", "id")


@pytest.mark.parametrize(
    ("given", "condition", "distinct"),
    [
        ("rooms=3..4", pl.col("rooms").is_between(3, 4), 2),
        ("rooms=3,5", pl.col("rooms").is_in([3, 5]), 2),
        ("zone=EU, NA", pl.col("zone") != "ZA", 2),
        ("day=2024-10-20..", pl.col("day") >= dt.date(2024, 10, 20), 5),
        ("price=..80.5", pl.col("price") <= 80.5, 50),
        ("price=120,5", pl.col("price") == 120.5, 1),
    ],
)
def test_given_takes_ranges_and_sets(model, given, condition, distinct):
    rows = output_of("sample", model, "-n", 300, "--given", given)
    assert rows.select(condition.all()).item()
    assert rows[given.partition("=")[0]].n_unique() >= distinct


def test_blanks_that_rules_explain(tmp_path, rng):
    owns, debt = rng.random(400) < 0.5, rng.integers(100, 900, 400)
    lines = [f"owner,{d},{d + 5}" if o else f"renter,,{d}" for o, d in zip(owns, debt, strict=True)]
    text = "\n".join(["tenure,mortgage,worth", *lines, "owner,,600"])
    filled = run("impute", "-", stdin=text)
    assert f"Left {np.sum(~owns)} blanks" in filled.stderr and "--everywhere" in filled.stderr
    assert filled.stdout.splitlines()[1:] == [*lines, "owner,595,600"]
    fitted = run("fit", "-", "-o", path := tmp_path / "m.npz", "--rule", "worth > 0", stdin=text)
    assert "worth > 0" in fitted.stderr and "mortgage is blank" in fitted.stderr
    assert not output_of("impute", path, "-", "--everywhere", stdin=text)["mortgage"].has_nulls()
    assert not output_of("sample", path, "--no-blanks")["mortgage"].has_nulls()
    assert (output_of("sample", path, "--given", "mortgage=")["tenure"] == "renter").mean() > 0.97
    message = refusal("fit", "-", "-o", path, "--no-trees", "--rule", "worth < 0", stdin=text)
    assert "broken by 401" in message and "row 2" in message


@pytest.mark.parametrize("options", [(), ("--interval", "0.9"), ("--draws", "2")])
def test_blanks_left_are_counted_in_what_was_written(options, rng):
    owns, debt = rng.random(400) < 0.5, rng.integers(100, 900, 400)
    lines = [
        f"owner,{d},{d + 5}," if o else f"renter,,{d}," for o, d in zip(owns, debt, strict=True)
    ]
    text = "\n".join(["tenure,mortgage,worth,unused", *lines, *[",,500,"] * 9])
    filled = run("impute", "-", *options, stdin=text)
    rows = pl.read_csv(filled.stdout.encode())
    rows = rows.filter(draw=1) if "draw" in rows else rows
    left = rows["mortgage"].null_count()
    assert f"Left {left} blanks that rules explain: {left} in 'mortgage'." in filled.stderr


def test_odd_rows_are_written_as_they_came(tmp_path, rng):
    seats = rng.integers(10, 40, 300)
    prices = 100 * seats + rng.integers(9, size=300)
    prices[7] *= 3
    lines = [f'{n},"${price:,}",{n % 7}%' for n, price in zip(seats, prices, strict=True)]
    found = run("outliers", "-", "--top", "1", stdin="\n".join(["seats,price,rate", *lines]))
    assert found.stdout.splitlines()[1].endswith(lines[7])
    keys = pd.Index([f"K{n}" for n in range(300)], name="key")
    pd.DataFrame({"seats": seats, "price": prices}, keys).to_parquet(path := tmp_path / "t.parquet")
    assert output_of("outliers", path, "--top", "1")["key"].to_list() == ["K7"]


@pytest.mark.parametrize("command", ["outliers", "impute"])
def test_a_warning_about_a_table_is_shown_once(command, rng):
    rows = rng.integers(1, 100, (60, 2))
    lines = ["shop,a,b", *(f"north,{a},{b}" for a, b in rows), "Total,{},{}".format(*rows.sum(0))]
    assert run(command, "-", stdin="\n".join(lines)).stderr.count("holds totals") == 1


@pytest.mark.parametrize("again", ["size", "SIZE"])
def test_a_second_condition_on_a_column_does_not_replace_the_first(model, again):
    message = refusal("sample", model, "--given", "size=50..", "--given", f"{again}=..60")
    assert "Column 'size' is given twice" in message


def test_a_fault_in_standard_input_names_no_temporary_file(table):
    for arguments in (["impute", "-"], ["compare", "-", table, "--exclude", "note"]):
        assert "Error: Standard input: The file holds no" in refusal(*arguments, stdin="\n")


@pytest.mark.parametrize("suffix", ["feather", "jsonl", "pq", "edf"])
def test_a_model_does_not_take_the_place_of_data(table, tmp_path, suffix):
    assert "no name for a model" in refusal("fit", table, "-o", tmp_path / f"other.{suffix}")


def test_a_given_set_may_run_over_lines(model):
    assert set(output_of("sample", model, "--given", "zone=EU,\nZA")["zone"]) == {"EU", "ZA"}
