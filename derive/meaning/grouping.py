"""A row of factors, grouped: which of them are calls, and how far each function, sum and derivative reaches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from derive.latex.printer import to_latex
from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Cases,
    Derivative,
    Listing,
    Matrix,
    Node,
    Number,
    Product,
    Quotient,
    Scripted,
    Symbol,
    Terms,
    descendants,
)
from derive.meaning.comparisons import is_comparison
from derive.meaning.context import Frame
from derive.meaning.functions import TRIGONOMETRIC, builtin_name
from derive.meaning.names import Key, Mention
from derive.meaning.problems import Unclear
from derive.meaning.survey import bound_letters, stem_of
from derive.meaning.trees import Applied, Enumeration, is_plain, items_of, letter_of, product

_CallOrProduct = Literal["call", "product", "likely call", "likely product"]
_CALL_BRACKETS = ("(", "[", "{", "group")


def grouped(cx: Frame, node: Product) -> tuple[list[Node], list[str]]:
    """The operands of a product and the operators between them, with every call and prefix operator applied."""
    return _Row(cx, node.factors, node.operators).operands(0, len(node.factors))


def is_function(cx: Frame, node: Node) -> bool:
    """Whether the name is certainly a function: the page defines or declares it as one, or it is well known."""
    mention = cx.run.roles.mention(node)
    if mention is None or node in cx.arguments:
        return False
    scope = cx.run.scope
    for key in (mention.key, Key(mention.name)):
        if definition := scope.definition(key):
            return definition.parameters is not None
        if declarations := scope.declarations(key):
            return any(fact.is_function for fact in declarations)
    return builtin_name(mention.name.symbol) is not None


def is_expectation(node: Node) -> bool:
    stem = stem_of(node)
    return stem is not None and stem.name == "E" and stem.font == "bb"


def _is_prefix(node: Node) -> bool:
    base = node.base if isinstance(node, Scripted) else node
    return isinstance(node, BigOperator) or (isinstance(base, Derivative) and base.of is None)


def _bracket_of(node: Node) -> Bracket | None:
    base = node.base if isinstance(node, Scripted) else node
    return base if isinstance(base, Bracket) and base.kind in _CALL_BRACKETS else None


class _Row:
    def __init__(self, cx: Frame, factors: Sequence[Node], operators: Sequence[str]):
        self.cx, self.factors, self.operators = cx, factors, operators

    def operands(self, start: int, stop: int) -> tuple[list[Node], list[str]]:
        operands: list[Node] = []
        operators: list[str] = []
        while start < stop:
            if operands:
                operators.append(self.operators[start - 1])
            operand, start = self._operand(start, stop)
            operands.append(operand)
        return operands, operators

    def _part(self, start: int, stop: int) -> Node:
        return product(self.factors[start:stop], self.operators[start : stop - 1])

    def _touches(self, place: int, stop: int) -> bool:
        """Whether there is a factor at this place, side by side with the one before."""
        return place < stop and not self.operators[place - 1]

    def _operand(self, start: int, stop: int) -> tuple[Node, int]:
        """The operand that starts here, and where the next one starts."""
        factor, following = self.factors[start], start + 1
        if _is_prefix(factor):
            if following == stop:
                raise Unclear(f"`{to_latex(factor)}` has nothing to act on")
            reach = self._reach_of_big_operator if isinstance(factor, BigOperator) else self._reach_of_derivative
            end = reach(factor, following, stop)
            return Applied(factor, self._part(following, end)), end
        if not self._touches(following, stop):
            return factor, following
        argument = self.factors[following]
        bracket = _bracket_of(argument)
        if is_plain(factor, "d") and isinstance(argument, Bracket) and self._is_differential():
            return Applied(factor, argument), following + 1
        if bracket is not None and self._is_call(factor, bracket, bracket is not argument):
            call = Applied(factor, bracket, start=factor.start, end=argument.end)
            return replace(argument, base=call) if isinstance(argument, Scripted) else call, following + 1
        if self._takes_bare_argument(factor, argument):
            end = self._reach_of_function(factor, following, stop)
            return Applied(factor, self._part(following, end)), end
        return factor, following

    def _reach_of_big_operator(self, operator: Node, start: int, stop: int) -> int:
        """A factor without the letter is the same inside a sum as outside it, but not inside a product or maximum."""
        assert isinstance(operator, BigOperator)
        letters = set(bound_letters(operator))
        if operator.op == "sum" or not letters:
            return stop
        end = place = self._operand(start, stop)[1] if not _is_prefix(self.factors[start]) else stop
        while place < stop:
            operand, place = self._operand(place, stop)
            rebound = self.cx.run.roles.bound_in(operand)
            if any(letter_of(node) in letters - rebound for node in descendants(operand)):
                end = place
        note = f"`{to_latex(operator)}` covers all the factors after it"
        covers_all = end < stop and self.cx.run.choose(("reach", operator, self._part(start, stop)), "", note)
        return stop if covers_all else end

    def _reach_of_derivative(self, operator: Node, start: int, stop: int) -> int:
        """To the next written operator or derivative, or over the first operand alone."""
        _, short = self._operand(start, stop)
        long = short
        while self._touches(long, stop) and not isinstance(self.factors[long], Derivative):
            _, long = self._operand(long, stop)
        first = self.factors[start]
        stays_short = _bracket_of(first) is not None or self._is_loss(first) or short > start + 1
        ends = list(dict.fromkeys([short, long, stop] if stays_short else [long, short, stop]))
        if len(ends) == 1:
            return short
        notes = [f"the derivative acts on `{to_latex(self._part(start, end))}`" for end in ends]
        return ends[self.cx.run.choose(("reach", operator, self._part(start, stop)), *notes)]

    def _is_loss(self, node: Node) -> bool:
        mention = self.cx.run.roles.mention(node)
        return mention is not None and self.cx.run.roles.is_usual_loss(mention.name)

    def _takes_bare_argument(self, factor: Node, argument: Node) -> bool:
        """As in `\\log x`, or the differential in `d \\operatorname{tr} X`."""
        stem = stem_of(factor)
        if stem is None:
            return False
        if is_plain(factor, "d"):
            other = stem_of(argument)
            return other is not None and builtin_name(other) is not None and self._is_differential()
        return builtin_name(stem) is not None and is_function(self.cx, factor)

    def _is_differential(self) -> bool:
        run = self.cx.run
        mention = run.roles.mention(Symbol("d"))
        assert mention is not None
        is_value = run.scope.knows(mention.key) or mention.name in run.roles.sizes or self.cx.running("d")
        return bool(run.roles.differentials) and not is_value

    def _reach_of_function(self, function: Node, start: int, stop: int) -> int:
        """`\\sin xy` is sin(xy), but `\\log p\\, y` is more likely log(p)·y."""
        _, short = self._operand(start, stop)
        long = short
        while self._touches(long, stop) and self._is_simple(self.factors[long]):
            _, long = self._operand(long, stop)
        if long == short:
            return short
        stem = stem_of(function)
        runs_on = isinstance(self.factors[start], Number | Quotient) or (stem and builtin_name(stem) in TRIGONOMETRIC)
        ends = (long, short) if runs_on else (short, long)
        notes = [f"{to_latex(function)} acts on `{to_latex(self._part(start, end))}`" for end in ends]
        return ends[self.cx.run.choose(("reach", function, self._part(start, long)), *notes)]

    def _is_simple(self, factor: Node) -> bool:
        if isinstance(factor, Number):
            return True
        return self.cx.run.roles.mention(factor) is not None and not is_function(self.cx, factor)

    # ── Call or product ──

    def _is_call(self, factor: Node, bracket: Bracket, is_scripted: bool) -> bool:
        if isinstance(factor, Derivative):
            return self._is_evaluation(factor, bracket)
        if is_comparison(bracket.body):
            stem = stem_of(factor)
            return (stem is not None and stem.name in ("1", "I", "P", r"\delta")) or is_function(self.cx, factor)
        mention = self.cx.run.roles.mention(factor)
        if mention is None or mention.name.symbol.name in ("0", "1") or mention.name.prefix:
            return False
        if is_expectation(factor) or isinstance(bracket.body, Listing | None):
            return True
        if is_plain(factor, "d"):
            return self._is_differential()
        likely = self._likely_call(factor, mention, bracket, is_scripted)
        if likely in ("call", "product"):
            return likely == "call"
        notes = f"{to_latex(factor)}(…) is a call", f"{to_latex(factor)}(…) is a product"
        return self.cx.run.prefers(("call", mention.name, bracket), *notes, likely == "likely call")

    def _likely_call(self, factor: Node, mention: Mention, bracket: Bracket, is_scripted: bool) -> _CallOrProduct:
        cx, roles = self.cx, self.cx.run.roles
        inside = list(roles.mentions_in(bracket))
        if is_function(cx, factor):
            # In σ(1 − σ), the name stands for its value.
            stands_bare = any(other.name == mention.name for other in inside) and self._has_bare(mention, bracket)
            return "likely product" if stands_bare else "call"
        is_number = factor in cx.arguments or mention.name in roles.sizes or cx.running(mention.name.stem)
        if is_number or (bracket.kind != "(" and not roles.looks_like_function(mention.name)):
            return "product"
        if mention.primes and not cx.run.scope.knows(mention.absorbed.key):
            return "call"
        lone_name = roles.mention(bracket.body) if bracket.body is not None else None
        if cx.run.scope.knows(mention.key):
            # J(w) may recall what the value J depends on.
            definition = cx.run.scope.definition(mention.key)
            if (
                not lone_name
                or not lone_name.is_bare
                or mention.power
                or is_scripted
                or not definition
                or definition.derived
            ):
                return "product"
            related = definition in cx.run.scope.downstream(lone_name.key) or roles.is_scalar(mention.name)
            return "likely call" if related else "product"
        if roles.looks_like_function(mention.name):
            is_factor = isinstance(bracket.body, Terms) or (mention.indices and not lone_name)
            return "likely product" if roles.stands_alone(mention.name) and is_factor else "likely call"
        if mention.power is not None or mention.transposed or isinstance(bracket.body, Matrix | Cases | Enumeration):
            return "product"
        if roles.stands_alone(mention.name):
            return "likely call" if lone_name and lone_name.is_bare and bracket.kind == "(" else "product"
        return "likely product" if isinstance(bracket.body, Terms) or mention.indices else "likely call"

    def _has_bare(self, mention: Mention, bracket: Bracket) -> bool:
        terms = bracket.body.terms if isinstance(bracket.body, Terms) else items_of(bracket.body)
        return any((other := self.cx.run.roles.mention(term)) and other.name == mention.name for term in terms)

    def _is_evaluation(self, factor: Derivative, bracket: Bracket) -> bool:
        """Whether the bracket in `\\frac{df}{dx}(x)` is where the derivative is taken."""
        mention = self.cx.run.roles.mention(factor.of) if factor.of is not None else None
        if mention is None or bracket.kind != "(" or is_comparison(bracket.body):
            return False
        if isinstance(bracket.body, Listing) or bracket.body in factor.by:
            return True
        roles = self.cx.run.roles
        if factor.of is None or not (is_function(self.cx, factor.of) or mention.name.symbol.name in ("f", "g", "h")):
            return False
        notes = "a derivative is taken at the bracket after it", "a derivative is multiplied by the bracket after it"
        is_likely = not isinstance(bracket.body, Terms) and not roles.is_usual_loss(mention.name)
        return self.cx.run.prefers(("at", factor, bracket), *notes, is_likely)
