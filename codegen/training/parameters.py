"""The parameters of a network: every input but the images and the labels. One that cannot be learnt is refused."""

from __future__ import annotations

import math

from codegen.names import Names
from codegen.training.optimizers import Floats
from derive.errors import InputError
from derive.ir.nodes import Const, Domain, Tensor
from derive.ir.statements import Network

MAX_PARAMETERS = 20_000_000

Arrays = dict[str, Floats]  # by the parameter's name in the generated module


def parameter_shapes(network: Network) -> dict[str, tuple[int, ...]]:
    layer = network.layer
    parameters = [tensor for tensor in layer.inputs if tensor not in (network.images, network.labels)]
    for tensor in parameters:
        if obstacle := _obstacle(tensor, layer.wrt):
            raise InputError(f"{tensor.origin or layer.name}: {tensor.name} {obstacle}")
    shapes = {argument_name(network, tensor): fixed_extents(tensor) for tensor in parameters}
    if not 1 <= (count := parameter_count(shapes)) <= MAX_PARAMETERS:
        raise InputError(f"{layer.name} has {count:,} parameters; from 1 to {MAX_PARAMETERS:,} can be trained")
    return shapes


def argument_name(network: Network, tensor: Tensor) -> str:
    return Names(network.layer.inputs).of(tensor, tensor.name)


def parameter_count(shapes: dict[str, tuple[int, ...]]) -> int:
    return sum(map(math.prod, shapes.values()))


def fixed_extents(tensor: Tensor) -> tuple[int, ...]:
    """The shape, without the axis of the batch."""
    return tuple(int(extent.value) for extent in tensor.shape if isinstance(extent, Const))


def _obstacle(tensor: Tensor, trained: tuple[Tensor, ...]) -> str | None:
    if not tensor.shape:
        return f"has no value; state one, as in ${tensor.name} = 10^{{-5}}$"
    if tensor not in trained:
        return "has no value: it is not the images, the labels or a trained parameter"
    if tensor.domain != Domain():
        return "is confined to a domain, which a step could leave; a parameter ranges over all real numbers"
    if len(fixed_extents(tensor)) != len(tensor.shape):
        return "is a parameter, so each of its sizes must be a number"
    return None
