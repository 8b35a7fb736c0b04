"""Smith 1995, ch. 5: maximum-entropy filters for images."""

import itertools
import warnings
from typing import Any

import numpy as np
from scipy.fft import dstn
from scipy.stats import kurtosis
from sklearn.datasets import load_sample_images

from infomax import InfomaxICA, LocalWhitening, Whitening
from infomax.core.aliases import Array
from infomax.filters.local import grid_positions, pixel_covariance, wiring_cost
from infomax.io.images import sample_patches
from infomax.papers.results import Check, Result, near, numerals
from infomax.plot.filters import linear_filters
from infomax.plot.networks import weights
from infomax.plot.papers import Curves, Series, curves, image_sheet

_RETINA = (12, 12)
_PATCH = 8
# The thesis gives no width for the exponential kernel, but calls it "as figure 1a".
_KERNELS = (("gaussian", 0.5), ("gaussian", 1), ("gaussian", 2), ("exponential", 0.5))


def _whitening_error(model: Any, covariance: Array) -> float:
    outputs = model.components_ @ covariance @ model.components_.T
    return float(np.abs(outputs - np.eye(len(outputs))).max())


def filter_banks(_: np.random.Generator) -> Result:
    checks, figures, spans, purities = [], {}, [], []
    for kernel, width in _KERNELS:
        covariance = pixel_covariance(_RETINA, width, kernel)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*condition number")  # The page gives the error.
            model = Whitening("pca").fit_covariance(covariance)
        name, error = f"{kernel.capitalize()}, width {width:g}", _whitening_error(model, covariance)
        lengths = np.linalg.norm(model.components_, axis=1)
        spans.append(lengths.max() / lengths.min())
        power = dstn(model.components_.reshape(-1, *_RETINA), 1, axes=(1, 2)).reshape(144, -1) ** 2
        purities.append(np.median(np.sort(power)[:, -2:].sum(axis=1) / power.sum(axis=1)))
        checks.append(
            Check(
                f"{name}: outputs",
                "144, uncorrelated and of equal variance",
                f"{len(lengths)}, to {error:.0e}",
                len(lengths) == 144 and error < 1e-4,
            )
        )
        figures[f"{name}."] = weights(model, _RETINA)
        figures[f"{name}, contrast-enhanced."] = linear_filters(model, _RETINA)
    for figure in figures.values():
        figure.set_figwidth(6.9)  # Weights of five digits need room beside the colour bar.
    checks.append(
        Check(
            "As the Gaussian widens",
            "more filters are faint",
            "strongest over faintest: " + numerals(spans[:3], 2),
            spans[0] < spans[1] < spans[2],
        )
    )
    checks.append(
        Check(
            "Median share of a filter's power in its two strongest sine waves",
            "many filters take Fourier transforms",
            numerals(purities, 2),
            min(purities) > 0.5,
        )
    )
    return Result(
        "For Gaussian images, the code of greatest entropy is white. These are the 144 filters "
        "that whiten 12 × 12 pixels whose correlation falls with distance in four ways. They look "
        "like Fourier components. Smooth patterns need little gain, so their filters are faint "
        "until each is scaled by its own peak. Many come in pairs that any rotation may mix, so "
        "single tiles need not match the thesis's.",
        checks,
        figures,
    )


def _centre_and_surround(components: Array, side: int) -> tuple[Array, Array]:
    """Each filter's weight on its own pixel, and on the four beside it relative to that."""
    places = grid_positions((side, side))
    beside = np.abs(places[:, None] - places).sum(axis=2) == 1
    centres = np.diag(components)
    return centres, (components * beside).sum(axis=1) / beside.sum(axis=1) / centres


def _centre_surround_check(what: str, model: Any, side: int, published: bool = True) -> Check:
    centres, surround = _centre_and_surround(model.components_, side)
    count = np.sum((np.abs(centres) == np.abs(model.components_).max(axis=1)) & (surround < 0))
    return Check(
        what,
        "centre-surround, with a centre of one pixel",
        f"{count} of {side**2}; neighbours weigh {surround.mean():.2f} of the centre",
        count == side**2,
        published=published,
    )


