"""From a judged step to a result that a person can act on: what was read, the numbers, the cause and a fix."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from derive.calculus.prove import Proof
from derive.documents.model import Document
from derive.ir.names import plain_name
from derive.ir.statements import Claim
from derive.ir.text import equality
from derive.ir.walk import graph, tensors_in
from derive.latex.macros import Macros
from derive.latex.printer import to_latex
from derive.latex.syntax import Node
from derive.meaning.claims import Question, interpret
from derive.meaning.context import LAYOUT_MARKS
from derive.meaning.formulas import Passage, Side
from derive.meaning.problems import Clash
from derive.meaning.readings import LAYOUTS, Reading
from derive.meaning.scope import Definition
from derive.meaning.trees import Irregular, has_derivative
from derive.numeric.outcomes import Counterexample
from derive.verify.chains import Judged
from derive.verify.corrections import Confirmation, WrongStep, correct
from derive.verify.decision import needed_conditions
from derive.verify.findings import Finding, holds_at_a_glance, judge_under
from derive.verify.judge import judge
from derive.verify.results import Result

MAX_HELPERS = 2  # definitions that are searched for the slip behind one wrong step
MAX_SHOWN_ENTRIES = 64  # of one input in a counterexample


@dataclass(frozen=True)
class Explainer:
    document: Document
    passage: Passage
    macros: Macros
    sound: Collection[Definition]  # those that some confirmed step relies on

    def result(self, step: Judged, with_correction: bool) -> Result:
        finding, sides = step.finding, step.chain.formula.sides
        proof = finding.evidence if isinstance(finding.evidence, Proof) and finding.is_confirmed else None
        directive = finding.doubt.directive if finding.doubt else ""
        result = Result(
            place=step.side.place,
            verdict=finding.verdict,
            code=finding.code,
            message=_message(step),
            latex=f"{to_latex(sides[step.against].written)} = {to_latex(step.side.written)}",
            reading=_reading(finding),
            conditions=tuple(dict.fromkeys(c.text for c in needed_conditions(proof) if c.text)) if proof else (),
            directive=self.document.comment.format(directive) if directive else "",
            expected=step.erratum is not None,
        )
        if finding.verdict != "wrong":
            return result
        result = replace(result, counterexample=counterexample_of(finding))
        return self._with_correction(step, result) if with_correction else result

    def _with_correction(self, step: Judged, result: Result) -> Result:
        finding = step.finding
        if finding.doubt:
            return replace(result, cause=f"a missing condition: it {finding.doubt.reason}")
        ratio = finding.evidence.ratio if isinstance(finding.evidence, Counterexample) else None
        breaks = right.breaks if isinstance(right := step.question.right, Irregular) else ()
        wrong = replace(self._as_wrong(step, step.side), ratio=ratio, breaks=breaks)
        wrong = replace(wrong, may_apply=not result.expected, is_known=result.expected)
        cause, fix = correct(wrong, partial(self._trial, step), partial(_derived, step))
        if not result.expected and (elsewhere := self._slip_in_helper(step)):
            cause = f"{cause}; or {elsewhere}" if cause else elsewhere
            fix = fix and replace(fix, safe=False)
        return replace(result, cause=cause, fix=fix)

    def _as_wrong(self, step: Judged, side: Side) -> WrongStep:
        return WrongStep(
            side.span,
            side.written,
            self.macros,
            left=step.chain.formula.sides[step.against].written,
            symbols=[tensor.name for tensor in reversed(step.finding.interpretation.run.keys)],
            sizes=[name.stem for name in step.chain.scope.roles.sizes_in_order if not name.sub and not name.sup],
        )

    def _trial(self, step: Judged, side: Node) -> Confirmation | None:
        question = replace(step.question, right=self.passage.spelling.joined(side))
        reading = step.finding.interpretation.reading
        if not _holds_under(question, reading):
            return None
        verdict = judge(question, reading.layout).verdict
        return verdict if verdict in ("proved", "tested") else None

    def _slip_in_helper(self, step: Judged) -> str:
        """The slip may lie in the definition of a name, such as δ, that only the right side uses."""
        helpers = [fact for fact in step.finding.interpretation.run.met.helpers if fact not in self.sound]
        for helper in sorted(helpers, key=lambda fact: -fact.position)[:MAX_HELPERS]:
            formula = self.passage.formulas[helper.position]
            if has_derivative(helper.body) or formula.statement.sides[1] is not helper.body:
                continue
            wrong = replace(self._as_wrong(step, formula.sides[1]), may_apply=False)
            cause, fix = correct(wrong, partial(self._helper_trial, step, helper), lambda: None)
            if fix:
                line, _ = fix.place.source.position(fix.place.start)
                name, latex = step.finding.interpretation.run.latex(helper.key), " ".join(fix.latex.split())
                return f"{cause} on line {line}: it holds with {name} = {latex}"
        return ""

    def _helper_trial(self, step: Judged, helper: Definition, side: Node) -> Confirmation | None:
        amended = (helper, self.passage.spelling.joined(side))
        reading = replace(step.finding.interpretation.reading, amended=amended)
        return "tested" if _holds_under(step.question, reading) else None


def _holds_under(question: Question, reading: Reading) -> bool:
    """Most edits fail at a glance, which is far cheaper than a verdict."""
    return holds_at_a_glance(question, reading) and judge_under(question, reading).is_confirmed


def _derived(step: Judged) -> str | None:
    """The left side worked out, in the page's own names."""
    from derive.show import formula  # it needs SymPy, and most wrong steps have a small fix

    question = step.question
    interpretation = interpret(replace(question, right=question.left), step.finding.interpretation.reading)
    claim = interpretation.outcome
    if not isinstance(claim, Claim):
        return None
    first_index = min(question.scope.roles.first_indices, default=0)
    axes = interpretation.axes
    return formula(claim.left, axes or claim.left.free, bool(axes), first_index, claim.conditions)


