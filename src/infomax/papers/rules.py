"""Smith 1995, ch. 6: learning rules that raise the entropy of a layer's responses."""

import numpy as np

from infomax import EntropyNetwork
from infomax.measures import pattern_information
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


def _published_network(rng: np.random.Generator) -> EntropyNetwork:
    """Twenty units at the thesis's rates, with their weights kept after every twenty passes."""
    network = EntropyNetwork(20, "across-units", noise=0.3, learning_rate=0.001, random_state=rng)
    return network.set_params(n_epochs=_PASSES, record_every=200).fit(digits())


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


def bound(rng: np.random.Generator) -> Result:
    font, rules = digits(), ("bound", "pairs", "across-patterns", "across-units", "untrained")
    sizes = {"20 units, noise 0.3": (20, 0.3), "4 units, noise 0.2": (4, 0.2)}
    sizes["1 unit, noise 0.03"] = (1, 0.03)

    def carried(rule: str, n_units: int, noise: float) -> float:
        outputs = EntropyNetwork(n_units, rule, noise=noise, random_state=rng).fit_transform(font)
        return pattern_information(outputs, noise, n_samples=2000).value / np.log(2)

    bits = {
        rule: np.array([[carried(rule, *size) for _ in range(5)] for size in sizes.values()])
        for rule in rules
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
