"""SIMD: a run of 64 bytes of numbers that a kernel keeps in registers and treats as one number.

Numba vectorises only the innermost loop, through memory, and BLAS spends longer packing small
matrices than multiplying them. Lanes do arithmetic in whatever vector instructions the machine
has. Arrays must be contiguous and padded to whole runs. Indices are checked only under
NUMBA_DISABLE_JIT=1, where a run is a small NumPy array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

from infomax.core.aliases import Array
from infomax.core.compilation import instruction

BYTES = 64
RUN16, RUN32, RUN64 = BYTES // 2, BYTES // 4, BYTES // 8  # Lanes in a run of each precision.
# Whether a run fits one register, so that 32 can be held at once. Otherwise 8 can.
HAS_WIDE_REGISTERS = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


class _Run(np.ndarray):
    """Uncompiled lanes. Like a number, they never change in place."""

    __iadd__, __isub__, __imul__ = np.ndarray.__add__, np.ndarray.__sub__, np.ndarray.__mul__  # type: ignore


def _run_at(array: Array, index: tuple[int, ...]) -> Array:
    start, count = int(index[-1]), BYTES // array.itemsize
    if min(index) < 0 or start + count > array.shape[-1]:
        raise IndexError(f"A run at {index} leaves an array of shape {array.shape}.")
    return array[index[:-1]][start : start + count]


def _run_of(value: Any, like: Array) -> _Run:
    return np.full(BYTES // like.itemsize, value, like.dtype).view(_Run)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that a call's first two arguments, an array and an index, name."""
    kind, index_kinds = signature.args[:2]
    model, array = context.data_model_manager[kind], arguments[0]
    shape, place = model.get(builder, array, "shape"), None
    # Numba's own indexing would unpack the whole array each time, which is slow to compile.
    for axis, index_kind in enumerate(index_kinds):
        index = builder.extract_value(arguments[1], axis)
        index = context.cast(builder, index, index_kind, types.intp)
        if axis:
            index = builder.add(builder.mul(place, builder.extract_value(shape, axis)), index)
        place = index
    return builder.gep(model.get(builder, array, "data"), [place])


def _is_indexed(array: Any, index: Any) -> bool:
    return bool(array.layout == "C" and array.ndim == len(index))


@instruction(lambda array, index: _run_of(_run_at(array, index), array))
def load(_: Any, array: Any, index: Any) -> Any:
    """The run that starts at `array[index]`."""
    lanes = _Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        vector = context.get_value_type(lanes)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

    return (lanes(array, index), generate) if _is_indexed(array, index) else None


@instruction(lambda array, index, lanes: np.copyto(_run_at(array, index), lanes))
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Overwrite the run that starts at `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, vector = _address(context, builder, signature, arguments), arguments[2]
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    fits = _is_indexed(array, index) and lanes.dtype == array.dtype
    return (types.none(array, index, lanes), generate) if fits else None


@instruction(lambda array, index: None)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Begin to bring `array[index]` into the second cache. The index may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])

    return (types.none(array, index), generate) if _is_indexed(array, index) else None


def _broadcast(context: Any, builder: Any, lanes: _Lanes, value: Any) -> Any:
    empty = context.get_value_type(lanes)(None)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, lanes.count)(None))


@instruction(lambda array, index: _run_of(array[index], array))
def repeat(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane."""
    lanes = _Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, signature, arguments))
        return _broadcast(context, builder, lanes, value)

    return (lanes(array, index), generate) if _is_indexed(array, index) else None


@instruction(lambda like: _run_of(0, like))
def zeros(_: Any, like: Any) -> Any:
    """Zero in every lane, in the precision of the array `like`."""
    lanes = _Lanes(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(None)


@instruction(lambda lanes: np.asarray(lanes).sum())
def add_up(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, as a plain number."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            places = ir.VectorType(cgutils.int32_t, half)
            low, high = (
                builder.shuffle_vector(vector, vector, places(list(range(start, start + half))))
                for start in (0, half)
            )
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return lanes.dtype(lanes), generate


def _define(operations: list[Any], emit: Callable[..., Any], arity: int = 2) -> None:
    """Make these operations work on lanes. Of two operands, one may be a plain number."""

    def common(*kinds: Any) -> Any:
        lanes = {kind for kind in kinds if not isinstance(kind, types.Number)}
        return lanes.pop() if [type(kind) for kind in lanes] == [_Lanes] else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type
        operands = [
            value
            if kind == lanes
            else _broadcast(
                context, builder, lanes, context.cast(builder, value, kind, lanes.dtype)
            )
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    # Numba reads a typer's signature, which must name each operand.
    typer = (lambda only: common(only)) if arity == 1 else (lambda one, other: common(one, other))
    mixed = [(_Lanes, types.Number), (types.Number, _Lanes)] if arity == 2 else []
    for operation in operations:
        type_callable(operation)(lambda _: typer)
        for kinds in [(_Lanes,) * arity, *mixed]:
            lower_builtin(operation, *kinds)(generate)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*operands, flags=["contract"])


def _function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        kind = ir.FunctionType(vector, [vector] * len(operands))
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), operands
        )

    return emit


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def larger(one: Any, other: Any) -> Any:
    """The larger in each lane."""
    return np.where(one > other, one, other).view(_Run)


def root(lanes: Any) -> Any:
    """The square root in each lane."""
    return np.sqrt(lanes)


def with_sign(size: Any, sign: Any) -> Any:
    """In each lane, the size of one with the sign of the other."""
    return np.copysign(size, sign)


def saturated_sum(one: Any, other: Any) -> Any:
    """Of signed whole numbers, which stop at the ends of their range."""
    ends = np.iinfo(one.dtype)
    return np.clip(one.astype(np.int64) + other, ends.min, ends.max).astype(one.dtype)


_define([operator.and_], lambda builder, *operands: builder.and_(*operands))
_define([saturated_sum], _function("sadd.sat"))
_define([operator.add, operator.iadd], _arithmetic("fadd"))
_define([operator.sub, operator.isub], _arithmetic("fsub"))
_define([operator.mul, operator.imul], _arithmetic("fmul"))
_define([operator.truediv], _arithmetic("fdiv"))
_define([larger], _larger)
_define([with_sign], _function("copysign"))
_define([root], _function("sqrt"), arity=1)
_define([abs], _function("fabs"), arity=1)


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """An empty array whose runs each lie in one cache line. NumPy's own straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + BYTES, np.uint8)
    return room[-room.ctypes.data % BYTES :][:size].view(dtype).reshape(shape)


def pad(array: Array) -> Array:
    """An array with its last axis filled out to whole runs by repeating entries."""
    *others, size = array.shape
    padded = aligned((*others, size + -size % (BYTES // array.itemsize)), array.dtype)
    padded[..., :size], padded[..., size:] = array, array[..., -1:]
    return padded
