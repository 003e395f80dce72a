"""Affine subscripts, such as 2p + r, as slices, reshapes and windows: for reading, and for adding into an array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from codegen import arrays
from codegen.arrays import Key, Loop, Op, Span
from codegen.costs import by_role
from codegen.lowering.values import Axes, Value, extents
from codegen.sizes import Affine, affine, at_most, equal, sign
from derive.calculus.affine import tidy
from derive.calculus.bounds import holds
from derive.ir.build import ONE, ZERO, add, call, guard, mul, neg, sub
from derive.ir.nodes import Const, Expr, Index

SHORT_RUN = 4  # NumPy is slow along an innermost axis this short, so such an index is treated as a window's offset


@dataclass(frozen=True)
class Stride:
    """How one subscript walks along one axis."""

    subscript: Expr
    line: Affine
    extent: Expr
    indices: Axes  # the slowest first
    tiles: bool  # the indices are the digits of one number, so together they reach each entry at most once

    @property
    def offsets(self) -> Axes:
        """The indices within a window."""
        short = len(self.indices) == 2 and at_most(self.indices[1].extent, SHORT_RUN)
        return self.indices[1:] if short or not self.tiles else ()

    @property
    def margins(self) -> tuple[Expr, Expr]:
        """How far the subscript can run over each end of the axis."""
        before = ZERO if holds(guard("<=", 0, self.subscript)) else _at_least_zero(neg(self.line.lowest))
        inside = holds(guard("<", self.subscript, self.extent))
        return before, ZERO if inside else _at_least_zero(sub(add(self.line.highest, 1), self.extent))

    def padded(self) -> Stride:
        before, after = self.margins
        line = Affine(tidy(add(self.line.offset, before)), self.line.strides)
        return Stride(
            add(self.subscript, before), line, tidy(add(self.extent, before, after)), self.indices, self.tiles
        )

    def span(self, start: Expr, count: Expr, step: Expr, slack: Expr) -> Span:
        """The stop is left out if what lies beyond it is less than the slack."""
        last = add(start, mul(sub(count, 1), step))
        if at_most(sub(self.extent, last), slack):
            return Span(tidy(start), None, step)
        return Span(tidy(start), tidy(add(start, mul(count, step))), step)


def strides(subscripts: Sequence[Expr], shape: Sequence[Expr]) -> list[Stride] | None:
    """None unless slices and windows can follow the subscripts."""
    used = [index for subscript in subscripts for index in subscript.free]
    found = [_stride(subscript, extent) for subscript, extent in zip(subscripts, shape, strict=True)]
    walks = [walk for walk in found if walk]
    return walks if len(walks) == len(found) and len(set(used)) == len(used) else None


def _stride(subscript: Expr, extent: Expr) -> Stride | None:
    line = affine(subscript)
    if line is None:
        return None
    digits: list[Index] = []
    place: Expr = ONE
    while digit := next((i for i in line.strides if i not in digits and equal(line.step(i), place)), None):
        digits.insert(0, digit)
        place = mul(place, digit.extent)
    if len(digits) == len(line.strides) or len(line.strides) == 1:
        return Stride(subscript, line, extent, tuple(digits or line.strides), tiles=True)
    if len(line.strides) == 2:
        return Stride(subscript, line, extent, tuple(by_role(line.strides, extent)), tiles=False)
    return None


def read(array: Op, walks: Sequence[Stride]) -> Value:
    """A view. The subscripts must stay inside the array."""
    array = _cropped(array, walks)
    walks = [walk for walk in walks if walk.indices]
    sliding = {axis: walk for axis, walk in enumerate(walks) if not walk.tiles}
    array = arrays.windows(array, {axis: _window_length(walk) for axis, walk in sliding.items()})
    groups = [walk.indices if walk.tiles else walk.indices[:1] for walk in walks]
    groups += [walk.indices[1:] for walk in sliding.values()]
    steps = [ONE if walk.tiles else walk.line.step(walk.indices[0]) for walk in walks]
    steps += [walk.line.step(walk.indices[1]) for walk in sliding.values()]
    array = arrays.index(array, [Span(step=step) for step in steps], [mul(*extents(group)) for group in groups])
    axes = tuple(index for group in groups for index in group)
    array = arrays.reshape(array, extents(axes))
    return Value(arrays.flip(array, [axes.index(index) for index in _descending(walks)]), axes)


def _cropped(array: Op, walks: Sequence[Stride]) -> Op:
    keys: list[Key] = []
    shape: list[Expr] = []
    for walk in walks:
        lowest = walk.line.lowest
        if not walk.indices:
            keys.append(lowest)
        elif walk.tiles:
            step, count = walk.line.step(walk.indices[-1]), mul(*extents(walk.indices))
            keys.append(walk.span(lowest, count, step, slack=step))
            shape.append(count)
        else:
            count = tidy(add(sub(walk.line.highest, lowest), 1))
            keys.append(walk.span(lowest, count, ONE, slack=walk.line.step(walk.indices[0])))
            shape.append(count)
    return arrays.index(array, keys, shape)


def add_into(base: Op | None, walks: Sequence[Stride], value: Value) -> Op:
    """Add each entry of the value at its subscripts, to the base or to zeros. What falls outside is dropped."""
    margins = [walk.margins for walk in walks]
    if all(margin == (ZERO, ZERO) for margin in margins):
        return _add_inside(base, walks, value)
    padded = _add_inside(None, [walk.padded() for walk in walks], value)
    keys = [
        Span(before, None if after is ZERO else tidy(add(before, walk.extent)))
        for walk, (before, after) in zip(walks, margins, strict=True)
    ]
    inner = arrays.index(padded, keys, [walk.extent for walk in walks])
    return arrays.entrywise("add", base, inner) if base else inner


def _add_inside(base: Op | None, walks: Sequence[Stride], value: Value) -> Op:
    """The loop runs over the few offsets within a window, and each turn adds one whole slice."""
    offsets = tuple(index for walk in walks for index in walk.offsets)
    mirrored = [index for index in _descending(walks) if index in value.axes and index not in offsets]
    value = Value(arrays.flip(arrays.as_real(value.array), value.positions(mirrored)), value.axes)
    looped = tuple(index for index in offsets if index in value.axes)
    groups = [walk.indices[: len(walk.indices) - len(walk.offsets)] for walk in walks if walk.indices]
    source = value.grouped([*((index,) for index in looped), *groups])
    place = tuple(map(_place, walks))
    if all(key == Span() for key in place) and not offsets:
        return arrays.entrywise("add", base, source) if base else source
    loop = Loop(offsets, looped, place, assigns=base is None and all(walk.tiles for walk in walks))
    shape = tuple(walk.extent for walk in walks)
    # Adding to untouched `zeros` faults twice on each page of memory, to read and to write. Written ones fault once.
    start = arrays.full(0, shape) if loop.assigns else Op("full", (arrays.number(0),), shape)
    return Op("add_slices", (base or start, source), shape, detail=loop)


def _place(walk: Stride) -> Key:
    if not walk.indices:
        return walk.line.offset
    moving = [index for index in walk.indices if index not in walk.offsets]
    shift = add(walk.line.offset, *(mul(walk.line.strides[index], index) for index in walk.offsets))
    start = Affine(shift, {index: walk.line.strides[index] for index in moving}).lowest
    step = walk.line.step(moving[-1])
    return walk.span(start, mul(*extents(moving)), step, slack=step)


def _window_length(walk: Stride) -> Expr:
    offset = walk.indices[1]
    return tidy(add(mul(walk.line.step(offset), sub(offset.extent, 1)), 1))


def _descending(walks: Sequence[Stride]) -> list[Index]:
    return [index for walk in walks for index in walk.indices if sign(walk.line.strides[index]) < 0]


def _at_least_zero(amount: Expr) -> Expr:
    amount = tidy(amount)
    return amount if at_most(0, amount) and not isinstance(amount, Const) else call("max", 0, amount)
