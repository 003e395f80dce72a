"""What a network takes: features, labels and parameters. A network that cannot be trained is refused here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from derive.errors import InputError
from derive.ir.nodes import Const, Domain, Expr, Size, Tensor
from derive.ir.statements import Network
from derive.ir.walk import graph, subexpressions
from derive.training.optimizers import Floats

MAX_PARAMETERS = 20_000_000

Arrays = dict[str, Floats]  # by the parameter's name in the generated module


def check_network(network: Network) -> None:
    check_roles(network)
    _check_sizes(network)
    for tensor in network.layer.inputs:
        if tensor not in (network.images, network.labels):
            _check_parameter(tensor, network.layer.wrt)
    if not 1 <= (count := parameter_count(network)) <= MAX_PARAMETERS:
        name = network.layer.name
        raise InputError(f"{name} has {count:,} parameters; from 1 to {MAX_PARAMETERS:,} can be trained")


def parameter_count(network: Network) -> int:
    return sum(math.prod(fixed_extents(tensor)) for tensor in network.layer.wrt)


def fixed_extents(tensor: Tensor) -> tuple[int, ...]:
    """The shape, without the axis of the batch."""
    return tuple(int(extent.value) for extent in tensor.shape if isinstance(extent, Const))


def example_shape(network: Network, tensor: Tensor) -> list[Expr]:
    return [extent for extent in tensor.shape if extent is not network.batch]


def first_class(labels: Tensor) -> int:
    low = labels.domain.low
    return int(low.value) if len(labels.shape) == 1 and isinstance(low, Const) else 0


@dataclass(frozen=True)
class Coding:
    """How a network takes a class: as a number from `first`, or as a row of so many entries with one that is `on`."""

    first: int
    entries: int | None
    off: np.generic
    on: np.generic

    def of(self, classes: NDArray[Any]) -> NDArray[Any]:
        if self.entries is None:
            return classes.astype(np.intp) + self.first
        rows: NDArray[Any] = _rows_of_classes(self.entries, self.off, self.on)[classes]
        return rows


@lru_cache(typed=True)
def _rows_of_classes(entries: int, off: np.generic, on: np.generic) -> NDArray[Any]:
    """Each is a window on one line, so many classes take little memory."""
    return sliding_window_view(np.where(np.arange(1 - entries, entries) == 0, on, off), entries)[::-1]


def coding_of(labels: Tensor) -> Coding:
    domain, number = labels.domain, np.intp if labels.domain.integer else np.float32
    off, on = (min(domain.choices), max(domain.choices)) if domain.choices else (0, 1)
    return Coding(first_class(labels), next(iter(fixed_extents(labels)), None), number(float(off)), number(float(on)))


def check_roles(network: Network) -> None:
    """What must hold of the inputs and the scores, whatever the data."""
    images, labels, scores, loss = network.images, network.labels, network.scores, network.layer.outputs[-1]
    batch = network.batch
    _require(isinstance(batch, Size), labels, "must have a letter for the batch size as its first axis")
    _require(images.shape.count(batch) == 1, images, "must have the batch size as one of its axes, as the labels do")
    if network.regression:
        _require(not labels.domain.integer, labels, "must be real, as it holds the targets of a regression")
        _require(scores.shape == labels.shape, scores, "must have the shape of the targets")
    else:
        _require(len(scores.shape) == 2 and scores.shape[0] is batch, scores, "must be N×K: a score for each class")
        is_class = labels.shape == (batch,) and labels.domain.integer and _admits_every_class(labels, scores.shape[1])
        _require(
            is_class or labels.shape == scores.shape, labels, "must be N classes, one for each score, or one-hot rows"
        )
    _require(labels not in graph([scores]), scores, "must not depend on the labels")
    _require(len(network.layer.outputs) == 1 and not loss.shape, loss, "must be the only output, and one number")


def _admits_every_class(labels: Tensor, classes: Expr) -> bool:
    high = labels.domain.high
    if isinstance(high, Const) and isinstance(classes, Const):
        return high.value >= first_class(labels) + classes.value - 1
    return True


def _check_sizes(network: Network) -> None:
    for tensor in graph(network.layer.outputs):
        nodes = list(subexpressions(tensor.definition)) if tensor.definition else []
        extents = [index.extent for node in nodes for index in node.bound]
        for node in subexpressions(*tensor.shape, *nodes, *extents):
            if isinstance(node, Size) and node is not network.batch:
                raise _error(tensor, f"uses the size {node.name}, which has no value; state one: ${node.name} = 128$")


def _check_parameter(tensor: Tensor, trained: tuple[Tensor, ...]) -> None:
    _require(bool(tensor.shape), tensor, f"has no value; state one: ${tensor.name} = 10^{{-5}}$")
    _require(tensor in trained, tensor, "has no value: it is not the features, the labels or a trained parameter")
    _require(tensor.domain == Domain(), tensor, "is confined to a domain, which a step of training could leave")
    _require(len(fixed_extents(tensor)) == len(tensor.shape), tensor, "is a parameter, and cannot grow with the batch")


def _require(holds: bool, tensor: Tensor, complaint: str) -> None:
    if not holds:
        raise _error(tensor, complaint)


def _error(tensor: Tensor, complaint: str) -> InputError:
    return InputError(f"{tensor.origin}: {tensor.name} {complaint}")
