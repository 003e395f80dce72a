"""Log-sum-exp gets a tensor of its own before the reverse sweep, and is opened into array operations after it.

With m = max z, e = exp(z − m) and s = Σ e, the value is m + log s, and the softmax exp(z − lse) is e / s.
Over an empty set m is −∞ and s is taken as 1, so a fully masked row of a softmax is zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import cast

from codegen.passes.algebra import collect_terms
from codegen.passes.graphs import (
    Roots,
    body_of,
    indices_of,
    is_defined_everywhere,
    name_after,
    named,
    rewrite_bodies,
    rewrite_graph,
    with_body,
)
from derive.ir.build import ZERO, add, call, define, div, factors_of, mul, neg, sub, terms_of, total
from derive.ir.nodes import Call, Expr, Guard, Index, Reduce, Ref, Sum, Tensor
from derive.ir.walk import rebuild, rewrite, subexpressions, substitute, unfold


def name_reductions(roots: Roots) -> Roots:
    """Maxima are named too, and so are their bodies: the gradient compares the two, so each must be rounded once."""

    def rule(tensor: Tensor, _: Tensor) -> Tensor:
        body = body_of(tensor)

        def with_names(node: Expr) -> Expr:
            if not isinstance(node, Reduce) or node.op == "product":
                return node
            role = "max" if node.op == "max" else "lse"
            reduction = Reduce(node.op, node.indices, _named_body(node, tensor.origin), node.guards)
            return named(name_after(role, reduction.body), reduction, tensor.origin)

        renamed = rewrite(body, with_names)
        was_whole = isinstance(body, Reduce) and isinstance(renamed, Ref)
        return with_body(tensor, unfold(cast(Ref, renamed)) if was_whole else renamed)

    return rewrite_graph(roots, rule)


def _named_body(node: Reduce, origin: str) -> Expr:
    """That of a log-sum-exp stays in place, unless it is a contraction or is larger than all that it reads."""
    parts = list(subexpressions(node.body))
    reads = [part for part in parts if isinstance(part, Ref)]
    is_outer = all(len(read.free) < len(node.body.free) for read in reads)
    is_costly = is_outer or any(isinstance(part, Sum) for part in parts)
    if not reads or isinstance(node.body, Ref) or not (is_costly or node.op == "max"):
        return node.body
    body = node.body if is_defined_everywhere(node.body) else mul(*node.guards, node.body)
    return named(r"\mathrm{score}", body, origin, last=node.indices)


@dataclass(frozen=True)
class _Opened:
    reduction: Reduce
    indices: tuple[Index, ...]  # those of the tensor that it defined
    softmax: Expr  # e / s


def open_logsumexp(roots: Roots) -> Roots:
    opened: dict[Tensor, _Opened] = {}

    def rule(tensor: Tensor, _: Tensor) -> Tensor:
        body = _use_opened(body_of(tensor), opened)
        if not (isinstance(body, Reduce) and body.op == "logsumexp"):
            return with_body(tensor, body)

        def part(role: str, value: Expr, order: tuple[Index, ...]) -> Ref:
            indices = tuple(index for index in order if index in value.free)
            return Ref(define(name_after(role, body.body), indices, value, tensor.origin), indices)

        largest = part("max", Reduce("max", body.indices, body.body, body.guards), indices_of(tensor))
        shifted = mul(*body.guards, call("exp", sub(body.body, largest)))
        exponentials = part("exp", shifted, tuple(dict.fromkeys((*body.body.free, *shifted.free))))
        summed = total(body.indices, exponentials)
        normaliser = part("sumexp", call("max", summed, 1) if body.guards else summed, indices_of(tensor))
        result = with_body(tensor, add(largest, call("log", normaliser)))
        opened[result] = _Opened(body, indices_of(tensor), div(exponentials, normaliser))
        return result

    return rewrite_graph(roots, rule)


def _use_opened(node: Expr, opened: dict[Tensor, _Opened]) -> Expr:
    """Elsewhere z − lse becomes z − m − log s, which rounds less than z − (m + log s)."""
    factors = list(factors_of(node))
    for factor in factors:
        if isinstance(factor, Call) and factor.function == "exp" and (found := _softmax(factor, factors, opened)):
            softmax, guards = found
            others = [_use_opened(other, opened) for other in factors if other is not factor and other not in guards]
            values = [other for other in others if not isinstance(other, Guard)]
            return mul(*(() if is_defined_everywhere(*values) else guards), *others, softmax)
    node = rebuild(node, [_use_opened(child, opened) for child in node.children])
    return unfold(node) if isinstance(node, Ref) and node.tensor in opened else node


def _softmax(
    exponential: Call, beside: list[Expr], opened: dict[Tensor, _Opened]
) -> tuple[Expr, tuple[Expr, ...]] | None:
    """If this is exp(z − lse z) beside the guards of that lse: its value as e / s, and those guards."""
    exponent = exponential.args[0]
    if isinstance(exponent, Ref):
        exponent = unfold(exponent)
    for term in map(neg, terms_of(exponent)):
        if isinstance(term, Ref) and (lse := opened.get(term.tensor)):
            logits = _use_opened(collect_terms(add(exponent, term)), opened)
            if (renamed := _as_term_of(lse.reduction, lse.indices, term, logits, beside)) is not None:
                return substitute(lse.softmax, renamed), tuple(substitute(g, renamed) for g in lse.reduction.guards)
    return None


def _as_term_of(
    reduction: Reduce, indices: tuple[Index, ...], entry: Ref, value: Expr, beside: Sequence[Expr]
) -> dict[Index, Expr] | None:
    """If the value is among those that this entry reduces, wherever the guards beside it hold: at which indices."""
    for chosen in permutations(value.free, len(reduction.indices)):
        renamed = dict(zip((*indices, *reduction.indices), (*entry.at, *chosen), strict=True))
        same_extents = all(a.extent is b.extent for a, b in zip(chosen, reduction.indices, strict=True))
        is_included = all(substitute(condition, renamed) in beside for condition in reduction.guards)
        if same_extents and is_included and collect_terms(sub(value, substitute(reduction.body, renamed))) is ZERO:
            return renamed
    return None


def bound_exponents(roots: Roots) -> Roots:
    """exp(z − max z) is exp(min(z − max z, 0)). Loops compute that faster, since it cannot overflow."""

    def bounded(factor: Expr, beside: Sequence[Expr]) -> Expr:
        exponent = factor.args[0] if isinstance(factor, Call) and factor.function == "exp" else ZERO
        for term in map(neg, terms_of(exponent)):
            largest = body_of(term.tensor) if isinstance(term, Ref) and term.tensor.definition else None
            if isinstance(term, Ref) and isinstance(largest, Reduce) and largest.op == "max":
                logits = collect_terms(add(exponent, term))
                if _as_term_of(largest, indices_of(term.tensor), term, logits, beside) is not None:
                    return call("exp", call("min", exponent, 0))
        return factor

    def rule(body: Expr) -> Expr:
        factors = factors_of(body)
        return mul(*(bounded(factor, factors) for factor in factors))

    return rewrite_bodies(roots, rule)
