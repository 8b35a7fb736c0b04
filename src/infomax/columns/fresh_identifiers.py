"""New identifiers of the same form as a column's own, made without keeping any of those.

The characters that vary are the digits of a number. A model keeps some stretches of numbers in
which no real identifier lies. A sample takes one after another of those, from a random place. So
it repeats none, and two samples are as unlikely as can be to share any.
"""

import math
import re
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from infomax.columns.identifiers import EMAIL
from infomax.columns.kinds import Form
from infomax.core.aliases import Array

MOST_STUDIED = 250_000  # Beyond so many, fresh identifiers are simply larger than the real ones.
_MOST_COUNTED = 10**12  # Characters after those that count this far are drawn at random.
_MOST_GAPS = 1024
_UNPADDED_END = 10**9  # A counter of no fixed width may skip so far. It still fits 32 bits.
_AMPLE_ROOM = 100  # Free numbers for each real one. With fewer, two samples would often overlap.
_FEWEST_TO_SHARE = 10  # A character that fewer identifiers agree on may be somebody's own.
_STRIDE = 2_654_435_761  # Odd, so it shuffles any stretch whose length is a power of two.
_RESERVED_DOMAIN = re.compile(r"@(.*\.)?(example\.(com|org|net)|example|test|invalid)$")
_MASK = str.maketrans(dict.fromkeys(string.ascii_letters + string.digits, "x"))


