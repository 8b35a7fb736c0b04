"""Exponentials and logarithms that vectorise inside kernels.

Numba calls the C library one value at a time. These are branch-free polynomials, so a loop over
them runs eight (float32) or four (float64) values at once. They take finite arguments, and are
accurate to a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from infomax.core.aliases import f32
from infomax.core.compilation import instruction, scalar

_LN2 = math.log(2)
_SAME_WIDTH = {
    types.float32: types.int32,
    types.int32: types.float32,
    types.float64: types.int64,
    types.int64: types.float64,
}


def _viewed(value: Any) -> Any:
    number = np.asarray(value)
    return number.view(f"{'i' if number.dtype.kind == 'f' else 'f'}{number.itemsize}")[()]


@instruction(_viewed)
def _same_bits(_: Any, value: Any) -> Any:
    """Read a float's bits as an integer, or the reverse."""
    target = _SAME_WIDTH[value]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), generate


@scalar
def exp32(x: Any) -> Any:
    """exp(x) in float32, with x clipped to ±87."""
    x = x if x > f32(-87) else f32(-87)
    x = x if x < f32(87) else f32(87)
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the low bits.
    shifted = x * f32(1 / _LN2) + f32(12582912)
    power = shifted - f32(12582912)
    r = x - power * f32(0.693359375) - power * f32(_LN2 - 0.693359375)
    high = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 119.45) + r * f32(1 / 717.5)))
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * high))
    return series * _same_bits(np.int32((_same_bits(shifted) + 127) << 23))


@scalar
def log32(x: Any) -> Any:
    """log(x) in float32, for positive x of normal size."""
    bits = _same_bits(x)
    power = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # Leaves a mantissa between 1/√2 and √2.
    mantissa = _same_bits(np.int32(bits - (power << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    q = s * s
    series = f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 6.85)))
    return s * series + f32(power) * f32(_LN2)


@scalar
def exp64(x: float) -> float:
    """exp(x) in float64, with x clipped to ±708."""
    x = x if x > -708.0 else -708.0
    x = x if x < 708.0 else 708.0
    shifted = x * (1 / _LN2) + 6755399441055744.0
    power = shifted - 6755399441055744.0
    r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    series = 1 / 39916800 + r * (1 / 479001600 + r * (1 / 6227020800))
    series = 1 / 362880 + r * (1 / 3628800 + r * series)
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
    series = 1.0 + r * (1.0 + r * (0.5 + r * (1 / 6 + r * (1 / 24 + r * series))))
    return series * _same_bits((_same_bits(shifted) + 1023) << 52)


@scalar
def log64(x: float) -> float:
    """log(x) in float64, for positive x of normal size."""
    bits = _same_bits(x)
    biased = np.int64(np.uint64(bits + 0x00095F619980C433) >> np.uint64(52))
    mantissa = _same_bits(bits - ((biased - 1023) << 52))
    # AVX2 cannot convert 64-bit integers, so the exponent is placed in a float's mantissa.
    power = _same_bits(biased | 0x4330000000000000) - (4503599627370496.0 + 1023)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    q = s * s
    series = 2 / 11 + q * (2 / 13 + q * (2 / 15 + q * (2 / 17 + q * (2 / 19))))
    series = 2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * series))))
    return s * series + power * _LN2


@instruction(lambda bits: (int(bits) & -int(bits)).bit_length() - 1)
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, of which there must be one."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        place = builder.cttz(arguments[0], cgutils.true_bit)
        return context.cast(builder, place, bits, types.int64)

    return types.int64(bits), generate
