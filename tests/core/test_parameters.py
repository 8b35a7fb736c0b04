import math

import pytest

from infomax.core.parameters import check_number


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    "value", [10**400, -(10**400), math.inf, math.nan, "1"], ids=lambda v: str(v)[:4]
)
def test_what_no_float_holds_is_refused_in_a_short_sentence(value, whole):
    with pytest.raises(ValueError, match=r"^effort must be a .*number, above 0, not .{3,60}\.$"):
        check_number("effort", value, above=0, whole=whole)
