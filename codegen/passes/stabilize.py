"""Textbook formulas become formulas that cannot overflow. The gradients, derived afterwards, inherit that.

There is one idea. A value built from exponentials is carried as weight · exp(exponent), with a moderate weight.
Logarithms and quotients then work on the exponents, and a sum of exponentials turns into softplus or log-sum-exp.
Softmax, sigmoid, log σ, log(1 − σ) and masked or weighted mixtures all follow from it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from codegen.passes.algebra import collect_terms
from codegen.passes.graphs import Roots, name_after, named, reads_plainly, rewrite_bodies
from codegen.passes.limits import clip_before_exp, guard_zeros
from codegen.signs import is_nonnegative, is_positive
from derive.calculus.deltas import is_discrete
from derive.ir.build import ONE, ZERO, add, call, div, factors_of, guard, lift, mul, neg, power, sub, terms_of, total
from derive.ir.nodes import Add, Call, Const, Det, Expr, Guard, Mul, Pow, Reduce, Ref, Sum
from derive.ir.printing import is_negative
from derive.ir.walk import rebuild, subexpressions, unfold

FAR_BELOW = 10**30  # subtracted from an exponent whose weight is zero, so that it is never the largest
EXPONENT_CAP = 60  # keeps such a term finite in float32; it is then multiplied by its zero weight


@dataclass(frozen=True)
class Scaled:
    """weight · exp(exponent)"""

    exponent: Expr
    weight: Expr = ONE

    @property
    def is_bounded(self) -> bool:
        """Whether a normaliser has been subtracted, as in a probability. Such a value can only underflow."""
        return any(is_negative(term) and _is_normaliser(neg(term)) for term in terms_of(self.exponent))


def stabilize(roots: Roots) -> Roots:
    return rewrite_bodies(roots, _Stabilizer().stable)


class _Stabilizer:
    def __init__(self) -> None:
        self._stable: dict[Expr, Expr] = {}
        self._scaled: dict[Expr, Scaled | None] = {}

    def stable(self, node: Expr) -> Expr:
        if node not in self._stable:
            if isinstance(node, Mul | Pow):
                self._stable[node] = self._quotient(mul(*map(self._inside, factors_of(node))))
            elif isinstance(node, Call) and node.function == "log":
                self._stable[node] = self._logarithm(self._inside(node.args[0]))
            else:
                self._stable[node] = clip_before_exp(rebuild(node, [self.stable(child) for child in node.children]))
        return self._stable[node]

    def _inside(self, factor: Expr) -> Expr:
        """A power is left for the whole product to judge: a softmax's denominator must meet its numerator."""
        if isinstance(factor, Pow):
            return power(self.stable(factor.base), self.stable(factor.exponent))
        return self.stable(factor)

    def _logarithm(self, argument: Expr) -> Expr:
        if isinstance(argument, Ref) and isinstance(unfold(argument), Det):
            return call("log", unfold(argument))
        scaled = self.scaled(argument)
        if scaled is None:
            return call("log", argument)
        return scaled.exponent if scaled.weight is ONE else add(scaled.exponent, call("log", scaled.weight))

    def _quotient(self, product: Expr) -> Expr:
        """Exponentials are merged where one divides or damps another, or is raised to a power that varies."""
        parts = {factor: scaled for factor in factors_of(product) if (scaled := self.scaled(factor))}
        risky_power = any(isinstance(factor, Pow) and not _is_positive_constant(factor.exponent) for factor in parts)
        damped = len({scaled.is_bounded for scaled in parts.values()}) == 2
        merged = self.scaled(product)
        if merged and (risky_power or damped):
            return mul(merged.weight, _exponential(_capped_where_unweighted(merged)))
        return guard_zeros(product)

    def scaled(self, node: Expr) -> Scaled | None:
        if node not in self._scaled:
            self._scaled[node] = self._as_scaled(node)
        return self._scaled[node]

    def _as_scaled(self, node: Expr) -> Scaled | None:
        match node:
            case Call(function="exp", args=(argument,)):
                return Scaled(argument)
            case Call(function="sigmoid", args=(argument,)):
                return Scaled(neg(call("softplus", _opposite(argument))))
            case Call(function="cosh", args=(argument,)):
                return Scaled(_log_add_exp(argument, _opposite(argument)), div(1, 2))
            case Call(function="sinh", args=(argument,)):
                return _add_scaled([Scaled(argument, div(1, 2)), Scaled(_opposite(argument), div(-1, 2))])
            case Ref() if node.tensor.definition:
                return self.scaled(unfold(node))
            case Pow(base=base, exponent=exponent) if inner := self.scaled(base):
                return Scaled(collect_terms(mul(exponent, inner.exponent)), power(inner.weight, exponent))
            case Mul(factors=factors) if any(map(self.scaled, factors)):
                parts = [self.scaled(factor) or Scaled(ZERO, _as_guard(factor)) for factor in factors]
                exponent = collect_terms(add(*(part.exponent for part in parts)))
                guards = () if reads_plainly(exponent) else (factor for factor in factors if is_discrete(factor))
                return Scaled(mul(*guards, exponent), mul(*(part.weight for part in parts)))
            case Add(terms=(term, Const(value=1))) if complement := _one_minus(neg(term)):
                return self.scaled(complement)
            case Add(terms=terms) if any(map(self.scaled, terms)):
                return _add_scaled([self.scaled(term) or Scaled(ZERO, term) for term in terms])
            case Sum(body=body) if inner := self.scaled(body):
                return _sum_scaled(node, inner)
        return None


