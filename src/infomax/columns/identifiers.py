"""Telling the columns that name rows, people or accounts from those that describe them."""

import re
from collections.abc import Sequence

import numpy as np

from infomax.columns.kinds import FREE_TEXT, IDENTIFIER, MAX_LABELS
from infomax.columns.text.numbers import LONG_CODE
from infomax.columns.text.survey import FEW_LABELS
from infomax.core.aliases import Array

# A label that a typical row shares with no more rows than this teaches a model little, and gives
# those rows away. Fewer labels than `_MANY_LABELS` are a small table's categories.
_FEW_ROWS = 6
_MANY_LABELS = 50

# These match a name's words, in lower case with spaces between them.
_NUMBERING = re.compile(r"\b(id|idx|index|key|uuid|guid|row|rowid|rownames?|no|nr|unnamed)\b|^$")
_PERSON = (
    r"\b(customer|cust|client|patient|user|member|person|employee|emp|student|pupil|subject|subj"
    r"|respondent|participant|individual|account|acct|household|subscriber|applicant|borrower|donor"
    r"|guest|visitor|player|driver|owner|buyer|seller|passenger|voter|worker|child|mother|doctor"
    r"|physician|teacher|author|card|cardholder|recipient|sender|contact)"
)
_SURELY_PERSONAL = re.compile(
    rf"{_PERSON} ?(id|uuid|guid)$|(?!\bsubject){_PERSON} ?name$"
    r"|\b(first|last|full|given|sur) ?name$"
)
_OFTEN_PERSONAL = re.compile(
    rf"{_PERSON} ?(no|nr|num|number|code|key|ref|hash)$|^id$|\b(e ?mail|(tele)?phone|mobile"
    r"|tel|(national|tax|policy|device|licen[cs]e|insurance) ?(id|no|nr|num(ber)?)|pid"
    r"|ssn|iban|passport|mrn|nhs|login|address|social security)( ?(address|id|no|nr|num(ber)?))?$"
)
_HOLDS_PEOPLE = re.compile(  # If its labels look like full names.
    rf"({_PERSON}|\b(manager|rep|agent|attending|nurse|supervisor|assignee|staff))"
    r"( full)?( nm)?$| by$"
)
_PLACES_AND_THINGS = re.compile(
    r"\b(countr|nation|state|province|region|count(y|ies)|district|cit(y|ies)|town|village|place"
    r"|municipal|location|zip|post ?(al|code)|iso|airport|dest|origin|station|site|team|club|school"
    r"|college|diag|icd|dx|disease|drug|species|genus|variety|product|item|brand|model|make|word"
    r"|occupation|job|industry|language|year|month|week|quarter|period|season|date|time|type|categ)"
)
_PLACES = {
    "France",
    "Japan",
    "Brazil",
    "Kenya",
    "FRA",
    "JPN",
    "BRA",
    "KEN",
    "Texas",
    "Ohio",
    "Utah",
}

EMAIL = re.compile(r"[^@\s]+@([\w-]+\.)+[^\W\d]{2,}")
_ACCOUNT = re.compile(
    r"(?i)\{?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\}?|[\da-f]{16,}"  # UUIDs, hashes and cards.
    r"|\d{1,3}(\.\d{1,3}){3}|\d{3}-\d\d-\d{4}|[a-z]{2}\d\d( ?[\da-z]){11,30}|(\d{4}[- ]){3}\d{4}"
    r"|\+\d[-\d ().]{7,}|\(?\d{3}\)?[-. ] ?\d{3}[-. ]\d{4}"  # Telephones.
)
_FULL_NAME = re.compile(r"[A-Z][\w.'’-]*,?( [A-Z][\w.'’-]*){1,3}")
_NAME_IN_ANY_CASE = re.compile(_FULL_NAME.pattern, re.IGNORECASE)
_TOKEN = re.compile(r"(?!\S+/\S+/\d+$)\S*\d\S*")  # One word with a digit, but not a partial date.


def role_of_text(name: str, words: Sequence[str], counts: Array) -> str:
    """`IDENTIFIER`, `FREE_TEXT`, or nothing for the labels of a category."""
    title, are_many = _title(name), len(words) > FEW_LABELS
    some = words[:: 1 + len(words) // 200]

    def are_all(form: re.Pattern[str]) -> bool:
        return sum(bool(form.fullmatch(word.strip())) for word in some) > 0.8 * len(some)

    if words and (2 * sum(bool(EMAIL.search(word)) for word in some) >= len(some)):
        return IDENTIFIER if are_all(EMAIL) or not are_many else FREE_TEXT
    is_role = re.fullmatch(_PERSON, title) and (title != "subject" or are_all(_TOKEN))
    is_named = is_role or _OFTEN_PERSONAL.search(title)
    is_personal = is_named or are_all(_ACCOUNT) or (title == "name" and are_all(_NAME_IN_ANY_CASE))
    is_personal = is_personal or (bool(_HOLDS_PEOPLE.search(title)) and are_all(_FULL_NAME))
    if (words and _SURELY_PERSONAL.search(title)) or (are_many and is_personal):
        return IDENTIFIER
    is_thing = _PLACES_AND_THINGS.search(title) or len(_PLACES.intersection(words)) > 2
    if not (_are_mostly_unique(counts) or (_have_few_rows_each(counts) and not is_thing)):
        return ""
    names_rows = is_personal or _NUMBERING.search(title) or are_all(_TOKEN)
    return IDENTIFIER if names_rows or (are_all(_FULL_NAME) and not is_thing) else FREE_TEXT


def is_identifier(name: str, values: Array, share: float = 1.0) -> bool:
    """Whether numbers only name their rows or people. `values` are this share of the column."""
    title = _title(name)
    is_role = re.fullmatch(_PERSON, title)
    is_sure, is_named = _SURELY_PERSONAL.search(title), _OFTEN_PERSONAL.search(title)
    is_numbered = _NUMBERING.search(title)
    if not (is_role or is_sure or is_named or is_numbered) or (values != np.round(values)).any():
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if is_sure or len(distinct) == len(values) >= 10:
        return bool(len(values)) and (not is_role or _are_serial(distinct, counts))
    if is_named or is_role:
        return len(distinct) > FEW_LABELS and bool(is_named or _are_serial(distinct, counts))
    is_key = re.search(r"\b(id|uuid|guid|key)$", title) and not _PLACES_AND_THINGS.search(title)
    return bool(is_key) and _have_few_rows_each(1 + (counts - 1) / share)


def are_long_codes(values: Array) -> bool:
    return bool((np.abs(values) >= LONG_CODE).any())


def _title(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower())) if re.search(r"\w", name) else ""


def _are_serial(distinct: Array, counts: Array) -> bool:
    """Numbers given out in turn or at one width, unlike a count of passengers or a balance."""
    is_dense = distinct[-1] - distinct[0] < 2 * len(distinct)
    is_wide = distinct[0] >= 100 and distinct[-1] < 10 * distinct[0] and counts.mean() >= 2
    return bool(
        (is_dense or is_wide or distinct[0] >= 10**5) and counts.max() < 0.1 * counts.sum() + 1
    )


def _are_mostly_unique(counts: Array) -> bool:
    rows, single = counts.sum(), np.count_nonzero(counts == 1)
    return len(counts) > MAX_LABELS or (rows >= 10 and single == rows) or single > 10 + rows / 2


def _have_few_rows_each(counts: Array) -> bool:
    return len(counts) >= _MANY_LABELS and bool(
        counts[counts <= _FEW_ROWS].sum() > counts.sum() / 2
    )
