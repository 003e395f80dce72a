"""Textbook formulas become formulas that cannot overflow. The gradients, derived afterwards, inherit that.

Logarithms and quotients of exponentials are taken on their exponents, which `scaled` finds. Softmax, sigmoid, log σ,
log(1 − σ) and masked or weighted mixtures all follow from that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from codegen.passes.algebra import collect_terms, opposite
from codegen.passes.determinants import logarithm
from codegen.passes.graphs import Roots, bound_apart, rewrite_bodies, seen_through
from codegen.passes.limits import clip_before_exp, guard_zeros
from codegen.passes.scaled import scaled
from codegen.signs import is_positive
from derive.calculus.matching import instance
from derive.ir.build import ONE, add, call, factors_of, guard, mul, neg, power, sub, terms_of, total
from derive.ir.nodes import Add, Call, Const, Expr, Index, Mul, Pow, Reduce, Sum, free_indices
from derive.ir.walk import rebuild

LINEAR_BELOW = -40  # there log softplus(x) is x, to the last digit of float64


def stabilize(roots: Roots) -> Roots:
    return rewrite_bodies(roots, _stable)


@lru_cache(maxsize=4096)
def _stable(node: Expr) -> Expr:
    match node:
        case Mul() | Pow():
            return _quotient(_with_stable_factors(node))
        case Call(function="log", args=(argument,)):
            return _logarithm(_with_stable_factors(argument))
        case Reduce(op="product") if _has_logarithm(factor := _with_stable_factors(node.body)):
            return call("exp", total(node.indices, mul(*node.guards, _logarithm(factor))))
    return clip_before_exp(rebuild(node, [_stable(child) for child in node.children]))


def _with_stable_factors(product: Expr) -> Expr:
    """A power is left for the whole product to judge: a softmax's denominator must meet its numerator."""
    factors = factors_of(product)
    return mul(*(power(*map(_stable, each.children)) if isinstance(each, Pow) else _stable(each) for each in factors))


def _has_logarithm(value: Expr) -> bool:
    found = scaled(value)
    return is_positive(found.weight if found else value)


def _logarithm(argument: Expr) -> Expr:
    match seen_through(argument):
        case Call(function="softplus", args=(x,)):
            tail, rest = guard("<", x, LINEAR_BELOW), guard("<=", LINEAR_BELOW, x)
            return add(mul(tail, x), mul(rest, call("log", argument)))
        case Add(terms=(term, Const(value=1))) if others := _log_of_other_classes(neg(term)):
            return others
        case Add(terms=(upper, lower)):
            match seen_through(upper), seen_through(neg(lower)):
                case Call(function="sigmoid", args=(a,)), Call(function="sigmoid", args=(b,)):
                    return _log_sigmoid_difference(a, b)
    found = scaled(argument)
    return found.logarithm if found else logarithm(_quotient(argument))


def _log_of_other_classes(probability: Expr) -> Expr | None:
    """log(1 − softmax(z)[y]) is the log-sum-exp of z without y, less that of all z. For every y that is quadratic."""
    found = scaled(probability)
    if not found or found.weight is not ONE:
        return None
    for term in map(neg, terms_of(found.exponent)):
        if isinstance(term, Reduce) and term.op == "logsumexp" and len(term.indices) == 1 and not term.guards:
            (index,) = term.indices
            picked = instance(term.body, term.indices, collect_terms(add(found.exponent, term)))
            if picked and not isinstance(picked[index], Index):
                return sub(replace(term, guards=(guard("!=", index, picked[index]),)), term)
    return None


def _log_sigmoid_difference(a: Expr, b: Expr) -> Expr:
    """σ(a) − σ(b) = σ(a) σ(−b) (1 − e^(b − a)): the mass of a logistic distribution in a bin."""
    width = call("log", sub(1, call("exp", collect_terms(sub(b, a)))))
    return add(width, neg(call("softplus", opposite(a))), neg(call("softplus", b)))


def _quotient(product: Expr) -> Expr:
    """Exponentials are merged where one may make up for another, or is raised to a power that varies."""
    factors = factors_of(product)
    parts = {factor: found for factor in factors if (found := scaled(factor))}
    risky_power = any(isinstance(factor, Pow) and not _is_at_least_one(factor.exponent) for factor in parts)
    may_cancel = len(parts) > 1 and not all(part.is_bounded for part in parts.values())
    merged = scaled(product)
    if not (merged and (risky_power or may_cancel)):
        return guard_zeros(product)
    for position, factor in enumerate(factors):
        if isinstance(numerator := seen_through(factor), Add | Sum) and _needs_shift(numerator):
            return _term_by_term(numerator, [*factors[:position], *factors[position + 1 :]])
    return merged.value


def _needs_shift(node: Add | Sum) -> bool:
    """Whether exponentials are added with weights that cannot go into their exponents."""
    if whole := scaled(node):
        return whole.is_shifted
    return isinstance(node, Add) and any(not part.is_bounded for part in map(scaled, node.terms) if part)


def _term_by_term(numerator: Add | Sum, others: Sequence[Expr]) -> Expr:
    """(Σ v eᶻ) / Σ eᶻ is Σ v softmax(z), and so the numerator needs no shift of its own."""
    if isinstance(numerator, Add):
        return add(*(_quotient(mul(term, *others)) for term in numerator.terms))
    indices, body = bound_apart(numerator, free_indices(others))
    return total(indices, _quotient(mul(body, *others)))


def _is_at_least_one(exponent: Expr) -> bool:
    return isinstance(exponent, Const) and exponent.value >= 1
