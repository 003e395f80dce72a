"""Constructors for index notation. They flatten and fold constants, and nothing more.

In particular x/x and exp(log x) stay as written, so an expression still shows where it is defined.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

from derive.ir.nodes import (
    FUNCTIONS,
    Add,
    Array,
    Call,
    Comparison,
    Const,
    Expr,
    Guard,
    Index,
    Mul,
    Pow,
    Ref,
    Sum,
    Tensor,
)

Operand = Expr | int | Fraction

ZERO, ONE = Const(Fraction(0)), Const(Fraction(1))
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
MAX_FOLDED_BITS = 4096  # a power of constants that would be longer stays a power


def lift(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else _number(value)


@lru_cache(maxsize=1 << 10)  # a Fraction is slow to make and to hash
def _number(value: int | Fraction) -> Const:
    return Const(Fraction(value))


@lru_cache(maxsize=1 << 14)
def add(*operands: Operand) -> Expr:
    """A sum with its constant, if any, last."""
    terms: list[Expr] = []
    constant = ZERO
    for operand in map(lift, operands):
        for term in terms_of(operand):
            if not isinstance(term, Const):
                terms.append(term)
            elif term is not ZERO:
                constant = term if constant is ZERO else Const(constant.value + term.value)
    if constant is not ZERO or not terms:
        terms.append(constant)
    return terms[0] if len(terms) == 1 else Add(tuple(terms))


@lru_cache(maxsize=1 << 14)
def mul(*operands: Operand) -> Expr:
    """A product with its constant, if any, first."""
    factors: list[Expr] = []
    constant = ONE
    for operand in map(lift, operands):
        for factor in factors_of(operand):
            if not isinstance(factor, Const):
                factors.append(factor)
            elif factor is not ONE:
                constant = factor if constant is ONE else Const(constant.value * factor.value)
    if constant is ZERO:
        return ZERO
    if constant is not ONE or not factors:
        factors.insert(0, constant)
    return factors[0] if len(factors) == 1 else Mul(tuple(factors))


def terms_of(expression: Expr) -> tuple[Expr, ...]:
    return expression.terms if isinstance(expression, Add) else (expression,)


def factors_of(expression: Expr) -> tuple[Expr, ...]:
    return expression.factors if isinstance(expression, Mul) else (expression,)


def neg(operand: Operand) -> Expr:
    return mul(-1, operand)


def sub(left: Operand, right: Operand) -> Expr:
    return add(left, neg(right))


def div(numerator: Operand, denominator: Operand) -> Expr:
    return mul(numerator, power(denominator, -1))


def power(base: Operand, exponent: Operand) -> Expr:
    base, exponent = lift(base), lift(exponent)
    if exponent is ONE or base is ONE:
        return base
    if exponent is ZERO:
        return ONE
    if isinstance(base, Const) and isinstance(exponent, Const) and exponent.value.denominator == 1:
        bits = max(base.value.numerator.bit_length(), base.value.denominator.bit_length())
        if (base.value or exponent.value > 0) and bits * abs(exponent.value) <= MAX_FOLDED_BITS:
            return Const(base.value ** int(exponent.value))
    return Pow(base, exponent)


def call(function: str, *operands: Operand) -> Expr:
    if FUNCTIONS[function] != len(operands):
        raise TypeError(f"{function} takes {FUNCTIONS[function]} arguments")
    args = tuple(map(lift, operands))
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if len(values) == len(args):
        if function == "floor":
            return lift(math.floor(values[0]))
        if function in ("max", "min"):
            return lift(max(values) if function == "max" else min(values))
    return Call(function, args)


def guard(op: Comparison, left: Operand, right: Operand) -> Expr:
    left, right = lift(left), lift(right)
    if isinstance(left, Const) and isinstance(right, Const):
        return ONE if COMPARISONS[op](left.value, right.value) else ZERO
    if left is right:
        return ONE if op in ("==", "<=") else ZERO
    return Guard(op, left, right)


def negated(condition: Guard) -> Guard:
    if condition.op in ("==", "!="):
        return Guard("!=" if condition.op == "==" else "==", condition.left, condition.right)
    return Guard("<=" if condition.op == "<" else "<", condition.right, condition.left)


def total(indices: Iterable[Index], body: Operand) -> Expr:
    """Σ over the indices. Directly nested sums become one."""
    indices, body = tuple(indices), lift(body)
    if not indices or body is ZERO:
        return body
    if isinstance(body, Sum) and not any(index in body.indices for index in indices):
        return Sum(indices + body.indices, body.body)
    return Sum(indices, body)


def ref(tensor: Tensor, *at: Operand) -> Ref:
    if len(at) != len(tensor.shape):
        raise TypeError(f"{tensor.name} has {len(tensor.shape)} axes, not {len(at)}")
    return Ref(tensor, tuple(map(lift, at)))


def define(name: str, indices: Sequence[Index], body: Operand, origin: str = "") -> Tensor:
    definition = Array(tuple(indices), lift(body))
    if definition.free:
        raise TypeError(f"the definition of {name} leaves the index {definition.free[0].name} free")
    return Tensor(name, definition.shape, definition, origin=origin)


def fresh(index: Index, taken: Iterable[Index]) -> Index:
    """An index like this one that is none of the taken ones. The same arguments give the same index."""
    serial = max((other.serial + 1 for other in taken if other.name == index.name), default=index.serial)
    return Index(index.name, index.extent, serial)
