"""Time one implementation of one layer: `python -m benchmarks.kernels.contender CONTENDER LAYER FOLDER`.

The folder holds the generated modules under the contender's name, and receives CONTENDER.npz with the time and the
results.
"""

from __future__ import annotations

import importlib
import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np

from benchmarks.kernels import handwritten
from benchmarks.kernels.cases import CASES, Array, Arrays, Pass

WARM_UP_SECONDS = 0.2
REPEATS = 25


def prepare(contender: str, name: str, folder: Path) -> Pass:
    inputs, upstream = CASES[name].draw()
    if contender == "handwritten":
        layer = getattr(handwritten, name)
        return lambda: layer(upstream, **inputs)
    if contender == "torch":
        from benchmarks.kernels import with_torch  # its thread pool must not be in the others' processes

        return with_torch.prepare(name, inputs, upstream)
    sys.path.insert(0, str(folder / contender))
    module = importlib.import_module(name)
    options: dict[str, Arrays] = {"workspace": {}} if contender == "workspace" else {}

    def generated() -> tuple[Array, Arrays]:
        output, saved = module.forward(**inputs, **options)
        return output, module.backward(saved, upstream, **options)

    return generated


def main(contender: str, name: str, folder: Path) -> None:
    run = prepare(contender, name, folder)
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        run()
    seconds = statistics.median(timeit.repeat(run, number=1, repeat=REPEATS))
    output, gradients = run()
    results = {"output": output, **{key: gradients[key] for key in CASES[name].shapes}}
    np.savez(folder / f"{contender}.npz", allow_pickle=False, seconds=seconds, **results)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
