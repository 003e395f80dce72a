"""Guards as atoms. Each belongs to a family of alternatives, of which exactly one holds:

- [0 < f], [0 == f] and [f < 0], for a real atom f;
- [0 ≤ p] or [0 == p], and its negation, for a sum p of integer terms;
- [y == c] for each value c that an input such as a label in {0, 1} can take.

No guard stands inside another atom, except under a binder: a function of cases becomes cases of the function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

from derive.calculus.affine import (
    Form,
    as_quotient,
    atoms_of,
    coefficient,
    combined,
    difference,
    expression_of,
    form,
    is_floor,
    product,
)
from derive.calculus.binders import replaced
from derive.calculus.bounds import decide, holds, impossible, needed
from derive.calculus.fingerprints import fingerprint
from derive.calculus.normal.polynomials import (
    Monomial,
    Polynomial,
    atoms,
    combination,
    constant,
    plus,
    single,
    without,
)
from derive.calculus.normal.quotients import factored
from derive.calculus.signs import ACCEPTED, having_sign
from derive.ir.build import COMPARISONS, ZERO, add, call, guard, lift, mul, negated, sub
from derive.ir.nodes import Call, Comparison, Const, Expr, Guard, Index, Ref, Size
from derive.ir.validate import is_integer
from derive.ir.walk import subexpressions

if TYPE_CHECKING:
    from derive.calculus.normal.normaliser import Normaliser


def choices(entry: Expr) -> dict[Fraction, Guard]:
    """The few values that an entry can take, each with the guard that it does. For most entries, nothing."""
    if not isinstance(entry, Ref):
        return {}
    domain = entry.tensor.domain
    values = sorted(set(domain.choices))
    if domain.integer and isinstance(domain.low, Const) and isinstance(domain.high, Const) and not domain.strict:
        low, high = math.ceil(domain.low.value), math.floor(domain.high.value)
        values = values or ([Fraction(low), Fraction(high)] if high == low + 1 else [])
    return {value: Guard("==", entry, lift(value)) for value in values}


@lru_cache(maxsize=1 << 14)
def compares_counts(condition: Guard) -> bool:
    """Whether the guard is about indices, sizes and labels alone, and not only about entries with few values."""
    parts = atoms_of(difference(condition.right, condition.left))
    return all(map(_is_count, parts)) and not (parts and all(map(choices, parts)))


def _is_count(atom: Expr) -> bool:
    if isinstance(atom, Call) and atom.function in ("max", "min"):
        return all(_is_count(part) for operand in atom.args for part in atoms_of(form(operand))) and is_integer(atom)
    if is_floor(atom):
        return not any(isinstance(node, Ref) and not node.tensor.domain.integer for node in subexpressions(atom))
    return isinstance(atom, Index | Size) or (isinstance(atom, Ref) and atom.tensor.domain.integer)


def guard_form(normaliser: Normaliser, node: Guard) -> Polynomial:
    if compares_counts(node):
        return _counting_form(normaliser, node)
    possible = normaliser.signs(sub(node.right, node.left))
    if possible <= ACCEPTED[node.op] or not possible & ACCEPTED[node.op]:
        return constant(int(possible <= ACCEPTED[node.op]))
    gap = normaliser.normal(sub(node.right, node.left))
    return piecewise(normaliser, gap, lambda value: _real_form(normaliser, node.op, value))


def _real_form(normaliser: Normaliser, op: Comparison, gap: Polynomial) -> Polynomial:
    """The sign of a product comes from the signs of its factors."""
    scale, factors = factored(normaliser, gap)
    where = {(scale > 0) - (scale < 0): constant(1)}
    for atom, exponent in factors:
        parity = 2 if exponent % 2 == 0 else 1
        following: dict[int, Polynomial] = {0: where.pop(0, {})}
        for sign, holds_here in _regions(normaliser, atom).items():
            for so_far, region in where.items():
                result = so_far * sign**parity
                following[result] = plus(following.get(result, {}), normaliser.times(region, holds_here))
        where = following
    return plus(*(region for sign, region in where.items() if sign in ACCEPTED[op]))


def _regions(normaliser: Normaliser, atom: Expr) -> dict[int, Polynomial]:
    """Where the atom has each sign. eᵘ − eᵛ has that of u − v, and log |u| that of |u| − 1."""
    possible = sorted(normaliser.signs(atom))
    if len(possible) == 1:
        return {possible[0]: constant(1)}
    if isinstance(atom, Call) and atom.function == "log":
        gap = sub(call("abs", *atom.args), 1)
        return {sign: normaliser.normal(having_sign(gap, sign)) for sign in possible}
    terms = normaliser.normal(atom)
    exponential = all(isinstance(part, Call) and part.function == "exp" for part in atoms(terms))
    if exponential and sorted(terms.values()) == [-1, 1]:
        gap = add(*(mul(c, e, *part.children) for powers, c in terms.items() for part, e in powers))
        return {sign: normaliser.normal(having_sign(gap, sign)) for sign in possible}
    return {sign: normaliser.product([(having_sign(atom, sign), 1)]) for sign in possible}


def _counting_form(normaliser: Normaliser, node: Guard) -> Polynomial:
    atom = _counting_atom(node)
    if not isinstance(atom, Guard):
        return normaliser.normal(atom)
    gap = form(atom.right)
    parts = None
    if atom.op == "<=":
        parts = _limits(gap)
    elif atom.op == "==":
        parts = _digits(gap, normaliser.known.given) or _by_operand(gap)
    parts = parts or _without_quotient(atom.op, gap)
    return normaliser.normal(mul(*parts)) if parts else normaliser.product([(atom, 1)])


@lru_cache(maxsize=1 << 14)
def _counting_atom(node: Guard) -> Expr:
    """The comparison as one of a sum with zero, in lowest terms."""
    gap = difference(node.right, node.left)
    slopes = {term: value for term, value in gap.items() if term}
    if not slopes:
        return lift(int(COMPARISONS[node.op](0, gap.get((), 0))))
    values = slopes.values()
    unit = Fraction(math.gcd(*(v.numerator for v in values)), math.lcm(*(v.denominator for v in values)))
    offset = gap.get((), 0) / unit
    if node.op in ("<", "<="):
        rounded = math.ceil(offset) - 1 if node.op == "<" else math.floor(offset)
        return Guard("<=", ZERO, expression_of(combined({(): rounded} if rounded else {}, slopes, 1 / unit)))
    if offset.denominator != 1:
        return lift(int(node.op == "!="))
    first = min(slopes, key=lambda term: list(map(fingerprint, term)))
    return Guard(node.op, ZERO, expression_of(combined({}, gap, (1 if slopes[first] > 0 else -1) / unit)))


def _limits(gap: Form) -> list[Expr] | None:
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
    if op == "!=" or len(floors) != 1 or coefficient(gap, floors[0]) not in ({(): 1}, {(): -1}):
        return None
    slope = gap[floors[0],]
    limits = quotient_limits(floors[0], combined(form(floors[0]), gap, -slope))
    return limits if op == "==" else [limits[slope < 0]]


def quotient_limits(floor: Expr, quotient: Form) -> list[Expr]:
    """That the floor is no less than the integer quotient, and that it is no more."""
    dividend, divisor = as_quotient(form(floor.children[0]))
    remainder = expression_of(combined(dividend, product(divisor, quotient), -1))
    return [guard("<=", 0, remainder), guard("<", remainder, expression_of(divisor))]


def _digits(gap: Form, given: Sequence[Guard]) -> list[Expr] | None:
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


def alternatives(normaliser: Normaliser, atom: Guard) -> list[Guard]:
    """The family of a guard atom. Its last member is the one that is written as 1 minus the others under a sum."""
    if compares_counts(atom):
        family = [atom, _counting_atom(negated(atom))]
        return sorted((member for member in family if isinstance(member, Guard)), key=lambda member: member.op == "!=")
    if values := choices(atom.left):
        return list(values.values())[::-1]
    subject = atom.right if atom.left is ZERO else atom.left
    return [having_sign(subject, sign) for sign in sorted(normaliser.signs(subject), reverse=True)]


def guards_in(polynomial: Polynomial) -> list[Guard]:
    return [atom for atom in atoms(polynomial) if isinstance(atom, Guard)]


def restricted(polynomial: Polynomial, given: Sequence[Guard], family: Sequence[Guard]) -> Polynomial:
    """The polynomial where the given guards hold. The last of them is the one member of the family that does."""
    verdicts: dict[Expr, bool | None] = {
        atom: atom is given[-1] if atom in family else decide(atom, given) for atom in guards_in(polynomial)
    }
    true = [atom for atom, verdict in verdicts.items() if verdict]
    live = (powers for powers in polynomial if not any(verdicts.get(atom) is False for atom, _ in powers))
    return combination(({without(powers, *true): 1}, polynomial[powers]) for powers in live)


def piecewise(
    normaliser: Normaliser,
    argument: Polynomial,
    function: Callable[[Polynomial], Polynomial],
    assumed: tuple[Guard, ...] = (),
) -> Polynomial:
    """The function of the argument, case by case. The function sees no guard."""
    guards = guards_in(argument)
    if not guards:
        return function(argument)
    family = list(dict.fromkeys([*alternatives(normaliser, guards[0]), guards[0]]))
    cases = []
    for member in family:
        normaliser.budget.spend(len(argument) + len(guards) * (1 + len(assumed)) ** 2)
        given = (*normaliser.known.given, *assumed, member)
        if not impossible(given):
            value = piecewise(normaliser, restricted(argument, given, family), function, (*assumed, member))
            cases.append(normaliser.times(single(member), value))
    return plus(*cases)


def settled(normaliser: Normaliser, powers: Monomial) -> Polynomial | None:
    """Drops the guards that follow from others, and makes an equality of a limit that can only just be met."""
    guards = [atom for atom, _ in powers if isinstance(atom, Guard)]
    if not guards:
        return None
    normaliser.budget.spend(len(guards) ** 3)
    kept = _fewest(tuple(guards), normaliser.known.given)
    if kept is None:
        return {}
    if list(kept) == guards and all(exponent == 1 for atom, exponent in powers if isinstance(atom, Guard)):
        return None
    return normaliser.product((*without(powers, *guards), *((atom, 1) for atom in kept)))


@lru_cache(maxsize=1 << 12)
def _fewest(guards: tuple[Guard, ...], given: tuple[Guard, ...]) -> tuple[Guard, ...] | None:
    kept = needed(guards, given)
    for atom in kept or ():
        if atom.op == "<=" and holds(Guard("<=", atom.right, ZERO), (*given, *guards)):
            equality = _counting_atom(Guard("==", ZERO, atom.right))
            if isinstance(equality, Guard):
                return _fewest(tuple(equality if other is atom else other for other in kept or ()), given)
    return kept
