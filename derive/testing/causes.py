"""The likely cause of a wrong gradient. Each guess is offered only if an experiment bears it out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from derive.ir.names import python_name
from derive.testing.reference import Case
from derive.testing.subject import Mismatch, Subject

MAX_FACTOR = 12  # the largest numerator or denominator of a constant that is worth naming


def likely_cause(subject: Subject, case: Case, mismatch: Mismatch) -> str:
    guesses = (guess for experiment in EXPERIMENTS for guess in experiment(subject, case, mismatch))
    return next(guesses, "a term is missing or wrong; `derive show` prints the derived gradients")


def _no_numbers(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    if not np.isfinite(mismatch.got).all():
        yield "an overflow, a division by zero or memory that was never written"
    elif not mismatch.got.any():
        yield "it is all zeros: nothing is written to it"


def _misread_upstream(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    """Would the result be right for some other upstream?"""
    readings = {
        "the upstream gradient is ignored": case.with_upstreams(np.ones_like),
        "everything is scaled by the first upstream entry, not each entry by its own": case.with_upstreams(
            lambda upstream: np.full_like(upstream, upstream.flat[0])
        ),
    }
    for ignored, output in enumerate(subject.reference.layer.outputs):
        upstreams = tuple(upstream * (position != ignored) for position, upstream in enumerate(case.upstreams))
        readings[f"the upstream of {python_name(output.name)} is ignored"] = replace(case, upstreams=upstreams)
    for cause, other in readings.items():
        if not subject.mismatches({mismatch.name: mismatch.got}, other):
            yield cause


def _constant_factor(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    def fits(factor: float) -> bool:
        return not subject.differs(mismatch.got / factor, mismatch.expected).any()

    if fits(-1):
        yield "the sign is flipped"
    for count in range(1, len(case.sizes) + 1):
        for sizes in combinations(case.sizes, count):
            value, name = math.prod(case.sizes[size] for size in sizes), "·".join(python_name(s.name) for s in sizes)
            if fits(value):
                yield f"it is {value} times too large, which is {name} here: a sum in place of a mean?"
            if fits(1 / value):
                yield f"it is {value} times too small, which is {name} here: a mean in place of a sum?"
    terms = range(1, MAX_FACTOR + 1)
    for factor in dict.fromkeys(Fraction(sign * p, q) for q in terms for p in terms for sign in (1, -1)):
        if fits(float(factor)):
            yield f"a constant factor: it is {factor} times the right value"


def _forgotten_input(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    """Is it right while one input keeps the value that it is usually initialised with? Small inputs come first."""
    real = [name for name, tensor in subject.reference.inputs.items() if not tensor.domain.integer]
    for value, word, role in ((1, "one", "factor"), (0, "zero", "term")):
        for name in sorted(real, key=lambda name: case.inputs[name].size):
            if _is_right(subject, case.with_input(name, value), mismatch.name):
                yield f"it is right only while {name} is all {word}s, so a {role} of {name} is forgotten or misplaced"


def _uniform_upstream(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    if _is_right(subject, case.with_upstreams(np.ones_like), mismatch.name):
        yield "it is right only for an upstream of ones, so the wrong upstream entries are used"


def _repeated_indices(subject: Subject, case: Case, mismatch: Mismatch) -> Iterator[str]:
    """Is it wrong in just the rows that an integer input names more than once?"""
    for name, tensor in subject.reference.inputs.items():
        if tensor.domain.integer and mismatch.wrong.ndim:
            values, counts = np.unique(case.inputs[name], return_counts=True)
            rows = np.unique(np.nonzero(mismatch.wrong)[0]) + subject.reference.layer.first_index
            if np.array_equal(rows, values[counts > 1]):
                yield f"repeated values of {name} overwrite each other's terms, which should be added"


def _is_right(subject: Subject, case: Case, name: str) -> bool:
    """A case at which the gradient vanishes or is undefined, or that the code refuses, shows nothing."""
    if not abs(subject.reference.gradients(case)[name]).max() > subject.tolerance:
        return False
    try:
        with np.errstate(all="ignore"):
            return name not in subject.mismatches(subject.run(case), case)
    except Exception:
        return False


EXPERIMENTS = (_no_numbers, _misread_upstream, _constant_factor, _forgotten_input, _repeated_indices, _uniform_upstream)
