"""Smith 1995, ch. 4 and its introduction: entropy, and the code that has the most."""

import itertools

import numpy as np
from scipy import stats

from infomax import MaxEntFilter, entropy, mutual_information, total_correlation
from infomax.core.aliases import Array
from infomax.measures import pattern_information
from infomax.papers.results import Check, Result, near, numerals
from infomax.plot.papers import Bars, Curves, curves, grouped_bars
from infomax.plot.tables import flattening

_POINTS = np.array([1, 2, 5, 9])
_LUMPS = np.array([[0.25, 0.7], [0.7, 0.3], [0.75, 0.8]])
_CELLS = 8


def entropies(_: np.random.Generator) -> Result:
    counts = {"Certain": [20, 0, 0, 0], "The thesis's": [6, 2, 8, 4], "Flat": [5, 5, 5, 5]}
    nats = {
        name: float(entropy(np.repeat(range(4), times), method="plugin"))
        for name, times in counts.items()
    }
    rivals = [
        float(entropy(outcomes, method="plugin"))
        for outcomes in itertools.combinations_with_replacement(range(4), 8)
    ]
    panels = (
        Bars(
            f"{name}: {abs(nats[name]):.2f} nats",
            "Probability",
            list("1234"),
            {name: np.divide(times, 20)},
            "Outcome",
        )
        for name, times in counts.items()
    )
    figure = grouped_bars(*panels)
    for axes in figure.axes:
        axes.set_ylim(0, 1)
    example = nats["The thesis's"]
    return Result(
        "Entropy, −Σ p log p, is zero when one outcome is certain and greatest when all are "
        "equally likely. The thesis names no unit for its example. That number is in nats, and "
        f"equals {example / np.log(2):.2f} bits.",
        [
            near("Entropy of 0.3, 0.1, 0.4, 0.2", 1.28, example, 0.005, digits=5),
            Check(
                f"The greatest entropy of all {len(rivals)} distributions in eighths",
                "is the flat one's",
                f"{max(rivals):.4f}, and the flat one has {nats['Flat']:.4f}",
                np.isclose(max(rivals), nats["Flat"]),
            ),
        ],
        {"Three distributions over four outcomes.": figure},
    )


def noisy_points(rng: np.random.Generator) -> Result:
    noise, levels, places = 0.4, np.geomspace(0.05, 10, 40), np.linspace(-1, 11, 400)
    exact = pattern_information(_POINTS, noise)
    sent = rng.choice(_POINTS, 20_000)
    received = sent + rng.normal(0, noise, len(sent))
    sampled = mutual_information(sent, received, method="ksg")
    difference = float(entropy(received, method="ksg")) - exact.noise_entropy
    even = pattern_information(np.linspace(1, 9, 4), noise).value
    sweep = [pattern_information(_POINTS, level) for level in levels]
    lines = {
        label: (levels, [getattr(each, name) for each in sweep])
        for label, name in (("Exact", "value"), ("Upper bound", "upper"), ("Lower bound", "lower"))
    }
    density = stats.norm.pdf(places[:, None], _POINTS, noise).mean(axis=1)
    return Result(
        f"One of the values 1, 2, 5 and 9 is sent, and noise of standard deviation {noise} is "
        "added. The information is the output's entropy less the noise's, so a code should make "
        "its output's entropy large. The thesis draws this case and gives no number. It carries "
        f"{exact.value:.3f} nats of a possible {np.log(4):.3f}, because 1 and 2 are confused.",
        [
            Check(
                "Information, from 20,000 draws",
                "output entropy less noise entropy",
                f"{sampled.value:.3f} and {difference:.3f} nats",
                abs(sampled.value - difference) < 0.03,
            ),
            Check(
                "Spacing the points evenly",
                "carries more",
                f"{even:.3f} against {exact.value:.3f} nats",
                even > exact.value,
                published=False,
            ),
        ],
        {
            "The bounds are those of Kolchinsky and Tracey (2017).": curves(
                Curves("What is received", "Output", "Density", {"": (places, density)}),
                Curves("Information", "Standard deviation of the noise", "Nats", lines, log="x"),
            )
        },
    )


def xor(_: np.random.Generator) -> Result:
    patterns = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    rows = np.tile(patterns, (25, 1))
    a, b, c = rows.T
    correlation = np.abs(np.triu(np.corrcoef(rows.T), 1)).max()
    joint = float(entropy(rows, unit="bits", method="plugin"))
    redundancy = float(total_correlation(rows, unit="bits", method="plugin"))
    pairs = {
        "a and b": (a, b),
        "a and c": (a, c),
        "b and c": (b, c),
        "(a, b) and c": (rows[:, :2], c),
    }
    shared = [float(mutual_information(*p, unit="bits", method="plugin")) for p in pairs.values()]
    sizes = [float(entropy(rows[:, :count], unit="bits", method="plugin")) for count in (1, 2, 3)]
    return Result(
        "The patterns 000, 011, 101 and 110 are equally likely. No two bits are correlated, yet "
        "any two fix the third. So removing correlations, as the networks of chapter 2 do, does "
        "not by itself make a good code.",
        [
            near("Largest correlation", 0, round(correlation, 12), 1e-9),
            near("Entropy, bits", 2, joint, 1e-9),
            near("Bits wasted, of three", 1, redundancy, 1e-9),
        ],
        {
            "The bits are called a, b and c.": grouped_bars(
                Bars("Entropy", "Bits", ["a", "a, b", "a, b, c"], {"": sizes}, "Bits taken"),
                Bars("Mutual information", "Bits", list(pairs), {"": shared}, "Between"),
            )
        },
    )


