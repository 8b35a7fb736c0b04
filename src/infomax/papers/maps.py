"""Smith 1995, ch. 1: networks that find clusters, maps and receptive fields.

The thesis describes these in words, so the sizes and rates are ours or their first authors'.
"""

from typing import Any

import numpy as np

from infomax import CompetitiveNetwork, KohonenMap, LinskerNetwork
from infomax.core.aliases import Array
from infomax.papers.results import Check, Result, spread
from infomax.plot.entropy_networks import orientation_map as draw_orientations
from infomax.plot.entropy_networks import receptive_fields
from infomax.plot.maps import map_mesh
from infomax.plot.papers import Curves, curves, unit_paths

_CELLS, _EDGE = 22, 3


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
    first = LinskerNetwork(4, k1=2, blur=0, random_state=rng).grow(2000).weights_
    untuned = LinskerNetwork(4, learning_rate=1e-12, random_state=rng).grow(300)
    noise = rng.normal(size=(2000, lobed.n_features_in_))
    grown, chance = (n.transform(noise).var() / np.mean(n.weights_**2) for n in (lobed, untuned))
    return Result(
        "One layer blurs white noise, and cells of the next learn from it by a bounded Hebbian "
        "rule. Nothing in the input has a shape, yet one constant, k1, decides whether the cells "
        "become centre-surround or oriented. The settings follow MacKay and Miller (1990).",
        [
            Check(
                "Cells that see the noise itself, at k1 = 2",
                "grow uniform weights, and so blur it",
                f"from {first.min():.2f} to {first.max():.2f}",
                first.min() > 0.45,
            ),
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
            Check(
                "The output's variance, for weights of one size",
                "is raised by learning",
                f"{grown / chance:.0f} times that of random weights",
                grown > 2 * chance,
            ),
        ],
        {
            "k1 = 0.6. Each dot is a synapse, and each score is a correlation.": receptive_fields(
                surround
            ),
            "k1 = 0.": receptive_fields(lobed),
        },
    )


def _mean_turn(angles: Array, gap: int) -> float:
    """The mean angle between the orientations of cells so many rows or columns apart."""
    turns = np.stack([sheet[gap:] - sheet[:-gap] for sheet in (angles, angles.T)])
    return float(np.mean(np.abs((turns + 90) % 180 - 90)))


def orientation_map(rng: np.random.Generator) -> Result:
    settings: dict[str, Any] = {"shape": (22, 22), "k1": 0, "radius": 3, "n_synapses": 150}
    settings |= {"learning_rate": 0.015, "random_state": int(rng.integers(2**31))}
    joined, apart = layers = [
        LinskerNetwork((_CELLS, _CELLS), excitation=strength, **settings).grow(3000)
        for strength in (2, 0)
    ]
    # The sheet's edge cuts the outer cells' fields, which orients them by itself.
    inner, gaps = (slice(_EDGE, -_EDGE),) * 2, range(1, 9)
    near, far = (
        [_mean_turn(layer.orientations().reshape(_CELLS, -1)[inner], gap) for gap in gaps]
        for layer in layers
    )
    oriented = joined.field_scores()[1]
    return Result(
        f"A sheet of {_CELLS} × {_CELLS} of Linsker's oriented cells grows twice from the same "
        "noise. Alone, each cell picks its orientation by chance. When nearby cells excite each "
        "other, they learn to fire together, and the orientation turns smoothly across the sheet. "
        f"The {_EDGE} outer rings of cells are not measured.",
        [
            Check(
                "With excitation, from one cell to the next",
                "the orientation changes smoothly",
                f"by {near[0]:.0f}°, against {far[0]:.0f}° without (chance is 45°)",
                near[0] < 2 / 3 * far[0],
            ),
            Check(
                "The cells",
                "stay oriented, and distant ones differ",
                f"orientation score {np.median(oriented):.2f}; {near[-1]:.0f}° at {gaps[-1]} cells",
                np.median(oriented) > 0.7 and near[-1] > 30,
                published=False,
            ),
        ],
        {
            "With excitation. Each bar is the border between a cell's lobes.": draw_orientations(
                joined
            ),
            "Without.": draw_orientations(apart),
            "Neighbours agree only with excitation.": curves(
                Curves(
                    "",
                    "Cells apart",
                    "Mean difference in orientation, degrees",
                    {"With excitation": (gaps, near), "Without": (gaps, far)},
                )
            ),
        },
    )
