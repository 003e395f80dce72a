"""Reads the formulas of a passage in order, as a person does, and sorts them into facts and chains of claims."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Derivative,
    Dots,
    Listing,
    Matrix,
    Node,
    Scripted,
    Symbol,
    descendants,
)
from derive.meaning import neighbours
from derive.meaning.claims import Question
from derive.meaning.comparisons import COMPARISONS
from derive.meaning.declarations import Head, declared_in, head_in
from derive.meaning.formulas import Formula, Passage
from derive.meaning.habits import Habits, is_transpose
from derive.meaning.names import Key, Mention, Name
from derive.meaning.roles import Roles
from derive.meaning.scope import Assumption, Declaration, Definition, Facts, FinalScope, Outputs, Scope
from derive.meaning.sums import range_in
from derive.meaning.survey import Survey, stem_of
from derive.meaning.trees import (
    DIFFERENTIAL,
    Enumeration,
    Irregular,
    factors_of,
    has_derivative,
    integer_of,
    is_numeral,
    is_zero,
    items_of,
    letter_of,
    letters_in,
    unwrapped,
)

EQUALITIES = ("=", ":=")

# How the first `=` of a chain is meant. Only a claim can be wrong: an equation may be there to be solved.
Opening = Literal["claim", "equation", "definition"]


@dataclass(frozen=True)
class Chain:
    formula: Formula
    opening: Opening
    scope: Scope
    length: int  # how many of the formula's sides belong to the chain
    beside: tuple[Formula, ...] = ()
    earlier: tuple[Formula, ...] = ()

    def question(self, left: Node, right: Node) -> Question:
        return Question(left, right, self.scope, self.beside, self.earlier)


class Reader:
    """`restates` tells whether a formula for a name that is already defined says the same again."""

    def __init__(self, passage: Passage, restates: Callable[[Question], bool]):
        self.formulas, self._restates = passage.formulas, restates
        self.roles = Roles(Habits(Survey.of(each.statement for each in self.formulas if each.keyword != "layer")))
        self.facts = Facts(self.roles)
        self.chains: list[Chain] = []
        self._conditions: dict[int, Formula] = {}  # those that are meant for one claim, by position
        self._claimed: set[int] = set()  # the comparisons that belong to a definition beside them
        self._block = 0
        self._solving = False  # a derivative has been set to zero
        for previous, formula in zip([None, *self.formulas], self.formulas, strict=False):
            self._block += previous is not None and neighbours.is_apart(formula, previous)
            if not formula.is_marked("skip"):
                self._read(formula)
        starts = [-1, *(chain.formula.last_position for chain in self.chains)]
        self.chains = [self._with_conditions(*pair) for pair in zip(self.chains, starts, strict=False)]

    def scope(self, formula: Formula) -> Scope:
        horizon = neighbours.horizon(self.formulas, formula)
        return Scope(self.facts, formula.position, horizon, formula.span.section)

    def _where(self, formula: Formula) -> tuple[int, int, str]:
        return formula.position, formula.span.section, str(formula.sides[0].place)

    def _read(self, formula: Formula) -> None:
        statement = formula.statement
        if formula.keyword == "output":
            self.facts.outputs.add(None, Outputs(*self._where(formula), items_of(statement.sides[0])))
        if formula.keyword not in ("", "let", "assume"):
            return
        is_declaration = self._declare(formula)
        length = len(statement.sides) - (statement.relations[-1:] == ("in",))
        is_equation = bool({*EQUALITIES, "approx", "gets"} & set(statement.relations))
        if formula.keyword == "assume" and not is_declaration:
            self._assume(formula)
        elif is_equation and length > 1 and not self._is_about_indices(formula):
            self._read_equation(formula, length)
        elif not is_declaration:
            self._read_comparison(formula)

    # ── Shapes and conditions ──

    def _declare(self, formula: Formula) -> bool:
        found = list(declared_in(self.roles, formula.statement))
        scope = self.scope(formula)
        for number, each in enumerate(found):
            key = each.mention.key
            if not each.shaped and not formula.keyword and self._is_a_case(formula, key):
                return False
            definition = scope.definition(key)
            if not each.shaped and definition is not None and not definition.example:
                return False
            if each.shaped and not each.is_function:
                self._retire_older(formula, [*filter(None, [definition]), *scope.assumptions(key.name)], key)
            fact = Declaration(*self._where(formula), **vars(each), number=number)
            self.facts.declarations.add(key.name, fact)
        return bool(found)

    def _is_a_case(self, formula: Formula, key: Key) -> bool:
        """Whether `x > 0` picks out one case, in a document that elsewhere speaks of `x ≤ 0`."""
        return (
            key.name in self.roles.compared_both_ways
            or len(self._row(formula)) > 0
            and key.name in self.roles.variables
            and not any(other.statement.relations[-1:] == ("in",) for other in self._row(formula))
        )

    def _row(self, formula: Formula) -> list[Formula]:
        return neighbours.same_row(self.formulas, formula)

    def _retire_older(self, formula: Formula, facts: Iterable[Definition | Assumption], key: Key) -> None:
        """A name that a new section declares afresh is a new thing."""
        for fact in facts:
            is_same = not isinstance(fact, Definition) or (fact.key == key and fact.parameters is None)
            if fact.section != formula.span.section and fact.position < formula.position and is_same:
                fact.retired = formula.position

    def _is_about_indices(self, formula: Formula) -> bool:
        """As `i = 1, …, n`, `i = k` and `j = y_i` are."""
        first, second = formula.statement.sides[:2]
        letters = [letter_of(item) for item in items_of(first)]
        if isinstance(second, Listing) or not all(letters):
            return isinstance(second, Listing) or isinstance(first, Listing)
        habits = self.roles.habits
        letter = letters[0] or ""
        if not (letter in habits.summed or habits.is_step_letter(letter) or letter.rstrip("'") in ("i", "j", "k")):
            return False
        if Name(Symbol(letter)) in self.roles.sizes and integer_of(second) is not None:
            return False
        mention = self.roles.mention(second)
        is_count = all(not m.indices and not m.name.symbol.font for m in self.roles.mentions_in(second))
        calls = any(isinstance(part, Bracket | BigOperator) for part in descendants(second))
        indices = all(habits.is_index_letter(x) or habits.is_step_letter(x) or x.isupper() for x in letters_in(second))
        return mention is not None or (is_count and not calls and indices)

    def _read_comparison(self, formula: Formula) -> None:
        statement = formula.statement
        if not statement.relations:
            if statement.sides == (Symbol("otherwise"),):
                self._conditions[formula.position] = formula
            return
        if not set(statement.relations) <= {*COMPARISONS, "in"} or has_derivative(statement):
            return
        names = [mention.name for mention in self.roles.mentions_in(statement)]
        if names and all(
            name in self.roles.sizes and not self.roles.habits.is_index_letter(name.stem) for name in names
        ):
            self._add_assumption(formula)
        elif range_in(statement) is None:
            self._conditions[formula.position] = formula

    def _assume(self, formula: Formula) -> None:
        """A condition on indices or layers is meant for the next claim. Any other lasts."""
        habits, sides = self.roles.habits, formula.statement.sides
        plain = [
            letter for side in sides if not self.roles.mention(side) or letter_of(side) for letter in letters_in(side)
        ]
        is_plain = not any(mention.indices for mention in self.roles.mentions_in(formula.statement))
        is_local = any(habits.is_step_letter(letter) or habits.is_index_letter(letter) for letter in plain)
        if (is_local and is_plain and not self._pads(formula)) or any(
            habits.is_index_letter(letter_of(s) or "?") for s in sides
        ):
            self._conditions[formula.position] = formula
        else:
            self._add_assumption(formula, padding=self._pads(formula))

    def _add_assumption(self, formula: Formula, padding: bool = False, optional: bool = False) -> None:
        fact = Assumption(*self._where(formula), formula.statement, formula.text, padding, optional)
        names = dict.fromkeys(m.name for m in self.roles.mentions_in(formula.statement) if not self._is_index(m))
        arrays = [name for name in names if name not in self.roles.sizes]
        for name in arrays or names:
            for older in self.scope(formula).assumptions(name):
                if older.statement.sides[0] == formula.statement.sides[0] or _same_sum(older, fact):
                    older.retired = formula.position
            self.facts.assumptions.add(name, fact)

    def _is_index(self, mention: Mention) -> bool:
        name = mention.name
        is_letter = not mention.indices and not name.sub and self.roles.habits.is_index_letter(name.stem)
        return is_letter or name.symbol.name in ("0", "1", "I")

    def _pads(self, formula: Formula) -> bool:
        """Whether it is `x_t = 0`, followed by the indices for which that is meant."""
        statement = formula.statement
        mention = self.roles.mention(statement.sides[0])
        if mention is None or not mention.indices or statement.relations != ("=",) or not is_zero(statement.sides[1]):
            return False
        letters = {letter for item in mention.indices for letter in letters_in(item)}
        outside = {"<", ">", ">=", "<=", "notin"}
        return bool(formula.keyword) or any(
            outside & set(other.statement.relations)
            and letters & {x for s in other.statement.sides for x in letters_in(s)}
            for other in self._qualifiers(formula)
        )

    def _with_conditions(self, chain: Chain, start: int) -> Chain:
        formula = chain.formula
        position, section = formula.position, formula.span.section
        recent = range(position - 1, max(position - 4 * neighbours.MAX_NEIGHBOURS, -1), -1)
        before = [self._conditions[p] for p in recent if p in self._conditions and p not in self._claimed]
        before = [other for other in before if other.span.section == section]
        leading = [other for other in before if other.position > start and not self._trails(other, start)]
        leading = [other for other in leading if other.keyword or position - other.position <= 4]
        row = [other for other in self._row(formula) if other.position in self._conditions]
        after = [other for other in neighbours.trailing(self.formulas, formula) if other.position in self._conditions]
        beside = _one_a_subject([*row, *leading] or after)
        earlier = [other for other in _one_a_subject([*after, *before]) if other not in beside]
        return replace(chain, scope=FinalScope(**vars(chain.scope)), beside=tuple(beside), earlier=tuple(earlier[:3]))

    def _trails(self, condition: Formula, start: int) -> bool:
        """Whether the condition belongs to the claim before it."""
        return start >= 0 and condition.span is self.formulas[start].sides[-1].span

    # ── Equations ──

    def _read_equation(self, formula: Formula, length: int) -> None:
        sides = formula.statement.sides[:length]
        scope = self.scope(formula)
        if length > 1 and self._names_the_result(formula, sides, scope):
            length -= 1
            opening: Opening = "claim" if has_derivative(sides[0]) else "equation"
        else:
            opening = self._opening(formula, sides, scope)
        is_forced = formula.is_marked("check") or (formula.is_marked("erratum") and length == 2)
        if has_derivative(sides[0]) and is_zero(sides[-1]):
            self._solving = True
        if length > (2 if opening == "definition" else 1) and not formula.keyword:
            self.chains.append(Chain(formula, "claim" if is_forced else opening, scope, length))
            self._block += 1

    def _names_the_result(self, formula: Formula, sides: tuple[Node, ...], scope: Scope) -> bool:
        """In `∂E/∂u = δ` the new name comes last."""
        mention, first = self.roles.mention(sides[-1]), head_in(self.roles, sides[0])
        if mention is None or not mention.is_bare or formula.statement.relations[len(sides) - 2] not in EQUALITIES:
            return False
        name = mention.name
        if first is not None and (len(sides) == 2 or not scope.definition(first.mention.key)):
            return False
        is_used = any(self.facts.users.seen(name, scope)) or name in self.roles.sizes or name in self.roles.variables
        is_repeated = any(other.name == name for side in sides[:-1] for other in self.roles.mentions_in(side))
        is_constant = name.symbol.name in ("0", "1", "I", "e") or (
            name.symbol.name == r"\delta" and len(mention.indices) > 1 and not mention.step
        )
        if is_used or is_repeated or is_constant or scope.definition(mention.key) or formula.is_marked("check"):
            return False
        if not has_derivative(sides[0]) and formula.statement.relations[len(sides) - 2] != ":=":
            return False
        self._define(formula, Head(mention), sides[0], scope)
        return True

    def _opening(self, formula: Formula, sides: tuple[Node, ...], scope: Scope) -> Opening:
        first, second = sides[:2]
        relation = formula.statement.relations[0]
        if formula.is_marked("check") or (formula.is_marked("erratum") and len(sides) == 2):
            return "claim"
        if relation not in EQUALITIES:
            return "equation" if has_derivative(first) and relation == "approx" else "definition"
        if has_derivative(first):
            return "definition" if relation == ":=" else "claim"
        head = head_in(self.roles, first)
        if head is not None and head.mention.primes and self._is_differentiable(head, scope):
            return "claim"
        if head is None or not self._can_define(head):
            return self._unnamed_opening(formula, sides, scope)
        if self._pads(formula):
            self._add_assumption(formula, padding=True)
            self._claimed |= {other.position for other in self._qualifiers(formula)}
            return "definition"
        return self._named_opening(formula, replace(head, mention=head.mention.absorbed()), second, scope)

    def _is_differentiable(self, head: Head, scope: Scope) -> bool:
        if scope.knows(head.mention.absorbed().key):
            return False
        definition = scope.definition(head.mention.key) or scope.definition(Key(head.mention.name))
        return head.parameters is not None or (definition is not None and not self._is_used_primed(head.mention))

    def _is_used_primed(self, mention: Mention) -> bool:
        """Whether x′ is a value of its own: another definition, or a derivative, is written in terms of it."""
        survey = self.roles.habits.survey
        nodes = [*survey.denominators, *(body for _, body in survey.forward)]
        return any(
            other.primes and other.name == mention.name for node in nodes for other in self.roles.mentions_in(node)
        )

    def _can_define(self, head: Head) -> bool:
        mention = head.mention.absorbed()
        names = [self.roles.mention(parameter) for parameter in head.parameters or ()]
        listed = [isinstance(parameter, Enumeration) for parameter in head.parameters or ()]
        is_constant = mention.name.symbol.name in ("0", "1") or (mention.name.symbol.name == "e" and head.mention.power)
        has_names = all(
            is_listed or (name and name.absorbed().is_bare) for name, is_listed in zip(names, listed, strict=True)
        )
        return mention.is_bare and has_names and not is_constant

    def _unnamed_opening(self, formula: Formula, sides: tuple[Node, ...], scope: Scope) -> Opening:
        """The left side is an expression: a condition such as Σ y = 1, an identity, or an equation to solve."""
        first, second = sides[:2]
        if any(mention.name.prefix == DIFFERENTIAL for mention in self.roles.mentions_in(second)) or _is_differential(
            first
        ):
            return "claim"
        if any(isinstance(part, Scripted) and part.primes and not stem_of(part) for part in descendants(first)):
            return "claim"
        stem = stem_of(second)
        is_one = integer_of(second) == 1 or (stem is not None and stem.name in ("1", "I"))
        mentions = [mention for mention in self.roles.mentions_in(first) if not self._is_index(mention)]
        of_inputs = mentions and not any(scope.definition(mention.key) for mention in mentions)
        if len(sides) == 2 and of_inputs and (is_one or _transposes(first, second)):
            self._add_assumption(formula)
            return "definition"
        return "equation"

    def _named_opening(self, formula: Formula, head: Head, body: Node, scope: Scope) -> Opening:
        mention, key = head.mention, head.mention.key
        existing = scope.definition(key)
        question = Question(formula.statement.sides[0], body, scope)
        if _transposes(body, formula.statement.sides[0]) and existing is None:
            self._add_assumption(formula)
        elif self._is_update(head, body) or self._lists_entries(mention, body):
            pass
        elif existing is not None and existing.derived and not formula.keyword:
            is_renamed = (
                isinstance(unwrapped(body), Derivative)
                or existing.section != scope.section
                and not isinstance(unwrapped(existing.body), Derivative)
            )
            if not is_renamed or self._restates(question):
                return "claim"
            self._define(formula, head, body, scope)
        elif key.name.prefix == DIFFERENTIAL and not _is_derivative_by(self.roles, body, key) and not formula.keyword:
            return "claim"
        elif not all(map(letter_of, mention.indices)):
            if existing is not None and not existing.mention.indices and existing.block != self._block:
                existing.retired = formula.position
            self._add_assumption(formula, optional=True)
        elif existing is None or existing.example:
            if not self._is_solution(key, scope) or formula.keyword:
                self._define(formula, head, body, scope)
        elif isinstance(body, Irregular):
            return "claim"
        elif (other := self._alias_in(head, body, existing, scope)) is not None:
            self._define(formula, Head(other), formula.statement.sides[0], scope, alias=True)
        elif existing.key != key and not self._restates(question):
            self._define(formula, head, body, scope)
        elif Dots() in descendants(body) and existing.block == self._block:
            pass  # the same again, written out in part
        elif body == existing.body and mention == existing.mention:
            existing.block = self._block
        elif is_numeral(body) and head.parameters is None and not formula.keyword:
            pass  # the value of a formula in an example
        elif not formula.keyword and self._restates(question):
            return "equation"
        else:
            self._define(formula, head, body, scope)
        return "definition"

    def _is_update(self, head: Head, body: Node) -> bool:
        """Whether the name stands on both sides, as in w = w − η∇L."""
        own = head.mention.key
        if head.parameters is not None:
            return any(head_in(self.roles, node) == head for node in descendants(body))
        uses = [other for other in self.roles.mentions_in(body) if other.key == own or other.absorbed().key == own]
        return any(len(other.indices) == len(head.mention.indices) or not head.mention.indices for other in uses)

    def _lists_entries(self, mention: Mention, body: Node) -> bool:
        """`x = (x_1, …, x_n)` only names the entries."""
        body = body.base if isinstance(body, Scripted) else body
        body = body.body if isinstance(body, Bracket) and body.body is not None else body
        first = body.item if isinstance(body, Enumeration) else body.rows[0][0] if isinstance(body, Matrix) else None
        entry = self.roles.mention(first) if first is not None else None
        return (
            entry is not None
            and bool(entry.indices)
            and entry.name.symbol.name.lower() == mention.name.symbol.name.lower()
        )

    def _alias_in(self, head: Head, body: Node, existing: Definition, scope: Scope) -> Mention | None:
        """The second name in `z^L_j = y_j`. The input layer is different: `a^0 = x` is where the rule for a starts."""
        other, step = self.roles.mention(body), head.mention.key.step
        if other is None or not other.is_bare or head.parameters is not None or self._is_index(other):
            return None
        if other.indices != head.mention.indices or (step is not None and not step.letter and step.offset <= 1):
            return None
        return None if scope.definition(other.key) or existing in scope.downstream(other.key) else other

    def _is_solution(self, key: Key, scope: Scope) -> bool:
        """After a gradient is set to zero, a formula for its variable is where that happens, not what it is."""
        return (
            self._solving and key.name in self.roles.variables and any(f.block != self._block for f in scope.users(key))
        )

    def _define(self, formula: Formula, head: Head, body: Node, scope: Scope, alias: bool = False) -> None:
        key = head.mention.key
        parameters = {mention.key for node in head.parameters or () if (mention := self.roles.mention(node))}
        mentions = list(self.roles.mentions_in(body))
        uses = frozenset({*(m.key for m in mentions), *(m.absorbed().key for m in mentions), *parameters})
        built_on = [fact for used in uses - parameters if (fact := scope.definition(used))]
        derived = (
            has_derivative(body)
            or any(fact.derived for fact in built_on)
            or any(u.name.prefix == DIFFERENTIAL for u in uses)
        )
        is_example = is_numeral(body) and head.parameters is None and not formula.keyword
        if not is_example and (older := scope.definition(key)) and older.key == key and not older.example:
            older.retired = formula.position
            for user in scope.users(key):
                if (
                    key in user.uses
                    and user.block != self._block
                    and user.position < formula.position
                    and not self._binds(user, key)
                ):
                    user.retired = formula.position
        definition = Definition(
            *self._where(formula),
            mention=head.mention,
            body=body,
            parameters=head.parameters,
            qualifiers=tuple(other.statement for other in self._qualifiers(formula)),
            block=self._block,
            uses=uses,
            derived=derived,
            alias=alias,
            example=is_example,
        )
        self.facts.definitions.add(key.name, definition)
        self.facts.in_order.append(definition)
        for name in {used.name for used in uses}:
            self.facts.users.add(name, definition)
        if self.roles.is_usual_loss(key.name) and not head.mention.indices and not derived and not is_example:
            self.facts.losses.add(None, definition)

    def _binds(self, user: Definition, key: Key) -> bool:
        return any((mention := self.roles.mention(node)) and mention.key == key for node in user.parameters or ())

    def _qualifiers(self, formula: Formula) -> list[Formula]:
        near = [*self._row(formula), *neighbours.trailing(self.formulas, formula)]
        return [other for other in near if self._qualifies(other)]

    def _qualifies(self, other: Formula) -> bool:
        statement = other.statement
        if not statement.relations or statement.relations[0] in (*EQUALITIES, "approx"):
            return len(statement.sides) > 1 and self._is_about_indices(other)
        return set(statement.relations) <= {*COMPARISONS, "in"}


def _one_a_subject(conditions: Iterable[Formula]) -> list[Formula]:
    """Of `i = k` and `i ≠ k`, the first in the list."""
    found: dict[frozenset[Node], Formula] = {}
    for condition in conditions:
        found.setdefault(frozenset(condition.statement.sides), condition)
    return list(found.values())


def _same_sum(older: Assumption, newer: Assumption) -> bool:
    return all(isinstance(factors_of(fact.statement.sides[0])[0], BigOperator) for fact in (older, newer)) and (
        older.section != newer.section or older.position + 1 < newer.position
    )


def _transposes(one: Node, other: Node) -> bool:
    """Whether the one is the transpose of the other."""
    if not isinstance(one, Scripted) or one.sup is None or not is_transpose(one.sup):
        return False
    return (unwrapped(one.base) if one.sub is None else replace(one, sup=None)) == other


def _is_differential(side: Node) -> bool:
    first, *rest = factors_of(side)
    return bool(rest) and first == Symbol("d")


def _is_derivative_by(roles: Roles, body: Node, key: Key) -> bool:
    """Whether `dW = ∂L/∂W` introduces the name."""
    derivatives = [node for node in factors_of(unwrapped(body))[:1] if isinstance(node, Derivative)]
    variables = [roles.mention(node) for derivative in derivatives for node in derivative.by]
    is_alone = len(factors_of(unwrapped(body))) == 1 + sum(derivative.of is None for derivative in derivatives)
    return is_alone and any(m and m.name.symbol.name == key.name.symbol.name for m in variables)
