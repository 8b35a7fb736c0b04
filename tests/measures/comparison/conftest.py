import datetime as dt

import numpy as np
import polars as pl
import pytest

REGIONS = {"Leeds": "north", "York": "north", "Bath": "south", "Hove": "south", "Ely": "east"}


@pytest.fixture(scope="session")
def orders():
    """Makes tables from one distribution, with labels, dates, blanks, ties and rules."""

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        town, weight = rng.choice(list(REGIONS), rows), rng.lognormal(3, 0.2, rows)
        placed = np.datetime64(dt.date(2024, 1, 1)) + rng.integers(300, size=rows)
        return pl.DataFrame(
            {
                "town": town,
                "region": [REGIONS[name] for name in town],
                "weight": weight.round(2),
                "price": (3 * weight * rng.lognormal(0, 0.15, rows)).round(2),
                "items": rng.poisson(3, rows),
                "rating": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(1, 6, rows)),
                "gift": rng.random(rows) < 0.1,
                "placed": placed,
                "sent": placed + rng.integers(40, size=rows),
            }
        ).fill_nan(None)

    return make


@pytest.fixture(scope="session")
def a(orders):
    return orders(2000, 0)


@pytest.fixture(scope="session")
def b(orders):
    return orders(2000, 1)
