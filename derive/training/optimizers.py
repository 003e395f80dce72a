"""Rules that turn a gradient into a step. Each works in place on one flat block of a parameter."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Update = Callable[[Floats, Sequence[Floats], Sequence[Floats], float, int], None]

DECAY = 0.9  # of the running gradient, in momentum and in Adam
SQUARE_DECAY = 0.999
EPSILON = 1e-8
NEGLIGIBLE = 1e-20
FLUSH_INTERVAL = 100  # steps; in this many, NEGLIGIBLE decays to no less than 1e-25


@dataclass(frozen=True)
class Optimizer:
    """`update(weights, parts, moments, rate, step)` changes the weights and the moments, and spoils the first part.

    The gradient is the sum of the parts. The moments are running sums with the shape of the weights.
    Steps count from 1.
    """

    update: Update
    moments: tuple[str, ...]


def sgd(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    gradient = _summed(parts)
    gradient *= rate
    weights -= gradient


def momentum(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    gradient, (velocity,) = _summed(parts), moments
    _accumulate(velocity, gradient, DECAY, step)
    weights -= np.multiply(velocity, rate, out=gradient)


def adam(weights: Floats, parts: Sequence[Floats], moments: Sequence[Floats], rate: float, step: int) -> None:
    """Adam with running sums for its averages: dividing by their total weights then costs no pass over an array."""
    gradient, (velocity, squares) = _summed(parts), moments
    _accumulate(velocity, gradient, DECAY, step)
    _accumulate(squares, np.square(gradient, out=gradient), SQUARE_DECAY, step)
    scale, floor = adam_factors(rate, step)
    change = np.sqrt(squares, out=gradient)
    change += floor
    np.divide(velocity, change, out=change)
    change *= scale
    weights -= change


def adam_factors(rate: float, step: int) -> tuple[float, float]:
    """The scale and the floor of its step, which is scale · velocity / (√squares + floor)."""
    root_weight = math.sqrt(_total_weight(SQUARE_DECAY, step))
    return rate * root_weight / _total_weight(DECAY, step), EPSILON * root_weight


def _summed(parts: Sequence[Floats]) -> Floats:
    gradient, *others = parts
    for other in others:
        gradient += other
    return gradient


def _accumulate(moment: Floats, term: Floats, decay: float, step: int) -> None:
    moment *= decay
    moment += term
    if step % FLUSH_INTERVAL == 0:
        # Behind a pixel that is nearly always blank, a moment would decay into the subnormal numbers and stay
        # there. Many processors are a hundred times slower on those.
        moment *= np.abs(moment) >= NEGLIGIBLE


def _total_weight(decay: float, step: int) -> float:
    """1 + decay + … + decay^(step − 1)."""
    return (1 - decay**step) / (1 - decay)


def cosine_decay(progress: float) -> float:
    """The share of the learning rate that is left when this share of the run is over."""
    return (1 + math.cos(math.pi * progress)) / 2


OPTIMIZERS = {
    "sgd": Optimizer(sgd, ()),
    "momentum": Optimizer(momentum, ("velocity",)),
    "adam": Optimizer(adam, ("velocity", "squares")),
}
