"""Checking many files, side by side where that pays. What goes wrong in one file costs that file alone."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass

from derive.cli.fixing import Correction, correction
from derive.cli.selection import Job
from derive.documents.read import read_document
from derive.errors import InputError
from derive.verify.check import check_document
from derive.verify.results import Result

MAX_WORKERS = 8
TRACE_FRAMES = 12


@dataclass(frozen=True)
class Outcome:
    results: Sequence[Result] = ()
    correction: Correction | None = None
    error: str = ""
    trace: str = ""  # set if the error is our bug


def check_files(jobs: Sequence[Job], correct: bool) -> list[Outcome]:
    """One outcome for each job, in order. Workers are forked, and so start with everything imported."""
    workers = min(len(jobs), MAX_WORKERS, len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1)
    if workers < 2:
        return [_check(job, correct) for job in jobs]
    with _pool(workers) as pool:
        futures = [pool.submit(_check, job, correct) for job in jobs]
        outcomes = [_unless_killed(future) for future in futures]
    # A worker that is killed takes its pool with it, so the files that were left are tried one by one.
    return [outcome or _check_apart(job, correct) for job, outcome in zip(jobs, outcomes, strict=True)]


def _check(job: Job, correct: bool) -> Outcome:
    try:
        document = read_document(job.path, job.root, job.config.macros)
        results = check_document(document, job.config.layout)
        return Outcome(results, correction(job, document, results) if correct else None)
    except InputError as error:
        return Outcome(error=str(error))
    except Exception as error:
        trace = traceback.format_exc(limit=-TRACE_FRAMES).rstrip()
        return Outcome(error=f"{job.path}: a bug in derive: {error!r}", trace=trace)


def _check_apart(job: Job, correct: bool) -> Outcome:
    with _pool(1) as pool:
        outcome = _unless_killed(pool.submit(_check, job, correct))
    return outcome or Outcome(error=f"{job.path}: a bug in derive", trace="the process that checked it was killed")


def _unless_killed(future: Future[Outcome]) -> Outcome | None:
    try:
        return future.result()
    except BrokenProcessPool:
        return None


@contextmanager
def _pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """Workers ignore Ctrl-C, which would make each print a traceback. The parent ends them."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            yield pool
        except KeyboardInterrupt:
            for worker in context.active_children():
                worker.terminate()
            raise
