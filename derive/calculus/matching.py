"""Finding an expression in another, up to the names of its indices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from derive.calculus.fingerprints import outline
from derive.ir.build import div, factors_of, mul
from derive.ir.nodes import Const, Expr, Guard, Index, Mul, Ref, Tensor
from derive.ir.walk import rebuild, rewrite

Renaming = Mapping[Index, Index]


def renaming(pattern: Expr, node: Expr, known: Renaming) -> Renaming | None:
    """The known renaming of the pattern's free indices, extended so that the pattern becomes the node."""
    if isinstance(pattern, Index):
        fits = isinstance(node, Index) and node.extent is pattern.extent and known.get(pattern, node) is node
        return {**known, pattern: node} if fits and isinstance(node, Index) else None
    if not pattern.free and pattern is node:
        return known
    if outline(pattern) != outline(node) or type(pattern) is not type(node):
        return None
    if len(pattern.children) != len(node.children) or len(pattern.bound) != len(node.bound):
        return None
    if any(ours.extent is not theirs.extent for ours, theirs in zip(pattern.bound, node.bound, strict=True)):
        return None
    found: Renaming | None = dict(zip(pattern.bound, node.bound, strict=True))
    for ours, theirs in zip(pattern.children, node.children, strict=True):
        found = None if found is None else renaming(ours, theirs, found)
    if found is None or rebuild(pattern, node.children, node.bound) is not node:
        return None
    outer = {index: found[index] for index in pattern.free}
    if any(image in node.bound or known.get(index, image) is not image for index, image in outer.items()):
        return None
    return {**known, **outer}


def same(left: Expr, right: Expr) -> bool:
    """Whether the two differ in the names of bound indices at most."""
    return renaming(left, right, {index: index for index in left.free}) is not None


def recognise(expression: Expr, tensor: Tensor) -> Expr:
    """Name the tensor wherever its definition appears: for Y = tanh(A), 1 − tanh²(A) becomes 1 − Y²."""
    definition = tensor.definition
    if definition is None or len(definition.body.free) < len(definition.indices):
        return expression
    patterns = [factor for factor in factors_of(definition.body) if not isinstance(factor, Const)]
    scale = mul(*(factor for factor in factors_of(definition.body) if isinstance(factor, Const)))
    if sum(isinstance(pattern, Ref) for pattern in patterns) < 2 and all(isinstance(p, Ref | Guard) for p in patterns):
        return expression  # a scaled or masked copy of one entry is no simpler than that entry

    def rule(node: Expr) -> Expr:
        if len(patterns) > 1 and not isinstance(node, Mul):
            return node
        for names, rest in _embeddings(patterns, factors_of(node), {}):
            entry = Ref(tensor, tuple(names[index] for index in definition.indices))
            return rule(mul(*rest, div(entry, scale))) if rest else div(entry, scale)
        return node

    return rewrite(expression, rule)


def _embeddings(
    patterns: Sequence[Expr], factors: Sequence[Expr], known: Renaming
) -> Iterator[tuple[Renaming, Sequence[Expr]]]:
    """Each way to find all the patterns among the factors, with the factors that remain.

    Guards remain, since they may protect other factors too.
    """
    if not patterns:
        yield known, factors
        return
    for position, factor in enumerate(factors):
        if (names := renaming(patterns[0], factor, known)) is not None:
            rest = factors if isinstance(factor, Guard) else (*factors[:position], *factors[position + 1 :])
            yield from _embeddings(patterns[1:], rest, names)
