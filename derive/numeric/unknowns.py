"""A generic smooth function to stand for each unspecified one: f(x) = Σₘ aₘ sin(wₘ·x + bₘ).

The coefficients are looked up by the function's name, the entry of its result, the wave m and the entry of x. Each
wave mixes all the arguments, no derivative of any order vanishes, and with more waves than arguments the Hessian
has full rank.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, reduce

import numpy as np

from derive.ir.nodes import Unknown
from derive.numeric.functions import apply, constant
from derive.numeric.grids import Grid, Value, combine, contract, plain, plus, scaled, shifted, times
from derive.numeric.precision import Numbers, convert, is_precise

TABLE_SIZE = 65521  # a prime
MULTIPLIER = 48271
MAX_WAVES = 8
AMPLITUDE, OFFSET, FIRST_ARGUMENT = range(3)


def generic(
    node: Unknown,
    arguments: Sequence[tuple[Value, tuple[int, ...]]],
    at: Sequence[Grid],
    by: Sequence[tuple[int, Sequence[Grid]]],
    seed: int,
    precise: bool,
    probability: bool,
) -> Value:
    """The node's value, given each argument with its shape. As a `probability`, it lies between 0 and 1."""
    waves = min(sum(math.prod(shape) for _, shape in arguments) + 2, MAX_WAVES)
    name = Grid((), (zlib.crc32(node.name.encode()) + seed * MULTIPLIER) % TABLE_SIZE)
    wave = reduce(_mix, [*at, Grid(("wave",), np.arange(waves))], name)

    def coefficient(role: int, entry: Sequence[Grid] = ()) -> Grid:
        code = reduce(_mix, [Grid((), role), *entry], wave)
        return Grid(code.axes, convert(_table()[code.data], precise))

    phase: Value = scaled(coefficient(OFFSET), 3)
    for position, (argument, shape) in enumerate(arguments):
        entry = [Grid((axis,), np.arange(extent)) for axis, extent in enumerate(shape)]
        phase = plus(phase, times(coefficient(FIRST_ARGUMENT + position, entry), argument, dict(enumerate(shape))))
    # The derivatives of sin are cos, −sin, −cos, sin, …
    height = scaled(apply("cos" if len(by) % 2 else "sin", phase), -1 if len(by) % 4 > 1 else 1)
    weights = [coefficient(FIRST_ARGUMENT + position, entry) for position, entry in by]
    value = contract([coefficient(AMPLITUDE), *weights, height], {"wave": waves})
    if (probability or node.positive) and not by:
        value = shifted(value, waves)
    return times(value, constant(Fraction(1, 2 * waves), is_precise(plain(value).data))) if probability else value


def _mix(code: Grid, key: Grid) -> Grid:
    whole = Grid(key.axes, np.rint(key.data.astype(np.float64)).astype(np.int64))
    return combine(lambda old, new: (old * MULTIPLIER + new) % TABLE_SIZE, code, whole)


@cache
def _table() -> Numbers:
    """Numbers between 1/4 and 1 in magnitude, of either sign."""
    uniform = np.random.default_rng(0).uniform(-0.75, 0.75, TABLE_SIZE)
    return np.asarray(uniform + np.copysign(0.25, uniform))
