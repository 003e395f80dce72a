"""Generate every page, run the contenders in turn, and compare their results and their times.

They take turns at each page, so that the times of a round meet much the same machine.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np

from benchmarks.fused.cases import CASES, Kind
from benchmarks.fused.contender import Job
from benchmarks.measure import ROOT, BenchmarkFailed, ratio, table
from codegen.module import render
from codegen.names import Names
from codegen.output import write_module
from codegen.sizes import sizes_in
from derive.ir.build import add
from derive.ir.names import python_name
from derive.ir.nodes import Tensor
from derive.ir.statements import Layer
from derive.numeric.evaluate import Point
from derive.verify.pages import load_layer

TARGETS = ("numba", "numpy")
PEERS = ("eager", "compile", "jax")
TOLERANCE = 2e-3  # of an array's largest entry; an angle of 8,000 has three decimals in float32
HEADER = (
    *("Page", "Large sizes", "Numba", "NumPy", "PyTorch eager", "`torch.compile`", "JAX jit"),
    *("Fastest peer ÷ Numba", "Small: Numba, µs", "Small: eager ÷ Numba"),
)

PAUSE = 0.1  # seconds, in which the threads of the last contender stop spinning
# Else it is chance whether glibc returns a peer's arrays to the system, which can make a call four times as slow.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}

Answer = dict[str, Any]
Contenders = Mapping[str, Callable[[Job], Answer]]
Times = Mapping[str, Sequence[float]]  # of each contender, in each round


def run(scratch: Path, rounds: int) -> str:
    layers = {name: generated(name, scratch) for name in CASES}
    times = {}
    with ExitStack() as stack:
        contenders = {who: stack.enter_context(_contender(who, scratch)) for who in (*TARGETS, *PEERS)}
        for (name, case), is_large in product(CASES.items(), (False, True)):
            job = job_of(layers[name], {size: both[is_large] for size, both in case.sizes.items()}, is_large)
            times[name, is_large] = _timed(job, {who: contenders[who] for who in _taking_part(job)}, rounds)
    return report(times)


def generated(name: str, scratch: Path) -> Layer:
    (page,) = (path for folder in ("layers", "modern") for path in (ROOT / "tests/pages" / folder).glob(f"{name}.md"))
    layer = load_layer(page)
    for target in TARGETS:
        write_module(scratch / f"{target}_target" / f"{name}.py", render(layer, target), page)
    return layer


def job_of(layer: Layer, lengths: Mapping[str, int], is_large: bool) -> Job:
    sizes = sizes_in(*(extent for tensor in layer.inputs for extent in tensor.shape))
    point, spelled = Point({size: lengths[python_name(size.name)] for size in sizes}), Names(layer.inputs)
    names = {tensor: spelled.of(tensor, tensor.name) for tensor in layer.inputs}
    highest = {tensor: tensor.domain.high for tensor in layer.inputs if tensor.domain.integer and tensor.domain.high}
    return Job(
        layer.name,
        is_large,
        {name: list(point.shape(tensor)) for tensor, name in names.items()},
        {names[tensor]: point.shape(Tensor("", (add(high, 1),)))[0] for tensor, high in highest.items()},
        list(point.shape(layer.outputs[0])),
        [names[tensor] for tensor in layer.wrt if tensor.shape],
    )


@contextmanager
def _contender(who: str, scratch: Path) -> Iterator[Callable[[Job], Answer]]:
    command = [sys.executable, "-m", "benchmarks.fused.contender", who, str(scratch)]
    pipe, settings = subprocess.PIPE, os.environ | KEEP_MEMORY
    with subprocess.Popen(command, cwd=ROOT, env=settings, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(job: Job) -> Answer:
            assert process.stdin and process.stdout
            time.sleep(PAUSE)
            print(json.dumps(job), file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise BenchmarkFailed(f"{job.page}: {who} has crashed")
            return dict(json.loads(line))

        yield ask


def _taking_part(job: Job) -> Sequence[str]:
    """`torch.compile` unrolls a loop over time, which takes many minutes, and small sizes are judged without it."""
    compiles = job.is_large and CASES[job.page].kind != "scans"
    return [who for who in (*TARGETS, *PEERS) if who != "compile" or compiles]


def _timed(job: Job, contenders: Contenders, rounds: int) -> Times:
    """The first answers wait for compilers, so they count only for their results."""
    first, *later = [{who: ask(job) for who, ask in contenders.items()} for _ in range(1 + rounds)]
    for who, answer in first.items():
        errors = (
            np.abs(np.subtract(answer["samples"], first["eager"]["samples"])).max(axis=1) / first["eager"]["largest"]
        )
        if not errors.max() <= TOLERANCE:
            raise BenchmarkFailed(f"{job.page}: {who} differs from PyTorch by {errors.max():.2g}")
    return {who: [answers[who]["seconds"] for answers in later] for who in contenders}


def report(times: Mapping[tuple[str, bool], Times]) -> str:
    parts = []
    for kind in get_args(Kind):
        rows, ratios = [], []
        for name in (name for name, case in CASES.items() if case.kind == kind):
            small, large = times[name, False], times[name, True]
            medians = {who: statistics.median(seconds) for who, seconds in large.items()}
            fastest = large[min((peer for peer in PEERS if peer in large), key=medians.__getitem__)]
            ratios.append(float(np.median(np.divide(fastest, large["numba"]))))
            sizes = " ".join(f"{size}={both[1]}" for size, both in CASES[name].sizes.items())
            cells = [f"{1000 * medians[who]:.2f}" if who in large else "" for who in (*TARGETS, *PEERS)]
            lead = np.median(np.divide(small["eager"], small["numba"]))
            ending = f"{1e6 * statistics.median(small['numba']):.0f}", f"{lead:.2f}"
            rows.append([f"`{name}`", sizes, *cells, ratio(fastest, large["numba"]), *ending])
        summary = f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
        parts.append(f"{kind.capitalize()}, in ms: {summary}.\n\n{table(HEADER, rows)}")
    return "\n\n".join(parts)
