"""Indices in expressions: going under a binder without confusing them, and finding the subscripts of a node."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from derive.ir.build import fresh
from derive.ir.nodes import Expr, Index, Inverse, Reduce, Ref, Unknown
from derive.ir.walk import rewrite, subexpressions, substitute

Indices = tuple[Index, ...]


def apart(binder: Expr, scope: Collection[Index]) -> tuple[Indices, list[Expr]]:
    """The indices and children of a binder, renamed where the scope has one of those indices already."""
    names: dict[Index, Index] = {}
    for index in binder.bound:
        taken = (*scope, *binder.free, *binder.bound, *names.values())
        names[index] = fresh(index, taken) if index in scope else index
    return tuple(names.values()), [substitute(child, names) for child in binder.children]


def bound_inside(*roots: Expr) -> set[Index]:
    return {index for node in subexpressions(*roots) for index in node.bound}


def replaced(root: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Replace whole nodes. No binder in the root may bind an index that is free in one of them, or in its value."""
    return rewrite(root, lambda node: values.get(node, node))


def axes(node: Expr) -> list[tuple[Expr, Expr]]:
    """The subscripts with which a node picks an entry, each with the extent of its axis. They are its last children."""
    match node:
        case Ref():
            return list(zip(node.at, node.tensor.shape, strict=True))
        case Inverse():
            return list(zip((node.row, node.column), node.matrix.shape, strict=True))
        case Unknown():
            return [axis for position, entry in node.by for axis in zip(entry, node.args[position].shape, strict=True)]
    return []


def merged(node: Reduce) -> Reduce:
    """max_a max_b as one maximum over a and b."""
    if node.op != "max" or not isinstance(node.body, Reduce) or node.body.op != "max":
        return node
    indices, (body, *guards) = apart(node.body, (*node.indices, *node.free))
    return merged(Reduce("max", node.indices + indices, body, (*node.guards, *guards)))
