import datetime as dt
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import infomax
from infomax import odd_rows
from infomax.columns.kinds import Column
from infomax.outliers.checks.orders import fit_ceilings
from infomax.outliers.ranking import MOST_BLAMED_ROWS, SUSPECT, odd_rows_under

N = 3000


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    tier, term = rng.integers(12, size=N), rng.choice([36, 60], N)
    amount, rate = 100 * rng.lognormal(4.5, 0.6, N).round(), (5 + 2 * tier) / 1200
    tenure, lines = rng.choice(["rent", "mortgage", "owner"], N), rng.poisson(20, N) + 1
    return pl.DataFrame(
        {
            "income": (4 * amount * rng.lognormal(0, 0.4, N)).round(),
            "amount": amount,
            "term": term,
            "rate": 5.0 + 2 * tier,
            "instalment": (amount * rate / (1 - (1 + rate) ** -term)).round(2),
            "tier": [f"T{t}" for t in tier],
            "grade": np.array(["good", "fair", "poor"])[tier // 4],
            "tenure": tenure,
            "repayment": np.where(tenure == "mortgage", rng.normal(900, 200, N).round(), np.nan),
            "lines": lines,
            "open": (lines * rng.random(N)).round().astype(int),
        }
    ).fill_nan(None)


def changed(table, name, value, rows):
    is_changed = pl.int_range(pl.len()).is_in(list(rows))
    return table.with_columns(pl.when(is_changed).then(value).otherwise(name).alias(name))


FAULTS = {
    "income": (pl.col("income") * 100, True, ""),
    "instalment": (pl.col("instalment") * 1.8, True, "from amount"),
    "grade": (pl.lit("poor"), pl.col("grade") == "good", "is poor, expected good from"),
    "tenure": (pl.lit("rnet"), pl.col("tenure") == "rent", "is rnet, perhaps rent misspelt"),
    "repayment": (pl.lit(900.0), pl.col("tenure") == "rent", "expected blank from tenure"),
    "open": (pl.col("lines") + 8, True, ""),
}


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("name", FAULTS)
def test_faults_come_first_and_are_blamed(loans, name, count):
    value, where, words = FAULTS[name]
    rows = loans.with_row_index().filter(where)["index"][:count].to_list()
    odd = odd_rows(changed(loans, name, value, rows), count, random_state=0)
    found = [blame for row, blame in zip(odd.positions, odd.blame, strict=True) if row in rows]
    assert sum(f"{name} is " in blame and words in blame for blame in found) >= 0.85 * count
    assert odd.oddness[0] > SUSPECT


def test_a_clean_table_has_few_suspects_and_typical_rows_no_blame(loans):
    odd = odd_rows(loans, random_state=0)
    assert (odd.oddness > SUSPECT).mean() < 0.03 and abs(np.median(odd.oddness)) < 0.5
    assert odd.blame[N // 2] is None


def test_two_faults_in_a_row_are_both_named(loans):
    table = changed(changed(loans, "tenure", pl.lit("ownre"), [5]), "income", 1e8, [5])
    (blame,) = odd_rows(table, 1, random_state=0).blame
    assert "tenure is ownre" in blame and "income is 100000000" in blame


def test_every_suspect_row_has_a_blame_however_many(rng):
    X = rng.normal(size=(60_000, 3))
    X[:1200, 0] = 1000
    odd = odd_rows(X, random_state=0)
    assert set(odd.positions[:1200]) == set(range(1200)) and MOST_BLAMED_ROWS < 1200
    assert all(blame.startswith("x0 is 1000, ") for blame in odd.blame[:1200])


def test_rows_that_were_asked_for_have_a_blame(rng):
    blame = odd_rows(rng.random((300, 4)), 50, random_state=0).blame
    assert all(blame) and blame[-1].startswith("no clear fault")


def test_pandas_and_threads_change_nothing(loans):
    first = odd_rows(loans, 20, n_jobs=1, random_state=0)
    second = odd_rows(loans.to_pandas(), 20, n_jobs=2, random_state=0)
    assert first.blame == second.blame
    np.testing.assert_allclose(first.oddness, second.oddness)


def test_dates_out_of_order(rng):
    starts = [dt.date(2024, 1, 1) + dt.timedelta(int(d)) for d in rng.integers(300, size=1000)]
    stays = rng.integers(1, 200, 1000)
    stays[7] = -60
    ends = [start + dt.timedelta(int(stay)) for start, stay in zip(starts, stays, strict=True)]
    odd = odd_rows(pl.DataFrame({"start": starts, "end": ends}), 1, random_state=0)
    assert odd.positions[0] == 7
    assert odd.blame == [f"end is {ends[7]}, but is rarely below start, which is {starts[7]}"]


@pytest.mark.parametrize(
    "table",
    [
        np.ones((30, 2)),
        np.array([[1.0], [2.0]]),
        np.c_[np.r_[np.arange(99), 1e300], np.r_[-1.7e308, np.arange(99)]],
        pl.DataFrame({"a": np.arange(60) % 7, "b": None, "c": ["u"] + [None] * 59}),
    ],
    ids=["constant", "two rows", "huge", "blank"],
)
def test_awkward_tables_are_ranked(table):
    odd = odd_rows(table, 2, random_state=0)
    assert np.isfinite(odd.oddness).all() and all(odd.blame)


def test_a_count_must_be_positive():
    with pytest.raises(ValueError, match="count"):
        odd_rows(np.eye(5), 0)


@pytest.mark.filterwarnings("ignore:Column 'tenure' has labels")
def test_models_blame_the_cells_of_new_rows(loans):
    table = loans["amount", "income", "tenure"]
    new = changed(table[:50], "tenure", pl.lit("mortage"), [3])
    new = changed(changed(new, "tenure", pl.lit("boat"), [4]), "income", 1e8, [5])
    model = infomax.MaxEntFilter(trees=False, effort=0.25, random_state=0).fit(table[50:])
    odd = odd_rows_under(model, new, 3, random_state=0)
    blame = dict(zip(odd.positions.tolist(), odd.blame, strict=True))
    assert blame[3] == "tenure is mortage, perhaps mortgage misspelt"
    assert blame[4] == "tenure is boat, a new label" and "income is 1000" in blame[5]

    odd = odd_rows_under(infomax.NoveltyDetector(random_state=0).fit(table[50:]), new, 3)
    blame = dict(zip(odd.positions.tolist(), odd.blame, strict=True))
    firsts = {row: text.split(";")[0] for row, text in blame.items()}
    assert firsts == {3: "tenure is mortage", 4: "tenure is boat", 5: "income is 100000000"}


def test_the_known_slips_of_abalone_are_found(data_dir):
    table = pl.read_csv(data_dir / "tables" / "abalone.data", has_header=False)
    table.columns = ["sex", "length", "diameter", "height", *table.columns[4:]]
    odd = odd_rows(table, 10, random_state=0)
    blame = dict(zip(odd.positions.tolist(), odd.blame, strict=True))
    assert blame[2051].startswith("height is 1.13, ")
    assert blame[1210].startswith("length is 0.185, ")


def test_the_command_needs_no_scikit_learn(loans, tmp_path):
    """Importing it would take longer than ranking a small table."""
    loans[:200].write_csv(tmp_path / "loans.csv")
    code = (
        "import sys; from infomax.cli import main; "
        "main(['outliers', 'loans.csv', '-o', 'odd.csv'], standalone_mode=False); "
        "assert not {'sklearn', 'scipy.stats', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


AT = pl.col("at").dt
PARTS = {
    "year": AT.year(),
    "month": AT.month(),
    "day": AT.day(),
    "weekday": AT.strftime("%a"),
    "hour": AT.hour(),
}


def visits(rng, *parts):
    at = (1000 * rng.integers(1.5e9, 1.7e9, 1000)).astype("M8[ms]")
    table = pl.DataFrame({"at": at, "amount": rng.normal(size=1000)})
    return table.with_columns(**{name: PARTS[name] for name in parts})


@pytest.mark.parametrize("faults", [1, 20])
@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize("name", PARTS)
def test_a_part_that_contradicts_its_date_is_blamed(name, is_alone, faults, rng):
    table = visits(rng, *([name] if is_alone else PARTS))
    rows = np.flatnonzero(table[name] != table[name][0])[:faults]
    odd = odd_rows(changed(table, name, pl.lit(table[name][0]), rows), faults, random_state=0)
    assert set(odd.positions) == set(rows) and (odd.oddness > SUSPECT).all()
    for row, blame in zip(odd.positions.tolist(), odd.blame, strict=True):
        assert f"{name} is {table[name][0]}, expected {table[name][row]} from at" in blame


def test_a_date_that_contradicts_several_parts_is_blamed(rng):
    table = visits(rng, *PARTS)
    true = table["at"][5]
    odd = odd_rows(changed(table, "at", true + dt.timedelta(45), [5]), 1, random_state=0)
    assert odd.positions == [5]
    assert odd.blame[0].startswith(f"at is {true + dt.timedelta(45)}, expected {true} from ")


def test_a_saved_filter_blames_a_part_that_contradicts_its_date(rng):
    model = infomax.MaxEntFilter(random_state=0).fit(visits(rng, "month"))
    new = visits(rng, "month")
    true = new["month"][5]
    odd = odd_rows_under(model, changed(new, "month", true % 12 + 1, [5]), 1, random_state=0)
    assert odd.positions == [5] and f"expected {true} from at" in odd.blame[0]


def test_a_year_that_agrees_with_an_early_date_is_not_said_to_contradict_it(rng):
    table = changed(visits(rng), "at", dt.datetime(1997, 1, 1), [5]).with_columns(year=AT.year())
    odd = odd_rows(table, 1, random_state=0)
    assert odd.positions == [5] and "typically" in odd.blame[0] and "from" not in odd.blame[0]


def test_only_an_order_that_is_broken_is_cited(rng):
    start = rng.normal(1000, 100, 1000).round()
    end = start + rng.exponential(200, 1000).round()
    (check,) = fit_ceilings(
        [Column(name, "continuous", "float") for name in "ab"], np.c_[start, end]
    )
    assert check.expected(np.array([[5.0, 9], [9, 7], [5, np.nan]])).tolist() == [5, 7, 5]


def test_an_order_that_is_an_accident_of_units_is_not_cited_as_one(rng):
    size = rng.normal(size=1000)
    area, people = np.exp([size, 1.6 + size + rng.normal(0, 0.6, 1000)])
    area[7], people[7] = 20, 2
    odd = odd_rows(pl.DataFrame({"area": area, "people": people}), 10, random_state=0)
    assert odd.positions[0] == 7
    assert not any("rarely" in text for text in odd.blame)


def test_a_stray_space_shows_in_the_blame():
    odd = odd_rows(pl.DataFrame({"tenure": ["rent", "own"] * 200 + ["rent "]}), 1)
    assert odd.blame == ["tenure is 'rent ', perhaps rent misspelt"]


def test_a_local_month_beside_a_timestamp_in_utc_is_no_fault(rng):
    local = AT.replace_time_zone("UTC").dt.convert_time_zone("America/New_York")
    table = pl.concat([visits(rng) for _ in range(4)]).with_columns(month=local.dt.month())
    assert (table["month"] != table["at"].dt.month()).sum() > 10
    odd = odd_rows(changed(table, "month", (table["month"][5] + 5) % 12 + 1, [5]), random_state=0)
    assert odd.positions[["from at" in (text or "") for text in odd.blame]].tolist() == [5]


def test_a_value_between_two_distant_groups_is_not_called_typical(rng):
    days = np.where(rng.random(900) < 0.3, 99_999, rng.integers(900, size=900))
    days[7] = 30_000
    found = odd_rows(pl.DataFrame({"days": days, "x": rng.random(900)}), 20)
    assert not any(re.search(r"typically \d{4}", blame) for blame in filter(None, found.blame))


def invoices(rng, rows):
    price, quantity = rng.lognormal(8, 0.7, rows).round(2), rng.integers(1, 20, rows)
    net = (price * quantity).round(2)
    tax = (net * rng.uniform(0.1, 0.2, rows)).round(2)
    total = (net + tax).round(2)
    return pl.DataFrame(
        {"price": price, "quantity": quantity, "net": net, "tax": tax, "total": total}
    )


@pytest.mark.parametrize(("rows", "slips"), [(90, 1), (3000, 3), (3000, 25)])
@pytest.mark.parametrize(("name", "by"), [("total", 9), ("price", 0.9)])
def test_a_small_slip_in_an_equation_is_found(rng, rows, slips, name, by):
    table, wrong = invoices(rng, rows), rng.choice(rows, slips, replace=False)
    dirty = table.with_columns(
        table[name].clone().scatter(wrong, (table[name][wrong] + by).round(2))
    )
    odd = odd_rows(dirty, random_state=0)
    places = np.flatnonzero(np.isin(odd.positions, wrong))
    assert odd.oddness[places].min() > SUSPECT
    assert all(name in odd.blame[place] for place in places)
    if name == "total":
        row = int(odd.positions[places[0]])
        said = re.match(r"total is ([\d.]+), expected ([\d.]+) from", odd.blame[places[0]])
        assert list(map(float, said.groups())) == pytest.approx(
            [dirty[row, name], table[row, name]], abs=0.5
        )


def test_no_row_that_keeps_its_equations_is_said_to_break_them(rng):
    odd = odd_rows(invoices(rng, 30_000), 20, random_state=0)
    assert not any(re.search(r"(net|total) is [\d.]+, expected", blame) for blame in odd.blame)
