"""The one distance computation: a point against a block of 64 keys, as explicit vector code.

A block is laid out [feature, lane], so that one feature of all its keys is one `<64 x float>`.
LLVM lowers that to whatever the processor has. Plain loops are 2 to 8 times slower.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_cluster.core.arrays import Keys
from stream_cluster.core.jit import kernel

LANES = 64
LANE_BITS = LANES - 1

Lowering: TypeAlias = tuple[Any, Callable[..., Any]]

_LARGEST = 0x7F7FFFFF  # the bits of the largest float32
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)


@kernel
def blocks(count: int, features: int) -> Keys:
    """Uninitialised blocks that start on a cache line. Loads across two lines cost double."""
    size = count * features * LANES
    memory = np.empty(size + 16, np.float32)
    skip = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[skip : skip + size].reshape(count, features, LANES)


@kernel
def packed(keys: Keys, padding: float) -> Keys:
    """The rows of `keys` as blocks. Spare lanes padded with infinity are never the nearest."""
    count, features = keys.shape
    result = blocks(-(-count // LANES), features)
    for i in range(len(result) * LANES):
        for j in range(features):
            result[i // LANES, j, i & LANE_BITS] = keys[i, j] if i < count else padding
    return result


class _Code:
    """Emits vector instructions over an intrinsic's arguments, which are contiguous arrays."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def lanes(self, array: Any, index: Any = None, kind: Any = _FLOATS) -> Any:
        offset = self.builder.mul(cgutils.intp_t(LANES), index or cgutils.intp_t(0))
        return self.builder.bitcast(self.builder.gep(array.data, [offset]), kind.as_pointer())

    def load(self, array: Any, index: Any = None, kind: Any = _FLOATS) -> Any:
        return self.builder.load(self.lanes(array, index, kind), align=4)

    def splat(self, value: Any) -> Any:
        vector = ir.VectorType(value.type, LANES)(ir.Undefined)
        first = self.builder.insert_element(vector, value, _INT(0))
        return self.builder.shuffle_vector(first, vector, _INTS(None))

    def call(self, name: str, result: Any, *values: Any, **options: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values, **options)

    def distances(self, block: Any, point: Any, stretch: Any = None) -> Any:
        builder = self.builder
        total = cgutils.alloca_once_value(builder, _FLOATS(None))
        with cgutils.for_range(builder, point.nitems) as loop:
            value = self.splat(builder.load(builder.gep(point.data, [loop.index])))
            gap = builder.fsub(value, self.load(block, loop.index))
            if stretch is not None:
                gap = builder.fmul(gap, self.load(stretch, loop.index))
            summed = self.call("llvm.fmuladd.v64f32", _FLOATS, gap, gap, builder.load(total))
            builder.store(summed, total)
        return builder.load(total)

    def tagged(self, distances: Any) -> Any:
        # Floats of one sign order as their bits do. With its lane in the low bits of each,
        # one integer minimum finds both the least distance and whose it is.
        bits = self.builder.and_(self.builder.bitcast(distances, _INTS), _INTS(~LANE_BITS))
        return self.builder.or_(bits, _INTS(list(range(LANES))))

    def least(self, distances: Any) -> Any:
        return self.call("llvm.vector.reduce.smin.v64i32", _INT, self.tagged(distances))


@intrinsic
def nearest(_: Any, block: Any, point: Any) -> Lowering:
    """The nearest key, as a match: its squared distance's bits, with its lane in the lowest."""

    def emit(*arguments: Any) -> Any:
        code = _Code(*arguments)
        block, point = code.arguments
        return code.least(code.distances(block, point))

    return types.int32(block, point), emit


