"""The contraction of two arrays, as a matrix product wherever one of them has an axis of its own.

Each index becomes part of the rows, the columns, the inner axis or the stack of matrices. Of the ways to deal them
out, the one that moves least memory wins: stacking an index, even a summed one, often spares a transposing copy.
"""

from __future__ import annotations

import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from codegen import arrays
from codegen.arrays import Op, Span
from codegen.costs import Costs
from codegen.lowering.values import Axes, Value, extents, in_order
from derive.ir.build import ONE, mul
from derive.ir.names import python_name
from derive.ir.nodes import Index

# In units of one entry that BLAS reads or writes.
CALL_COST = 200
EXTRA_ARRAY_COST = 4  # of each entry of a transposed copy, or of a stack that is summed afterwards


@dataclass(frozen=True)
class _Plan:
    left: Value
    right: Value
    stack: Axes
    rows: Axes
    inner: Axes
    columns: Axes

    @property
    def axes(self) -> Axes:
        return *self.stack, *self.rows, *self.columns


def contract(left: Value, right: Value, over: Axes, preferred: Axes, costs: Costs) -> Value:
    """Σ over indices that both have. The result is laid out as `preferred` if that is cheap."""
    left, right = (Value(arrays.as_real(value.array), value.axes) for value in (left, right))
    own = [[index for index in a.axes if index not in b.axes] for a, b in ((left, right), (right, left))]
    shared = [index for index in left.without(over) if index in right.axes]
    if not all(own) and (shared or (not any(own) and len(over) > 1)):
        return _dot(left, right, over, preferred)
    plans = [plan for a, b in ((left, right), (right, left)) for plan in _plans(a, b, over, preferred)]
    plan = min(plans, key=lambda plan: _cost(plan, over, preferred, costs))
    matrices = _stacked(plan.left, plan, plan.rows, plan.inner), _stacked(plan.right, plan, plan.inner, plan.columns)
    result = arrays.matmul(*matrices)
    if spare := [axis for axis, index in enumerate(plan.stack) if index in over]:
        result = arrays.reduction("sum", result, spare)
    axes = tuple(index for index in plan.axes if index not in over)
    return Value(arrays.reshape(result, extents(axes)), axes)


def _plans(left: Value, right: Value, over: Axes, preferred: Axes) -> Iterator[_Plan]:
    inners = [run for value in (left, right) for run in _suffixes(tuple(i for i in value.axes if i in over))]
    choices = _suffixes(left.without(right.axes)), dict.fromkeys(inners), _suffixes(right.without(left.axes))
    for rows, inner, columns in product(*choices):
        rest = [index for index in dict.fromkeys((*left.axes, *right.axes)) if index not in (*rows, *inner, *columns)]
        stack = (*(i for i in rest if i in over), *in_order((i for i in rest if i not in over), preferred))
        vectors = [value for value, outer in ((left, rows), (right, columns)) if not outer]
        if all(len(vector.axes) == len(inner) for vector in vectors):
            yield _Plan(left, right, stack, rows, inner, columns)


def _suffixes(axes: Axes) -> list[Axes]:
    return [axes[start:] for start in range(len(axes))] or [()]


def _cost(plan: _Plan, over: Axes, preferred: Axes, costs: Costs) -> float:
    rows, inner, columns = map(costs.volume, (plan.rows, plan.inner, plan.columns))
    cost = costs.volume(plan.stack) * (rows * inner + inner * columns + rows * columns + CALL_COST)
    for value, outer in ((plan.left, plan.rows), (plan.right, plan.columns)):
        cost += 0 if _is_ready(value, outer, plan.inner) else EXTRA_ARRAY_COST * costs.volume(value.axes)
    axes = tuple(index for index in plan.axes if index not in over)
    cost += EXTRA_ARRAY_COST * costs.volume(plan.axes) if axes != plan.axes else 0
    wanted = [index for index in axes if index in preferred and index.extent is not ONE]
    return cost + (EXTRA_ARRAY_COST * costs.volume(axes) if tuple(wanted) != in_order(wanted, preferred) else 0)


def _is_ready(value: Value, *groups: Axes) -> bool:
    """Whether BLAS can read the matrices where they lie."""
    merge = all(value.has_run(group) for group in groups if group)
    return merge and any(value.axes[-1] in group for group in groups)


def _stacked(value: Value, plan: _Plan, first: Axes, second: Axes) -> Op:
    present = [index for index in plan.stack if index in value.axes]
    matrix = [group for group in (first, second) if group]
    array = value.grouped([*((index,) for index in present), *matrix])
    spanned = plan.stack[plan.stack.index(present[0]) :] if present else ()
    keys = [Span() if index in present else None for index in spanned]
    stack = [index.extent if index in present else ONE for index in spanned]
    return arrays.index(array, keys, [*stack, *(mul(*extents(group)) for group in matrix)])


def _dot(left: Value, right: Value, over: Axes, preferred: Axes) -> Value:
    """Products that are summed at once, with no array in between."""
    union = tuple(dict.fromkeys((*left.axes, *right.axes)))
    axes = in_order((index for index in union if index not in over), preferred)
    if len(over) == 1 and left.axes == right.axes == (*axes, *over):
        return Value(Op("vecdot", (left.array, right.array), extents(axes)), axes)
    if not axes and left.axes == right.axes:
        return Value(Op("vdot", (left.array, right.array), ()))
    letters: dict[Index, str] = {}
    for index in union:
        wishes = python_name(index.name)[0] + string.ascii_letters
        letters[index] = next(letter for letter in wishes if letter not in letters.values())
    first, second, result = ("".join(letters[index] for index in each) for each in (left.axes, right.axes, axes))
    return Value(Op("einsum", (left.array, right.array), extents(axes), detail=f"{first},{second}->{result}"), axes)
