"""Columns, as format 1 had them."""

from infomax.io.migrations import Saved, migration


@migration(1, "Column")
def keep_reading_and_giving_what_it_did(column: Saved) -> None:
    """Samples had no ignored columns, 12% was 12, and two-digit years ran to 2069."""
    fields = column.fields
    fields["in_samples"] = fields["kind"] != "ignored"
    if fields["storage"] in ("integer", "float"):
        fields["spelling"] = Saved("Spelling", {"type": "float", "percent_exponent": 0})
    elif fields["storage"] in ("date", "datetime"):
        fields["spelling"] = Saved("Spelling", {"type": "date", "last_year": 2069})
