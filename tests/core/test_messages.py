import pytest

from infomax.core.messages import shortened


@pytest.mark.parametrize(
    ("most", "expected"),
    [(1, "…"), (2, "a…"), (3, "a…"), (4, "ab…g"), (6, "abc…fg"), (7, "abcdefg")],
)
def test_shortened_text_is_never_longer_than_asked(most, expected):
    assert shortened("abcdefg", most) == expected
