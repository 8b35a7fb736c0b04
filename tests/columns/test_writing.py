"""Values that came as text go back as they were spelt."""

import pytest

from infomax.columns.text.spelling import VALUE_BLANKS
from infomax.columns.text.survey import Survey
from infomax.columns.text.writing import with_template, write


@pytest.mark.parametrize(
    "texts",
    [
        ["8:00pm", "9:30am", "12:15am"],
        ["5:15:30 PM", "11:00:01 AM"],
        ["31-JAN-2024", "01-FEB-2024"],
        ["31 jan 2024", "1 feb 2024"],
        ["1 June 2023", "13 July 2023"],
        ["2024-01-31T10:00:00+0530", "2024-01-30T10:00:00+0530"],
        ["2024-01-31T10:00:00-05:00", "2024-01-30T10:00:00-05:00"],
        ["2024-01-31 10:00:00+02", "2024-01-30 10:00:00+02"],
        ["9999-12-31", "0001-01-01", "2024-01-31"],
        ["9999-12-31 23:59:59.999", "2024-01-31 10:00:00.125"],
        ["9999-12-31T23:59:59.999999Z", "2024-01-31T10:00:00.123456Z"],
        ["1 day, 2:00:00", "2 days, 3:00:00"],
        ["1 days 02:00:00", "2 days 03:00:00"],
        ["(3.50)", "4.25", "(1,200.00)"],
        ["$-3.50", "$4.25"],
        ["-$3.50", "$4.25"],
        ["3.50-", "4.25"],
        ["−3.5%", "2.5%"],
    ],
    ids=lambda texts: texts[0],
)
def test_text_is_written_as_it_was_read(texts):
    spelling = Survey({"a": dict.fromkeys(texts, 1)}, typed=False).spelling("a")
    values = spelling.read(texts, VALUE_BLANKS)[0]
    assert write(with_template(spelling, texts), values).tolist() == texts
