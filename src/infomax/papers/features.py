"""Smith 1995, ch. 1 and 2: units that inhibit each other, and come to detect features.

The thesis describes these in words, so the sizes and rates are ours or their first authors'.
"""

import string
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from infomax import FeatureDetectorNetwork, FoldiakNetwork
from infomax.core.aliases import Array
from infomax.papers.results import Check, Result, ResultTable, spread
from infomax.papers.stimuli import bar_patterns, characters
from infomax.plot.networks import weights
from infomax.plot.papers import Bars, Curves, curves, grouped_bars, image_sheet, letter_weights


def _word_openings() -> tuple[Array, Array]:
    """Common words, and one input of 26 turned on for each of their first four letters."""
    words = np.array(sorted(word for word in ENGLISH_STOP_WORDS if len(word) >= 4))
    letters = [[string.ascii_lowercase.index(letter) for letter in word[:4]] for word in words]
    return words, np.eye(26)[letters].reshape(len(words), -1)


def detectors(rng: np.random.Generator) -> Result:
    words, rows = _word_openings()
    networks = [FeatureDetectorNetwork(10, scale=1, random_state=rng).fit(rows) for _ in range(5)]
    codes, fields = networks[0].transform(rows), networks[0].components_.reshape(10, 4, 26)
    features = [
        "".join(string.ascii_lowercase[p.argmax()] if p.max() > 0.6 else "·" for p in field)
        for field in fields
    ]
    binary = np.isin(codes, [0, 1]).mean()
    largest = fields.max(axis=2)
    middling = np.mean((largest > 0.2) & (largest < 0.8))
    sweeps, fickle, restless = [], [], []
    for network in networks:
        orders = [network.settle(rows, random_state=rng) for _ in range(5)]
        outputs = np.array([order.outputs.round() for order in orders])
        sweeps.append(orders[0].sweeps.mean())
        fickle.append(100 * np.ptp(outputs, axis=0).any(axis=1).mean())
        together = network.set_params(update="batch", step=10).settle(rows)
        restless.append(100 * together.oscillating.mean())
    examples = [
        [str(unit), feature, ", ".join(words[code > 0.5][:6])]
        for unit, (feature, code) in enumerate(zip(features, codes.T, strict=True))
    ]
    return Result(
        f"Ten clipped units see the first four letters of {len(words)} common English words "
        "(scikit-learn's stop words), and learn to detect letters and groups of them. The thesis "
        "reports two faults in such networks, and we look for both in five of them. It states no "
        "learning rules, so those are ours.",
        [
            Check("Outputs", "are on or off", f"{binary:.1%} are 0 or 1", binary > 0.95),
            Check(
                "A unit's strongest weight at each place",
                "is all or nothing only in part",
                f"{middling:.0%} lie between 0.2 and 0.8",
                0.1 < middling < 0.9,
            ),
            Check(
                "Sweeps to settle",
                "10 to 20",
                spread(sweeps, 2),
                10 <= np.median(sweeps) <= 20,
                "The count depends on the step size, which the thesis does not give. Ours is 1.",
            ),
            Check(
                "In random order, words with several codes",
                "some",
                f"{spread(fickle, 2)} percent",
                max(fickle) > 0,
            ),
            Check(
                "All at once with large steps, words that oscillate",
                "some",
                f"{spread(restless, 2)} percent",
                max(restless) > 0,
            ),
        ],
        {"The weights of the first network.": letter_weights(fields, features)},
        [ResultTable("What each unit detects.", ["Unit", "Letters", "Fires for"], examples)],
    )


def frozen_weights(rng: np.random.Generator) -> Result:
    rows, pairs = _word_openings()[1], np.triu_indices(10, 1)

    def outputs(own_share: float, lateral_rate: float) -> Array:
        network = FeatureDetectorNetwork(
            10, scale=1, learning_rate=0, lateral_rate=lateral_rate, random_state=rng
        ).partial_fit(rng.choice(rows, 256))
        drawn = network.components_
        fixed = own_share * drawn + (1 - own_share) * drawn[0]
        network.components_ = fixed.copy()
        network.partial_fit(rng.choice(rows, 20_000))
        moved.append(np.abs(network.components_ - fixed).max())
        return network.transform(rows)

    moved: list[float] = []
    starts = {"Unrelated": 1.0, "Half shared": 0.5}
    alone, joined = (
        [[outputs(share, rate) for _ in range(3)] for share in starts.values()]
        for rate in (0, 0.05)
    )
    before, after = (
        np.array([[np.corrcoef(run.T)[pairs].mean() for run in runs] for runs in each])
        for each in (alone, joined)
    )
    activity = np.mean(joined, axis=2)
    series = {"Thresholds only": before, "Thresholds and lateral weights": after}
    return Result(
        "The same feature detectors, with their input weights frozen at random values. Those are "
        "unrelated, or half shared among the units so that they start alike. Only the lateral "
        "weights and the thresholds learn. In the control, the lateral weights stay at zero.",
        [
            Check(
                "Mean correlation of units whose weights are half shared",
                "is removed",
                f"{spread(after[1], 2)}, against {spread(before[1], 2)} in the control",
                abs(np.median(after[1])) < 0.1 < np.median(before[1]) and not any(moved),
            ),
            Check(
                "A unit's mean output",
                "stays reasonable (the aim is 0.05 to 0.15)",
                spread(activity, 2),
                0.05 <= np.median(activity) <= 0.15 and activity.min() > 0.02,
            ),
        ],
        {
            "Each dot is one network.": grouped_bars(
                Bars("", "Mean correlation between units", list(starts), series, "Input weights")
            )
        },
    )


