"""Whether a guard always or never holds, given the extents of indices, the domains of inputs and other guards.

Each product of atoms counts as one unknown, and Fourier–Motzkin elimination looks for a contradiction. It finds
only true ones, but not all of them, so "cannot tell" is always a possible answer.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from derive.calculus.affine import (
    Form,
    Term,
    as_quotient,
    atoms_of,
    coefficient,
    combined,
    difference,
    expression_of,
    form,
    is_floor,
    product,
    without,
)
from derive.calculus.fingerprints import fingerprint
from derive.ir.build import ONE, ZERO, guard, mul, neg, negated
from derive.ir.nodes import Call, Const, Expr, Guard, Index, Ref, Size
from derive.ir.validate import is_integer

MAX_ROWS = 400  # inequalities in play at once
MAX_BRANCHES = 4  # facts of the form "this or that" which are followed both ways


class Row(NamedTuple):
    """form ≥ 0, or form > 0."""

    form: Form
    strict: bool = False


def decide(condition: Expr, given: Sequence[Guard] = ()) -> bool | None:
    """True if the condition holds wherever the given guards do, False if it never does, and otherwise None."""
    if not isinstance(condition, Guard):
        return condition is ONE if condition in (ZERO, ONE) else None
    if impossible((*given, negated(condition))):
        return True
    return False if impossible((*given, condition)) else None


def holds(condition: Expr, given: Sequence[Guard] = ()) -> bool:
    return impossible((*given, negated(condition))) if isinstance(condition, Guard) else condition is ONE


def within(value: Expr, extent: Expr, given: Sequence[Guard] = ()) -> tuple[Expr, ...]:
    """The guards that are still needed to say 0 ≤ value < extent."""
    if isinstance(value, Index) and value.extent is extent:
        return ()
    return tuple(limit for limit in (guard("<=", ZERO, value), guard("<", value, extent)) if not holds(limit, given))


def needed(guards: Sequence[Guard], given: Sequence[Guard] = ()) -> tuple[Guard, ...] | None:
    """The guards without those that follow from the others, or None if they cannot all hold."""
    if impossible((*given, *guards)):
        return None
    kept = list(dict.fromkeys(guards))
    for candidate in sorted(kept, key=lambda condition: condition.op == "=="):
        if holds(candidate, [*given, *(other for other in kept if other is not candidate)]):
            kept.remove(candidate)
    return tuple(kept)


@lru_cache(maxsize=1 << 14)
def impossible(guards: tuple[Guard, ...]) -> bool:
    """Whether the guards cannot all hold. Those that have nothing to do with each other are judged apart."""
    groups: list[tuple[frozenset[Expr], list[Guard]]] = []
    for condition in guards:
        subjects, members = _subjects(condition), [condition]
        for group in [group for group in groups if group[0] & subjects]:
            groups.remove(group)
            subjects, members = subjects | group[0], members + group[1]
        groups.append((subjects, members))
    return any(_conflicting(tuple(sorted(set(members), key=fingerprint))) for _, members in groups)


@lru_cache(maxsize=1 << 12)
def _subjects(condition: Guard) -> frozenset[Expr]:
    """The atoms of a guard, and those of their bounds."""
    terms = list(difference(condition.right, condition.left))
    for term in terms:
        related = [*((atom,) for atom in term), *(other for row in _bounds(term) for other in row.form)]
        terms += {other: None for other in related if other not in terms}
    return frozenset(atom for term in terms for atom in term)


@lru_cache(maxsize=1 << 14)
def _conflicting(guards: tuple[Guard, ...]) -> bool:
    rows: list[Row] = []
    choices: list[tuple[Row, Row]] = []
    for condition in guards:
        gap, reverse = difference(condition.right, condition.left), difference(condition.left, condition.right)
        if condition.op == "!=":
            choices.append((Row(gap, True), Row(reverse, True)))
        else:
            rows += [Row(gap), Row(reverse)] if condition.op == "==" else [Row(gap, condition.op == "<")]
    stated = [*rows, *(row for row, _ in choices)]
    rows += [bound for row in stated for bound in _scaled_ranges(row.form)]
    terms = list({term: None for row in (*stated, *rows) for term in row.form if term})
    for term in terms:  # the list grows, as the bounds of one term bring in others
        facts = _bounds(term)
        rows += facts
        terms += {other: None for row in facts for other in row.form if other and other not in terms}
        if len(term) == 1 and isinstance(atom := term[0], Call) and atom.function in ("max", "min", "abs"):
            first, second = (Row(combined({}, margin, -1)) for margin in _margins(atom))
            choices.append((first, second))
    return _refuted(rows, choices[:MAX_BRANCHES])


def _refuted(rows: list[Row], choices: list[tuple[Row, Row]]) -> bool:
    if _contradictory(rows):
        return True
    return bool(choices) and all(_refuted([*rows, row], choices[1:]) for row in choices[0])


def _margins(extreme: Call) -> Iterator[Form]:
    """How far a maximum lies above each operand, or a minimum below it. |x| is max(x, −x)."""
    for operand in (extreme.args[0], neg(extreme.args[0])) if extreme.function == "abs" else extreme.args:
        yield difference(operand, extreme) if extreme.function == "min" else difference(extreme, operand)


@lru_cache(maxsize=1 << 12)
def _bounds(term: Term) -> tuple[Row, ...]:
    """What the meaning of its atoms says about a term."""
    if len(term) < 2:
        return tuple(row for atom in term for row in _atom_bounds(atom))
    rows = [row for floor in filter(is_floor, term) for row in _atom_bounds(floor)]
    if all(isinstance(atom, Size | Index) for atom in term):
        rows += [Row({term: 1}), *(Row({term: 1, without(term, atom): -1}) for atom in term if isinstance(atom, Size))]
    return tuple(rows)


def _atom_bounds(atom: Expr) -> Iterator[Row]:
    term = (atom,)
    match atom:
        case Size():
            yield Row({term: 1, (): -1})
        case Index():
            yield from (Row({term: 1}), Row(difference(atom.extent, atom), True))
        case Guard():
            yield from (Row({term: 1}), Row({term: -1, (): 1}))
        case Ref(tensor=tensor):
            low, high, strict = tensor.domain.low, tensor.domain.high, tensor.domain.strict
            if choices := tensor.domain.choices:
                low, high, strict = Const(min(choices)), Const(max(choices)), False
            if low is not None:
                yield Row(difference(atom, low), strict)
            if high is not None:
                yield Row(difference(high, atom), strict)
        case Call(function="max" | "min" | "abs"):
            yield from map(Row, _margins(atom))
        case Call(function="floor"):
            yield from _floor_bounds(atom)


def _floor_bounds(floor: Call) -> Iterator[Row]:
    dividend, divisor = as_quotient(form(floor.args[0]))
    remainder = combined(dividend, product(divisor, {(floor,): 1}), -1)
    yield from (Row(remainder), Row(combined(divisor, remainder, -1), True))
    if not atoms_of(divisor):
        return
    # Division by a size is not linear. ⌊e/c⌋ < n if e < c·n, so try the n that the extents in e suggest.
    size, whole = expression_of(divisor), expression_of(dividend)
    if holds(guard("<=", 0, whole)):
        yield Row({(floor,): 1})
    for limit in (expression_of(coefficient(form(index.extent), size)) for index in floor.free):
        if is_integer(limit) and holds(guard("<", whole, mul(limit, size))):
            yield Row(difference(limit, floor), True)


def _scaled_ranges(whole: Form) -> Iterator[Row]:
    """The range of each index, times what multiplies it: from f ≤ F − 1 comes f·P ≤ F·P − P."""
    indices = [atom for atom in atoms_of(whole) if isinstance(atom, Index)]
    for index in indices:
        slope = coefficient(whole, index)
        if not atoms_of(slope) or any(atom.free for atom in atoms_of(slope)):
            continue
        # That an index exists says that its extent is positive, which may be all that is known of the slope.
        exist = [Guard("<=", ZERO, other) for other in indices]
        for stride in (slope, combined({}, slope, -1)):
            if holds(guard("<=", 0, expression_of(stride)), exist):
                yield Row(product(stride, form(index)))
                yield Row(product(stride, combined(difference(index.extent, index), {(): -1})))


def _contradictory(rows: Iterable[Row]) -> bool:
    pending = _tightened(rows)
    while pending is not None and 0 < len(pending) <= MAX_ROWS:
        signs: dict[Term, tuple[list[Row], list[Row]]] = {}
        for row in pending:
            for term, value in row.form.items():
                if term:
                    signs.setdefault(term, ([], []))[value < 0].append(row)
        if loose := {term for term, sides in signs.items() if not all(sides)}:
            # A term with no bound on one side can always meet its rows.
            pending = [row for row in pending if loose.isdisjoint(row.form)]
            continue
        term = min(signs, key=lambda term: _cost(term, *signs[term]))
        lower, upper = signs[term]
        if len(lower) * len(upper) > MAX_ROWS:
            return False
        joined = _tightened(
            Row(combined(combined({}, a.form, -b.form[term]), b.form, a.form[term]), a.strict or b.strict)
            for a in lower
            for b in upper
        )
        pending = None if joined is None else [row for row in pending if term not in row.form] + joined
    return pending is None


def _cost(term: Term, lower: Sequence[Row], upper: Sequence[Row]) -> tuple[bool, int]:
    """Eliminating an integer loses nothing if it has coefficient 1 in all its lower bounds, or all its upper ones."""
    exact = {row.form[term] for row in lower} <= {1} or {row.form[term] for row in upper} <= {-1}
    return not exact, len(lower) * len(upper)


def _tightened(rows: Iterable[Row]) -> list[Row] | None:
    """The distinct rows that have unknowns, in lowest terms, or None if one without any is false.

    Among integers x > 0 is x − 1 ≥ 0, and 2x − 1 ≥ 0 is x − 1 ≥ 0 too.
    """
    distinct: dict[object, Row] = {}
    for whole, strict in rows:
        constant = whole.get((), 0)
        slopes = {term: value for term, value in whole.items() if term}
        if not slopes:
            if constant < 0 or (strict and not constant):
                return None
            continue
        if all(map(_is_whole_term, slopes)):
            scale = math.lcm(*[value.denominator for value in whole.values()])
            divisor = math.gcd(*[int(value * scale) for value in slopes.values()])
            if strict or scale != divisor or divisor != 1:
                whole = {term: value * scale // divisor for term, value in slopes.items()}
                whole[()], strict = (constant * scale - strict) // divisor, False
        distinct[frozenset(whole.items()), strict] = Row(whole, strict)
    return list(distinct.values())


@lru_cache(maxsize=1 << 12)
def _is_whole_term(term: Term) -> bool:
    return is_integer(mul(*term))
