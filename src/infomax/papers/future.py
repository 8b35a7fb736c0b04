"""Smith 1995, ch. 7: the outcomes of `open_problems` with their figures, and layers that work."""

from itertools import pairwise

import numpy as np
from sklearn.datasets import load_digits, load_sample_images

from infomax import MaxEntFilter, SquashingFilter
from infomax.core.aliases import Array
from infomax.papers import open_problems
from infomax.papers.open_problems import Outcome
from infomax.papers.results import Check, Result, spread
from infomax.papers.stimuli import line_images, shape_images
from infomax.plot.filters import linear_filters
from infomax.plot.papers import Bars, grouped_bars, image_sheet

_RANDOM_IS_RICH = (
    "Random units are half on and little related, which is already a rich code. The thesis's rule "
    "makes units mostly silent, and lets them copy each other."
)
_LAYERS_LOSE = "Each layer is smaller than the last, and its rule knows nothing of shape."


def _checks(outcome: Outcome, whys: dict[str, str]) -> list[Check]:
    """Each claim beside its evidence. `whys` is keyed by words of the claims that it explains."""
    return [
        Check(
            claim[0].upper() + claim[1:],
            "yes",
            "\n".join(f"{n} = {spread(outcome.measures[n])}" for n in outcome.evidence[claim]),
            held,
            next((why for words, why in whys.items() if words in claim), ""),
            published=False,
        )
        for claim, held in outcome.claims.items()
    ]


def _panel(outcome: Outcome, measure: str, ylabel: str, xlabel: str = "Network") -> Bars:
    """One measure, for every contender that has it."""
    named = (name.partition(": ") for name in outcome.measures)
    groups = [contender for contender, _, what in named if what == measure]
    runs = [outcome.measures[f"{contender}: {measure}"] for contender in groups]
    return Bars("", ylabel, groups, {"": runs}, xlabel)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def lines(rng: np.random.Generator) -> Result:
    outcome, images = (
        open_problems.line_filter(seed=_seed(rng)),
        line_images(4000, random_state=rng),
    )
    model = SquashingFilter(tol=1e-3, random_state=rng).fit(images)
    return Result(
        "Whitening cannot see that pixels lie along lines. The thesis proposes two non-linear "
        "filters that might, and runs neither: one inverts a generator fitted to third moments, "
        "and one climbs the output's entropy. Each is compared with whitening (ZCA) on held-out "
        "images, ten times. The control is Gaussian noise with the same correlations.",
        _checks(outcome, {}),
        {
            "Sixteen of the images.": image_sheet(images[:16], (8, 8)),
            "The features that climbing the entropy finds.": linear_filters(
                model, (8, 8), generator=True
            ),
            "Each dot is one run.": grouped_bars(
                _panel(outcome, "gain, nats", "Entropy gained over ZCA, nats", "Filter"),
                _panel(outcome, "collinear third moment", "Third moment along lines", "Filter"),
                _panel(outcome, "share of lines found", "Share of the lines found", "Filter"),
            ),
        },
    )


def layered(rng: np.random.Generator) -> Result:
    outcome = open_problems.stacked_layers(seed=_seed(rng))
    depths = [outcome.measures[f"local: shape accuracy, layer {depth}"] for depth in (1, 2, 3)]
    whys = {
        "untrained": _RANDOM_IS_RICH,
        "shape is read": _LAYERS_LOSE,
        "redundancy": "A likely cause: the top units' patches overlap, and groups do not compete.",
        "shuffling": "The gain seems to come from units having different inputs, near or not.",
    }
    return Result(
        "The thesis hopes that units with small receptive fields, in layers, would avoid the "
        "duplicates of chapter 6 and improve the code at each step. Three such layers (local) "
        "learn six outline shapes by its rule. They are compared with fully connected layers, with "
        "the same wiring untrained, and with the same network on shuffled pixels. The next "
        "experiment tries the same idea with a rule that does raise the entropy.",
        _checks(outcome, whys),
        {
            "Sixteen of the images.": image_sheet(shape_images(16, random_state=rng)[0], (16, 16)),
            "Shape, read linearly from each layer of the local network.": grouped_bars(
                Bars("", "Share of shapes named", ["1", "2", "3"], {"": depths}, "Layer")
            ),
            "Each dot is one run.": grouped_bars(
                _panel(outcome, "duplicate pairs", "Pairs of duplicate units"),
                _panel(outcome, "top layer's information, bits", "Information at the top, bits"),
            ),
        },
    )


