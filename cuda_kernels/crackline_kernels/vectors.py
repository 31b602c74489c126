"""Steps on whole vectors, for loops that are too short for Numba to vectorise.

They are written in LLVM's vector types, which any processor can run. None checks its bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from crackline_kernels.array import Array

LANES, BYTES = 16, 128
_I8, _I32 = ir.IntType(8), ir.IntType(32)
_WIDE, _FLOATS = ir.VectorType(_I32, BYTES), ir.VectorType(ir.FloatType(), LANES)


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))


def clamped_to(builder: Any, value: Any, least: Any, most: Any) -> Any:
    for comparison, limit in ((">", least), ("<", most)):
        if limit is not None:
            value = builder.select(builder.fcmp_ordered(comparison, value, limit), value, limit)
    return value


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(first.type.pointee, lanes).as_pointer())


def _bytes(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.load(pointer_to(context, builder, kind, array, index, BYTES), align=1)


def _first(builder: Any, count: Any) -> Any:
    counts = repeated(builder, builder.trunc(count, _I8), BYTES)
    return builder.icmp_unsigned("<", counts.type(list(range(BYTES))), counts)


def _total(builder: Any, wide: Any) -> Any:
    name, kind = f"llvm.vector.reduce.add.v{BYTES}i32", ir.FunctionType(_I32, [_WIDE])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [wide])


def _distance(typer: Any, one: Any, i: Any, other: Any, j: Any, count: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        a = _bytes(context, builder, one, *values[:2])
        b = _bytes(context, builder, other, *values[2:4])
        b = builder.select(_first(builder, values[4]), b, a)
        change = builder.sub(builder.zext(a, _WIDE), builder.zext(b, _WIDE))
        falls = builder.icmp_signed("<", change, _WIDE(None))
        return _total(builder, builder.select(falls, builder.sub(_WIDE(None), change), change))

    return types.int32(one, types.int64, other, types.int64, types.int64), write


def _count_above(typer: Any, array: Any, at: Any, level: Any, count: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        found = _bytes(context, builder, array, *values[:2])
        above = builder.icmp_unsigned(">", found, repeated(builder, values[2], BYTES))
        return _total(builder, builder.zext(builder.and_(above, _first(builder, values[3])), _WIDE))

    return types.int32(array, types.int64, types.uint8, types.int64), write


# Each takes `count` bytes from an index, though it reads `BYTES`, which is the most.
distance: Callable[..., int] = intrinsic(_distance)  # The sum of |one - other|.
count_above: Callable[..., int] = intrinsic(_count_above)


def _prefetch(typer: Any, array: Any, at: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        pointer = builder.bitcast(
            pointer_to(context, builder, array, values[0], values[1], 1), _I8.as_pointer()
        )
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _I32(0), _I32(2), _I32(1)])  # Data, to be read soon.

    return types.void(array, types.int64), write


# Starts to bring an element into the cache, while other work goes on. Any index is safe.
prefetch: Callable[..., None] = intrinsic(_prefetch)


class _Vector(types.Type):
    """`LANES` values of float32 in a register. They add, subtract and multiply as arrays do."""


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(operation, _Vector, _Vector)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _spread(typer: Any, value: Any) -> Any:
    return _VECTOR(types.float32), lambda _, builder, __, given: repeated(builder, given[0], LANES)


def _clamped(typer: Any, vector: Any, least: Any, most: Any) -> Any:
    def write(_: Any, builder: Any, __: Any, values: list[Any]) -> Any:
        limits = (repeated(builder, limit, LANES) for limit in values[1:])
        return clamped_to(builder, values[0], *limits)

    return _VECTOR(_VECTOR, types.float32, types.float32), write


def _load(typer: Any, array: Any, at: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        found = builder.load(
            pointer_to(context, builder, array, values[0], values[1], LANES), align=1
        )
        return found if array.dtype == types.float32 else builder.uitofp(found, _FLOATS)

    return _VECTOR(array, types.int64), write


def _store(typer: Any, array: Any, at: Any, vector: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        pointer, value = pointer_to(context, builder, array, values[0], values[1], LANES), values[2]
        if array.dtype != types.float32:
            whole = builder.fptosi(value, ir.VectorType(_I32, LANES))
            value = builder.trunc(whole, ir.VectorType(_I8, LANES))
        builder.store(value, pointer, align=1)

    return types.void(array, types.int64, _VECTOR), write


spread: Callable[..., Array] = intrinsic(_spread)  # One value in every lane.
clamped: Callable[..., Array] = intrinsic(_clamped)
# These take an index into a whole array of float32 or of bytes, as if it were flat.
load: Callable[..., Array] = intrinsic(_load)
store: Callable[..., None] = intrinsic(_store)
