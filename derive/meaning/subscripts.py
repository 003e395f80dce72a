"""Subscripts: from the author's count of entries, from 0 or from 1, to positions on an axis."""

from __future__ import annotations

from collections.abc import Sequence

from derive.calculus.affine import tidy
from derive.calculus.bounds import within
from derive.ir.build import ZERO, add, guard, mul, sub
from derive.ir.nodes import Const, Expr, Guard, Index, Ref
from derive.ir.statements import Condition
from derive.ir.text import text
from derive.latex.printer import to_latex
from derive.latex.syntax import Node
from derive.meaning.arrays import entry, shape_text
from derive.meaning.context import Frame, Value
from derive.meaning.problems import Clash, Unclear
from derive.meaning.sizes import Turn
from derive.meaning.trees import WHOLE_AXIS, integer_of, letter_of, unwrapped


def indexed(cx: Frame, value: Value, items: Sequence[Node], padded: bool = False) -> Value:
    """The entry, row or slice that the subscripts pick. A padded array is zero outside its shape."""
    axes = value.indices if len(items) <= len(value.indices) else (*value.axes, None, None)[: len(items)]
    if len(items) > max(len(value.axes), 2) or (items and not value.axes):
        raise Unclear(f"an array of shape {shape_text(cx, value)} has {len(items)} subscripts")
    picked = [(axis, item) for axis, item in zip(axes, items, strict=False) if axis and item not in WHOLE_AXIS]
    positions = {axis: position(cx, item, axis.extent, padded) for axis, item in picked}
    limits = [limit for axis, at in positions.items() for limit in within(at, axis.extent)] if padded else []
    body = mul(*limits, entry(value, [axis and positions.get(axis) for axis in value.axes]))
    rest = tuple(axis for axis in value.indices if axis not in positions)
    is_row = len(value.axes) == len(items) == 2 and items[1] in WHOLE_AXIS
    return Value(body, (None, *rest) if is_row and len(rest) == 1 else rest)


def position(cx: Frame, item: Node, extent: Expr, padded: bool = False) -> Expr:
    if (direct := direct_position(cx, item)) is not None:
        _match_extent(cx, item, direct, extent)
        return direct[0]
    number = integer_of(item)
    at = tidy(sub(cx.integer(item), cx.first_index(likely=int(bool(number)))))
    if at.free:
        if not padded:
            turn = Turn.WINDOW if cx.side == "definition" else Turn.CLAIMED_WINDOW
            cx.run.postpone(turn, lambda guesses: guesses.sizes.fit(at, extent), at)
    elif isinstance(at, Const) and at.value < 0:
        raise Unclear(f"the subscript {to_latex(item)} comes before the first entry")
    elif at is not ZERO and isinstance(exists := guard("<", at, extent), Guard):
        cx.run.conditions.append(Condition(exists))
    return at


def direct_position(cx: Frame, item: Node) -> tuple[Expr, Expr | None] | None:
    """The position and its extent, for a subscript that is an index or a label and not arithmetic."""
    item = unwrapped(item)
    letter, mention = letter_of(item), cx.run.roles.mention(item)
    if letter and (running := cx.running(letter)):
        return running.position, running.position.extent if isinstance(running.position, Index) else None
    if mention is None or letter in cx.steps:
        return None
    if letter and item not in cx.arguments and is_index(cx, letter, item):
        index = cx.free_index(letter).position
        return index, cx.free[letter].extent
    body = cx.counting().scalar(item)
    if isinstance(body, Ref) and (domain := body.tensor.domain).integer and domain.low is not None:
        return tidy(sub(body, domain.low)), domain.high and tidy(add(sub(domain.high, domain.low), 1))
    return None


def is_index(cx: Frame, letter: str, node: Node) -> bool:
    """Whether a letter that nothing binds is a free index, rather than a size or a given integer."""
    roles, mention = cx.run.roles, cx.run.roles.mention(node)
    if roles.habits.is_index_letter(letter) and not (mention and mention.name in roles.sizes and cx.counts):
        return True
    if mention is None or mention.name in roles.sizes or not letter.lstrip("\\").islower():
        return False
    declared = cx.run.scope.declarations(mention.key)
    definition = cx.run.scope.definition(mention.key)
    return not any(fact.space.integer for fact in declared) and not (cx.counts and definition and definition.example)


def _match_extent(cx: Frame, item: Node, direct: tuple[Expr, Expr | None], extent: Expr) -> None:
    sizes, own = cx.run.sizes, direct[1]
    if own is None or sizes.unify(own, extent) or sizes.related(own, extent):
        return
    one, other = text(sizes.resolved(own)), text(sizes.resolved(extent))
    if not (sizes.is_declared(own) and sizes.is_declared(extent)):
        raise Unclear(f"the index {to_latex(item)} runs over {one} entries in one place and {other} in another")
    if "guessed shape" in cx.run.marks:
        cx.run.doubt(f"the index {to_latex(item)} does not fit the shapes that were inferred for undeclared names")
    raise Clash(f"the index {to_latex(item)} runs over both {one} and {other} entries", one, other)
