"""Model files: one .npz of arrays with a JSON header, and no pickle."""

import dataclasses
import json
import math
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any, cast

import numpy as np

import infomax
from infomax.core.aliases import Array, FilePath
from infomax.core.deferred import Deferred
from infomax.core.state import RECORDS, declared_state, estimator_name, parameters_of, stands_in
from infomax.io.atomic import replacing
from infomax.io.migrations import Saved, migrate

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

FORMAT = 2
MAX_BYTES = 2**32
MAX_HEADER_BYTES = 2**26
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


class _RefusedError(Exception):
    """The file is intact, but not one that this release opens."""


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator to `path`. An existing file is replaced only on success."""
    if not stands_in(model):
        _check_fitted(model)
    arrays: dict[str, Any] = {}
    header = {"library": "infomax", "format": FORMAT, "model": _pack(model, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays["checksum"] = _checksum(arrays)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES:
        raise ValueError(f"This model is larger than the limit of {MAX_BYTES >> 30} GiB a file.")
    if arrays["header"].nbytes > MAX_HEADER_BYTES:
        raise ValueError(f"This model's text exceeds the limit of {MAX_HEADER_BYTES >> 20} MiB.")
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load(path: FilePath) -> Any:
    """Read an estimator that `save` wrote, in this release or an earlier one."""
    return _load(path, _build_estimator)


def load_to_apply(path: FilePath) -> Any:
    """Like `load`, but a `MaxEntFilter` comes as a `TableModel`, which needs no scikit-learn."""

    def build(saved: Saved) -> Any:
        is_filter = saved.name == "MaxEntFilter"
        return _build_table_model(saved) if is_filter else _build_estimator(saved)

    return _load(path, build)


def load_reader(path: FilePath) -> Any:
    """Like `load`, but a `ContextReader` comes as a `ContextModel`, which needs only NumPy."""
    from infomax.reading.context_model import ContextModel

    def build(saved: Saved) -> Any:
        if saved.name != "ContextReader":
            return _build_estimator(saved)
        model, fields = ContextModel(), _build(saved.fields)
        vars(model).update({name: fields[name] for name in ("letters_", "phones_", "model_")})
        vars(model).update(_build(saved.parameters), known_words_=fields["known_words_"])
        return model

    return _load(path, build)


def _load(path: FilePath, build: Callable[[Saved], Any]) -> Any:
    with Path(path).open("rb") as file:
        try:
            if file.read(2) != b"PK":
                raise _RefusedError("is not an infomax model file")
            with zipfile.ZipFile(file) as archive:
                return build(_read_model(archive))
        except _RefusedError as refusal:
            raise ValueError(f"{path} {refusal}.") from None
        except DAMAGE as error:
            raise ValueError(f"{path} is damaged and cannot be loaded ({error}).") from error


def _read_model(archive: zipfile.ZipFile) -> Saved:
    if "header.npy" not in archive.namelist():
        raise _RefusedError("is not an infomax model file")
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES * 1.01:
        raise _RefusedError(f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
    if archive.getinfo("header.npy").file_size > MAX_HEADER_BYTES * 1.01:
        raise _RefusedError(f"has a header larger than the limit of {MAX_HEADER_BYTES >> 20} MiB")
    header = json.loads(_read_array(archive, "header").tobytes())
    if header.get("library") != "infomax":
        raise _RefusedError("is not an infomax model file")
    if header["format"] not in range(1, FORMAT + 1):
        raise _RefusedError(
            f"has format {header['format']}, and this release reads up to {FORMAT}. Upgrade infomax"
        )
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    arrays = {name: _read_array(archive, name) for name in dict.fromkeys(names)}
    if header["format"] > 1 or "checksum" in arrays:
        recorded = arrays.pop("checksum")
        if not np.array_equal(recorded, _checksum(arrays)):
            raise ValueError("its contents have changed since it was saved")
    saved = _unpack(header["model"], arrays.__getitem__)
    for number in range(header["format"], FORMAT):
        migrate(saved, number)
    return saved


def _checksum(arrays: dict[str, Array]) -> Array:
    """Kernels trust a model's shapes and indices, so only what `save` wrote may reach them.

    The archive's own checksums are not enough: any tool that edits a member renews them.
    """
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), total)
        total = zlib.crc32(array.ravel().view(np.uint8).data, total)
    return np.array(total, np.uint32)


def _build_estimator(saved: Saved) -> Any:
    _check_fitted(model := _build(saved))
    return model


def _check_fitted(model: Any) -> None:
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)


def _build_table_model(saved: Saved) -> Any:
    from infomax.density.table_model import TableModel

    if missing := {"columns_", "distribution_"} - saved.fields.keys():
        raise ValueError(f"missing fields {sorted(missing)}")
    vars(model := TableModel()).update(_build(saved.parameters), **_build(saved.fields))
    return model


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        # NumPy allocates what the array's header claims before it reads anything.
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{name} has the wrong size")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _estimator_class(name: str) -> "type[BaseEstimator] | None":
    """The fixed list of classes is the library's public estimators."""
    from sklearn.base import BaseEstimator

    found = getattr(infomax, name) if name in infomax.__dict__["__all__"] else None
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """A value as JSON, with its arrays moved to `arrays`."""

    def pack_each(items: dict[Any, Any]) -> list[list[Any]]:
        return [[_pack(key, arrays), _pack(item, arrays)] for key, item in items.items()]

    name = estimator_name(value)
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list() | Deferred():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), arrays)}
        case dict():
            return {"dict": pack_each(value)}
        case np.ndarray() if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        case np.ndarray():
            key = f"array{len(arrays)}"
            arrays[key] = value
            return {"array": key}
        case np.random.Generator():
            return {"generator": _pack(dict(value.bit_generator.state), arrays)}
        case np.random.RandomState():
            return {"random_state": _pack(value.get_state(), arrays)}
        case _ if RECORDS.get(name) is type(value):
            declared = dataclasses.fields(cast(Any, value))
            fields = {field.name: getattr(value, field.name) for field in declared}
            return {"record": name, "fields": pack_each(fields)}
        case _ if stands_in(value) or _estimator_class(name) is type(value):
            state = {
                key: vars(value)[key] for key in declared_state(type(value)) if key in vars(value)
            }
            parameters = parameters_of(value)
            return {"class": name, "parameters": pack_each(parameters), "state": pack_each(state)}
    raise TypeError(f"A model file holds only infomax estimators and plain values, not a {name}.")


