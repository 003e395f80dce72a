"""A first pass over a document that only collects evidence: which letters are summed over, declared, defined, …

`derive.meaning.habits` draws the conclusions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Derivative,
    Dots,
    Listing,
    Node,
    Product,
    Quotient,
    Relation,
    Scripted,
    Statement,
    Symbol,
    Terms,
    children,
    descendants,
)
from derive.meaning.sets import Space, listed_space, space_of
from derive.meaning.trees import (
    Enumeration,
    factors_of,
    has_derivative,
    integer_of,
    items_of,
    letter_of,
    subscript_items,
    subscript_of,
    unwrapped,
)

_ARITHMETIC = (Terms, Product, Quotient, Bracket)


def stem_of(node: Node) -> Symbol | None:
    """The letter under all scripts and parentheses."""
    node = unwrapped(node)
    while isinstance(node, Scripted):
        node = unwrapped(node.base)
    return node if isinstance(node, Symbol) else None


def head_of(side: Node) -> Node | None:
    """The name in a left side such as `y_i`, `f(x)` or `\\mathrm{rms}(x)_i`."""
    match factors_of(side):
        case (Scripted(base=Bracket(), primes=primes),) if primes:
            return None
        case (name,) | (name, Bracket(kind="(") | Scripted(base=Bracket(kind="("))) if stem_of(name):
            return None if isinstance(side, Product) and any(side.operators) else name
    return None


def bound_letters(operator: BigOperator) -> Iterator[str]:
    """The letters that the lower limit of a sum names as its own."""
    for item in items_of(operator.lower) if operator.op != "lim" else ():
        if isinstance(item, Relation) and item.relations == ("in",):
            item = subscript_of(item.sides[0]) or item.sides[0]
        elif isinstance(item, Relation):
            item = item.sides[1] if len(item.sides) == 3 else item.sides[0]
        letters = [letter_of(factor) for factor in factors_of(item)]
        yield from filter(None, letters if all(letters) else ())


def _names_in_size(node: Node) -> Iterator[Node]:
    if isinstance(node, _ARITHMETIC):
        for child in children(node):
            yield from _names_in_size(child)
    elif stem_of(node):
        yield node


def _picks_entries(letter: Node, formula: Node) -> bool:
    """Whether the letter is a script by itself, as in w_k, and not only an offset, as in x_{t+k}."""
    scripted = [node for node in descendants(formula) if isinstance(node, Scripted)]
    scripts = [node.sub for node in scripted if node.sub is not None]
    scripts += [unwrapped(node.sup) for node in scripted if isinstance(node.sup, Bracket)]
    return any(letter in subscript_items(script) for script in scripts)


@dataclass
class Survey:
    names: list[Node] = field(default_factory=list)  # every symbol, with its scripts, outside other scripts
    heads: list[Node] = field(default_factory=list)  # the names on the left of an equation
    equations: list[tuple[Node, Node]] = field(default_factory=list)  # each head with its right side
    forward: list[tuple[Node, Node]] = field(default_factory=list)  # those of them with no derivative
    declared: list[tuple[Node, Space]] = field(default_factory=list)
    listed: set[Symbol] = field(default_factory=set)  # the letters of the entries of explicit matrices
    declared_sizes: list[Node] = field(default_factory=list)
    limits: list[Node] = field(default_factory=list)  # the names in upper limits
    numerators: list[Node] = field(default_factory=list)  # the names that are differentiated
    denominators: list[Node] = field(default_factory=list)  # the names that are differentiated by
    summed: list[tuple[str, Node]] = field(default_factory=list)  # a running letter, and the formula where it runs
    bounded: set[str] = field(default_factory=set)  # the letters in ranges such as 0 ≤ u < H
    first_offsets: set[int] = field(default_factory=set)  # where the sums start whose letter picks no entry by itself
    first_values: set[int] = field(default_factory=set)  # where sums and ranges start
    nodes: list[Node] = field(default_factory=list)

    @staticmethod
    def of(statements: Iterable[Statement]) -> Survey:
        survey = Survey()
        for statement in statements:
            survey._note_statement(statement)
            if statement.relations or statement.continues:  # a name alone in a sentence shows nothing
                survey._note_names(statement)
            for node in descendants(statement):
                survey.nodes.append(node)
                survey._note_node(node, statement)
        return survey

    def _note_statement(self, statement: Statement) -> None:
        first = statement.sides[0]
        if statement.relations[:1] in (("=",), (":=",)) and not statement.continues:
            second = statement.sides[1]
            if isinstance(second, Listing) and any(isinstance(item, Dots) for item in second.items):
                self._note_range(items_of(first), second.items[0], second.items[-1], statement)
            elif head := head_of(first):
                self.heads.append(head)
                self.equations.append((head, second))
                if not has_derivative(second):
                    self.forward.append((head, second))
        if statement.relations in (("<=", "<"), ("<=", "<=")) and (letter := letter_of(statement.sides[1])):
            self.bounded.add(letter)
        if listed := listed_space(statement):
            entry, shape, start = listed
            self.declared.append((first, shape))
            self.listed.add(entry)
            self.first_values.add(start)
        if statement.relations[-1:] == ("in",) and (space := space_of(statement.sides[-1])):
            for name in items_of(first):
                self.declared.append((name.item if isinstance(name, Enumeration) else name, space))
            self.declared_sizes += [name for size in space.shape for name in _names_in_size(size)]
            if space.integer and space.high is not None:
                self.declared_sizes += _names_in_size(space.high)
                if not space.is_binary and (low := integer_of(space.low)) is not None:
                    self.first_values.add(low)

    def _note_range(self, letters: Iterable[Node], first: Node | None, last: Node | None, where: Node) -> None:
        self.summed += [(letter, where) for node in letters if (letter := letter_of(node))]
        if (low := integer_of(first)) is not None:
            self.first_values.add(low)
        if last is not None:
            self.limits += _names_in_size(last)

    def _note_node(self, node: Node, statement: Statement) -> None:
        match node:
            case BigOperator(op="sum" | "prod" | "max" | "min"):
                self.summed += [(letter, statement) for letter in bound_letters(node)]
                starts = [item for item in items_of(node.lower) if isinstance(item, Relation)]
                first = starts[0].sides[1] if starts else None
                if (low := integer_of(first)) is not None and not _picks_entries(starts[0].sides[0], statement):
                    self.first_offsets.add(low)
                    first = None
                self._note_range((), first, node.upper, statement)
            case Enumeration():
                self._note_range([node.index], node.first, node.last, node)
            case Derivative():
                self.denominators += node.by
                if node.of is not None and (head := head_of(node.of)):
                    self.numerators.append(head)
            case Product():
                for operator, operand in zip(node.factors, node.factors[1:], strict=False):
                    if isinstance(operator, Derivative) and operator.of is None and stem_of(operand):
                        self.numerators.append(operand)

    def _note_names(self, node: Node) -> None:
        if isinstance(node, Symbol | Scripted) and stem_of(node):
            self.names.append(node)
            if isinstance(node, Scripted) and node.sup is not None and stem_of(node) == Symbol("e"):
                self._note_names(node.sup)
        elif not isinstance(node, BigOperator):
            for child in children(node):
                self._note_names(child)
