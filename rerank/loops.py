"""How the inner loops of selection and rules are compiled."""

from typing import Any

from numpy.typing import NDArray

from rerank.jit import kernel

# These allocate nothing, so they can skip reference counting, which would cost more than their work.
# Sums may be reordered into SIMD lanes; infinities and NaN keep their meaning.
INNER = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}, "no_cpython_wrapper": True}
inner = kernel(**INNER)
inlined = kernel(**INNER, forceinline=True)


@inlined
def dot(left: NDArray[Any], right: NDArray[Any], length: int) -> float:
    total = left.dtype.type(0)
    for index in range(length):
        total += left[index] * right[index]
    return total  # type: ignore[no-any-return]
