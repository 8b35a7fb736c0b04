"""One column's distribution in each row of a block.

Every distribution says how much mass lies below, in and above a short interval, and which point
has given masses below and above it. Both sides are kept, so that each tail keeps its digits. A NaN
is passed over at no cost. Labels count as the numbers of their leaves.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, log_expit

from infomax.core.aliases import Array
from infomax.core.bisection import bisect
from infomax.density.mixture.dequantisation import ColumnWarp
from infomax.density.trees.leaves import NumberLeaves
from infomax.density.trees.questions import Descent, Odds, Questions, descend

_TINY = 1e-300
_NARROW = 2e-3  # The mass of an interval across which the density is about even.
_FAR_LOGIT = 500.0  # Beyond this a logit grows only as its logarithm, lest its mass underflow.


class Masses(NamedTuple):
    below: Array
    own: Array
    above: Array
    log_density: Array  # Of whatever is not in `own`.


class Distribution(Protocol):
    def masses(self, low: Array, high: Array) -> Masses: ...

    def point(self, below: Array, above: Array) -> Array: ...


def _descend_to(
    questions: Questions, odds: Odds, below: Array, above: Array
) -> tuple[Descent, Array, Array]:
    """The leaves that hold these points, and the shares of each below and above its point."""
    is_low = below < above
    found = descend(questions, odds, tails=np.where(is_low, -np.maximum(below, _TINY), above))
    before, own, after = found.masses
    near = np.clip(np.where(is_low, below - before, above - after) / np.maximum(own, _TINY), 0, 1)
    return found, np.where(is_low, near, 1 - near), np.where(is_low, 1 - near, near)


class OfLabels(NamedTuple):
    questions: Questions
    odds: Odds

    def find(self, low: Array, high: Array) -> Array:
        return np.fmax(low, -1)

    def log_within(self, found: Descent, low: Array, high: Array) -> Array:
        return np.zeros((len(low), 2))

    def masses(self, low: Array, high: Array) -> Masses:
        found = descend(self.questions, self.odds, self.find(low, high))
        return Masses(found.masses[0], found.masses[1], found.masses[2], np.full(len(low), -np.inf))

    def point(self, below: Array, above: Array) -> Array:
        leaves = _descend_to(self.questions, self.odds, below, above)[0].leaves
        return np.where(leaves < 0, np.nan, leaves)


class OverValues(NamedTuple):
    """Leaves that cut a number less its `shifts`. With `follows`, the mixture tilts each one."""

    leaves: NumberLeaves
    odds: Odds
    follows: bool
    shifts: Array
    warp: ColumnWarp

    def find(self, low: Array, high: Array) -> Array:
        return self.leaves.find(low / 2 + high / 2 - self.shifts)

    def log_within(self, found: Descent, low: Array, high: Array) -> Array:
        """(rows, 2): the log share of its leaf that each interval has, if even and if tilted."""
        both = [
            self._replace(follows=follows)._inside(found, low, high) for follows in (False, True)
        ]
        return np.log(
            np.maximum([np.where(own > 0, own, density) for _, own, _, density in both], 1e-30)
        ).T

    def masses(self, low: Array, high: Array) -> Masses:
        found = descend(self.leaves.questions, self.odds, self.find(low, high))
        below, own, above, density = self._inside(found, low, high)
        before, whole, after = found.masses
        log_density = np.where(high > low, -np.inf, np.log(np.maximum(whole * density, _TINY)))
        return Masses(before + whole * below, whole * own, after + whole * above, log_density)

    def _inside(self, found: Descent, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        """The shares of each leaf below, in and above an interval, and the density there."""
        below, own, above, density = self.leaves.place(
            found.leaves, low - self.shifts, high - self.shifts
        )
        if self.follows and (rows := self._followed(found)).any():
            start, slope = self._tilted(found, np.where(rows, below, np.nan))
            end = self._tilted(found, np.where(rows & (own > 0), below + own, np.nan))[0]
            below, density = np.where(rows, start, below), np.where(rows, density * slope, density)
            own = np.where(np.isnan(end), own, np.maximum(end - start, 1e-9 * own))
            above = np.where(rows, np.maximum(1 - below - own, 0), above)
        return below, own, above, density

    def point(self, below: Array, above: Array) -> Array:
        found, below, above = _descend_to(self.leaves.questions, self.odds, below, above)
        if self.follows and (rows := self._followed(found)).any():
            start_below, _, _, end_above = found.edges
            mass = _between(*found.edges)
            with np.errstate(divide="ignore"):
                logits = np.log((start_below + mass * below) / (end_above + mass * above))
            start, width = self._room(found)
            z = self.odds.forecast.quantiles(np.where(rows, logits, np.nan))
            below = np.where(rows, (self.warp.inverse(z) - start) / width, below)
        return self.leaves.value_at(found.leaves, below, above, not self.odds.escape) + self.shifts

    def _followed(self, found: Descent) -> Array:
        """Far from its components the mixture has no digits to tilt a leaf with."""
        rows = self.leaves.is_spread[found.leaves] & (self.odds.trust > 0)
        return rows & (
            _between(*found.edges) > 1e-5 * np.minimum(found.edges[2], found.edges[1]) + 1e-100
        )

    def _room(self, found: Descent) -> tuple[Array, Array]:
        cuts = self.leaves.cuts
        return np.r_[0, cuts][found.leaves], np.r_[1, np.diff(cuts), 1][found.leaves]

    def _tilted(self, found: Descent, shares: Array) -> tuple[Array, Array]:
        """The mixture's share of each leaf below these even shares, and the slope of that."""
        start, width = self._room(found)
        z, log_slopes = self.warp.with_log_slopes(start + width * shares)
        logits, slopes = self.odds.forecast.logits(z)
        below, above, mass = (
            expit(logits),
            expit(-logits),
            np.maximum(_between(*found.edges), _TINY),
        )
        share = _between(found.edges[0], found.edges[1], below, above) / mass
        return np.clip(share, 0, 1), slopes * np.exp(log_slopes) * below * above * width / mass


