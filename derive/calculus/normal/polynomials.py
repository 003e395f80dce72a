"""Sums of products of powers of atoms, with exact coefficients. Nothing here knows what an atom means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

from derive.calculus.fingerprints import fingerprint, outline
from derive.ir.build import add, mul, power
from derive.ir.nodes import Expr

Number = int | Fraction  # whole numbers are kept as integers, which hash much faster
Monomial = tuple[tuple[Expr, Number], ...]  # atoms with their exponents, in order of fingerprint
Polynomial = Mapping[Monomial, Number]  # no coefficient is zero


def number(value: Number) -> Number:
    return value.numerator if value.denominator == 1 else value


def constant(value: Number) -> Polynomial:
    return {(): number(value)} if value else {}


def single(atom: Expr, exponent: Number = 1) -> Polynomial:
    return {((atom, number(exponent)),): 1}


def monomial(powers: Iterable[tuple[Expr, Number]]) -> Monomial:
    exponents: dict[Expr, Number] = {}
    for atom, exponent in powers:
        exponents[atom] = exponents.get(atom, 0) + exponent
    return tuple((atom, number(exponents[atom])) for atom in sorted(exponents, key=fingerprint) if exponents[atom])


def inverted(powers: Monomial) -> Monomial:
    return tuple((atom, -exponent) for atom, exponent in powers)


def without(powers: Monomial, *atoms: Expr) -> Monomial:
    return tuple((atom, exponent) for atom, exponent in powers if atom not in atoms)


def combination(parts: Iterable[tuple[Polynomial, Number]]) -> Polynomial:
    """The sum of the polynomials, each times its number."""
    result: dict[Monomial, Number] = {}
    for polynomial, scale in parts:
        for powers, coefficient in polynomial.items():
            if updated := result.get(powers, 0) + scale * coefficient:
                result[powers] = number(updated)
            else:
                result.pop(powers, None)
    return result


def plus(*polynomials: Polynomial) -> Polynomial:
    return combination((polynomial, 1) for polynomial in polynomials)


def minus(left: Polynomial, right: Polynomial) -> Polynomial:
    return combination(((left, 1), (right, -1)))


def scaled(polynomial: Polynomial, scale: Number) -> Polynomial:
    return combination(((polynomial, scale),))


def atoms(polynomial: Polynomial) -> tuple[Expr, ...]:
    return tuple({atom: None for powers in polynomial for atom, _ in powers})


def rank(powers: Monomial) -> tuple[object, ...]:
    """An order of monomials, in which the names of indices only break ties."""
    return sorted((outline(atom), exponent) for atom, exponent in powers), [(fingerprint(a), e) for a, e in powers]


def leading(polynomial: Polynomial) -> Number:
    return polynomial[min(polynomial, key=rank)]


def factor_expressions(powers: Monomial) -> list[Expr]:
    return [atom if exponent == 1 else power(atom, exponent) for atom, exponent in powers]


def expression(polynomial: Polynomial) -> Expr:
    """Equal polynomials give the same expression."""
    order = sorted(polynomial, key=rank) if len(polynomial) > 1 else polynomial
    return add(*(_term(powers, polynomial[powers]) for powers in order))


@lru_cache(maxsize=1 << 14)
def _term(powers: Monomial, coefficient: Number) -> Expr:
    return mul(coefficient, *factor_expressions(powers))
