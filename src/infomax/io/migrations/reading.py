"""The parts of a `ContextReader`. Format 1 held them uncompressed, and so they stay."""

import numpy as np

from infomax.io.migrations import Saved, migration


@migration(1, "NgramTrie")
def _count_children(trie: Saved) -> None:
    trie.fields["n_children"] = np.diff(trie.fields.pop("children"))


@migration(1, "ContextNetwork")
def _keep_every_row(network: Saved) -> None:
    n_rows = len(inputs := network.fields.pop("inputs"))
    network.fields |= {"n_rows": n_rows, "kept": np.arange(n_rows), "codes": inputs}
    network.fields |= {"scales": np.ones(n_rows, np.float32), "axes": None}


@migration(1, "Lookahead")
def _keep_the_table(lookahead: Saved) -> None:
    table, none = lookahead.fields.pop("log_fit"), np.zeros(0, int)
    rivals = np.array([0, table.shape[1]])
    lookahead.fields |= {"rivals": rivals, "cells": none, "counts": none, "table": table}
