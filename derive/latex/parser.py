"""TeX to statements: expand macros, read atoms, find the chains, and parse each side of each chain."""

from __future__ import annotations

import re

from derive.latex.atoms import Atom, extent, split
from derive.latex.commands import read_atoms
from derive.latex.derivatives import mentions_derivative
from derive.latex.expressions import parse_expression
from derive.latex.layout import Chain, find_chains
from derive.latex.macros import Macros
from derive.latex.slips import mend
from derive.latex.syntax import Node, Statement, Unreadable
from derive.latex.tokens import UnreadableError

_DERIVATIVE = re.compile(r"\\partial|\\nabla|\\p?dv|[∂∇]|frac\s*\{\s*d")


def parse(text: str, macros: Macros) -> tuple[Statement, ...]:
    """The statements of one span. It never raises, and it records in `macros` the definitions that it meets."""
    if text.startswith(("$", r"\[")):
        return (_unreadable_span(text, "the formula is never closed"),)
    try:
        atoms = read_atoms(mend(macros.expand(text)))
    except UnreadableError as error:
        return (_unreadable_span(text, str(error)),)
    return tuple(_statement(chain) for chain in find_chains(atoms))


def _unreadable_span(text: str, reason: str) -> Statement:
    """An equation stays an equation, so that it is counted as unchecked."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    side = Unreadable(reason, bool(_DERIVATIVE.search(text)), start=start, end=end)
    relations = ("=",) if "=" in text else ()
    return Statement((side,) * (len(relations) + 1), relations, start=start, end=end)


def _statement(chain: Chain) -> Statement:
    atoms = chain.atoms
    relations = [atom for atom in atoms if atom.kind == "relation"]
    sides = [
        _side(side, neighbour) for side, neighbour in zip(split(atoms, "relation"), [atoms[0], *relations], strict=True)
    ]
    names = [relation.text for relation in relations]
    continues = ""
    if atoms[0].kind == "relation":
        continues, sides, names = names[0], sides[1:], names[1:]
    elif len(atoms) > 1 and (atoms[0].kind == "operator" or atoms[0].matches("sign", "+")):
        continues = "+"
    return Statement(tuple(sides), tuple(names), continues, chain.row, chain.implied, **extent(atoms[0], atoms[-1]))


def _side(atoms: list[Atom], relation: Atom) -> Node:
    if not atoms:
        return Unreadable("nothing follows the relation", start=relation.start, end=relation.end)
    try:
        return parse_expression(atoms)
    except UnreadableError as error:
        return Unreadable(str(error), mentions_derivative(atoms), **extent(atoms[0], atoms[-1]))
