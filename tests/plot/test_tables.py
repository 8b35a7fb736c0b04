from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

from infomax.plot import tables
from infomax.plot.captions import captions, titles
from infomax.plot.frames import as_polars

LONG = "number_of_accounts_that_were_ever_{}_days_past_due_in_the_last_two_years"
NAMES = [LONG.format(days) for days in range(10, 310, 10)]


@given(st.lists(st.text("ab \n", max_size=3).map(LONG.format), max_size=12), st.integers(12, 34))
def test_shortened_names_fit_and_stay_apart(names, most):
    short = captions(names, most)
    assert len(set(short)) == len(names) and all(len(text) <= most for text in short)


def test_shortened_names_show_where_they_differ():
    first, second, plain = captions([LONG.format(30), LONG.format(120), "age"])
    assert "30" in first and "120" in second and plain == "age"
    assert titles(["months_since_last_credit_inquiry"], 24) == [
        "months_since_last_\ncredit_inquiry"
    ]


def assert_apart(figure, texts):
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in texts]
    assert len({text.get_text() for text in texts}) == len(texts) > 1
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_titles_and_labels_of_panels_do_not_collide(rng):
    table = pl.DataFrame({name: rng.choice(NAMES, 100) for name in NAMES[:5]})
    figure = tables.marginals(table, table)
    titles = [axes.title for axes in figure.axes]
    assert_apart(figure, titles + figure.axes[1].get_yticklabels())


@pytest.mark.parametrize("axis", ["xaxis", "yaxis"])
def test_names_along_a_map_do_not_collide(axis):
    figure = tables.dependence_map(np.ones((30, 30)), NAMES)
    assert_apart(figure, getattr(figure.axes[0], axis).get_ticklabels())


@pytest.mark.parametrize("n_ordinary", [0, 1, 700])
def test_dates_that_mean_still_open_do_not_squeeze_or_break_a_panel(rng, n_ordinary):
    ordinary = np.datetime64("2020-01-01") + rng.integers(900, size=n_ordinary)
    ends = np.r_[ordinary, np.array(["9999-12-31", "0001-01-01"], "M8[D]").repeat([200, 100])]
    table = pl.DataFrame({"end": ends, "x": rng.random(len(ends))})
    FigureCanvasAgg(tables.column_pairs(table, table, [("end", "x")])).draw()
    FigureCanvasAgg(figure := tables.marginals(table, table)).draw()
    if n_ordinary > 1:
        assert np.ptp(figure.axes[0].get_xlim()) < 1100
        assert figure.axes[0].get_title().startswith("end\nfar off: 30")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ([[1, "a"], [2.5, None]], {"x0": [1.0, 2.5], "x1": ["a", None]}),
        (np.array([[1, 2.5], [2, "a"]], object), {"x0": [1, 2], "x1": ["2.5", "a"]}),
        (np.array([0.5, 1.5]), {"x0": [0.5, 1.5]}),
    ],
)
def test_lists_and_arrays_are_drawn_as_a_model_reads_them(table, expected):
    assert as_polars(table).to_dict(as_series=False) == expected


def test_a_lazy_frame_is_refused_by_name():
    with pytest.raises(TypeError, match="not a LazyFrame"):
        as_polars(pl.LazyFrame({"x": [1]}))


def test_the_columns_to_draw_may_be_an_array(rng):
    table = rng.normal(size=(50, 3))
    figure = tables.marginals(table, table, np.array(["x2", "x0"], object))
    assert [axes.get_title() for axes in figure.axes] == ["x2", "x0"]
