"""Comparisons of integers: in lowest terms, and with no maximum, floor or low digit that they can do without."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from derive.calculus.affine import (
    Form,
    as_quotient,
    atoms_of,
    coefficient,
    combined,
    content,
    difference,
    expression_of,
    form,
    is_floor,
    product,
)
from derive.calculus.binders import replaced
from derive.calculus.bounds import holds, within
from derive.calculus.deltas import is_discrete
from derive.calculus.fingerprints import fingerprint
from derive.calculus.normal.polynomials import Monomial
from derive.ir.build import COMPARISONS, ZERO, add, guard, lift, mul, negated, sub
from derive.ir.nodes import Call, Comparison, Expr, Guard, Index, Size


def limits_in(powers: Monomial) -> list[Guard]:
    """The comparisons of integers among the atoms of a product."""
    return [atom for atom, _ in powers if isinstance(atom, Guard) and is_discrete(atom)]


@lru_cache(maxsize=1 << 14)
def in_lowest_terms(node: Guard) -> Expr:
    """The comparison as one of a sum with zero, in lowest terms."""
    gap = difference(node.right, node.left)
    slopes = {term: value for term, value in gap.items() if term}
    if not slopes:
        return lift(int(COMPARISONS[node.op](0, gap.get((), 0))))
    unit = content(slopes.values())
    offset = gap.get((), 0) / unit
    if node.op in ("<", "<="):
        rounded = math.ceil(offset) - 1 if node.op == "<" else math.floor(offset)
        return Guard("<=", ZERO, expression_of(combined({(): rounded} if rounded else {}, slopes, 1 / unit)))
    if offset.denominator != 1:
        return lift(int(node.op == "!="))
    first = min(slopes, key=lambda term: list(map(fingerprint, term)))
    return Guard(node.op, ZERO, expression_of(combined({}, gap, (1 if slopes[first] > 0 else -1) / unit)))


def simpler(atom: Guard, given: Sequence[Guard]) -> list[Expr] | None:
    """Factors whose product is this comparison in lowest terms, or None if it is as simple as can be."""
    gap = form(atom.right)
    if atom.op == "<=":
        return _each_operand(gap) or _without_quotient(atom.op, gap) or _high_digits(gap, given)
    if atom.op == "==":
        return _equal_digits(gap, given) or _by_operand(gap) or _without_quotient(atom.op, gap)
    return None


def _each_operand(gap: Form) -> list[Expr] | None:
    """max(a, b) ≤ k as a ≤ k and b ≤ k, and the same for min."""
    for term, slope in gap.items():
        if len(term) == 1 and isinstance(atom := term[0], Call) and atom.function == ("min" if slope > 0 else "max"):
            rest = combined(gap, {term: slope}, -1)
            return [guard("<=", 0, expression_of(combined(rest, form(operand), slope))) for operand in atom.args]
    return None


def _by_operand(gap: Form) -> list[Expr] | None:
    """max(a, b) == k as b ≤ a == k or a < b == k, and the same for min."""
    for atom in atoms_of(gap):
        if isinstance(atom, Call) and atom.function in ("max", "min") and atom.free:
            a, b = atom.args
            first_wins = guard("<=", b, a) if atom.function == "max" else guard("<=", a, b)
            first, second = (guard("==", 0, replaced(expression_of(gap), {atom: operand})) for operand in (a, b))
            loses = negated(first_wins) if isinstance(first_wins, Guard) else sub(1, first_wins)
            return [add(mul(first_wins, first), mul(loses, second))]
    return None


def _without_quotient(op: Comparison, gap: Form) -> list[Expr] | None:
    """p ≤ ⌊e/c⌋ as c·p ≤ e, p ≥ ⌊e/c⌋ as e < c·p + c, and p == ⌊e/c⌋ as both."""
    floors = [atom for atom in atoms_of(gap) if is_floor(atom) and atom.free]
    if len(floors) != 1 or coefficient(gap, floors[0]) not in ({(): 1}, {(): -1}):
        return None
    slope = gap[floors[0],]
    limits = quotient_limits(floors[0], combined(form(floors[0]), gap, -slope))
    return limits if op == "==" else [limits[slope < 0]]


def quotient_limits(floor: Expr, quotient: Form) -> list[Expr]:
    """That the floor is no less than the integer quotient, and that it is no more."""
    dividend, divisor = as_quotient(form(floor.children[0]))
    remainder = expression_of(combined(dividend, product(divisor, quotient), -1))
    return [guard("<=", 0, remainder), guard("<", remainder, expression_of(divisor))]


def _equal_digits(gap: Form, given: Sequence[Guard]) -> list[Expr] | None:
    """pQ + q == p′Q + q′ as p == p′ and q == q′, when the low digits are less than Q."""
    indices = [atom for atom in atoms_of(gap) if isinstance(atom, Index) or (is_floor(atom) and atom.free)]
    for stride in (coefficient(gap, index) for index in indices):
        opposite = combined({}, stride, -1)
        high: Form = {
            (i,): 1 if coefficient(gap, i) == stride else -1
            for i in indices
            if coefficient(gap, i) in (stride, opposite)
        }
        if stride == {(): 1} or opposite == {(): 1} or sorted(high.values()) != [-1, 1]:
            continue
        low, radix = expression_of(combined(gap, product(high, stride), -1)), expression_of(stride)
        if low is not ZERO and holds(guard("<", low, radix), given) and holds(guard("<", 0, add(low, radix)), given):
            return [guard("==", 0, expression_of(high)), guard("==", 0, low)]
    return None


def _high_digits(gap: Form, given: Sequence[Guard]) -> list[Expr] | None:
    """0 ≤ pQ + q as 0 ≤ p, when q is a digit below Q."""
    for size in (atom for atom in atoms_of(gap) if isinstance(atom, Size)):
        high = coefficient(gap, size)
        low = expression_of(combined(gap, product(high, form(size)), -1))
        for carry in (0, 1) if low.free and expression_of(high).free else ():
            if not within(add(low, mul(carry, size)), size, given):
                return [guard("<=", carry, expression_of(high))]
    return None
