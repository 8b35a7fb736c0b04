"""Smith's (1995, ch. 3) table of common chunks, each paired with one chunk of the other side.

Reading and spelling are the same work with the sides swapped, so here there are only sources and
targets, both encoded as strings.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.sequences import EDGE, starts_of
from infomax.rows.blocks import spans

N_RIVALS = 5


@record
class ChunkTable:
    """Chunks in the order in which they claim symbols: longest first, then commonest."""

    outputs: dict[str, str]
    # The best-scoring targets of each chunk, as indices into `targets`, padded with -1.
    targets: list[str]
    rivals: Array
    scores: Array
    boundaries: bool
    force_split: bool

    @functools.cached_property
    def ranks(self) -> dict[str, int]:
        return {chunk: rank for rank, chunk in enumerate(self.outputs)}

    @functools.cached_property
    def _longest(self) -> int:
        return max(map(len, self.outputs), default=0)

    def split(self, source: str) -> list[str]:
        """The chunks that cover a source, from the left; none if some symbol is left over."""
        text = f"{EDGE}{source}{EDGE}" if self.boundaries else source
        ranks = self.ranks
        matches = sorted(
            (ranks[chunk], start, chunk)
            for length in range(1, self._longest + 1)
            for start in range(len(text) - length + 1)
            if (chunk := text[start : start + length]) in ranks
        )
        taken, claims = 0, {}
        for _, start, chunk in matches:
            places = ((1 << len(chunk)) - 1) << start
            if not (taken & places or (self.force_split and source in chunk)):
                taken |= places
                claims[start] = chunk
        chunks = [claims[start] for start in sorted(claims)]
        return chunks if "".join(chunks).strip(EDGE) == source else []

    def convert(self, source: str) -> str:
        return "".join(self.outputs[chunk] for chunk in self.split(source))


class Features:
    """Every chunk of a side up to a length, and which entries contain it."""

    def __init__(self, texts: Sequence[str], max_length: int) -> None:
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))
        rows = [
            {
                numbers[text[start : start + length]]
                for length in range(1, min(max_length, len(text)) + 1)
                for start in range(len(text) - length + 1)
            }
            for text in texts
        ]
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        starts = starts_of(np.array(list(map(len, rows))))
        self.chunks = list(numbers)
        self.presence = sparse.csr_array((np.ones_like(columns), columns, starts)).tocsc()
        self.counts = np.bincount(columns)
        self.lengths = np.array(list(map(len, self.chunks)))

    def commonest(self, n_features: int | None) -> Array:
        """That many of each length, longest first. Ties go to the chunk that was met first."""
        order = np.lexsort((-self.counts, -self.lengths))
        order = order[[self.chunks[index] != EDGE for index in order]]
        lengths = -self.lengths[order]
        place = np.arange(len(order)) - np.searchsorted(lengths, lengths)
        return order if n_features is None else order[place < n_features]


# A score, and a preference among equal scores, from the entries that have both chunks, the
# source and the target; the target's length; and the number of entries.
Scoring = Callable[[Array, Array, Array, Array, int], tuple[Array, Array]]


def _count(both: Array, _: Array, __: Array, length: Array, n: int) -> tuple[Array, Array]:
    return both * length, -length


def _information(
    both: Array, source: Array, target: Array, length: Array, n: int
) -> tuple[Array, Array]:
    cells = (both, source - both, target - both, n - source - target + both)
    margins = (source, n - source, target, n - target)
    total = sum(xlogy(cell, cell) for cell in cells) - sum(xlogy(part, part) for part in margins)
    # Rounding lets equal tables of counts tie, in whatever order their terms were added.
    return np.round(total / n + np.log(n), 12), length


SCORINGS: dict[str, Scoring] = {"count": _count, "mutual_information": _information}


def rank_targets(
    sources: Features, kept: Array, targets: Features, candidates: Array, scoring: Scoring
) -> tuple[Array, Array]:
    """For each kept source chunk, the best candidates that share an entry with it, and scores."""
    has_target = targets.presence[:, candidates].tocsr()
    rivals, scores = np.full((len(kept), N_RIVALS), -1), np.zeros((len(kept), N_RIVALS))
    for span in spans(len(kept), 256):
        shared = sparse.coo_array(sources.presence[:, kept[span]].T @ has_target)
        row, target = shared.row + span.start, candidates[shared.col]
        score, preference = scoring(
            shared.data,
            sources.counts[kept[row]],
            targets.counts[target],
            targets.lengths[target],
            has_target.shape[0],
        )
        order = np.lexsort((target, -targets.counts[target], -preference, -score, row))
        place = np.arange(len(order)) - np.searchsorted(row[order], row[order])
        best, place = order[place < N_RIVALS], place[place < N_RIVALS]
        rivals[row[best], place], scores[row[best], place] = target[best], score[best]
    return rivals, scores


def learn_table(
    sources: Sequence[str],
    targets: Sequence[str],
    *,
    n_features: int | None,
    max_length: int,
    scoring: str,
    all_candidates: bool,
    boundaries: bool,
    force_split: bool,
) -> ChunkTable:
    marked = [f"{EDGE}{source}{EDGE}" for source in sources] if boundaries else sources
    seen, heard = Features(marked, max_length), Features(targets, max_length)
    kept, candidates = (
        seen.commonest(n_features),
        heard.commonest(None if all_candidates else n_features),
    )
    rivals, scores = rank_targets(seen, kept, heard, candidates, SCORINGS[scoring])
    paired = rivals[:, 0] >= 0
    kept, rivals, scores = kept[paired], rivals[paired], scores[paired]
    outputs = {seen.chunks[s]: heard.chunks[t] for s, t in zip(kept, rivals[:, 0], strict=True)}
    used = np.unique(rivals[rivals >= 0])
    rivals = np.where(rivals < 0, -1, np.searchsorted(used, rivals)).astype(np.int32)
    names = [heard.chunks[target] for target in used]
    return ChunkTable(outputs, names, rivals, scores, boundaries, force_split)


def correct(table: ChunkTable, sources: Sequence[str], targets: Sequence[str], rounds: int) -> None:
    """Give each chunk in turn the output that makes the most entries right, silence included.

    Splits do not depend on outputs, so the number of right entries never falls.
    """
    outputs = table.outputs
    uses = defaultdict(list)
    for source, target in zip(sources, targets, strict=True):
        chunks = table.split(source)
        for chunk in dict.fromkeys(chunks):
            uses[chunk].append((chunks, target))
    busiest_first = sorted(uses, key=lambda chunk: -len(uses[chunk]))
    for _ in range(rounds):
        settled = True
        for chunk in busiest_first:
            votes = Counter(_wanted(chunk, *use, outputs) for use in uses[chunk])
            for output, count in votes.items():
                if output is not None and count > votes[outputs[chunk]]:
                    outputs[chunk], settled = output, False
        if settled:
            return


def _wanted(chunk: str, chunks: list[str], target: str, outputs: dict[str, str]) -> str | None:
    """The output of `chunk` that would make this entry right, if there is one."""
    others = [outputs[other] for other in chunks if other != chunk]
    length = (len(target) - sum(map(len, others))) // (len(chunks) - len(others))
    start = sum(map(len, others[: chunks.index(chunk)]))
    wanted = target[start : start + length]
    made = "".join(wanted if other == chunk else outputs[other] for other in chunks)
    return wanted if made == target else None
