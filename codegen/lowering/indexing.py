"""Subscripts of any form, as arrays of integers: labels, diagonals and floors. Repeated ones add up when scattered."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from codegen import arrays
from codegen.arrays import Op
from codegen.lowering.values import Axes, Value, extents
from codegen.sizes import equal
from derive.calculus.bounds import within
from derive.ir.nodes import Expr, Index, free_indices

Positions = Callable[[Expr, Expr], Value]  # the values of a subscript along an axis of the given extent


def gather(array: Op, subscripts: Sequence[Expr], positions: Positions) -> Value:
    whole = _whole_axes(subscripts, array.shape)
    start, stop = whole.index(False), len(whole) - whole[::-1].index(False)
    picked = free_indices(subscripts[start:stop])
    keys = _keys(subscripts[start:stop], array.shape[start:stop], picked, positions)
    axes = (*free_indices(subscripts[:start]), *picked, *free_indices(subscripts[stop:]))
    return Value(Op("gather", (array, *keys), extents(axes), array.kind, (start,)), axes)


def scatter(base: Op, subscripts: Sequence[Expr], value: Value, positions: Positions) -> Op:
    whole = _whole_axes(subscripts, base.shape)
    stop = len(whole) - whole[::-1].index(False)
    picked = free_indices(subscripts[:stop])
    keys = _keys(subscripts[:stop], base.shape[:stop], picked, positions)
    unclipped = [at for at, extent in zip(subscripts, base.shape, strict=True) if not within(at, extent)]
    distinct = all(index in unclipped for index in picked)
    source = value.aligned((*picked, *free_indices(subscripts[stop:])))
    source = source if distinct and source.name == "number" else arrays.as_real(source)
    return Op("add_once" if distinct else "add_at", (base, source, *keys), base.shape)


def _whole_axes(subscripts: Sequence[Expr], shape: Sequence[Expr]) -> list[bool]:
    """Which axes are taken entire, by an index that no other subscript has."""
    used = [index for subscript in subscripts for index in subscript.free]
    return [
        isinstance(subscript, Index) and used.count(subscript) == 1 and equal(subscript.extent, extent)
        for subscript, extent in zip(subscripts, shape, strict=True)
    ]


def _keys(subscripts: Sequence[Expr], shape: Sequence[Expr], axes: Axes, positions: Positions) -> list[Op]:
    return [positions(subscript, extent).aligned(axes) for subscript, extent in zip(subscripts, shape, strict=True)]
