"""Smith 1995, ch. 6: learning rules that raise the entropy of a layer's responses."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from infomax import EntropyNetwork, FoldiakNetwork
from infomax.core.aliases import Array
from infomax.measures import pattern_information
from infomax.networks.entropy_rules import RULES
from infomax.papers.results import Check, Result, ResultTable, near, numerals, spread
from infomax.papers.stimuli import digits
from infomax.plot.entropy_networks import pattern_responses
from infomax.plot.papers import Bars, Curves, curves, grouped_bars, weights_over_time

_PASSES = 300
_RUNS = 15
_OTHER_FONT = "The thesis reports one run, and does not print its font."


def pair_energies(_: np.random.Generator) -> Result:
    sets = {"Evenly spread": np.arange(10) / 10, "At the ends": np.repeat([0.0, 1.0], 5)}
    even, ends = (np.sum(np.subtract.outer(points, points) ** 2) for points in sets.values())
    levels = np.geomspace(0.01, 1, 30)
    bits = {
        name: np.array([pattern_information(points, s).value for s in levels]) / np.log(2)
        for name, points in sets.items()
    }
    most, fewer = (curve[0] for curve in bits.values())
    return Result(
        "A simple way to spread responses is to raise the sum of their squared distances. But ten "
        "values piled at 0 and 1 score more than ten spread evenly, although they tell only two "
        "patterns apart. The reward for distance must level off once a pair is clear of the noise.",
        [
            near("Energy of 0, 0.1, …, 0.9", 16.5, even, 0.05),
            near("Energy of five 0s and five 1s", 50, ends, 0.05),
            Check(
                "Information under slight noise",
                "is greater for the even spread",
                f"{most:.2f} against {fewer:.2f} bits",
                most > fewer,
            ),
        ],
        {
            "The piles win on information only when the noise is large.": curves(
                Curves(
                    f"Energies {even:g} and {ends:g}",
                    "Pattern",
                    "Response",
                    {},
                    {name: (range(10), points) for name, points in sets.items()},
                ),
                Curves(
                    "Information",
                    "Standard deviation of the noise",
                    "Bits",
                    {name: (levels, curve) for name, curve in bits.items()},
                    log="x",
                ),
            )
        },
    )


def _published_network(rng: np.random.Generator, **changes: Any) -> EntropyNetwork:
    """Twenty units at the thesis's rates, with their weights kept after every twenty passes."""
    network = EntropyNetwork(20, "across-units", noise=0.3, learning_rate=0.001, random_state=rng)
    return (
        network.set_params(n_epochs=_PASSES, record_every=200).set_params(**changes).fit(digits())
    )


def digit_weights(rng: np.random.Generator) -> Result:
    network, font = _published_network(rng), digits()
    history, passes = network.history_["components"], network.history_["step"] // len(font)
    favourites = network.transform(font).argmax(axis=0)
    first, last = (
        np.median(np.corrcoef(weights, font)[np.arange(20), 20 + favourites])
        for weights in history[[0, -1]]
    )
    count = len(set(favourites))
    return Result(
        "Twenty units see ten 8 × 8 digits for 300 passes. For each digit, a unit moves its "
        "response away from the mean of all the units, and a threshold keeps it mostly silent. The "
        "rates are the thesis's, and the font is ours.",
        [
            Check(
                "Units",
                "come to prefer different digits",
                f"{count} digits are some unit's favourite",
                count >= 4,
            ),
            Check(
                "Correlation of a unit's weights with its favourite",
                "grows",
                f"from {first:.2f} to {last:.2f}",
                last > first + 0.2,
                published=False,
            ),
        ],
        {
            "Each row shows every unit's weights at one time.": weights_over_time(
                history[1::2], passes[1::2].tolist(), (8, 8)
            )
        },
    )


def digit_responses(rng: np.random.Generator) -> Result:
    networks, font = [_published_network(rng) for _ in range(_RUNS)], digits()
    responses = np.array([network.transform(font) for network in networks])
    unseen = responses.max(axis=2) < 0.5
    usually = np.flatnonzero(unseen.mean(axis=0) > 0.5)
    crowd = [np.bincount(run.argmax(axis=0)).max() for run in responses]
    peaks = np.median(responses.max(axis=1), axis=1)
    cells = [
        [str(digit), *(f"{value:.2f}" if value >= 0.005 else "" for value in row)]
        for digit, row in enumerate(responses[0])
    ]
    shares = {"": 100 * unseen.mean(axis=0)}
    return Result(
        "Ideally two units would answer each digit. In the thesis's table, half the units answer "
        "0, and the digits that resemble others get none. Nothing in the rule ensures that every "
        f"digit is taken. The thesis shows one run, and here there are {_RUNS}.",
        [
            near("Digits with no response above 0.5", 4, unseen.sum(axis=1), 1, _OTHER_FONT),
            Check(
                "Which, in most runs",
                "3, 6, 8, 9",
                numerals(usually),
                set(usually) == {3, 6, 8, 9},
                _OTHER_FONT,
            ),
            near("Most units on one digit", 10, crowd, 2, _OTHER_FONT),
            Check(
                "A unit's peak response",
                "0.77 to 0.99",
                spread(peaks, 2),
                0.77 <= np.median(peaks) <= 0.99,
            ),
        ],
        {
            "The first run.": pattern_responses(networks[0], font, range(10)),
            "All the runs.": grouped_bars(
                Bars("", "Runs with no unit, percent", list("0123456789"), shares, "Digit")
            ),
        },
        [
            ResultTable(
                "Each unit's response in the first run.", ["Digit", *map(str, range(20))], cells
            )
        ],
    )


