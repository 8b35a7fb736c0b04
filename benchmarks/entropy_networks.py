"""The entropy-raising rules on the ten digits, and the three open problems.

Run: python benchmarks/entropy_networks.py
"""

from harness import print_table, timed  # isort: skip

from functools import partial

import numpy as np

from infomax import EntropyNetwork
from infomax.papers.open_problems import amorphous_network, line_filter, stacked_layers
from infomax.papers.stimuli import digits

RULES = ("bound", "pairs", "across-patterns", "across-units", "untrained")


def bits_by_rule(n_units, noise, n_seeds=20):
    row = {"units": n_units, "noise": noise}
    for rule in RULES:
        networks = [
            EntropyNetwork(n_units, rule, noise=noise, random_state=s) for s in range(n_seeds)
        ]
        bits = np.array([n.fit(digits()).information(digits()).value for n in networks]) / np.log(2)
        row[rule] = f"{np.median(bits):.2f} ({bits.min():.2f} to {bits.max():.2f})"
    return row


def published_failure(n_seeds=30):
    networks = [EntropyNetwork(20, "across-units", random_state=seed) for seed in range(n_seeds)]
    left_out = np.array([n.fit_transform(digits()).max(axis=1) < 0.5 for n in networks]).sum(axis=0)
    return {"digit": f"runs of {n_seeds} with no unit"} | dict(
        zip("0123456789", left_out, strict=True)
    )


if __name__ == "__main__":
    print_table([bits_by_rule(*case) for case in ((4, 0.2), (1, 0.03), (20, 0.5))])
    print_table([published_failure()])
    experiments = [line_filter, stacked_layers, amorphous_network]
    experiments += [partial(run, rule="bound") for run in (stacked_layers, amorphous_network)]
    for experiment in experiments:
        outcome, seconds = timed(experiment)
        print(getattr(experiment, "keywords", ""), outcome, f"\n  {seconds:.1f} CPU seconds\n")
