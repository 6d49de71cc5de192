"""Eight numbers at a time, for kernels whose loops are too short for the compiler to vectorise well.

`Lanes` is LLVM's portable vector type. Lanes add and multiply, with one another or with a
number, and `lanes == number` gives ones and zeros. Arrays must be contiguous; nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_INT32 = ir.IntType(32)
_INDICES = ir.VectorType(_INT32, LANES)
_FLAGS = ("reassoc", "contract", "nsz")
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(
    lambda manager, lanes: models.PrimitiveModel(
        manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES)
    )
)


@_intrinsic
def zeros(_: Any, like: Any) -> Any:
    """Lanes of an array's type."""
    lanes = Lanes(like.dtype)
    return lanes(like), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.int64), emit


@_intrinsic
def load_until(_: Any, array: Any, start: Any, end: Any) -> Any:
    """Lanes from `end` on are zero, and their memory is not touched."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        count = _repeat(builder, builder.trunc(builder.sub(values[2], values[1]), _INT32))
        mask = builder.icmp_signed("<", ir.Constant(_INDICES, list(range(LANES))), count)
        arguments = _address(context, builder, array, *values[:2]), _INT32(1), mask, ir.Constant(vector, None)
        return _call(builder, "masked.load.{}.p0", vector, vector, arguments)

    return Lanes(array.dtype)(array, types.int64, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Single precision is widened if the array holds doubles."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        widened = builder.fpext(values[2], context.get_value_type(Lanes(array.dtype)))
        builder.store(widened, _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.int64, lanes), emit


@_intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return lanes.dtype(lanes, types.int64), lambda _, builder, __, values: builder.extract_element(*values)


@_intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, both: builder.select(
        builder.fcmp_ordered(">", *both), *both
    )


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector, element = values[0].type, values[0].type.element
        return _call(builder, "vector.reduce.fadd.{}", vector, element, (element(0), *values), _FLAGS)

    return lanes.dtype(lanes), emit


@_intrinsic
def totals(_: Any, front: Any, back: Any) -> Any:
    """The total of each of eight `Lanes`, given as two tuples of four."""

    def emit(_: Any, builder: Any, __: Any, halves: Any) -> Any:
        def fold(left: Any, right: Any, picks: list[int], step: int) -> Any:
            masks = (ir.Constant(_INDICES, [pick + offset for pick in picks]) for offset in (0, step))
            return builder.fadd(*(builder.shuffle_vector(left, right, mask) for mask in masks))

        # Shuffles within each half of a register are the cheap ones, so the halves meet last.
        rows = [builder.extract_value(half, index) for half in halves for index in range(4)]
        while len(rows) > 2:
            rows = [
                fold(rows[i], rows[i + 1], [0, 2, 8, 10, 4, 6, 12, 14], 1) for i in range(0, len(rows), 2)
            ]
        return fold(rows[0], rows[1], [0, 1, 2, 3, 8, 9, 10, 11], 4)

    return front.dtype(front, back), emit


@_intrinsic
def count_nonzero(_: Any, lanes: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        mask = builder.icmp_unsigned("!=", values[0], ir.Constant(values[0].type, None))
        return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64)))

    return types.int64(lanes), emit


@_intrinsic
def short_loops(_: Any) -> Any:
    """Keep the calling kernel's loops as written. Unrolling short ones costs time to compile and to run."""
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("optsize")


def _address(context: Any, builder: Any, array: Any, value: Any, start: Any) -> Any:
    if array.layout != "C":
        raise TypeError(f"lanes need a contiguous array, not {array}")
    first = builder.gep(context.make_array(array)(context, builder, value).data, [start])
    return builder.bitcast(first, context.get_value_type(Lanes(array.dtype)).as_pointer())


def _repeat(builder: Any, number: Any) -> Any:
    vector = builder.insert_element(ir.Constant(ir.VectorType(number.type, LANES), None), number, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(_INDICES, None))


def _call(builder: Any, name: str, vector: Any, result: Any, arguments: Any, flags: Any = ()) -> Any:
    name = "llvm." + name.format(f"v{LANES}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _define(operation: Callable[[Any, Any], Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return (
            left if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)) else None
        )

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (lanes, other), (left, right) = signature.args, values
        if other != lanes:
            right = _repeat(builder, context.cast(builder, right, other, lanes.dtype))
        if operation is operator.eq:
            return builder.zext(builder.icmp_unsigned("==", left, right), left.type)
        if isinstance(lanes.dtype, types.Integer):
            return getattr(builder, operation.__name__)(left, right)
        return getattr(builder, "f" + operation.__name__)(left, right, flags=_FLAGS)

    type_callable(operation)(lambda _: result_type)
    lower_builtin(operation, Lanes, Lanes)(emit)
    lower_builtin(operation, Lanes, types.Number)(emit)


for _operation in operator.add, operator.mul, operator.eq:
    _define(_operation)
