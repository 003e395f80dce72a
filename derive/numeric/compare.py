"""Look for a point at which the two sides of a claim differ.

Floats find the entries that differ or are in doubt, and only high precision accuses.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from derive.ir.nodes import Unknown
from derive.ir.statements import Claim
from derive.ir.walk import subexpressions
from derive.numeric.grids import TooLarge
from derive.numeric.magnifier import Difference, Finding, Magnifier
from derive.numeric.outcomes import Agreement, Counterexample, Inconclusive, Outcome
from derive.numeric.readings import CLEAR, ROUNDING, Entry, Reading, at_entry, ends
from derive.numeric.sampling import Sample, Trial, realise, refuges
from derive.numeric.shrink import constant_ratio, rounded, smallest
from derive.numeric.survey import Survey, fragile_inputs
from derive.numeric.trials import thresholds, trials

__all__ = ["Agreement", "Counterexample", "Inconclusive", "Outcome", "compare"]

MAX_LITERAL_DIGITS = 300
MAX_SEARCHES = 4  # trials at which every refuge is tried, if the left side is undefined
MAX_BARREN = 12  # trials that may fail to meet the conditions before one has met them
QUICK_FLOOR = 1e-11  # a quick comparison takes smaller differences for rounding

DOUBTS = {
    Finding.RIGHT_OUTSIDE: Inconclusive("right undefined", "the right side reads an entry outside a shape"),
    Finding.RIGHT_UNDEFINED: Inconclusive(
        "right undefined", "the right side is undefined at some values where the left side is defined"
    ),
    Finding.UNSTABLE: Inconclusive("unstable", "the values do not settle as the precision grows"),
}


def compare(claim: Claim, quick: bool = False) -> Outcome:
    """A `quick` comparison looks at one point in floats. It is a filter: neither of its answers is confirmed."""
    try:
        search = _Search(claim)
        return search.glance() if quick else search.run()
    except TooLarge as limit:
        return Inconclusive("too large", str(limit))
    except RecursionError:
        return Inconclusive("too large", "the definitions are nested too deeply")


class _Search:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.survey = Survey((claim.left, claim.right), claim.conditions)
        if self.survey.literal_digits > MAX_LITERAL_DIGITS:
            raise TooLarge(f"a constant has more than {MAX_LITERAL_DIGITS} digits")
        self.doubt: Inconclusive | None = None
        self.conditions_met = False
        self.points = 0

    def glance(self) -> Outcome:
        for _, reading in self._readings():
            for entry in reading.differing(CLEAR):
                left, right = float(reading.left[entry]), float(reading.right[entry])
                if abs(left - right) > QUICK_FLOOR:
                    return self._counterexample(reading.sample, entry, left, right, left - right)
            if reading.compared.any():
                return Agreement(1)
            return DOUBTS[Finding.RIGHT_UNDEFINED]
        return self._no_point()

    def run(self) -> Outcome:
        try:
            for trial, reading in self._readings():
                if found := self._examine(trial, reading):
                    return found
                self.points += 1
        except TooLarge:
            if found := self._spot_check():
                return found
            raise
        return self.doubt or (Agreement(self.points) if self.points else self._no_point())

    def _readings(self) -> Iterator[tuple[Trial, Reading]]:
        """A reading for each trial, and for a refuge if the left side is undefined. Each has an entry that counts."""
        facts = [condition.fact for condition in self.claim.conditions if condition.fact.op == "=="]
        if any(isinstance(node, Unknown) for node in subexpressions(*facts)):
            return  # that restricts the function, and only inputs can be moved to meet a condition
        shelter: Trial | None = None
        for number, trial in enumerate(trials(self.survey)):
            if number >= MAX_BARREN and not self.conditions_met:
                return
            if not (reading := self._read(trial)):
                continue
            found = [(trial, reading)]
            if not reading.is_complete:
                if number < MAX_SEARCHES:
                    shelter = self._shelter(trial, reading) or shelter
                if shelter:
                    moved = replace(trial, moved=shelter.moved, probabilities=shelter.probabilities)
                    found += [(moved, other)] if (other := self._read(moved)) else []
            yield from (pair for pair in found if pair[1].counted.any())

    def _read(self, trial: Trial) -> Reading | None:
        sample = realise(trial)
        reading = sample and Reading(self.claim, sample)
        if not reading or not reading.allowed.any():
            return None
        self.conditions_met = True
        return reading

    def _shelter(self, trial: Trial, reading: Reading) -> Trial | None:
        """The trial with as few inputs moved as will define the left side at as many entries as can be."""

        def defined(candidate: Trial) -> float:
            other = self._read(candidate)
            return float(other.counted.sum() / other.allowed.sum()) if other else 0

        inputs = fragile_inputs(self.claim.left)
        if not inputs and not self.survey.unknowns():
            return None
        fragile = [tensor for tensor in trial.space.inputs if tensor in inputs]
        best, share = None, float(reading.counted.sum() / reading.allowed.sum())
        for refuge in refuges(trial, fragile, 2 * thresholds(self.survey)[-1]):
            if share < 1 and (gain := defined(refuge)) > share:
                best, share = refuge, gain
        for move in best.moved if best and len(best.moved) > 1 else ():
            assert best is not None
            freer = replace(best, moved=tuple(other for other in best.moved if other is not move))
            best = freer if defined(freer) >= share else best
        return best

    def _examine(self, trial: Trial, reading: Reading) -> Counterexample | None:
        suspects = reading.differing(ROUNDING) + ends(reading.undefined)[: 0 if self.doubt else 1]
        if self.survey.literal_digits and not self.points:
            suspects += ends(reading.compared)  # a long constant can make an error too small for floats
        if trial.style.scale > 100 or (trial.style.edges and trial.style.edges[-1] > 100):
            suspects += ends(reading.allowed & ~reading.counted)  # floats may have overflowed
        magnifier = Magnifier(self.claim, self.survey, reading.sample)
        for entry in dict.fromkeys(suspects):
            finding = magnifier.settle(entry)
            if isinstance(finding, Difference):
                return self._explained(trial, reading, entry, finding)
            self.doubt = self.doubt or DOUBTS.get(finding)
        return None

    def _explained(self, trial: Trial, reading: Reading, entry: Entry, difference: Difference) -> Counterexample:
        """The plainest counterexample that can be confirmed, given one that has been."""
        sample = reading.sample
        share = CLEAR if reading.differing(CLEAR) else ROUNDING
        small = smallest(self.claim, trial, share)
        for candidate, place in islice(rounded(self.claim, small, share), 3):
            finding = Magnifier(self.claim, self.survey, candidate).settle(place)
            if isinstance(finding, Difference):
                sample, entry, difference = candidate, place, finding
                break
        others = (self._read(replace(other, seed=trial.seed + 1 + k)) for k, other in enumerate((trial, small, small)))
        found = self._counterexample(sample, entry, *map(float, (difference.left, difference.right, difference.gap)))
        return replace(found, ratio=constant_ratio([reading, *filter(None, others)]))

    def _spot_check(self) -> Counterexample | None:
        """Where a claim is too large as a whole, its corner entries at the first sizes may still show it wrong."""
        trial = next(trials(self.survey), None)
        sample = trial and realise(trial)
        if not sample or not self.claim.free:
            return None
        shape = tuple(sample.point.extents(self.claim.free).values())
        magnifier = Magnifier(self.claim, self.survey, sample)
        for entry in (tuple(extent - 1 for extent in shape), tuple(axis % extent for axis, extent in enumerate(shape))):
            if Reading(at_entry(self.claim, entry), sample).differing(CLEAR):
                finding = magnifier.settle(entry)
                if isinstance(finding, Difference):
                    return self._counterexample(sample, entry, *map(float, (finding.left, finding.right, finding.gap)))
        return None

    def _counterexample(self, sample: Sample, entry: Entry, left: float, right: float, gap: float) -> Counterexample:
        point, indices = sample.point, dict(zip(self.claim.free, entry, strict=True))
        inputs = {tensor: np.array(values) for tensor, values in point.inputs.items()}
        return Counterexample(dict(point.sizes), indices, inputs, left, right, gap, None, self.survey.unknowns())

    def _no_point(self) -> Inconclusive:
        if self.conditions_met:
            return Inconclusive("no point", "the left side is undefined at every point that was tried")
        return Inconclusive("no point", "no values were found that meet the conditions")
