"""reStructuredText, with the `math` directive and role of Docutils and Sphinx."""

from __future__ import annotations

import re
from collections.abc import Iterator

from derive.documents.delimiters import definitions, equations
from derive.documents.excerpt import Excerpt
from derive.documents.mathjax import configured_macros
from derive.documents.model import Source
from derive.documents.scanner import BLANK_LINE, Piece, Rule, Tex, as_prose, as_tex, heading, hidden, scan, up_to

_MARKUP = r"^([ \t]*+)(?:[-*][ ]+|\d+\.[ ]+)?\.\.[ \t]+"
_INDENTED = r"[^\n]*+(?:(?:\n[ \t]*+(?=\n))*+\n\1[ \t]+[^\n]*+)*+"  # the rest of a line, and all that is indented more
_CODE = "code|code-block|sourcecode|literalinclude|parsed-literal|ipython|jupyter-execute|doctest|test[a-z]+|plot|tikz"


def _math_directive(body: Excerpt) -> Iterator[Piece]:
    return (Tex("display", equation) for equation in equations(body))


_RULES = (
    Rule(as_tex("directive"), rf"{_MARKUP}derive[ ]?::?", _INDENTED),
    Rule(_math_directive, rf"{_MARKUP}math[ ]?::", _INDENTED),
    Rule(configured_macros, rf"{_MARKUP}raw::[ ]+html", _INDENTED),
    Rule(hidden, rf"{_MARKUP}(?:{_CODE})::", _INDENTED),
    Rule(as_prose, _MARKUP, r"[\w:-]+[ ]?::|\[[^\]\n]{1,40}\]|_"),  # other directives and footnotes hold prose
    Rule(hidden, r"^([ \t]*+)\.\.(?=[ \t]|\n[ \t]+\S)", _INDENTED),  # a comment
    Rule(hidden, r"::[ \t]*\n(?:[ \t]*+\n)++([ \t]*)[ \t]", _INDENTED),  # a literal block
    Rule(heading, r"""(?<=\S)[ \t]?\n(?:={3,}|-{3,}|~{3,}|\^{3,}|"{3,}|\*{3,}|#{3,}|\+{3,}|'{3,})[ \t]*$"""),
    Rule(hidden, "``", up_to(BLANK_LINE, "."), "``"),
    Rule(as_tex("inline"), ":math:`", "[^`]+", "`"),
    Rule(as_tex("inline"), "`", "[^`]+", "`:math:"),
    *definitions(as_tex("macros")),
)
_DEFAULT_ROLE = (
    Rule(as_prose, ":[a-z:-]{1,30}:`", "[^`]+", "`"),
    Rule(as_prose, "`", "[^`]+", "`_"),
    Rule(as_tex("inline"), "`", "[^`]+", "`"),
)


def pieces(source: Source) -> Iterator[Piece]:
    backticks_are_math = re.search(r"(?m)^\.\. default-role:: math", source.text)
    return scan(source, (*_RULES, *_DEFAULT_ROLE) if backticks_are_math else _RULES)
