"""From index notation to matrix notation, where there is one: Σ_n X[n,i] G[n,j] is XᵀG.

Sums are taken one index at a time, each as one matrix product. No step may have more than two axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from derive.ir.build import ONE, ZERO, div, factors_of, lift, mul, power
from derive.ir.nodes import (
    Add,
    Array,
    Call,
    Const,
    Det,
    Expr,
    Guard,
    Index,
    Inverse,
    Mul,
    Pow,
    Ref,
    Sum,
    Unknown,
    free_indices,
)
from derive.ir.printing import is_negative, split_quotient
from derive.ir.walk import rebuild
from derive.show.matrices import Identity, Ones, Operation, hadamard, linear, matmul, scaled, transpose

Axes = tuple[Index, ...]


class _NoMatrixForm(Exception):
    pass


def matrix_form(entry: Expr, axes: Axes) -> Expr | None:
    """The scalar, vector or matrix whose entry at the axes is the expression, or None if it has no such form."""
    if len(axes) > 2 or any(index not in axes for index in entry.free):
        return None
    try:
        return _whole(entry, axes)
    except _NoMatrixForm:
        return None


def _whole(entry: Expr, axes: Axes) -> Expr:
    """Vectors of ones repeat the entry along the axes that it does not depend on."""
    if entry is ZERO or len(entry.free) == len(axes):
        return _form(entry, axes)
    if len(axes) == 1:
        return scaled(_form(entry, ()), Ones(axes[0].extent))
    row, column = axes
    if column in entry.free:
        return matmul(Ones(row.extent), transpose(_form(entry, (column,))))
    return matmul(_whole(entry, (row,)), transpose(Ones(column.extent)))


def _operand(entry: Expr, axes: Axes) -> Expr:
    """In an entrywise operation a scalar stands for itself, as in 1 − Y."""
    return _whole(entry, axes) if entry.free else _form(entry, ())


@lru_cache(maxsize=1 << 12)
def _form(entry: Expr, axes: Axes) -> Expr:
    """The axes are exactly the free indices. (A ⊙ B)ᵀ is preferred to Aᵀ ⊙ Bᵀ."""
    if len(axes) < 2:
        return _direct(entry, axes)
    return min(_direct(entry, axes), transpose(_direct(entry, axes[::-1])), key=_transposes)


def _transposes(matrix: Expr) -> int:
    return (isinstance(matrix, Operation) and matrix.name == "transpose") + sum(map(_transposes, matrix.children))


def _direct(entry: Expr, axes: Axes) -> Expr:
    match entry:
        case Ref():
            return _selected(Ref(entry.tensor), entry.at, entry.tensor.shape, axes)
        case Inverse(matrix=matrix):
            inverse = Operation("inverse", (_whole(matrix.body, matrix.indices),))
            return _selected(inverse, (entry.row, entry.column), matrix.shape, axes)
        case Det(matrix=matrix) if not matrix.free:
            return Operation("det", (_whole(matrix.body, matrix.indices),))
        case Guard("==", Index() as row, Index() as column) if row.extent is column.extent:
            return Identity(row.extent)
        case Sum():
            return _sum(entry.indices, factors_of(entry.body), axes)
        case Mul():
            return _product(entry.factors, axes)
        case Pow() if len(axes) == 2 and axes[0].extent is axes[1].extent and entry.exponent is not lift(-1):
            return _square_matrix_power(entry, axes)
        case Add() | Pow() | Call() | Guard():
            return rebuild(entry, [_operand(child, axes) for child in entry.children])
        case Unknown() if not entry.at and not any(argument.indices for argument in entry.args):
            return rebuild(entry, [Array((), _operand(argument.body, axes)) for argument in entry.args])
    if entry.children or entry.free:
        raise _NoMatrixForm
    return entry


def _selected(whole: Expr, at: Sequence[Expr], shape: Sequence[Expr], axes: Axes) -> Expr:
    """The whole of a vector or matrix, or its transpose. A matrix with one row or column also counts as a vector."""
    picked = [(entry, size) for entry, size in zip(at, shape, strict=True) if not (entry is ZERO and size is ONE)]
    if len(at) > 2 or not all(isinstance(entry, Index) and entry.extent is size for entry, size in picked):
        raise _NoMatrixForm
    if len(picked) != len(axes):
        raise _NoMatrixForm
    return whole if not axes or at[0] is axes[0] else transpose(whole)


def _square_matrix_power(entry: Pow, axes: Axes) -> Expr:
    """A² would be read as a matrix product, so the entrywise square is A ⊙ A."""
    if entry.exponent not in (lift(2), lift(-2)):
        raise _NoMatrixForm
    square = hadamard(*[_operand(entry.base, axes)] * 2)
    return power(square, -1) if is_negative(entry.exponent) else square


def _product(factors: Sequence[Expr], axes: Axes) -> Expr:
    if not axes:
        return mul(*(_form(factor, ()) for factor in factors))
    scalar = _product([factor for factor in factors if not factor.free], ())
    if len(axes) == 1:
        return scaled(scalar, _entrywise([factor for factor in factors if factor.free], axes))
    row, column = axes
    rows, columns = ([factor for factor in factors if factor.free == (axis,)] for axis in axes)
    both = [factor for factor in factors if len(factor.free) == 2]
    if not both:
        return scaled(scalar, matmul(_entrywise(rows, (row,)), transpose(_entrywise(columns, (column,)))))
    middle = _entrywise(both, axes)
    left = [linear("diag", _entrywise(rows, (row,)))] if rows else []
    right = [linear("diag", _entrywise(columns, (column,)))] if columns else []
    unless_identity = [] if isinstance(middle, Identity) and (left or right) else [middle]
    return scaled(scalar, matmul(*left, *unless_identity, *right))


def _entrywise(factors: Sequence[Expr], axes: Axes) -> Expr:
    """The product of factors that all depend on every axis."""
    above, below = ([_form(factor, axes) for factor in part] for part in split_quotient(mul(*factors)))
    numerator = hadamard(*above) if above else ONE
    return div(numerator, hadamard(*below)) if below else numerator


def _sum(indices: Axes, factors: Sequence[Expr], axes: Axes) -> Expr:
    """Innermost goes the index that leaves the fewest axes."""
    if not axes and (trace := _trace(indices, factors)):
        return trace

    def neighbours(index: Index) -> Axes:
        return tuple(other for other in free_indices(f for f in factors if index in f.free) if other is not index)

    index = min(reversed(indices), key=lambda index: len(neighbours(index)))
    inside = [factor for factor in factors if index in factor.free]
    outside = [factor for factor in factors if index not in factor.free]
    others = tuple(other for other in indices if other is not index)
    if len(neighbours(index)) > 2:
        raise _NoMatrixForm
    if not others and not outside:
        return _contraction(index, inside, axes)
    rest = [*outside, Sum((index,), mul(*inside)) if inside else index.extent]
    return _sum(others, rest, axes) if others else _product(rest, axes)


def _contraction(index: Index, factors: Sequence[Expr], axes: Axes) -> Expr:
    """Σ_k A[i,k] v[k] B[k,j] is A diag(v) B. Where an axis is missing, v or a vector of ones ends the product."""
    along = [factor for factor in factors if factor.free == (index,)]
    sides = [[factor for factor in factors if axis in factor.free] for axis in axes]
    if len(along) + sum(map(len, sides)) != len(factors):
        raise _NoMatrixForm
    if not axes:
        return _inner_product(index, along)
    left = _form(mul(*sides[0]), (axes[0], index))
    if len(axes) == 1:
        return matmul(left, _whole(mul(*along), (index,)))
    weights = [linear("diag", _form(mul(*along), (index,)))] if along else []
    return matmul(left, *weights, _form(mul(*sides[1]), (index, axes[1])))


def _inner_product(index: Index, factors: Sequence[Expr]) -> Expr:
    match factors:
        case [Pow(base, Const(2))]:
            left, right = base, base
        case [alone]:
            left, right = ONE, alone
        case _:
            left, right = factors[0], mul(*factors[1:])
    return matmul(transpose(_whole(left, (index,))), _whole(right, (index,)))


def _trace(indices: Axes, factors: Sequence[Expr]) -> Expr | None:
    """Σ_i A[i,i] is tr(A), and Σ_ij A[i,j] B[i,j] is tr(AᵀB)."""
    match factors:
        case [Ref(tensor, at)] if at == indices * 2 and tensor.shape == (indices[0].extent,) * 2:
            return linear("tr", Ref(tensor))
        case [first, _, *_] if len(indices) == 2 and all(len(factor.free) == 2 for factor in factors):
            return linear("tr", matmul(_form(first, first.free[::-1]), _form(mul(*factors[1:]), first.free)))
    return None
