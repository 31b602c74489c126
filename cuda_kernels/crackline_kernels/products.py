"""The inner loop of a network's layer, written in LLVM's vector types.

Numba cannot keep a block of sums in registers by itself. Each step multiplies four bytes of input
by four weights for each output, and the integers are the same on any processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from crackline_kernels.vectors import clamped_to, repeated

_ASKED = vars(config)["CPU_FEATURES"]  # Numba may be told to compile for another processor.
_FEATURES = (get_host_cpu_features() if _ASKED is None else _ASKED).split(",")
# A block is so many places by up to so many vectors of outputs, which is what the registers hold.
PLACES, MOST_VECTORS, OUTPUTS = (8, 3, 16) if "+avx512bw" in _FEATURES else (5, 2, 8)

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F32 = ir.FloatType()
_SUMS, _VALUES, _BYTES = (ir.VectorType(kind, OUTPUTS) for kind in (_I32, _F32, _I8))
_PAIRS, _QUADS = ir.VectorType(_I16, 2 * OUTPUTS), ir.VectorType(_I8, 4 * OUTPUTS)
_EVEN, _ODD = (_SUMS(list(range(first, 2 * OUTPUTS, 2))) for first in (0, 1))
_ARRAYS = (_I8, _I32, _I32, _I32, _I32, _F32, _I8, _I8)


def _call(b: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), arguments)


def _add_products(b: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Each lane of `inputs` holds four unsigned bytes, and each of `weights` four signed ones."""
    if ("+avx512vnni" if OUTPUTS == 16 else "+avxvnni") in _FEATURES:
        return _call(b, f"llvm.x86.avx512.vpdpbusd.{32 * OUTPUTS}", _SUMS, sums, inputs, weights)
    if "+avx2" in _FEATURES:
        name = "avx512.pmaddubs.w.512" if OUTPUTS == 16 else "avx2.pmadd.ub.sw"
        factors = (b.bitcast(each, _QUADS) for each in (inputs, weights))
        pairs = _call(b, f"llvm.x86.{name}", _PAIRS, *factors)
    else:
        inputs, weights, byte = b.bitcast(inputs, _PAIRS), b.bitcast(weights, _PAIRS), _PAIRS(8)
        first = b.mul(b.and_(inputs, _PAIRS(255)), b.ashr(b.shl(weights, byte), byte))
        pairs = b.add(first, b.mul(b.lshr(inputs, byte), b.ashr(weights, byte)))
    wide = b.sext(pairs, ir.VectorType(_I32, 2 * OUTPUTS))
    return b.add(sums, b.add(*(b.shuffle_vector(wide, wide, half) for half in (_EVEN, _ODD))))


class _Writer:
    def __init__(self, builder: Any) -> None:
        self.b = builder

    def at(self, pointer: Any, index: Any, kind: Any = None) -> Any:
        pointer = self.b.gep(pointer, [_I64(index) if isinstance(index, int) else index])
        return self.b.bitcast(pointer, kind.as_pointer()) if kind else pointer

    def load(self, pointer: Any, index: Any, kind: Any) -> Any:
        return self.b.load(self.at(pointer, index, kind), align=1)

    def index(self, table: Any, entry: Any) -> Any:
        return self.b.sext(self.load(table, entry, _I32), _I64)

    def block(self, vectors: int, arrays: list[Any], numbers: list[Any], levels: list[Any]) -> None:
        b = self.b
        source, starts, offsets, weights, biases, scales, skip, target = arrays
        first, last, taps, unit, quads, outputs, skips = numbers
        columns = [b.add(first, _I64(n)) for n in range(PLACES)]
        columns = [b.select(b.icmp_signed("<", each, last), each, last) for each in columns]
        lanes = range(0, vectors * OUTPUTS, OUTPUTS)
        sums = [
            [cgutils.alloca_once_value(b, self.load(biases, lane, _SUMS)) for lane in lanes]
            for _ in columns
        ]
        with cgutils.for_range(b, taps) as tap:
            entries = (b.add(b.mul(column, taps), tap.index) for column in columns)
            inputs = [self.at(source, b.mul(self.index(starts, n), unit)) for n in entries]
            with cgutils.for_range(b, quads) as quad:
                row = self.at(weights, b.mul(b.add(b.mul(tap.index, quads), quad.index), outputs))
                factors = [self.load(row, lane, _SUMS) for lane in lanes]
                offset = self.index(offsets, quad.index)
                for place, place_sums in zip(inputs, sums, strict=True):
                    four = repeated(b, self.load(place, offset, _I32), OUTPUTS)
                    for total, factor in zip(place_sums, factors, strict=True):
                        b.store(_add_products(b, b.load(total), four, factor), total)
        floor, skip_gain = (repeated(b, level, OUTPUTS) for level in levels)
        least = clamped_to(b, floor, _VALUES(0.0), None)
        gains = [self.load(scales, lane, _VALUES) for lane in lanes]
        with b.if_else(b.icmp_signed("!=", skips, _I64(0))) as branches:
            for branch, adds in zip(branches, (True, False), strict=True):
                with branch:
                    for column, place_sums in zip(columns, sums, strict=True):
                        for lane, total, gain in zip(lanes, place_sums, gains, strict=True):
                            place = b.add(b.mul(column, outputs), _I64(lane))
                            value = b.fmul(b.sitofp(b.load(total), _VALUES), gain)
                            if adds:
                                added = b.uitofp(self.load(skip, place, _BYTES), _VALUES)
                                value = clamped_to(b, value, floor, None)
                                value = b.fadd(value, b.fmul(added, skip_gain))
                            lowest = _VALUES(0.0) if adds else least
                            value = clamped_to(b, value, lowest, _VALUES(255.0))
                            value = b.trunc(b.fptosi(value, _SUMS), _BYTES)
                            b.store(value, self.at(target, place, _BYTES), align=1)


def block_of(vectors: int) -> Callable[..., None]:
    """Return what computes one block, from the three tuples that `_Writer.block` unpacks."""

    def write(_: Any, builder: Any, __: Any, arguments: list[Any]) -> None:
        addresses, numbers, levels = (cgutils.unpack_tuple(builder, each) for each in arguments)
        arrays = [
            builder.inttoptr(address, kind.as_pointer())
            for address, kind in zip(addresses, _ARRAYS, strict=True)
        ]
        _Writer(builder).block(vectors, arrays, numbers, levels)

    def block(context: Any, addresses: Any, numbers: Any, levels: Any) -> Any:
        tuples = (types.int64, len(_ARRAYS)), (types.int64, 7), (types.float32, 2)
        return types.void(*(types.UniTuple(*each) for each in tuples)), write

    typed: Callable[..., None] = intrinsic(block)
    return typed
