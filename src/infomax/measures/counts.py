"""Information from how often each combination of values occurs."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import digamma, entr, exp1, hyperu

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.core.elementary import log64
from infomax.measures.question import Estimate, Question, lower_bound
from infomax.measures.variables import joint_codes, paired_codes

_MANY_SINGLES = 10
_FEW_SINGLES, _MOSTLY_SINGLES = 0.05, 0.9
_FEW_ROWS = 100
# A value is a mass if it has this share of the rows, and so many times a typical value's rows.
_MASS_SHARE, _MASS_TIMES = 0.1, 10
_FEWEST_RARE = 10  # Values. So few are soon counted whatever is believed of them.
_TOY_ROWS = 20  # So few rows, if nothing in them recurs, are taken for the whole population.
# How many rows' worth of belief there is that a value tells nothing: from none to all.
_BELIEFS = np.r_[1e-9, np.geomspace(0.03, 1e5, 23), 1e12]
_WARY_BELIEFS = np.geomspace(0.03, 30, 4)[:, None]


def by_counts(question: Question) -> Estimate:
    n = question.n_rows
    if question.is_entropy:
        codes = joint_codes(question.variables)
        counts = np.bincount(codes)
        (entropy, doubt), surprise = corrected_entropy(counts), -np.log(counts)[codes]
        pointwise, chance = surprise + entropy - surprise.mean(), (len(counts) - 1) / (2 * n)
        found = question.estimate(pointwise, "counts", doubt + chance / n, chance)
        is_guess = single_share(question) > _MOSTLY_SINGLES and n > _TOY_ROWS
        return lower_bound(found, "Nearly every row is unlike any other") if is_guess else found
    known = joint_codes(question.given) if question.given else np.zeros(n, np.int64)
    earlier, *later = map(joint_codes, question.parts)
    pointwise, doubt, untested = np.zeros(n), 0.0, 0.0
    for codes in later:  # The chain rule.
        for one, other, given in _apart_from_masses(earlier, codes, known):
            fewer, more = sorted((one, other), key=np.max)
            shares, variance, alone = _told(fewer, more, given, question.memory.window)
            pointwise, doubt, untested = pointwise + shares, doubt + variance, max(untested, alone)
        earlier = paired_codes(earlier, codes) if codes is not later[-1] else earlier
    found = question.estimate(pointwise, "counts", doubt, chance=1 / n)
    if untested > _MOSTLY_SINGLES and n > _TOY_ROWS:
        return lower_bound(found, "Many combinations of values occur too seldom to be counted")
    return found


def by_recurrence(question: Question) -> Estimate:
    """How much better each row's exact values in two parts are predicted together than apart.

    A row is predicted only from the others, so unlike `by_counts` this takes nothing on trust
    where many rows are alone.
    """
    # Values that occur once are one value, or to be new would never count against a row.
    first, second = (
        np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        for codes in map(joint_codes, question.parts)
    )
    cells = paired_codes(first, second)
    codes = np.array([cells, first, second, np.zeros_like(cells)])
    counts, near = _tally(codes, question.memory.window)
    both, sources, targets, rows = np.maximum(counts - near, 0)
    if first.max() < second.max():
        sources, targets = targets, sources
    matches = np.where(targets > 1e-9, both * rows / np.maximum(targets, 1e-9), sources)
    ratios = np.log((matches + _WARY_BELIEFS) / (sources + _WARY_BELIEFS))
    pointwise = ratios[(ratios @ counts[0]).argmax(), cells]
    # The rows of a cell vouch for each other, so they share their luck.
    doubt = question.variance_of_mean(pointwise) + 1 / question.n_rows**2
    found = question.estimate(pointwise, "counts", doubt)
    return lower_bound(found, "Exact values recur together, and only those rows show it")


def by_plugin(question: Question) -> Estimate:
    n, pointwise, cells = question.n_rows, np.zeros(question.n_rows), 0
    for weight, group in question.terms:
        codes = joint_codes([question.variables[j] for j in group])
        counts = np.bincount(codes)
        pointwise -= weight * np.log(counts / n)[codes]
        cells += weight * (len(counts) - 1)
    # At independence the first-order variance vanishes, and that of a chi-squared is left.
    return question.estimate(pointwise, "plugin", abs(cells) / (2 * n**2))


def _apart_from_masses(
    first: Array, second: Array, known: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Two codes and a given one, whose informations add up to that of these, by the chain rule.

    That a very common value tells much, as one zero may of another, says nothing of the rare ones.
    """
    for one, given in _in_stages(first, known):
        for other, both in _in_stages(second, given):
            yield one, other, both