def localised(_: np.random.Generator) -> Result:
    shape, covariance = (4, 4), pixel_covariance((4, 4))
    local, plain = (LocalWhitening(shape, exponent=e).fit_covariance(covariance) for e in (2, 1))
    start = wiring_cost(
        Whitening("pca").fit_covariance(covariance).components_, grid_positions(shape)
    )
    large = LocalWhitening(_RETINA).fit_covariance(pixel_covariance(_RETINA))
    error = _whitening_error(local, covariance)
    return Result(
        "Any rotation of white outputs is still white, so the thesis picks the one with the "
        "cheapest wiring: squared weight times a cost for length. Centre-surround cells appear. "
        "It could afford only 4 × 4 pixels, and the full 12 × 12 is shown beside that.",
        [
            near("Least cost, with length squared", 0.241, local.wiring_cost_, 0.0005, digits=4),
            near(
                "Least cost, with plain length as the text has it",
                0.241,
                plain.wiring_cost_,
                0.0005,
                "The text and its figure disagree. The figure needs the squared length, as above.",
                digits=4,
            ),
            near(
                "Cost before localising",
                1.61,
                start,
                0.005,
                "This depends on which eigenvector is put on which pixel, which is arbitrary and "
                "not stated. Ours are in order of variance.",
            ),
            Check("The outputs", "stay white", f"to {error:.0e}", error < 1e-9),
            _centre_surround_check("The filters", local, 4),
        ],
        {
            "4 × 4 pixels, with a Gaussian correlation of width 1.": weights(local, shape),
            "12 × 12 pixels.": weights(large, _RETINA),
        },
    )


def _descend(start: Array, costs: Array, angles: Array, n_steps: int) -> tuple[Array, list[float]]:
    """The thesis's own method: gradient descent on the angles of one rotation in every plane."""
    planes, history = [list(pair) for pair in itertools.combinations(range(len(start)), 2)], []
    velocity = np.zeros(len(angles))
    for _ in range(n_steps):
        cos, sin = np.cos(angles), np.sin(angles)
        turns, filters = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1), start.copy()
        for plane, turn in zip(planes, turns, strict=True):
            filters[plane] = turn @ filters[plane]
        history.append(float(np.sum(costs * filters**2)))
        # Undoing the rotations one by one gives every angle's slope in a single pass.
        both, slopes = np.stack([filters, 2 * costs * filters], axis=1), []
        for plane, turn in zip(planes[::-1], turns[::-1], strict=True):
            (first, pull), (second, push) = pair = both[plane]
            slopes.append(pull @ second - push @ first)
            both[plane] = (turn.T @ pair.reshape(2, -1)).reshape(pair.shape)
        velocity = 0.98 * velocity - 0.4 * np.array(slopes[::-1])
        angles = angles + velocity
    return filters, history


def rotations(rng: np.random.Generator) -> Result:
    shape, covariance, places = (4, 4), pixel_covariance((4, 4)), grid_positions((4, 4))
    start = Whitening("pca").fit_covariance(covariance).components_
    costs = np.sum((places[:, None] - places) ** 2, axis=2) / len(places) ** 2
    filters, history = _descend(start, costs, rng.normal(0, 0.01, 120), 800)
    best = LocalWhitening(shape).fit_covariance(covariance).wiring_cost_
    steps = range(1, len(history) + 1)
    lines: Series = {
        "Descent": (steps, history),
        "LocalWhitening": (steps, np.full(len(steps), best)),
    }
    return Result(
        "The thesis finds its localised filter by writing the rotation as a product of 120 "
        "rotations in planes, and descending on their angles from the principal components. This "
        "is that method, with momentum added, beside the faster one that LocalWhitening uses.",
        [
            near(
                f"Cost after {len(history)} steps",
                0.241,
                history[-1],
                0.002,
                "The descent can stall, and the thesis gives neither its rate nor its length.",
                digits=4,
            )
        ],
        {
            "The cost of the wiring.": curves(Curves("", "Steps", "Cost", lines, log="x")),
            "The filters that the descent ends at.": weights(filters, shape),
        },
    )


