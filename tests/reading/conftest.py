"""An invented language, with rules that take context to learn."""

import re

import numpy as np
import pytest

from infomax import ChunkReader, ContextReader

ONSETS = ["b", "c", "d", "h", "l", "m", "n", "p", "s", "sh", "t"]


def pronounce(word):
    """sh is one phone and x two, c is soft before e and i, and a last e silently lengthens."""
    word = re.sub("([aeiou])([dlmnpt])e$", r"\1:\2", word)
    word = re.sub("c(?=[ei])", "s", word).replace("c", "k").replace("sh", "ʃ").replace("x", "ks")
    return re.findall(".:?", word.upper())


@pytest.fixture(scope="session")
def language():
    """Training words and phones, then test words and phones."""
    rng = np.random.default_rng(0)

    def invent():
        syllables = [
            rng.choice(ONSETS) + rng.choice(list("aeiou")) for _ in range(rng.integers(1, 4))
        ]
        return "".join(syllables) + rng.choice(["t", "n", "x", "sh", "te", "me", "d"])

    words = list(dict.fromkeys(invent() for _ in range(1000)))
    phones = list(map(pronounce, words))
    return words[100:], phones[100:], words[:100], phones[:100]


@pytest.fixture(scope="session")
def context_reader(language):
    return ContextReader().fit(*language[:2])


@pytest.fixture(scope="session")
def chunk_reader(language):
    return ChunkReader().fit(*language[:2])


@pytest.fixture(params=["context_reader", "chunk_reader"])
def reader(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[ContextReader, ChunkReader])
def kind(request):
    return request.param
