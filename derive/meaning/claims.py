"""One step of a document, under one reading, as a claim in index notation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from derive.ir.build import ZERO
from derive.ir.nodes import Expr, Index, Size, Unknown
from derive.ir.statements import Claim
from derive.ir.walk import graph, subexpressions, tensors_in
from derive.ir import nodes as ir
from derive.latex.syntax import Node
from derive.meaning import arrays, conditions
from derive.meaning.context import Frame, Guesses, Pass, Value, in_passes
from derive.meaning.formulas import Formula
from derive.meaning.lowering import lower
from derive.meaning.problems import Clash, Doubt, Unclear
from derive.meaning.readings import Option, Reading
from derive.meaning.scope import Scope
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
    reading: Reading
    outcome: Claim | Exception  # a `Clash` or an `Unclear`
    doubts: tuple[Doubt, ...]
    notes: tuple[str, ...]
    options: tuple[Option, ...]  # the other choices that could have been made
    marks: frozenset[str]
    axes: tuple[Index, ...] = ()  # the indices that stand for the rows and columns of a claim about arrays
    names: tuple[str, ...] = ()  # of the tensors that were met
    first_index: int = 1


def interpret(question: Question, reading: Reading) -> Interpretation:
    axes: list[Index] = []
    run, outcome = in_passes(partial(start_pass, question.scope, reading), partial(_claim, question, axes))
    if isinstance(outcome, Clash):
        run.doubts += _doubts_about_clash(run)
    options = tuple(option for group in run.options.values() for option in group)
    notes = tuple(note for note in run.notes if note)
    names = tuple(tensor.name for tensor in run.keys)
    return Interpretation(
        reading,
        outcome,
        tuple(run.doubts),
        notes,
        options,
        frozenset(run.marks),
        tuple(axes),
        names,
        min(run.roles.first_indices, default=1),
    )


def start_pass(scope: Scope, reading: Reading, guesses: Guesses) -> Pass:
    return Pass(scope, reading, guesses, lower)


def _claim(question: Question, axes: list[Index], run: Pass) -> Claim:
    if is_numeral(question.right):
        run.marks.add("numeral")
    cx = run.frame("claim")
    left = replace(cx, side="left").value(question.left)
    own_letters = set(cx.free)
    right = replace(cx, side="right").value(question.right)
    _check_range_of_steps(run)
    right_body = _matched(cx, left, right, own_letters)
    axes[:] = left.indices
    claim = Claim(left.body, right_body)
    stated = conditions.stated(cx, claim, question.beside, question.earlier)
    run.settle_sizes()
    if any(mark.startswith("constant ") for mark in run.marks) and "varies" not in run.marks:
        _note_constant(run, question)
    run.doubts += _doubts_about_names(run, claim, stated)
    return replace(
        claim, conditions=tuple(dict.fromkeys([*run.conditions, *stated, *conditions.supposed(cx, claim, stated)]))
    )


def _check_range_of_steps(run: Pass) -> None:
    last = max(
        (step.offset for letter, step in run.reading.steps.items() if letter.isupper() and not step.letter),
        default=None,
    )
    low, high = run.guesses.get("window", "", (0, 0))
    if run.reading.steps and (low < 0 or (last is not None and high > last)):
        run.marks.add("no such step")
        raise Unclear("it speaks of a step that does not exist")


def _matched(cx: Frame, left: Value, right: Value, own_letters: set[str]) -> Expr:
    """The entry of the right side that stands against the entry of the left one."""
    run = cx.run
    if not right.axes and (right.body is ZERO or not left.axes):
        return right.body
    if not left.axes and right.body is not ZERO:
        arrays.guess_axes(cx, left, right.axes)
    arrays.guess_axes(cx, right, left.axes)
    if (body := arrays.aligned(cx, right, left.axes)) is not None:
        return body
    if len(left.indices) == len(right.indices) == 1:
        is_loose = "vector as row" in run.marks or "guessed shape" in run.marks and "layout" not in run.marks
        if is_loose and (body := arrays.aligned(cx, arrays.transposed(right), left.axes)) is not None:
            return body
    if bool(left.axes) != bool(right.axes) and (set(cx.free) - own_letters if left.axes else own_letters):
        raise Unclear("an array is set equal to one of its entries")
    if "numeral" in run.marks:
        raise Unclear("an array is set equal to a number")
    raise arrays.clash(cx, "the left side has shape {}, but the right side {}", left, right)


def _note_constant(run: Pass, question: Question) -> None:
    """A derivative that is zero only because the page never links the two names confirms nothing."""
    name = min(mark for mark in run.marks if mark.startswith("constant ")).removeprefix("constant ")
    reason = f"the page does not say how the left side depends on {name}"
    if not is_zero(question.right):
        raise Unclear(reason, "let … = …")
    run.doubt(reason)


def _doubts_about_clash(run: Pass) -> Iterator[Doubt]:
    if "guessed shape" in run.marks:
        names = [variable.tensor.name for variable in run.variables.values() if variable.guessed]
        yield Doubt(
            f"the shape of {names[0] if names else 'a name'} is not declared",
            rf"let {names[0] if names else '…'} \in \mathbb{{R}}^{{…}}",
        )
    if run.marks & {"jacobian", "jacobian factor"}:
        yield Doubt("derivatives of arrays by arrays are often written without regard to their shapes")
    if any(mark.startswith("unspecified ") for mark in run.marks) and "entrywise guess" in run.marks:
        yield Doubt("the shape of an unspecified function's result is not declared")


def _parts(roots: Sequence[Expr]) -> list[Expr]:
    """Every node of the expressions and of the definitions behind them."""
    definitions = [tensor.definition for tensor in graph(tensors_in(*roots)) if tensor.definition]
    return list(subexpressions(*roots, *definitions))


def _inputs(parts: Sequence[Expr]) -> dict[ir.Tensor, None]:
    return {part.tensor: None for part in parts if isinstance(part, ir.Ref) and part.tensor.definition is None}


def _doubts_about_names(run: Pass, claim: Claim, stated: Sequence[object]) -> Iterator[Doubt]:
    """A name that only one side has may be defined in words or in a picture, or be a second name for something."""
    left, right = _parts([claim.left]), _parts([claim.right])
    left_inputs, right_inputs = _inputs(left), _inputs(right)
    in_guards = _inputs(_parts([part for part in right if isinstance(part, ir.Guard)]))
    outside_guards = _inputs(list(_outside_guards(claim.right)))
    for tensor in right_inputs:
        only_decides = tensor in in_guards and tensor not in outside_guards and tensor.origin
        if tensor not in left_inputs and not only_decides:
            yield Doubt(f"{tensor.name} is never defined, and the left side does not use it", f"let {tensor.name} = …")
    differentiates = any(isinstance(part, ir.Derivative) for part in (*left, *right))
    if not differentiates:
        for tensor in left_inputs:
            if tensor not in right_inputs:
                yield Doubt(f"the right side no longer uses {tensor.name}, which may have been given a value")
    functions = {
        side: {part.name for part in parts if isinstance(part, Unknown)}
        for side, parts in (("left", left), ("right", right))
    }
    for name in sorted(functions["right"] - functions["left"]):
        yield Doubt(f"the function {name} is never defined, and the left side does not use it", f"let {name}(x) = …")
    for name in sorted(functions["left"] - functions["right"]):
        yield Doubt(f"{name} is never defined, but the right side seems to know it", f"let {name} = …")
    slopes = {part.name for part in subexpressions(claim.right) if isinstance(part, Unknown)}
    for name in sorted(functions["left"] - slopes):
        if f"unspecified {name}" in run.marks and not _is_last(claim, name):
            yield Doubt(f"the function {name} is never defined", f"let {name}(x) = …")
    yield from _doubts_about_sizes(run, left, right)
    if "jacobian factor" in run.marks and "jacobian" not in run.marks:
        yield Doubt("derivatives of arrays by arrays are often multiplied without regard to their order")


def _outside_guards(root: Expr) -> Iterator[Expr]:
    if not isinstance(root, ir.Guard):
        yield root
        definition = [root.tensor.definition] if isinstance(root, ir.Ref) and root.tensor.definition else []
        for child in (*root.children, *definition):
            yield from _outside_guards(child)


def _is_last(claim: Claim, name: str) -> bool:
    """Whether the function is the one that makes the loss, as the f in L = f(y)."""
    return any(
        isinstance(part, ir.Derivative)
        and isinstance(part.body, ir.Ref)
        and (definition := part.body.tensor.definition) is not None
        and any(isinstance(inner, Unknown) and inner.name == name for inner in subexpressions(definition))
        and not part.body.tensor.shape
        for part in _parts([claim.right])
    )


def _doubts_about_sizes(run: Pass, left: Sequence[Expr], right: Sequence[Expr]) -> Iterator[Doubt]:
    extents = [index.extent for part in left for index in (*part.bound, *part.free)]
    shapes = [extent for tensor in _inputs(left) for extent in tensor.shape]
    known = set(subexpressions(*extents, *shapes)) if "gradient name" not in run.marks else set()
    for size in right:
        if isinstance(size, Size) and size not in known and size not in left:
            yield Doubt(f"the left side does not use the size {size.name}", f"let {size.name} = …")
