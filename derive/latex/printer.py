"""A syntax tree as LaTeX, in one standard spelling that parses back to an equal tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from derive.latex import syntax, vocabulary
from derive.latex.syntax import Node

_FONTS = {"bold": r"\mathbf", "cal": r"\mathcal", "bb": r"\mathbb", "sf": r"\mathsf", "frak": r"\mathfrak"}
_OPERATORS = {"": " ", "*": " * ", "@": " @ ", "/": " / ", "mod": r" \bmod "}
_RELATIONS = {"!=": r"\neq", "<=": r"\le", ">=": r"\ge", "other": r"\lesssim"}
_SEPARATORS = {",": ", ", ";": "; ", "|": r" \mid ", ":": " : "}
_BRACKETS = {
    "(": ("(", ")"),
    "[": ("[", "]"),
    "{": (r"\{", r"\}"),
    "|": (r"\left|", r"\right|"),
    "||": (r"\left\|", r"\right\|"),
    "<": (r"\langle ", r" \rangle"),
    "floor": (r"\lfloor ", r" \rfloor"),
    "ceil": (r"\lceil ", r" \rceil"),
    "group": ("{", "}"),
}


def to_latex(node: Node) -> str:
    match node:
        case syntax.Number():
            return _number(node)
        case syntax.Symbol():
            return _symbol(node)
        case syntax.Scripted():
            return _scripted(node)
        case syntax.Dots():
            return r"\dots"
        case syntax.Terms(signs, terms):
            first = "-" if signs[0] < 0 else "+" if len(terms) == 1 else ""
            return first + _between(terms, (" + " if sign > 0 else " - " for sign in signs[1:]))
        case syntax.Product(factors, operators):
            return _between(factors, (_OPERATORS.get(operator, rf" \{operator} ") for operator in operators))
        case syntax.Quotient(numerator, denominator):
            return rf"\frac{{{to_latex(numerator)}}}{{{to_latex(denominator)}}}"
        case syntax.Root(body, degree):
            return rf"\sqrt{f'[{to_latex(degree)}]' if degree else ''}{{{to_latex(body)}}}"
        case syntax.Listing(items, separators):
            return _between(items, (_SEPARATORS[separator] for separator in separators))
        case syntax.Bracket():
            return _bracket(node)
        case syntax.Relation(sides, relations):
            return _between(sides, map(_relation, relations))
        case syntax.BigOperator(op, lower, upper):
            return "\\" + op.replace("arg", "arg\\") + _script("_", lower) + _script("^", upper)
        case syntax.Derivative():
            return _derivative(node)
        case syntax.Evaluated(body, at):
            return rf"\left. {to_latex(body)} \right|{_script('_', at)}"
        case syntax.Matrix(rows):
            return _environment("bmatrix", (" & ".join(map(to_latex, row)) for row in rows))
        case syntax.Cases(values, conditions):
            return _environment("cases", map(_case, values, conditions))
        case syntax.Statement(sides, relations, continues):
            lead = _relation(continues).lstrip() if continues not in ("", "+") else ""
            chain = _between(sides, map(_relation, relations))
            return ("+" if continues == "+" and not chain.startswith("+") else lead) + chain
    return "?"


def _between(nodes: Sequence[Node], joints: Iterable[str]) -> str:
    return to_latex(nodes[0]) + "".join(joint + to_latex(node) for joint, node in zip(joints, nodes[1:], strict=True))


def _bracket(node: syntax.Bracket) -> str:
    opening, closing = _BRACKETS[node.kind]
    if node.half_open:
        closing = {"(": "]", "[": ")"}[node.kind]
    body = to_latex(node.body) if node.body else ""
    is_tall = node.kind in ("(", "[", "{") and (r"\frac" in body or r"\sum" in body)
    return rf"\left{opening}{body}\right{closing}" if is_tall else opening + body + closing


def _relation(name: str) -> str:
    spelling = _RELATIONS.get(name) or (f"\\{name}" if name.isalpha() else name)
    return f" {spelling} "


def _number(number: syntax.Number) -> str:
    digits = str(int(number.value * 10**number.decimals)).rjust(number.decimals + 1, "0")
    return f"{digits[: -number.decimals]}.{digits[-number.decimals :]}" if number.decimals else digits


def _symbol(symbol: syntax.Symbol) -> str:
    text = symbol.name
    if f"\\{text}" in vocabulary.FUNCTION_COMMANDS:
        text = f"\\{text}"
    elif len(text) > 1 and text[0] != "\\":
        text = rf"\mathrm{{{text}}}" if text.isalpha() and text.isascii() else rf"\text{{{text}}}".replace("_", r"\_")
    if symbol.font:
        command = r"\boldsymbol" if symbol.font == "bold" and text[0] == "\\" else _FONTS[symbol.font]
        text = f"{command}{{{text}}}"
    for accent in symbol.accents:
        text = rf"\{accent}{{{text}}}"
    return text


def _script(mark: str, script: Node | None) -> str:
    if script is None:
        return ""
    text = to_latex(script)
    if isinstance(script, syntax.Product) and re.fullmatch(r"[a-z]'?( [a-z]'?)+", text):
        closed = text.replace(" ", "")
        text = text if any(word in closed for word in vocabulary.WORDS) else closed
    return mark + (text if len(text) == 1 or text == r"\top" else f"{{{text}}}")


def _scripted(node: syntax.Scripted) -> str:
    base = to_latex(node.base)
    if isinstance(node.base, syntax.Scripted | syntax.Derivative):
        base = f"{{{base}}}"
    return base + "'" * node.primes + _script("_", node.sub) + _script("^", node.sup)


def _derivative(node: syntax.Derivative) -> str:
    power = f"^{node.order}" if node.order > 1 else ""
    if node.style == "nabla":
        return r"\nabla" + _script("_", node.by[0] if node.by else None) + power
    of = f" {to_latex(node.of)}" if node.of else ""
    by = " ".join(rf"\partial {to_latex(variable)}" for variable in node.by)
    return rf"\frac{{\partial{power}{of}}}{{{by}}}"


def _case(value: Node, condition: Node | None) -> str:
    return f"{to_latex(value)} & " + (to_latex(condition) if condition else r"\text{otherwise}")


def _environment(name: str, rows: Iterable[str]) -> str:
    body = r" \\ ".join(rows)
    return rf"\begin{{{name}}} {body} \end{{{name}}}"
