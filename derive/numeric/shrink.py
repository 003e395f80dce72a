"""Making a counterexample easy to check by hand: the smallest sizes that show it, and inputs in halves or quarters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice, product

import numpy as np

from derive.numeric.explore import Explorer
from derive.numeric.precision import Numbers
from derive.numeric.readings import Entry, Reading
from derive.numeric.sampling import Sample, Trial
from derive.numeric.sizes import admissible

SEEDS = 3  # points tried at each smaller choice of sizes
STEPS = (2, 4, 16, 256)  # inputs are rounded to multiples of the inverse of one of these
NUDGE = 1e-7
MAX_RATIO_TERM = 1000
RATIO_POINTS = 4


def smallest(explorer: Explorer, trial: Trial, share: float) -> Trial:
    """A trial at sizes no larger than these, at which the sides differ by more than the share."""

    def showing(wish: tuple[int, ...]) -> Trial | None:
        sizes = admissible(trial.space, wish, 1)
        if sizes is None or sum(sizes.values()) >= sum(trial.sizes):
            return None
        for step in range(SEEDS):
            smaller = replace(trial, sizes=tuple(sizes.values()), seed=trial.seed + step)
            if (reading := explorer.read(smaller)) and reading.differing(share):
                return smaller
        return None

    for cap in (1, 2, 3):
        trial = showing(tuple(min(size, cap) for size in trial.sizes)) or trial
    for axis in range(len(trial.sizes)):
        wishes = (
            (*trial.sizes[:axis], size, *trial.sizes[axis + 1 :]) for size in range(1, min(trial.sizes[axis], 12))
        )
        trial = next(filter(None, map(showing, wishes)), trial)
    return trial


def round_points(explorer: Explorer, trial: Trial, share: float) -> Iterator[tuple[Sample, Entry]]:
    """Points like the trial's with rounder inputs, roundest first, each with an entry at which the sides differ."""
    for steps, seed in product(STEPS, range(trial.seed, trial.seed + SEEDS)):
        rounder = replace(trial, seed=seed, steps=steps)
        if reading := explorer.read(rounder):
            for entry in reading.differing(share):
                if not explorer.survey.is_branched or _is_steady(
                    reading, explorer.read(replace(rounder, nudge=NUDGE)), entry
                ):
                    yield reading.sample, entry


def _is_steady(at: Reading, near: Reading | None, entry: Entry) -> bool:
    """Round numbers fall on kinks and ties, where a true claim may fail. A nudge must change little."""
    if not near or not near.compared[entry]:
        return False
    gap, near_gap = (float(reading.left[entry]) - float(reading.right[entry]) for reading in (at, near))
    return abs(gap - near_gap) < abs(gap) / 100


def constant_ratio(explorer: Explorer, trial: Trial) -> Fraction | None:
    """left/right, if it is one simple fraction at every entry of this trial and of the first few."""
    ratio = None
    for reading in chain([explorer.read(trial)], (other for _, other in islice(explorer.readings(), RATIO_POINTS))):
        if not reading or not reading.compared.any():
            continue
        left, right = reading.left[reading.compared], reading.right[reading.compared]
        if not (ratio := ratio or _simple_quotient(left, right)):
            return None
        if not np.allclose(left, float(ratio) * right, 1e-9, 1e-12 * abs(left).max()):
            return None
    return ratio


def _simple_quotient(left: Numbers, right: Numbers) -> Fraction | None:
    widest = np.argmax(abs(right))
    top, bottom = float(left[widest]), float(right[widest])
    if not abs(bottom) / MAX_RATIO_TERM < abs(top) < abs(bottom) * MAX_RATIO_TERM:
        return None
    ratio = Fraction(top / bottom).limit_denominator(MAX_RATIO_TERM)
    return None if ratio == 1 else ratio
