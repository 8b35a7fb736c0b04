"""Smith 1995, ch. 1 and 2: networks that find features, clusters and maps.

The thesis describes these in words, so the sizes and rates are ours or their first authors'.
"""

import string
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from infomax import (
    CompetitiveNetwork,
    FeatureDetectorNetwork,
    FoldiakNetwork,
    KohonenMap,
    LinskerNetwork,
)
from infomax.papers.results import Check, Result, ResultTable, spread
from infomax.papers.stimuli import bar_patterns
from infomax.plot.entropy_networks import receptive_fields
from infomax.plot.maps import map_mesh
from infomax.plot.networks import weights
from infomax.plot.papers import image_sheet, letter_weights, unit_paths


def detectors(rng: np.random.Generator) -> Result:
    words = np.array(sorted(word for word in ENGLISH_STOP_WORDS if len(word) >= 4))
    letters = [[string.ascii_lowercase.index(letter) for letter in word[:4]] for word in words]
    rows = np.eye(26)[letters].reshape(len(words), -1)
    networks = [FeatureDetectorNetwork(10, scale=1, random_state=rng).fit(rows) for _ in range(5)]
    codes, fields = networks[0].transform(rows), networks[0].components_.reshape(10, 4, 26)
    features = [
        "".join(string.ascii_lowercase[p.argmax()] if p.max() > 0.6 else "·" for p in field)
        for field in fields
    ]
    binary = np.isin(codes, [0, 1]).mean()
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


def competition(rng: np.random.Generator) -> Result:
    angles = np.pi / 4 * rng.integers(8, size=20_000)
    rows = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.05, (len(angles), 2))
    settings: dict[str, Any] = {"init": rng.normal(3, 0.1, (8, 2)), "learning_rate": 0.05}
    settings |= {"conscience_scale": 1, "record_every": 20, "random_state": rng}
    networks = {
        strength: CompetitiveNetwork(8, conscience=strength, **settings).partial_fit(rows)
        for strength in (0, 10, 100)
    }
    used = {strength: len(set(network.predict(rows))) for strength, network in networks.items()}
    bits = networks[100].winner_entropy(rows, unit="bits")
    paths = {
        f"Conscience {strength}: {used[strength]} in use": network.history_["components"]
        for strength, network in networks.items()
    }
    return Result(
        "Only the nearest of eight units learns from each row. They start far from eight clusters, "
        "so the first to win goes on winning. A conscience handicaps frequent winners, until every "
        "unit has a share and the winner's name carries the most that it can: 3 bits.",
        [
            Check("Without a conscience", "units go unused", f"{used[0]} of 8 in use", used[0] < 8),
            Check(
                "With a strong one",
                "all win about equally often",
                f"{used[100]} of 8 in use; {bits:.2f} bits",
                bits > 2.9,
            ),
        ],
        {"Each unit's path ends at a dot. The rows are grey.": unit_paths(rows, paths)},
    )


def kohonen(rng: np.random.Generator) -> Result:
    rows, held_out = np.split(rng.uniform(size=(15_000, 2)), [10_000])
    settings: dict[str, Any] = {"algorithm": "online", "init": "random", "n_epochs": 1}
    settings |= {"learning_rate": (0.5, 0.01), "random_state": rng}
    ordered, alone = (
        KohonenMap((10, 10), radius=radius, **settings).fit(rows) for radius in ((5, 0.5), 0.05)
    )
    kept, chance = (1 - som.topographic_error(held_out) for som in (ordered, alone))
    error = ordered.quantization_error(held_out)
    # The mean distance from the middle of a square whose side is a tenth.
    lattice = (np.sqrt(2) + np.arcsinh(1)) / 60
    return Result(
        "A 10 × 10 grid of units starts at random and learns from 10,000 points of a square. The "
        "winner drags its neighbours along, so the grid unfolds and similar inputs reach nearby "
        "units. Without that pull the units cover the square in no order.",
        [
            Check(
                "Points whose two nearest units are neighbours",
                "nearly all",
                f"{kept:.1%}, against {chance:.1%} without the pull",
                kept > 0.95,
            ),
            Check(
                "Mean distance to the nearest unit",
                f"within 25% of a perfect lattice's {lattice:.3f}",
                f"{error:.3f}",
                error < 1.25 * lattice,
                published=False,
            ),
        ],
        {
            "Units joined to their neighbours on the grid.": map_mesh(ordered, rows),
            "The same, when only the winner learns.": map_mesh(alone, rows),
        },
    )


def linsker(rng: np.random.Generator) -> Result:
    surround, lobed = (LinskerNetwork(4, k1=k1, random_state=rng).grow() for k1 in (0.6, 0))
    centre, oriented = surround.field_scores()[0], lobed.field_scores()[1]
    bounded = np.mean(np.abs([surround.weights_, lobed.weights_]) > 0.45)
    return Result(
        "One layer blurs white noise, and cells of the next learn from it by a bounded Hebbian "
        "rule. Nothing in the input has a shape, yet one constant, k1, decides whether the cells "
        "become centre-surround or oriented. The settings follow MacKay and Miller (1990). "
        "Linsker's three-lobed bar detectors, several layers deeper, are not attempted.",
        [
            Check(
                "Cells at k1 = 0.6",
                "centre-surround",
                f"centre score {spread(centre, 2)}",
                np.median(centre) > 0.7,
            ),
            Check(
                "Cells at k1 = 0",
                "selective for orientation",
                f"orientation score {spread(oriented, 2)}",
                np.median(oriented) > 0.7,
            ),
            Check("Weights", "end at their bounds", f"{bounded:.0%} beyond ±0.45", bounded > 0.8),
        ],
        {
            "k1 = 0.6. Each dot is a synapse, and each score is a correlation.": receptive_fields(
                surround
            ),
            "k1 = 0.": receptive_fields(lobed),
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
        "(Földiák 1990), which makes the outputs independent. Ten networks see 3,000 images each.",
        [
            Check("Bars learnt", "all 16", f"all 16 in {complete} runs of 10", complete >= 9),
            Check(
                "Share of images for which a unit fires",
                "1/8",
                spread(activity),
                abs(np.median(activity) - 1 / 8) < 0.02,
            ),
        ],
        {
            "Sixteen of the images.": image_sheet(images[:16], (8, 8)),
            "The weights of the last network.": weights(network, (8, 8)),
        },
    )
