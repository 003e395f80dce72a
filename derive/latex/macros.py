"""A document's macros, and their expansion. What a macro produces has the offsets of the macro's use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

from derive.latex.tokens import MAX_TOKENS, Stream, Token, UnreadableError, tokenize
from derive.latex.vocabulary import DEFAULT_MACROS

MAX_EXPANSION = 50_000  # tokens that the macros of one formula may produce
MAX_DOCUMENT_TOKENS = 200_000


class Macro(NamedTuple):
    body: tuple[Token, ...]
    arity: int = 0
    default: tuple[Token, ...] | None = None  # of the first argument, which makes it optional
    starred: bool = False  # a star and a size may follow the name, and change nothing


class Macros:
    """The macros in force at one place of a document."""

    def __init__(self) -> None:
        self._defined: dict[str, Macro] = {}
        self._endless: set[str] = set()  # macros that went past the limit, and are not tried again
        self._spent = 0  # tokens read and produced so far

    def copy(self) -> Macros:
        other = Macros()
        other._defined = dict(self._defined)
        return other

    def learn(self, text: str) -> None:
        """Take the definitions of a preamble, and ignore the rest."""
        stream = Stream(tokenize(text))
        while stream:
            command = stream.take().text
            if command in _DEFINERS:
                with suppress(UnreadableError):
                    self._define(command, stream)

    def expand(self, text: str) -> list[Token]:
        """The tokens of a formula, with its definitions recorded and every macro replaced."""
        if self._spent > MAX_DOCUMENT_TOKENS:
            raise UnreadableError(f"the formulas before this one have more than {MAX_DOCUMENT_TOKENS:,} tokens")
        written = list(islice(tokenize(text), MAX_TOKENS + 1))
        self._spent += len(written)
        if len(written) > MAX_TOKENS:
            raise UnreadableError(f"the formula is longer than {MAX_TOKENS:,} tokens")
        tokens = list(self._expanded(written))
        if len(tokens) > MAX_TOKENS:
            raise UnreadableError(f"the formula expands to more than {MAX_TOKENS:,} tokens")
        return tokens

    def _expanded(self, written: list[Token]) -> Iterator[Token]:
        written_at = {token.start: token.text for token in written}
        stream = Stream(written)
        limit = self._spent + MAX_EXPANSION
        while stream:
            token = stream.take()
            if token.text in _DEFINERS and not token.final:
                self._define(token.text, stream)
            elif not token.final and (macro := self._lookup(token.text)):
                produced = _substitute(macro.body, _arguments(macro, token, stream), limit - self._spent)
                self._spent += max(len(produced), len(macro.body)) + 1
                if self._spent > limit or token.text in self._endless:
                    self._endless.add(culprit := written_at[token.start])
                    raise UnreadableError(f"`{culprit}` expands to more than {MAX_EXPANSION:,} tokens")
                end = max(token.end, stream.end)
                stream.push([Token(new.text, token.start, end, new.spaced, new.final) for new in produced])
            else:
                yield token

    def _lookup(self, name: str) -> Macro | None:
        return self._defined.get(name) or _defaults().get(name)

    def _define(self, command: str, stream: Stream) -> None:
        stream.accept("*")
        name = stream.name()
        if command == r"\let":
            stream.accept("=")
            target = stream.take()
            macro = self._lookup(target.text) or Macro((target._replace(final=True),))
        else:
            macro = _READERS[command](stream)
        if name.startswith("\\") and (command != r"\providecommand" or name not in self._defined):
            self._defined[name] = macro
            self._endless.discard(name)


@cache
def _defaults() -> dict[str, Macro]:
    macros = Macros()
    macros.learn(DEFAULT_MACROS)
    return macros._defined


def _arguments(macro: Macro, use: Token, stream: Stream) -> list[list[Token]]:
    arguments = []
    try:
        if macro.starred:
            stream.accept("*")
            stream.option()
        if macro.default is not None:
            given = stream.option()
            arguments.append(list(macro.default) if given is None else given)
        while len(arguments) < macro.arity:
            arguments.append(stream.argument())
    except UnreadableError:
        raise UnreadableError(f"`{use.text}` lacks an argument") from None
    return arguments


def _substitute(body: tuple[Token, ...], arguments: list[list[Token]], budget: int) -> list[Token]:
    """The body with its parameters filled in. It stops short once it is past the budget."""
    by_number = {str(number): argument for number, argument in enumerate(arguments, 1)}
    produced: list[Token] = []
    stream = Stream(body)
    while stream and len(produced) <= budget:
        token = stream.take()
        if token.text == "#" and stream.peek() in by_number:
            produced += by_number[stream.take().text]
        else:
            if token.text == "#":
                stream.accept("#")
            produced.append(token)
    return produced


def _read_command(stream: Stream) -> Macro:
    arity = "".join(token.text for token in stream.option() or ()) or "0"
    if arity not in set("0123456789"):
        raise UnreadableError("a macro takes from 0 to 9 arguments")
    default = stream.option()
    return Macro(tuple(stream.argument()), int(arity), None if default is None else tuple(default))


def _read_def(stream: Stream) -> Macro:
    arity = 0
    while stream.accept("#"):
        stream.take()
        arity += 1
    if stream.peek() != "{":
        raise UnreadableError(r"a `\def` with delimited parameters is not supported")
    return Macro(tuple(stream.argument()), arity)


def _read_document_command(stream: Stream) -> Macro:
    """xparse's, if its arguments are such as `\\newcommand` allows."""
    kinds = Stream(stream.argument())
    default = tuple(kinds.argument()) if kinds.accept("O") else None
    arity = int(default is not None)
    while kinds.accept("m"):
        arity += 1
    body = stream.argument()
    if kinds:
        raise UnreadableError(f"an argument of kind `{kinds.peek()}` is not supported")
    return Macro(tuple(body), arity, default)


def _read_operator(stream: Stream) -> Macro:
    return Macro((*tokenize(r"\operatorname{"), *stream.argument(), *tokenize("}")))


def _read_delimiters(stream: Stream) -> Macro:
    opening, closing = stream.argument(), stream.argument()
    return Macro((*tokenize(r"\left"), *opening, *tokenize(r"#1\right"), *closing), arity=1, starred=True)


_READERS = {
    r"\newcommand": _read_command,
    r"\renewcommand": _read_command,
    r"\providecommand": _read_command,
    r"\DeclareRobustCommand": _read_command,
    **{rf"\{verb}DocumentCommand": _read_document_command for verb in ("New", "Renew", "Provide", "Declare")},
    **dict.fromkeys((r"\def", r"\gdef", r"\edef", r"\xdef"), _read_def),
    r"\DeclareMathOperator": _read_operator,
    r"\DeclarePairedDelimiter": _read_delimiters,
}
_DEFINERS = {*_READERS, r"\let"}
