"""The adjoints of the reverse sweep, tidied for people to read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from derive.calculus.deltas import eliminate
from derive.calculus.reverse import gradients
from derive.calculus.simplify import shorten
from derive.ir.build import ONE, call, define, neg
from derive.ir.names import gradient_name
from derive.ir.nodes import Add, Call, Const, Expr, Guard, Pow, Ref, Sum, Tensor
from derive.ir.statements import Layer
from derive.ir.walk import GraphMap, graph, rewrite, unfold


def upstream_of(layer: Layer, output: Tensor) -> Tensor:
    """∂L/∂output: one if the output is the loss itself, and otherwise given."""
    name = gradient_name(layer.loss, output.name)
    return define(name, (), ONE) if output.name == layer.loss and not output.shape else Tensor(name, output.shape)


def adjoints_of(layer: Layer) -> dict[Tensor, Tensor]:
    upstreams = [upstream_of(layer, output) for output in layer.outputs]
    return shorten(gradients(layer.outputs, upstreams, layer.wrt, layer.loss), layer.conditions)


def worked_gradients(layer: Layer) -> list[Tensor]:
    """The gradients that the layer asks for, after the gradients of named values that they are written in."""
    layer = with_sigmoids(layer)
    adjoints = adjoints_of(layer)
    wanted = [adjoints[tensor] for tensor in layer.wrt]
    needed = graph(wanted)
    between = [adjoint for tensor, adjoint in adjoints.items() if tensor.definition and tensor not in layer.outputs]
    upstreams = [upstream_of(layer, output) for output in layer.outputs]
    steps = (*(adjoint for adjoint in between if adjoint in needed), *wanted)
    return [_redefined(step, lambda body: solved(inlined(body, upstreams.__contains__))) for step in steps]


def with_sigmoids(layer: Layer) -> Layer:
    """1/(1 + e⁻ˣ) is taken as one function, so that its slope comes out as y(1 − y) and not as y²e⁻ˣ."""

    def rule(node: Expr) -> Expr:
        match node:
            case Pow(Add((Call("exp", (exponent,)), Const(1))), Const(-1)):
                return call("sigmoid", neg(exponent))
        return node

    renamed: dict[Tensor, Tensor] = {}
    for tensor in graph(layer.outputs):
        if tensor.definition:
            renamed[tensor] = _redefined(tensor, lambda body: rewrite(GraphMap(tensors=renamed).expression(body), rule))
    facts = GraphMap(tensors=renamed).expression
    conditions = tuple(replace(condition, fact=cast(Guard, facts(condition.fact))) for condition in layer.conditions)
    return replace(layer, outputs=tuple(renamed.get(tensor, tensor) for tensor in layer.outputs), conditions=conditions)


def solved(expression: Expr) -> Expr:
    """Without the deltas that can be solved. Outer indices go first, so that a convolution sums over its filter."""

    def reversed_sums(node: Expr) -> Expr:
        return Sum(node.indices[::-1], node.body) if isinstance(node, Sum) else node

    return rewrite(eliminate(rewrite(expression, reversed_sums)), reversed_sums)


def _redefined(tensor: Tensor, change: Callable[[Expr], Expr]) -> Tensor:
    assert tensor.definition is not None
    return define(tensor.name, tensor.definition.indices, change(tensor.definition.body), tensor.origin)


def inlined(expression: Expr, inline: Callable[[Tensor], bool]) -> Expr:
    """The expression with the chosen tensors replaced by their definitions, however deep they lie."""

    def rule(node: Expr) -> Expr:
        chosen = isinstance(node, Ref) and node.tensor.definition is not None and inline(node.tensor)
        return rewrite(unfold(node), rule) if isinstance(node, Ref) and chosen else node

    return rewrite(expression, rule)