def _stage_lengths(known: Array, new: Array, rng: np.random.Generator) -> dict[str, Array]:
    """The bits that each stage of the filter needs for each new row."""

    def bits(columns: slice, **settings: bool) -> Array:
        model = MaxEntFilter(random_state=rng).set_params(**settings).fit(known[:, columns])
        return -model.score_samples(new[:, columns]) / np.log(2)

    alone = [bits(slice(column, column + 1), trees=False) for column in range(known.shape[1])]
    return {
        "Columns alone": np.sum(alone, axis=0),
        "Mixture": bits(slice(None), trees=False),
        "Trees": bits(slice(None)),
    }


def stages(rng: np.random.Generator) -> Result:
    pairs = np.array(load_sample_images().images).reshape(-1, 6)
    tables = {
        "Digits": (rng.permutation(load_digits().data).astype(int), 17),
        "Photographs": (rng.choice(pairs, 8000, replace=False).astype(int), 256),
    }
    checks, panels = [], []
    for name, (rows, n_levels) in tables.items():
        new, known = np.split(rows, [len(rows) // 4])
        stored = np.full(len(new), rows.shape[1] * np.log2(n_levels))
        lengths = {"As stored": stored, **_stage_lengths(known, new, rng)}
        for before, after in pairwise(lengths):
            saved = lengths[before] - lengths[after]
            error = saved.std() / np.sqrt(len(saved))
            checks.append(
                Check(
                    f"{name}: from “{before}” to “{after}”",
                    "redundancy is removed, by over two standard errors",
                    f"{saved.mean():.2f} ± {error:.2f} bits a row",
                    saved.mean() > 2 * error,
                    "On a few smooth numbers the mixture leaves the trees nothing to find."
                    * (after == "Trees"),
                    published=False,
                )
            )
        means = {"": [each.mean() for each in lengths.values()]}
        panels.append(Bars(name, "Bits a held-out row", list(lengths), means, "Stage"))
    return Result(
        "The thesis's proposal needs layers that each raise the entropy of the last one's output, "
        "which its local rule does not do. MaxEntFilter is built of such stages. Each column is "
        "flattened alone, a mixture removes what the columns share, and trees correct the mixture. "
        "The bits that a stage saves on rows that it never saw are redundancy that the stage "
        "before had left. The data come with scikit-learn: handwritten digits of 8 × 8 pixels "
        "(Alpaydin and Kaynak), and the colours of two adjacent pixels in photographs by "
        "danielbuechele (CC BY 2.0). A quarter of the rows are held out.",
        checks,
        {"The length of the code after each stage.": grouped_bars(*panels)},
    )


def amorphous(rng: np.random.Generator) -> Result:
    outcome = open_problems.amorphous_network(seed=_seed(rng))
    whys = {
        "than from the layered": "Brightness is in every pixel, so layers can pass it on as well.",
        "untrained": _RANDOM_IS_RICH,
        "shape": "A likely cause: units with scattered inputs see few whole strokes.",
    }
    return Result(
        "The thesis suggests that a network without layers, in which a unit may listen to any "
        "pixel or earlier unit, would let simple global properties reach its last units directly. "
        "The shapes are given a random brightness, which is then read linearly from the last 16 "
        "units. The layered network has as many units and connections.",
        _checks(outcome, whys),
        {
            "Each dot is one run.": grouped_bars(
                _panel(outcome, "brightness, R²", "Brightness explained, R²"),
                _panel(outcome, "shape accuracy", "Share of shapes named"),
            )
        },
    )
