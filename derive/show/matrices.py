"""Matrix notation, for printing only. A vector is a column.

These nodes mix with those of index notation: a `Ref` with no subscript is the whole tensor, and sums, powers,
quotients, functions and comparisons act on each entry.
"""

from __future__ import annotations

from dataclasses import dataclass

from derive.ir.build import ONE, mul, neg
from derive.ir.nodes import Expr
from derive.ir.printing import is_negative


@dataclass(frozen=True, eq=False)
class Ones(Expr):
    size: Expr


@dataclass(frozen=True, eq=False)
class Identity(Expr):
    size: Expr


@dataclass(frozen=True, eq=False)
class Operation(Expr):
    """One of "transpose", "inverse", "diag", "tr" and "det"; or, of two or more operands, "matmul" and "hadamard"."""

    name: str
    operands: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Scaled(Expr):
    scalar: Expr
    matrix: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.scalar, self.matrix


def scaled(scalar: Expr, matrix: Expr) -> Expr:
    """The scalar is in front, and a minus sign in front of that."""
    inner, matrix = _unscaled(matrix)
    scalar = mul(scalar, inner)
    if is_negative(scalar):
        return neg(scaled(neg(scalar), matrix))
    return matrix if scalar is ONE else Scaled(scalar, matrix)


def transpose(matrix: Expr) -> Expr:
    scalar, matrix = _unscaled(matrix)
    match matrix:
        case Operation("transpose", (inner,)):
            return scaled(scalar, inner)
        case Operation("matmul", operands):
            return scaled(scalar, matmul(*map(transpose, reversed(operands))))
        case Identity() | Operation("diag"):
            return scaled(scalar, matrix)
    return scaled(scalar, Operation("transpose", (matrix,)))


def linear(name: str, matrix: Expr) -> Expr:
    """diag or tr, with any scalar factor outside."""
    scalar, matrix = _unscaled(matrix)
    result = Operation(name, (matrix,))
    return mul(scalar, result) if name == "tr" else scaled(scalar, result)


def matmul(*matrices: Expr) -> Expr:
    """A vector of a single one, or its transpose, changes no entry and is left out."""
    units = (Ones(ONE), Operation("transpose", (Ones(ONE),)))
    return _product("matmul", [matrix for matrix in matrices if matrix not in units] or [ONE])


def hadamard(*matrices: Expr) -> Expr:
    return _product("hadamard", list(matrices))


def _product(name: str, matrices: list[Expr]) -> Expr:
    scalars: list[Expr] = []
    operands: list[Expr] = []
    for scalar, matrix in map(_unscaled, matrices):
        scalars.append(scalar)
        operands.extend(matrix.operands if isinstance(matrix, Operation) and matrix.name == name else (matrix,))
    return scaled(mul(*scalars), operands[0] if len(operands) == 1 else Operation(name, tuple(operands)))


def _unscaled(matrix: Expr) -> tuple[Expr, Expr]:
    if is_negative(matrix):
        scalar, matrix = _unscaled(neg(matrix))
        return neg(scalar), matrix
    return (matrix.scalar, matrix.matrix) if isinstance(matrix, Scaled) else (ONE, matrix)
