"""Determinants and inverses of values whose rows lie along axis 0 and whose columns lie along axis 1."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.numeric.grids import MAX_PRODUCTS, Dual, Grid, Value, extents_of, renamed, require_room, scaled, times
from derive.numeric.precision import Numbers, convert, finite, is_precise, noise, undefined_where

STEP_COST = 2000  # one step of elimination takes as long as this many products, however small the matrix


def invert(matrix: Value, order: int) -> tuple[Value, Value]:
    """The determinant and the inverse, by d det(A) = det(A) tr(A⁻¹ dA) and d(A⁻¹) = −A⁻¹ dA A⁻¹."""
    if isinstance(matrix, Grid):
        return _invert_each(matrix, order)
    determinant, inverse = invert(matrix.primal, order)
    trace = times(renamed(inverse, {0: 1, 1: 0}), matrix.tangent, {0: order, 1: order})
    change = _product(_product(inverse, matrix.tangent, order), inverse, order)
    return Dual(matrix.level, determinant, times(determinant, trace)), Dual(matrix.level, inverse, scaled(change, -1))


def _product(first: Value, second: Value, order: int) -> Value:
    return times(renamed(first, {1: 2}), renamed(second, {0: 2}), {2: order})


def _invert_each(matrices: Grid, order: int) -> tuple[Grid, Grid]:
    batch = {axis: extent for axis, extent in extents_of(matrices).items() if axis not in (0, 1)}
    require_room(math.prod(batch.values()) * order * (order**2 + STEP_COST), is_precise(matrices.data), MAX_PRODUCTS)
    data = matrices.filled({**batch, 0: order, 1: order})
    determinants, inverses = np.empty(data.shape[:-2], data.dtype), np.empty(data.shape, data.dtype)
    for position in np.ndindex(determinants.shape):
        determinants[position], inverses[position] = _eliminate(data[position])
    return Grid(tuple(batch), determinants), Grid((*batch, 0, 1), inverses)


def _eliminate(matrix: Numbers) -> tuple[Any, Numbers]:
    """Gauss–Jordan elimination with row pivots. A pivot that is lost in the rounding of its column counts as zero."""
    order = len(matrix)
    undefined = undefined_where(True, matrix)
    if not finite(matrix).all():
        return undefined[0, 0], undefined
    rows = np.hstack([matrix, convert(np.eye(order), is_precise(matrix))])
    determinant: Any = 1
    for column in range(order):
        best = column + int(np.argmax(abs(rows[column:, column])))
        pivot = rows[best, column]
        if abs(pivot) <= noise(matrix) * abs(matrix[:, column]).max():
            return 0, undefined
        determinant = determinant * (pivot if best == column else -pivot)
        pivot_row = rows[best] / pivot
        rows[best] = rows[column]
        rows = rows - np.outer(rows[:, column], pivot_row)
        rows[column] = pivot_row
    return determinant, rows[:, order:]
