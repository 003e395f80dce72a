"""Steps of descent, shared among workers: each takes a part of a batch, and then a part of the weights.

Parts are fixed by the sizes and added in a fixed order, so a given number of workers always gives the same bits.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from derive.training.data import Examples
from derive.training.inputs import Arrays
from derive.training.model import Model, Workspace
from derive.training.optimizers import OPTIMIZERS, Floats, Update
from derive.training.state import State
from derive.training.team import CACHE_LINE, Member, Shared, team

MAX_PIECE = 128  # examples in one call of the module, so that a large batch needs no more memory than a small one
MAX_BLOCK = 1 << 17  # weights in one update: its passes over them then stay in the cache
BLAS_FILLING_SIDE = 1024  # of a square matrix
MAX_WORKERS = 4  # by default; each adds a whole gradient to be summed
MIN_WORKER_EXAMPLES = 16
LINE = CACHE_LINE // np.dtype(np.float32).itemsize  # weights; every row and block starts on a line
RUN_EXAMPLES = 1000  # in the steps that are ordered at once; between orders the helpers are idle
ORDER = np.dtype([("examples", np.int64), ("rate", np.float64), ("step", np.int64)])

Batch = tuple[NDArray[np.intp], float]  # the rows of its examples, and its learning rate


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers(batch_size: int) -> int:
    return max(1, min(available_cores(), MAX_WORKERS, batch_size // MIN_WORKER_EXAMPLES))


class _Table:
    """What the workers share. The parameters lie end to end in one row, and so do their gradients and moments."""

    def __init__(self, model: Model, optimizer: str, like: Examples, batch_size: int, workers: int) -> None:
        self.optimizer = optimizer
        steps = math.ceil(RUN_EXAMPLES / batch_size)
        self.orders = Shared(ORDER, steps)  # those that have no examples are not carried out
        self.features, self.labels = (  # batch after batch
            Shared(array.dtype, steps * batch_size, *array.shape[1:]) for array in (like.features, like.labels)
        )
        width = LINE * math.ceil(model.size / LINE)
        self.weights = Shared(np.float32, width)
        self.moments = Shared(np.float32, len(OPTIMIZERS[optimizer].moments), width)
        self.gradients = Shared(np.float32, workers, width)
        self.losses = Shared(np.float64, steps, workers)


class _Worker:
    def __init__(self, model: Model, table: _Table, member: Member) -> None:
        self.orders, self.losses = table.orders.array(), table.losses.array()
        self.data = Examples(table.features.array(), table.labels.array())
        self._model, self._member, self._update = model, member, _update_for(model, table.optimizer)
        weights, moments, gradients = table.weights.array(), table.moments.array(), table.gradients.array()
        self._gradient_row = gradients[member.number]
        self._weights, self._gradients = _by_name(model, weights), _by_name(model, self._gradient_row)
        self._workspace: Workspace = {}
        rounds = math.ceil(model.size / (member.team_size * MAX_BLOCK))
        blocks = _cut(len(weights), member.team_size * rounds, LINE)
        own_first = [*gradients[member.number :], *gradients[: member.number]]  # its own is in its cache
        self._blocks = [
            (weights[block], list(moments[:, block]), [gradient[block] for gradient in own_first])
            for block in blocks[member.number :: member.team_size]
        ]
        if not model.is_fused:
            _touch_blas_buffers()
        member.meet()  # so that no epoch is timed with the start of a helper

    def run(self) -> None:
        """Carry out the orders on the table."""
        member, start = self._member, 0
        member.meet()
        for place, (examples, rate, step) in enumerate(self.orders[self.orders["examples"] > 0].tolist()):
            part = _cut(examples, member.team_size)[member.number]
            self.losses[place, member.number] = self._differentiate(start + part.start, start + part.stop, examples)
            start += examples
            member.meet()
            for weights, moments, parts in self._blocks:
                self._update(weights, parts, moments, rate, step)
            member.meet()

    def _differentiate(self, start: int, stop: int, batch_size: int) -> float:
        """What these rows add to the loss of their batch. What they add to its gradient goes on the table."""
        if start == stop:
            self._gradient_row.fill(0)
            return 0.0
        loss = 0.0
        for rows in _cut(stop - start, 1 if self._model.dependence.coupled else math.ceil((stop - start) / MAX_PIECE)):
            earlier = self._gradient_row.copy() if rows.start else None
            loss += self._differentiate_piece(self.data[start + rows.start : start + rows.stop], batch_size)
            if earlier is not None:
                self._gradient_row += earlier
        return loss

    def _differentiate_piece(self, piece: Examples, batch_size: int) -> float:
        """Where the module keeps a gradient in its workspace, it is given the table's array for the next call."""
        loss, gradients = self._model.gradients(self._weights, piece, len(piece) / batch_size, self._workspace)
        for name, place in self._gradients.items():
            if gradients[name] is not place:
                place[...] = gradients[name]
                self._workspace |= {label: place for label, kept in self._workspace.items() if kept is gradients[name]}
        return loss


