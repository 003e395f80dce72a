"""Chooses the order of axes for intermediate feature maps.

NumPy pays for each innermost loop that it starts, and a window over a small map makes those loops short. So where
the equations have such windows, the maps are stored with their first axis, the batch, last. No window touches that
axis, and each convolution is then a single matrix product. Arguments and results keep the author's order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeVar

from codegen.passes.graphs import Roots, body_of, indices_of
from codegen.sizes import affine
from derive.ir.build import define
from derive.ir.names import python_name
from derive.ir.nodes import Const, Expr, Index, Ref, Tensor
from derive.ir.walk import graph, rewrite, subexpressions

SHORT_ROW = 16  # windows in a row
T = TypeVar("T")


def batch_last(roots: Roots) -> Roots:
    tensors = graph(roots)
    reads = list(_window_reads(tensors))
    batches = [read.tensor.shape[0] for read in reads if read.tensor.definition and _has_short_rows(read)]
    if not batches:
        return roots
    maps = [tensor for tensor in tensors if len(tensor.shape) > 2 and tensor.shape[0] is batches[0]]
    moved = {read.tensor: _moved_argument(read) for read in reads if read.tensor in maps and not read.tensor.definition}
    kept: dict[Tensor, Tensor] = {}

    def retarget(node: Expr) -> Expr:
        if isinstance(node, Ref) and node.tensor in moved:
            return Ref(moved[node.tensor], _rotated(node.at))
        return Ref(kept.get(node.tensor, node.tensor), node.at) if isinstance(node, Ref) else node

    for tensor in tensors:
        if tensor.definition:
            moves = tensor in maps and tensor not in roots
            indices = _rotated(indices_of(tensor)) if moves else indices_of(tensor)
            (moved if moves else kept)[tensor] = define(
                tensor.name, indices, rewrite(body_of(tensor), retarget), tensor.origin
            )
    return tuple(kept[root] for root in roots)


def _window_reads(tensors: Sequence[Tensor]) -> Iterator[Ref]:
    for node in subexpressions(*(tensor.definition for tensor in tensors if tensor.definition)):
        if isinstance(node, Ref) and len(node.at) > 2 and isinstance(node.at[0], Index):
            line = affine(node.at[-1])
            if line and len(line.strides) == 2:
                yield node


def _has_short_rows(read: Ref) -> bool:
    return all(isinstance(index.extent, Const) and index.extent.value < SHORT_ROW for index in read.at[-1].free)


def _moved_argument(read: Ref) -> Tensor:
    """Its indices take their letters from the read."""
    letters = [subscript.free[0].name if subscript.free else "i" for subscript in read.at]
    indices = tuple(
        Index(letter, extent, axis)
        for axis, (letter, extent) in enumerate(zip(letters, read.tensor.shape, strict=True))
    )
    name = rf"{python_name(read.tensor.name)}_{{\text{{batch\_last}}}}"
    return define(name, _rotated(indices), Ref(read.tensor, indices), read.tensor.origin)


def _rotated(items: tuple[T, ...]) -> tuple[T, ...]:
    return *items[1:], items[0]
