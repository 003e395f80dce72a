"""Sizes that a document never declares are inferred from use, by unification."""

from __future__ import annotations

from collections.abc import Hashable
from enum import IntEnum

from derive.calculus.affine import atoms_of, combined, difference, expression_of, form, tidy
from derive.ir.build import ZERO, add, call, div, mul, sub
from derive.ir.nodes import Const, Expr, Index, Ref, Size, Unknown
from derive.ir.walk import rewrite, subexpressions, substitute


class Firmness(IntEnum):
    """When two sizes turn out to be one, the less firm name gives way."""

    INDEX = 0  # the extent of an index, before anything is known of it
    AXIS = 1  # an axis of an undeclared array
    NAMED = 2  # the author's name, which no shape declares, as in the limit of a sum
    DECLARED = 3


class Turn(IntEnum):
    """Limits and windows say less about a size than a shape does. They are heard after it, in this order."""

    COUNT = 0  # the number of terms of a sum in a definition, or any that is a plain number
    PERIOD = 1
    REACH = 2  # an upper limit that depends on another index
    WINDOW = 3  # in a definition
    COMPARISON = 4  # of two indices in a definition
    CLAIMED_WINDOW = 5
    CLAIMED_COUNT = 6
    LAST = 7


def is_size(node: Expr) -> bool:
    """Whether it can be the length of an axis: no index or array enters it, and a number is whole and positive."""
    if isinstance(node, Const):
        return node.value.denominator == 1 and node.value > 0
    return not any(isinstance(part, Index | Ref | Unknown) for part in subexpressions(node))


class Sizes:
    def __init__(self) -> None:
        self._firmness: dict[Expr, Firmness] = {}
        self._unknowns: dict[Hashable, Size] = {}
        self._values: dict[Expr, Expr] = {}

    @property
    def solved(self) -> int:
        return len(self._values)

    def copy(self) -> Sizes:
        other = Sizes()
        other._firmness, other._unknowns, other._values = dict(self._firmness), dict(self._unknowns), dict(self._values)
        return other

    def leaves_alone(self, earlier: Sizes) -> bool:
        """Whether no size that was open then has been solved since."""
        return not any(size in earlier._firmness and size not in earlier._values for size in self._values)

    def named(self, name: str, declared: bool) -> Expr:
        self._firmness[Size(name)] = Firmness.DECLARED if declared else Firmness.NAMED
        return self.resolved(Size(name))

    def unknown(self, key: Hashable, label: str, firmness: Firmness) -> Expr:
        """The same key gives the same size in every pass over a formula."""
        if key not in self._unknowns:
            while Size(f"n_{{{label}}}") in self._firmness:
                label += "'"
            self._unknowns[key] = Size(f"n_{{{label}}}")
            self._firmness[self._unknowns[key]] = firmness
        return self.resolved(self._unknowns[key])

    def resolved(self, size: Expr) -> Expr:
        if isinstance(size, Size):
            return self.resolved(self._values[size]) if size in self._values else size
        if isinstance(size, Const | Index):
            return size
        return tidy(rewrite(size, lambda node: self.resolved(node) if isinstance(node, Size) else node))

    def firmness(self, size: Expr) -> Firmness:
        return self._firmness.get(self.resolved(size), Firmness.DECLARED)

    def is_declared(self, size: Expr) -> bool:
        return all(self.firmness(part) == Firmness.DECLARED for part in self._symbols(size))

    def equal(self, left: Expr, right: Expr) -> bool:
        return left is right or not difference(self.resolved(left), self.resolved(right))

    def related(self, left: Expr, right: Expr) -> bool:
        """Whether one may lie within the other, as T − K + 1 does in T."""
        return bool(set(self._symbols(left)) & set(self._symbols(right)))

    def can_unify(self, left: Expr, right: Expr) -> bool:
        return self.equal(left, right) or self._solution(left, right) is not None

    def unify(self, left: Expr, right: Expr) -> bool:
        if self.equal(left, right):
            return True
        if solution := self._solution(left, right):
            self._values[solution[0]] = solution[1]
        return solution is not None

    def fit(self, position: Expr, extent: Expr) -> None:
        """Infer a size from a window: if x[2t + k] stays within x, then t runs as far as that allows."""
        slopes = form(position)
        for index in position.free:
            slope = slopes.get((index,), 0)
            if slope > 0 and self.firmness(index.extent) == Firmness.INDEX:
                room = sub(sub(extent, 1), self.largest(sub(position, mul(slope, index))))
                if self.resolved(room) is not ZERO:  # no author sums over one term: something else limits this index
                    self.unify(index.extent, add(room if slope == 1 else call("floor", div(room, slope)), 1))
                return
        if self.firmness(extent) <= Firmness.AXIS and all(self.firmness(i.extent) for i in position.free):
            self.unify(extent, add(self.largest(position), 1))

    def largest(self, position: Expr) -> Expr:
        """The largest value of an expression that is linear in its indices."""
        position = tidy(position)
        falling = {atom for term, value in form(position).items() if value < 0 for atom in term}
        extremes: dict[Index, Expr] = {i: mul(0) if i in falling else sub(i.extent, 1) for i in position.free}
        return self.resolved(substitute(position, extremes))

    def _symbols(self, size: Expr) -> list[Expr]:
        return [part for part in subexpressions(self.resolved(size)) if isinstance(part, Size)]

    def _solution(self, left: Expr, right: Expr) -> tuple[Expr, Expr] | None:
        """The least firm size that the equation can be solved for, with its value."""
        gap = difference(self.resolved(left), self.resolved(right))
        unknowns = [atom for atom in atoms_of(gap) if self.firmness(atom) < Firmness.DECLARED]
        for unknown in sorted(unknowns, key=lambda atom: (self.firmness(atom), -gap.get((atom,), 0))):
            slope = gap.get((unknown,))
            if slope in (1, -1):
                rest = {term: weight for term, weight in gap.items() if term != (unknown,)}
                value = expression_of(combined({}, rest, -slope))
                is_positive = is_size(value) and any(weight > 0 for weight in form(value).values())
                if is_positive and unknown not in subexpressions(value) and not self._pins(unknown, value, left, right):
                    return unknown, value
        return None

    def _pins(self, unknown: Expr, value: Expr, left: Expr, right: Expr) -> bool:
        """N = 2N − 1 holds for N = 1, but no author means that."""
        return isinstance(value, Const) and unknown in self._symbols(left) and unknown in self._symbols(right)
