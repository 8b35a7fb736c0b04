"""The whole fit: search on a sample of the rows, then let the chosen mixtures see them all."""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from infomax.columns.kinds import Column
from infomax.columns.traits import first_of_person
from infomax.columns.twins import originals
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.information import Information, measure
from infomax.density.mixture import em
from infomax.density.mixture.components import Mixture, Points
from infomax.density.mixture.dequantisation import Dequantiser
from infomax.density.mixture.search import Search
from infomax.density.mixture.training import Candidate
from infomax.density.mixture.validation import assemble
from infomax.density.mixture.warp import mean_and_spread
from infomax.density.model import Density
from infomax.progress import progress
from infomax.rows.blocks import ArrayRows, Rows

FOLDS = 4  # Of the training rows. More leave each fold's mixture better, and take more blocks.
_FEWEST_TO_HOLD_OUT = 20
_ENOUGH_DRAWS = 4000
_SAMPLES_TO_POOL = 4
_MOST_BATCHES = 100
_BATCHED_CELLS = 2**23


def sample_size(columns: int, effort: float) -> int:
    """How many rows the search looks at."""
    return int(min(50_000 * max(effort, 1), 10_000_000 // max(columns, 1)))


class Division(NamedTuple):
    """A sample's rows, divided so that twins, and a person's rows, stay together.

    Memorising then earns nothing.
    """

    folds: Array  # Of each row: from 0 to FOLDS, the last being held out unless rows are too few.
    is_first: Array  # Of its twins, unless twins arise by chance.
    is_needed: Array  # To keep the rows' proportions, where all of them are repeated.

    @property
    def is_held(self) -> Array:
        return self.folds == FOLDS

    def take(self, rows: Array) -> "Division":
        return Division(*(each[rows] for each in self))


def divide(columns: list[Column], sample: Array) -> Division:
    twins, places = originals(columns, sample), np.arange(len(sample))
    is_first, is_needed = twins == places, _thinned(twins)
    if any(traits := [column.is_trait for column in columns]):
        twins = first_of_person(sample[:, traits])[twins]
    firsts, groups = np.unique(twins, return_inverse=True)
    count = int(np.clip(0.12 * len(firsts), min(len(firsts) // 4, 400), 3000))
    if len(firsts) < _FEWEST_TO_HOLD_OUT:
        count = 0
    # The more twins a row has, the earlier the first of them comes.
    stride = len(firsts) // max(count, 1) if len(firsts) < 0.98 * len(sample) else 1
    is_held = np.zeros(len(firsts), bool)
    is_held[: count * stride : stride] = True
    folds = np.where(is_held, FOLDS, np.cumsum(~is_held) % FOLDS)
    return Division(folds[groups], is_first, is_needed)


def _thinned(twins: Array) -> Array:
    """One of every few twins, if nearly all rows come in such numbers."""
    _, groups, sizes = np.unique(twins, return_inverse=True, return_counts=True)
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[groups[order]]
    return ranks % int(np.quantile(sizes, 0.1)) == 0


class MixtureFit(NamedTuple):
    density: Density
    unseeing: list[Density]  # For each fold, one that its rows have hardly moved.
    measure: Callable[[], Information]


def fit_density(
    columns: list[Column],
    cells: Rows,
    sample: Array,
    effort: float,
    rng: np.random.Generator,
    division: Division | None = None,
    folds: Sequence[Array] = (),
) -> MixtureFit:
    """`sample` holds some of the cells, or all, in random order. `folds` share out some or all."""
    layout = Dequantiser(columns)
    division = division or divide(columns, sample)
    is_held = division.is_held
    can_hold_out, worth = is_held.any(), division.is_first.mean()
    train_cells = sample[~is_held]
    held_cells = sample[is_held][:4000] if can_hold_out else sample

    copies = _copies(layout, train_cells)
    train = layout.open(np.tile(train_cells, (copies, 1))).spread(rng)
    opened = layout.open(held_cells)
    held = opened.spread(rng)
    with progress("Fitting") as advance:
        search = Search(
            train, held, layout.label_starts, worth * len(train_cells), effort, rng, advance
        )
        best = search.run() if can_hold_out else search.simplest()
        warp, frame = best.space.warp, best.space.frame

        def expect(members: list[Mixture], rows: Rows) -> list[Array]:
            advance(1)
            return _expect(best, members, layout, rows, copies, int(rng.integers(2**32)))

        def stepped(members: list[Mixture], rows: Rows) -> list[Mixture]:
            return _maximise(best, members, expect(members, rows), worth)

        def assembled(members: list[Mixture], rows: float) -> Mixture:
            # More rows than the search saw leave less overfitting to make up for.
            return assemble(members, frame, best.inflation ** (search.rows / rows), rows)

        members, n_rows = best.members, worth * cells.n_rows
        if cells.n_rows >= _SAMPLES_TO_POOL * len(sample) and best.size > 1:
            # With rows to spare, components do better to share the work than repeat it.
            batches = _batches(cells, len(sample), len(columns), rng)
            members = functools.reduce(stepped, batches, [Mixture.average(members)])
            unseeing = [assembled(members, n_rows)] * len(folds)
        else:
            parts, size = [expect(members, ArrayRows(fold)) for fold in folds], sum(map(len, folds))

            def without(place: int) -> Mixture:
                others = zip(*parts[:place], *parts[place + 1 :], strict=True)
                share, sums = min(n_rows / size, 1), [np.sum(some, 0) for some in others]
                fitted = _maximise(best, best.members, sums, share)
                return assembled(fitted, share * (size - len(folds[place])))

            unseeing, members = parallel_map(without, range(len(folds))), stepped(members, cells)
        mixture = assembled(stepped(members, cells), n_rows)
    # A row pulls its own component towards it by about this much, and so narrows its intervals.
    leverage = np.mean([len(m.weights) for m in members]) * (len(layout.numbers) + 1) / cells.n_rows
    widening = 1 + 0.3 * min(leverage, 1) * np.isnan(sample).any(1).mean()

    density = Density(
        columns, warp, mixture, np.zeros((0, len(columns) + 1)), cells.n_rows, float(widening)
    )
    searched = assembled(best.members, search.rows)
    measured = functools.partial(
        measure, warp, searched, best.space.points, held, opened.log_stretch
    )
    return MixtureFit(density, [replace(density, mixture=m) for m in unseeing], measured)


def _batches(cells: Rows, size: int, width: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Random batches that cost at most one pass, and take EM much further than it would."""
    pool = cells.sample(max(size, _BATCHED_CELLS // width), rng)
    for step in range(min(cells.n_rows // size, _MOST_BATCHES)):
        start = step % (len(pool) // size) * size
        yield ArrayRows(pool[start : start + size])


def _copies(layout: Dequantiser, cells: Array) -> int:
    """Small tables are repeated, to even out the noise of spreading ties and drawing blanks."""
    opened = layout.open(cells[:1000])
    numbers = opened.points.numbers
    noisy = (
        np.isnan(numbers).any() or (opened.widths.max(0) > 0.1 * mean_and_spread(numbers)[1]).any()
    )
    return int(np.clip(_ENOUGH_DRAWS // len(cells), 1, 8)) if noisy else 1


def _expect(
    best: Candidate,
    members: list[Mixture],
    layout: Dequantiser,
    cells: Rows,
    copies: int,
    seed: int,
) -> list[Array]:
    """The E step of every member on all these rows: the statistics of one after another."""
    warp, frame, drawing = best.space.warp, best.space.frame, members[0]
    sweeps = [em.Sweep(member, frame) for member in members]

    def statistics(block: Array) -> tuple[Any, ...]:
        # A block's noise comes from its own content, so any worker would draw the same.
        rng = np.random.default_rng(
            [seed, zlib.crc32(np.argsort(block[:64], axis=0, kind="stable").tobytes())]
        )
        numbers, labels = layout.open(np.tile(block, (copies, 1))).spread(rng)
        points = Points(warp.forward(numbers), labels)
        incomplete = np.flatnonzero(np.isnan(numbers).any(1))
        for first in range(0, len(incomplete), drawing.block_rows):
            rows = incomplete[first : first + drawing.block_rows]
            points.numbers[rows] = np.clip(
                drawing.complete(points.take(rows), rng).numbers, -40, 40
            )
        entered = frame.enter(points)
        return tuple(itertools.chain(*(sweep.expect(entered) for sweep in sweeps)))

    # Long blocks spend less of their time in Python, where threads take turns.
    block_rows = 2048 if cells.n_rows < 40_000 or len(layout.columns) > 30 else 6250
    return [total / copies for total in cells.sum(statistics, block_rows)]


def _maximise(
    best: Candidate, members: list[Mixture], sums: list[Array], worth: float
) -> list[Mixture]:
    """The M step, with each row counting for `worth`."""
    sums = [total * worth for total in sums]
    return [
        em.maximise(em.Statistics(*sums[3 * i : 3 * i + 3]), member, best.space.frame, best.prior)
        for i, member in enumerate(members)
    ]
