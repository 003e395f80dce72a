"""Writes down what formulas declare, define and assume, and retires what they replace."""

from __future__ import annotations

from collections.abc import Sequence

from derive.latex.syntax import BigOperator, Node
from derive.meaning import kinds, neighbours
from derive.meaning.declarations import Declared, Head
from derive.meaning.formulas import Formula
from derive.meaning.names import Key
from derive.meaning.roles import Roles
from derive.meaning.scope import Assumption, Declaration, Definition, Facts, Outputs, Scope
from derive.meaning.staleness import lapses_in
from derive.meaning.trees import DIFFERENTIAL, factors_of, has_derivative, is_numeral, items_of


class Recorder:
    def __init__(self, formulas: Sequence[Formula], roles: Roles):
        self.formulas, self.roles = formulas, roles
        self.facts = Facts(roles)
        self.facts.lapses = lapses_in(formulas, roles)
        self.block = 0  # definitions of one block are neighbours, and may come in any order
        self.qualifying: set[int] = set()  # the positions of comparisons that belong to a definition beside them

    def scope(self, formula: Formula) -> Scope:
        horizon = neighbours.horizon(self.formulas, formula)
        explained = neighbours.horizon(self.formulas, formula, prose=neighbours.SENTENCES // 2)
        return Scope(self.facts, formula.position, horizon, explained, formula.span.section, self.block)

    def qualifiers(self, formula: Formula) -> list[Formula]:
        near = [*neighbours.same_row(self.formulas, formula), *neighbours.trailing(self.formulas, formula)]
        return [other for other in dict.fromkeys(near) if kinds.is_qualifier(self.roles, other.statement)]

    def _where(self, formula: Formula) -> tuple[int, int, int, str]:
        return formula.position, formula.span.section, self.block, str(formula.sides[0].place)

    def outputs(self, formula: Formula) -> None:
        self.facts.outputs.add(None, Outputs(*self._where(formula), items_of(formula.statement.sides[0])))

    def declare(self, formula: Formula, declared: Declared, number: int) -> None:
        """A name that a new section declares afresh is a new thing."""
        key, scope = declared.mention.key, self.scope(formula)
        if declared.shaped and not declared.is_function:
            definition = scope.definition(key)
            values = [definition] if definition and definition.key == key and definition.parameters is None else []
            for fact in (*values, *scope.assumptions(key.name)):
                if fact.section != scope.section and fact.position < formula.position:
                    fact.retired = formula.position
        self.facts.declarations.add(key.name, Declaration(*self._where(formula), **vars(declared), number=number))

    def assume(self, formula: Formula, padding: bool = False, optional: bool = False) -> None:
        fact = Assumption(*self._where(formula), formula.statement, formula.text, padding, optional)
        mentions = self.roles.mentions_in(formula.statement)
        names = dict.fromkeys(each.name for each in mentions if not kinds.is_index_or_constant(self.roles, each))
        for name in [name for name in names if name not in self.roles.sizes] or names:
            for older in self.scope(formula).assumptions(name):
                if _replaces(fact, older):
                    older.retired = formula.position
            self.facts.assumptions.add(name, fact)
        if padding:
            self.qualifying |= {other.position for other in self.qualifiers(formula)}

    def define(
        self, formula: Formula, head: Head, body: Node, alias: bool = False, same_as: Definition | None = None
    ) -> Definition:
        """Record a definition. One that is the `same_as` another is a second form of it, and retires nothing."""
        scope, key = self.scope(formula), head.mention.key
        parameters = {mention.key for node in head.parameters or () if (mention := self.roles.mention(node))}
        named = {key for each in self.roles.mentions_in(body) for key in (each.key, each.absorbed.key)}
        built_on = (scope.definition(used) for used in named - parameters)
        derived = has_derivative(body) or any(used.name.prefix == DIFFERENTIAL for used in named)
        qualifiers = self.qualifiers(formula)
        definition = Definition(
            *self._where(formula),
            mention=head.mention,
            body=body,
            text=formula.text,
            parameters=head.parameters,
            qualifiers=tuple(other.statement for other in qualifiers),
            restrictions=tuple(
                each.statement for each in qualifiers if kinds.confines(self.roles, head, each.statement)
            ),
            uses=frozenset(named | parameters),
            derived=derived or any(fact and fact.derived for fact in built_on),
            alias=alias,
            stated=bool(formula.keyword),
            example=is_numeral(body) and head.parameters is None and not formula.keyword and not qualifiers,
            same_as=same_as,
        )
        older = scope.definition(key)
        if older and older.key == key and not older.example and not definition.example and same_as is None:
            if older.block == self.block and definition.is_partial and older.is_partial:
                definition.other_parts = (*older.other_parts, older)
            else:
                self.retire(older, formula)
        self.qualifying |= {other.position for other in qualifiers if other.span is formula.span}
        self._file(definition)
        return definition

    def retire(self, older: Definition, formula: Formula) -> None:
        """A redefinition also retires the older definitions that used the name, except its neighbours."""
        key = older.key
        for form in older.forms:
            form.retired = formula.position
        for user in self.scope(formula).users(key):
            is_older = user.block != self.block and user.position < formula.position
            if is_older and key in user.uses and not self._binds(user, key):
                user.retired = formula.position

    def _binds(self, function: Definition, key: Key) -> bool:
        return any((mention := self.roles.mention(node)) and mention.key == key for node in function.parameters or ())

    def _file(self, definition: Definition) -> None:
        facts, name = self.facts, definition.key.name
        facts.definitions.add(name, definition)
        facts.in_order.append(definition)
        for used in {key.name for key in definition.uses}:
            facts.users.add(used, definition)
        if name.prefix == DIFFERENTIAL and kinds.introduces_gradient(self.roles, definition.key, definition.body):
            facts.gradient_names.add(None, definition)
        is_value = not definition.mention.indices and not definition.derived and not definition.example
        if is_value and self.roles.is_usual_loss(name):
            facts.losses.add(None, definition)


def _replaces(newer: Assumption, older: Assumption) -> bool:
    """A second condition on the same thing, or a sum of the same entries some way further on, takes its place."""
    left, other = newer.statement.sides[0], older.statement.sides[0]
    are_sums = all(isinstance(factors_of(side)[0], BigOperator) for side in (left, other))
    return left == other or (are_sums and older.position + 1 < newer.position)
