"""Checks on the files that a command is about to write, made before any work."""

from collections.abc import Sequence
from pathlib import Path

_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".gz", ".xlsx", ".xls", ".parquet", ".npy"}
_DATA_SUFFIXES |= {".parq", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson", ".dict", ".lex"}
_DATA_SUFFIXES |= {".wav", ".edf", ".bdf", ".vhdr", ".set"}
FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_model_path(path: str | None) -> None:
    """A slip of the hand must not put a model in the place of a table or lexicon."""
    if path and (Path(path).suffix.lower() in _DATA_SUFFIXES or path == "-"):
        raise ValueError(f"{path} is no name for a model file. End it in .npz.")


def check_output(output: str | Path | None, *others: str | Path | None) -> None:
    """Refuse, before any work, an output with no folder or in the place of another file in use."""
    if output is None or str(output) == "-":
        return
    target = Path(output).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {Path(output).parent}.")
    if target.exists() and not (target.is_file() or target.is_dir()):
        return  # A device or pipe holds nothing to lose.
    for other in others:
        if other is None:
            continue
        # Standard input may be redirected from the very file.
        used = Path("/dev/stdin" if str(other) == "-" else other)
        if used.resolve() == target or (
            used.exists() and target.exists() and used.samefile(target)
        ):
            raise ValueError(f"Writing {output} would replace a file in use. Choose another name.")
        if (
            used.is_dir()
            and target.suffix.lower() == ".parquet"
            and used.resolve() in target.parents
        ):
            raise ValueError(f"{output} would join the data set {other}. Write it elsewhere.")


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """`check_output` for several files, which must also differ from each other."""
    for place, output in enumerate(outputs):
        check_output(output, *inputs, *outputs[:place])


def check_page_path(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path} is no name for a web page. End it in .html.")


def check_figure_path(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"Cannot draw in {path}. End the name in .png, .svg or .pdf.")
