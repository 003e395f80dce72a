"""A nest is one statement under its loops: target ∘= value, for all values of its indices where its guards hold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from codegen.costs import Costs
from codegen.sizes import affine, equal
from derive.ir.build import ONE, ZERO, neg, power
from derive.ir.nodes import Call, Const, Expr, Guard, Index, Ref, Tensor, free_indices
from derive.ir.walk import subexpressions, tensors_in

Join = Literal["set", "sum", "max", "product"]
Indices = tuple[Index, ...]

NEUTRAL: dict[Join, Expr] = {"sum": ZERO, "max": neg(power(0, -1)), "product": ONE}
SHORT = 8  # a loop of fewer steps fills no vector


@dataclass(frozen=True)
class Matrices:
    """The value is scale · left · right, and these indices make a matrix product of it. Any other needs a loop."""

    scale: Expr
    left: Ref
    right: Ref
    rows: Indices
    inner: Indices
    columns: Indices

    @property
    def roles(self) -> tuple[Indices, Indices, Indices]:
        return self.rows, self.inner, self.columns

    @property
    def indices(self) -> Indices:
        return *self.rows, *self.inner, *self.columns


@dataclass(frozen=True, eq=False)
class Recurrence:
    backwards: bool


@dataclass(frozen=True, eq=False)
class Nest:
    target: Ref
    join: Join
    value: Expr
    indices: Indices  # the outermost first
    guards: tuple[Guard, ...] = ()
    equation: Tensor | None = None  # whose definition this is, or is a part of
    matrices: Matrices | None = None
    recurrence: Recurrence | None = None
    time: Index | None = None  # of that recurrence
    by_numpy: bool = False  # the whole definition is left to array operations, as an inverse is

    @cached_property
    def reads(self) -> tuple[Ref, ...]:
        parts = subexpressions(self.value, *self.guards, *self.target.at)
        return tuple(part for part in parts if isinstance(part, Ref))

    @cached_property
    def calls(self) -> int:
        return sum(isinstance(part, Call) for part in subexpressions(self.value))

    @property
    def accesses(self) -> tuple[Ref, ...]:
        return self.target, *self.reads

    @property
    def picks_rows(self) -> bool:
        """Whether it adds whole rows into a table, at places that the data choose."""
        match self.target.at:
            case (row, column) if tensors_in(row) and not (self.guards or self.time or self.matrices):
                return column in self.indices[-1:] and column not in row.free
        return False

    @property
    def is_fill(self) -> bool:
        return self.join == "set" and self.value in NEUTRAL.values() and not self.recurrence


def axes_along(access: Ref, index: Index) -> set[int]:
    """The axes that the index runs along from end to end."""
    axes = enumerate(zip(access.at, access.tensor.shape, strict=True))
    return {axis for axis, (at, extent) in axes if at is index and equal(index.extent, extent)}


def is_short(index: Index) -> bool:
    return isinstance(index.extent, Const) and index.extent.value < SHORT


def in_memory_order(indices: Iterable[Index], accesses: Sequence[Ref], costs: Costs) -> Indices:
    """As the largest array has them. The innermost is the one along which most entries are neighbours."""
    indices = tuple(dict.fromkeys(indices))
    by_size = sorted(accesses, key=lambda access: (-len(access.at), -costs.entries(access.tensor.shape)))
    known = dict.fromkeys((*free_indices(by_size), *indices))
    order = [index for index in known if index in indices]

    def merit(index: Index) -> tuple[bool, float, float]:
        runs = sum(_ease(access, index) * len(access.at) for access in accesses if index in access.free)
        return not is_short(index), runs, costs.length(index.extent)

    innermost = max(reversed(order), key=merit, default=None)
    return tuple(sorted(order, key=lambda index: index is innermost))


def _ease(access: Ref, index: Index) -> float:
    line = affine(access.at[-1])
    if not line or index in free_indices(access.at[:-1]):
        return -1
    return 1 if line.step(index) is ONE else 0.9
