"""Chooses what the forward pass saves. The backward pass computes anything else that it reads a second time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from codegen.costs import Costs
from codegen.passes.deltas import fixes_index
from codegen.passes.graphs import body_of, compared_for_equality, indices_of, suffixed
from codegen.recurrences.opening import Opened
from derive.ir.build import define, factors_of
from derive.ir.nodes import Expr, Inverse, Ref, Sum, Tensor, free_indices
from derive.ir.walk import graph, rewrite, subexpressions, tensors_in


def recomputing(open_graph: Opened, named: Sequence[Tensor], costs: Costs, fuses: bool) -> tuple[Opened, set[Tensor]]:
    """With the tensors that are computed again.

    If the page names what is saved, that decides. Otherwise an array is not saved if it outgrows the arguments, or,
    where loops are fused, if it follows entry by entry from what is at hand: arithmetic is then cheaper than memory.
    """
    forward = [tensor for tensor in graph(open_graph.forward) if tensor.definition]
    backward = [body_of(tensor) for tensor in graph(open_graph.roots) if tensor.definition and tensor not in forward]
    read = tensors_in(*backward)
    fixed = {*open_graph.results, *compared_for_equality(*backward)}  # a tie must stay exact
    inverted = tensors_in(*(node.matrix for node in subexpressions(*backward) if isinstance(node, Inverse)))
    operands = set(_operands(backward))  # a matrix product needs them in memory anyway
    carried = {carry.tensor for carry in open_graph.carries}

    @cache
    def is_saved(tensor: Tensor) -> bool:
        if tensor in fixed or tensor not in forward:
            return True
        if named:
            return any(_stands_for(tensor, each) for each in named)
        if tensor in inverted:  # it is built whole anyway, and its inverse can then be used again
            return True
        is_cheap = fuses and tensor not in operands and _is_entrywise(tensor, is_at_hand)
        return not (is_cheap or costs.is_passing(tensor))

    def is_at_hand(tensor: Tensor) -> bool:
        is_given = not (tensor.definition or tensor in carried)
        return is_given or tensor in read or tensor in fixed or not is_saved(tensor)

    again: set[Tensor] = set()

    @cache
    def renewed(tensor: Tensor) -> Tensor:
        if not tensor.definition or (tensor in forward and is_saved(tensor)):
            return tensor
        name = suffixed(tensor.name, "again") if tensor in forward else tensor.name
        new = define(name, indices_of(tensor), rewrite(body_of(tensor), retarget), tensor.origin)
        again.update([new] if tensor in forward else [])
        return new

    def retarget(node: Expr) -> Expr:
        return Ref(renewed(node.tensor), node.at) if isinstance(node, Ref) else node

    return open_graph.mapped(lambda root: root if root in forward else renewed(root)), again


def _stands_for(tensor: Tensor, named: Tensor) -> bool:
    """A log-sum-exp is computed, and saved, as a maximum and a sum. They come from its line and have its shape."""
    return tensor.name == named.name or (
        bool(named.origin) and (tensor.origin, tensor.shape) == (named.origin, named.shape)
    )


def _operands(bodies: Sequence[Expr]) -> Iterator[Tensor]:
    for node in subexpressions(*bodies):
        reads = [each for each in factors_of(node.body) if isinstance(each, Ref)] if isinstance(node, Sum) else []
        if all(len(read.free) < len(free_indices(reads)) for read in reads):
            yield from (read.tensor for read in reads)


def _is_entrywise(tensor: Tensor, is_at_hand: Callable[[Tensor], bool]) -> bool:
    parts: Collection[Expr] = subexpressions(body_of(tensor))
    sources = [source for source in tensors_in(body_of(tensor)) if len(source.shape) >= len(tensor.shape)]
    return not any(part.bound or fixes_index(part) for part in parts) and all(map(is_at_hand, sources))
