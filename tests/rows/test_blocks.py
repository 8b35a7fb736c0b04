import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from infomax.core.parallel import parallel_map, thread_count, threads
from infomax.rows.blocks import ArrayRows


def test_sums_do_not_depend_on_the_threads(rng):
    X = rng.normal(size=(5000, 4)).astype(np.float32)
    results = []
    for n_jobs in (1, 2, 5):
        with threads(n_jobs):
            results.append(ArrayRows(X).sum(lambda block: (len(block), block.T @ block), 64))
    assert all(count == 5000 and np.array_equal(gram, results[0][1]) for count, gram in results)
    np.testing.assert_allclose(results[0][1], X.T.astype(float) @ X, atol=1e-2)


def test_map_collect_and_sample(rng):
    X = np.arange(6000).reshape(3000, 2)
    doubled = ArrayRows(X).map(lambda block: 2 * block)
    with threads(2):
        assert np.array_equal(doubled.collect(100), 2 * X)
        assert np.array_equal(np.sort(doubled.sample(10**6, rng), axis=0), 2 * X)


def test_work_is_shared_and_results_keep_their_order():
    both_running = threading.Barrier(2, timeout=30)

    def work(item):
        both_running.wait()
        return item

    with threads(2):
        assert parallel_map(work, range(20)) == list(range(20))


def test_an_error_stops_the_work_and_frees_blas():
    before, started = threadpool_info(), []

    def work(item):
        started.append(item)
        raise KeyError(item)

    with pytest.raises(KeyError), threads(2):
        parallel_map(work, range(1000))
    assert len(started) <= 2
    assert threadpool_info() == before


def test_thread_count(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3)) == (1, 3)
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(0)
