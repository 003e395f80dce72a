"""Points where a formula has a finite limit, but one of its parts does not."""

from __future__ import annotations

from codegen.passes.graphs import Roots, rewrite_backward, seen_through
from codegen.passes.scaled import EXPONENT_CAP
from codegen.signs import is_nonnegative, is_positive
from codegen.sizes import is_static
from derive.calculus.matching import instance
from derive.ir.build import ZERO, add, call, factors_of, guard, mul, power, sub
from derive.ir.nodes import Add, Call, Const, Expr, Guard, Pow, Sum
from derive.ir.printing import is_negative
from derive.ir.validate import is_integer
from derive.ir.walk import graph, subexpressions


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
    if is_integer(exponent):  # the slope of x⁰ has no factor 1/x
        return add(mul(guard("!=", exponent, 0), factor), guard("==", exponent, 0)) if exponent.free else factor
    at_zero = ZERO if is_positive(exponent) else mul(guard("==", base, 0), guard("==", exponent, 0))
    return add(mul(guard("!=", base, 0), factor), at_zero)


def flatten_norms_at_zero(roots: Roots, outputs: int) -> Roots:
    """‖x‖ has a kink at 0, as |x| has. Its gradient x / ‖x‖ is 0 there, once a divisor of 0 is taken as 1.

    A norm that the forward pass divides by is left alone, as it cannot be 0.
    """
    forward = [tensor.definition for tensor in graph(roots[:outputs]) if tensor.definition]
    divisors = [squares for node in subexpressions(*forward) if (squares := _squares_below(node))]

    def rule(node: Expr) -> Expr:
        squares = _squares_below(node)
        if not squares or any(instance(known, known.free, squares) is not None for known in divisors):
            return node
        base, exponent = node.children
        return power(add(base, guard("==", base, 0)), exponent)

    return rewrite_backward(roots, outputs, rule)


def _squares_below(node: Expr) -> Expr | None:
    """The sum of squares that a power divides by, with or without a root."""
    if not (isinstance(node, Pow) and is_negative(node.exponent)):
        return None
    core = seen_through(node.base)
    core = seen_through(core.base) if isinstance(core, Pow) else core
    return core if _is_sum_of_squares(core) else None


def _is_sum_of_squares(value: Expr) -> bool:
    match [factor for factor in factors_of(value) if not is_static(factor)]:
        case [Sum() | Add() as summed]:
            return all(map(_is_sum_of_squares, summed.children))
        case [Pow(exponent=Const(value=exponent))]:
            return exponent > 0 and exponent % 2 == 0
    return False


def clip_before_exp(node: Expr) -> Expr:
    """An exponential whose overflow would have no effect on the value gets a clipped argument."""
    match node:
        case Call(function="min", args=(Const(value=0), clipped) | (clipped, Const(value=0))):
            return _below_zero(clipped) or node
        case Call(function="tanh" | "sigmoid" | "exp" as function, args=(argument,)):
            match factors_of(argument):
                case (*scale, Call(function="exp", args=(x,))) if all(isinstance(each, Const) for each in scale):
                    if function != "exp" or is_negative(argument):  # it has long been flat at the cap
                        return call(function, mul(*scale, call("exp", call("min", x, EXPONENT_CAP))))
    return node


def _below_zero(value: Expr) -> Expr | None:
    """min(0, α (eˣ − 1)) is α (e^min(0, x) − 1) for α ≥ 0."""
    factors = factors_of(value)
    for position, factor in enumerate(factors):
        scale = mul(*factors[:position], *factors[position + 1 :])
        match factor:
            case Add(terms=(Call(function="exp", args=(x,)), Const(value=-1))) if is_nonnegative(scale):
                return mul(scale, sub(call("exp", call("min", 0, x)), 1))
    return None