def learn_form(texts: Sequence[str], are_all: bool, rows_each: float, blank_share: float) -> Form:
    """From distinct identifiers. Unless they `are_all`, they must include the longest and last."""
    if sum(bool(EMAIL.fullmatch(text)) for text in texts[:100]) > len(texts[:100]) / 2:
        # An address made up at a real domain might be somebody's.
        domain = found[0] if (found := _RESERVED_DOMAIN.search(texts[0])) else "@example.com"
        texts = list(dict.fromkeys(text.partition("@")[0] + domain for text in texts))
    else:
        domain = ""
    masks: dict[str, list[str]] = {}
    for text in texts:
        plain = text if text.isascii() else re.sub(r"\w", "x", text)
        masks.setdefault(plain.translate(_MASK), []).append(text)
    is_counter = len({re.sub(r"\d+", "", text) for text in texts[:: 1 + len(texts) // 500]}) == 1
    usual = max(masks.values(), key=lambda group: (len(group[0]) * is_counter, len(group)))
    characters = np.array(usual, f"U{len(usual[0])}").view(np.uint32).reshape(len(usual), -1)
    are_shared = len(texts if is_counter else usual) >= _FEWEST_TO_SHARE
    alphabets = _alphabets(characters[:, : len(usual[0]) - len(domain)], are_shared) + list(domain)
    form = Form(alphabets, max(map(len, texts)), rows_each, blank_share)
    form = _with_free_numbers(form, characters, are_all)
    is_unpadded = is_counter and min(map(len, texts)) < form.longest
    return replace(form, end=max(_counted(form)[1], _UNPADDED_END)) if is_unpadded else form


def _alphabets(characters: Array, are_shared: bool) -> list[str]:
    """What each place may hold: its one character, or else all of the classes seen there."""
    seen = ["".join(map(chr, np.flatnonzero(np.bincount(place)))) for place in characters.T]
    fixed = [len(each) == 1 and (are_shared or not each.isalnum()) for each in seen]
    for run in re.finditer("9+", "".join("9" if each.isdigit() else " " for each in seen)):
        # A counter's leading digits are its room to grow.
        if len(characters) < _FEWEST_TO_SHARE or not all(fixed[slice(*run.span())]):
            fixed[slice(*run.span())] = [False] * len(run[0])
    used = "".join(each for each, is_fixed in zip(seen, fixed, strict=True) if not is_fixed)
    is_hex = re.fullmatch("[0-9a-fA-F]*", used) and re.search("[0-9]", used)
    letters = "abcdef" if is_hex else string.ascii_lowercase
    classes = {string.digits: str.isdigit, letters.upper(): str.isupper, letters: str.islower}
    alphabets = [
        each
        if is_fixed
        else "".join(c for c, test in classes.items() if any(map(test, each))) or letters
        for each, is_fixed in zip(seen, fixed, strict=True)
    ]
    for place, each in enumerate(seen):  # Such as M or F before a number.
        if each.isascii() and each.isalpha() and len(each) * _FEWEST_TO_SHARE < len(characters):
            alphabets[place] = each
    return alphabets if used else [*alphabets, string.digits]


def _counted(form: Form) -> tuple[list[int], int]:
    """The places that spell an identifier's number, and how many numbers they can spell."""
    places, capacity = [], 1
    for place, alphabet in enumerate(form.alphabets):
        if len(alphabet) > 1 and capacity < _MOST_COUNTED:
            places.append(place)
            capacity *= len(alphabet)
    return places, capacity


def _with_free_numbers(form: Form, characters: Array, are_all: bool) -> Form:
    (places, capacity), numbers = _counted(form), np.zeros(len(characters), np.int64)
    for place in places:
        alphabet = np.array(list(map(ord, form.alphabets[place])))
        real = characters[:, min(place, characters.shape[1] - 1)]
        numbers = numbers * len(alphabet) + np.minimum(
            alphabet.searchsorted(real), len(alphabet) - 1
        )
    low, high = int(numbers.min()), int(numbers.max())
    size = 2 ** max(0, int(math.log2((high - low + 1) / len(numbers))))
    blocks = np.arange(low // size + 1, high // size)
    # Where the random characters alone make a clash unthinkable, any number will do.
    room = size * math.prod(map(len, form.alphabets)) // capacity
    if room < _MOST_COUNTED:
        blocks = np.setdiff1d(blocks, numbers // size) if are_all and size > 2 else blocks[:0]
    blocks = np.random.default_rng(0).permutation(blocks)[:_MOST_GAPS]
    rounding = 10 ** max(1, len(str(high - low)) - 2)
    beyond = (high // rounding + 1) * rounding
    # A first digit that all share may mean something, so it stays if there is room without it.
    unit = capacity // len(form.alphabets[places[0]])
    end = (high // unit + 1) * unit
    room = len(blocks) * size + max(end - beyond, 0)
    if not 0 < low // unit == high // unit or room < _AMPLE_ROOM * len(numbers):
        end = capacity
    return replace(form, gaps=(blocks * size).tolist(), gap_size=size, beyond=beyond, end=end)


class SamplePart(NamedTuple):
    """Where some rows lie in their sample, and where that lies among the free identifiers."""

    first_row: int
    start: float  # From 0 to 1.


def fresh(
    form: Form, part: SamplePart, count: int, rng: np.random.Generator, most: float = math.inf
) -> Array:
    """The identifiers of `count` rows of a sample, as text. They pass `most` only if they must."""
    turns = (np.arange(part.first_row, part.first_row + count) / form.rows_each).astype(np.int64)
    turns, which = np.unique(turns, return_inverse=True)
    (places, capacity), gaps = _counted(form), np.array(form.gaps or [0])
    room = len(form.gaps) * form.gap_size + int(max(min(form.end, most + 1) - form.beyond, 0))
    turns = np.where(turns < room, (turns + int(part.start * room)) % max(room, 1), turns)
    rounds, gap = np.divmod(turns, len(gaps))
    shuffled = (rounds + gap).astype(np.uint64) * np.uint64(_STRIDE) % np.uint64(form.gap_size)
    later = turns - len(form.gaps) * form.gap_size
    numbers = np.where(
        later < 0, gaps[gap] + shuffled.astype(np.int64), min(form.beyond, capacity) + later
    )
    laps, numbers = np.divmod(numbers, capacity)
    characters = np.empty((len(turns), len(form.alphabets)), np.uint32)
    for place, alphabet in reversed(list(enumerate(form.alphabets))):
        if place in places:
            numbers, digits = np.divmod(numbers, len(alphabet))
        else:
            digits = rng.integers(len(alphabet), size=len(turns))
        characters[:, place] = np.array(list(map(ord, alphabet)))[digits]
    texts = characters.view(f"U{len(form.alphabets)}")[:, 0].astype(object)
    # When the form is used up, more digits make an identifier longer than any real one.
    start, least = places[0], 10 ** max(0, form.longest - len(form.alphabets))
    for row in np.flatnonzero(laps):
        texts[row] = f"{texts[row][:start]}{least + int(laps[row]) - 1}{texts[row][start:]}"
    return texts[which]
