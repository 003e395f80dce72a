"""Applying a layer to given tensors. Models are built this way, and a page's symbols are tied to a layer so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from derive.errors import InputError
from derive.ir.build import ONE, ZERO, define, fresh, mul, ref, total
from derive.ir.latex import LatexPrinter
from derive.ir.names import python_name
from derive.ir.nodes import Expr, Guard, Index, Ref, Tensor
from derive.ir.statements import Condition, Layer
from derive.ir.text import text
from derive.ir.walk import rebuild

BIAS = "b"  # the one input that may be left out, and is then zero

Axes = tuple[Expr, ...]


def apply(layer: Layer, arguments: Mapping[str, Tensor], names: Mapping[str, str] | None = None) -> Layer:
    """The layer's equations over other tensors: apply(dense, {"X": images, "W": weights}, {"Y": "Z^{(1)}"}).

    Keys are the plain names of the layer's inputs and of the values that it defines. Sizes follow the arguments.
    The first argument may have more axes than the layer's, which all count as the batch, or fewer: its leading
    axes are then absent, from the other arguments too. So one `tanh` serves a number, a vector and a batch of images.
    """
    inputs = {python_name(tensor.name): tensor for tensor in layer.inputs}
    if not inputs.keys() - {BIAS} <= arguments.keys() <= inputs.keys():
        raise InputError(f"{layer.name} takes {', '.join(inputs)}, not {', '.join(arguments) or 'nothing'}")
    given = {tensor: arguments[name] for name, tensor in inputs.items() if name in arguments}
    instance = _Instance(given, _match_axes(layer.name, given), names or {})
    return replace(
        layer,
        inputs=tuple(given.values()),
        outputs=tuple(map(instance.tensor, layer.outputs)),
        wrt=tuple(given[tensor] for tensor in layer.wrt if tensor in given),
        conditions=tuple(map(instance.condition, layer.conditions)),
    )


def rows_sum_to_one(targets: Tensor) -> Condition:
    row, column = Index("n", targets.shape[0]), Index("j", targets.shape[1])
    fact = Guard("==", total([column], ref(targets, row, column)), ONE)
    return _condition(fact, (row,))


def _condition(fact: Guard, every: tuple[Index, ...]) -> Condition:
    return Condition(fact, every, LatexPrinter(fact.free).comparison(fact))


def _match_axes(name: str, given: Mapping[Tensor, Tensor]) -> dict[Expr, Axes]:
    """The axes that stand in for each of the layer's sizes: mostly one."""
    first, argument = next(iter(given.items()))
    extra = len(argument.shape) - len(first.shape)
    axes: dict[Expr, Axes] = dict.fromkeys(first.shape[: max(-extra, 0)], ())
    if extra > 0:
        axes[first.shape[0]] = argument.shape[: extra + 1]
    for formal, actual in given.items():
        remaining = list(actual.shape)
        for size in formal.shape:
            axes.setdefault(size, (remaining[0] if remaining else size,))
            del remaining[: len(axes[size])]
        expected = tuple(extent for size in formal.shape for extent in axes[size])
        if expected != actual.shape:
            raise InputError(f"{name} needs {formal.name} of shape {_shape(expected)}, not {_shape(actual.shape)}")
    return axes


def _shape(axes: Axes) -> str:
    return f"({', '.join(map(text, axes))})"


class _Instance:
    """Rewrites the layer's graph. An index becomes one index for each axis that stands in for its extent."""

    def __init__(self, given: Mapping[Tensor, Tensor], axes: Mapping[Expr, Axes], names: Mapping[str, str]) -> None:
        self.given, self.axes, self.names = given, axes, names
        first = next(iter(given.values()))
        self.letters = [index.name for index in first.definition.indices] if first.definition else []
        self.expression = cache(self._expression)

    def tensor(self, tensor: Tensor) -> Tensor:
        if tensor.definition is None:
            return self.given[tensor]
        name = self.names.get(python_name(tensor.name), tensor.name)
        return define(name, self.indices(tensor.definition.indices), self.expression(tensor.definition.body))

    def condition(self, condition: Condition) -> Condition:
        fact = condition.fact
        restated = Guard(fact.op, self.expression(fact.left), self.expression(fact.right))
        return _condition(restated, self.indices(condition.every))

    def indices(self, indices: Sequence[Index]) -> tuple[Index, ...]:
        return tuple(part for index in indices for part in self._parts(index))

    def _parts(self, index: Index) -> list[Index]:
        extents = self.axes.get(index.extent, (self.expression(index.extent),))
        if len(extents) == 1:
            return [Index(index.name, extents[0], index.serial)]
        # Several batch axes keep the letters that they have in the argument.
        parts: list[Index] = []
        for position, extent in enumerate(extents):
            letter = self.letters[position] if self.letters else index.name
            parts.append(fresh(Index(letter, extent, serial=1), parts))
        return parts

    def _expression(self, node: Expr) -> Expr:
        if node in self.axes:
            return mul(*self.axes[node])
        if isinstance(node, Index):
            return next(iter(self._parts(node)), ZERO)
        if isinstance(node, Ref):
            if node.tensor.definition is None and node.tensor not in self.given:
                return ZERO
            at = [part for entry in node.at for part in self._subscripts(entry)]
            return ref(self.tensor(node.tensor), *at)
        return rebuild(node, [self.expression(child) for child in node.children], self.indices(node.bound))

    def _subscripts(self, entry: Expr) -> Sequence[Expr]:
        return self._parts(entry) if isinstance(entry, Index) else [self.expression(entry)]