def _add_scaled(parts: Sequence[Scaled]) -> Scaled | None:
    plain = [part for part in parts if part.exponent is ZERO]
    if plain and all(part.is_bounded for part in parts if part not in plain):
        return None  # p + ε is safe as it stands
    if all(is_positive(part.weight) for part in parts):
        exponents = [
            part.exponent if part.weight is ONE else add(part.exponent, call("log", part.weight)) for part in parts
        ]
        return Scaled(reduce(_log_add_exp, exponents))
    if not all(isinstance(part.weight, Const) or is_nonnegative(part.weight) for part in parts):
        return None
    largest = reduce(lambda a, b: call("max", a, b), map(_if_weighted, parts))
    shift = named(name_after("shift", largest), call("sg", largest))
    return Scaled(shift, add(*(_shifted(part, shift) for part in parts)))


def _sum_scaled(node: Sum, inner: Scaled) -> Scaled | None:
    varying = [factor for factor in factors_of(inner.weight) if any(index in node.indices for index in factor.free)]
    outside = mul(*(factor for factor in factors_of(inner.weight) if factor not in varying))
    guards = tuple(factor for factor in varying if isinstance(factor, Guard))
    if any(index not in inner.exponent.free for index in node.indices) or any(map(_picks_one, guards)):
        return None
    if len(guards) == len(varying):
        return Scaled(Reduce("logsumexp", node.indices, inner.exponent, guards), outside)
    weighted = Scaled(inner.exponent, mul(*varying))
    is_contraction = any(index not in inner.exponent.free for index in weighted.weight.free)
    if inner.is_bounded and (is_contraction or not is_nonnegative(weighted.weight)):
        return None  # an average under probabilities, as in attention
    largest = Reduce("max", node.indices, _if_weighted(weighted))
    shift = named(name_after("shift", inner.exponent), call("sg", largest))
    return Scaled(shift, mul(outside, total(node.indices, _shifted(weighted, shift))))


def _if_weighted(part: Scaled) -> Expr:
    if isinstance(part.weight, Const) or is_positive(part.weight):
        return part.exponent
    return sub(part.exponent, mul(FAR_BELOW, guard("==", part.weight, 0)))


def _shifted(part: Scaled, shift: Expr) -> Expr:
    exponent = sub(part.exponent, shift)
    if _if_weighted(part) is not part.exponent:
        exponent = call("min", exponent, EXPONENT_CAP)
    return mul(part.weight, call("exp", exponent))


def _capped_where_unweighted(part: Scaled) -> Expr:
    """The numerator of a weighted softmax: an entry of weight zero may lie far above the shift."""
    weight = mul(*(factor for factor in factors_of(part.weight) if not isinstance(factor, Pow | Guard | Const)))
    shifts = [_seen_through(neg(term)) for term in terms_of(part.exponent)]
    if weight is ONE or not any(
        isinstance(shift, Call) and lift(-FAR_BELOW) in subexpressions(shift) for shift in shifts
    ):
        return part.exponent
    return sub(part.exponent, mul(guard("==", weight, 0), call("max", 0, sub(part.exponent, EXPONENT_CAP))))


def _log_add_exp(left: Expr, right: Expr) -> Expr:
    """log(eᵃ + eᵇ) = b + softplus(a − b)"""
    return add(right, call("softplus", collect_terms(sub(left, right))))


def _exponential(exponent: Expr) -> Expr:
    """exp(−softplus(a)) is σ(−a), and exp(a − softplus(a)) is σ(a)."""
    for node in subexpressions(exponent):
        if isinstance(node, Call) and node.function == "softplus":
            (argument,) = node.args
            rest = collect_terms(add(exponent, node))
            if rest is ZERO:
                return call("sigmoid", _opposite(argument))
            if collect_terms(sub(rest, argument)) is ZERO:
                return call("sigmoid", argument)
    return ONE if exponent is ZERO else call("exp", exponent)


def _one_minus(value: Expr) -> Expr | None:
    """1 − σ(a) and 1 − tanh²(a), without the subtraction that rounds them to zero."""
    match _seen_through(value):
        case Call(function="sigmoid", args=(argument,)):
            return call("sigmoid", _opposite(argument))
        case Pow(base=base, exponent=Const(value=2)):
            squashed = _seen_through(base)
            if isinstance(squashed, Call) and squashed.function == "tanh":
                return power(call("cosh", *squashed.args), -2)
    return None


def _as_guard(factor: Expr) -> Expr:
    """An entry of an integer mask is a guard, so that the entries that it hides have no say in the maximum."""
    if isinstance(factor, Ref) and factor.tensor.domain.integer:
        domain = factor.tensor.domain
        if set(domain.choices) == {0, 1} or (domain.low is ZERO and domain.high is ONE):
            return guard("!=", factor, 0)
    return factor


def _picks_one(condition: Guard) -> bool:
    return condition.op == "==" and any(side in condition.free for side in condition.children)


def _is_normaliser(term: Expr) -> bool:
    for factor in map(_seen_through, factors_of(term)):
        if isinstance(factor, Reduce) or (isinstance(factor, Call) and factor.function in ("softplus", "sg")):
            return True
    return False


def _is_positive_constant(exponent: Expr) -> bool:
    return isinstance(exponent, Const) and exponent.value >= 1


def _seen_through(value: Expr) -> Expr:
    while isinstance(value, Ref) and value.tensor.definition:
        value = unfold(value)
    return value


def _opposite(value: Expr) -> Expr:
    return collect_terms(neg(value))
