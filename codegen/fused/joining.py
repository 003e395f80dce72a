"""Loops that are printed as one: outer ones so that threads have enough rows, and inner ones so that vectors fill."""

from __future__ import annotations

from collections.abc import Sequence

from codegen.fused.fusion import Kernel, Loop, common_axis, is_time, leaves
from codegen.fused.nests import Nest, axes_along
from derive.ir.build import mul
from derive.ir.nodes import Expr, Index, Ref, Tensor, free_indices
from derive.ir.walk import subexpressions


def shared_as_one(kernel: Kernel, writes: Sequence[Tensor]) -> list[Loop]:
    """The outer loops whose steps threads share, if there are several."""
    body, loops = kernel.body, list[Loop]()
    while len(body) == 1 and isinstance(loop := body[0], Loop) and not loop.in_blocks and not is_time(loop.indices):
        is_apart = all(common_axis(tensor, loop.indices) is not None for tensor in writes)
        is_outer = any(isinstance(item, Loop) or item.matrices for item in loop.body)
        if not (is_apart and is_outer) or (loops and len(as_one(kernel, loop)) > 1):
            break
        loops.append(loop)
        body = loop.body
    return loops if len(loops) > 1 and kernel.is_shared(loops[0]) else []


def as_one(kernel: Kernel, loop: Loop) -> list[Loop]:
    """The loop, with those within it if together they go through each array in its order: rows may be short."""
    loops, paths = [loop], dict(leaves(kernel.body))
    while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], Loop):
        loops.append(inner)

    def is_straight(nest: Loop | Nest) -> bool:
        if isinstance(nest, Loop) or nest.matrices or nest.guards:
            return False
        indices = tuple(each.indices[nest] for each in loops)
        cut = [kernel.shared.get(nest), *(each.indices[nest] for each in paths[nest] if each.in_blocks)]
        if any(index in cut for index in indices[1:]):
            return False
        parts = subexpressions(nest.target, nest.value)
        users = [part for part in parts if not set(indices).isdisjoint(part.children) or part is nest.value in indices]
        is_summed = nest.join != "set" and set(indices).isdisjoint(nest.target.free)
        return (
            nest.time not in indices
            and (is_summed or nest.target in users)
            and all(_ends_with(part, indices) for part in users)
        )

    return loops if not any(each.in_blocks for each in loops) and all(map(is_straight, loops[-1].body)) else [loop]


def innermost_length(kernel: Kernel, nest: Nest) -> Expr:
    joined = (loops for loop in dict(leaves(kernel.body))[nest] if len(loops := as_one(kernel, loop)) > 1)
    return mul(*(each.extent for each in next(joined, nest.indices[-1:])))


def _ends_with(access: Expr, indices: Sequence[Index]) -> bool:
    if not isinstance(access, Ref) or not set(indices).isdisjoint(free_indices(access.at[: -len(indices)])):
        return False
    axes = enumerate(indices, len(access.at) - len(indices))
    return all(axis in axes_along(access, index) for axis, index in axes)
