"""Tables as people save them: text, workbooks and typed formats, whole or in batches."""

from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.reading import open_table, read_table
from infomax.io.tables.table import Table
from infomax.io.tables.writing import check_table_path, stores_types, write_table

__all__ = [
    "ReadOptions",
    "Table",
    "Wanted",
    "check_table_path",
    "open_table",
    "read_table",
    "stores_types",
    "write_table",
]
