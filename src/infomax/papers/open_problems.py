"""Three experiments on the ideas that Smith (1995, ch. 7) left as future work.

The thesis ran none of them, so the data and the pass marks are ours. Every figure is measured on
held-out images, and each claim is reported whether it holds or not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr
from sklearn.pipeline import make_pipeline

from infomax import EntropyNetwork, Stack, Whitening
from infomax.core.aliases import Array
from infomax.core.parameters import check_number
from infomax.filters.gains import redundancy
from infomax.filters.squashing import SquashingFilter
from infomax.measures.patterns import pattern_information
from infomax.networks.connectivity import Wiring, amorphous_wiring, patch_wiring
from infomax.papers.stimuli import SHAPES, line_images, shape_images, straight_lines

_NOISE = 0.3


@dataclass(frozen=True)
class Outcome:
    """What an experiment measured, with one value for each run, and whether each claim held.

    `evidence` names the measures on which each claim rests.
    """

    title: str
    measures: dict[str, Array]
    claims: dict[str, bool]
    evidence: dict[str, list[str]]

    @property
    def passed(self) -> bool:
        return all(self.claims.values())

    def __str__(self) -> str:
        width = max(map(len, self.measures))
        figures = [
            f"  {name:<{width}}  {np.median(runs):7.3f}  ({runs.min():.3f} to {runs.max():.3f})"
            for name, runs in self.measures.items()
        ]
        verdicts = [
            f"  {'yes' if held else 'no':<3}  {claim}" for claim, held in self.claims.items()
        ]
        n_runs = len(next(iter(self.measures.values())))
        return "\n".join([f"{self.title}: median and range of {n_runs} runs", *figures, *verdicts])


# For each claim: whether it held, and the measures on which it rests.
_Claim = tuple[bool | np.bool_, list[str]]
_Claims = dict[str, _Claim]


def _outcome(title: str, measures: dict[str, Array], claims: _Claims) -> Outcome:
    held = {claim: bool(verdict) for claim, (verdict, _) in claims.items()}
    return Outcome(title, measures, held, {claim: names for claim, (_, names) in claims.items()})


def _rising(measures: dict[str, Array], *names: str) -> _Claim:
    """The claim that the medians of these measures rise, in this order."""
    return bool(np.all(np.diff([np.median(measures[name]) for name in names]) > 0)), list(names)


def _repeat(
    run: Callable[[np.random.Generator], dict[str, float]], n_runs: int, seed: int
) -> dict[str, Array]:
    check_number("n_runs", n_runs, at_least=1, whole=True)
    runs = [run(rng) for rng in np.random.default_rng(seed).spawn(n_runs)]
    return {name: np.array([each[name] for each in runs]) for name in runs[0]}


def _nine_in_ten(wins: Array) -> bool:
    return bool(wins.mean() >= 0.9)


def line_filter(n_runs: int = 10, n_images: int = 2000, seed: int = 0) -> Outcome:
    """Does a non-linear filter code images of straight lines better than whitening does?

    The baseline is ZCA followed by the normal distribution function. The control is Gaussian images
    with the same covariance, on which there is nothing to gain.
    """

    def run(rng: np.random.Generator) -> dict[str, float]:
        train, test = np.split(line_images(2 * n_images, random_state=rng), 2)
        zca = Whitening().fit(train)
        gaussian, gaussian_test = np.split(zca.sample(2 * n_images, rng), 2)
        baseline, control_baseline = zca.score(test), Whitening().fit(gaussian).score(gaussian_test)
        found = _describe_code("ZCA", ndtr(zca.transform(test)), zca.mixing_)
        for method in ("moments", "entropy"):
            model = SquashingFilter(method, tol=1e-3, random_state=rng).fit(train)
            found[f"{method}: gain, nats"] = model.score(test) - baseline
            found |= _describe_code(method, model.transform(test), model.mixing_)
            control = model.fit(gaussian).score(gaussian_test)
            found[f"{method}: gain on the control, nats"] = control - control_baseline
        return found

    got = _repeat(run, n_runs, seed)
    claims: _Claims = {}
    for method in ("moments", "entropy"):
        gain, control = f"{method}: gain, nats", f"{method}: gain on the control, nats"
        moments = [f"{name}: collinear third moment" for name in (method, "ZCA")]
        fall, found = got[moments[0]] / got[moments[1]], f"{method}: share of lines found"
        claims |= {
            f"{method}: beats ZCA in 9 runs of 10": (_nine_in_ten(got[gain] > 0), [gain]),
            f"{method}: collinear third moments fall by half": (np.median(fall) <= 0.5, moments),
            f"{method}: most lines become features": (np.median(got[found]) > 0.5, [found]),
            f"{method}: the control gains nothing": (np.median(got[control]) <= 0, [control]),
        }
    return _outcome("A non-linear filter for straight lines", got, claims)


def _describe_code(name: str, outputs: Array, features: Array) -> dict[str, float]:
    standard = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    # Any rotation would scatter the collinear moments, so all triples are measured as well.
    triples = [
        np.triu((standard[:, i + 1 :].T * standard[:, i]) @ standard[:, i + 1 :], 1) / len(standard)
        for i in range(standard.shape[1] - 2)
    ]
    total = sum(np.sum(moments**2) for moments in triples)
    return {
        f"{name}: collinear third moment": _collinear_moment(standard, features),
        f"{name}: third moment of any triple": math.sqrt(total / math.comb(standard.shape[1], 3)),
        f"{name}: share of lines found": _lines_found(features),
    }


def _collinear_moment(outputs: Array, features: Array) -> float:
    """The root mean square third moment of three standardised outputs that are adjacent in a line.

    Outputs are first matched one to one with the pixels on which their features are strongest.
    """
    sheet = outputs.T[linear_sum_assignment(-np.abs(features))[1]].reshape(8, 8, -1)
    first, middle, last, every = slice(0, 6), slice(1, 7), slice(2, 8), slice(None)
    triples = [
        sheet[every, first] * sheet[every, middle] * sheet[every, last],
        sheet[first, every] * sheet[middle, every] * sheet[last, every],
        sheet[first, first] * sheet[middle, middle] * sheet[last, last],
        sheet[first, last] * sheet[middle, middle] * sheet[last, first],
    ]
    moments = np.concatenate([triple.mean(axis=-1).ravel() for triple in triples])
    return float(np.sqrt(np.mean(moments**2)))


def _lines_found(features: Array) -> float:
    """The share of the lines with which some feature correlates above 0.8."""
    lines = straight_lines()
    likeness = np.corrcoef(lines, features.T)[: len(lines), len(lines) :]
    return float(np.mean(np.abs(likeness).max(axis=1) > 0.8))


def _layer_wirings() -> list[Wiring]:
    """Sheets of 12 x 12, 6 x 6 and 4 x 4 units over 16 x 16 pixels. Each unit sees 4 x 4."""
    return [patch_wiring((16, 16), block=3), patch_wiring((12, 12)), patch_wiring((6, 6), stride=2)]


def _network(rule: str, n_units: int | None = None, wiring: Wiring | None = None) -> EntropyNetwork:
    return EntropyNetwork(n_units, rule, wiring=wiring, noise=_NOISE, n_epochs=5)


def _layered(rule: str, rng: np.random.Generator) -> Stack:
    return Stack([_network(rule, wiring=wiring) for wiring in _layer_wirings()], random_state=rng)


def _read_out(outputs: Array, targets: Array) -> Array:
    """Least-squares predictions for the second half of the rows, learnt from the first."""
    design = np.column_stack([outputs, np.ones(len(outputs))])
    (train, test), known = np.split(design, 2), np.split(targets, 2)[0]
    ridge = 1e-3 * np.eye(design.shape[1])
    return test @ np.linalg.solve(train.T @ train + ridge, train.T @ known)


def _shape_accuracy(outputs: Array, labels: Array) -> float:
    guesses = _read_out(outputs, np.eye(len(SHAPES))[labels]).argmax(axis=1)
    return float(np.mean(guesses == np.split(labels, 2)[1]))


def _duplicate_pairs(outputs: Array) -> int:
    varying = outputs[:, outputs.std(axis=0) > 1e-9]
    return int(np.triu(np.atleast_2d(np.corrcoef(varying.T)) > 0.9, 1).sum())


def stacked_layers(
    n_runs: int = 3, n_images: int = 2000, seed: int = 0, rule: str = "across-units"
) -> Outcome:
    """Do three layers with small receptive fields improve on full connectivity?

    The baselines are fully connected layers of as many units, and the same wiring untrained. The
    control shuffles the pixels, so that a patch no longer holds neighbours.
    """

    def run(rng: np.random.Generator) -> dict[str, float]:
        images, labels = shape_images(2 * n_images, random_state=rng)
        full = [_network(rule, len(wiring.groups)) for wiring in _layer_wirings()]
        contenders = {
            "local": (_layered(rule, rng), images),
            "full": (Stack(full, random_state=rng), images),
            "untrained": (_layered("untrained", rng), images),
            "shuffled": (_layered(rule, rng), images[:, rng.permutation(256)]),
        }
        found: dict[str, float] = {}
        for name, (stack, shown) in contenders.items():
            layers = stack.fit(shown[:n_images]).activations(shown)
            held_out = [outputs[n_images:] for outputs in layers]
            top = pattern_information(held_out[-1][:500], _NOISE, n_samples=2000, random_state=rng)
            found[f"{name}: duplicate pairs"] = sum(map(_duplicate_pairs, held_out))
            found[f"{name}: top layer's information, bits"] = top.value / np.log(2)
            for depth in (1, 2, 3) if name == "local" else (3,):
                outputs, fresh = layers[depth - 1], held_out[depth - 1]
                found[f"{name}: shape accuracy, layer {depth}"] = _shape_accuracy(outputs, labels)
                found[f"{name}: redundancy a unit, layer {depth}"] = (
                    redundancy(fresh) / fresh.shape[1]
                )
        return found

    got = _repeat(run, n_runs, seed)
    bits = {
        name: f"{name}: top layer's information, bits"
        for name in ("local", "full", "untrained", "shuffled")
    }
    claims: _Claims = {}
    for rival in ("full", "untrained"):
        claims[f"fewer duplicate pairs than the {rival} network"] = _rising(
            got, "local: duplicate pairs", f"{rival}: duplicate pairs"
        )
        claims[f"more information at the top than the {rival} network"] = _rising(
            got, bits[rival], bits["local"]
        )
    claims |= {
        "shape is read better with depth": _rising(
            got, *(f"local: shape accuracy, layer {depth}" for depth in (1, 2, 3))
        ),
        "redundancy falls with depth": _rising(
            got, *(f"local: redundancy a unit, layer {depth}" for depth in (3, 2, 1))
        ),
        "shuffling the pixels removes an advantage over the full network": _rising(
            got, bits["shuffled"], bits["full"], bits["local"]
        ),
    }
    return _outcome("Stacked layers with limited connectivity", got, claims)


def amorphous_network(
    n_runs: int = 10, n_images: int = 2000, seed: int = 0, rule: str = "across-units"
) -> Outcome:
    """Does a network without layers carry a global property, brightness, to its last units?

    It has the layered network's units, groups and fan-in. The control is its wiring, untrained.
    """
    wirings = _layer_wirings()
    sizes = [int(size) for wiring in wirings for size in np.bincount(wiring.groups)]
    n_last = len(wirings[-1].groups)

    def run(rng: np.random.Generator) -> dict[str, float]:
        images, labels = shape_images(2 * n_images, random_state=rng)
        brightness = rng.uniform(0, 0.5, len(images))
        images += brightness[:, None]
        wiring = amorphous_wiring(256, sizes, fan_in=16, random_state=rng)
        contenders = {
            "amorphous": _network(rule, wiring=wiring).set_params(random_state=rng),
            "layered": make_pipeline(
                *(_network(rule, wiring=w).set_params(random_state=rng) for w in wirings)
            ),
            "untrained": _network("untrained", wiring=wiring).set_params(random_state=rng),
        }
        found = {}
        for name, model in contenders.items():
            last = model.fit(images[:n_images]).transform(images)[:, -n_last:]
            errors = _read_out(last, brightness) - brightness[n_images:]
            found[f"{name}: brightness, R²"] = 1 - np.mean(errors**2) / brightness[n_images:].var()
            found[f"{name}: shape accuracy"] = _shape_accuracy(last, labels)
        return found

    got = _repeat(run, n_runs, seed)
    claims: _Claims = {}
    for rival in ("layered", "untrained"):
        fits = [f"{name}: brightness, R²" for name in ("amorphous", rival)]
        claim = f"brightness is read better than from the {rival} network in 9 runs of 10"
        claims[claim] = _nine_in_ten(got[fits[0]] > got[fits[1]]), fits
    shapes = [f"{name}: shape accuracy" for name in ("amorphous", "layered")]
    no_worse = np.median(got[shapes[0]] - got[shapes[1]]) >= 0
    claims["shape is read no worse than from the layered network"] = no_worse, shapes
    return _outcome("An amorphous network", got, claims)