def bars(rng: np.random.Generator) -> Result:
    patterns, learnt, activity = bar_patterns(), [], []
    for _ in range(10):
        images = ((rng.random((3000, 16)) < 1 / 8) @ patterns).clip(0, 1)
        network = FoldiakNetwork(16, scale=1, random_state=rng).partial_fit(images)
        likeness = np.corrcoef(patterns, network.components_)[:16, 16:]
        learnt.append(np.sum(likeness.max(axis=1) > 0.8))
        activity.append(network.transform(images[:500]).mean())
    complete = learnt.count(16)
    return Result(
        "Each of 16 bars appears in an image with probability 1/8. Hebbian inputs, inhibition "
        "between units that fire together, and sliding thresholds give each bar a unit of its own "
        "(Földiák 1990), which makes the outputs independent. Ten networks see 3,000 images each. "
        "The thesis says only that such units detect common patterns: this task is not in it.",
        [
            Check(
                "Bars learnt",
                "all 16",
                f"all 16 in {complete} runs of 10",
                complete >= 9,
                published=False,
            ),
            Check(
                "Share of images for which a unit fires",
                "1/8",
                spread(activity),
                abs(np.median(activity) - 1 / 8) < 0.02,
                published=False,
            ),
        ],
        {
            "Sixteen of the images.": image_sheet(images[:16], (8, 8)),
            "The weights of the last network.": weights(network, (8, 8)),
        },
    )


def alphabet(rng: np.random.Generator) -> Result:
    names, glyphs, shares = characters()
    rows, rates = glyphs / np.linalg.norm(glyphs, axis=1, keepdims=True), (1e-4, 3e-4, 1e-3, 3e-3)
    settings: dict[str, Any] = {"activity": 0.1, "lateral_rate": 0.01, "threshold_rate": 0.01}

    def units_on(rate: float, chances: Array | None) -> Array:
        """Runs by characters."""
        networks = (
            FoldiakNetwork(16, learning_rate=rate, scale=1, random_state=rng, **settings)
            for _ in range(5)
        )
        codes = [
            n.partial_fit(rng.choice(rows, 16_000, p=chances)).transform(rows) for n in networks
        ]
        return np.sum(codes, axis=2)

    counts, control = [units_on(rate, shares) for rate in rates], units_on(rates[0], None)
    common = shares >= np.sort(shares)[-10]
    few, many = (np.array(counts)[..., which].mean(axis=2) for which in (common, ~common))
    trend, even = ([spearmanr(shares, run)[0] for run in runs] for runs in (counts[0], control))
    slow = {"": (100 * shares, counts[0].mean(axis=0))}
    by_rate = {
        "The ten commonest": (rates, few.mean(axis=1)),
        "The rest": (rates, many.mean(axis=1)),
    }
    checks = [
        Check(
            f"Units on for the ten commonest, and for the rest, at a Hebbian rate of {rates[k]:g}",
            "fewer for the commonest",
            f"{spread(few[k], 2)} and {spread(many[k], 2)}",
            np.median(few[k]) < np.median(many[k]),
            "The units have then become detectors of the common characters, and many rare ones "
            "excite none.",
            published=k == 0,
        )
        for k in (0, -1)
    ]
    checks.append(
        Check(
            "Rank correlation of frequency with units on, at the slow rate",
            "lower than if all are shown equally often",
            f"{spread(trend, 2)}, against {spread(even, 2)}",
            np.median(trend) < np.median(even),
            published=False,
        )
    )
    return Result(
        f"Sixteen of Földiák's units see 16,000 pictures of {len(names)} letters and digits, each "
        "as often as it occurs in English prose (Python's own manual). Units that often fire "
        "together come to inhibit each other, so the common characters are left with the fewest. "
        "The thesis gives no rates. We chose one at which the effect appears: it needs the input "
        "weights to learn much more slowly than the lateral ones.",
        checks,
        {
            "Some of the characters.": image_sheet(glyphs[::4], (15, 8)),
            "Means of five networks. On the left, each dot is a character.": curves(
                Curves(f"Rate {rates[0]:g}", "Percent of the text", "Units on", {}, slow, log="x"),
                Curves("Every rate", "Hebbian rate", "Units on", by_rate, by_rate, log="x"),
            ),
        },
    )
