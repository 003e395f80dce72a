"""One step of a document, under one reading, as a claim in index notation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import count

from derive.ir.build import ZERO
from derive.ir.nodes import Expr, Index
from derive.ir.statements import Claim
from derive.latex.syntax import Node
from derive.meaning import arrays, conditions, doubts
from derive.meaning.context import LAYOUT_MARKS, Frame, Guesses, Mark, Pass, Value, in_passes
from derive.meaning.formulas import Formula
from derive.meaning.lowering import lower
from derive.meaning.problems import Clash, Doubt, Problem, Unclear
from derive.meaning.readings import Option, Reading
from derive.meaning.scope import FinalScope, Scope
from derive.meaning.sizes import Turn
from derive.meaning.staleness import is_self_contained
from derive.meaning.trees import is_numeral, is_zero


@dataclass(frozen=True)
class Question:
    """Is the right side equal to the left one?"""

    left: Node
    right: Node
    scope: Scope
    beside: tuple[Formula, ...] = ()  # conditions that stand beside it or just before it
    earlier: tuple[Formula, ...] = ()  # conditions further up in its section, which may still be meant


@dataclass(frozen=True)
class Interpretation:
    run: Pass  # the last one
    outcome: Claim | Problem
    axes: tuple[Index, ...] = ()  # the indices that stand for the rows and columns of a claim about arrays
    letters: Mapping[str, Index] | None = None  # the claim's free indices, by the letters that the author gave them

    @property
    def reading(self) -> Reading:
        return self.run.reading

    @property
    def marks(self) -> set[Mark]:
        return self.run.marks

    @property
    def notes(self) -> list[str]:
        """The choices that were made, in words."""
        return [note for note in self.run.notes if note]

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        if isinstance(self.outcome, Claim):
            return *self.run.doubts, *doubts.about_claim(self.run, self.outcome)
        return *self.run.doubts, *(doubts.about_clash(self.run) if isinstance(self.outcome, Clash) else ())

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """The other choices that could have been made."""
        if isinstance(self.outcome, Claim):
            conditions.supposed(self.run, self.outcome, self.letters or {})
        return tuple(option for group in self.run.options.values() for option in group)


@dataclass(frozen=True)
class _Side:
    value: Value
    letters: Mapping[str, Index]
    serial: int  # the first that no index has yet


def interpret(question: Question, reading: Reading) -> Interpretation:
    numeral = is_numeral(question.right)
    start = partial(start_pass, question.scope, reading, marks={"numeral"} if numeral else set())
    # The steps of a chain, and the candidate corrections of a step, all share their left side.
    prepare = _left_side if isinstance(question.scope, FinalScope) else _left_side.__wrapped__
    before, left = prepare(question.left, question.scope, reading, numeral)

    def resumed(guesses: Guesses) -> Pass:
        is_valid = isinstance(left, _Side) and guesses.bears_out(before.guesses)
        return before.fork(guesses) if is_valid else start(guesses)

    def read(run: Pass) -> Interpretation:
        is_resumed = run.nodes > 0
        known = left if isinstance(left, _Side) and is_resumed else _read_left(question.left, run)
        return _read_right(question, known, run)

    run, outcome = in_passes(resumed, read, before.guesses.copy())
    return Interpretation(run, outcome) if isinstance(outcome, Problem) else outcome


def start_pass(scope: Scope, reading: Reading, guesses: Guesses, marks: set[Mark] | None = None) -> Pass:
    run = Pass(scope, reading, guesses, lower)
    run.marks.update(marks or ())
    return run


@lru_cache(maxsize=256)
def _left_side(left: Node, scope: Scope, reading: Reading, numeral: bool) -> tuple[Pass, _Side | Problem]:
    def read(run: Pass) -> _Side:
        side = _read_left(left, run)
        run.settle_sizes(up_to=Turn.CLAIMED_WINDOW)
        return side

    return in_passes(partial(start_pass, scope, reading, marks={"numeral"} if numeral else set()), read)


def _read_left(left: Node, run: Pass) -> _Side:
    cx = replace(run.frame("claim"), side="left")
    if is_self_contained(run.scope, left):
        run.marks.add("self-contained")
    return _Side(cx.value(left), cx.free, next(cx.serials))


def _read_right(question: Question, left: _Side, run: Pass) -> Interpretation:
    cx = replace(run.frame("claim"), side="right", free=dict(left.letters), serials=count(left.serial))
    run.side = "right"
    right = cx.value(question.right)
    _check_range_of_steps(run)
    claim = Claim(left.value.body, _matched(cx, left, right))
    stated = conditions.stated(cx, claim, question.beside, question.earlier)
    run.settle_sizes()
    if run.met.unlinked:
        _note_unlinked(run, question)
    claim = replace(claim, conditions=tuple(dict.fromkeys([*run.conditions, *stated])))
    if run.reading.excuse:
        claim = replace(claim, conditions=(*claim.conditions, *conditions.supposed(run, claim, cx.free)))
    return Interpretation(run, claim, left.value.indices, cx.free)


def _check_range_of_steps(run: Pass) -> None:
    if not run.reading.steps:
        return
    lengths = [step.offset for letter, step in run.reading.steps if letter.isupper() and not step.letter]
    low, high = run.guesses.get("window", "", (0, 0))
    if low < 0 or high > max(lengths, default=high):
        run.marks.add("no such step")
        raise Unclear("it speaks of a step that does not exist")


def _matched(cx: Frame, side: _Side, right: Value) -> Expr:
    """The entry of the right side that stands against the entry of the left one."""
    marks, left = cx.run.marks, side.value
    if not right.axes and (right.body is ZERO or not left.axes):
        return right.body
    for one, other in ((left, right), (right, left)):
        if not one.picked:
            arrays.guess_axes(cx, one, other.axes)
    if (body := arrays.aligned(cx, right, left.axes)) is not None:
        return body
    is_loose = "vector as row" in marks or ("guessed shape" in marks and not marks & LAYOUT_MARKS)
    are_vectors = len(left.indices) == len(right.indices) == 1
    if is_loose and are_vectors and (body := arrays.aligned(cx, arrays.transposed(right), left.axes)) is not None:
        return body
    if bool(left.axes) != bool(right.axes) and (cx.free.keys() - side.letters.keys() if left.axes else side.letters):
        raise Unclear("an array is set equal to one of its entries")
    if "numeral" in marks:
        raise Unclear("an array is set equal to a number")
    raise arrays.clash(cx, "the left side has shape {}, but the right side {}", left, right)


def _note_unlinked(run: Pass, question: Question) -> None:
    """A derivative that is zero only because the page never links the two names confirms nothing."""
    reason = f"the page does not say how the left side depends on {min(run.met.unlinked)}"
    if not is_zero(question.right) and "varies" not in run.marks:
        raise Unclear(reason, "let … = …")
    run.doubt(reason)