def _duplicated(responses: Array) -> float:
    """The percentage of units that copy an earlier one, or its opposite."""
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = np.abs(np.corrcoef(responses.T)) > 0.9
    return float(100 * np.tril(alike, -1).any(axis=1).mean())


def ingredients(rng: np.random.Generator) -> Result:
    font = digits()
    variants: dict[str, dict[str, Any]] = {
        "As published": {},
        "Linear": {"activation": "ramp"},
        "Signed": {"activation": "signed"},
        "No threshold": {"threshold_rate": 0},
        "Long": {"n_epochs": 10 * _PASSES, "record_every": None},
        "Long, no decay": {"n_epochs": 10 * _PASSES, "record_every": None, "decay": 0},
    }
    runs = {
        name: np.array([_published_network(rng, **changes).transform(font) for _ in range(7)])
        for name, changes in variants.items()
    }
    linear = [EntropyNetwork(20, "across-patterns", random_state=rng) for _ in range(3)]
    runs["Across patterns"] = np.array([network.fit_transform(font) for network in linear])
    alive = {name: each.max(axis=1) > 0.05 for name, each in runs.items()}
    kinds = {
        name: [len(set(run.argmax(axis=0)[on])) for run, on in zip(each, alive[name], strict=True)]
        for name, each in runs.items()
    }
    ends = {n: 100 * np.mean((r < 0.02) | (r > 0.98), axis=(1, 2)) for n, r in runs.items()}
    silent, halves = np.sum(~alive["No threshold"], axis=1), runs["Across patterns"].sum(axis=1)
    copies = [_duplicated(run) for run in runs["Across patterns"]]
    powers = [np.linalg.eigvalsh(np.cov(run)) for run in runs["Signed"]]
    contrast = [100 * power[-1] / power.sum() for power in powers]
    opposite = [np.corrcoef(run.T).min() for run in runs["Signed"]]
    shown = ["As published", "Linear", "Signed", "No threshold"]
    return Result(
        "The thesis gives a reason for each part of its network, and no figures. Here each part is "
        "changed in turn: the response, which may be linear from 0 to 1 or signed from −1 to 1, "
        "the threshold, and the weight decay. Its first rule, across patterns, is run as well.",
        [
            Check(
                "Digits preferred by some unit, with a linear response",
                "about as many as with the cosine",
                f"{spread(kinds['Linear'])}, against {spread(kinds['As published'])}",
                abs(np.median(kinds["Linear"]) - np.median(kinds["As published"])) <= 1,
            ),
            Check(
                "With a signed response, the units",
                "fall into two opposite types",
                f"one contrast is {spread(contrast, 2)} percent of their differences; least "
                f"correlation {spread(opposite, 2)}",
                np.median(contrast) > 75 and np.median(opposite) < -0.9,
            ),
            Check(
                "Without the threshold",
                "some units are always off",
                f"{spread(silent)} of 20",
                np.median(silent) > 0,
            ),
            Check(
                "Responses at 0 or 1, after ten times the training",
                "all without decay, and fewer with it",
                f"{spread(ends['Long, no decay'])} and {spread(ends['Long'])} percent",
                np.median(ends["Long, no decay"]) > max(98, np.median(ends["Long"])),
            ),
            Check(
                "Across patterns, a unit",
                "is fully on for half the digits, and off for the rest",
                f"on for {spread(halves.round())}; {spread(ends['Across patterns'])}% at 0 or 1",
                abs(np.median(halves) - 5) < 1 and np.median(ends["Across patterns"]) > 95,
            ),
            Check(
                "Across patterns, units that copy another",
                "all but one",
                f"{spread(copies)} percent",
                np.median(copies) >= 95,
                "Several ways of halving the digits are stable, so the random start picks among "
                "them. The thesis allows for this.",
            ),
        ],
        {
            "Each dot is one network of twenty units.": grouped_bars(
                Bars("", "Digits preferred by some unit", shown, {"": [kinds[n] for n in shown]}),
                Bars("", "Units that ever respond", shown, {"": [alive[n].sum(1) for n in shown]}),
            )
        },
    )


