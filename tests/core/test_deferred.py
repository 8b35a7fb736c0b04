import copy
import pickle
import threading

import numpy as np
import pytest

import infomax
from infomax import MaxEntFilter
from infomax.core.deferred import Deferred
from infomax.core.parallel import alone, on_as_many_threads, parallel_map, threads


def test_the_list_is_made_once_and_only_when_asked():
    calls = []
    later = Deferred(lambda: calls.append(1) or [4, 5])
    assert not calls
    with threads(4):
        assert parallel_map(lambda place: later[place % 2], range(8)) == [4, 5] * 4
    assert calls == [1]


def test_an_interrupted_list_is_made_again():
    attempts = iter([0, 1])
    later = Deferred(lambda: [1 / next(attempts)])
    with pytest.raises(ZeroDivisionError):
        len(later)
    assert list(later) == [1]


def test_later_work_gets_its_threads_even_inside_a_worker():
    both = threading.Barrier(2, timeout=30)
    with threads(2):
        work = on_as_many_threads(lambda: parallel_map(lambda _: both.wait(), range(2)))
    with alone():
        assert sorted(work()) == [0, 1]


@pytest.mark.parametrize("way", ["pickle", "copy", "file"])
def test_a_filter_predicts_alike_whenever_it_is_first_asked(rng, tmp_path, way):
    X = rng.normal(size=(400, 3)).cumsum(1)
    holed = np.where(np.arange(3) == 1, np.nan, X)
    expected = MaxEntFilter(random_state=0).fit(X).impute(holed)
    rows, seeds = X.copy(), np.random.default_rng(0)
    model = MaxEntFilter(random_state=seeds).fit(rows)
    rows[:], _ = 0, seeds.random(5)
    if way == "file":
        infomax.save(model, tmp_path / "model.npz")
        model = infomax.load(tmp_path / "model.npz")
    elif way == "copy":
        model = copy.deepcopy(model)
    else:
        stored = pickle.dumps(model)
        assert sum(value.tobytes() in stored for value in X[:, 0]) < 100  # Splines have knots.
        model = pickle.loads(stored)
    assert np.array_equal(model.impute(holed), expected)
