"""The SQL that a declared rule may use: what speaks of one row, and is quick to work out.

Polars's SQL can also look at other rows and open files, all through calls. So calls are checked
against a list before Polars sees the text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from infomax.core.messages import quoted

_NUMBER_FUNCTIONS = """abs acos asin atan atan2 cbrt ceil ceiling cos degrees div exp floor greatest
least ln log log10 log1p log2 mod pi pow power radians round sign sin sqrt tan trunc"""
_TEXT_FUNCTIONS = """char_length concat concat_ws ends_with left length lower ltrim position
regexp_like right rtrim split_part starts_with strpos substr substring trim upper"""
_OTHER_FUNCTIONS = """cast coalesce date date_part extract if ifnull nullif strftime strptime
try_cast"""
FUNCTIONS = sorted(f"{_NUMBER_FUNCTIONS} {_TEXT_FUNCTIONS} {_OTHER_FUNCTIONS}".split())
_BEFORE_BRACKETS = """and between case decimal else from ilike in like not numeric or regexp rlike
then varchar when xor"""
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*""")
# Other ways to quote or comment, inside which a call could pass unseen.
_OTHER_QUOTING = re.compile(r"""[$#]|/\*|\b(?:[benqrx]|nq|u&)['"]""", re.IGNORECASE)
# Polars copies the operands of BETWEEN, IN and others, so nesting them multiplies the work.
_MOST_DEPTH, _MOST_PARTS = 10, 4000


@contextmanager
def reading(text: str) -> Iterator[None]:
    """Whatever Polars makes of a rule, the error names the rule."""
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(
            f"The rule {quoted(text)} cannot be used ({reason}). Write an SQL "
            """condition on one row, such as end >= start or "unit price" < 100."""
        ) from None


def parse(text: str) -> Any:
    """A rule as a Polars expression."""
    import polars as pl

    bare = _QUOTED_OR_COMMENT.sub(lambda found: " " if found[0][0] == "-" else "''", text)
    _check_calls(text, bare)
    too_deep = ValueError(f"The rule {quoted(text)} is nested too deeply. Split it up.")
    if _depth(bare) > _MOST_DEPTH:
        raise too_deep
    with reading(text):
        parsed = pl.sql_expr(f"({text}\n)")  # Bare, it could not begin with a column named `end`.
        parts = [parsed]
        for part in parts:
            parts += part.meta.pop()
            if len(parts) > _MOST_PARTS:
                raise too_deep
    return parsed


def _depth(bare: str) -> int:
    depth = deepest = 0
    for mark in re.findall(r"[()]|\b(?:case|end)\b", bare.lower()):
        depth = max(depth + (1 if mark in ("(", "case") else -1), 0)
        deepest = max(deepest, depth)
    return deepest


def _check_calls(text: str, bare: str) -> None:
    """`bare` is the text without its comments, and with nothing between its quotes."""
    if found := _OTHER_QUOTING.search(bare):
        raise ValueError(
            f"The rule {quoted(text)} cannot be used, for its {found[0]}. Put a label in single "
            "quotes, and an unusual name in double ones."
        )
    for name in re.findall(r"(\w+|'')\s*\(", bare):
        if name.lower() not in (*FUNCTIONS, *_BEFORE_BRACKETS.split()):
            raise ValueError(
                f"The rule {quoted(text)} cannot be used, as it calls {name}(). A rule must be "
                f"true of each row alone, so it may call only {', '.join(FUNCTIONS)}."
            )
