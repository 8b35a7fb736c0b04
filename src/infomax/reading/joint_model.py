"""The parts of `ContextReader`'s model, fitted together and used together."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.alignment import align
from infomax.reading.graphones import number_graphones, write_out
from infomax.reading.lookahead import Lookahead, fit_lookahead
from infomax.reading.ngram import NgramTrie, fit_ngrams
from infomax.reading.reranker import ContextNetwork, fit_network, score_paths
from infomax.reading.search import matched_side, search
from infomax.reading.sequences import Guesses, pack, unpack

# A candidate's score blends its log-probabilities under the n-gram and the network. The weights
# were chosen on development words, so that a softmax of the scores is calibrated.
READING_WEIGHTS = 0.45, 0.5
# The network judges only sounds, so in spelling the n-gram alone must judge the letters.
SPELLING_WEIGHTS = 0.8, 0.2
# In nats: paths this far behind the best are dropped, when one answer is wanted and when more are.
MARGIN_FOR_ONE, MARGIN_FOR_MANY = 6.0, 20.0


@record
class JointModel:
    graphones: Array
    ngrams: NgramTrie
    network: ContextNetwork
    letter_lookahead: Lookahead
    phone_lookahead: Lookahead

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a model from a file must not lead them astray.
        n_graphones, network = len(self.graphones), self.network
        if not (
            _below(self.ngrams.last, n_graphones)
            and _below(self.graphones[:, 0], len(network.vowels))
            and self.graphones[-1, 0] == len(network.vowels) - 1
            and _below(network.sounds, len(network.outputs))
            and len(network.sounds) == n_graphones
            and not network.vowels[0]
            and network.inputs.size > 0
            and network.inputs.shape[1:] == network.outputs.shape[1:]
            and len(self.letter_lookahead.groups) == len(network.vowels)
            and all(
                ahead.groups.min() == 0
                and ahead.log_fit.shape == ((ahead.groups.max() + 1) ** 2, n_graphones)
                for ahead in (self.letter_lookahead, self.phone_lookahead)
            )
        ):
            raise ValueError("the reader's parts do not fit together")


def _below(indices: Array, size: int) -> bool:
    return 0 <= indices.min() <= indices.max() < size


def fit_joint_model(
    words: Sequence[str],
    sounds: Sequence[str],
    *,
    order: int,
    max_phones: int,
    n_passes: int | None,
    rng: np.random.Generator,
) -> JointModel:
    letters, phones = pack(words), pack(sounds)
    graphones, entries = number_graphones(letters, phones, align(letters, phones, max_phones))
    return JointModel(
        graphones,
        fit_ngrams(entries, order),
        fit_network(entries, graphones, n_passes, rng),
        fit_lookahead(entries, *matched_side(graphones, spelling=False)),
        fit_lookahead(entries, *matched_side(graphones, spelling=True)),
    )


def best_outputs(
    model: JointModel, inputs: Sequence[str], *, n: int, beam: int, spelling: bool
) -> list[Guesses]:
    """The `n` likeliest outputs of each input. Probabilities are shares of the candidates found."""
    paths, owners, joint = search(
        model.ngrams,
        model.graphones,
        model.phone_lookahead if spelling else model.letter_lookahead,
        pack(inputs),
        spelling=spelling,
        width=max(beam, 3 * n),
        margin=MARGIN_FOR_ONE if n == 1 else MARGIN_FOR_MANY,
    )
    of_ngrams, of_network = SPELLING_WEIGHTS if spelling else READING_WEIGHTS
    scores = of_ngrams * joint + of_network * score_paths(model.network, model.graphones, paths)
    best = np.full(len(inputs), -np.inf)
    np.maximum.at(best, owners, scores)
    chances = np.exp(scores - best[owners])
    chances /= np.bincount(owners, chances)[owners]

    # Paths that differ only in their alignment are one answer.
    outputs = unpack(write_out(paths, matched_side(model.graphones, not spelling)[0]))
    merged: list[dict[str, float]] = [{} for _ in inputs]
    for owner, output, chance in zip(owners.tolist(), outputs, chances.tolist(), strict=True):
        if output:
            merged[owner][output] = merged[owner].get(output, 0.0) + chance
    return [sorted(found.items(), key=itemgetter(1), reverse=True)[:n] for found in merged]