def duplicates(rng: np.random.Generator) -> Result:
    font, sizes = digits(), (5, 10, 20, 40)
    settings: dict[str, Any] = {"activity": 0.1, "update": "random", "n_epochs": 400}
    rivals = [FoldiakNetwork(m, random_state=rng, **settings).fit(font) for m in sizes * 3]
    responses = {
        "Across units": [_published_network(rng, n_units=m).transform(font) for m in sizes * 3],
        "Földiák": [network.transform(font) for network in rivals],
    }

    def measured(measure: Any) -> dict[str, Array]:
        """For each network, sizes by runs."""
        return {n: np.reshape([*map(measure, runs)], (3, -1)).T for n, runs in responses.items()}

    copies = measured(_duplicated)
    told = measured(lambda run: len(np.unique(run.round(), axis=0)))
    simple, lateral = np.median(list(copies.values()), axis=2)
    sweeps = [network.settle(font).sweeps.mean() for network in rivals if network.n_units == 20]
    return Result(
        "One shared signal, the mean response, is all that keeps the thesis's units apart. It "
        "expects them to copy each other more as their number grows, and Földiák's network, with "
        "inhibition between every pair, to do better but to need time. Both learn the ten digits.",
        [
            Check(
                f"Units that copy another, with {numerals(sizes)} units",
                "a growing share",
                f"{numerals(simple, 2)} percent",
                all(np.diff(simple) > 0),
                published=False,
            ),
            Check(
                "Földiák's twenty units",
                "overlap much less",
                f"{lateral[2]:.0f} against {simple[2]:.0f} percent copy another",
                lateral[2] < simple[2] * 2 / 3,
            ),
            Check(
                "Sweeps that they need to settle, in random order",
                "several, where the thesis's network needs one",
                spread(sweeps, 2),
                np.median(sweeps) > 2,
            ),
        ],
        {
            "Each dot is one network.": grouped_bars(
                Bars("", "Units that copy another, percent", [*map(str, sizes)], copies, "Units"),
                Bars("", "Distinct codes for ten digits", [*map(str, sizes)], told, "Units"),
            )
        },
    )


def room(rng: np.random.Generator) -> Result:
    font, frequencies = digits(), np.repeat([20, 1], [3, 7])

    def gaps(shares: Array | None) -> Array:
        """From each digit's response to the nearest other."""
        network = EntropyNetwork(2, noise=0.1, random_state=rng).fit(font, frequencies=shares)
        responses = network.transform(font)
        return np.sort(cdist(responses, responses))[:, 1]

    skewed, even = (np.array([gaps(shares) for _ in range(3)]) for shares in (frequencies, None))
    ratio, control = (
        runs[:, :3].mean(axis=1) / runs[:, 3:].mean(axis=1) for runs in (skewed, even)
    )
    series = {"0, 1 and 2 are common": skewed.T, "All equally common": even.T}
    return Result(
        "The thesis argues that a rule which truly raised the entropy would give frequent patterns "
        "more room, so that noise confuses them less. Two units climb the bound on the information "
        "while the digits 0, 1 and 2 are shown twenty times as often as the others.",
        [
            Check(
                "Room of the common digits, over that of the rare",
                "well above 1",
                f"{spread(ratio, 2)}, against {spread(control, 2)} at equal frequencies",
                np.median(ratio) > 1.2 * max(1, np.median(control)),
                published=False,
            )
        ],
        {
            "Each dot is one network.": grouped_bars(
                Bars("", "Distance to the nearest response", list("0123456789"), series, "Digit")
            )
        },
    )


def bound(rng: np.random.Generator) -> Result:
    font = digits()
    sizes = {"20 units, noise 0.3": (20, 0.3), "4 units, noise 0.2": (4, 0.2)}
    sizes["1 unit, noise 0.03"] = (1, 0.03)

    def carried(rule: str, n_units: int, noise: float) -> float:
        outputs = EntropyNetwork(n_units, rule, noise=noise, random_state=rng).fit_transform(font)
        return pattern_information(outputs, noise, n_samples=2000).value / np.log(2)

    bits = {
        rule: np.array([[carried(rule, *size) for _ in range(5)] for size in sizes.values()])
        for rule in RULES
    }
    median = {rule: np.median(runs, axis=1) for rule, runs in bits.items()}
    checks = [
        Check(
            f"Bits with {list(sizes)[size]}: {winner} against {loser}",
            "more",
            f"{median[winner][size]:.2f} against {median[loser][size]:.2f}",
            median[winner][size] > median[loser][size],
            published=False,
        )
        for size, winner, loser in (
            (0, "bound", "across-units"),
            (1, "bound", "untrained"),
            (2, "bound", "untrained"),
            (1, "pairs", "across-patterns"),
        )
    ]
    return Result(
        "The thesis simulated only the across-units rule. Climbing a true lower bound on the "
        "information comes close to the 3.32 bits that ten digits hold, and so does the "
        "levelling-off pair rule that the thesis proposed and never ran. Twenty units are too easy "
        "a test, since random weights pass it. Learning shows with four units, or one.",
        checks,
        {
            "Five runs of each rule.": grouped_bars(
                Bars("", "Information about the digit, bits", list(sizes), bits, "Network")
            ),
            "The code of four units that climbed the bound.": pattern_responses(
                EntropyNetwork(4, random_state=rng).fit(font), font, range(10)
            ),
        },
    )
