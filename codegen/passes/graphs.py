"""What the passes share: rewriting every definition of a graph, and naming new tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.ir.build import define
from derive.ir.names import python_name
from derive.ir.nodes import Expr, Index, Ref, Tensor
from derive.ir.walk import graph, rewrite, tensors_in

Roots = tuple[Tensor, ...]


def rewrite_graph(roots: Sequence[Tensor], rule: Callable[[Tensor, Tensor], Tensor]) -> Roots:
    """Replace each defined tensor by `rule(tensor, original)`, where `tensor` already uses the earlier replacements."""
    replaced: dict[Tensor, Tensor] = {}

    def retarget(node: Expr) -> Expr:
        return Ref(replaced.get(node.tensor, node.tensor), node.at) if isinstance(node, Ref) else node

    for original in graph(roots):
        if original.definition:
            replaced[original] = rule(with_body(original, rewrite(body_of(original), retarget)), original)
    return tuple(replaced.get(root, root) for root in roots)


def rewrite_bodies(roots: Sequence[Tensor], rule: Callable[[Expr], Expr]) -> Roots:
    return rewrite_graph(roots, lambda tensor, _: with_body(tensor, rule(body_of(tensor))))


def rewrite_backward(roots: Roots, outputs: int, rule: Callable[[Expr], Expr]) -> Roots:
    """Apply the rule to every node, except in what the first roots, the layer's outputs, are defined from."""
    forward = graph(roots[:outputs])
    return rewrite_graph(
        roots, lambda tensor, old: tensor if old in forward else with_body(tensor, rewrite(body_of(tensor), rule))
    )


def body_of(tensor: Tensor) -> Expr:
    assert tensor.definition, f"{tensor.name} is an input"
    return tensor.definition.body


def indices_of(tensor: Tensor) -> tuple[Index, ...]:
    assert tensor.definition, f"{tensor.name} is an input"
    return tensor.definition.indices


def with_body(tensor: Tensor, body: Expr) -> Tensor:
    return define(tensor.name, indices_of(tensor), body, tensor.origin)


def named(name: str, expression: Expr, origin: str = "", last: Sequence[Index] = ()) -> Ref:
    """The same value, as an entry of a new tensor."""
    indices = tuple(sorted(expression.free, key=lambda index: index in last))
    return Ref(define(name, indices, expression, origin), indices)


def name_after(role: str, expression: Expr) -> str:
    """A name such as max_S, after the largest tensor in the expression."""
    subject = max(tensors_in(expression), key=lambda tensor: len(tensor.shape), default=None)
    return rf"\mathrm{{{role}}}_{{{python_name(subject.name)}}}" if subject else rf"\mathrm{{{role}}}"
