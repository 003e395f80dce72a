"""Formulas that say what kind of thing a name is: `W ∈ ℝ^{m×n}`, `ε > 0`, `S ≻ 0`, `f: ℝ → ℝ`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from derive.latex.syntax import Bracket, Listing, Node, Product, Scripted, Statement
from derive.meaning.names import Mention
from derive.meaning.roles import Roles
from derive.meaning.sets import ZERO, Space, listed_space, space_of
from derive.meaning.trees import Enumeration, factors_of, integer_of, is_zero, items_of, letter_of, unwrapped


@dataclass(frozen=True)
class Head:
    """A name as it stands on the left of a definition or declaration, with its parameters if it is a function."""

    mention: Mention
    parameters: tuple[Node, ...] | None = None


def head_in(roles: Roles, side: Node) -> Head | None:
    if mention := roles.mention(unwrapped(side)):
        return Head(mention)
    if not isinstance(side, Product) or any(side.operators) or len(side.factors) != 2:
        return None
    name, rest = side.factors
    bracket = rest.base if isinstance(rest, Scripted) and rest.sup is None and not rest.primes else rest
    mention = roles.mention(name)
    if mention is None or not isinstance(bracket, Bracket) or bracket.kind != "(":
        return None
    if isinstance(rest, Scripted):
        entry = roles.mention(replace(rest, base=mention.name.symbol))
        mention = replace(mention, indices=entry.indices) if entry else mention
    return Head(mention, items_of(bracket.body))


@dataclass(frozen=True)
class Declared:
    mention: Mention
    space: Space
    shaped: bool = True
    is_function: bool = False
    takes_arrays: bool = False


def declared_in(roles: Roles, statement: Statement) -> Iterator[Declared]:
    sides, relations = statement.sides, statement.relations
    if listed := listed_space(statement):
        yield from _members(roles, sides[0], listed[1], shaped=True)
    match sides, relations:
        case (names, *_, where), (*before, "in") if set(before) <= {"=", ":="} and (space := space_of(where)):
            yield from _members(roles, names, space, shaped=True, only_values=bool(before))
        case (names, source, target), (":", "to") if space := space_of(target):
            takes_arrays = isinstance(source, Product) or bool((space_of(source) or Space((source,))).shape)
            for name in items_of(names):
                if mention := roles.mention(name):
                    yield Declared(mention, space, is_function=True, takes_arrays=takes_arrays)
        case (names, bound), ("succ",) if is_zero(bound):
            yield from _members(roles, names, Space(definite=True), shaped=False)
        case ((names, bound), (">" | ">=" as relation,)) | ((bound, names), ("<" | "<=" as relation,)) if is_zero(
            bound
        ):
            yield from _members(roles, names, Space(low=ZERO, strict=len(relation) == 1), shaped=False)
        case (names, bound), ("<" | "<=" as relation,) if is_zero(bound):
            yield from _members(roles, names, Space(high=ZERO, strict=relation == "<"), shaped=False)
        case (low, names, high), ("<" | "<=", "<" | "<=") if None not in (integer_of(low), integer_of(high)):
            yield from _members(roles, names, Space(low=low, high=high, strict="<" in relations), shaped=False)


def _members(roles: Roles, names: Node, space: Space, shaped: bool, only_values: bool = False) -> Iterator[Declared]:
    for name in names.items if isinstance(names, Listing) else (names,):
        name = name.item if isinstance(name, Enumeration) else name
        head = head_in(roles, name)
        if head is None or head.mention.transposed or (only_values and head.parameters is not None):
            continue
        mention = head.mention.absorbed
        is_index = (letter := letter_of(name)) is not None and roles.habits.is_index_letter(letter)
        if mention.power is None and (shaped or not (is_index or mention.name in roles.sizes)):
            is_function = head.parameters is not None and len(factors_of(name)) > 1
            is_range = is_function and space.low is not None and not space.shape  # as in σ(z) ∈ (0, 1)
            yield Declared(mention, space, shaped and not is_range, is_function, takes_arrays=is_function)
