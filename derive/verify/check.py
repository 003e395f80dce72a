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
from derive.meaning.readings import LAYOUTS, Layout, Reading
from derive.verify.chains import Judged, errata_in, judge_chain
from derive.verify.explain import Explainer
from derive.verify.judge import holds_at_a_glance
from derive.verify.results import Result

NAMED_LAYOUTS = {
    None: LAYOUTS,
    "numerator": tuple(layout for layout in LAYOUTS if layout.gradients != "same shape"),
    "denominator": (Layout(jacobians="denominator"),),
}


def check_document(document: Document, layout: str | None = None) -> list[Result]:
    macros = Macros()
    results: list[Result] = []
    for passage in passages(document, macros):
        reader = read_passage(passage)
        steps = _one_finding_a_definition(_under_best_layout(reader, NAMED_LAYOUTS[layout]))
        _require_errata(passage, steps)
        explainer = Explainer(document, passage, macros)
        results += map(explainer.result, steps)
        if any(formula.keyword == "layer" for formula in passage.formulas):
            from derive.verify.ties import check_ties  # few documents need the library to be loaded

            results += check_ties(reader, steps)
    order = {span.source: place for place, span in reversed(list(enumerate(document.spans)))}
    return sorted(results, key=lambda result: (order[result.place.source], result.place.start))


def read_passage(passage: Passage) -> Reader:
    return Reader(passage, _restates)


def _restates(question: Question) -> bool:
    return holds_at_a_glance(question, Reading())


def _under_best_layout(reader: Reader, layouts: tuple[Layout, ...]) -> list[Judged]:
    """The layout under which most steps hold is the document's. Choosing for each step would forgive real transposes."""
    errata = errata_in(reader.chains)
    first = [list(judge_chain(chain, layouts[0], errata)) for chain in reader.chains]
    sensitive = [any("layout" in step.finding.interpretation.marks for step in steps) for steps in first]
    trials = [[step for steps in first for step in steps]]
    failing = [
        any(step.finding.is_refuted and not step.erratum and _has_arrays(step) for step in steps) and is_sensitive
        for steps, is_sensitive in zip(first, sensitive, strict=True)
    ]
    if not any(failing):
        return trials[0]
    for layout in layouts[1:]:
        chains = zip(reader.chains, first, sensitive, strict=True)
        again = (list(judge_chain(chain, layout, errata)) if redo else steps for chain, steps, redo in chains)
        trials.append([step for steps in again for step in steps])
    scores = [sum(step.finding.is_confirmed for step in trial) for trial in trials]
    best, *tied = (trial for trial, score in zip(trials, scores, strict=True) if score == max(scores))
    return [_unless_tied(step, [trial[place] for trial in tied]) for place, step in enumerate(best)]


def _has_arrays(step: Judged) -> bool:
    return "layout" in step.finding.interpretation.marks


def _unless_tied(step: Judged, rivals: list[Judged]) -> Judged:
    if step.finding.verdict != "wrong" or not any(rival.finding.is_confirmed for rival in rivals):
        return step
    doubt = Doubt("it holds in one layout of derivatives, and as many other steps hold only in another")
    return replace(step, finding=replace(step.finding, verdict="unchecked", code="layout", doubt=doubt))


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
