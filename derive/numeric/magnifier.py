"""The two sides of a claim at one entry, at a precision that grows until their difference stays put or vanishes."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from derive.ir.nodes import Call, Expr, Pow
from derive.ir.statements import Claim
from derive.numeric.conditions import holds, polished
from derive.numeric.evaluate import Point
from derive.numeric.precision import digits
from derive.numeric.readings import Entry, at_entry
from derive.numeric.sampling import Sample
from derive.numeric.survey import Survey

FIRST_DIGITS = 40
MAX_DIGITS = 1400
DOUBLINGS = 4
STABLE_DIGITS = 8  # a difference is real if two precisions agree on so many of its digits
EXPONENTIALS = ("exp", "sigmoid", "softplus", "sinh", "cosh", "tanh")


class Finding(enum.Enum):
    EQUAL = enum.auto()
    NOT_COUNTED = enum.auto()  # a condition fails, or the left side is undefined
    RIGHT_OUTSIDE = enum.auto()  # equal only if entries outside a shape are read as zero
    RIGHT_UNDEFINED = enum.auto()
    UNSTABLE = enum.auto()


@dataclass(frozen=True)
class Difference:
    left: Decimal
    right: Decimal
    gap: Decimal
    outside: bool  # the right side reads an entry outside a shape


class Magnifier:
    def __init__(self, claim: Claim, survey: Survey, sample: Sample) -> None:
        self.claim, self.survey, self.sample = claim, survey, sample
        self.first_digits = FIRST_DIGITS + survey.literal_digits

    def settle(self, entry: Entry) -> Finding | Difference:
        single = at_entry(self.claim, entry)
        counts = [count for doubling in range(DOUBLINGS + 1) if (count := self.first_digits << doubling) <= MAX_DIGITS]
        coarse = self._measure(single, entry, counts[0], upward=True)
        for doubling, count in enumerate(counts[1:], 1):
            fine = self._measure(single, entry, count, upward=doubling % 2 == 0)
            if isinstance(fine, Finding):
                if count == counts[-1] or (fine is coarse and self._suffice(count)):
                    return fine
            elif isinstance(coarse, Difference):
                if _is_stable(coarse.gap, fine.gap):
                    if self._suffice(count):
                        return fine
                elif _is_negligible(coarse, self.first_digits // 2) and _is_negligible(fine, self.first_digits):
                    return Finding.RIGHT_OUTSIDE if fine.outside else Finding.EQUAL
            coarse = fine
        return Finding.UNSTABLE

    def _suffice(self, count: int) -> bool:
        return count > self._depth + FIRST_DIGITS

    @cached_property
    def _depth(self) -> float:
        """How many digits an exponential or a power may lie away from 1 here.

        With fewer digits than that, (1 + 2t) − (1 + t) is zero however it is rounded, and looks stable.
        """
        value = self.sample.point.evaluate
        depths = [np.zeros(())]
        with np.errstate(all="ignore"):
            for node in self.survey.nodes:
                if isinstance(node, Call) and node.function in EXPONENTIALS:
                    depths.append(value(node.args[0]))
                elif isinstance(node, Call) and node.function == "erf":
                    depths.append(value(node.args[0]) ** 2 / 2)
                elif isinstance(node, Pow):
                    depths.append(value(node.exponent, node.free) * np.log10(abs(value(node.base, node.free))))
        return max(float(np.max(abs(depth), initial=0, where=np.isfinite(depth))) for depth in depths)

    def _measure(self, single: Claim, entry: Entry, count: int, upward: bool) -> Finding | Difference:
        with digits(count, upward):
            if (count, upward) not in self.sample.magnified:
                self.sample.magnified[count, upward] = polished(self.sample.point, self.sample.facts)
            point = self.sample.magnified[count, upward]
            allowed = holds(point, self.claim.conditions, self.claim.free)
            if not allowed[entry] or not (left := _number(point, single.left)).is_finite():
                return Finding.NOT_COUNTED
            right = _number(point, single.right)
            if outside := not right.is_finite():
                right = _number(point.but(padded=True), single.right)
            return Difference(left, right, left - right, outside) if right.is_finite() else Finding.RIGHT_UNDEFINED


def _is_stable(coarse: Decimal, fine: Decimal) -> bool:
    with digits(FIRST_DIGITS, upward=True):
        return abs(fine - coarse) < abs(fine).scaleb(-STABLE_DIGITS)


def _is_negligible(difference: Difference, count: int) -> bool:
    with digits(FIRST_DIGITS, upward=True):
        return abs(difference.gap) <= max(abs(difference.left), Decimal(1)).scaleb(-count)


def _number(point: Point, expression: Expr) -> Decimal:
    return Decimal(point.evaluate(expression).item())
