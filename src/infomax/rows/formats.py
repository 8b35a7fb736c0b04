"""Telling a table file's format from its content, and naming those that are not read."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

GZIP = b"\x1f\x8b"
_READ = {
    rb"\x93NUMPY": "npy",
    rb"ARROW1": "feather",
    rb"\xd0\xcf\x11\xe0": "workbook",
    rb'(\xef\xbb\xbf)?\s*\{ *"': "json lines",
}
_SAVE, _UNPACK = "Save the table as CSV or Parquet", "Unpack the table first"
_CONVERT = "Convert it to FIF or EDF with MNE-Python"
_OTHERS = {
    rb'\s*(\[\s*[\[{]|\{\s*")': ("a JSON document", "Save the table as JSON lines or CSV"),
    rb"(?i)\s*<(\?xml|!doctype|html|table)": ("XML or HTML", _SAVE),
    rb"%PDF": ("a PDF document", _SAVE),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": ("a Stata file", _SAVE),
    rb"\$FL[23]": ("an SPSS file", _SAVE),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", _SAVE),
    rb"RD[AX][23]\n|X\n\x00\x00": ("an R data file", _SAVE),
    rb"MATLAB \d": ("a MATLAB file", _SAVE),
    rb"\x89HDF|CDF[\x01\x02]": ("an HDF5 or netCDF file", _SAVE),
    rb"SQLite format": ("an SQLite database", _SAVE),
    rb"FEA1": ("a Feather file of version 1", _SAVE),
    rb"\x80[\x02-\x05]": ("a Python pickle", _SAVE),
    rb"FCS\d\.\d ": ("a flow cytometry (FCS) file", _SAVE),
    rb"Version 3\.0\x00|(RIFF|RF64).{4,8}CNT ": ("a CNT recording", _CONVERT),
    rb"RIFF....WAVE": ("a WAV sound", _SAVE),
    rb"\x89PNG|\xff\xd8\xff|II\*\x00|MM\x00\*|GIF8[79]a": ("an image", _SAVE),
    rb"\xfd7zXZ": ("an xz archive", _UNPACK),
    rb"BZh\d1AY": ("a bzip2 archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard archive", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7z or RAR archive", _UNPACK),
    rb".{257}ustar": ("a tar archive", _UNPACK),
}


@contextmanager
def gzip_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"The compressed file is damaged ({error}).") from None


def is_parquet(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(5)
    return start in (b"PAR1\x15", b"PAR1P") or file.suffix.lower() in (".parquet", ".parq", ".pq")


def file_format(path: Path) -> str:
    """One of parquet, feather, npy, npz, workbook, json lines, text and gzipped text."""
    if path.is_dir() or is_parquet(path):
        return "parquet"
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"PK\x03\x04"):
        return _zip_format(path)
    if is_zipped := start.startswith(GZIP):
        with suppress(EOFError, OSError, zlib.error), gzip.open(path) as unzipped:
            start = unzipped.read(512)
        if re.match(rb"\x93NUMPY|ARROW1|PAR1\x15|PK\x03\x04|\xd0\xcf\x11\xe0", start):
            raise ValueError(f"This is a gzip archive, and not of text. {_UNPACK}.")
    for signature, name in _READ.items():
        if re.match(signature, start):
            return name
    for signature, (name, advice) in _OTHERS.items():
        if re.match(signature, start, re.DOTALL):
            raise ValueError(f"This is {name}, which is not read as a table. {advice}.")
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return "json lines"
    if path.suffix.lower() == ".cnt" and b"\0" in start:
        raise ValueError(f"This is a CNT recording, which is not read. {_CONVERT}.")
    return "gzipped text" if is_zipped else "text"


def _zip_format(path: Path) -> str:
    with suppress(zipfile.BadZipFile, NotImplementedError), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if members and all(name.endswith(".npy") for name in members):
            return "npz"
        if "content.xml" in members or any(name.startswith("xl/") for name in members):
            return "workbook"
        raise ValueError(f"This is a zip archive. {_UNPACK}.")
    raise ValueError("The file is damaged or incomplete.")