def _in_stages(codes: Array, known: Array) -> list[tuple[Array, Array]]:
    """Which very common value a row has, if any, and then which value, given that."""
    counts = np.bincount(codes)
    is_mass = counts > max(_MASS_TIMES * np.median(counts), _MASS_SHARE * len(codes))
    if not is_mass.any() or np.count_nonzero(~is_mass) < _FEWEST_RARE:
        return [(codes, known)]
    masses = (is_mass * is_mass.cumsum())[codes]
    return [(masses, known), (codes, paired_codes(known, masses))]


def _told(target: Array, source: Array, known: Array, window: int) -> tuple[Array, float, float]:
    """What the source's codes tell of the target's beyond the known ones.

    The target's frequencies beside each source value are shrunk towards its usual ones, as under a
    Dirichlet prior (Hernández and Samengo, 2019). The prior's weight is whichever best predicts
    each row from the rest, so independent columns give 0 however sparse they are.

    Returns each row's share, the variance due to the prior, and the share of rows that are alone
    in their cell.
    """
    n = len(target)
    if known.any():
        source, target = paired_codes(known, source), paired_codes(known, target)
    cells = paired_codes(source, target)
    counts, near = _tally(np.array([cells, source, target, known]), window)
    ratios, value, variance, alone = _shrunken_ratios(counts, near, _BELIEFS, n <= _TOY_ROWS)
    # The usual frequencies understate the target's entropy, of which the source tells a share.
    if value > 0:
        both, given = np.bincount(target), np.bincount(known)
        plain = plain_entropy(both) - plain_entropy(given)
        corrected = corrected_entropy(both)[0] - corrected_entropy(given)[0]
        ratios += (corrected - plain) * min(value / (plain + 1e-12), 1)
    freedom = max(len(ratios) - 1 - source.max() - target.max() + known.max(), 0)
    return ratios[cells], variance + freedom / (2 * n**2), alone


@kernel
def _tally(codes: Array, window: int) -> tuple[Array, Array]:
    """For each cell of the first (kinds, rows) codes, how many rows share its code of each kind,
    and how many of those lie in the window of a typical row of it."""
    kinds, n = codes.shape
    cells = codes[0]
    counts, near = np.zeros((kinds, cells.max() + 1)), np.zeros((kinds, cells.max() + 1))
    for kind in range(kinds):
        own = codes[kind]
        total, inside = np.zeros(own.max() + 1, np.int64), np.zeros(own.max() + 1, np.int64)
        for i in range(n):
            total[own[i]] += 1
            inside[own[i]] += i < window
        for i in range(n):
            counts[kind, cells[i]] = total[own[i]]
            if window:
                if i + window < n:
                    inside[own[i + window]] += 1
                if i > window:
                    inside[own[i - window - 1]] -= 1
                near[kind, cells[i]] += inside[own[i]]
        for cell in range(counts.shape[1]):
            near[kind, cell] = near[kind, cell] / counts[0, cell] if window else 1
    return counts, near


