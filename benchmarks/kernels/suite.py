"""Generate the layers, run the contenders in turn, and compare their results and their times."""

from __future__ import annotations

import statistics
from pathlib import Path

import numpy as np

from benchmarks.kernels.cases import CASES
from benchmarks.measure import ROOT, BenchmarkFailed, ratio, run_python, table

PAGES = ROOT / "tests" / "pages" / "layers"
CONTENDERS = ("generated", "workspace", "handwritten", "torch")
PROCESSES = 3  # of each contender in a round: a process is faster or slower by where its arrays fall in memory
TOLERANCE = 1e-4  # of an array's largest entry
HEADER = (
    "Layer",
    "Generated, ms",
    "Handwritten ÷ generated",
    "PyTorch ÷ generated",
    "With a workspace, ms",
    "Handwritten ÷ that",
    "PyTorch ÷ that",
)


def run(scratch: Path, rounds: int) -> str:
    generate = ("-m", "derive", "generate", *(PAGES / f"{name}.md" for name in CASES))
    run_python(*generate, "--out", scratch / "generated")
    run_python(*generate, "--out", scratch / "workspace", "--workspace")
    rows = []
    for name, case in CASES.items():
        generated, workspace, *peers = zip(*(_round(name, scratch) for _ in range(PROCESSES * rounds)), strict=True)
        row = [case.title]
        for ours in (generated, workspace):
            row += [f"{1000 * statistics.median(ours):.1f}", *(ratio(peer, ours) for peer in peers)]
        rows.append(row)
    return table(HEADER, rows)


def _round(name: str, scratch: Path) -> list[float]:
    results = {}
    for contender in CONTENDERS:
        run_python("-m", "benchmarks.kernels.contender", contender, name, scratch)
        with np.load(scratch / f"{contender}.npz") as file:
            results[contender] = dict(file)
    seconds = [float(result.pop("seconds")) for result in results.values()]
    for contender, result in results.items():
        for key, expected in results["torch"].items():
            error = np.abs(result[key] - expected).max() / np.abs(expected).max()
            if not error <= TOLERANCE:
                raise BenchmarkFailed(f"{name}: {contender} differs from PyTorch by {error:.2g} in {key}")
    return seconds
