"""Arrays for kernels to work in.

Numba compiles `np.empty` anew for each kind of shape and number, and `np.zeros` three times over.
These are written straight into the kernel, and their runs of lanes each lie in one cache line.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from infomax.core.compilation import instruction
from infomax.core.simd import BYTES


def _allocation(shape: Any, dtype: Any, is_zeroed: bool) -> Any:
    is_tuple = isinstance(shape, types.BaseTuple)
    side_kinds = list(shape) if is_tuple else [shape]
    number = types.float64 if dtype is None else dtype.instance_type
    kind = types.Array(number, len(side_kinds), "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[0]) if is_tuple else arguments[:1]
        sides = [
            context.cast(builder, *side, types.intp) for side in zip(given, side_kinds, strict=True)
        ]
        size = itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(number)))
        strides: list[Any] = []
        for side in reversed(sides):
            strides, size = [size, *strides], builder.mul(size, side)
        memory = context.nrt.meminfo_alloc_aligned(builder, size, BYTES)
        data = context.nrt.meminfo_data(builder, memory)
        if is_zeroed:
            cgutils.memset(builder, data, size, 0)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(data, array.data.type)
        return populate_array(array, data, sides, strides, itemsize, memory)._getvalue()

    return kind(shape, dtype or types.none), generate


@instruction(np.empty)
def scratch(_: Any, shape: Any, dtype: Any = None) -> Any:
    """As `np.empty`."""
    return _allocation(shape, dtype, is_zeroed=False)


@instruction(np.zeros)
def zeroed(_: Any, shape: Any, dtype: Any = None) -> Any:
    """As `np.zeros`."""
    return _allocation(shape, dtype, is_zeroed=True)