@kernel
def _shrunken_ratios(
    counts: Array, near: Array, beliefs: Array, prefers_least: bool
) -> tuple[Array, float, float, float]:
    """Each cell's expected log ratio, their mean, its variance, and the share of lone rows."""
    rows, fits = counts[0], np.zeros(len(beliefs))
    n = alone = vouching = 0.0
    for c in range(len(rows)):
        n, alone, vouching = n + rows[c], alone + (rows[c] == 1), vouching + rows[c] * near[0, c]
        # A row is predicted without itself, and in a series without its window.
        sources, targets = counts[1, c] - near[1, c], counts[2, c] - near[2, c]
        if targets > 1e-9:  # A target that is seen nowhere else is as odd under any belief.
            matches = (rows[c] - near[0, c]) * (counts[3, c] - near[3, c]) / targets
            for b in range(len(beliefs)):
                fits[b] += rows[c] * log64((max(matches, 0) + beliefs[b]) / (sources + beliefs[b]))
    best = 0
    for b in range(len(beliefs)):
        best = b if fits[b] > fits[best] + (1e-9 if prefers_least else -1e-9) else best
    ratios, values, odds = np.zeros(len(rows)), np.zeros(len(beliefs)), np.zeros(len(beliefs))
    for b in range(len(beliefs)):
        # Two rows of a cell vouch for each other, so each piece of evidence was counted twice.
        odds[b] = math.exp((fits[b] - fits[best]) * n / (2 * vouching))
        for c in range(len(rows) if odds[b] > 1e-3 else 0):
            both, sources = rows[c] - (near[0, c] - 1) / 2, counts[1, c] - (near[1, c] - 1) / 2
            usual = counts[2, c] / counts[3, c]
            ratio = _digamma(both + beliefs[b] * usual) - _digamma(sources + beliefs[b])
            ratio -= log64(usual)
            values[b] += rows[c] * ratio / n
            ratios[c] = ratio if b == best else ratios[c]
    spread = total = 0.0
    for b in range(len(beliefs)):
        if odds[b] > 1e-3:
            spread, total = spread + odds[b] * (values[b] - values[best]) ** 2, total + odds[b]
    # Where a row is alone, the prior's shape decides how far it lies above what was predicted.
    by_shape = alone / n * ((values[best] - fits[best] / n) / 2) ** 2
    return ratios, values[best], spread / total + by_shape, alone / n


@scalar
def _digamma(x: float) -> float:
    """For x of 1 or more, to about 1e-10."""
    below = 0.0
    while x < 8:
        below, x = below + 1 / x, x + 1
    small = 1 / (x * x)
    series = small * (1 / 12 - small * (1 / 120 - small * (1 / 252 - small / 240)))
    return log64(x) - 0.5 / x - series - below


def suits_counts(question: Question) -> bool:
    """Whether nearly every row recurs, or there is no order among the values to do better with."""
    variables, n = question.variables, question.n_rows
    # Shared information does not depend on units, so coarsely rounded numbers count too.
    if not all(
        v.is_discrete or (not question.is_entropy and 20 * len(v.counts) < n) for v in variables
    ):
        return False
    if n <= _TOY_ROWS and all(v.is_label or len(v.counts) <= n / 2 for v in variables):
        return True
    if question.is_entropy:
        # The unseen values of one column are extrapolated well, and those of a grid are not.
        most = _MOSTLY_SINGLES if len(variables) == 1 else 0.1
        return single_share(question) <= most or n < _FEW_ROWS
    is_unordered = len(variables) == 2 and all(v.is_label or len(v.counts) == 2 for v in variables)
    return is_unordered or nearly_all_recur(question)


def nearly_all_recur(question: Question) -> bool:
    return single_share(question) < _FEW_SINGLES


def single_share(question: Question) -> float:
    """The share of rows that equal no other: about the chance that the next row is new."""
    return np.count_nonzero(np.bincount(joint_codes(question.variables)) == 1) / question.n_rows


def plain_entropy(counts: Array) -> float:
    return float(entr(counts / counts.sum()).sum())


def corrected_entropy(counts: Array) -> tuple[float, float]:
    """The entropy of the source, and the variance that is due to values not yet seen.

    This is Miller and Madow's correction while few values occur just once, and otherwise that of
    Chao, Wang and Jost (2013), which extrapolates the rate at which new values appear.
    """
    n, singles, doubles = int(counts.sum()), int((counts == 1).sum()), int((counts == 2).sum())
    if singles < _MANY_SINGLES:
        unseen = singles * (singles - 1) / (doubles + 1) if singles < n else 0
        corrected = plain_entropy(counts) + (len(counts) - 1) / (2 * n)
        return min(corrected, math.log(len(counts) + unseen)), 0.0
    # The unseen values add (singles / n) Σ_r (1 - rate)^r / (n - 1 + r), summed as an integral.
    rate = 2 * max(doubles, 1) / ((n - 1) * singles + 2 * max(doubles, 1))
    decay = -math.log1p(-rate)
    start = decay * (n - 0.5)
    tail = math.exp(start) * exp1(start) if start < 500 else hyperu(1, 1, start)
    seen = counts @ (digamma(n) - digamma(counts)) / n
    variance = (singles / n * (1 - start * tail)) ** 2 / max(doubles, 1)
    return float(seen + singles / n * math.exp(-decay / 2) * tail), float(variance)