def _unpack(packed: Any, read_array: Callable[[str], Array]) -> Any:
    """JSON as values, with each record and estimator still a `Saved`."""

    def unpack_each(pairs: list[list[Any]]) -> dict[Any, Any]:
        return {_unpack(key, read_array): _unpack(item, read_array) for key, item in pairs}

    match packed:
        case list():
            return [_unpack(item, read_array) for item in packed]
        case {"tuple": items}:
            return tuple(_unpack(items, read_array))
        case {"dict": pairs}:
            return unpack_each(pairs)
        case {"objects": items}:
            return np.array(_unpack(items, read_array), dtype=object)
        case {"array": key}:
            return read_array(key)
        case {"generator": state}:
            state = _unpack(state, read_array)
            kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
            bits = kinds[state["bit_generator"]]()
            bits.state = state
            return np.random.Generator(bits)
        case {"random_state": state}:
            legacy = np.random.RandomState()
            legacy.set_state(_unpack(state, read_array))
            return legacy
        case {"record": name, "fields": fields}:
            return Saved(name, unpack_each(fields))
        case {"class": name, "parameters": parameters, "state": state}:
            return Saved(name, unpack_each(state), unpack_each(parameters))
        case dict():
            raise ValueError("unknown entry in the header")
    return packed


def _build(value: Any) -> Any:
    match value:
        case list() | tuple():
            return type(value)(map(_build, value))
        case dict():
            return {key: _build(item) for key, item in value.items()}
        case Saved(name, fields, None):
            return RECORDS[name](**_build(fields))
        case Saved(name, fields, parameters):
            cls = _estimator_class(name)
            if cls is None:
                raise _RefusedError(f"holds a {name!r}, which this release of infomax lacks")
            model = cls(**_build(parameters))
            if unknown := fields.keys() - set(declared_state(cls)):
                raise ValueError(f"unknown fields {sorted(unknown)}")
            vars(model).update(_build(fields))
            return model
    return value