def rejected_filters(_: np.random.Generator) -> Result:
    shape, covariance = (6, 6), pixel_covariance((6, 6))
    cholesky, tiled = Whitening("cholesky").fit_covariance(covariance), np.zeros((36, 36))
    tiles = grid_positions(shape) // 3 @ [2, 1]
    for tile in range(4):
        inside = np.ix_(tiles == tile, tiles == tile)
        tiled[inside] = Whitening("pca").fit_covariance(covariance[inside]).components_
    left = np.abs(tiled @ covariance @ tiled.T - np.eye(36))
    same_tile, error = tiles[:, None] == tiles, _whitening_error(cholesky, covariance)
    return Result(
        "The thesis describes two more filters and sets them aside. Cholesky's is white, but each "
        "output sees only the pixels before its own. Whitening each small square alone is local, "
        "but leaves the redundancy between squares. Both are shown on 6 × 6 pixels.",
        [
            Check(
                "Cholesky's filter",
                "is white, and its nth output sees the first n pixels",
                f"white to {error:.0e}; {np.count_nonzero(np.triu(cholesky.components_, 1))} "
                "weights on later pixels",
                error < 1e-9 and not np.triu(cholesky.components_, 1).any(),
            ),
            Check(
                "Squares of 3 × 3: the largest correlation",
                "is zero within a square, but not between them",
                f"{left[same_tile].max():.0e} and {left[~same_tile].max():.2f}",
                left[same_tile].max() < 1e-9 and left[~same_tile].max() > 0.1,
            ),
        ],
        {
            "Cholesky's filter.": weights(cholesky, shape),
            "A filter for each square.": weights(tiled, shape),
        },
    )


def _orientation(filters: Array) -> float:
    """The median share of a filter's power that lies in one direction, from 0 to 1."""
    power = np.abs(np.fft.fft2(filters.reshape(-1, _PATCH, _PATCH), (32, 32))) ** 2
    waves = np.add.outer(1j * np.fft.fftfreq(32), np.fft.fftfreq(32))
    # Only within this disc does a square grid favour no direction.
    inside = (waves != 0) & (np.abs(waves) < 0.5)
    power, turns = power[:, inside], np.exp(2j * np.angle(waves[inside]))
    return float(np.median(np.abs(power @ turns) / power.sum(axis=1)))


def photographs(rng: np.random.Generator) -> Result:
    # Halving the size averages away the grain of JPEG compression.
    greys = [photo[:426].mean(axis=2) / 255 for photo in load_sample_images().images]
    images = [grey.reshape(213, 2, 320, 2).mean(axis=(1, 3)) for grey in greys]
    patches, shape = sample_patches(images, _PATCH, 40_000, rng), (_PATCH, _PATCH)
    patches, others = np.split(rng.permutation(patches), 2)
    fourier, local = Whitening("pca").fit(patches), LocalWhitening(shape).fit(patches)
    ica = InfomaxICA(extended=False, tol=1e-3, reject_spikes=False, random_state=rng).fit(patches)
    turned = [_orientation(model.components_) for model in (ica, local)]
    peaked = [np.mean(kurtosis(model.transform(others))) for model in (ica, local)]
    return Result(
        "The thesis assumed its correlations. Here they come from 20,000 patches of two "
        "photographs by danielbuechele (CC BY 2.0), which come with scikit-learn. Whitening gives "
        "the same two families as before. The thesis expected that statistics beyond correlation "
        "would give filters for lines at various angles, and InfomaxICA puts that to the test.",
        [
            _centre_surround_check("Localised filters", local, _PATCH, published=False),
            Check(
                "Orientation, from 0 to 1, of ICA's filters and the localised ones",
                "ICA's are over twice as oriented",
                numerals(turned, 2),
                turned[0] > 2 * turned[1],
                published=False,
            ),
            Check(
                "Kurtosis of their outputs on other patches",
                "ICA's are sparser",
                numerals(peaked),
                peaked[0] > peaked[1],
                published=False,
            ),
        ],
        {
            "Some of the patches.": image_sheet(patches[: _PATCH**2], shape),
            "Whitening by principal components.": linear_filters(fourier, shape),
            "Whitening with the shortest wiring.": linear_filters(local, shape),
            "Independent components.": linear_filters(ica, shape),
        },
    )
