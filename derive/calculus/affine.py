"""Subscripts and limits as sums of products of atoms, such as f·P + 2i − 1.

An atom is anything but a number, a sum or a product: an index, a size, an entry of a tensor, a floor.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import lru_cache, reduce

from derive.calculus.fingerprints import fingerprint
from derive.ir.build import add, call, mul, power
from derive.ir.nodes import Add, Call, Const, Expr, Index, Mul, Pow, Size
from derive.ir.validate import is_integer
from derive.ir.walk import subexpressions

Term = tuple[Expr, ...]  # a product of atoms; the empty one is the number 1
Form = Mapping[Term, int | Fraction]

MAX_EXPANDED_POWER = 4
MAX_TERMS = 64  # a product that would have more is an atom


@lru_cache(maxsize=1 << 14)
def form(expression: Expr) -> Form:
    match expression:
        case Const(value=value):
            return {(): int(value) if value.denominator == 1 else value} if value else {}
        case Add():
            return reduce(combined, map(form, expression.terms))
        case Mul():
            return _expanded(expression, expression.factors)
        case Pow(exponent=Const(value=value)) if value in range(2, MAX_EXPANDED_POWER + 1):
            return _expanded(expression, (expression.base,) * int(value))
        case Call(function="floor"):
            return _floor(form(expression.args[0]))
    return {(expression,): 1}


def _expanded(whole: Expr, factors: tuple[Expr, ...]) -> Form:
    result: Form = {(): 1}
    for factor in map(form, factors):
        if len(result) * len(factor) > MAX_TERMS:
            return {(whole,): 1}
        result = product(result, factor)
    return result


def _floor(argument: Form) -> Form:
    """⌊n + x⌋ = n + ⌊x⌋, so that ⌊(T − 3)/2⌋ + 1 and ⌊(T − 1)/2⌋ have one form."""
    whole = {term: value // 1 for term, value in argument.items() if value // 1 and all(map(is_integer, term))}
    rest = combined(argument, whole, -1)
    if _is_fraction(rest):
        return whole
    dividend, divisor = as_quotient(rest)
    if rest and atoms_of(divisor) and is_whole(dividend) and max(dividend.values()) < 0:  # ⌊−n/K⌋ = −⌊(n − 1)/K⌋ − 1
        mirrored = product(combined({(): -1}, dividend, -1), form(power(expression_of(divisor), -1)))
        return combined(combined(whole, {(): -1}), _floor(mirrored), -1)
    return combined(whole, _atom(call("floor", expression_of(rest))))


def _is_fraction(whole: Form) -> bool:
    """Whether the form is an index divided by its extent, which is less than 1."""
    indices = [atom for atom in atoms_of(whole) if isinstance(atom, Index) and all(atom in term for term in whole)]
    return any(product(coefficient(whole, index), form(index.extent)) == {(): 1} for index in indices)


def _atom(expression: Expr) -> Form:
    return form(expression) if isinstance(expression, Const) else {(expression,): 1}


def is_floor(atom: Expr) -> bool:
    return isinstance(atom, Call) and atom.function == "floor"


def as_quotient(whole: Form) -> tuple[Form, Form]:
    """A numerator and a positive divisor, which is 1 unless every term is divided by one size."""
    for atom in atoms_of(whole):
        match atom:
            case Pow(base=Size() as size, exponent=Const(value=-1)) if all(atom in term for term in whole):
                return coefficient(whole, atom), form(size)
    return whole, {(): 1}


def combined(left: Form, right: Form, scale: int | Fraction = 1) -> Form:
    """left + scale·right."""
    result = dict(left)
    for term, value in right.items():
        if updated := result.get(term, 0) + scale * value:
            result[term] = updated
        else:
            result.pop(term, None)
    return result


def _term(atoms: Term) -> Term:
    """The atoms in order, with each size cancelled against its reciprocal."""
    for size in atoms:
        if isinstance(size, Size) and (reciprocal := power(size, -1)) in atoms:
            return _term(without(without(atoms, size), reciprocal))
    return tuple(sorted(atoms, key=fingerprint))


def product(left: Form, right: Form) -> Form:
    result: Form = {}
    for term, value in left.items():
        result = combined(result, {_term(term + other): c for other, c in right.items()}, value)
    return result


@lru_cache(maxsize=1 << 14)
def difference(left: Expr, right: Expr) -> Form:
    return combined(form(left), form(right), -1)


def coefficient(whole: Form, atom: Expr) -> Form:
    """What the atom is multiplied by, in the terms that hold it."""
    return {without(term, atom): value for term, value in whole.items() if atom in term}


def without(term: Term, atom: Expr) -> Term:
    position = term.index(atom)
    return term[:position] + term[position + 1 :]


def atoms_of(whole: Form) -> tuple[Expr, ...]:
    return tuple({atom: None for term in whole for atom in term})


def content(values: Collection[int | Fraction]) -> Fraction:
    """The largest number of which each value is a whole multiple."""
    return Fraction(math.gcd(*(v.numerator for v in values)), math.lcm(*(v.denominator for v in values)))


def is_whole(whole: Form) -> bool:
    return all(value.denominator == 1 for value in whole.values()) and all(map(is_integer, atoms_of(whole)))


def solution(zero: Form, unknown: Expr) -> Expr | None:
    """The integer expression for the atom that makes the form zero, unless finding it takes a division."""
    slope = zero.get((unknown,))
    rest = {term: value for term, value in zero.items() if term != (unknown,)}
    if slope not in (1, -1) or not is_whole(rest) or unknown in subexpressions(*atoms_of(rest)):
        return None
    return expression_of(combined({}, rest, -zero[unknown,]))


def expression_of(whole: Form) -> Expr:
    """Equal forms give the same expression: positive terms first, and the longer products among them."""
    return _written(frozenset(whole.items()))


@lru_cache(maxsize=1 << 14)
def _written(terms: frozenset[tuple[Term, int | Fraction]]) -> Expr:
    ranked = sorted(terms, key=lambda pair: (pair[1] < 0, -len(pair[0]), -(pair[1] ** 2), *map(fingerprint, pair[0])))
    return add(*(mul(value, *term) for term, value in ranked))


@lru_cache(maxsize=1 << 14)
def tidy(expression: Expr) -> Expr:
    return expression if isinstance(expression, Index | Const) else expression_of(form(expression))
