"""Σ_{j ≤ i} f(j) as a running sum, in linear time and memory rather than through a triangular mask."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from codegen import arrays
from codegen.arrays import Op, Span
from codegen.lowering.values import Value
from codegen.sizes import equal
from derive.calculus.bounds import holds
from derive.ir.build import ONE, ZERO, factors_of, mul, total
from derive.ir.nodes import Expr, Guard, Index, Sum


@dataclass(frozen=True)
class RunningSum:
    term: Expr
    index: Index  # the summed one
    limit: Index
    descending: bool  # the sum is over j ≥ i
    strict: bool  # it leaves out j = i

    def over(self, terms: Value) -> Value:
        axis = terms.axes.index(self.index)
        reversed_axes = [axis] if self.descending else []
        array = arrays.flip(arrays.as_real(terms.array), reversed_axes)
        array = _delayed(array, axis) if self.strict else array
        array = arrays.flip(Op("running_sum", (array,), array.shape, axes=(axis,)), reversed_axes)
        return Value(array, (*terms.axes[:axis], self.limit, *terms.axes[axis + 1 :]))


def find_running_sum(node: Sum) -> RunningSum | None:
    for condition in factors_of(node.body):
        if not isinstance(condition, Guard) or len(condition.free) != 2:
            continue
        limit, index = sorted(condition.free, key=lambda index: index in node.indices)
        rest = mul(*(factor for factor in factors_of(node.body) if factor is not condition))
        if limit in (*node.indices, *rest.free) or index not in node.indices or index not in rest.free:
            continue
        for descending, strict in product((False, True), repeat=2):
            triangle = Guard("<" if strict else "<=", *((limit, index) if descending else (index, limit)))
            if equal(index.extent, limit.extent) and holds(condition, [triangle]) and holds(triangle, [condition]):
                others = [other for other in node.indices if other is not index]
                return RunningSum(total(others, rest), index, limit, descending, strict)
    return None


def _delayed(array: Op, axis: int) -> Op:
    """The entries one place later along the axis, after a zero."""
    padded = arrays.pad(array, [(ONE if other == axis else ZERO, ZERO) for other in range(len(array.shape))])
    return arrays.index(padded, [*[Span()] * axis, Span(stop=array.shape[axis])], array.shape)
