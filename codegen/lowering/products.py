"""A product of arrays, summed over some indices, taken two at a time in the cheapest order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from codegen import arrays
from codegen.costs import Costs
from codegen.lowering.matmul import contract
from codegen.lowering.values import Axes, Value, joint_axes, summed
from derive.ir.build import ONE, mul, neg
from derive.ir.nodes import Expr
from derive.ir.printing import is_negative, split_quotient


@dataclass(frozen=True)
class Factor:
    value: Value
    divides: bool = False

    def multiplier(self) -> Value:
        if not self.divides:
            return self.value
        return Value(arrays.entrywise("divide", arrays.number(1), self.value.array), self.value.axes)


def multiply(scale: Expr, factors: Sequence[Factor], over: Axes, preferred: Axes, costs: Costs) -> Value:
    """scale · Σ Π factors. The scale is a plain number, and meets the smallest array that there is."""
    if not factors:
        return Value(arrays.number(scale))
    remaining = [_sum_own_axes(at, factors, over) for at in range(len(factors))]
    smallest = min(range(len(remaining)), key=lambda at: _burden(remaining[at], costs))
    result_size = costs.volume(index for factor in remaining for index in factor.value.without(over))
    if not over or costs.volume(remaining[smallest].value.axes) < result_size:
        remaining[smallest], scale = _scaled(scale, remaining[smallest]), ONE
    while len(remaining) > 1:
        step = costs.next_step([factor.value.axes for factor in remaining], over)
        left, right = remaining[step.first], remaining.pop(step.second)
        if closed := left.value.without(step.kept):
            layout = preferred if len(remaining) == 1 else ()  # a step that ignores its use can be shared
            result = Factor(contract(left.multiplier(), right.multiplier(), closed, layout, costs))
        else:
            result = _entrywise_product(left, right, preferred)
        remaining[step.first] = result
    return _scaled(scale, remaining[0]).multiplier()


def _sum_own_axes(position: int, factors: Sequence[Factor], over: Axes) -> Factor:
    elsewhere = [index for at, other in enumerate(factors) if at != position for index in other.value.axes]
    own = [index for index in factors[position].value.without(elsewhere) if index in over]
    return Factor(summed(factors[position].multiplier(), own)) if own else factors[position]


def _burden(factor: Factor, costs: Costs) -> tuple[float, bool]:
    return costs.volume(factor.value.axes), factor.divides or factor.value.array.kind == "mask"


def _scaled(scale: Expr, factor: Factor) -> Factor:
    """x / N is written as a quotient, and −x without a product."""
    if scale is ONE:
        return factor
    array = factor.value.array
    above, below = split_quotient(neg(scale) if is_negative(scale) else scale)
    if factor.divides:
        array = arrays.entrywise("divide", arrays.number(scale), array)
    elif above or (below and is_negative(scale) and len(array.shape) > 1):
        array = arrays.entrywise("multiply", arrays.number(scale), array)
    else:
        array = arrays.entrywise("negative", array) if is_negative(scale) else array
        array = arrays.entrywise("divide", array, arrays.number(mul(*below))) if below else array
    return Factor(Value(array, factor.value.axes))


def _entrywise_product(left: Factor, right: Factor, preferred: Axes) -> Factor:
    if (left.divides and not right.divides) or (left.value.array.kind == "mask" and not right.divides):
        left, right = (left, right) if right.value.array.kind == left.value.array.kind == "mask" else (right, left)
    axes = joint_axes([left.value, right.value], preferred)
    if left.divides != right.divides:
        name = "divide"
    else:
        name = "and" if left.value.array.kind == right.value.array.kind == "mask" else "multiply"
    return Factor(
        Value(arrays.entrywise(name, left.value.aligned(axes), right.value.aligned(axes)), axes), left.divides
    )
