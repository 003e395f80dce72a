"""Orders contractions across definitions, where looking through one makes a sum cheaper.

With W′ = W + BA, the product X W′ᵀ is taken without forming W′. And in attention Σ_j dP[i,j] P[i,j], with
dP = dO Vᵀ, becomes Σ_d dO[i,d] O[i,d], since O = PV is at hand.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from codegen.costs import Costs
from codegen.passes.graphs import Roots, body_of, reads_plainly, rewrite_bodies, rewrite_graph, with_body
from codegen.passes.simplify import simplified
from derive.calculus.matching import recognise
from derive.ir.build import add, factors_of, mul, terms_of, total
from derive.ir.nodes import Add, Expr, Guard, Ref, Sum, Tensor
from derive.ir.walk import graph, rewrite, subexpressions, substitute, unfold

WORTHWHILE = 0.8  # the costs are guesses, so the author's order stands unless another is clearly cheaper


def open_updates(roots: Roots, costs: Costs) -> Roots:
    """Look through a sum of terms, or a term of one, that holds a contraction and is read in one place."""
    definitions = [tensor.definition for tensor in graph(roots) if tensor.definition]
    reads = [node.tensor for each in definitions for node in subexpressions(each) if isinstance(node, Ref)]
    counts = Counter([*reads, *roots])
    read_once: set[Tensor] = set()

    def spelled_out(term: Expr, spared: list[Tensor]) -> Expr:
        if not (isinstance(term, Ref) and term.tensor in read_once):
            return term
        spared.append(term.tensor)
        return unfold(term)

    def cheaper(node: Expr) -> Expr:
        for position, factor in enumerate(factors := factors_of(node.body) if isinstance(node, Sum) else ()):
            spared: list[Tensor] = []
            bracket = spelled_out(factor, spared)
            if isinstance(bracket, Add):
                terms = (mul(*(spelled_out(part, spared) for part in factors_of(term))) for term in bracket.terms)
                opened = total(node.bound, mul(*factors[:position], add(*terms), *factors[position + 1 :]))
                before = costs.work(node) + sum(costs.work(body_of(tensor)) for tensor in spared)
                if spared and costs.work(opened := simplified(opened, costs)) < WORTHWHILE * before:
                    return opened
        return node

    def rule(tensor: Tensor, original: Tensor) -> Tensor:
        tensor = with_body(tensor, rewrite(body_of(tensor), cheaper))
        if counts[original] == 1:
            read_once.add(tensor)
        return tensor

    return rewrite_graph(roots, rule)


def reuse_contractions(roots: Roots, costs: Costs) -> Roots:
    """Look through a contraction, if summing in another order then meets a tensor that is already computed."""
    known: list[Tensor] = []

    def cheaper(node: Expr) -> Expr:
        if not isinstance(node, Sum):
            return node
        options = (option for opened in _unfoldings(node, costs) for option in _with_known_part(opened, known))
        return next((option for option in options if costs.work(option) < WORTHWHILE * costs.work(node)), node)

    def rule(tensor: Tensor, _: Tensor) -> Tensor:
        tensor = with_body(tensor, rewrite(body_of(tensor), cheaper))
        if isinstance(body_of(tensor), Sum):
            known.append(tensor)
        return tensor

    return rewrite_graph(roots, rule)


def merge_contractions(roots: Roots, costs: Costs) -> Roots:
    """X A + X B is X (A + B). The gradient of a quadratic form has such a pair, with B = Aᵀ."""

    def rule(node: Expr) -> Expr:
        for first, second in combinations(terms_of(node) if isinstance(node, Add) else (), 2):
            merged = _merged(first, second)
            if merged and costs.work(merged) < WORTHWHILE * costs.work(add(first, second)):
                others = list(terms_of(node))
                others[others.index(first)] = merged
                others.remove(second)
                return rule(add(*others))
        return node

    return rewrite_bodies(roots, lambda body: rewrite(body, rule))


def _merged(first: Expr, second: Expr) -> Expr | None:
    if not (isinstance(first, Sum) and isinstance(second, Sum) and reads_plainly(first, second)):
        return None
    if [index.extent for index in first.indices] != [index.extent for index in second.indices]:
        return None
    if set(first.free) != set(second.free) or any(isinstance(part, Guard) for part in subexpressions(first, second)):
        return None
    renamed = substitute(second.body, dict(zip(second.indices, first.indices, strict=True)))
    own, others = Counter(factors_of(first.body)), Counter(factors_of(renamed))
    match [*(own - others).elements()], [*(others - own).elements()]:
        case [a], [b] if set(a.free) == set(b.free):
            return total(first.indices, mul(*(own & others).elements(), add(a, b)))
    return None


def _unfoldings(node: Sum, costs: Costs) -> Iterator[Sum]:
    factors = factors_of(node.body)
    for position, factor in enumerate(factors):
        if isinstance(factor, Ref) and isinstance(inner := unfold(factor), Sum):
            opened = simplified(total(node.indices, mul(*factors[:position], inner, *factors[position + 1 :])), costs)
            if isinstance(opened, Sum):
                yield opened


def _with_known_part(node: Sum, known: Sequence[Tensor]) -> Iterator[Expr]:
    for index in node.indices:
        inside = [factor for factor in factors_of(node.body) if index in factor.free]
        outside = [factor for factor in factors_of(node.body) if factor not in inside]
        for tensor in known:
            if isinstance(part := recognise(total([index], mul(*inside)), tensor), Ref):
                yield total([other for other in node.indices if other is not index], mul(*outside, part))
