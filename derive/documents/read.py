"""From a file to its Document: decode it, cut it into pieces, follow its inputs, and give each span its context."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from derive.documents.excerpt import Excerpt
from derive.documents.folders import checked_tree
from derive.documents.formats import FORMATS, MEGABYTE, TEX, Format, format_of
from derive.documents.mathjax import configured_macros
from derive.documents.model import Document, Span
from derive.documents.scanner import Heading, Include, Piece, Tex
from derive.errors import InputError
from derive.files import is_inside, read_file

MAX_INPUT_FILES = 200
MAX_INPUT_SIZE = 8 * MEGABYTE
MAX_SPANS = 50_000


def read_document(path: Path, root: Path | None = None, macro_files: Sequence[Path] = ()) -> Document:
    r"""Read a file. `\input` is followed only inside `root`, which is the project around the file unless given."""
    return read_text(read_file(path, _format(path).max_bytes), path, root or checked_tree(path), macro_files)


def read_text(
    text: str, path: Path = Path("page.md"), root: Path | None = None, macro_files: Sequence[Path] = ()
) -> Document:
    r"""Read text in the format that the suffix of `path` names. Without a `root`, no `\input` is followed."""
    format = _format(path)
    inputs = _Inputs(path, root)
    sources = format.sources(path, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    own_pieces = (piece for source in sources for piece in chain(format.pieces(source), ["\n\n"]))
    pieces = chain(*map(inputs.macros, macro_files), inputs.expand(own_pieces, path))
    return Document(path, _spans(path, pieces), format.comment)


def _format(path: Path) -> Format:
    if format := format_of(path):
        return format
    raise InputError(f"{path}: not a kind of document that is read; those end in {', '.join(FORMATS)}")


def _spans(path: Path, pieces: Iterable[Piece]) -> tuple[Span, ...]:
    spans: list[Span] = []
    prose: list[str] = []
    section = 0
    for piece in pieces:
        if isinstance(piece, str):
            prose.append(piece)
        elif isinstance(piece, Heading):
            section += 1
        elif isinstance(piece, Tex) and (piece.excerpt.text.strip() or piece.kind == "directive"):
            body = piece.excerpt.stripped()
            spans.append(Span(piece.kind, body.text, body.source, body.offsets, "".join(prose), section))
            prose.clear()
        if len(spans) > MAX_SPANS:
            raise InputError(f"{path}: more than {MAX_SPANS:,} formulas; split the file")
    return tuple(spans)


class _Inputs:
    """The files that one document draws macros from. Each is read once, which also ends circular inputs."""

    def __init__(self, document: Path, root: Path | None) -> None:
        self._document = document
        self._root = root
        self._seen = {os.path.realpath(document)}
        self._characters = 0

    def expand(self, pieces: Iterable[Piece], file: Path) -> Iterator[Piece]:
        for piece in pieces:
            if not isinstance(piece, Include):
                yield piece
            elif included := self._find(piece.name, file):
                yield from self.macros(included)

    def macros(self, file: Path) -> Iterator[Tex]:
        if os.path.realpath(file) in self._seen:
            return
        self._seen.add(os.path.realpath(file))
        format = format_of(file) or TEX
        text = read_file(file, format.max_bytes)
        self._characters += len(text)
        if len(self._seen) > MAX_INPUT_FILES or self._characters > MAX_INPUT_SIZE:
            limits = f"{MAX_INPUT_FILES} files or {MAX_INPUT_SIZE // MEGABYTE} MB"
            raise InputError(f"{self._document}: its inputs are more than {limits}")
        for source in format.sources(file, text):
            if file.suffix in (".js", ".json"):
                yield from configured_macros(Excerpt.of(source, 0, len(text)))
            for piece in self.expand(format.pieces(source), file):
                if isinstance(piece, Tex) and piece.kind == "macros":
                    yield piece
                elif isinstance(piece, Tex) and re.match(r"\s*\\(?:(?:re)?newcommand|def|Declare)", piece.excerpt.text):
                    yield Tex("macros", piece.excerpt)  # Markdown and HTML keep their definitions in a formula

    def _find(self, name: str, file: Path) -> Path | None:
        """TeX looks in the folder where it was started, which may be any of these."""
        if self._root is None:
            return None
        candidates = (folder / name for folder in (self._document.parent, file.parent, self._root))
        return next((path for path in candidates if os.path.isfile(path) and is_inside(path, self._root)), None)
