"""The thesis's model of reading aloud."""

from infomax.core.parameters import check_choice, check_number
from infomax.reading.alphabets import Alphabet, normalise
from infomax.reading.chunks import SCORINGS, ChunkTable, correct, learn_table
from infomax.reading.estimator import Reader
from infomax.reading.sequences import EDGE, Guesses

EDGE_MARK = "#"


class ChunkReader(Reader):
    """Read aloud by pairing common chunks of letters with common chunks of sound.

    Each chunk of letters takes the chunk of phones that goes with it best over the whole lexicon,
    wherever in the word either lies. A word is covered by its longest chunks, and their sounds are
    said in order (Smith 1995, ch. 3). It is a model of human reading: it recalls 92% of the
    monosyllables that it was taught, but reads only 41% of new ones. For a pronunciation tool,
    use `ContextReader`. It has one answer for each word, which it gives probability 1.

    Parameters
    ----------
    n_features : int or None
        How many of the commonest chunks of each length are kept, on each side. None keeps all.
    max_length : int
        The length of the longest chunk.
    scoring : "count" or "mutual_information"
        Entries with both chunks times the phones in the sound, or the information in nats
        between an entry's having the one chunk and its having the other.
    all_candidates : bool
        Choose sounds among all chunks, not only the `n_features` commonest.
    force_split : bool
        Let no chunk cover a whole word, so that a known word is read as a new one would be.
    boundaries : bool
        Mark both ends of the input, so that a chunk there can have a sound of its own.
    correction_rounds : int
        At most this many passes that amend each chunk's sound to make more entries right.
    fold_case : bool
        Treat capitals as small letters.

    Attributes
    ----------
    letters_, phones_ : list of str
        The symbols of the lexicon.
    reading_, spelling_ : ChunkTable
        The chunks of each direction. `split` and `best_sounds` show them.

    Examples
    --------
    >>> words = ["bat", "bit", "tab", "tin", "nab", "an"]
    >>> reader = ChunkReader().fit(words, [list(word.upper()) for word in words])
    >>> reader.split("bitan")
    [('bit', ['B', 'I', 'T']), ('an', ['A', 'N'])]
    """

    reading_: ChunkTable
    spelling_: ChunkTable

    def __init__(
        self,
        n_features: int | None = 3000,
        max_length: int = 6,
        *,
        scoring: str = "count",
        all_candidates: bool = False,
        force_split: bool = False,
        boundaries: bool = False,
        correction_rounds: int = 0,
        fold_case: bool = True,
    ) -> None:
        super().__init__(fold_case)
        self.n_features = n_features
        self.max_length = max_length
        self.scoring = scoring
        self.all_candidates = all_candidates
        self.force_split = force_split
        self.boundaries = boundaries
        self.correction_rounds = correction_rounds

    def split(self, word: str) -> list[tuple[str, list[str]]]:
        """The chunks that a word is read in, each with its phones. `#` marks a word's edge."""
        letters, phones = self._alphabets()
        parts, note = letters.prepare_word(word, self.fold_case)
        splits = [self.reading_.split(part) for part in parts]
        if not (splits and all(splits)):
            raise ValueError(f"{word!r} cannot be split: {note or 'no learned chunks cover it'}.")
        return [
            (_shown(letters, chunk), phones.decode(self.reading_.outputs[chunk]))
            for chunks in splits
            for chunk in chunks
        ]

    def best_sounds(self, chunk: str) -> list[tuple[list[str], float]]:
        """A chunk's five best-scoring sounds with their scores, before any correction."""
        letters, phones = self._alphabets()
        table = self.reading_
        pieces = normalise(chunk, self.fold_case)
        try:
            encoded = map(letters.encode, pieces.split(EDGE_MARK) if table.boundaries else [pieces])
            rank = table.ranks[EDGE.join(encoded)]
        except KeyError:
            raise ValueError(f"{chunk!r} is not among the chunks that were kept.") from None
        return [
            (phones.decode(table.targets[rival]), float(score))
            for rival, score in zip(table.rivals[rank], table.scores[rank], strict=True)
            if rival >= 0
        ]

    def _check_parameters(self) -> None:
        if self.n_features is not None:
            check_number("n_features", self.n_features, at_least=1, whole=True)
        check_number("max_length", self.max_length, at_least=1, whole=True)
        check_number("correction_rounds", self.correction_rounds, at_least=0, whole=True)
        check_choice("scoring", self.scoring, SCORINGS)

    def _learn(self, words: list[str], sounds: list[str]) -> None:
        self.reading_ = self._learn_table(words, sounds)
        self.spelling_ = self._learn_table(sounds, words)

    def _learn_table(self, sources: list[str], targets: list[str]) -> ChunkTable:
        table = learn_table(
            sources,
            targets,
            n_features=self.n_features,
            max_length=self.max_length,
            scoring=self.scoring,
            all_candidates=self.all_candidates,
            boundaries=self.boundaries,
            force_split=self.force_split,
        )
        if self.correction_rounds:
            correct(table, sources, targets, self.correction_rounds)
        return table

    def _convert(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        table = self.spelling_ if spelling else self.reading_
        return [[(output, 1.0)] if output else [] for output in map(table.convert, inputs)]


def _shown(letters: Alphabet, chunk: str) -> str:
    return EDGE_MARK.join(map(letters.write, chunk.split(EDGE)))
