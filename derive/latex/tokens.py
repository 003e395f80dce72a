"""Text to TeX's tokens. Comments are gone, and Unicode mathematics is spelled as LaTeX spells it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from derive.latex.vocabulary import GREEK, UNICODE

MAX_TOKENS = 20_000
MAX_DEPTH = 40
_LOOK_AHEAD = 200
ROW_BREAK = "\\\\"

_TOKEN = re.compile(
    r"""
      (?P<blank>\s+|%[^\n]*|[\u200b-\u200f\ufeff\u2060-\u2062]+)
    | (?P<gap>\\(?:m?kern|[hm]skip) \s* -?[\d.]+ \s* [a-z]{2})
    | (?P<row>
        \\\\cr(?![a-zA-Z])
      | (?:\\\\)+ (?:\\(?=\s|&|$))? (?:\*(?=\s*[&\[\n]))?  # Markdown's authors add backslashes
        (?:\[\s*-?(?:[\d.]+\s*[a-z]{2}|[\d.]*\\(?:jot|baselineskip|[a-z]+skipamount))\s*\])?
      )
    | \\[a-zA-Z]+ | \\. | \w[\u0302-\u0305] | .
    """,
    re.VERBOSE | re.DOTALL,
)
_STANDARD_SPELLINGS: dict[str | None, str] = {"row": ROW_BREAK, "gap": "~"}
_UNICODE_FONTS = {"BOLD": r"\mathbf", "DOUBLE-STRUCK": r"\mathbb", "SCRIPT": r"\mathcal", "FRAKTUR": r"\mathfrak"}
_COMBINING_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar", "\u0305": r"\bar"}


class UnreadableError(Exception):
    """Why some TeX cannot be read. It becomes an `Unreadable` node, and never leaves this package."""


class Token(NamedTuple):
    """A command with its backslash, or one character."""

    text: str
    start: int
    end: int
    spaced: bool = False  # white space stands before it
    final: bool = False  # it means what TeX means by it, even if a macro has taken its name since


def tokenize(text: str) -> Iterator[Token]:
    spaced = False
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "blank":
            spaced = True
            continue
        written = _STANDARD_SPELLINGS.get(match.lastgroup) or match.group()
        if written.isascii():
            yield Token(written, match.start(), match.end(), spaced)
        else:
            for piece in _spell(written):
                yield Token(piece, match.start(), match.end(), spaced)
                spaced = False
        spaced = False


@lru_cache(maxsize=4096)
def _spell(character: str) -> tuple[str, ...]:
    """The tokens that LaTeX has for a Unicode character, or the character itself."""
    if character[1:] in _COMBINING_ACCENTS and character[0] != "\\":
        return (_COMBINING_ACCENTS[character[1]], *_spell(character[0]))
    if len(character) > 1:
        return (character,)
    if character in UNICODE:
        return tuple(token.text for token in tokenize(UNICODE[character]))
    if character in GREEK:
        return ("\\" + GREEK[character],)
    tag, _, _ = unicodedata.decomposition(character).partition(" ")
    plain = unicodedata.normalize("NFKD", character)
    if plain[1:] in _COMBINING_ACCENTS and plain[0].isascii():
        return _spell(plain)
    if not tag.startswith("<") or len(plain) > 1:
        return (character,)
    inner = (plain,) if plain.isascii() else _spell(plain)
    if tag in ("<super>", "<sub>"):
        return (r"\unicodesuper" if tag == "<super>" else r"\unicodesub", *inner)
    name = unicodedata.name(character, "")
    font = next((command for word, command in _UNICODE_FONTS.items() if word in name), None)
    return (font, *inner) if font else inner


class Stream:
    """Tokens to be read from the front, as TeX reads the arguments of a command."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self._waiting = list(tokens)[::-1]
        self.end = 0  # where the last token that was taken ends

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def peek(self, ahead: int = 0) -> str:
        return self._waiting[-1 - ahead].text if ahead < len(self._waiting) else ""

    def take(self) -> Token:
        if not self._waiting:
            raise UnreadableError("the formula ends too early")
        token = self._waiting.pop()
        self.end = token.end
        return token

    def accept(self, text: str) -> bool:
        found = self.peek() == text
        if found:
            self.take()
        return found

    def push(self, tokens: list[Token]) -> None:
        self._waiting.extend(reversed(tokens))

    def argument(self) -> list[Token]:
        """One token, or what a pair of braces holds."""
        token = self.take()
        return self._until("}") if token.text == "{" else [token]

    def option(self, brackets: str = "[]") -> list[Token] | None:
        """What a pair of brackets holds, if one comes next."""
        return self._until(brackets[1]) if self.accept(brackets[0]) else None

    def at_long_number(self) -> bool:
        """Whether two digits come next, with no space between them."""
        return self.peek().isdigit() and self.peek(1).isdigit() and not self._waiting[-2].spaced

    def at_two_groups(self) -> bool:
        """Whether two arguments in braces come next. Only a first one of usual length is looked past."""
        depth = 0
        for ahead in range(_LOOK_AHEAD if self.peek() == "{" else 0):
            depth += (self.peek(ahead) == "{") - (self.peek(ahead) == "}")
            if not depth:
                return self.peek(ahead + 1) == "{"
        return False

    def name(self) -> str:
        """An argument that is a name and no mathematics, as in `\\begin{align}`."""
        return "".join(token.text for token in self.argument())

    def _until(self, closing: str) -> list[Token]:
        tokens: list[Token] = []
        depth = 0
        while self._waiting:
            token = self.take()
            if token.text == closing and depth == 0:
                return tokens
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        raise UnreadableError(f"a `{closing}` is missing")
