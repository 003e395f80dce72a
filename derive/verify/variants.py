"""A page that gives one left side two different formulas may be describing two situations in words.

One may be for a single example, one path, one case or another activation. Such a step is not accused, unless it looks
like a miscopy of the other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from derive.ir.statements import Claim
from derive.latex.printer import to_latex
from derive.latex.syntax import Node, Terms
from derive.meaning.doubts import has_cases
from derive.meaning.trees import has_derivative
from derive.verify.chains import Judged
from derive.verify.results import Result

NEAR = 8  # formulas between the cases of one derivative
ALIKE = 0.7  # the share of their text that a formula and its miscopy have in common


class Variants:
    def __init__(self, steps: Iterable[Judged]):
        self._by_left: dict[Node, list[Judged]] = defaultdict(list)
        for step in steps:
            self._by_left[step.question.left].append(step)

    def excused(self, step: Judged, result: Result) -> Result:
        is_marked = step.erratum or step.chain.formula.is_marked("check")
        reason = "" if result.verdict != "wrong" or is_marked else self._reason(step, result)
        if not reason:
            return result
        return replace(
            result, verdict="unchecked", code="variant", message=reason, counterexample={}, cause="", fix=None
        )

    def _reason(self, step: Judged, result: Result) -> str:
        claim, question = step.finding.interpretation.outcome, step.question
        others = [other for other in self._by_left[question.left] if _is_rival(step, other)]
        is_introduced = any(map(str.isalpha, step.chain.formula.span.before))
        if not others or not is_introduced or not isinstance(claim, Claim):
            return ""
        confirmed = [other.question.right for other in others if other.finding.is_confirmed]
        if _is_one_term(step, confirmed):
            return "it is one path's share of a gradient that the page gives in full elsewhere"
        if any(_is_alike(question.right, other) for other in confirmed):
            return ""
        is_near = any(abs(other.chain.formula.position - step.chain.formula.position) <= NEAR for other in others)
        if is_near and has_cases(step.finding.interpretation.run, claim):
            return "it may be one of several cases that are told apart in words"
        has_small_fix = result.cause and step.finding.code != "index"
        if not has_small_fix and not all(map(has_derivative, confirmed)):
            return "the page has another formula for this, which holds, so this one may be for another situation"
        return ""


def _is_rival(step: Judged, other: Judged) -> bool:
    """Whether the other step is in another chain, and says something else about the same definitions."""
    used, other_used = (each.finding.interpretation.run.used.keys() for each in (step, other))
    conditions, other_conditions = ({formula.text for formula in each.chain.beside} for each in (step, other))
    is_same_subject = (used <= other_used or other_used <= used) and conditions == other_conditions
    return other.chain is not step.chain and other.question.right != step.question.right and is_same_subject


def _is_alike(one: Node, other: Node) -> bool:
    return SequenceMatcher(None, to_latex(one).split(), to_latex(other).split(), autojunk=False).ratio() > ALIKE


def _is_one_term(step: Judged, formulas: Sequence[Node]) -> bool:
    sides = step.chain.formula.statement.sides
    return any(term in sides for formula in formulas for term in _terms(formula))


def _terms(formula: Node) -> Sequence[Node]:
    return formula.terms if isinstance(formula, Terms) and len(formula.terms) > 1 else ()
