"""Ask the processor for a row before it is needed. Skip-gram otherwise spends most of its time waiting."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from rerank.jit import kernel

CACHE_LINE = 64


@kernel(inline="always")
def prefetch_row(matrix: NDArray[np.float32], row: int) -> None:
    start = matrix.ctypes.data + np.uint64(row * matrix.strides[0])
    for offset in range(0, matrix.strides[0], CACHE_LINE):
        _prefetch(start + np.uint64(offset))


def aligned_zeros(rows: int, columns: int) -> NDArray[np.float32]:
    """A matrix that starts on a cache line, so that its rows touch as few as they can."""
    space = np.zeros(rows * columns * 4 + CACHE_LINE, np.uint8)
    start = -space.ctypes.data % CACHE_LINE
    return space[start : start - CACHE_LINE].view(np.float32).reshape(rows, columns)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To be read, kept in every cache level, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return types.void(types.uint64), emit
