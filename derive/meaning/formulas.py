"""From spans to formulas: parsed, with chains that go on in a later span joined up, and directives attached."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from derive.documents.model import Document, Place, Span
from derive.latex.macros import Macros
from derive.latex.parser import parse
from derive.latex.printer import to_latex
from derive.latex.syntax import Node, Statement, Terms, Unreadable
from derive.meaning.directives import FOR_NEXT_FORMULA, Directive, read_directive
from derive.meaning.spelling import Spelling
from derive.meaning.trees import has_derivative

MAX_SKIPPED = 6  # inline formulas that may stand in the prose between a chain and its continuation


@dataclass(frozen=True)
class Side:
    """One side of a relation, as it is written."""

    written: Node
    span: Span
    marks: tuple[Directive, ...] = ()  # the directives that stand before its span
    is_loose: bool = False  # other formulas stand between it and the side that it continues

    @property
    def place(self) -> Place:
        return self.span.place(self.written.start, min(self.written.end, len(self.span.text)))


@dataclass(eq=False)
class Formula:
    statement: Statement  # as `derive.meaning.spelling` joins it
    sides: list[Side]
    span: Span
    directive: Directive | None = None  # the one that it is the body of
    position: int = 0
    last_position: int = 0  # of the last formula that stands before its end

    @property
    def text(self) -> str:
        return to_latex(replace(self.statement, sides=tuple(side.written for side in self.sides), continues=""))

    @property
    def keyword(self) -> str:
        return self.directive.keyword if self.directive else ""

    def is_marked(self, keyword: str) -> bool:
        return any(mark.keyword == keyword for side in self.sides for mark in side.marks)


@dataclass
class Passage:
    """The part of a document from its start or a `reset` to the next."""

    formulas: list[Formula] = field(default_factory=list)
    errata: list[Directive] = field(default_factory=list)
    spelling: Spelling = field(default_factory=lambda: Spelling.of(()))


def passages(document: Document, macros: Macros) -> Iterator[Passage]:
    passage = Passage()
    marks: list[Directive] = []
    for span in document.spans:
        if span.kind == "macros":
            macros.learn(span.text)
        elif span.kind != "directive":
            statements = parse(span.text, macros)
            # A name in the sentence before a formula is not "the next formula".
            is_formula = span.kind == "display" or any(each.relations or each.continues for each in statements)
            _add(passage, statements, span, tuple(marks) if is_formula else (), None)
            marks = [] if is_formula and statements else marks
        elif (directive := read_directive(span)).keyword == "reset":
            yield _spelled(passage)
            passage = Passage()
        elif directive.keyword in FOR_NEXT_FORMULA:
            marks.append(directive)
            passage.errata += [directive] if directive.keyword == "erratum" else []
        else:
            _add(passage, _body(directive, macros), span, (), directive)
    yield _spelled(passage)


def _body(directive: Directive, macros: Macros) -> tuple[Statement, ...]:
    statements = parse(directive.latex, macros)
    for side in (side for statement in statements for side in statement.sides):
        if isinstance(side, Unreadable):
            raise directive.error(f"cannot read the `{directive.keyword}` directive: {side.reason}")
    return statements


def _add(
    passage: Passage, statements: tuple[Statement, ...], span: Span, marks: tuple[Directive, ...], of: Directive | None
) -> None:
    formulas = passage.formulas
    for statement in statements:
        sides = [Side(node, span, marks) for node in statement.sides]
        if not statement.continues:
            formulas.append(Formula(statement, sides, span, of, len(formulas), len(formulas)))
            continue
        chain, is_loose = _continued(formulas, span)
        if chain is None:
            start = Unreadable("the start of this chain is not a formula", start=statement.start, end=statement.start)
            chain = Formula(Statement((start,), ()), [Side(start, span)], span, of, len(formulas))
            formulas.append(chain)
        chain.last_position = len(formulas) - 1
        _extend(chain, statement, [replace(side, is_loose=is_loose) for side in sides])


def _continued(formulas: list[Formula], span: Span) -> tuple[Formula | None, bool]:
    """The chain that a span goes on with, and whether that is in doubt."""
    recent = [formula for formula in reversed(formulas[-MAX_SKIPPED:]) if not formula.directive]
    for skipped, formula in enumerate(recent):
        last = formula.sides[-1].span
        if last.section != span.section:
            break
        statement = formula.statement
        is_chain = has_derivative(statement.sides[0]) or (statement.relations and last.kind == span.kind)
        if is_chain or last.kind == "display":
            return formula, skipped > 0 and not (span.kind == last.kind == "display")
    return None, False


def _extend(chain: Formula, statement: Statement, sides: list[Side]) -> None:
    relations = chain.statement.relations
    if statement.continues == "+":
        last, more = chain.sides[-1], sides.pop(0).written
        chain.sides[-1] = replace(last, written=_longer(last.written, more))
    elif isinstance(chain.sides[-1].written, Unreadable) and not chain.sides[-1].place.text.strip(" =") and relations:
        chain.sides.pop()  # the relation is written at the end of one span and again at the start of the next
    else:
        relations += (statement.continues,)
    chain.sides += sides
    nodes = tuple(side.written for side in chain.sides)
    chain.statement = replace(chain.statement, sides=nodes, relations=relations + statement.relations)


def _longer(start: Node, more: Node) -> Node:
    if isinstance(more, Unreadable) or isinstance(start, Unreadable):
        return Unreadable("the formula is split across spans", has_derivative(start), start=start.start, end=start.end)
    one, other = (node if isinstance(node, Terms) else Terms((1,), (node,)) for node in (start, more))
    return Terms(one.signs + other.signs, one.terms + other.terms, start=start.start, end=start.end)


def _spelled(passage: Passage) -> Passage:
    passage.spelling = Spelling.of([each.statement for each in passage.formulas if each.keyword != "layer"])
    for formula in passage.formulas:
        sides = tuple(map(passage.spelling.joined, formula.statement.sides))
        formula.statement = replace(formula.statement, sides=sides)
    return passage
