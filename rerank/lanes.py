"""Eight numbers at a time, for kernels whose loops are too short for the compiler to vectorise well.

`Lanes` is LLVM's portable vector type. Arithmetic and comparisons work lane by lane, and a number on
either side stands for lanes full of it. `joined` and `load_strips` make longer lanes, which
span several registers. Loads and stores need contiguous arrays; nothing checks bounds.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Lanes = Any
"""For annotations: the values exist only inside kernels."""

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_REGISTER_BITS = 512 if "+avx512f" in _FEATURES else 256 if "+avx" in _FEATURES else 128

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _as_written(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a kernel that uses lanes from being unrolled, which costs time to compile and to run."""

    def marked(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")
        return emit(context, builder, signature, values)

    return marked


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the arguments' types, and returns a signature and a function that emits the code."""

    @wraps(define)
    def typed(*given: Any) -> Any:
        signature, emit = define(*given)
        return signature, _as_written(emit)

    return intrinsic(typed)  # type: ignore[no-any-return]


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


register_model(_Lanes)(
    lambda manager, lanes: models.PrimitiveModel(
        manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
    )
)

# Memory


@_intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], LANES), align=1)

    return _Lanes(array.dtype)(array, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], lanes.count), align=1
        )

    return types.void(array, types.int64, _Lanes(array.dtype, lanes.count)), emit


