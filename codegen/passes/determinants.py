"""Determinants overflow as exponentials do, so under a logarithm each one gets a logarithm of its own."""

from __future__ import annotations

from collections.abc import Iterator

from codegen.passes.graphs import seen_through
from codegen.signs import is_nonnegative
from derive.ir.build import ONE, ZERO, add, call, factors_of, mul
from derive.ir.nodes import Det, Expr, Pow


def logarithm(value: Expr) -> Expr:
    """log(c / √det A) is log c − ½ log |det A|."""
    if any(isinstance(seen_through(base), Det) for base, _ in _bases(value)):
        return add(*(mul(exponent, call("log", _magnitude(base))) for base, exponent in _bases(value)))
    return ZERO if value is ONE else call("log", value)


def _bases(value: Expr, exponent: Expr = ONE) -> Iterator[tuple[Expr, Expr]]:
    for factor in factors_of(value):
        if isinstance(factor, Pow):
            yield from _bases(factor.base, mul(exponent, factor.exponent))
        else:
            yield factor, exponent


def _magnitude(value: Expr) -> Expr:
    value = opened if isinstance(opened := seen_through(value), Det) else value
    return value if is_nonnegative(value) else call("abs", value)
