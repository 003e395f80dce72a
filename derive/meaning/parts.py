"""Definitions by entries: `y_{ij} = …` for all of them, or one formula each for `y_{2i}` and `y_{2i+1}`."""

from __future__ import annotations

from derive.ir.build import add, guard, mul, total
from derive.ir.nodes import Expr, Index
from derive.meaning import sums
from derive.meaning.context import Frame, Value
from derive.meaning.problems import Unclear
from derive.meaning.scope import Definition
from derive.meaning.subscripts import position
from derive.meaning.trees import letter_of, letters_in


def bind_entries(cx: Frame, definition: Definition) -> tuple[Frame, list[Index]]:
    """A frame in which the letters on the left side run, as far as the qualifiers beside it say."""
    roles = cx.run.roles
    letters = [letter for item in definition.mention.indices for letter in letters_in(item)]
    letters = [
        letter
        for letter in letters
        if letter not in roles.size_letters
        or letter in roles.habits.summed
        or any(letter_of(item) == letter for item in definition.mention.indices)
    ]
    stated = {found.letter: found for each in definition.qualifiers if (found := sums.range_in(each)) and found.high}
    ranges = [stated.get(letter, sums.Range(letter)) for letter in dict.fromkeys(letters)]
    earlier = len(cx.run.postponed)
    inner, indices, limits = sums.bind(cx, ranges, ("entries", definition.position))
    for _, settle in cx.run.postponed[earlier:]:  # a stated range is the axis, whatever else the letter is put on
        settle(cx.run.guesses)
    if limits or len(ranges) != len(letters):
        raise Unclear(f"{cx.run.latex(definition.key)} is defined only at some of its entries")
    return inner, indices


def entries(cx: Frame, definition: Definition) -> tuple[Value, list[Index]]:
    inner, indices = bind_entries(cx, definition)
    return inner.value(definition.body), indices


def assembled(cx: Frame, definition: Definition) -> tuple[Value, list[Index]]:
    """The sum of the parts, each zero outside the entries that it defines."""
    parts, name = (*definition.other_parts, definition), cx.run.latex(definition.key)
    is_tiling = any(len(set(letters_in(item))) > 1 for item in definition.mention.indices)  # as in y_{2i+r}
    leaves_gaps = len(parts) == 1 and (definition.restrictions or not is_tiling)
    if leaves_gaps or len({len(part.mention.indices) for part in parts}) > 1:
        raise Unclear(f"{name} is defined only at some of its entries")
    indices = [cx.open_index("ijklmn"[axis % 6], ("part", axis)) for axis in range(len(definition.mention.indices))]
    terms: list[Expr] = []
    covered: list[Expr] = []
    for part in parts:
        inner, letters = bind_entries(cx, part)
        at = zip(indices, part.mention.indices, strict=True)
        place = mul(*(guard("==", index, position(inner, item, index.extent)) for index, item in at))
        if part.restrictions:  # as with cases, the first that applies is taken
            place = mul(place, add(1, mul(-1, add(*covered))))
        place = mul(place, *(sums.restriction_guard(inner, each) for each in part.restrictions if each.relations))
        terms.append(total(letters, mul(place, inner.wanting_scalar(True).scalar(part.body))))
        covered.append(total(letters, place))
    return Value(add(*terms)), indices