def _lumpy_rows(count: int, rng: np.random.Generator) -> Array:
    """Three lumps of unequal weight and width, on a broad plain."""
    which = rng.choice(4, count, p=[0.45, 0.25, 0.1, 0.2])
    centres, widths = np.vstack([_LUMPS, [0.5, 0.5]]), np.array([0.04, 0.08, 0.03, 0.25])
    return rng.normal(centres[which], widths[which, None])


def _cell_shares(rows: Array) -> Array:
    """The share of the rows in each cell of a grid on the unit square, or beyond that cell."""
    across, down = np.clip(rows * _CELLS, 0, _CELLS - 1).astype(int).T
    return np.bincount(across * _CELLS + down, minlength=_CELLS**2) / len(rows)


def lumps(rng: np.random.Generator) -> Result:
    rows, held_out = _lumpy_rows(4000, rng), _lumpy_rows(20_000, rng)
    model = MaxEntFilter("uniform", random_state=rng).fit(rows)
    code = model.transform(held_out)
    before, after = (stats.entropy(_cell_shares(each), base=2) for each in (held_out, code))
    error = np.abs(model.inverse_transform(code) - held_out).max()
    made = model.inverse_transform(rng.uniform(size=held_out.shape))
    misplaced = np.abs(_cell_shares(made) - _cell_shares(held_out)).sum() / 2
    crowded = np.linalg.norm(held_out - _LUMPS[0], axis=1) < 0.08
    flat = np.linalg.norm(made - _LUMPS[0], axis=1) < 0.08
    kept = stats.entropy(np.histogram(code[:, 1], _CELLS**2, (0, 1))[0], base=2)
    return Result(
        "The thesis sketches an ideal filter that stretches the crowded regions of its input and "
        "squeezes the empty ones, until the output is flat. It proves that such a filter is the "
        "inverse of a generator of the data. Here a MaxEntFilter learns one from 4,000 points, "
        "and is measured on 20,000 others with a grid of 8 × 8 cells.",
        [
            Check(
                "Entropy of the code over the cells",
                "flat, which is 6 bits",
                f"{after:.3f} bits, from {before:.3f} in the data",
                after > 5.95,
            ),
            Check(
                f"The densest lump, which covers {np.pi * 0.08**2:.0%} of the square",
                "gets room in the code in proportion to its frequency",
                f"{flat.mean():.0%} of the code for {crowded.mean():.0%} of the points",
                abs(flat.mean() - crowded.mean()) < 0.04,
            ),
            Check(
                "The second output alone, over 64 cells",
                "is still flat",
                f"{kept:.3f} bits",
                kept > 5.95,
            ),
            Check("Decoding", "loses nothing", f"largest error {error:.0e}", error < 1e-6),
            Check(
                "Flat noise through the inverse filter",
                "is like the data",
                f"{1 - misplaced:.1%} of it falls in the same cells",
                misplaced < 0.07,
            ),
        ],
        {
            "Held-out points, their code, and new points.": flattening(
                model, held_out, *model.get_feature_names_out()
            )
        },
    )


def _confusions(count: int, noise: float) -> Array:
    """The chance that each of evenly spaced values is taken for each, under Gaussian noise."""
    borders = np.r_[-np.inf, np.arange(count - 1) + 0.5, np.inf]
    return np.diff(stats.norm.cdf(borders, np.arange(count)[:, None], noise))


def smoothness(rng: np.random.Generator) -> Result:
    count, levels = 16, np.linspace(0, 2, 21)
    places, channel = np.arange(count), _confusions(count, 0.5)
    maps = {
        "Smooth": places,
        "Quarters swapped": places.reshape(4, -1)[[2, 0, 3, 1]].ravel(),
        "Shuffled": rng.permutation(count),
    }

    def carried(outputs: Array, input_noise: float) -> float:
        received = _confusions(count, max(input_noise, 1e-9)) @ channel[outputs]
        lost = stats.entropy(received, base=2, axis=1).mean()
        return float(stats.entropy(received.mean(axis=0), base=2) - lost)

    bits = {name: [carried(outputs, level) for level in levels] for name, outputs in maps.items()}
    clean, noisy = (np.array([curve[at] for curve in bits.values()]) for at in (0, 10))
    rivals = [carried(rng.permutation(count), levels[10]) for _ in range(200)]
    return Result(
        f"{count} equally likely values are mapped to {count} evenly spaced outputs, read "
        "under noise of half a step. Any order of the outputs has the same entropy. The thesis "
        "conjectures that noise on the input would favour the smooth order, and does not test it. "
        "The information here is computed exactly.",
        [
            Check(
                "Without input noise, the three maps",
                "carry the same",
                f"{numerals(clean)} bits",
                np.ptp(clean) < 1e-9,
            ),
            Check(
                "With input noise of one step, the smooth map",
                "carries the most",
                f"{numerals(noisy)} bits; the best of 200 more shuffles has {max(rivals):.3g}",
                noisy[0] > max(*noisy[1:], *rivals),
                published=False,
            ),
        ],
        {
            "Three maps with outputs of equal entropy.": curves(
                Curves("The maps", "Input", "Output", {n: (places, m) for n, m in maps.items()}),
                Curves(
                    "Information",
                    "Standard deviation of the input noise, in steps",
                    "Bits",
                    {name: (levels, curve) for name, curve in bits.items()},
                ),
            )
        },
    )
