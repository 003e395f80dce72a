"""What the form of an expression and the domains of the inputs say about its sign. False means "not known"."""

from __future__ import annotations

from functools import lru_cache

from derive.ir.build import ONE, neg
from derive.ir.nodes import Add, Call, Const, Expr, Guard, Index, Mul, Pi, Pow, Reduce, Ref, Size, Sum


@lru_cache(maxsize=4096)
def is_positive(expression: Expr) -> bool:
    """Above zero in floating point too, so an exponential, which may underflow, is not."""
    match expression:
        case Const(value=value):
            return value > 0
        case Pi() | Size():
            return True
        case Ref(tensor=tensor) if tensor.definition:
            return is_positive(tensor.definition.body)
        case Ref(tensor=tensor):
            low = tensor.domain.low
            return low is not None and (is_positive(low) or (tensor.domain.strict and is_nonnegative(low)))
        case Add(terms=terms):
            return all(map(is_nonnegative, terms)) and any(map(is_positive, terms))
        case Mul() | Sum():
            return all(map(is_positive, expression.children))
        case Pow(base=base):
            return is_positive(base)
        case Call(function="max", args=args):
            return any(map(is_positive, args))
    return False


@lru_cache(maxsize=4096)
def is_nonnegative(expression: Expr) -> bool:
    match expression:
        case Const(value=value):
            return value >= 0
        case Guard() | Index() | Call(function="exp" | "sigmoid" | "softplus" | "abs" | "cosh"):
            return True
        case Ref(tensor=tensor) if tensor.definition:
            return is_nonnegative(tensor.definition.body)
        case Ref(tensor=tensor) if tensor.domain.choices:
            return min(tensor.domain.choices) >= 0
        case Ref(tensor=tensor):
            return tensor.domain.low is not None and is_nonnegative(tensor.domain.low)
        case Add(terms=(term, Const(value=1))) if _is_at_most_one(neg(term)):
            return True
        case Add() | Mul() | Sum():
            return all(map(is_nonnegative, expression.children))
        case Pow(exponent=Const(value=exponent)) if exponent % 2 != 1:
            return True
        case Pow(base=base) | Reduce(op="max", body=base):
            return is_nonnegative(base)
        case Call(function="max", args=args):
            return any(map(is_nonnegative, args))
    return is_positive(expression)


def _is_at_most_one(expression: Expr) -> bool:
    if isinstance(expression, Ref) and not expression.tensor.definition:
        domain = expression.tensor.domain
        return domain.high is ONE or max(domain.choices, default=2) <= 1
    return isinstance(expression, Guard)
