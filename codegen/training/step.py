"""One step of descent, shared among threads: each takes a part of the batch, and then a part of the weights.

Parts are fixed by the sizes and added in a fixed order, so a given number of threads always gives the same bits.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from codegen.training.inputs import Arrays
from codegen.training.mnist import Digits
from codegen.training.model import Model, Workspace
from codegen.training.optimizers import OPTIMIZERS, Floats
from codegen.training.state import State
from codegen.training.team import Team

MAX_PIECE = 128  # examples in one call of the module, so that a large batch needs no more memory than a small one
MAX_BLOCK = 1 << 17  # entries of a parameter in one update: its passes over them then stay in the cache
MIN_SHARED_BLOCK = 1 << 13
MAX_THREADS = 4  # by default; the Python between the array operations runs on one core, however many there are
MIN_THREAD_EXAMPLES = 16


@dataclass(frozen=True)
class Block:
    """A stretch of one flattened parameter, with views of the state there."""

    name: str
    span: slice
    weights: Floats
    moments: tuple[Floats, ...]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads(batch_size: int) -> int:
    return max(1, min(available_cores(), MAX_THREADS, batch_size // MIN_THREAD_EXAMPLES))


class Descent:
    def __init__(self, model: Model, state: State, team: Team) -> None:
        self._model = model
        self._state = state
        self._team = team
        self._update = OPTIMIZERS[state.settings.optimizer].update
        self._blocks = _deal(_blocks(state, team.size), team.size)
        self._workspaces: list[Workspace] = [{} for _ in range(team.size)]
        self._scratch = np.empty((team.size, MAX_BLOCK), np.float32)

    def step(self, batch: Digits, rate: float) -> float:
        """Move the weights, and return the loss that they had for one example of the batch."""
        parts = _cut(len(batch), self._team.size)

        def differentiate(member: int) -> tuple[float, Arrays]:
            loss, gradients = self._gradients(batch[parts[member]], len(batch), self._workspaces[member])
            return loss, {name: gradient.reshape(-1) for name, gradient in gradients.items()}

        losses, gradients = zip(*self._team.run(differentiate, len(parts)), strict=True)
        self._state.steps_done += 1
        self._team.run(lambda member: self._apply(member, gradients, rate), self._team.size)
        return float(sum(losses))

    def _gradients(self, digits: Digits, batch_size: int, workspace: Workspace) -> tuple[float, Arrays]:
        """What these digits add to the loss of their batch, and to its gradients."""
        model, weights = self._model, self._state.weights
        if model.dependence.coupled or len(digits) <= MAX_PIECE:
            return model.gradients(weights, digits, len(digits) / batch_size, workspace)
        total_loss, totals = 0.0, {name: np.zeros_like(array) for name, array in weights.items()}
        for rows in _cut(len(digits), math.ceil(len(digits) / MAX_PIECE)):
            loss, gradients = self._gradients(digits[rows], batch_size, workspace)
            total_loss += loss
            for name, total in totals.items():
                total += gradients[name]
        return total_loss, totals

    def _apply(self, member: int, gradients: Sequence[Arrays], rate: float) -> None:
        for block in self._blocks[member]:
            # The update spoils its gradient, and two parameters may have been given one array.
            total = self._scratch[member, : len(block.weights)]
            first, *others = (part[block.name][block.span] for part in gradients)
            np.add(first, others[0] if others else 0, out=total)
            for other in others[1:]:
                total += other
            self._update(block.weights, total, block.moments, rate, self._state.steps_done)


def _cut(length: int, count: int) -> list[slice]:
    """Nearly equal stretches, none of them empty."""
    count = min(count, length)
    return [slice(*ends) for ends in pairwise(length * k // count for k in range(count + 1))]


def _blocks(state: State, members: int) -> Iterator[Block]:
    for name, weights in state.weights.items():
        shares = members if weights.size >= members * MIN_SHARED_BLOCK else 1
        for span in _cut(weights.size, shares * math.ceil(weights.size / (shares * MAX_BLOCK))):
            moments = tuple(moment[name].reshape(-1)[span] for moment in state.moments.values())
            yield Block(name, span, weights.reshape(-1)[span], moments)


def _deal(blocks: Iterator[Block], members: int) -> list[list[Block]]:
    ordered = sorted(blocks, key=lambda block: -block.weights.size)
    return [ordered[member::members] for member in range(members)]
