"""Steps on a whole row of a tile, for loops that are too short for Numba to vectorise.

They are written in LLVM's vector types, which any processor can run. None checks its bounds, and
each takes its arrays as flat.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from crackline_kernels.vectors import pointer_to, repeated

TILE_PX = 16
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ROW = ir.VectorType(_I32, TILE_PX)
_EVEN, _ODD = (ir.Constant(_ROW, list(range(first, 2 * TILE_PX, 2))) for first in (0, 1))


def _repeated(builder: Any, value: Any, element: Any) -> Any:
    return repeated(builder, builder.trunc(value, element), TILE_PX)


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(TILE_PX)), _I64)


def _add(builder: Any, pointer: Any, values: Any) -> None:
    builder.store(builder.add(builder.load(pointer, align=1), values), pointer, align=1)


def _over(typer: Any, plane: Any, at: Any, level: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        row = builder.load(
            pointer_to(context, builder, plane, values[0], values[1], TILE_PX), align=1
        )
        levels = _repeated(builder, values[2], ir.IntType(8))
        return _bits(builder, builder.icmp_unsigned(">", row, levels))

    return types.int64(plane, types.int64, types.int64), write


# A bit for each byte of `plane[at:][:TILE_PX]` that is over a level, with the first as the lowest.
over: Callable[..., int] = intrinsic(_over)


def _copy_over(typer: Any, target: Any, to: Any, plane: Any, at: Any, level: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        row = builder.load(
            pointer_to(context, builder, plane, values[2], values[3], TILE_PX), align=1
        )
        kept = builder.icmp_unsigned(">", row, _repeated(builder, values[4], ir.IntType(8)))
        pointer = pointer_to(context, builder, target, values[0], values[1], TILE_PX)
        builder.store(builder.select(kept, row, row.type(None)), pointer, align=1)

    return types.void(target, types.int64, plane, types.int64, types.int64), write


# target[to:][:TILE_PX] = plane[at:][:TILE_PX], with zeros for the bytes that are not over a level.
copy_over: Callable[..., None] = intrinsic(_copy_over)


def _long_pairs(typer: Any, pairs: Any, at: Any, least: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        row = builder.load(
            pointer_to(context, builder, pairs, values[0], values[1], 2 * TILE_PX), align=1
        )
        a, b = (
            builder.sext(builder.shuffle_vector(row, row, half), ir.VectorType(_I64, TILE_PX))
            for half in (_EVEN, _ODD)
        )
        squares = builder.add(builder.mul(a, a), builder.mul(b, b))
        limits = _repeated(builder, builder.mul(values[2], values[2]), _I64)
        return _bits(builder, builder.icmp_signed(">=", squares, limits))

    return types.int64(pairs, types.int64, types.int64), write


# A bit for each pair of int32 in `pairs[at:][: 2 * TILE_PX]` whose length is `least` or more.
long_pairs: Callable[..., int] = intrinsic(_long_pairs)


def _dot(
    typer: Any, plane: Any, i: Any, i_step: Any, field: Any, j: Any, j_step: Any, rows: Any
) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        wide, sums = (
            ir.VectorType(_I32, 2 * TILE_PX),
            cgutils.alloca_once_value(builder, _ROW(None)),
        )

        def row(kind: Any, array: Any, first: Any, step: Any, number: Any) -> Any:
            index = builder.add(first, builder.mul(step, number))
            return builder.load(
                pointer_to(context, builder, kind, array, index, wide.count), align=1
            )

        with cgutils.for_range(builder, values[6]) as loop:
            one = builder.zext(row(plane, values[0], values[1], values[2], loop.index), wide)
            other = builder.sext(row(field, values[3], values[4], values[5], loop.index), wide)
            products = builder.mul(one, other)
            even, odd = (builder.shuffle_vector(products, products, half) for half in (_EVEN, _ODD))
            _add(builder, sums, builder.add(even, odd))
        name, kind = f"llvm.vector.reduce.add.v{TILE_PX}i32", ir.FunctionType(_I32, [_ROW])
        add = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(add, [builder.load(sums)])

    number = types.int64
    return types.int32(plane, number, number, field, number, number, number), write


# The sum of products of bytes from `plane[i]` and int16 from `field[j]`, in rows of 2 * TILE_PX.
dot: Callable[..., int] = intrinsic(_dot)


def _add_scaled(typer: Any, sums: Any, at: Any, field: Any, j: Any, factor: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        row = builder.load(
            pointer_to(context, builder, field, values[2], values[3], TILE_PX), align=1
        )
        products = builder.mul(builder.sext(row, _ROW), _repeated(builder, values[4], _I32))
        _add(builder, pointer_to(context, builder, sums, values[0], values[1], TILE_PX), products)

    return types.void(sums, types.int64, field, types.int64, types.int64), write


# sums[at:][:TILE_PX] += field[j:][:TILE_PX] * factor, from int16 into int32.
add_scaled: Callable[..., None] = intrinsic(_add_scaled)


def _lowest(typer: Any, bits: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), write


# The place of the lowest bit that is set.
lowest: Callable[..., int] = intrinsic(_lowest)
