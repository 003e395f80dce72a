"""The verdict on one question, which may speak of any layer, of the last ones, or of a whole sequence."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from derive.meaning.claims import Question
from derive.meaning.names import Step, step_of
from derive.meaning.problems import Doubt, NeedsSteps, Unclear
from derive.meaning.readings import Layout, Reading
from derive.verify.findings import LIKELY_READINGS, Finding, holds_at_a_glance, over_readings, unread

SEQUENCE_LENGTHS = (4, 3)  # at which claims about time steps are tested
MAX_RUNNING = 2  # letters for time steps that are free in one claim


def judge(question: Question, layout: Layout, strict: bool = False) -> Finding:
    """A `strict` question is one that the author has marked as a claim: nothing unsaid is supposed in its favour."""
    reading = Reading(layout, tuple(_assumed_steps(question).items()))
    try:
        return _judge(question, reading, strict)
    except Exception as error:  # a fault of ours costs this step alone
        problem = Unclear(f"a bug in derive stopped the check of this step: {error!r}")
        return replace(unread(question, reading, problem), code="bug")


def _judge(question: Question, reading: Reading, strict: bool) -> Finding:
    try:
        finding = over_readings(question, reading, strict)
    except NeedsSteps as need:
        return _over_sequences(question, reading, need.letters, strict)
    if finding.is_confirmed or strict:
        return finding
    return _at_last_layers(question, reading, finding) or finding


def _assumed_steps(question: Question) -> Mapping[str, Step]:
    """What a condition such as l + 1 = L beside the claim makes of the letter l."""
    steps: dict[str, Step] = {}
    for formula in question.beside:
        if formula.statement.relations == ("=",):
            one, other = map(step_of, formula.statement.sides)
            if one and other and one.is_general and question.scope.roles.habits.is_step_letter(one.letter):
                steps[one.letter] = other + -one.offset
    return steps


def _step_letters(finding: Finding) -> list[str]:
    return sorted(finding.interpretation.run.met.steps - {""})


def _at_last_layers(question: Question, reading: Reading, finding: Finding) -> Finding | None:
    """A relation between layers may be meant for one of them alone, as δ^{l+1} = δ^L is."""
    letters = _step_letters(finding)
    general = [letter for letter in letters if Step(letter).is_general]
    if not general or finding.code == "condition":
        return None
    last = next((letter for letter in letters if letter not in general), "L")
    has_last = len(general) == 1 and "L" in question.scope.roles.habits.step_names
    for distance in (1, 0, 2) if has_last and (finding.verdict == "wrong" or last in letters) else ():
        there = replace(reading, steps=((general[0], Step(last, -distance)),))
        if holds_at_a_glance(question, there, LIKELY_READINGS):
            relation = f"{Step(general[0], distance)} = {last}"
            doubt = Doubt(f"holds only where {relation}", f"assume {relation}")
            return replace(finding, verdict="unchecked", code="condition", doubt=doubt, evidence=None)
    if len(letters) > 1 and finding.verdict == "wrong":
        doubt = Doubt(f"the page does not say how the layers {' and '.join(letters)} are related")
        return replace(finding, verdict="unchecked", code="undefined", doubt=doubt)
    return None


def _over_sequences(question: Question, reading: Reading, letters: tuple[str, ...], strict: bool) -> Finding:
    """Test at every step of short sequences. That is no proof, and a failure only at their ends is no refutation."""
    for length in SEQUENCE_LENGTHS:
        findings = _at_each_step(question, reading, letters, length, strict)
        if not findings:
            return unread(question, reading, Unclear("its layers or time steps cannot be written out"))
        inner = [finding for steps, finding in findings.items() if all(1 < step < length for step in steps)]
        if inner and all(finding.verdict == "wrong" for finding in inner):
            return inner[0]
        for failed in (finding for finding in findings.values() if not finding.is_confirmed):
            at_ends = replace(failed, verdict="unchecked", code="condition", doubt=Doubt("holds at some steps only"))
            return at_ends if failed.verdict == "wrong" else failed
    return replace(next(reversed(findings.values())), verdict="tested", code="steps", evidence=None)


def _at_each_step(
    question: Question, reading: Reading, letters: tuple[str, ...], length: int, strict: bool
) -> dict[tuple[int, ...], Finding]:
    roles, sides = question.scope.roles, (question.left, question.right)
    mentioned = [mention.key.step for side in sides for mention in roles.mentions_in(side)]
    free = {step.letter for step in mentioned if step and step.letter} - roles.bound_in(*sides)
    letters = tuple(dict.fromkeys((*letters, *sorted(free))))
    running = [letter for letter in letters if Step(letter).is_general and letter not in roles.size_letters]
    lengths = {letter: Step("", length) for letter in letters if letter not in running}
    findings: dict[tuple[int, ...], Finding] = {}
    for values in product(range(1, length + 1), repeat=len(running)) if len(running) <= MAX_RUNNING else ():
        steps = {**lengths, **{letter: Step("", value) for letter, value in zip(running, values, strict=True)}}
        try:
            finding = over_readings(question, replace(reading, steps=tuple(steps.items())), strict)
        except NeedsSteps as need:
            is_new = not set(need.letters) <= set(letters)
            return _at_each_step(question, reading, (*letters, *need.letters), length, strict) if is_new else {}
        if "no such step" not in finding.interpretation.marks:
            findings[values] = finding
            if finding.verdict == "unchecked":
                break
    return findings
