"""The steps of one chain `a = b = c`. One slip gives one finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from derive.meaning.claims import Question
from derive.meaning.directives import Directive
from derive.meaning.formulas import Side
from derive.meaning.kinds import EQUALITIES
from derive.meaning.problems import Doubt
from derive.meaning.reader import Chain
from derive.meaning.readings import Layout
from derive.meaning.trees import has_derivative, is_zero
from derive.verify.findings import Finding
from derive.verify.judge import judge


@dataclass(frozen=True)
class Judged:
    chain: Chain
    number: int  # of the right-hand side among the chain's sides
    against: int  # the side that it was compared with
    finding: Finding
    erratum: Directive | None

    @property
    def side(self) -> Side:
        return self.chain.formula.sides[self.number]

    @property
    def question(self) -> Question:
        sides = self.chain.formula.statement.sides
        return self.chain.question(sides[self.against], sides[self.number])


def steps_of(chain: Chain) -> range:
    return range(chain.steps.head + 1, chain.steps.stop)


def errata_in(chains: list[Chain]) -> dict[tuple[int, int], Directive]:
    """The steps that `erratum K` marks, by the position of their formula and their number in it."""
    counts: Counter[object] = Counter()
    marked = {}
    for chain in chains:
        for number in steps_of(chain):
            side = chain.formula.sides[number]
            counts[side.span] += 1
            for mark in side.marks:
                if mark.keyword == "erratum" and int(mark.word) == counts[side.span]:
                    marked[chain.formula.position, number] = mark
    return marked


def judge_chain(chain: Chain, layout: Layout, errata: dict[tuple[int, int], Directive]) -> Iterator[Judged]:
    statement = chain.formula.statement
    head = chain.steps.head
    previous: Judged | None = None
    for number in steps_of(chain):
        if any(mark.keyword == "skip" for mark in chain.formula.sides[number].marks):
            continue
        relation = statement.relations[number - 1]
        if relation not in EQUALITIES:
            if relation == "approx" and has_derivative(statement.sides[head]):
                finding = judge(chain.question(statement.sides[head], statement.sides[number]), layout)
                yield Judged(chain, number, head, _softened(finding, "approximation", "it is an approximation"), None)
            head, previous = number, None
            continue
        erratum = errata.get((chain.formula.position, number))
        previous = _judge_step(chain, number, head, previous, layout, erratum)
        yield previous


def _judge_step(
    chain: Chain, number: int, head: int, previous: Judged | None, layout: Layout, erratum: Directive | None
) -> Judged:
    """A step passes if it equals the head of its chain. Failing that, the side before it tells where the slip is."""
    sides = chain.formula.statement.sides
    strict = erratum is not None or chain.formula.is_marked("check")

    def against(other: int) -> Judged:
        finding = judge(chain.question(sides[other], sides[number]), layout, strict)
        return Judged(chain, number, other, finding if strict else _excused(chain, other, number, finding), erratum)

    step = against(head)
    if step.finding.is_confirmed or number - 1 == head or previous is None:
        return step
    local = against(number - 1)
    if not local.finding.is_confirmed:
        is_excused = "condition" in (step.finding.code, local.finding.code)
        if (
            step.finding.verdict == "wrong"
            and previous.finding.verdict == "unchecked"
            and not (previous.finding.code == "unreadable" and has_derivative(sides[head]))
            and local.finding.verdict != "wrong"
        ):
            return replace(step, finding=_softened(step.finding, "follows", "the step before it could not be checked"))
        if is_excused:
            return step if step.finding.code == "condition" else local
        return local if step.finding.verdict != "wrong" and local.finding.verdict == "wrong" else step
    if previous.finding.verdict == "wrong" or previous.finding.code == "carried":
        slip = previous.finding.doubt if previous.finding.code == "carried" else None
        line, _ = previous.side.place.source.position(previous.side.place.start)
        doubt = slip or Doubt(f"it follows from the step before, but carries on the slip of line {line}")
        return replace(local, finding=replace(local.finding, verdict="unchecked", code="carried", doubt=doubt))
    if step.finding.verdict == "wrong":
        return replace(step, finding=_softened(step.finding, "follows", "it follows from a step that is unchecked"))
    return local


def _excused(chain: Chain, other: int, number: int, finding: Finding) -> Finding:
    sides = chain.formula.statement.sides[: chain.steps.stop]
    if (
        is_zero(sides[0])
        or (is_zero(sides[-1]) and len(sides) > 2)
        or (chain.steps.opening == "equation" and other == 0)
    ):
        return _softened(finding, "equation", "it is not true for all values, so it is taken for an equation to solve")
    if any(side.is_loose for side in chain.formula.sides[other + 1 : number + 1]):
        return _softened(finding, "undefined", "it is not certain which formula this one continues")
    return finding


def _softened(finding: Finding, code: str, reason: str) -> Finding:
    if not finding.is_refuted:
        return finding
    return replace(finding, verdict="unchecked", code=code, doubt=Doubt(reason))
