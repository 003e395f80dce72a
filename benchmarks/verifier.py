"""The time of `verify`, from the start of its process to the end, against that of importing SymPy."""

from __future__ import annotations

import compileall
import statistics
from pathlib import Path

from benchmarks.measure import ROOT, ratio, run_python, table

ARTICLES = ROOT / "derive" / "articles"
COPIES = 10
BASELINE = "`import sympy`"


def run(scratch: Path, rounds: int, documents: Path | None) -> str:
    compileall.compile_dir(ROOT / "derive", quiet=1)  # as pip has done for SymPy
    short, long = scratch / "short.md", scratch / "long.md"
    short.write_text(document(1), encoding="utf-8")
    long.write_text(document(COPIES), encoding="utf-8")

    # Each job with its arguments, and the job that it is compared with.
    jobs: dict[str, tuple[list[object], str]] = {
        BASELINE: (["-c", "import sympy"], BASELINE),
        "`derive --help`": (["-m", "derive", "--help"], BASELINE),
        "`verify derive/articles`": (["-m", "derive", "verify", ARTICLES], BASELINE),
        "`verify` one document": (["-m", "derive", "verify", short], BASELINE),
        "`verify` one ten times as long": (["-m", "derive", "verify", long], "`verify` one document"),
    }
    if documents:
        count = sum(path.is_file() for path in documents.rglob("*"))
        jobs[f"`verify` a folder of {count} documents"] = (["-m", "derive", "verify", documents.resolve()], BASELINE)

    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, (arguments, _) in jobs.items():
            seconds[name].append(run_python(*arguments, exit_codes=(0, 1)).seconds)  # 1 is a finding
    rows = [
        (name, f"{statistics.median(seconds[name]):.2f}", ratio(seconds[name], seconds[other]), other)
        for name, (_, other) in jobs.items()
    ]
    return table(("Command", "Seconds", "Times as long", "As"), rows)


def document(copies: int) -> str:
    """A page of layer after layer. Each has names and a constant of its own, so no result can be used twice."""
    return "\n".join(SECTION.replace("@", str(number)) for number in range(2, 2 + 4 * copies))


SECTION = r"""
## Layer @

Let $x^{(@)} \in \mathbb{R}^{n}$, $W^{(@)} \in \mathbb{R}^{m \times n}$ and $y^{(@)} \in \mathbb{R}^{m}$.

$$u^{(@)}_i = \sum_j W^{(@)}_{ij} x^{(@)}_j, \qquad h^{(@)}_i = \tanh(@ u^{(@)}_i)$$

$$p^{(@)}_i = \frac{\exp(h^{(@)}_i)}{\sum_k \exp(h^{(@)}_k)}, \qquad E^{(@)} = -\sum_i y^{(@)}_i \log p^{(@)}_i$$

$$\frac{\partial E^{(@)}}{\partial h^{(@)}_i} = p^{(@)}_i \sum_k y^{(@)}_k - y^{(@)}_i$$

$$\frac{\partial E^{(@)}}{\partial u^{(@)}_i}
  = @ \left(1 - (h^{(@)}_i)^2\right) \frac{\partial E^{(@)}}{\partial h^{(@)}_i}$$

$$\frac{\partial E^{(@)}}{\partial W^{(@)}_{ij}} = \frac{\partial E^{(@)}}{\partial u^{(@)}_i} x^{(@)}_j$$
"""