@intrinsic
def mean_nearest(_: Any, block: Any, point: Any, stretch: Any, bars: Any) -> Lowering:
    """The mean over the block's quarters of the distance, not squared, to the nearest key in each.

    Each key has its own stretch of each feature. There is a mean for each of the two rows of
    `bars`, whose bits bar lanes. Last comes the first row's match in the last quarter.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature, values)
        block, point, stretch, bars = code.arguments
        matches = code.tagged(code.distances(block, point, stretch))
        halves = [builder.or_(matches, code.load(bars, cgutils.intp_t(i), _INTS)) for i in (0, 1)]
        for width in 64, 32, 16, 8:  # each round keeps the lesser of two neighbours
            kind = ir.VectorType(_INT, width)
            even, odd = (
                builder.shuffle_vector(*halves, kind(list(range(first, 2 * width, 2))))
                for first in (0, 1)
            )
            halves = [code.call(f"llvm.smin.v{width}i32", kind, even, odd)] * 2
        finite = code.call("llvm.smin.v8i32", kind, halves[0], kind(_LARGEST))
        squares = builder.bitcast(builder.and_(finite, kind(~LANE_BITS)), ir.VectorType(_FLOAT, 8))
        roots = code.call("llvm.sqrt.v8f32", squares.type, squares)
        each = [builder.extract_element(roots, _INT(i)) for i in range(8)]
        means = [builder.fmul(reduce(builder.fadd, each[i : i + 4]), _FLOAT(0.25)) for i in (0, 4)]
        match = builder.extract_element(finite, _INT(3))
        return context.make_tuple(builder, signature.return_type, [*means, match])

    return types.Tuple([types.float32, types.float32, types.int32])(
        block, point, stretch, bars
    ), emit


@intrinsic
def cheapest(_: Any, block: Any, point: Any, masses: Any, mass: Any) -> Lowering:
    """As `nearest`, by Ward's measure: the squared error that merging the two would add."""

    def emit(*arguments: Any) -> Any:
        code = _Code(*arguments)
        builder = code.builder
        block, point, masses, mass = code.arguments
        theirs, own = code.load(masses), code.splat(mass)
        harmonic = builder.fmul(own, builder.fdiv(theirs, builder.fadd(own, theirs)))
        return code.least(builder.fmul(code.distances(block, point), harmonic))

    return types.int32(block, point, masses, types.float32), emit


@intrinsic
def claim(
    _: Any, block: Any, point: Any, best: Any, owners: Any, owner: Any, mass: Any
) -> Lowering:
    """Give `owner` the keys nearer to `point` than `best`, and return the sum of mass * best."""

    def emit(*arguments: Any) -> Any:
        code = _Code(*arguments)
        builder = code.builder
        block, point, best, owners, owner, mass = code.arguments
        new, old = code.distances(block, point), code.load(best)
        nearer = builder.fcmp_ordered("<", new, old)
        least = builder.select(nearer, new, old)
        claimed = builder.select(nearer, code.splat(owner), code.load(owners, kind=_INTS))
        builder.store(least, code.lanes(best), align=4)
        builder.store(claimed, code.lanes(owners, kind=_INTS), align=4)
        costs = builder.fmul(least, code.load(mass))
        name = "llvm.vector.reduce.fadd.v64f32"
        return code.call(name, _FLOAT, _FLOAT(0), costs, fastmath=["reassoc"])

    return types.float32(block, point, best, owners, types.int32, mass), emit


@intrinsic
def prefetch(_: Any, row: Any) -> Lowering:
    """Start to fetch a contiguous row from memory, and do not wait for it."""

    def emit(*arguments: Any) -> None:
        code = _Code(*arguments)
        (row,), builder, index = code.arguments, code.builder, cgutils.intp_t
        start, size = (
            builder.bitcast(row.data, cgutils.voidptr_t),
            builder.mul(row.nitems, row.itemsize),
        )
        with cgutils.for_range_slice(builder, index(0), size, index(64)) as (offset, _):
            line = builder.gep(start, [offset])
            code.call("llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))

    return types.void(row), emit


@intrinsic
def distance_of(_: Any, match: Any) -> Lowering:
    """The squared distance in a match."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.and_(values[0], _INT(~LANE_BITS)), _FLOAT)

    return types.float32(types.int32), emit
