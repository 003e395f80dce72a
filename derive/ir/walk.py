"""Visiting and rebuilding expressions and the graph of definitions behind them. Substitution never captures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import cast

from derive.ir.build import add, call, fresh, guard, mul, power, total
from derive.ir.nodes import (
    Add,
    Array,
    Call,
    Derivative,
    Det,
    Expr,
    Guard,
    Index,
    Inverse,
    Mul,
    Pow,
    Reduce,
    Ref,
    Sum,
    Tensor,
    Unknown,
    free_indices,
)


def rebuild(node: Expr, children: Sequence[Expr], bound: tuple[Index, ...] | None = None) -> Expr:
    """The same kind of node over new children, binding `bound` if that is given."""
    new = tuple(children)
    bound = node.bound if bound is None else bound
    if new == node.children and bound == node.bound:
        return node
    match node:
        case Ref():
            return Ref(node.tensor, new)
        case Add():
            return add(*new)
        case Mul():
            return mul(*new)
        case Pow():
            return power(*new)
        case Call():
            return call(node.function, *new)
        case Guard():
            return guard(node.op, *new)
        case Sum():
            return total(bound, new[0])
        case Reduce():
            return Reduce(node.op, bound, new[0], new[1:])
        case Array():
            return Array(bound, new[0])
        case Det():
            return Det(cast(Array, new[0]))
        case Inverse():
            return Inverse(cast(Array, new[0]), new[1], new[2])
        case Unknown():
            rest = iter(new)
            args = cast(tuple[Array, ...], tuple(islice(rest, len(node.args))))
            at = tuple(islice(rest, len(node.at)))
            by = tuple((position, tuple(islice(rest, len(entry)))) for position, entry in node.by)
            return Unknown(node.name, args, at, by, node.positive)
        case Derivative():
            return Derivative(new[0], cast(Ref, new[1]), node.held)
    raise TypeError(f"no rule to rebuild {type(node).__name__}")


@lru_cache(maxsize=1 << 12)
def subexpressions(*roots: Expr) -> tuple[Expr, ...]:
    """Each distinct node once, parents first. It does not enter definitions."""
    seen: dict[Expr, None] = {}
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        if node not in seen:
            seen[node] = None
            stack += node.children[::-1]
    return tuple(seen)


def rewrite(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply the rule to every node, children first. It does not enter definitions."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rule(rebuild(node, [visit(child) for child in node.children]))
        return done[node]

    return visit(root)


def substitute(root: Expr, values: Mapping[Index, Expr]) -> Expr:
    """Replace free indices, all at once, renaming any bound index that would capture a replacement."""
    live = tuple([(index, values[index]) for index in root.free if values.get(index, index) is not index])
    return _replaced(root, live) if live else root


@lru_cache(maxsize=1 << 14)
def _replaced(node: Expr, pairs: tuple[tuple[Index, Expr], ...]) -> Expr:
    if isinstance(node, Index):
        return pairs[0][1]
    values = dict(pairs)
    if node.bound:
        return _under_binder(node, values)
    return rebuild(node, [substitute(child, values) for child in node.children])


def _under_binder(node: Expr, values: dict[Index, Expr]) -> Expr:
    incoming = free_indices(values.values())
    taken = [*incoming, *node.free, *node.bound]
    for index in node.bound:
        if index in incoming:
            values[index] = renamed = fresh(index, taken)
            taken.append(renamed)
    bound = tuple(cast(Index, values.get(index, index)) for index in node.bound)
    return rebuild(node, [substitute(child, values) for child in node.children], bound)


def entry(array: Array, at: Sequence[Expr]) -> Expr:
    return substitute(array.body, dict(zip(array.indices, at, strict=True)))


def unfold(reference: Ref) -> Expr:
    """The definition of an entry, one level deep. An input's entry stays."""
    definition = reference.tensor.definition
    return reference if definition is None else entry(definition, reference.at)


@lru_cache(maxsize=1 << 15)
def tensors_in(*roots: Expr) -> tuple[Tensor, ...]:
    """The tensors that the expressions name themselves, in order of first appearance."""
    return tuple({node.tensor: None for node in subexpressions(*roots) if isinstance(node, Ref)})


def graph(tensors: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """These tensors and all that they are defined from, each after those that it uses."""
    order: dict[Tensor, None] = {}

    def visit(tensor: Tensor) -> None:
        if tensor not in order:
            for used in tensors_in(tensor.definition) if tensor.definition else ():
                visit(used)
            order[tensor] = None

    for tensor in tensors:
        visit(tensor)
    return tuple(order)


class GraphMap:
    """Replaces sizes and tensors throughout: in expressions, extents, shapes and every definition behind them."""

    def __init__(self, sizes: Mapping[Expr, Expr] | None = None, tensors: Mapping[Tensor, Tensor] | None = None):
        self._expressions = dict(sizes or {})
        self._tensors = dict(tensors or {})

    def expression(self, node: Expr) -> Expr:
        if node not in self._expressions:
            self._expressions[node] = self._mapped(node)
        return self._expressions[node]

    def index(self, index: Index) -> Index:
        return cast(Index, self.expression(index))

    def tensor(self, tensor: Tensor) -> Tensor:
        if tensor not in self._tensors:
            low, high = (bound and self.expression(bound) for bound in (tensor.domain.low, tensor.domain.high))
            self._tensors[tensor] = Tensor(
                tensor.name,
                tuple(map(self.expression, tensor.shape)),
                tensor.definition and cast(Array, self.expression(tensor.definition)),
                replace(tensor.domain, low=low, high=high),
                tensor.origin,
            )
        return self._tensors[tensor]

    def _mapped(self, node: Expr) -> Expr:
        children = tuple(map(self.expression, node.children))
        match node:
            case Index():
                return Index(node.name, self.expression(node.extent), node.serial)
            case Ref():
                return Ref(self.tensor(node.tensor), children)
            case Derivative():
                return Derivative(children[0], cast(Ref, children[1]), tuple(map(self.tensor, node.held)))
        return rebuild(node, children, tuple(map(self.index, node.bound)))
