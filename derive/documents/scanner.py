"""One pass from left to right, which cuts a source into pieces by a format's table of rules.

Whatever opens first wins, so a dollar in code is code and a backtick in a formula is mathematics.
The pass is linear as long as no rule can fail after reading past another of its own openings; `up_to` sees to that.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from derive.documents.excerpt import Excerpt
from derive.documents.model import Source, SpanKind

FLAGS = re.MULTILINE | re.DOTALL
ATOM = r"\\.|[^\\]"  # a backslash hides the character after it
BLANK_LINE = r"\n[ \t>]*\n"
MAX_FORMULA_LENGTH = 50_000


@dataclass(frozen=True)
class Tex:
    kind: SpanKind
    excerpt: Excerpt


@dataclass(frozen=True)
class Heading:
    """A new section starts here."""


@dataclass(frozen=True)
class Include:
    """Another file, whose macros hold from here on."""

    name: str


Piece = str | Tex | Heading | Include  # a string is prose
Reader = Callable[[Excerpt], Iterable[Piece]]


def hidden(body: Excerpt) -> Iterable[Piece]:
    return ()


def as_prose(body: Excerpt) -> Iterable[Piece]:
    return (body.text,)


def heading(body: Excerpt) -> Iterable[Piece]:
    return (Heading(),)


def as_tex(kind: SpanKind, clean: Callable[[Excerpt], Excerpt] = lambda body: body) -> Reader:
    return lambda body: (Tex(kind, clean(body)),)


def up_to(barrier: str, atom: str = ATOM) -> str:
    """A pattern for the shortest body that does not cross `barrier`."""
    return rf"(?:(?!{barrier})(?:{atom})){{0,{MAX_FORMULA_LENGTH}}}?"


@dataclass(frozen=True)
class Rule:
    """Three patterns in a row. What `body` matches goes to `read`, unless `accept` turns the match down."""

    read: Reader
    opening: str
    body: str = ""
    closing: str = ""
    accept: Callable[[re.Match[str]], bool] = field(default=lambda match: True)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"(?:{self.opening})(?P<body>{self.body})(?:{self.closing})", FLAGS)


@dataclass(frozen=True)
class Block:
    """A range whose pieces are known, such as a fenced block that the Markdown parser found."""

    start: int
    end: int
    pieces: Iterable[Piece] = ()


def scan(source: Source, rules: Sequence[Rule], blocks: Iterable[Block] = ()) -> Iterator[Piece]:
    """The pieces of a source, in order. A block that starts inside a rule's match is no block.

    Every opening that is tried gives some prose, if only an empty string, so the caller can bound the work.
    """
    text = source.text
    openings = re.compile("|".join(f"(?:{rule.opening})" for rule in rules), FLAGS)
    prose_start = position = 0
    for block in (*blocks, Block(len(text), len(text))):
        while position < block.start and (opening := openings.search(text, position, block.start)):
            position = opening.start() + 1
            if found := _apply(rules, source, opening.start()):
                yield text[prose_start : found.start]
                yield from found.pieces
                prose_start = position = found.end
            else:
                yield ""
        if block.start >= position:
            yield text[prose_start : block.start]
            yield from block.pieces
            prose_start = position = block.end


def _apply(rules: Sequence[Rule], source: Source, start: int) -> Block | None:
    for rule in rules:
        match = rule.pattern.match(source.text, start)
        if match and rule.accept(match):
            return Block(start, match.end(), rule.read(Excerpt.of(source, *match.span("body"))))
    return None
