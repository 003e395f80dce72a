"""Unfolds the definitions that are not worth an array: aliases, one-hot tensors and scaled copies of a cotangent."""

from __future__ import annotations

from codegen.passes.deltas import fixes_index
from codegen.passes.graphs import Roots, body_of, indices_of, rewrite_bodies
from derive.ir.build import factors_of
from derive.ir.names import gradient_parts
from derive.ir.nodes import Expr, Index, Ref, Tensor
from derive.ir.walk import rewrite, unfold


def inline(roots: Roots) -> Roots:
    def rule(node: Expr) -> Expr:
        return unfold(node) if isinstance(node, Ref) and _is_trivial(node.tensor) else node

    return rewrite_bodies(roots, lambda body: rewrite(body, rule))


def _is_trivial(tensor: Tensor) -> bool:
    if not tensor.definition:
        return False
    body = body_of(tensor)
    if _is_entry(body) or any(map(fixes_index, factors_of(body))):
        return True
    varying = [factor for factor in factors_of(body) if factor.free]
    is_scaled_copy = len(varying) == 1 and _is_entry(varying[0])
    is_broadcast = len(body.free) < len(indices_of(tensor))
    return gradient_parts(tensor.name) is not None and (is_scaled_copy or is_broadcast)


def _is_entry(expression: Expr) -> bool:
    return isinstance(expression, Ref) and all(isinstance(subscript, Index) for subscript in expression.at)
