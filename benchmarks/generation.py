"""Synthetic rows beside sequential CART's and, with --argn, TabularARGN's (`mostlyai-engine`).

python benchmarks/generation.py [--argn] [unseen | everyday | published | TABLE ...]
"""

import argparse
import copy
import warnings

from harness import print_table, timed

import numpy as np  # isort: skip
import polars as pl
from judges import closeness, detection_auc, sequential_cart, share_of_copies
from real_data import PUBLISHED, chosen_groups, mixed
from scipy import stats

from infomax import MaxEntFilter


def fit_ours(train):
    model = MaxEntFilter(n_jobs=1, random_state=0).fit(train)
    return lambda n: model.sample(n, random_state=0)


def fit_ours_whole(train):
    """With the predictors, which samples do not need, but which a copy or a model file gets."""
    model = copy.deepcopy(MaxEntFilter(n_jobs=1, random_state=0).fit(train))
    return lambda n: model.sample(n, random_state=0)


def fit_cart(train):
    return lambda n: sequential_cart(train, n)


def fit_argn(train):
    import torch
    from mostlyai.engine import TabularARGN

    torch.set_num_threads(1)
    model = TabularARGN(random_state=0, verbose=0).fit(train.to_pandas())
    return lambda n: pl.from_pandas(model.sample(n)).cast(dict(train.schema), strict=False)


def compare(name, generators):
    train, held = mixed(name)
    # Identifiers and free text are no part of the contest.
    modelled = MaxEntFilter(trees=False, effort=0.05).fit(train).get_feature_names_out()
    train, held = train[list(modelled)], held[list(modelled)]
    real = train if name in PUBLISHED else held  # As the publications have it.
    for label, fit in generators.items():
        generate, fitting = timed(lambda fit=fit: fit(train))
        rows, generating = timed(lambda generate=generate: generate(len(train)))
        auc = detection_auc(real, rows.head(len(real)))
        yield {
            "table": name,
            "generator": label,
            "AUC": auc,
            "score": min(2 - 2 * auc, 1.0),
            "closeness": closeness(train, held, rows),
            "copies": share_of_copies(train, rows),
            "copies among held-out rows": share_of_copies(train, held),
            "seconds": fitting + generating,
            "µs a generated row": 1e6 * generating / len(train),
        }


def summary(rows):
    for (label,), own in pl.DataFrame(rows).group_by("generator", maintain_order=True):
        means = {name: np.mean(own[name].to_numpy()) for name in own.columns[2:-2]}
        yield {"generator": label, **means, **{c: stats.gmean(own[c]) for c in own.columns[-2:]}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--argn", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    generators = {"ours": fit_ours, "ours, whole": fit_ours_whole, "CART": fit_cart}
    generators |= {"ARGN": fit_argn} if options.argn else {}
    fit_ours_whole(mixed("loans")[0].head(500))(10)  # Loads the kernels.
    for names in chosen_groups(options.names):
        print_table(rows := [row for name in names for row in compare(name, generators)])
        print_table(list(summary(rows)))
