"""The rules of `optimizers.py` as compiled loops, which pass over the weights once. They keep the same moments."""

from __future__ import annotations

from collections.abc import Sequence

import numba
import numpy as np

from derive.training.optimizers import DECAY, FLUSH_INTERVAL, NEGLIGIBLE, SQUARE_DECAY, Floats, Update, adam_factors

_compiled = numba.njit(error_model="numpy", _nrt=False)  # to count references would keep the loops scalar
_Real = np.float32


def sgd(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    _sgd(weights, tuple(parts), rate)


def momentum(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    _momentum(weights, tuple(parts), moments[0], rate, step)


def adam(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    _adam(weights, tuple(parts), moments[0], moments[1], *adam_factors(rate, step), step)


@_compiled
def _sgd(weights: Floats, parts: Sequence[Floats], rate: float) -> None:
    for i in range(len(weights)):
        weights[i] -= _Real(rate) * _summed(parts, i)


@_compiled
def _momentum(weights: Floats, parts: Sequence[Floats], velocity: Floats, rate: float, step: int) -> None:
    for i in range(len(weights)):
        velocity[i] = _accumulated(velocity[i], _summed(parts, i), DECAY, step)
        weights[i] -= _Real(rate) * velocity[i]


@_compiled
def _adam(
    weights: Floats, parts: Sequence[Floats], velocity: Floats, squares: Floats, scale: float, floor: float, step: int
) -> None:
    for i in range(len(weights)):
        gradient = _summed(parts, i)
        velocity[i] = _accumulated(velocity[i], gradient, DECAY, step)
        squares[i] = _accumulated(squares[i], gradient * gradient, SQUARE_DECAY, step)
        weights[i] -= velocity[i] / (np.sqrt(squares[i]) + _Real(floor)) * _Real(scale)


@_compiled
def _summed(parts: Sequence[Floats], i: int) -> _Real:
    gradient: _Real = parts[0][i]
    for number in range(1, len(parts)):  # Numba cannot loop over an empty slice of a tuple
        gradient += parts[number][i]
    return gradient


@_compiled
def _accumulated(moment: _Real, term: _Real, decay: float, step: int) -> _Real:
    moment = moment * _Real(decay) + term
    return _Real(0) if abs(moment) < _Real(0 if step % FLUSH_INTERVAL else NEGLIGIBLE) else moment


UPDATES: dict[str, Update] = {"sgd": sgd, "momentum": momentum, "adam": adam}
