"""Points where a formula has a finite limit, but one of its parts does not."""

from __future__ import annotations

from codegen.signs import is_nonnegative, is_positive
from derive.ir.build import ZERO, add, call, factors_of, guard, mul, sub
from derive.ir.nodes import Add, Call, Const, Expr, Guard, Pow
from derive.ir.walk import subexpressions


def guard_zeros(product: Expr) -> Expr:
    """0 log 0 is 0, as entropies and divergences mean it. So are the slopes of 0ᵞ, as a focal loss needs."""
    factors = factors_of(product)
    logarithms = [node for node in subexpressions(product) if isinstance(node, Call) and node.function == "log"]
    inside = [part for logarithm in logarithms for part in factors_of(logarithm.args[0])]
    inside += [part.base for part in inside if isinstance(part, Pow)]
    vanishing = [f for f in factors if f in inside and not isinstance(f, Const | Guard) and not is_positive(f)]
    return mul(*(guard("!=", factor, 0) for factor in vanishing), *map(_guarded_power, factors))


def _guarded_power(factor: Expr) -> Expr:
    if not isinstance(factor, Pow) or isinstance(factor.exponent, Const):
        return factor
    base, exponent = factor.base, factor.exponent
    if is_positive(base) or not is_nonnegative(exponent):
        return factor
    at_zero = ZERO if is_positive(exponent) else mul(guard("==", base, 0), guard("==", exponent, 0))
    return add(mul(guard("!=", base, 0), factor), at_zero)


def clip_before_exp(node: Expr) -> Expr:
    """min(0, α (eˣ − 1)) is α (e^min(0, x) − 1) for α ≥ 0, and there the exponential cannot overflow."""
    match node:
        case Call(function="min", args=(Const(value=0), clipped) | (clipped, Const(value=0))):
            factors = factors_of(clipped)
            for position, factor in enumerate(factors):
                scale = mul(*factors[:position], *factors[position + 1 :])
                match factor:
                    case Add(terms=(Call(function="exp", args=(x,)), Const(value=-1))) if is_nonnegative(scale):
                        return mul(scale, sub(call("exp", call("min", 0, x)), 1))
    return node
