"""Pairs of variables whose mutual information is known.

`BEYOND_NORMAL` follows the definitions of Czyż, Grabowski, Vogt, Beerenwinkel and Marx, "Beyond
Normal: On the Evaluation of Mutual Information Estimators" (2023), as their package
`benchmark-mi` 0.1.3 lists them. `FURTHER` adds high information, mixed kinds and other shapes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import multivariate_t

from infomax.measures.patterns import pattern_information


class Task(NamedTuple):
    name: str
    nats: float
    draw: Callable  # (rows, generator) -> x, y

    def through(self, name, change_x, change_y=None):
        """The task after invertible changes of each side, which keep its information."""

        def draw(n, rng):
            x, y = self.draw(n, rng)
            return change_x(x), (change_y or change_x)(y)

        return Task(f"{name} {self.name}", self.nats, draw)


def normal(name, cross, within=0.0):
    """`cross` holds the correlations between the sides."""
    d = len(cross)
    side = within + (1 - within) * np.eye(d)
    root = np.linalg.cholesky(np.block([[side, cross], [cross.T, side]]))
    nats = np.linalg.slogdet(side)[1] - np.log(root.diagonal()).sum()

    def draw(n, rng):
        return np.hsplit(rng.standard_normal((n, 2 * d)) @ root.T, 2)

    return Task(f"{name} {d}+{d}", float(nats), draw)


def dense(d):
    return normal("dense", np.full((d, d), 0.5), 0.5)


def sparse(d):
    return normal("sparse", np.diag(0.8 * (np.arange(d) < 2)))


def paired(d, nats):
    return normal(f"{nats}-nat", np.sqrt(-np.expm1(-2 * nats / d)) * np.eye(d))


def student(d, dof):
    def draw(n, rng):
        spread = np.sqrt(dof / rng.chisquare(dof, (n, 1)))
        return np.hsplit(rng.standard_normal((n, 2 * d)) * spread, 2)

    side, both = (multivariate_t(shape=np.eye(k), df=dof).entropy() for k in (d, 2 * d))
    return Task(f"Student {d}+{d}, {dof} dof", float(2 * side - both), draw)


def additive(width):
    def draw(n, rng):
        x = rng.random((n, 1))
        return x, x + rng.uniform(-width, width, (n, 1))

    nats = 0.25 / width if width > 0.5 else width - np.log(2 * width)
    return Task(f"uniform noise {width}", float(nats), draw)


def labelled(places, noise):
    def draw(n, rng):
        label = rng.integers(len(places), size=n)
        centres = np.asarray(places, float).reshape(len(places), -1)[label]
        return centres + noise * rng.standard_normal(centres.shape), label.astype(str)

    name = f"{len(places)} labels in {np.size(places[0])} dimensions"
    return Task(name, pattern_information(places, noise).value, draw)


def clustered(d):
    """Both sides lie about the same one of 2d centres, which are too far apart to confuse."""
    centres = 6 * np.vstack([np.eye(d), -np.eye(d)])

    def draw(n, rng):
        return centres[rng.integers(2 * d, size=n)] + rng.standard_normal((2, n, d))

    return Task(f"{2 * d} clusters {d}+{d}", float(np.log(2 * d)), draw)


def uniform(task):
    return task.through("uniform", ndtr)


def half_cube(task):
    return task.through("half-cube", lambda x: x * np.sqrt(np.abs(x)))


def asinh(task):
    return task.through("asinh", np.arcsinh)


def spiral(task):
    def twist(x, first):
        plane = (x[:, first] + 1j * x[:, first + 1]) * np.exp(1j * np.square(x).mean(1))
        return np.c_[x[:, :first], plane.real, plane.imag, x[:, first + 2 :]]

    return task.through("spiral", lambda x: twist(x, 0), lambda y: twist(y, 1))


def two_modes(share, first, second):
    grid = np.linspace(-8, 12, 200_001)
    below = share * ndtr(grid - first) + (1 - share) * ndtr(grid - second)
    return lambda u: np.interp(u, below, grid)


def wiggle(*waves):
    return lambda x: x + sum(size * np.sin(rate * x + phase) for size, rate, phase in waves)


def swiss_roll(u):
    angle = 1.5 * np.pi * (1 + 2 * u)
    return np.c_[angle * np.cos(angle), angle * np.sin(angle)] / 21


BIVARIATE = normal("normal", np.array([[0.75]]))
SPARSE = [sparse(d) for d in (3, 5, 25)]
BEYOND_NORMAL = [
    BIVARIATE,
    uniform(BIVARIATE),
    additive(0.1),
    additive(0.75),
    uniform(BIVARIATE).through("bimodal", two_modes(0.3, 0, 5), two_modes(0.5, -1, 3)),
    BIVARIATE.through(
        "wiggly",
        wiggle((0.4, 1, 0), (0.2, 1.7, 1), (0.03, 3.3, -2.5)),
        wiggle((-0.4, 0.4, 0), (0.17, 1.3, 3.5), (0.02, 4.3, -2.5)),
    ),
    half_cube(BIVARIATE),
    student(1, 1),
    asinh(student(1, 1)),
    uniform(BIVARIATE).through("Swiss roll", swiss_roll, lambda y: y),
    *map(dense, (2, 3, 5, 25, 50)),
    sparse(2),
    *SPARSE,
    *(student(d, dof) for d, dof in [(2, 1), (2, 2), (3, 2), (3, 3), (5, 2), (5, 3)]),
    *map(uniform, SPARSE),
    *map(half_cube, SPARSE),
    *map(spiral, SPARSE),
    *(spiral(uniform(task)) for task in SPARSE),
    *(asinh(student(d, dof)) for d, dof in [(2, 1), (3, 2), (5, 2)]),
]
FURTHER = [
    paired(1, 6),
    paired(1, 9),
    paired(3, 6),
    paired(10, 10),
    half_cube(paired(3, 6)),
    uniform(paired(5, 8)),
    paired(5, 6).through("exp", np.exp),
    spiral(paired(3, 5)),
    additive(0.001),
    student(10, 1),
    paired(3, 0),
    half_cube(paired(25, 0)),
    labelled([1, 2, 5, 9], 0.4),
    labelled(np.eye(10)[:3], 0.5),
]
