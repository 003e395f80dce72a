"""The functions with jumps or corners: comparisons, sign, floor and maxima.

Points are drawn at random, so a tie is never an accident: it holds in a whole region, as max(0, x) = 0 does. There a
derivative exists in the directions that keep the tie, and is undefined in those that break it.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from derive.ir.build import COMPARISONS
from derive.ir.nodes import Comparison
from derive.numeric.grids import (
    Dual,
    Extents,
    Grid,
    Value,
    combine,
    extents_of,
    linear,
    masked,
    minus,
    plain,
    plus,
    scaled,
    spoiled,
)
from derive.numeric.precision import Numbers, convert, entrywise, is_precise, noise, undefined_where


def comparison(op: Comparison, left: Value, right: Value, exact: bool) -> Value:
    """1 or 0. Sides that differ by rounding alone are equal if they are `exact`, made of indices, sizes and constants.

    Otherwise nothing can be said of them. At high precision that includes a side which is all but zero, for it may be
    what rounding has left of a zero such as x − log exp x. The terms that cancelled may have been large, so only half
    the digits are trusted.
    """

    def compare(first: Numbers, second: Numbers) -> Numbers:
        gap = np.asarray(first - second)
        share = noise(gap).sqrt() if is_precise(gap) and not exact else noise(gap)
        close = abs(gap) < share * (abs(first) + abs(second) + int(exact or is_precise(gap)))
        holds = convert(COMPARISONS[op](np.where(close, 0, gap), 0), is_precise(gap))
        return undefined_where(gap != gap if exact else (gap != gap) | (close & (gap != 0)), holds)

    result = combine(compare, plain(left), plain(right))
    return result if exact else _jump(result, combine(np.equal, plain(left), plain(right)), minus(left, right))


def sign(value: Value) -> Value:
    zero = Grid((), convert(0, is_precise(plain(value).data)))
    return minus(comparison("<", zero, value, exact=False), comparison("<", value, zero, exact=False))


def floor(value: Value) -> Value:
    """A number that rounding has left just under an integer, such as 49·(1/49), counts as that integer."""
    x = plain(value)
    lifted = x.data + noise(x.data) * (abs(x.data) + 1)
    round_down: Callable[..., Any] = np.floor
    if is_precise(x.data):
        round_down = entrywise(lambda number: Decimal(number).to_integral_value(ROUND_FLOOR))
    result = Grid(x.axes, round_down(lifted))
    return _jump(result, Grid(x.axes, result.data == x.data), value)


def _jump(result: Grid, on_edge: Grid, argument: Value) -> Value:
    """A step function has slope zero, except on its edge in a direction that moves the argument."""
    if isinstance(argument, Grid) or not on_edge.data.any():
        return result
    moves = combine(lambda rate, edge: (rate != 0) & edge, plain(argument.tangent), on_edge)
    slope = spoiled(Grid((), convert(0, is_precise(result.data))), moves)
    return Dual(argument.level, _jump(result, on_edge, argument.primal), slope)


def largest(value: Value, over: Extents, allowed: Grid) -> Value:
    """The maximum over some axes, among the allowed entries. It is undefined if there are none, or one is undefined."""

    def extreme(leaf: Grid, among: Grid, way: int) -> Grid:
        extents = extents_of(leaf, among) | dict(over)
        axes = tuple(position for position, axis in enumerate(extents) if axis in over)
        lowest = convert(-np.inf, is_precise(leaf.data))
        candidates = np.where(among.filled(extents), way * leaf.filled(extents), lowest)
        best = np.asarray(candidates.max(axes))
        undefined = (best == lowest) | (candidates != candidates).any(axes)
        return Grid(tuple(axis for axis in extents if axis not in over), undefined_where(undefined, best) * way)

    peak = extreme(plain(value), allowed, 1)
    if isinstance(value, Grid):
        return peak
    winners = combine(lambda entry, top, mask: (entry == top) & mask, plain(value), peak, allowed)

    def at_winners(leaf: Grid) -> Grid:
        high, low = extreme(leaf, winners, 1), extreme(leaf, winners, -1)
        return Grid(high.axes, undefined_where(high.data != low.data, high.data))

    return linear(at_winners, value)


def larger(first: Value, second: Value) -> Value:
    pair = plus(masked(first, Grid(("pair",), [True, False])), masked(second, Grid(("pair",), [False, True])))
    return largest(pair, {"pair": 2}, Grid((), True))


KINKED: dict[str, Callable[..., Value]] = {
    "abs": lambda x: larger(x, scaled(x, -1)),
    "max": larger,
    "min": lambda x, y: scaled(larger(scaled(x, -1), scaled(y, -1)), -1),
    "sign": sign,
    "floor": floor,
}
