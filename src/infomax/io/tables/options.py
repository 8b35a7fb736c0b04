"""What a caller can say about a table before it is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from infomax.columns.text.spelling import Spelling


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left as None is worked out from the file.

    Attributes
    ----------
    columns, exclude : names to keep or to leave out. An entry may list several, with commas.
    encoding : of a text file.
    separator : the character between the cells of a text file.
    decimal : "." or ",".
    date_order : "day-first" or "month-first", for dates such as 01/02/2024.
    header : whether a row names the columns.
    header_rows : how many rows the header takes, of which the first names the columns.
    skip_rows : how many rows lie above the table.
    sheet : the name of a workbook's sheet or of an array in an .npz, or its number from 1.
    blanks : the texts that mean a blank cell, in place of the usual ones such as NA.
    kinds : column name to kind, as in `MaxEntFilter`. A "category" column keeps its text.
    """

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    blanks: tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    header_rows: int | None = None


@dataclass(frozen=True)
class Wanted:
    """What a column has to be read as, since a few rows cannot show that by themselves.

    `labels` are the texts that a model knows. An `optional` column may be missing from the file.
    """

    spelling: Spelling
    labels: tuple[str, ...] = ()
    optional: bool = False
