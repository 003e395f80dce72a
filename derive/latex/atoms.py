"""Atoms: the things that a reader sees in a typeset formula, such as a letter, a fraction or a wide space.

They stand between TeX's tokens and the syntax tree. They nest as TeX nests them, and know nothing of precedence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypedDict

from derive.latex.syntax import Font

Kind = Literal[
    "letter",
    "word",
    "text",  # prose, or a name of several words
    "number",
    "dots",
    "big",  # a sum, product, integral or limit
    "fraction",
    "root",
    "grid",  # an environment; its one part holds the cells and row breaks
    "bracket",  # a matched pair; TeX's own braces are the "group"
    "^",
    "_",
    "'",
    "!",
    "sign",
    "operator",
    "relation",
    "separator",
    "open",
    "close",
    "bar",
    "stop",
    "space",  # its text is as long as it is wide
    "cell",
    "row",
    "implies",
    "over",
    "error",  # its text is the reason
]

OPERANDS = frozenset(
    {"letter", "word", "text", "number", "dots", "big", "fraction", "root", "grid", "bracket", "error"}
)
SCRIPTS = frozenset({"^", "_", "'"})
OPERAND_ENDS = OPERANDS | SCRIPTS | {"!"}
INFIXES = frozenset({"sign", "operator", "relation"})
LAYOUT = frozenset({"space", "cell", "row"})


class Wrapper(NamedTuple):
    r"""A command that has left only its contents, as `\mathbf{Wx}` does. A node that holds them all covers it too."""

    start: int
    inner_start: int
    inner_end: int
    end: int


class Atom(NamedTuple):
    kind: Kind
    text: str
    start: int
    end: int
    parts: tuple[Sequence[Atom], ...] = ()
    font: Font = ""
    accents: tuple[str, ...] = ()
    spaced: bool = False  # white space stands before it
    upright: bool = False  # it forms a word with the letters beside it
    wrappers: tuple[Wrapper, ...] = ()
    sealed: bool = False  # it is complete, and joins no neighbour into a word or a number

    def matches(self, kind: Kind, *texts: str) -> bool:
        return self.kind == kind and self.text in texts


class Extent(TypedDict):
    start: int
    end: int


def extent(first: Atom, last: Atom) -> Extent:
    """The offsets of a run of atoms, with the commands around it that it fills."""
    start, end = first.start, max(first.end, last.end)
    outer_start, outer_end = start, end
    for wrapper in first.wrappers + last.wrappers:
        if start <= wrapper.inner_start and wrapper.inner_end <= end:
            outer_start, outer_end = min(outer_start, wrapper.start), max(outer_end, wrapper.end)
    return {"start": outer_start, "end": outer_end}


def unwrap(atoms: Sequence[Atom], start: int, end: int) -> list[Atom]:
    """The contents of a command that stands from `start` to `end`, to take its place."""
    contents = list(atoms)
    if contents:
        wrapper = Wrapper(start, contents[0].start, contents[-1].end, end)
        for position in {0, len(contents) - 1}:
            contents[position] = contents[position]._replace(wrappers=(*contents[position].wrappers, wrapper))
    return contents


def fuse(kind: Kind, text: str, run: Sequence[Atom]) -> Atom:
    """One atom in the place of several."""
    first, last = run[0], run[-1]
    wrappers = first.wrappers + last.wrappers if len(run) > 1 else first.wrappers
    return first._replace(kind=kind, text=text, end=last.end, wrappers=wrappers)


def split(atoms: Sequence[Atom], kind: Kind) -> list[list[Atom]]:
    pieces: list[list[Atom]] = [[]]
    for atom in atoms:
        if atom.kind == kind:
            pieces.append([])
        else:
            pieces[-1].append(atom)
    return pieces


def visible(atoms: Sequence[Atom]) -> list[Atom]:
    """The atoms without spacing and alignment, and without braces around them all."""
    kept = [atom for atom in atoms if atom.kind not in LAYOUT]
    while len(kept) == 1 and kept[0].matches("bracket", "group"):
        kept = [atom for atom in kept[0].parts[0] if atom.kind not in LAYOUT]
    return kept


def has_relation(atoms: Sequence[Atom]) -> bool:
    return any(atom.kind == "relation" for atom in atoms)


def flatten(atoms: Sequence[Atom]) -> Iterator[Atom]:
    """The atoms and all that they hold, in no particular order."""
    waiting = list(atoms)
    while waiting:
        atom = waiting.pop()
        yield atom
        for part in atom.parts:
            waiting += part
