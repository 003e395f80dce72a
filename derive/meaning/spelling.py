"""Joins what the parser had to leave in pieces: `dW` and `\\Delta w` are names, `y[n, t]` is `y_{n,t}`, `MSE` a word.

Whether pieces belong together depends on how the rest of the document uses them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from derive.latex.syntax import (
    BigOperator,
    BigOperatorKind,
    Bracket,
    Derivative,
    Dots,
    Node,
    Number,
    Product,
    Quotient,
    Relation,
    Scripted,
    Statement,
    Symbol,
    Terms,
    descendants,
)
from derive.meaning.ellipses import without_ellipsis
from derive.meaning.functions import builtin_name
from derive.meaning.survey import bound_letters
from derive.meaning.trees import (
    DIFFERENTIAL,
    INCREMENT,
    factors_of,
    integer_of,
    is_latin,
    is_word,
    items_of,
    letter_of,
    letters_in,
    product,
    subscript_of,
    transformed,
)

_BIG_LETTERS: dict[Node, BigOperatorKind] = {Symbol(r"\Sigma"): "sum", Symbol(r"\Pi"): "prod"}
_NEVER_INDEXED = {"E", "1", "I"}  # E[x] is an expectation, and 1[x] an indicator


@dataclass(frozen=True)
class Spelling:
    words: tuple[str, ...]  # runs of bare letters that the document defines, longest first
    differentials: bool  # a d before a name is part of the name
    adjoints: bool  # a bar makes a name into the gradient by it
    big_letters: frozenset[Node]  # Σ and Π, where they are typed for the signs of a sum and a product
    indexed: frozenset[Node]  # the names that take their subscripts in square brackets
    called: frozenset[Node]  # and those that take them in round ones, as in I(i, j)

    @staticmethod
    def of(statements: Sequence[Statement]) -> Spelling:
        equations = [statement for statement in statements if {"=", ":="} & set(statement.relations)]
        words = {word for statement in equations if (word := _defined_word(statement.sides[0]))}
        heads = [factors_of(side) for statement in equations for side in (statement.sides[0], statement.sides[-1])]
        differentials = any(len(head) == 2 and _is_d(head[0]) and _stem(head[1]) for head in heads) or any(
            _is_d(statement.sides[0].factors[0]) for statement in equations if isinstance(statement.sides[0], Product)
        )
        adjoints = any(_introduces_adjoint(*statement.sides[:2]) for statement in equations)
        nodes = [node for statement in statements for node in descendants(statement)]
        indexed = _indexed_names(nodes)
        longest_first = tuple(sorted(words, key=lambda word: (-len(word), word)))
        return Spelling(longest_first, differentials, adjoints, _big_letters(nodes), indexed, _called_arrays(nodes))

    def joined(self, node: Node) -> Node:
        return transformed(transformed(node, self._joined_factors), without_ellipsis)

    def _joined_factors(self, node: Node) -> Node:
        if self.adjoints and isinstance(node, Symbol) and node.accents[-1:] == ("bar",):
            return replace(node, accents=(*node.accents[:-1], DIFFERENTIAL))
        if isinstance(node, Product) and self.big_letters:
            node = replace(node, factors=tuple(map(self._as_operator, node.factors)))
        if isinstance(node, Quotient):  # in g/(d s), the d is a size
            return replace(node, denominator=_with_loose_d(node.denominator))
        if not isinstance(node, Product):
            return node
        factors: list[Node] = []
        operators: list[str] = []
        place = 0
        while place < len(node.factors):
            stop = next((i + 1 for i in range(place, len(node.operators)) if node.operators[i]), len(node.factors))
            factor, used = self._joined_start(node.factors[place:stop])
            if place:
                operators.append(node.operators[place - 1])
            factors.append(replace(factor, start=node.factors[place].start, end=node.factors[place + used - 1].end))
            place += used
        return product(factors, operators) if len(factors) < len(node.factors) else node

    def _as_operator(self, factor: Node) -> Node:
        stem = _stem(factor)
        if stem is None or stem not in self.big_letters:
            return factor
        limits = (factor.sub, factor.sup) if isinstance(factor, Scripted) else ()
        return BigOperator(_BIG_LETTERS[stem], *limits, start=factor.start, end=factor.end)

    def _joined_start(self, run: Sequence[Node]) -> tuple[Node, int]:
        """The name that a run of factors starts with, and how many factors it takes."""
        for word in self.words:
            if _letters(run[: len(word)]) == word:
                return _with_stem(run[len(word) - 1], Symbol(word)), len(word)
        if len(run) < 2:
            return run[0], 1
        prefix = INCREMENT if run[0] == Symbol(r"\Delta") else DIFFERENTIAL if _is_d(run[0]) else None
        stem = _stem(run[1])
        if prefix and stem and not builtin_name(stem) and (prefix == INCREMENT or self.differentials):
            name, used = self._joined_start(run[1:])
            stem = _stem(name) or stem
            return _with_stem(name, replace(stem, accents=(*stem.accents, prefix))), used + 1
        for names, kind in ((self.indexed, "["), (self.called, "(")):
            if _stem(run[0]) in names and (entry := _entry(run[0], run[1], kind)):
                return entry, 2
        return run[0], 1


def _stem(node: Node) -> Symbol | None:
    base = node.base if isinstance(node, Scripted) else node
    return base if isinstance(base, Symbol) else None


def _with_stem(node: Node, stem: Symbol) -> Node:
    return replace(node, base=stem) if isinstance(node, Scripted) else stem


def _is_d(node: Node) -> bool:
    return isinstance(node, Symbol) and node.name == "d" and not node.accents


def _introduces_adjoint(left: Node, right: Node) -> bool:
    """Whether it is `\\bar v = ∂L/∂v`, or the `\\bar L = 1` that a reverse sweep starts with."""
    stem = _stem(left)
    if stem is None or stem.accents[-1:] != ("bar",):
        return False
    plain = replace(stem, accents=stem.accents[:-1])
    if isinstance(right, Derivative):
        return [_stem(variable) for variable in right.by] == [plain]
    return plain.name == "L" and integer_of(right) == 1


def _with_loose_d(node: Node) -> Node:
    stem = _stem(node)
    if stem is None or stem.accents[-1:] != (DIFFERENTIAL,):
        return node
    return product([Symbol("d"), _with_stem(node, replace(stem, accents=stem.accents[:-1]))])


def _letters(run: Sequence[Node]) -> str:
    """The text of a run of plain Latin letters, of which the last may have scripts. Empty for any other run."""
    symbols = [*run[:-1], _stem(run[-1])]
    plain = [s.name for s in symbols if isinstance(s, Symbol) and is_latin(s) and not s.font and not s.accents]
    return "".join(plain) if len(plain) == len(run) else ""


def _defined_word(head: Node) -> str:
    """The word in `MSE = …` or `LL(D) = …`. Two letters alone, as in `Ax = b`, are a product."""
    if not isinstance(head, Product) or any(head.operators):
        return ""
    last = head.factors[-1]
    called = isinstance(last.base if isinstance(last, Scripted) else last, Bracket)
    word = _letters(head.factors[:-1] if called else head.factors)
    if word.startswith("d") and (len(word) <= 2 or word[1].isupper()):
        return ""
    return word if len(word) >= (2 if called and word.isupper() else 3) else ""


def _bracketed(nodes: Sequence[Node], kind: str) -> dict[Symbol, list[tuple[Node, ...]]]:
    """For each name, the items in each bracket of this kind that follows it."""
    uses: dict[Symbol, list[tuple[Node, ...]]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Product):
            for name, operator, following in zip(node.factors, node.operators, node.factors[1:], strict=False):
                bracket = following.base if isinstance(following, Scripted) else following
                stem = None if operator else _stem(name)
                if stem and not builtin_name(stem) and isinstance(bracket, Bracket) and bracket.kind == kind:
                    uses[stem].append(items_of(bracket.body))
    return uses


def _is_arithmetic(item: Node) -> bool:
    return all(isinstance(part, Terms | Product | Number) or letter_of(part) for part in descendants(item))


def _indexed_names(nodes: Sequence[Node]) -> frozenset[Node]:
    """Those with unmistakable subscripts, as in w[k], and those with sums of the same letters, as in x[n + k]."""
    uses = {stem: found for stem, found in _bracketed(nodes, "[").items() if stem.name not in _NEVER_INDEXED}
    certain = [(stem, items) for stem in uses for items in uses[stem] if _look_like_subscripts(items)]
    letters = {letter_of(item) for _, items in certain for item in items}
    shifted = (
        stem
        for stem in uses
        for items in uses[stem]
        if items and all(_is_arithmetic(item) and set(letters_in(item)) & letters for item in items)
    )
    return frozenset([*(stem for stem, _ in certain), *shifted])


def _big_letters(nodes: Sequence[Node]) -> frozenset[Node]:
    """Unlike a covariance, such a letter always stands before something with subscripts, and is never inverted."""
    leading: Counter[Node | None] = Counter()
    for factors in (node.factors for node in nodes if isinstance(node, Product)):
        for place, factor in enumerate(factors):
            if _stem(factor) in _BIG_LETTERS:
                is_raised = isinstance(factor, Scripted) and factor.sup is not None and factor.sub is None
                is_inverted = isinstance(factor, Scripted) and integer_of(factor.sup) == -1
                has_entries = any(subscript_of(part) for later in factors[place + 1 :] for part in descendants(later))
                leading[_stem(factor)] += has_entries and not is_raised and not is_inverted
    return frozenset(letter for letter in _BIG_LETTERS if 0 < leading[letter] == nodes.count(letter))


def _called_arrays(nodes: Sequence[Node]) -> frozenset[Node]:
    """The names that are only ever followed by round brackets of index arithmetic, with a summed letter among it."""
    summed = {letter for node in nodes if isinstance(node, BigOperator) for letter in bound_letters(node)}
    uses = _bracketed(nodes, "(")
    counting = (summed | set("ijklmn")) - set("xyz")

    def counts(item: Node) -> bool:
        return _is_arithmetic(item) and bool(set(letters_in(item)) & counting)

    arrays = {stem for stem, calls in uses.items() if all(items and all(map(counts, items)) for items in calls)}
    has_sums = any(letter_of(item) in summed for stem in arrays for items in uses[stem] for item in items)
    single = {stem for stem in arrays if all(len(items) == 1 and not letter_of(items[0]) for items in uses[stem])}
    return frozenset(arrays - single if has_sums else ())


def _look_like_subscripts(items: tuple[Node, ...]) -> bool:
    """Whether a bracket holds lone letters, several items, or a letter and a number: no factor is written so."""
    if any(isinstance(item, Relation | Dots) for item in items):
        return False
    match items:
        case (Terms(terms=(first, Number())),):
            return letter_of(first) in set("ijklmnt")
        case (item,):
            return letter_of(item) is not None or isinstance(item, Number)
    return len(items) > 1


def _entry(name: Node, factor: Node, kind: str) -> Node | None:
    outer = factor if isinstance(factor, Scripted) and factor.sub is None else None
    bracket = outer.base if outer else factor
    if not isinstance(bracket, Bracket) or bracket.kind != kind or bracket.body is None:
        return None
    if isinstance(bracket.body, Relation) or any(isinstance(s, Symbol) and is_word(s) for s in items_of(bracket.body)):
        return None
    if isinstance(name, Scripted) and name.sub is None:
        entry = replace(name, sub=bracket.body)
    else:
        entry = Scripted(name if isinstance(name, Symbol) else Bracket("(", name), bracket.body)
    return replace(outer, base=entry) if outer else entry
