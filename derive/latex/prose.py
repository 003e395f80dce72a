r"""What `\text` holds: prose, a name, or a little mathematics that its author did not take out of the text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from derive.latex import vocabulary
from derive.latex.atoms import Atom, Kind
from derive.latex.syntax import Font
from derive.latex.tokens import Token
from derive.latex.words import NUMBER, is_differential

_Pieces = list[tuple[Kind, str]]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_CALL = re.compile(r"([A-Za-z]+)\((?:([A-Za-z])\))?")
_RELATIONS = vocabulary.RELATIONS | {"!=": "!=", "==": "=", "<=": "<=", ">=": ">="}
_RELATION = "|".join(map(re.escape, sorted(_RELATIONS, key=len, reverse=True)))
_COMPARISON = re.compile(rf"(?<![^ (])([A-Za-z]) ?({_RELATION}) ?([A-Za-z]|\d)\)?\.?$")
_PUNCTUATION: dict[str, tuple[Kind, str]] = {
    **{mark: ("separator", mark) for mark in ",;:"},
    **{sign: ("sign", sign) for sign in "+-"},
    "=": ("relation", "="),
    "/": ("operator", "/"),
    ".": ("stop", "."),
    "(": ("open", "("),
    ")": ("close", "("),
}
_SILENT = {"{", "}", *vocabulary.IGNORED, *vocabulary.TEXTS, *vocabulary.STYLE_SWITCHES}


def text_atoms(tokens: Sequence[Token], font: Font) -> list[Atom]:
    """The last token is the brace or the dollar that ends the text."""
    written = "".join(" " * token.spaced + _spelling(token) for token in tokens[:-1]) + " " * tokens[-1].spaced
    start, end = tokens[0].start, tokens[max(len(tokens) - 2, 0)].end
    return [
        Atom(kind, text, start, end, font=font if kind in ("letter", "number") else "")
        for kind, text in _pieces(written, font)
    ]


def is_name(text: str) -> bool:
    is_prose = text.lower() in vocabulary.LINKING_WORDS or text.lower() in vocabulary.OTHERWISE or text == "or"
    return bool(_NAME.fullmatch(text)) and not is_prose


def _spelling(token: Token) -> str:
    if token.text in vocabulary.SPACES:
        return " " * bool(vocabulary.SPACES[token.text])
    return "" if token.text in _SILENT else token.text.replace(r"\_", "_")


def _pieces(written: str, font: Font) -> _Pieces:
    text = written.strip()
    if not text:
        return [("space", " ")] if written else []
    if text in _PUNCTUATION:
        return [_PUNCTUATION[text]]
    if NUMBER.fullmatch(text):
        return [("number", text)]
    if text in vocabulary.LETTERS or (len(text) == 1 and is_name(text)):
        return [("letter", text)]
    if text.lower() in vocabulary.FUNCTION_WORDS:
        return [("word", text)]
    if is_name(written):
        return _name(text, font)
    if (call := _CALL.fullmatch(text)) and call[1].lower() in vocabulary.FUNCTION_WORDS:
        argument: _Pieces = [("letter", call[2]), ("close", "(")] if call[2] else []
        return [("word", call[1]), ("open", "("), *argument]
    return _condition(text) or [("text", written)]


def _name(text: str, font: Font) -> _Pieces:
    if font == "bold" and len(text) <= 3 and text.isalpha() and text.lower() not in vocabulary.WORDS:
        return [("letter", letter) for letter in text]
    if is_differential(text):
        return [("letter", "d"), ("letter" if len(text) == 2 else "word", text[1:])]
    return [("word", text)]


def _condition(text: str) -> _Pieces:
    r"""`\text{if i = j}`, or the start of `\text{if i $\neq$ j}`."""
    if comparison := _COMPARISON.search(text):
        left, relation, right = comparison.groups()
        last: Kind = "number" if right.isdigit() else "letter"
        return [("text", " if "), ("letter", left), ("relation", _RELATIONS[relation]), (last, right)]
    word, _, letter = text.partition(" ")
    is_start = word.lower() in vocabulary.CONDITIONALS and len(letter) == 1 and is_name(letter)
    return [("text", " if "), ("letter", letter)] if is_start else []
