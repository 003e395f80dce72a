"""Threads that each take one share of a job. NumPy releases the interpreter's lock inside its loops."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


class Team:
    """The calling thread and `size` − 1 helpers, for the length of a `with` block.

    A step of training lasts about a millisecond and hands out two jobs, so the futures of a thread pool would be a
    visible part of it. Meanwhile BLAS keeps to `blas_threads`, or its threads and these would fight for the cores.
    """

    def __init__(self, size: int, blas_threads: int = 1) -> None:
        self.size = size
        self._blas_threads = blas_threads
        self._helpers = [_Helper(member) for member in range(1, size)]

    def __enter__(self) -> Self:
        self._limits = threadpool_limits(self._blas_threads, "blas")
        for helper in self._helpers:
            helper.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for helper in self._helpers:
            helper.jobs.put(None)
            helper.join()
        self._limits.restore_original_limits()

    def run(self, job: Callable[[int], Result], members: int) -> list[Result]:
        """`job(0)`, …, `job(members − 1)` at once, with the results in that order."""
        helpers = self._helpers[: members - 1]
        for helper in helpers:
            helper.jobs.put(job)
        results = [job(0), *(helper.results.get() for helper in helpers)]
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results


class _Helper(threading.Thread):
    def __init__(self, member: int) -> None:
        super().__init__(daemon=True)
        self.member = member
        self.jobs: SimpleQueue[Callable[[int], Any] | None] = SimpleQueue()
        self.results: SimpleQueue[Any] = SimpleQueue()
        self._caller = contextvars.copy_context()  # NumPy keeps its `errstate` there

    def run(self) -> None:
        while job := self.jobs.get():
            try:
                self.results.put(self._caller.run(job, self.member))
            except Exception as error:
                self.results.put(error)
