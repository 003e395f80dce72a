"""Checking a document: read it, settle its layout, judge every step, and explain what was found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from derive.documents.model import Document
from derive.latex.macros import Macros
from derive.meaning.claims import Question
from derive.meaning.formulas import Passage, passages
from derive.meaning.problems import Clash, Doubt
from derive.meaning.reader import Reader
from derive.meaning.readings import Reading
from derive.verify.chains import Judged
from derive.verify.explain import Explainer
from derive.verify.findings import LIKELY_READINGS, holds_at_a_glance
from derive.verify.layouts import under_best_layout
from derive.verify.results import Result
from derive.verify.variants import Variants

MAX_CORRECTIONS = 50  # wrong steps of one document, for which a cause and a fix are searched


def check_document(document: Document, layout: str | None = None) -> list[Result]:
    macros = Macros()
    results: list[Result] = []
    wrong = 0
    for passage in passages(document, macros):
        reader = read_passage(passage)
        steps = _one_finding_a_definition(under_best_layout(reader.chains, layout))
        _require_errata(passage, steps)
        sound = {fact for step in steps if step.finding.is_confirmed for fact in step.finding.interpretation.run.used}
        explainer = Explainer(document, passage, macros, sound)
        variants = Variants(steps)
        for step in steps:
            wrong += step.finding.verdict == "wrong"
            is_searched = wrong <= MAX_CORRECTIONS
            result = explainer.result(step, with_correction=is_searched)
            results.append(variants.excused(step, result) if is_searched else result)
        if any(formula.keyword == "layer" for formula in passage.formulas):
            from derive.verify.ties import check_ties  # few documents need the library to be loaded

            results += check_ties(reader, steps)
    order = {span.source: place for place, span in reversed(list(enumerate(document.spans)))}
    return sorted(results, key=lambda result: (order[result.place.source], result.place.start))


def read_passage(passage: Passage) -> Reader:
    return Reader(passage, _restates)


def _restates(question: Question) -> bool:
    return holds_at_a_glance(question, Reading(), LIKELY_READINGS)


def _one_finding_a_definition(steps: list[Judged]) -> list[Judged]:
    """Shapes that clash within a definition are one slip, however many steps use it."""

    def unrepeated() -> Iterator[Judged]:
        seen: set[tuple[str, str]] = set()
        for step in steps:
            clash = step.finding.evidence
            if step.finding.verdict == "wrong" and isinstance(clash, Clash) and clash.definition:
                if (clash.definition, clash.message) in seen:
                    doubt = Doubt(f"it uses {clash.definition}, whose definition has shapes that do not fit")
                    step = replace(
                        step, finding=replace(step.finding, verdict="unchecked", code="carried", doubt=doubt)
                    )
                seen.add((clash.definition, clash.message))
            yield step

    return list(unrepeated())


def _require_errata(passage: Passage, steps: list[Judged]) -> None:
    used = [step.erratum for step in steps]
    for directive in passage.errata:
        if directive not in used:
            raise directive.error(f"`erratum` marks step {directive.word} of the next formula, which has no such step")
