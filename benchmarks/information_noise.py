"""Independent pairs and further known answers, for checking standard errors and p-values.

Of these kinds, only the six clusters, the bursts and the confused labels had a part in tuning.
"""

import numpy as np
from information_tasks import Task, clustered, labelled, normal, student
from scipy import ndimage, signal, stats
from scipy.special import entr, logsumexp


def filtered(rng, n, poles, zeros=(1,), columns=()):
    """Gaussian noise through a linear filter, in its steady state."""
    return signal.lfilter(zeros, poles, rng.standard_normal((n + 1000, *columns)), axis=0)[1000:]


def twice(draw):
    return lambda n, rng: (draw(n, rng), draw(n, rng))


def pink(n, rng):
    spectrum = np.fft.rfft(rng.standard_normal(4 * n))
    return np.fft.irfft(spectrum / np.sqrt(1 + np.arange(len(spectrum))))[:n]


def sticky_labels(n, rng):
    lengths = rng.integers(3, 12, n)
    return rng.choice(list("abcdefg"), n).repeat(lengths)[:n]


INDEPENDENT = {
    "sparse counts, 12 sorted stimuli": lambda n, rng: (
        rng.negative_binomial(1, 0.75, (n, 6)),
        np.arange(n) * 12 // n,
    ),
    "spikes of 4 + 4 neurons": twice(lambda n, rng: rng.random((n, 4)) < 0.08),
    "survey items": twice(lambda n, rng: 1 + rng.binomial(6, 0.8, n)),
    "scores and 25 skewed labels": lambda n, rng: (
        rng.binomial(10, 0.3, (n, 2)),
        np.minimum(rng.geometric(0.2, n), 25).astype(str),
    ),
    "rare labels": twice(lambda n, rng: rng.geometric(0.02, n).astype(str)),
    "Pareto tails, 2 + 2": twice(lambda n, rng: rng.pareto(0.8, (n, 2))),
    "heaped prices": twice(lambda n, rng: rng.lognormal(4, 1, n).round(-1)),
    "censored at a limit": twice(lambda n, rng: np.minimum(rng.weibull(1.5, n), 1)),
    "ARMA series": twice(lambda n, rng: filtered(rng, n, [1, -0.95], [1, -0.4])),
    "smoothed noise": twice(lambda n, rng: ndimage.gaussian_filter1d(rng.standard_normal(n), 4)),
    "pink noise": twice(pink),
    "bursting spike counts": twice(lambda n, rng: rng.poisson(np.exp(filtered(rng, n, [3, -2.8])))),
    "sticky labels": twice(sticky_labels),
    "2 + 2 slow channels": twice(lambda n, rng: filtered(rng, n, [1, -0.93], columns=[2])),
}


def tabled(name, table, as_text=False):
    table = table / table.sum()
    nats = entr(table.sum(0)).sum() + entr(table.sum(1)).sum() - entr(table).sum()

    def draw(n, rng):
        sides = np.divmod(rng.choice(table.size, n, p=table.ravel()), table.shape[1])
        return [side.astype(str) if as_text else side for side in sides]

    return Task(name, float(nats), draw)


def clayton(theta):
    def draw(n, rng):
        return (1 + rng.exponential(size=(2, n)) / rng.gamma(1 / theta, size=n)) ** (-1 / theta)

    u, v = draw(10**6, np.random.default_rng(0))
    log_density = np.log1p(theta) - (1 + theta) * np.log(u * v)
    log_density -= (2 + 1 / theta) * np.log(u**-theta + v**-theta - 1)
    return Task("Clayton copula", float(log_density.mean()), draw)


def population(neurons, peak, stimuli=8, floor=0.5):
    """Poisson neurons with bell-shaped tuning. The trials are sorted by stimulus."""
    angles = np.arange(stimuli)[:, None] / stimuli - (np.arange(neurons) + 0.4) / neurons
    rates = floor + peak * np.exp(1.5 * (np.cos(2 * np.pi * angles) - 1))

    def draw(n, rng):
        stimulus = np.arange(n) * stimuli // n
        return rng.poisson(rates[stimulus]), stimulus

    counts, stimulus = draw(200_000, np.random.default_rng(0))
    likelihoods = counts @ np.log(rates).T - rates.sum(1)
    own = likelihoods[np.arange(len(counts)), stimulus] - logsumexp(likelihoods, axis=1)
    return Task(f"{neurons} neurons", float(own.mean() + np.log(stimuli)), draw)


def shared_series(correlation):
    def draw(n, rng):
        x, noise = filtered(rng, n, [1, -1.2, 0.3], columns=[2]).T
        return x, correlation * x + np.sqrt(1 - correlation**2) * noise

    return Task("correlated series", float(-np.log1p(-(correlation**2)) / 2), draw)


def uneven_clusters():
    shares, centres = (
        np.array([0.5, 0.25, 0.15, 0.1]),
        12 * np.array([[0, 0], [1, 0], [0, 1], [2, 2]]),
    )

    def draw(n, rng):
        return centres[rng.choice(4, n, p=shares)] + rng.laplace(0, 0.7, (2, n, 2))

    return Task("4 uneven clusters 2+2", float(entr(shares).sum()), draw)


def confounded(task):
    def draw(n, rng):
        (x, y), z = task.draw(n, rng), rng.uniform(-2, 2, (n, 2))
        return x + np.exp(z[:, :1]), y + np.abs(z).sum(1, keepdims=True), z

    return Task(f"{task.name}, given 2 causes", task.nats, draw)


_COUNTS = np.arange(25)
DEPENDENT = [
    clayton(2),
    normal("normal", np.array([[0.35]])).through("log", np.exp),
    tabled(
        "thinned counts",
        stats.poisson(5).pmf(_COUNTS) * stats.binom(_COUNTS, 0.5).pmf(_COUNTS[:, None]),
    ),
    tabled("12 confused labels", np.eye(12) * 20 + np.eye(12, k=1) * 6 + 1, as_text=True),
    labelled([[0, 0], [2, 0], [0, 2], [2, 2], [1, 1]], 0.8),
    population(5, 4, stimuli=6),
    shared_series(0.7),
    normal("normal", np.diag([0.6, 0.5, 0.4, 0])).through("cubed", lambda x: x**3),
    student(4, 3),
    clustered(3),
    uneven_clusters(),
    confounded(normal("normal", np.array([[0.6]]))),
]
