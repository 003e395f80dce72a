"""Sums down the columns of an array take the scale of each column afterwards, so those that differ in it are one.

With x̂[i,j] = (x[i,j] − μ[j]) r[j], the sum Σ_i g[i,j] x̂[i,j] becomes r[j] Σ_i g[i,j] (x[i,j] − μ[j]). A loop keeps a
whole row for each such sum and for each scale, and a few rows fill the first cache.
"""

from __future__ import annotations

from codegen.passes.graphs import Roots, body_of, indices_of, name_after, named, reads_plainly, rewrite_graph, with_body
from derive.calculus.matching import recognise
from derive.ir.build import factors_of, mul, total
from derive.ir.nodes import Expr, Guard, Index, Ref, Sum, Tensor
from derive.ir.walk import graph, rewrite, subexpressions, unfold


def unscale_sums(roots: Roots, outputs: int) -> Roots:
    """A scaled copy that only the backward pass computes is looked through, there and wherever else it is read."""
    forward, sums = graph(roots[:outputs]), list[Tensor]()
    bodies = [body_of(tensor) for tensor in graph(roots) if tensor.definition and tensor not in forward]
    terms = (factors_of(node.body) for node in subexpressions(*bodies) if isinstance(node, Sum) and _rows_of(node))
    read = {factor.tensor for factors in terms for factor in factors if isinstance(factor, Ref)}
    copies = {tensor for tensor in read - {*forward, *roots} if _is_scaled_by_column(tensor)}

    def opened(node: Expr) -> Expr:
        return rewrite(unfold(node), opened) if isinstance(node, Ref) and node.tensor in copies else node

    def unscaled(node: Expr) -> Expr:
        if not isinstance(node, Sum) or not (rows := _rows_of(node)):
            return node
        scales = [factor for factor in factors_of(node.body) if set(rows).isdisjoint(factor.free)]
        down = total(rows, mul(*(factor for factor in factors_of(node.body) if factor not in scales)))
        columns = [index for index in node.indices if index not in rows]
        entry = next((each for known in sums if isinstance(each := recognise(down, known), Ref)), None)
        if not entry and scales and not columns:
            entry = named(name_after("sum", down), down)
            sums.append(entry.tensor)
        return total(columns, mul(*scales, entry)) if entry else node

    def rule(tensor: Tensor, original: Tensor) -> Tensor:
        if original in copies:
            copies.add(tensor)  # its readers now refer to this one
        if original in forward or original in copies:
            return tensor
        return with_body(tensor, rewrite(rewrite(body_of(tensor), opened), unscaled))

    return rewrite_graph(roots, rule)


def _is_scaled_by_column(tensor: Tensor) -> bool:
    if not tensor.definition or len(tensor.shape) < 2:
        return False
    factors = factors_of(body_of(tensor))
    scales = [factor for factor in factors if set(factor.free) <= {indices_of(tensor)[-1]}]
    is_plain = reads_plainly(*factors) and not any(isinstance(p, Guard) or p.bound for p in subexpressions(*factors))
    return is_plain and any(scale.free for scale in scales) and len(factors) - len(scales) == 1


def _rows_of(node: Sum) -> list[Index]:
    """The summed indices but for the last axis, if each term is a product of whole arrays and of scales."""
    factors = factors_of(node.body)
    reads = [
        each for each in subexpressions(*factors) if isinstance(each, Ref) and len(each.free) == len(node.body.free)
    ]
    if not reads or not reads_plainly(node) or any(isinstance(each, Guard) for each in factors):
        return []
    column = reads[0].at[-1]
    is_entrywise = all(set(each.free) in (set(), {column}, set(node.body.free)) for each in factors)
    return [index for index in node.indices if index is not column] if is_entrywise else []
