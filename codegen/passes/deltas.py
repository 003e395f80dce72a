"""Kronecker deltas. One that fixes a summed index is a substitution, and one that fixes a free index is a scatter."""

from __future__ import annotations

from collections.abc import Sequence

from derive.calculus.bounds import within
from derive.calculus.deltas import solutions
from derive.ir.build import factors_of, mul, total
from derive.ir.nodes import Expr, Guard, Index, Sum
from derive.ir.walk import substitute


def best_solution(indices: Sequence[Index], factors: Sequence[Expr]) -> tuple[Guard, Index, Expr] | None:
    """A delta among the factors, read as [index = value]. An index that stands alone on its side is preferred."""
    return min(solutions(indices, factors), key=lambda found: found[1] not in found[0].children, default=None)


def fixes_index(factor: Expr) -> bool:
    return best_solution(factor.free, [factor]) is not None


def eliminate_delta(node: Sum) -> Expr:
    """Σ_k [k = v] f(k) is f(v). Σ_{p,r} [h = 2p + r] is left to scatter: solved for r, it would be a dense matrix."""
    factors = factors_of(node.body)
    for factor in factors:
        found = best_solution(node.indices, [factor])
        if found is None:
            continue
        _, index, value = found
        gathers_several = sum(other in node.indices for other in factor.free) > 1
        if index in factor.children or not (gathers_several and best_solution(node.free, [factor])):
            rest = substitute(mul(*(other for other in factors if other is not factor)), {index: value})
            return total(
                [other for other in node.indices if other is not index], mul(*within(value, index.extent), rest)
            )
    return node
