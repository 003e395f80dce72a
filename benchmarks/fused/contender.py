"""Time one implementation of some pages: `python -m benchmarks.fused.contender CONTENDER FOLDER`.

The folder holds the generated modules under their target's name. Each line of the input is a job in JSON, and is
answered by a line with its seconds and a sample of its results.
"""

from __future__ import annotations

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.fused.cases import CASES

WARM_UP_SECONDS, TIMED_SECONDS, LEAST_CALLS = 0.05, 0.2, 5
SAMPLE = 200  # entries of each result
SCALAR = 0.3  # the value of each input that is a number


class Job(NamedTuple):
    page: str
    is_large: bool
    shapes: dict[str, list[int]]  # of the inputs, in their order
    counts: dict[str, int]  # of the values that each integer input can take
    output_shape: list[int]
    wrt: list[str]  # without the numbers, which PyTorch's fused operations take as constants


def prepare(contender: str, job: Job) -> Callable[[], Sequence[Any]]:
    """The call gives the output and then the gradients."""
    generator, inputs = np.random.default_rng(0), dict[str, Any]()
    for name, shape in job.shapes.items():
        if name in job.counts:
            inputs[name] = generator.integers(job.counts[name], size=shape)
        else:
            adjust = CASES[job.page].adjusted.get(name, np.asarray)
            inputs[name] = adjust(generator.standard_normal(shape, np.float32)) if shape else SCALAR
    upstream = generator.standard_normal(job.output_shape, np.float32)
    # A peer's thread pool must not be in the others' processes.
    if contender == "jax":
        from benchmarks.fused import with_jax

        return with_jax.prepare(job.page, inputs, upstream, job.wrt)
    if contender in ("eager", "compile"):
        from benchmarks.fused import with_torch

        return with_torch.prepare(job.page, inputs, upstream, job.wrt, compiled=contender == "compile")
    module = importlib.import_module(f"{contender}_target.{job.page}")

    def generated() -> Sequence[Any]:
        output, saved = module.forward(**inputs)
        return output, *map(module.backward(saved, upstream).get, job.wrt)

    return generated


def median_seconds(call: Callable[[], object], duration: float, least_calls: int) -> float:
    times, end = list[float](), time.perf_counter() + duration
    while (started := time.perf_counter()) < end or len(times) < least_calls:
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def sampled(results: Sequence[Any]) -> dict[str, Any]:
    arrays = [np.asarray(result).ravel() for result in results]
    samples = [array[np.linspace(0, array.size - 1, SAMPLE, dtype=int)].tolist() for array in arrays]
    return {"samples": samples, "largest": [float(np.abs(array).max()) for array in arrays]}


def main(contender: str, folder: Path) -> None:
    sys.path.insert(0, str(folder))
    for line, repeats in groupby(sys.stdin):
        call = prepare(contender, job := Job(*json.loads(line)))
        results = sampled(call())
        for _ in repeats:
            median_seconds(call, WARM_UP_SECONDS, 1)
            seconds = median_seconds(call, TIMED_SECONDS if job.is_large else WARM_UP_SECONDS, LEAST_CALLS)
            print(json.dumps({"seconds": seconds, **results}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