def _message(step: Judged) -> str:
    finding = step.finding
    if finding.is_confirmed:
        if step.erratum:
            return "this step is marked as an erratum, but it holds"
        return {"proof": "holds for all sizes", "steps": "holds at every step of a short sequence"}.get(
            finding.code, "the sides agree at every point that was tried"
        )
    if finding.verdict == "unchecked":
        return finding.doubt.reason if finding.doubt else ""
    if isinstance(clash := finding.evidence, Clash):
        return (
            f"in the definition of {plain_name(clash.definition)}: {clash.message}"
            if clash.definition
            else clash.message
        )
    claim = finding.interpretation.outcome
    if finding.code == "index" and isinstance(claim, Claim):
        stray = [
            index.name for index in claim.right.free if index not in (*claim.left.free, *finding.interpretation.axes)
        ]
        return f"the index {plain_name(stray[0])} is free on the right side, but the left side does not have it"
    return "the two sides are not equal"


def _reading(finding: Finding) -> tuple[str, ...]:
    interpretation = finding.interpretation
    claim, reading = interpretation.outcome, interpretation.reading
    lines = [equality(claim.left, claim.right)] if isinstance(claim, Claim) else []
    lines += [f"{plain_name(letter)} = {step}" for letter, step in reading.steps]
    if interpretation.marks & LAYOUT_MARKS and reading.layout != LAYOUTS[0]:
        layout = reading.layout
        lines.append(f"gradients are laid out as: {layout.gradients}; Jacobians in {layout.jacobians} layout")
    return (*lines, *interpretation.notes)


def counterexample_of(finding: Finding) -> dict[str, object]:
    example, claim = finding.evidence, finding.interpretation.outcome
    if isinstance(example, Clash):
        return {"left_shape": example.left_shape, "right_shape": example.right_shape}
    assert isinstance(example, Counterexample)
    assert isinstance(claim, Claim)
    first = min(finding.interpretation.run.roles.first_indices, default=1)
    used = graph(tensors_in(claim.left, claim.right))
    inputs = {tensor: values for tensor, values in example.inputs.items() if tensor in used}
    return {
        "sizes": {plain_name(size.name): value for size, value in example.sizes.items()},
        "indices": {plain_name(index.name): value + first for index, value in example.indices.items()},
        "inputs": {
            plain_name(t.name): values.tolist() for t, values in inputs.items() if values.size <= MAX_SHOWN_ENTRIES
        },
        "left": example.left,
        "right": example.right,
    }
