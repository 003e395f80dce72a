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
from functools import cache, lru_cache

import numpy as np

from derive.ir.nodes import Unknown
from derive.numeric.functions import apply, constant
from derive.numeric.grids import Grid, Value, combine, contract, plus, scaled, shifted, times
from derive.numeric.precision import Numbers, convert

TABLE_SIZE = 65521  # a prime
MULTIPLIER, MEMBER_STRIDE, WAVE_STRIDE = 48271, 7919, 30011  # unrelated, so that near keys get distant places
MAX_WAVES = 8
AMPLITUDE, OFFSET, FIRST_ARGUMENT = range(3)


class _Coefficients:
    """Those of each wave of one function, for each entry of its result. Floats and decimals hold them exactly."""

    def __init__(self, name: str, seed: int, at: Sequence[Grid], waves: int, precise: bool) -> None:
        member = _code([Grid((), seed), *at], zlib.crc32(name.encode()))
        every_wave = Grid(("wave",), np.arange(waves))
        self._start = combine(lambda f, m: f * MEMBER_STRIDE + m * WAVE_STRIDE, member, every_wave)
        self._precise = precise
        self._weights: dict[tuple[int, tuple[int, ...]], Grid] = {}
        self.amplitudes, self.offsets = self.at(Grid((), AMPLITUDE)), self.at(Grid((), OFFSET), scale=3)

    def at(self, place: Grid, scale: int = 1) -> Grid:
        return combine(lambda a, b: convert(scale * _table()[(a + b) % TABLE_SIZE], self._precise), self._start, place)

    def weights(self, position: int, shape: tuple[int, ...]) -> Grid:
        """Of every entry of one argument."""
        if (position, shape) not in self._weights:
            entries = [Grid((axis,), np.arange(extent)) for axis, extent in enumerate(shape)]
            self._weights[position, shape] = self.at(_code(entries, FIRST_ARGUMENT + position))
        return self._weights[position, shape]


@lru_cache(maxsize=128)
def _lone(name: str, seed: int, waves: int, precise: bool) -> _Coefficients:
    """A function with one value, such as a loss, has the same coefficients in every claim."""
    return _Coefficients(name, seed, (), waves, precise)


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
    coefficients = _Coefficients(node.name, seed, at, waves, precise) if at else _lone(node.name, seed, waves, precise)
    phase: Value = coefficients.offsets
    for position, (argument, shape) in enumerate(arguments):
        phase = plus(phase, times(coefficients.weights(position, shape), argument, dict(enumerate(shape))))
    # The derivatives of sin are cos, −sin, −cos, sin, …
    height = scaled(apply("cos" if len(by) % 2 else "sin", phase), -1 if len(by) % 4 > 1 else 1)
    weights = [coefficients.at(_code(entry, FIRST_ARGUMENT + position)) for position, entry in by]
    value = contract([coefficients.amplitudes, *weights, height], {"wave": waves})
    if (probability or node.positive) and not by:
        value = shifted(value, waves)
    return times(value, constant(Fraction(1, 2 * waves), precise)) if probability else value


def _code(keys: Sequence[Grid], start: int) -> Grid:
    """A place in the table for each value of some integer keys."""
    code = Grid((), start % TABLE_SIZE)
    for key in keys:
        whole = Grid(key.axes, np.rint(key.data.astype(np.float64)).astype(np.int64))
        code = combine(lambda old, new: (old * MULTIPLIER + new) % TABLE_SIZE, code, whole)
    return code


@cache
def _table() -> Numbers:
    """Numbers between 1/4 and 1 in magnitude, of either sign."""
    uniform = np.random.default_rng(0).uniform(-0.75, 0.75, TABLE_SIZE)
    return np.asarray(uniform + np.copysign(0.25, uniform))