class Descent:
    """The worker that gives the orders."""

    def __init__(self, state: State, worker: _Worker) -> None:
        self._state, self._worker = state, worker

    def runs(self, data: Examples, batches: Iterator[Batch]) -> Iterator[tuple[list[int], list[float]]]:
        """Take a step on each batch. Each run of them gives their sizes, and their losses for one example."""
        worker = self._worker
        while run := list(islice(batches, len(worker.orders))):
            worker.orders[:] = 0
            for place, (rows, rate) in enumerate(run):
                self._state.steps_done += 1
                worker.orders[place] = len(rows), rate, self._state.steps_done
            rows = np.concatenate([rows for rows, _ in run])
            # In its default mode, `take` would copy the features twice.
            data.features.take(rows, axis=0, out=worker.data.features[: len(rows)], mode="clip")
            worker.data.labels[: len(rows)] = data.labels[rows]
            worker.run()
            yield [len(rows) for rows, _ in run], worker.losses[: len(run)].sum(axis=1).tolist()


@contextmanager
def descent(model: Model, state: State, like: Examples, batch_size: int, workers: int) -> Iterator[Descent]:
    """The state's arrays move to shared memory. A batch that cannot be cut is left to the module's threads."""
    processes, threads = (1, workers) if model.dependence.coupled else (workers, 1)
    table = _Table(model, state.settings.optimizer, like, batch_size, processes)
    rows = (table.weights.array(), *table.moments.array())
    for arrays, row in zip((state.weights, *state.moments.values()), rows, strict=True):
        row[: model.size] = np.concatenate([arrays[name].ravel() for name in model.shapes])
        arrays.update(_by_name(model, row))
    model.limit_threads(threads)
    with team(processes, partial(_follow_orders, model, table)) as member, threadpool_limits(threads, "blas"):
        yield Descent(state, _Worker(model, table, member))


def _follow_orders(model: Model, table: _Table, member: Member) -> None:
    model.limit_threads(1)
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        worker = _Worker(model, table, member)
        while True:
            worker.run()


def _update_for(model: Model, optimizer: str) -> Update:
    if model.is_fused:
        from derive.training.fused_optimizers import UPDATES  # it needs Numba

        return UPDATES[optimizer]
    return OPTIMIZERS[optimizer].update


def _touch_blas_buffers() -> None:
    """BLAS copies its operands into buffers. One large product makes the system map the pages that small ones miss.

    Until then a small product can run at under half its speed. The likely cause is that it prefetches past the end
    of its copy, and that each prefetch from an unmapped page walks the page tables.
    """
    square = np.ones((BLAS_FILLING_SIDE, BLAS_FILLING_SIDE), np.float32)
    np.matmul(square, square.copy())


def _by_name(model: Model, row: Floats) -> Arrays:
    ends = np.cumsum([math.prod(shape) for shape in model.shapes.values()])
    parts = np.split(row, ends)[:-1]
    return {name: part.reshape(shape) for (name, shape), part in zip(model.shapes.items(), parts, strict=True)}


@cache
def _cut(length: int, count: int, unit: int = 1) -> tuple[slice, ...]:
    """Nearly equal stretches of whole units."""
    return tuple(slice(*ends) for ends in pairwise(length // unit * k // count * unit for k in range(count + 1)))
