import io
import itertools
import math

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx
from scipy import signal, stats

from infomax import mutual_information, transfer_entropy
from infomax.cli import main


def driven(rng, source, lag=1, coupling=0.5):
    return signal.lfilter(
        [1], [1, -0.8], coupling * np.roll(source, lag) + rng.normal(size=len(source))
    )


@pytest.mark.parametrize("method", ["auto", "ksg", "gaussian"])
def test_closed_form_in_one_direction_only(rng, method):
    source = rng.normal(size=3000)
    target = driven(rng, source)
    there, back = (
        transfer_entropy(*pair, method=method, permutations=19)
        for pair in [(source, target), (target, source)]
    )
    assert there.value == approx(math.log(1.25) / 2, abs=2.5 * there.stderr)
    assert (there.p_value, there.lag, there.n_rows) == (0.05, 1, 2999)
    assert back.value < 2 * back.stderr and back.p_value > 0.05


def test_it_is_information_given_the_past(rng):
    source, target = rng.integers(3, size=(2, 500))
    wanted = mutual_information(
        source[:-3], target[3:], np.c_[target[2:-1], target[1:-2]], method="plugin"
    )
    assert transfer_entropy(source, target, 3, 2, method="plugin").value == approx(wanted.value)


def test_labels_through_a_noisy_channel(rng):
    sent = rng.random(4000) < 0.5
    heard = np.where(np.roll(sent, 1) ^ (rng.random(4000) < 0.1), "on", "off").astype(object)
    heard[::50] = None
    found = transfer_entropy(sent, heard, unit="bits")
    assert found.value == approx(1 - stats.entropy([0.1, 0.9], base=2), abs=3 * found.stderr)


def test_a_scan_finds_the_lag_and_allows_for_looking(rng):
    source = rng.normal(size=1000)
    found = transfer_entropy(
        source, driven(rng, source, 4), range(1, 7), permutations=19, unit="bits"
    )
    assert (found.lag, found.p_value, list(found.by_lag)) == (4, 0.05, [1, 2, 3, 4, 5, 6])
    assert found.by_lag[4].value == found.value and found.by_lag[4].stderr < found.stderr
    assert "at lag 4, p = 0.05" in str(found)
    nulls = [
        transfer_entropy(*rng.integers(3, size=(2, 200)), range(1, 9), permutations=9)
        for _ in range(30)
    ]
    assert 0.4 < np.mean([each.p_value for each in nulls]) < 0.7


def test_a_relay_or_a_common_driver_explains_the_transfer(rng):
    first = rng.normal(size=2000)
    middle, late = (np.roll(first, lag) + 0.5 * rng.normal(size=2000) for lag in (1, 2))
    last = np.roll(middle, 1) + 0.5 * rng.normal(size=2000)
    for source, target, lag, other in [(first, last, 2, middle), (middle, late, 1, first)]:
        assert transfer_entropy(source, target, lag).value > 0.3
        assert transfer_entropy(source, target, lag, given=other).value < 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lag": 0}, "lag must be a whole number, at least 1"),
        ({"lag": 1.5}, "lag must be a whole number"),
        ({"lag": []}, "from 1 to 1,000 lags"),
        ({"lag": itertools.count(1)}, "from 1 to 1,000 lags"),
        ({"lag": 10**9}, "only 300"),
        ({"history": 101}, "at most 100"),
        ({"history": 100, "given": np.ones((300, 2))}, "limit is 400"),
        ({"permutations": 10**6}, "at most 100000"),
        ({"permutations": 10**5, "lag": range(1, 200)}, "10,000,000"),
        ({"given": [1, 2, 3]}, "given has 3"),
    ],
)
def test_bad_settings_are_refused(rng, settings, message):
    with pytest.raises(ValueError, match=message):
        transfer_entropy(*rng.normal(size=(2, 300)), **settings)


@pytest.fixture
def run(rng, tmp_path):
    rain, luck = rng.normal(size=(2, 800))
    table = pl.DataFrame({"rain": rain, "river": driven(rng, rain, 2, 1.0), "luck": luck})
    table.with_columns(pl.when(pl.col("luck") < 2).then("luck")).write_csv(tmp_path / "days.csv")
    return lambda *more: CliRunner().invoke(main, ["measure", str(tmp_path / "days.csv"), *more])


def test_command_ranks_directed_pairs(run):
    found = pl.read_csv(io.StringIO(run("--lag", "1-2,4", "--permutations", "19").stdout))
    assert found.height == 6
    assert found.select("source", "target", "lag", "p_value").row(0) == ("rain", "river", 2, 0.05)
    assert found["nats"][0] == approx(math.log(2) / 2, abs=0.08)
    towards = pl.read_csv(
        io.StringIO(run("--transfer", "--target", "river", "--given", "luck").stdout)
    )
    assert towards.select("source", "target", "lag").rows() == [("rain", "river", 1)]


@pytest.mark.parametrize(
    ("lag", "message"),
    [("x", "not a lag"), ("5-2", "not a lag"), ("1-999999999", "1,000 lags"), ("900", "only 800")],
)
def test_command_explains_a_bad_lag(run, lag, message):
    result = run("--lag", lag)
    assert result.exit_code != 0 and message in result.stderr