def _between(start_below: Array, start_above: Array, end_below: Array, end_above: Array) -> Array:
    return np.where(end_below < 0.5, end_below - start_below, start_above - end_above)


def between(start: Masses, end: Masses) -> Array:
    """The mass from one point to another, with both included."""
    return np.maximum(
        _between(start.below, start.own + start.above, end.below + end.own, end.above), 0
    )


def _dithered(low: Array, high: Array) -> Array:
    """Points spread evenly over their intervals, or trees would learn that values lie mid-cell."""
    return low + (high - low) * (np.arange(len(low)) * 0.6180339887 % 1)


class OverCode(NamedTuple):
    """Leaves that cut the mixture's own code, and so are as fine as it is sharp."""

    questions: Questions
    odds: Odds
    warp: ColumnWarp
    is_plain: bool  # Whether the mixture is left as it is.

    def _code(self, values: Array) -> tuple[Array, Array, Array]:
        """The mixture's masses below and above the values, and its log density there."""
        z, log_slopes = self.warp.with_log_slopes(values)
        logits, slopes = self.odds.forecast.logits(z)
        size = np.abs(logits)
        log_density = log_slopes + np.log(np.maximum(slopes, _TINY)) + 2 * log_expit(size) - size
        tail = expit(-np.minimum(size, _FAR_LOGIT) - np.log1p(np.maximum(size - _FAR_LOGIT, 0)))
        return (
            np.where(logits < 0, tail, 1 - tail),
            np.where(logits < 0, 1 - tail, tail),
            log_density,
        )

    def find(self, low: Array, high: Array) -> Array:
        return self._leaves(self._code(_dithered(low, high))[0])

    def log_within(self, found: Descent, low: Array, high: Array) -> Array:
        widths = (
            np.where(high > low, high - low, 1) / np.diff(self.questions.shares_below)[found.leaves]
        )
        return np.tile((self._code(_dithered(low, high))[2] + np.log(widths))[:, None], 2)

    def _leaves(self, below: Array) -> Array:
        return np.where(np.isnan(below), -1, bisect(self.questions.shares_below[1:-1], below))

    def masses(self, low: Array, high: Array) -> Masses:
        """A narrow interval is left to the density at its middle."""
        at = self._at(low / 2 + high / 2)
        if not (is_wide := (high - low) * np.exp(np.minimum(at.log_density, 700)) > _NARROW).any():
            return at
        start, end = (self._at(np.where(is_wide, ends, np.nan)) for ends in (low, high))
        exact = Masses(
            start.below, np.maximum(between(start, end), _TINY), end.above, np.array(-np.inf)
        )
        return Masses(*(np.where(is_wide, *pair) for pair in zip(exact, at, strict=True)))

    def _at(self, points: Array) -> Masses:
        below, above, log_density = self._code(points)
        if not self.is_plain:
            found, starts = (
                descend(self.questions, self.odds, self._leaves(below)),
                self.questions.shares_below,
            )
            before, whole, after = found.masses
            slope = whole / np.diff(starts)[found.leaves]
            below = before + slope * np.maximum(below - starts[found.leaves], 0)
            above = after + slope * np.maximum(above - (1 - starts[found.leaves + 1]), 0)
            log_density += np.log(np.maximum(slope, _TINY))
        return Masses(below, np.zeros(len(points)), above, log_density)

    def point(self, below: Array, above: Array) -> Array:
        if not self.is_plain:
            found, below, above = _descend_to(self.questions, self.odds, below, above)
            start, end = (self.questions.shares_below[found.leaves + side] for side in (0, 1))
            below, above = start + (end - start) * below, 1 - end + (end - start) * above
        logits = np.log(np.maximum(below, _TINY) / np.maximum(above, _TINY))
        size = np.abs(logits)
        size = np.minimum(size, _FAR_LOGIT) + np.expm1(np.clip(size - _FAR_LOGIT, 0, 30))
        return self.warp.inverse(self.odds.forecast.quantiles(np.copysign(size, logits)))


