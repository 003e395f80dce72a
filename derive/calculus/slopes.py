"""The derivative of one operation by one operand. SymPy derives the smooth ones.

At a kink the gradient is conserved. If max or min has a tie, an operand that is constant takes all of it, so
max(0, x) has slope 0 at 0, and two variable operands share it equally. So do the tied entries of a maximum.
"""

from __future__ import annotations

from fractions import Fraction
from functools import cache

from derive.ir.build import ZERO, add, call, div, fresh, guard, mul, power, sub, total
from derive.ir.nodes import Call, Const, Expr, Index, Pow, Reduce, Ref, Size
from derive.ir.walk import subexpressions, substitute

_OPERAND = Index("x", Size("n"))  # the hole in a rule, which `substitute` fills
_STEPWISE = ("sign", "floor")  # flat wherever they have a slope


def call_slope(node: Call, position: int) -> Expr:
    if node.function in ("max", "min"):
        return _extreme_slope(node.function, node.args[position], node.args[1 - position])
    return substitute(_rule(node.function), {_OPERAND: node.args[0]})


@cache
def _rule(function: str) -> Expr:
    if function in _STEPWISE:
        return ZERO
    import sympy  # it takes longer to load than most documents take to check

    from derive.ir.sympy_functions import SYMPY_FUNCTIONS, scalar_from_sympy

    x = sympy.Dummy(real=True)
    return scalar_from_sympy(SYMPY_FUNCTIONS[function](x).fdiff(), lambda _: _OPERAND)


def _extreme_slope(function: str, operand: Expr, rival: Expr) -> Expr:
    wins = guard("<", rival, operand) if function == "max" else guard("<", operand, rival)
    if not any(isinstance(node, Ref) and not node.tensor.domain.integer for node in subexpressions(rival)):
        return wins
    return add(wins, div(guard("==", operand, rival), 2))


def base_slope(node: Pow) -> Expr:
    """n·uⁿ⁻¹, through uⁿ itself where that is no less defined, so that its saved value can serve."""
    base, exponent = node.base, node.exponent
    if isinstance(exponent, Const) and exponent.value == Fraction(1, 2):
        return mul(exponent, power(node, -1))
    if isinstance(exponent, Const) and exponent.value < 0:
        reciprocal = power(node, exponent.value.denominator) if exponent.value.numerator == -1 else power(base, -1)
        return mul(exponent, node, reciprocal)
    return mul(exponent, power(base, sub(exponent, 1)))


def exponent_slope(node: Pow) -> Expr:
    return mul(node, call("log", node.base))


def reduction_slope(node: Reduce, value: Expr) -> Expr:
    """The slope by the body at the node's indices, which are free in the result. `value` stands for the node."""
    if node.op == "logsumexp":
        return mul(*node.guards, call("exp", sub(node.body, value)))
    if node.op == "max":
        wins = mul(*node.guards, guard("==", node.body, value))
        return div(wins, total(node.indices, wins))
    return mul(*node.guards, *_other_factors(node))


def _other_factors(node: Reduce) -> list[Expr]:
    """A product without one factor. Dividing by that factor would fail where it is zero.

    The others are grouped by the first index in which they differ from it.
    """
    taken = [index for part in subexpressions(node) for index in (*part.free, *part.bound)]
    twins: dict[Index, Index] = {}
    for index in node.indices:
        twins[index] = fresh(index, [*taken, *twins.values()])
    products: list[Expr] = []
    for position, index in enumerate(node.indices):
        running = {other: twins[other] for other in node.indices[position:]}
        body, *guards = (substitute(child, running) for child in node.children)
        products.append(Reduce("product", tuple(running.values()), body, (*guards, guard("!=", twins[index], index))))
    return products
