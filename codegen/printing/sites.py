"""A nest at its place within the loops of a kernel: what its indices are called, and where its entries lie."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from codegen.fused.fusion import Loop, is_time
from codegen.fused.nests import Nest
from codegen.fused.program import Run
from codegen.printing.code import Code
from codegen.printing.numbers import Numbers
from codegen.printing.scalars import Scalars
from codegen.sizes import affine
from derive.calculus.affine import tidy
from derive.ir.build import ZERO, add, mul, sub
from derive.ir.nodes import Expr, Guard, Index, Ref, Size, Tensor
from derive.ir.walk import substitute


@dataclass(frozen=True)
class Frame:
    """What holds throughout a kernel."""

    run: Run
    numbers: Numbers
    real: str  # the name of the dtype
    start: Size  # of the rows that one call computes
    stop: Size
    block: Size  # the number of rows that scratch arrays have room for

    def text(self, value: Expr) -> str:
        return self.numbers.whole(value).text

    def axes(self, tensor: Tensor) -> dict[int, Expr]:
        """Those that its storage has, with their lengths."""
        loops = self.run.storage.local.get(tensor, {})
        kept = (axis for axis in range(len(tensor.shape)) if axis not in loops or loops[axis].in_blocks)
        return {axis: self.block if axis in loops else tensor.shape[axis] for axis in kept}

    def is_variable(self, tensor: Tensor) -> bool:
        return tensor in self.run.storage.local and not self.axes(tensor)


@dataclass(frozen=True)
class Place:
    """What the enclosing loops have settled."""

    variables: Mapping[Loop, Expr] = field(default_factory=dict)
    block: tuple[Loop, Expr, Expr] | None = None  # with the start and the stop of its current range
    sums: Mapping[Nest, str] = field(default_factory=dict)  # the variables that stand in for their targets
    depth: int = 0
    known: tuple[Guard, ...] = ()  # what the range of the last loop makes true
    is_flat: bool = False  # the last variable runs on from the end of one row into the next

    def deeper(self, sums: Mapping[Nest, str]) -> Place:
        return replace(self, sums={**self.sums, **sums}, depth=self.depth + 1)


@dataclass(frozen=True)
class Site:
    frame: Frame
    place: Place
    nest: Nest

    @cached_property
    def scalars(self) -> Scalars:
        return Scalars(self.frame.numbers, self.frame.run.bounds, self.frame.real, self._entry)

    @cached_property
    def looped(self) -> dict[Index, Expr]:
        return {loop.indices[self.nest]: variable for loop, variable in self.place.variables.items()}

    @property
    def target(self) -> Ref:
        return cast(Ref, self.here(self.nest.target))

    def here(self, node: Expr) -> Expr:
        return substitute(node, self.looped)

    def ends(self, index: Index) -> tuple[Expr, Expr]:
        if self.place.block and self.place.block[0].indices[self.nest] is index:
            return self.place.block[1:]
        is_shared = self.frame.run.kernel.shared.get(self.nest) is index
        return (self.frame.start, self.frame.stop) if is_shared else (ZERO, index.extent)

    def offset(self, access: Ref) -> Expr:
        return add(*(mul(sub(access.at[a], self._origin(access.tensor, a)), step) for a, step in self._strides(access)))

    def stride(self, access: Ref, index: Index) -> Expr:
        lines = ((affine(access.at[axis]), stride) for axis, stride in self._strides(access))
        return tidy(add(*(mul(line.strides.get(index, ZERO), stride) for line, stride in lines if line)))

    def _strides(self, access: Ref) -> Iterator[tuple[int, Expr]]:
        axes = self.frame.axes(access.tensor)
        return ((axis, mul(*(axes[later] for later in axes if later > axis))) for axis in axes)

    def _origin(self, tensor: Tensor, axis: int) -> Expr:
        return self.place.block[1] if self.place.block and self.frame.axes(tensor)[axis] is self.frame.block else ZERO

    def _entry(self, access: Ref, codes: Sequence[Code]) -> Code:
        name = self.frame.run.spelled[access.tensor]
        if self.frame.is_variable(access.tensor):
            return Code(name)
        if self.place.is_flat and [*self.place.variables.values()][-1] in access.at:
            return Code(f"{name}.flat[_at({self.frame.text(tidy(self.offset(access)))})]")
        texts = []
        for axis in self.frame.axes(access.tensor):
            subscript, text = access.at[axis], codes[axis].text
            if (origin := self._origin(access.tensor, axis)) is not ZERO:
                text = self.frame.text(subscript := sub(subscript, origin))
            texts.append(f"_at({text})" if self._needs_unsigned(subscript) else text)
        return Code(f"{name}[{', '.join(texts) or '()'}]")

    def _needs_unsigned(self, subscript: Expr) -> bool:
        """Python counts a negative subscript from the end, and the test for that would keep the last loop scalar."""
        if not self.place.variables:
            return False
        loop, variable = [*self.place.variables.items()][-1]
        counts_up = self.ends(loop.indices[self.nest])[0] is ZERO and not (is_time(loop.indices) or self.place.known)
        return variable in subscript.free and not (counts_up and subscript is variable)
