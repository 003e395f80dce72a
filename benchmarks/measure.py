"""Running a contender in a process of its own, and summing up rounds of such runs as Markdown."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024


class BenchmarkFailed(Exception):
    """A contender crashed or disagrees with the others, so its time means nothing."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float  # the peak of resident memory, in the largest process


def run_python(*arguments: object, exit_codes: Collection[int] = (0,)) -> Usage:
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exit_codes:
            errors.seek(0)
            raise BenchmarkFailed(f"{' '.join(command)} exited with {process.returncode}:\n{errors.read()}")
    return Usage(seconds, usage.ru_maxrss * BYTES_IN_MAXRSS / 1e6)


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """The median, least and greatest ratio. Runs of one round are paired, as they met much the same machine."""
    ratios = [above / below for above, below in zip(numerators, denominators, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
