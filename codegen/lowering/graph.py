"""Lowers a graph of definitions, one tensor after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from codegen import arrays
from codegen.arrays import Label, Op
from codegen.costs import Costs
from codegen.lowering.expressions import Lowering
from codegen.lowering.values import Unsupported
from codegen.names import Names, refusal
from derive.ir.nodes import Guard, Ref, Tensor
from derive.ir.text import ASCII, equation
from derive.ir.walk import graph


@dataclass(frozen=True)
class Lowered:
    results: tuple[Op, ...]
    requirements: tuple[Guard, ...]  # what the sizes must satisfy


def lower(results: Sequence[Tensor], arguments: Mapping[Tensor, Op], names: Names, costs: Costs) -> Lowered:
    """Each result gets a real, writable array that shares no memory with an argument or another result."""
    lowered = dict(arguments)
    spelled = {tensor: names.of(tensor, tensor.name) for tensor in (*results, *graph(results))}
    claimed = set(arguments.values())
    lowering = Lowering(lowered, costs, requirements=[])
    for tensor in graph(results):
        if tensor.definition is None:
            continue
        try:
            array = lowering.array(tensor.definition.body, tensor.definition.indices)
        except Unsupported as reason:
            raise refusal(tensor, reason) from None
        if array.name == "transpose" and isinstance(tensor.definition.body, Ref):
            array = arrays.copy(array)  # a change of layout is all that such a definition is for
        if tensor in results:
            array = _own(arrays.as_real(array), claimed)
        lowered[tensor] = arrays.labelled(array, Label(spelled[tensor], equation(tensor, ASCII, spelled)))
    return Lowered(tuple(lowered[result] for result in results), tuple(dict.fromkeys(lowering.requirements)))


def _own(array: Op, claimed: set[Op]) -> Op:
    if any(view.name in (*arrays.READ_ONLY_VIEWS, "flip") for view in arrays.viewed(array)):
        array = arrays.copy(array)
    while arrays.viewed(array)[-1] in claimed:  # two copies of one array are one node
        array = arrays.copy(array)
    claimed.add(arrays.viewed(array)[-1])
    return array