@_intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for an array of one axis and any stride."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        first = builder.bitcast(source.data, ir.IntType(8).as_pointer())
        stride = builder.extract_value(source.strides, 0)
        stride = context.get_constant(types.int64, array.dtype.bitwidth // 8) if array.is_contig else stride
        lanes = context.get_constant_null(signature.return_type)
        for index in map(_INT32, range(indices.count)):
            address = builder.gep(first, [builder.mul(builder.extract_element(values[1], index), stride)])
            number = builder.load(builder.bitcast(address, source.data.type), align=1)
            lanes = builder.insert_element(lanes, number, index)
        return lanes

    return _Lanes(array.dtype, indices.count)(array, indices), emit


@_intrinsic
def strip_width(_: Any, array: Any) -> Any:
    """How many of its numbers fill one of this processor's registers."""
    return types.int64(array), lambda *_: _INT64(_strip_width(array))


@_intrinsic
def load_strips(_: Any, array: Any, starts: Any, offset: Any, lengths: Any) -> Any:
    """A register's worth of numbers from `offset` past each start, end to end. In a table, starts are rows.

    A strip is zero from its length on, and that memory is not touched.
    """
    width = _strip_width(array)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = context.get_value_type(_Lanes(array.dtype, width))
        shape = context.make_array(array)(context, builder, values[0]).shape
        pitch = builder.extract_value(shape, 1) if array.ndim == 2 else _INT64(1)
        limits, strips = _as_lanes(context, builder, values[3], lengths, starts), []
        for index in map(_INT32, range(starts.count)):
            start = builder.add(builder.mul(builder.extract_element(values[1], index), pitch), values[2])
            limit = _repeat(builder, builder.trunc(builder.extract_element(limits, index), _INT32), width)
            mask = builder.icmp_signed("<", _indices(range(width)), limit)
            arguments = _address(context, builder, array, values[0], start, width), _INT32(1), mask
            strips.append(_call(builder, "masked.load.{}.p0", vector, vector, (*arguments, vector(None))))
        while len(strips) > 1:
            strips = [_join(builder, *strips[i : i + 2]) for i in range(0, len(strips), 2)]
        return strips[0]

    return _Lanes(array.dtype, starts.count * width)(array, starts, types.int64, lengths), emit


# Lane by lane


@_intrinsic
def indices(_: Any) -> Any:
    """From 0 to 7."""
    return _Lanes(types.int64)(), lambda *_: ir.VectorType(_INT64, LANES)(list(range(LANES)))


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    number = types.unliteral(number)
    return _Lanes(number)(number), lambda _, builder, __, values: _repeat(builder, values[0], LANES)


@_intrinsic
def as_type(_: Any, lanes: Any, dtype: Any) -> Any:
    """Widen to `np.float64` or `np.int64`."""
    signed = getattr(lanes.dtype, "signed", False)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(lanes.dtype, types.Float):
            widen = builder.fpext
        elif dtype.dtype == types.float64:
            widen = builder.sitofp if signed else builder.uitofp
        else:
            widen = builder.sext if signed else builder.zext
        return widen(values[0], context.get_value_type(signature.return_type))

    return _Lanes(dtype.dtype, lanes.count)(lanes, dtype), emit


@_intrinsic
def reinterpret(_: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits as another type."""
    result = _Lanes(dtype.dtype)
    return result(lanes, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(*values[:2], _as_lanes(context, builder, values[2], other, chosen))

    return chosen(mask, chosen, other), emit


@_intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, values: _call(
        builder, "sqrt.{}", values[0].type, values[0].type, values
    )


# Across lanes


@_intrinsic
def joined(_: Any, front: Any, back: Any) -> Any:
    both = _Lanes(front.dtype, 2 * front.count)
    return both(front, front), lambda _, builder, __, values: _join(builder, *values)


@_intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return lanes.dtype(lanes, types.int64), lambda _, builder, __, values: builder.extract_element(*values)


@_intrinsic
def with_lane(_: Any, lanes: Any, number: Any, index: Any) -> Any:
    signature = lanes(lanes, lanes.dtype, types.int64)
    return signature, lambda _, builder, __, values: builder.insert_element(*values)


@_intrinsic
def first_true(_: Any, mask: Any) -> Any:
    """Its index, or `LANES` if there is none."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(LANES))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), _INT64)

    return types.int64(mask), emit


@_intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """Of floats that are not NaN, or of integers that are not negative."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        name, flags = ("fmax", ("nnan",)) if isinstance(lanes.dtype, types.Float) else ("umax", ())
        return _call(
            builder, f"vector.reduce.{name}.{{}}", values[0].type, values[0].type.element, values, flags
        )

    return lanes.dtype(lanes), emit


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector, element = values[0].type, values[0].type.element
        return _call(builder, "vector.reduce.fadd.{}", vector, element, (element(0), *values), ("reassoc",))

    return lanes.dtype(lanes), emit


@_intrinsic
def strip_totals(_: Any, strips: Any) -> Any:
    count = strips.count // _strip_width(strips)

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums, add = values[0], builder.fadd if isinstance(strips.dtype, types.Float) else builder.add
        while sums.type.count > count:
            evens_and_odds = (_indices(range(first, sums.type.count, 2)) for first in (0, 1))
            sums = add(*(builder.shuffle_vector(sums, sums, picks) for picks in evens_and_odds))
        return sums

    return _Lanes(strips.dtype, count)(strips), emit


def _address(context: Any, builder: Any, array: Any, value: Any, start: Any, count: int) -> Any:
    if array.layout != "C":
        raise TypeError(f"lanes need a contiguous array, not {array}")
    first = builder.gep(context.make_array(array)(context, builder, value).data, [start])
    return builder.bitcast(first, context.get_value_type(_Lanes(array.dtype, count)).as_pointer())


def _indices(numbers: range) -> Any:
    return ir.VectorType(_INT32, len(numbers))(list(numbers))


def _join(builder: Any, front: Any, back: Any) -> Any:
    return builder.shuffle_vector(front, back, _indices(range(2 * front.type.count)))


def _strip_width(numbers: Any) -> int:
    return _REGISTER_BITS // numbers.dtype.bitwidth  # type: ignore[no-any-return]


def _repeat(builder: Any, number: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, count)(None))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Any) -> Any:
    if given == lanes:
        return value
    return _repeat(builder, context.cast(builder, value, given, lanes.dtype), lanes.count)


def _call(builder: Any, name: str, vector: Any, result: Any, arguments: Any, flags: Any = ()) -> Any:
    name = "llvm." + name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    compares = not instruction[0].isalpha()

    def result_type(left: Any, right: Any) -> Any:
        lanes, other = (left, right) if isinstance(left, _Lanes) else (right, left)
        if isinstance(lanes, _Lanes) and (other == lanes or isinstance(other, types.Number)):
            return _Lanes(types.boolean, lanes.count) if compares else lanes
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(given for given in signature.args if isinstance(given, _Lanes))
        both = [
            _as_lanes(context, builder, *side, lanes) for side in zip(values, signature.args, strict=True)
        ]
        floats = isinstance(lanes.dtype, types.Float)
        if compares:
            integers = builder.icmp_signed if getattr(lanes.dtype, "signed", False) else builder.icmp_unsigned
            return (builder.fcmp_ordered if floats else integers)(instruction, *both)
        if floats:
            return getattr(builder, "f" + instruction)(*both, flags=("contract",))
        return getattr(builder, instruction)(*both)

    type_callable(operation)(lambda _: result_type)
    for sides in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(operation, *sides)(_as_written(emit))


for _operation, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.rshift: "ashr",
    operator.eq: "==",
    operator.ne: "!=",
    operator.gt: ">",
    operator.ge: ">=",
}.items():
    _define(_operation, _instruction)
