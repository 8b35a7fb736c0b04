"""Past a limit of docs/limits.md, the refusal comes before any large allocation."""

import tracemalloc

import pytest

import infomax

CASES = [
    (infomax.CompetitiveNetwork(10**7), 4, "40000"),
    (infomax.FoldiakNetwork(10**6), 4, "10000"),
    (infomax.FeatureDetectorNetwork(10**6), 4, "10000"),
    (infomax.EntropyNetwork(10**6), 4, "10000"),
    (infomax.LinskerNetwork(n_units=(1000, 1000)), 4, "40000"),
    (infomax.LinskerNetwork(), 20_000, "4096"),
    (infomax.LocalWhitening(), 5000, "4,096"),
    (infomax.Whitening(), 20_000, "16,384"),
    (infomax.InfomaxChannel(2), 20_000, "16,384"),
    (infomax.InfomaxICA(), 20_000, "16,384"),
    (infomax.InfomaxICA(n_starts=101), 4, "100"),
    (infomax.InfomaxIVA(), 17, "16"),
    (infomax.InfomaxIVA(frame_length=10**9), 2, "131072"),
    (infomax.SquashingFilter(), 20_000, "16,384"),
    (infomax.KohonenMap((1000, 1000)), 4, "40000"),
    (infomax.MaxEntFilter(), 2001, "2,000"),
    (infomax.NoveltyDetector(), 2001, "2,000"),
]


@pytest.mark.parametrize(("model", "columns", "limit"), CASES, ids=str)
def test_the_limit_is_named_at_once(model, columns, limit, rng):
    X = rng.normal(size=(5, columns))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=limit):
            model.fit(X)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
