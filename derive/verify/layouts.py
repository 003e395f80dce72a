"""The layout of derivatives is settled once a document. Choosing it for each step would forgive real transposes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.meaning.context import LAYOUT_MARKS, Mark
from derive.meaning.problems import Doubt
from derive.meaning.reader import Chain
from derive.meaning.readings import LAYOUTS, Layout
from derive.verify.chains import Judged, errata_in, judge_chain

NAMED_LAYOUTS = {
    None: LAYOUTS,
    "numerator": tuple(layout for layout in LAYOUTS if layout.gradients != "same shape"),
    "denominator": (Layout(jacobians="denominator"),),
}


def under_best_layout(chains: list[Chain], name: str | None) -> list[Judged]:
    """Every step, judged in the layout under which most of them hold."""
    usual, *others = NAMED_LAYOUTS[name]
    errata = errata_in(chains)
    first = {chain: list(judge_chain(chain, usual, errata)) for chain in chains}
    trials = {usual: first}
    for layout in others:
        affected = [chain for chain in chains if _marks(first[chain]) & _differences(usual, layout)]
        failing = [chain for chain in affected if any(s.finding.is_refuted and not s.erratum for s in first[chain])]
        again = {chain: list(judge_chain(chain, layout, errata)) for chain in failing}
        if any(_confirmed(steps) > _confirmed(first[chain]) for chain, steps in again.items()):
            again |= {chain: list(judge_chain(chain, layout, errata)) for chain in affected if chain not in again}
            trials[layout] = first | again
    judged = {layout: [step for steps in trial.values() for step in steps] for layout, trial in trials.items()}
    # Transposed gradients of matrices are rare, and a lost transpose is not: one step cannot decide between them.
    scores = [_confirmed(steps) - (not name and layout.gradients == "transposed") for layout, steps in judged.items()]
    best, *tied = (steps for steps, score in zip(judged.values(), scores, strict=True) if score == max(scores))
    return [_unless_tied(*rivals) for rivals in zip(best, *tied, strict=True)]


def _marks(steps: Sequence[Judged]) -> set[Mark]:
    return {mark for step in steps for mark in step.finding.interpretation.marks & LAYOUT_MARKS}


def _differences(one: Layout, other: Layout) -> set[Mark]:
    differs: dict[Mark, bool] = {
        "gradient layout": one.gradients != other.gradients,
        "jacobian layout": one.jacobians != other.jacobians,
    }
    return {mark for mark in differs if differs[mark]}


def _confirmed(steps: Sequence[Judged]) -> int:
    return sum(step.finding.is_confirmed for step in steps)


def _unless_tied(step: Judged, *rivals: Judged) -> Judged:
    if step.finding.verdict != "wrong" or not any(rival.finding.is_confirmed for rival in rivals):
        return step
    doubt = Doubt("it holds in one layout of derivatives, and as many other steps hold only in another")
    return replace(step, finding=replace(step.finding, verdict="unchecked", code="layout", doubt=doubt))