class WithCopies(NamedTuple):
    """Each of a few values, which other cells give, has a chance of its own."""

    rest: Distribution
    values: Array  # (copies, rows), NaN where there is none.
    chances: Array  # (copies, rows), 0 where there is none.
    left: Array  # (rows,) the chance of the rest.
    tolerances: Array  # (copies, 1)

    def masses(self, low: Array, high: Array) -> Masses:
        return self._joined(self.rest.masses(low, high), low, high)

    def _joined(self, rest: Masses, low: Array, high: Array) -> Masses:
        is_below, is_above = (
            self.values < low - self.tolerances,
            self.values > high + self.tolerances,
        )
        return Masses(
            self.left * rest.below + (self.chances * is_below).sum(0),
            self.left * rest.own + (self.chances * ~(is_below | is_above)).sum(0),
            self.left * rest.above + (self.chances * is_above).sum(0),
            np.log(np.maximum(self.left, _TINY)) + rest.log_density,
        )

    def point(self, below: Array, above: Array) -> Array:
        found, is_low = np.full(len(below), np.nan), below < above
        rest_below, rest_above = below.copy(), above.copy()
        for values, chances in zip(self.values, self.chances, strict=True):
            at = self.masses(values, values)
            is_past = np.where(is_low, below > at.below + at.own, above < at.above)
            is_short = np.where(is_low, below < at.below, above > at.above + at.own)
            found = np.where(is_past | is_short | (chances == 0), found, values)
            rest_below -= chances * is_past
            rest_above -= chances * is_short
        return self._or_rest(np.where(np.isnan(below), np.nan, found), rest_below, rest_above)

    def draw(self, uniforms: Array) -> Array:
        """The same distribution as `point` gives, without the cost of keeping values in order."""
        found = np.full(len(uniforms), np.nan)
        for values, chances in zip(self.values, self.chances, strict=True):
            found = np.where((uniforms >= 0) & (uniforms < chances), values, found)
            uniforms = uniforms - chances
        return self._or_rest(found, uniforms, self.left - uniforms)

    def _or_rest(self, found: Array, below: Array, above: Array) -> Array:
        wanted = np.isnan(found) & ~np.isnan(below)
        if not wanted.any():
            return found
        scale = np.where(wanted, 1 / np.maximum(self.left, _TINY), np.nan)
        return np.where(
            wanted,
            self.rest.point(np.clip(below * scale, 0, 1), np.clip(above * scale, 0, 1)),
            found,
        )


class Bounded:
    """What lies outside each row's bounds keeps only the share `escape` of its mass."""

    def __init__(self, whole: Distribution, low: Array, high: Array, escape: float) -> None:
        self._whole, self._low, self._high, self._escape = whole, low, high, max(escape, 1e-100)
        self._under = self._over = np.zeros(len(low))
        start_above = end_below = np.ones(len(low))
        if not np.isnan(low).all():
            at = whole.masses(low, low)
            self._under, start_above = (
                np.nan_to_num(at.below),
                np.nan_to_num(at.own + at.above, nan=1),
            )
        if not np.isnan(high).all():
            at = whole.masses(high, high)
            end_below, self._over = np.nan_to_num(at.below + at.own, nan=1), np.nan_to_num(at.above)
        self.inside = np.maximum(_between(self._under, start_above, end_below, self._over), 0)
        self._total = self.inside + self._escape * (self._under + self._over)

    def masses(self, low: Array, high: Array) -> Masses:
        below, own, above, log_density = self._whole.masses(low, high)
        middle = low / 2 + high / 2
        scale = (
            np.where((middle < self._low) | (middle > self._high), self._escape, 1) / self._total
        )
        return Masses(
            self._shrunk(below, self._under),
            own * scale,
            self._shrunk(above, self._over),
            log_density + np.log(scale),
        )

    def _shrunk(self, mass: Array, outside: Array) -> Array:
        kept = np.clip(mass - outside, 0, self.inside)
        return (kept + self._escape * (mass - kept)) / self._total

    def _restored(self, mass: Array, outside: Array) -> Array:
        mass = mass * self._total
        kept = np.clip(mass - self._escape * outside, 0, self.inside)
        if self._escape <= 1e-100:
            return outside + kept
        return kept + (mass - kept) / self._escape

    def point(self, below: Array, above: Array) -> Array:
        return self._whole.point(
            self._restored(below, self._under), self._restored(above, self._over)
        )
