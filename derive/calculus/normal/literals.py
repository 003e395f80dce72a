"""Sums, products and determinants of a small literal size, written out term by term."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from derive.ir.build import ONE, add, call, div, guard, lift, mul, power, total
from derive.ir.nodes import Array, Const, Det, Expr, Index, Inverse, Reduce, Sum
from derive.ir.walk import entry, substitute

MAX_WRITTEN_OUT = 10  # terms of a sum or product
MAX_ORDER = 3  # rows of a determinant


def values_of(index: Index, limit: int = MAX_WRITTEN_OUT) -> list[Expr]:
    """Every value of the index, or none if they are many or depend on a size."""
    if not isinstance(index.extent, Const) or index.extent.value > limit:
        return []
    return [lift(value) for value in range(int(index.extent.value))]


def written_out(node: Expr) -> Expr:
    match node:
        case Sum():
            for index in filter(values_of, node.indices):
                rest = total((other for other in node.indices if other is not index), node.body)
                return add(*(substitute(rest, {index: value}) for value in values_of(index)))
        case Reduce(op="product" | "max", indices=(index,), guards=()) if values_of(index):
            operands = [substitute(node.body, {index: value}) for value in values_of(index)]
            return mul(*operands) if node.op == "product" else reduce(lambda a, b: call("max", a, b), operands)
        case Det() | Inverse() if positions := values_of(node.matrix.indices[0], MAX_ORDER):
            determinant = _minor(node.matrix, positions, positions)
            return div(_adjugate(node, positions), determinant) if isinstance(node, Inverse) else determinant
    return node


def _minor(matrix: Array, rows: Sequence[Expr], columns: Sequence[Expr]) -> Expr:
    """Laplace's expansion along the first row."""
    if not rows:
        return ONE
    return add(
        *(
            mul((-1) ** k, entry(matrix, (rows[0], column)), _minor(matrix, rows[1:], _but(columns, column)))
            for k, column in enumerate(columns)
        )
    )


def _adjugate(node: Inverse, positions: Sequence[Expr]) -> Expr:
    terms = []
    for row in positions:
        for column in positions:
            minor = _minor(node.matrix, _but(positions, column), _but(positions, row))
            terms.append(
                mul(guard("==", node.row, row), guard("==", node.column, column), power(-1, add(row, column)), minor)
            )
    return add(*terms)


def _but(positions: Sequence[Expr], excluded: Expr) -> list[Expr]:
    return [position for position in positions if position is not excluded]
