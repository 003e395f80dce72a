"""Making a counterexample easy to check by hand: the smallest sizes that show it, and inputs in halves or quarters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice

import numpy as np

from derive.ir.statements import Claim
from derive.numeric.conditions import satisfied
from derive.numeric.draws import in_domain
from derive.numeric.explore import Explorer
from derive.numeric.precision import Numbers
from derive.numeric.readings import Entry, Reading
from derive.numeric.sampling import Sample, Trial, realise
from derive.numeric.sizes import admissible
from derive.numeric.survey import is_discrete

SEEDS = 3  # points tried at each smaller choice of sizes
STEPS = (2, 4, 16, 256)  # inputs are rounded to multiples of the inverse of one of these
NUDGE = 1e-7
MAX_RATIO_TERM = 1000
RATIO_POINTS = 4


def smallest(claim: Claim, trial: Trial, share: float) -> Trial:
    """A trial at sizes no larger than these, at which the sides differ by more than the share."""

    def showing(wish: tuple[int, ...]) -> Trial | None:
        sizes = admissible(trial.space, wish, 1)
        if sizes is None or sum(sizes.values()) >= sum(trial.sizes):
            return None
        for step in range(SEEDS):
            smaller = replace(trial, sizes=tuple(sizes.values()), seed=trial.seed + step)
            if (sample := realise(smaller)) and Reading(claim, sample).differing(share):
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


def rounded(claim: Claim, trial: Trial, share: float) -> Iterator[tuple[Sample, Entry]]:
    """Points near the trial's with rounder inputs, roundest first, each with an entry at which the sides differ."""
    chance = np.random.default_rng(trial.seed)
    for steps in STEPS:
        for seed in range(trial.seed, trial.seed + SEEDS):
            if not (sample := realise(replace(trial, seed=seed))):
                continue
            exact = sample.point
            inputs = {t: v if is_discrete(t) else _round(v, steps) for t, v in exact.inputs.items()}
            if not all(in_domain(tensor, values, exact) for tensor, values in inputs.items()):
                continue
            # Round numbers fall on kinks and ties, where a true claim may fail. A nudge towards the random point
            # leaves those, and must leave the values as they are.
            nudged = {tensor: values + NUDGE * (exact.inputs[tensor] - values) for tensor, values in inputs.items()}
            points = [satisfied(exact.but(inputs=values), sample.facts, chance) for values in (inputs, nudged)]
            readings = [Reading(claim, Sample(point, sample.facts)) for point in points if point]
            if len(readings) == 2:
                entries = readings[0].differing(share)
                yield from (
                    (readings[0].sample, entry) for entry in entries if _is_steady(readings[0], readings[1], entry)
                )


def _round(values: Numbers, steps: int) -> Numbers:
    """Zeros would hide terms, so the smallest entries become one step. Entries that are all tiny get a finer step."""
    step = min(1, 2 ** np.ceil(np.log2(4 * abs(values).max() or 1))) / steps
    return np.asarray(np.sign(values) * np.maximum(np.rint(abs(values) / step), 1) * step)


def _is_steady(at: Reading, near: Reading, entry: Entry) -> bool:
    gap, near_gap = (float(reading.left[entry]) - float(reading.right[entry]) for reading in (at, near))
    return bool(near.compared[entry]) and abs(gap - near_gap) < abs(gap) / 100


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
