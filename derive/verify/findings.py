"""The verdict on one question, over all the readings that its document leaves open.

One reading that holds confirms it. It is wrong only if every reading fails and nothing about it is in doubt.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from derive.calculus.prove import Proof
from derive.ir.build import ZERO
from derive.ir.statements import Claim
from derive.latex.syntax import Matrix, Number, descendants
from derive.meaning.claims import Interpretation, Question, interpret, start_pass
from derive.meaning.context import Guesses
from derive.meaning.problems import Clash, Doubt, Unclear
from derive.meaning.readings import Reading
from derive.meaning.trees import is_zero
from derive.numeric.compare import compare
from derive.numeric.outcomes import Agreement, Counterexample, Inconclusive
from derive.verify.decision import decide, fails_at_a_glance
from derive.verify.results import Verdict

MAX_READINGS = 64
FEW_READINGS = 20  # for a step that is in doubt anyway, so that only a confirmation could change its verdict
LIKELY_READINGS = 4
MAX_CHOICES = 3  # that differ from the default, in one reading
ROUNDING = 0.02  # the share by which a decimal result may be off


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    interpretation: Interpretation
    code: str
    doubt: Doubt | None = None  # why it is unchecked; for a wrong step, a condition under which it would hold
    evidence: Proof | Counterexample | Clash | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.verdict in ("proved", "tested")

    @property
    def is_refuted(self) -> bool:
        return isinstance(self.evidence, Counterexample | Clash)

    @property
    def doubts(self) -> list[Doubt]:
        """The reasons not to accuse it."""
        is_scaled = isinstance(self.evidence, Counterexample) and bool(self.evidence.ratio)
        return [doubt for doubt in self.interpretation.doubts if doubt.covers_factor or not is_scaled]


def unread(question: Question, reading: Reading, problem: Unclear) -> Finding:
    return _under(Interpretation(start_pass(question.scope, reading, Guesses()), problem))


def holds_at_a_glance(question: Question, reading: Reading, readings: int = 1) -> bool:
    """One sample under each of the likeliest readings: a filter for many candidates, of which most are false."""
    try:
        likeliest = islice(_interpretations(question, reading), readings)
        agreeing = (each for each in likeliest if each and not each.reading.excuse and _agrees(each, quick=True))
        return any(readings == 1 or is_zero(question.right) or not _is_vacuous(each) for each in agreeing)
    except Exception:  # it needs steps, or meets a fault of ours: either way it is not known to hold
        return False


def _agrees(interpretation: Interpretation, quick: bool) -> bool:
    claim = interpretation.outcome
    return isinstance(claim, Claim) and isinstance(compare(claim, quick=quick), Agreement)


def judge_under(question: Question, reading: Reading) -> Finding:
    return _under(interpret(question, reading))


def _under(interpretation: Interpretation) -> Finding:
    """The verdict if this reading were the only one."""
    claim = interpretation.outcome
    if isinstance(claim, Unclear):
        return Finding("unchecked", interpretation, "unreadable", claim.doubt)
    if isinstance(claim, Clash):
        return Finding("wrong", interpretation, "shape", evidence=claim)
    assert isinstance(claim, Claim)
    outcome = decide(claim)
    if isinstance(outcome, Counterexample):
        stray = set(claim.right.free) - set(claim.left.free) - set(interpretation.axes)
        return Finding("wrong", interpretation, "index" if stray else "value", evidence=outcome)
    if isinstance(outcome, Proof):
        return Finding("proved", interpretation, "proof", evidence=outcome)
    if isinstance(outcome, Inconclusive):
        return Finding("unchecked", interpretation, "undecided", Doubt(outcome.reason))
    return Finding("tested", interpretation, "numeric")


def _interpretations(question: Question, start: Reading) -> Iterator[Interpretation | None]:
    """The readings nearest the default first, and those that suppose something last. None marks that some are left."""
    plain, supposing = deque([start]), deque[Reading]()
    seen = {frozenset(start.options)}
    for _ in range(MAX_READINGS):
        if not plain and not supposing:
            return
        reading = (plain or supposing).popleft()
        interpretation = interpret(question, reading)
        yield interpretation
        for option in interpretation.options if not reading.excuse else ():
            other = reading.but(option)
            limit = 2 if option.excuse else MAX_CHOICES
            if len(other.options) <= limit and frozenset(other.options) not in seen:
                seen.add(frozenset(other.options))
                (supposing if option.excuse else plain).append(other)
    if plain:
        yield None


def over_readings(question: Question, start: Reading, strict: bool) -> Finding:
    """All but the likeliest reading get only a glance, unless the step is about to be called wrong."""
    failed: list[Interpretation] = []
    doubts: list[Doubt] = []
    condition: Doubt | None = None
    for number, interpretation in enumerate(_interpretations(question, start)):
        if interpretation is None:
            doubts.append(Doubt("its notation can be read in too many ways"))
            break
        is_suspect = failed or (interpretation.run.doubts and "varies" in interpretation.marks)
        if is_suspect and not is_zero(question.right) and _is_vacuous(interpretation):
            interpretation = replace(interpretation, outcome=Unclear("as the page is read, both sides are zero"))
        may_hold = not failed or not _differs_at_a_glance(interpretation)
        if not interpretation.reading.excuse:
            if may_hold and (finding := _under(interpretation)).is_confirmed:
                return finding
            failed.append(interpretation)
        elif may_hold and _agrees(interpretation, quick=False):
            condition = interpretation.reading.excuse
            break
        if number >= FEW_READINGS and not strict and _is_in_doubt(_leading(failed)):
            break
    failed = [each for each in failed if not _miscounts(each)] or failed
    leading = _leading(failed)
    if condition and not strict:
        return replace(_under(failed[0]), verdict="unchecked", code="condition", doubt=condition, evidence=None)
    if not leading.is_refuted:
        return leading
    doubts = doubts if strict else [*leading.doubts, *_doubts_about_numbers(question, leading), *doubts]
    for finding in map(_under, [] if doubts else failed):
        if finding.is_confirmed:
            return finding
        if finding.code == "undecided" and finding.doubt:
            doubts.append(finding.doubt)
    if doubts:
        return replace(leading, verdict="unchecked", code="undefined", doubt=doubts[0])
    return replace(leading, doubt=condition)


def _differs_at_a_glance(interpretation: Interpretation) -> bool:
    claim = interpretation.outcome
    return not isinstance(claim, Claim) or fails_at_a_glance(claim)


def _is_vacuous(interpretation: Interpretation) -> bool:
    """A reading that cuts every path makes both sides zero, and would confirm anything."""
    claim = interpretation.outcome
    if not isinstance(claim, Claim) or not _agrees(interpretation, quick=True):
        return False
    return isinstance(compare(replace(claim, right=ZERO)), Agreement)  # a glance could take rounding for a value


def _miscounts(interpretation: Interpretation) -> bool:
    """Whether the left side reads outside its arrays, when the page does not say if entries count from 0 or 1."""
    claim, run = interpretation.outcome, interpretation.run
    if not isinstance(claim, Claim) or not ("first index" in run.options or run.reading.choice("first index")):
        return False
    return isinstance(outcome := compare(claim, quick=True), Inconclusive) and outcome.kind == "no point"


def _leading(failed: Sequence[Interpretation]) -> Finding:
    """Of the readings in which the shapes fit, the likeliest speaks for the step, unless the shapes are certain."""
    first = failed[0]
    fitting = (each for each in failed if isinstance(each.outcome, Claim))
    return _under(next(fitting, first) if isinstance(first.outcome, Clash) and first.doubts else first)


def _is_in_doubt(finding: Finding) -> bool:
    return not finding.is_refuted or bool(finding.doubts)


def _doubts_about_numbers(question: Question, finding: Finding) -> Iterator[Doubt]:
    """A bare number on the right may be the value at one point, and a decimal may be rounded."""
    marks, example = finding.interpretation.marks, finding.evidence
    if is_zero(question.right):
        yield Doubt("it is not zero everywhere, so it is taken for an equation to solve")
    if all(isinstance(part, Number | Matrix) for side in (question.left, question.right) for part in descendants(side)):
        yield Doubt("both sides are plain numbers, so the formula is taken for a table")
    if not isinstance(example, Counterexample):
        return
    if "numeral" in marks and example.ratio is None and (example.inputs or example.sizes):
        yield Doubt("the left side is not constant, so the number is taken for its value at one point")
    digits = max(finding.interpretation.run.met.decimals, default=0)
    last_digit = 5 * 10.0**-digits * max(1.0, abs(example.left))
    if "numeral" in marks:  # a worked example carries the rounding of its earlier steps
        is_rounded = digits > 0 and abs(example.difference) <= max(last_digit, ROUNDING * abs(example.left))
    else:
        is_rounded = digits > 1 and abs(example.difference) <= last_digit
    if is_rounded:
        yield Doubt("the sides agree only up to rounding")
