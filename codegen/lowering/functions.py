"""Powers, comparisons and scalar functions of arrays, each in its quickest or most accurate spelling."""

from __future__ import annotations

from fractions import Fraction

from codegen import arrays
from codegen.arrays import Op
from derive.ir.nodes import Comparison

# Each comparison, and the same with its sides exchanged.
COMPARISONS = {
    "==": ("equal", "equal"),
    "!=": ("not_equal", "not_equal"),
    "<": ("less", "greater"),
    "<=": ("less_equal", "greater_equal"),
}

# The functions that overflow or are undefined somewhere, with an argument at which each is harmless.
HARMLESS_ARGUMENTS = {"log": 1, "sinh": 0, "cosh": 0, "asin": 0, "acos": 0}


def compare(op: Comparison, left: Op, right: Op) -> Op:
    """x > 0, rather than 0 < x."""
    name, mirrored = COMPARISONS[op]
    return arrays.entrywise(mirrored, right, left) if left.name == "number" else arrays.entrywise(name, left, right)


def apply(function: str, *args: Op) -> Op:
    if function in ("max", "min"):
        return arrays.extremum("maximum" if function == "max" else "minimum", *args)
    return args[0] if function == "sg" else arrays.entrywise(function, *args)


def raise_to(base: Op, exponent: Fraction) -> Op:
    """NumPy squares and takes roots far faster than it takes a general power."""
    if exponent < 0:
        return arrays.entrywise("divide", arrays.number(1), raise_to(base, -exponent))
    if exponent == 1:
        return base
    if exponent == Fraction(1, 2):
        return arrays.entrywise("sqrt", base)
    if exponent in (3, Fraction(3, 2)):
        return arrays.entrywise("multiply", raise_to(base, exponent - 1), base)
    if exponent == 4:
        return raise_to(raise_to(base, Fraction(2)), Fraction(2))
    if exponent == 2:
        return arrays.entrywise("square", base)
    return arrays.entrywise("power", base, arrays.number(exponent))
