"""Guesses at what work will cost. Sizes are symbolic when we compile, so each stands for a typical number.

A guess only ever chooses between programs that give the same values.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from codegen.sizes import affine, sizes_in
from derive.calculus.affine import form
from derive.ir.build import factors_of
from derive.ir.nodes import Const, Expr, Index, Ref, Sum
from derive.ir.statements import Layer
from derive.ir.walk import graph, subexpressions

TYPICAL_SIZE = 32
TYPICAL_COUNT = 48  # a first axis counts examples or tokens
TYPICAL_WIDTH = 128  # a size that many tensors share is the model's width; a rank or a batch has fewer
TYPICAL_WINDOW = 3


@dataclass(frozen=True)
class Step:
    """Multiply two of the remaining operands and sum out what no other needs. The result takes the first's place."""

    first: int
    second: int
    kept: tuple[Index, ...]
    cost: float


class Costs:
    def __init__(self, layer: Layer) -> None:
        shapes = [tensor.shape for tensor in (*layer.inputs, *layer.outputs)]
        shared = Counter(size for shape in shapes for size in sizes_in(*shape))
        self._sizes: dict[Expr, int] = {size: TYPICAL_COUNT for shape in shapes for size in sizes_in(*shape[:1])}
        self._sizes |= {size: TYPICAL_WIDTH for size, count in shared.items() if count > 2}
        for index in _window_offsets(layer):
            if not isinstance(index.extent, Const):
                self._sizes[index.extent] = TYPICAL_WINDOW

    def length(self, extent: Expr) -> float:
        if extent in self._sizes:
            return self._sizes[extent]
        terms = form(extent).items()
        guess = sum(value * math.prod(self._sizes.get(atom, TYPICAL_SIZE) for atom in term) for term, value in terms)
        return float(guess if isinstance(extent, Const) else max(guess, TYPICAL_WINDOW))

    def entries(self, shape: Iterable[Expr]) -> float:
        return math.prod(self.length(factor) for extent in shape for factor in factors_of(extent))

    def volume(self, indices: Iterable[Index]) -> float:
        return self.entries(index.extent for index in dict.fromkeys(indices))

    def next_step(self, operands: Sequence[Sequence[Index]], summed: Collection[Index]) -> Step:
        """The cheapest pair to contract first. Among equals, the leftmost, which is the order that was written."""
        steps = []
        for first, second in combinations(range(len(operands)), 2):
            others = {index for at, axes in enumerate(operands) if at not in (first, second) for index in axes}
            both = tuple(dict.fromkeys((*operands[first], *operands[second])))
            kept = tuple(index for index in both if index not in summed or index in others)
            grows = len(kept) > max(len(operands[first]), len(operands[second]))
            steps.append(Step(first, second, kept, self.volume(both) + (1 + grows) * self.volume(kept)))
        return min(steps, key=lambda step: step.cost)

    def work(self, expression: Expr) -> float:
        """The number of operations that the expression takes for all values of its free indices."""
        if isinstance(expression, Ref) or not expression.children:
            return 0
        if not isinstance(expression, Sum):
            return self.volume(expression.free) + sum(map(self.work, expression.children))
        factors = factors_of(expression.body)
        operands = [factor.free for factor in factors]
        total = sum(map(self.work, factors)) + (self.volume(operands[0]) if len(operands) == 1 else 0)
        while len(operands) > 1:
            step = self.next_step(operands, expression.indices)
            total += step.cost
            operands[step.first] = step.kept
            del operands[step.second]
        return total


def by_role(strides: dict[Index, Expr], extent: Expr) -> list[Index]:
    """The indices of a subscript such as 2p + r: first the position of the window, then the offsets within it."""
    along = sizes_in(extent)

    def rank(index: Index) -> tuple[bool, float, float]:
        stride = strides[index]
        follows_axis = any(size in along for size in sizes_in(index.extent))
        length = index.extent.value if isinstance(index.extent, Const) else math.inf
        return follows_axis, length, abs(stride.value) if isinstance(stride, Const) else math.inf

    return sorted(strides, key=rank, reverse=True)


def _window_offsets(layer: Layer) -> Iterable[Index]:
    definitions = [tensor.definition for tensor in graph(layer.outputs) if tensor.definition]
    bound = {index for definition in definitions for node in subexpressions(definition.body) for index in node.bound}
    for node in subexpressions(*definitions):
        if isinstance(node, Ref):
            for subscript, extent in zip(node.at, node.tensor.shape, strict=True):
                if line := affine(subscript):
                    yield from (index for index in by_role(line.strides, extent)[1:] if index in bound)
