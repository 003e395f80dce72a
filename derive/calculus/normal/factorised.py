"""The determinant and the inverse of a matrix that is a product of square matrices, from those of its factors."""

from __future__ import annotations

from derive.calculus.affine import difference, tidy
from derive.calculus.deltas import connected, is_delta
from derive.ir.build import ONE, div, factors_of, fresh, guard, mul, power, total
from derive.ir.nodes import Array, Det, Expr, Index, Inverse, Reduce, Sum, free_indices
from derive.ir.walk import entry, substitute


def factorised(node: Det | Inverse) -> Expr:
    """An equal expression in simpler matrices, or the node itself. Its matrix is in normal form."""
    rules = (_scaled, _identity, _inverted, _product)
    return next((found for rule in rules if (found := rule(node)) is not None), node)


def _scaled(node: Det | Inverse) -> Expr | None:
    """A factor that lacks the row or the column scales whole columns or rows, as a diagonal matrix does."""
    (i, j), factors = node.matrix.indices, factors_of(node.matrix.body)
    scales = [factor for factor in factors if not {i, j} <= set(factor.free)]
    if not 0 < len(scales) < len(factors):
        return None
    scale, rest = scales[0], list(factors)
    rest.remove(scale)
    matrix = Array((i, j), mul(*rest))
    if isinstance(node, Inverse):
        return div(Inverse(matrix, node.row, node.column), substitute(scale, {i: node.column, j: node.row}))
    along = tuple(index for index in (i, j) if index in scale.free)
    return mul(Reduce("product", along, scale) if along else power(scale, i.extent), Det(matrix))


def _identity(node: Det | Inverse) -> Expr | None:
    (i, j), body = node.matrix.indices, node.matrix.body
    if not is_delta(body) or difference(*body.children) not in (difference(i, j), difference(j, i)):
        return None
    return ONE if isinstance(node, Det) else guard("==", node.row, node.column)


def _inverted(node: Det | Inverse) -> Expr | None:
    indices, body = node.matrix.indices, node.matrix.body
    if not isinstance(body, Inverse) or {body.row, body.column} != set(indices) or set(body.matrix.free) & set(indices):
        return None
    if any(tidy(extent) is not tidy(indices[0].extent) for extent in body.matrix.shape):
        return None  # a block of an inverse
    if isinstance(node, Det):
        return div(1, Det(body.matrix))
    return entry(body.matrix, (node.row, node.column)[:: 1 if body.row is indices[0] else -1])


def _product(node: Det | Inverse) -> Expr | None:
    """det(AB) is det(A)·det(B), and (AB)⁻¹ is B⁻¹A⁻¹."""
    (i, j), body = node.matrix.indices, node.matrix.body
    for k in body.indices if isinstance(body, Sum) else ():
        others = [index for index in body.bound if index is not k]
        groups, between = connected([i, j, *others], factors_of(body.children[0]))
        if tidy(k.extent) is not tidy(i.extent) or len(groups) != 2 or j in groups[0][0] or j not in groups[1][0]:
            continue
        (left, first), (right, second) = groups
        a = Array((i, k), total(left[1:], mul(*first, *between)))
        b = Array((k, j), total(right[1:], mul(*second)))
        if isinstance(node, Det):
            return mul(Det(a), Det(b))
        inner = fresh(Index("#inner", k.extent), free_indices([node]))
        return total([inner], mul(Inverse(b, node.row, inner), Inverse(a, inner, node.column)))
    return None
