"""Steps on a whole row of a tile, for loops that are too short for Numba to vectorise.

They are written in LLVM's vector types, which any processor can run. None checks its bounds, and
each takes its arrays as flat.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

TILE_PX = 16
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ROW = ir.VectorType(_I32, TILE_PX)
_EVEN, _ODD = (ir.Constant(_ROW, list(range(first, 2 * TILE_PX, 2))) for first in (0, 1))


def _at(context: Any, builder: Any, kind: Any, place: list[Any], lanes: int) -> Any:
    array, index = place
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(first.type.pointee, lanes).as_pointer())


def _repeated(builder: Any, value: Any, element: Any) -> Any:
    blank = ir.VectorType(element, TILE_PX)(None)
    first = builder.insert_element(blank, builder.trunc(value, element), _I32(0))
    return builder.shuffle_vector(first, first, _ROW(None))


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(TILE_PX)), _I64)


def _add(builder: Any, pointer: Any, values: Any) -> None:
    builder.store(builder.add(builder.load(pointer, align=1), values), pointer, align=1)


def _over(typer: Any, plane: Any, at: Any, level: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        row = builder.load(_at(context, builder, plane, values[:2], TILE_PX), align=1)
        levels = _repeated(builder, values[2], ir.IntType(8))
        return _bits(builder, builder.icmp_unsigned(">", row, levels))

    return types.int64(plane, types.int64, types.int64), write


# A bit for each byte of `plane[at:][:TILE_PX]` that is over a level, with the first as the lowest.
over: Callable[..., int] = intrinsic(_over)


def _copy_over(typer: Any, target: Any, to: Any, plane: Any, at: Any, level: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        row = builder.load(_at(context, builder, plane, values[2:4], TILE_PX), align=1)
        kept = builder.icmp_unsigned(">", row, _repeated(builder, values[4], ir.IntType(8)))
        pointer = _at(context, builder, target, values[:2], TILE_PX)
        builder.store(builder.select(kept, row, row.type(None)), pointer, align=1)

    return types.void(target, types.int64, plane, types.int64, types.int64), write


# target[to:][:TILE_PX] = plane[at:][:TILE_PX], with zeros for the bytes that are not over a level.
copy_over: Callable[..., None] = intrinsic(_copy_over)


def _long_pairs(typer: Any, pairs: Any, at: Any, least: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        row = builder.load(_at(context, builder, pairs, values[:2], 2 * TILE_PX), align=1)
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


def _add_products(typer: Any, sums: Any, at: Any, plane: Any, i: Any, field: Any, j: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        wide = ir.VectorType(_I32, 2 * TILE_PX)
        one = builder.load(_at(context, builder, plane, values[2:4], wide.count), align=1)
        other = builder.load(_at(context, builder, field, values[4:], wide.count), align=1)
        products = builder.mul(builder.zext(one, wide), builder.sext(other, wide))
        even, odd = (builder.shuffle_vector(products, products, half) for half in (_EVEN, _ODD))
        _add(builder, _at(context, builder, sums, values[:2], TILE_PX), builder.add(even, odd))

    return types.void(sums, types.int64, plane, types.int64, field, types.int64), write


# Adds 2 * TILE_PX products of bytes `plane[i:]` and int16 `field[j:]`, in pairs, to `sums[at:]`.
add_products: Callable[..., None] = intrinsic(_add_products)


def _add_scaled(typer: Any, sums: Any, at: Any, field: Any, j: Any, factor: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        row = builder.load(_at(context, builder, field, values[2:4], TILE_PX), align=1)
        products = builder.mul(builder.sext(row, _ROW), _repeated(builder, values[4], _I32))
        _add(builder, _at(context, builder, sums, values[:2], TILE_PX), products)

    return types.void(sums, types.int64, field, types.int64, types.int64), write


# sums[at:][:TILE_PX] += field[j:][:TILE_PX] * factor, from int16 into int32.
add_scaled: Callable[..., None] = intrinsic(_add_scaled)


def _lowest(typer: Any, bits: Any) -> Any:
    def write(context: Any, builder: Any, _: Any, values: list[Any]) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), write


# The place of the lowest bit that is set.
lowest: Callable[..., int] = intrinsic(_lowest)
