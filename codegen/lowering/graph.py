"""Lowers a graph of definitions, one tensor after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from codegen import arrays
from codegen.arrays import Label, Op
from codegen.costs import Costs
from codegen.lowering.expressions import Lowering
from codegen.lowering.values import Unsupported
from codegen.names import Names, refusal
from derive.ir.nodes import Array, Expr, Guard, Index, Ref, Tensor
from derive.ir.text import ASCII, equation
from derive.ir.walk import graph, rebuild, rewrite, subexpressions

PLAIN_LETTERS = ("i", "j", "k", "l")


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
        lowered[tensor] = arrays.labelled(array, Label(spelled[tensor], _comment(tensor, spelled)))
    return Lowered(tuple(lowered[result] for result in results), tuple(dict.fromkeys(lowering.requirements)))


def _comment(tensor: Tensor, spelled: Mapping[Tensor, str]) -> str:
    """The equation. Matrix notation names no indices, and Σ_k P[i,k] V[k,j] reads better than Σ_j' P[i,j'] V[j',j]."""
    assert tensor.definition
    indices = dict.fromkeys(index for node in subexpressions(tensor.definition) for index in node.bound)
    names = [index.name for index in indices]
    repeated = [index for at, index in enumerate(indices) if index.name in names[:at] and index.name in PLAIN_LETTERS]
    spare = (letter for letter in PLAIN_LETTERS if letter not in names)
    renamed: dict[Expr, Index] = {
        index: Index(letter, index.extent) for index, letter in zip(repeated, spare, strict=False)
    }

    def rule(node: Expr) -> Expr:
        return renamed.get(node) or rebuild(node, node.children, tuple(renamed.get(each, each) for each in node.bound))

    relabelled = replace(tensor, definition=cast(Array, rewrite(tensor.definition, rule)))
    return equation(relabelled, ASCII, {**spelled, relabelled: spelled[tensor]})


def _own(array: Op, claimed: set[Op]) -> Op:
    if any(view.name in (*arrays.READ_ONLY_VIEWS, "flip") for view in arrays.viewed(array)):
        array = arrays.copy(array)
    while arrays.viewed(array)[-1] in claimed:  # two copies of one array are one node
        array = arrays.copy(array)
    claimed.add(arrays.viewed(array)[-1])
    return array
