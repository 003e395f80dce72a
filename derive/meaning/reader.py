"""Reads the formulas of a passage in order, as a person does, and sorts them into facts and chains of claims."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from derive.latex.syntax import Node
from derive.meaning import kinds, neighbours
from derive.meaning.claims import Question
from derive.meaning.declarations import Declared, declared_in
from derive.meaning.equations import EquationReader, Steps
from derive.meaning.formulas import Formula, Passage
from derive.meaning.habits import Habits
from derive.meaning.recorder import Recorder
from derive.meaning.roles import Roles
from derive.meaning.scope import FinalScope, Scope
from derive.meaning.sums import range_in
from derive.meaning.survey import Survey
from derive.meaning.trees import has_derivative, letter_of, letters_in

MAX_LEAD = 4  # formulas between a condition and the claim that it is meant for
MAX_EARLIER = 3  # conditions from further up in a section that are tried on a claim that fails


@dataclass(frozen=True, eq=False)
class Chain:
    formula: Formula
    steps: Steps
    scope: Scope
    beside: tuple[Formula, ...] = ()
    earlier: tuple[Formula, ...] = ()

    def question(self, left: Node, right: Node) -> Question:
        return Question(left, right, self.scope, self.beside, self.earlier)


class Reader:
    def __init__(self, passage: Passage, restates: Callable[[Question], bool]):
        self.formulas = passage.formulas
        statements = [formula.statement for formula in self.formulas if formula.keyword != "layer"]
        self.roles = Roles(Habits(Survey.of(statements)))
        self._recorder = Recorder(self.formulas, self.roles)
        self._equations = EquationReader(self._recorder, restates)
        self._conditions: dict[int, Formula] = {}  # those that are meant for one claim, by position
        self.facts, self.scope = self._recorder.facts, self._recorder.scope
        chains: list[Chain] = []
        for previous, formula in zip([None, *self.formulas], self.formulas, strict=False):
            self._recorder.block += previous is not None and neighbours.is_apart(formula, previous)
            if not formula.is_marked("skip") and (chain := self._read(formula)):
                chains.append(chain)
                self._recorder.block += chain.steps.opening == "claim"
        self.chains = [self._completed(*pair) for pair in zip(chains, [None, *chains], strict=False)]

    def _read(self, formula: Formula) -> Chain | None:
        statement = formula.statement
        if formula.keyword == "output":
            self._recorder.outputs(formula)
        if formula.keyword not in ("", "let", "assume"):
            return None
        is_declaration = self._declare(formula)
        length = len(statement.sides) - (statement.relations[-1:] == ("in",))
        is_equation = length > 1 and bool({*kinds.EQUALITIES, "approx", "gets"} & set(statement.relations))
        if formula.keyword == "assume":
            if not is_declaration:
                self._assume(formula)
        elif is_equation and not kinds.is_about_indices(self.roles, statement):
            # A chain is judged by what was known before it: a restatement must not be its own reference.
            scope = self.scope(formula)
            steps = self._equations.read(formula, length)
            if steps.opening == "equation":
                scope = replace(scope, excluded=formula.position)
            if steps.stop - steps.head > 1 and not formula.keyword:
                return Chain(formula, steps, scope)
        elif not is_declaration and kinds.is_qualifier(self.roles, statement) and not has_derivative(statement):
            self._compare(formula)
        return None

    def _declare(self, formula: Formula) -> bool:
        found = list(declared_in(self.roles, formula.statement))
        if not formula.keyword and any(self._is_a_case(formula, each) for each in found):
            return False
        for number, each in enumerate(found):
            self._recorder.declare(formula, each, number)
        return bool(found)

    def _is_a_case(self, formula: Formula, declared: Declared) -> bool:
        """Whether `x > 0` picks out one case, rather than saying what x can be."""
        key = declared.mention.key
        if declared.shaped:
            return False
        definition = self.scope(formula).definition(key)
        beside = neighbours.same_row(self.formulas, formula)
        qualifies = (
            any(other.statement.relations[:1] == ("=",) for other in beside) and key.name in self.roles.variables
        )
        return qualifies or key.name in self.roles.compared_both_ways or bool(definition and not definition.example)

    def _compare(self, formula: Formula) -> None:
        """A comparison of sizes lasts. Any other is meant for a claim nearby."""
        roles = self.roles
        names = [mention.name for mention in roles.mentions_in(formula.statement)]
        if names and all(name in roles.sizes and name.stem not in roles.habits.summed for name in names):
            self._recorder.assume(formula)
        elif (found := range_in(formula.statement)) is None or found.high is None:
            self._conditions[formula.position] = formula

    def _assume(self, formula: Formula) -> None:
        """A condition on indices or layers is meant for the next claim. Any other lasts."""
        roles, habits = self.roles, self.roles.habits
        plain = [
            side
            for side in formula.statement.sides
            if letter_of(side) or not any(mention.indices or mention.step for mention in roles.mentions_in(side))
        ]
        letters = {letter for side in plain for letter in letters_in(side)} - roles.size_letters
        if any(habits.is_step_letter(letter) or habits.is_index_letter(letter) for letter in letters):
            self._conditions[formula.position] = formula
        else:
            self._recorder.assume(formula, padding=self._equations.pads(formula))

    def _completed(self, chain: Chain, previous: Chain | None) -> Chain:
        """The chain with the conditions that are meant for it."""
        formula = chain.formula
        recent = range(formula.position - 1, max(formula.position - 4 * neighbours.MAX_NEIGHBOURS, -1), -1)
        before = [
            self._conditions[at] for at in recent if at in self._conditions and at not in self._recorder.qualifying
        ]
        before = [other for other in before if other.span.section == formula.span.section]
        leading = [
            other
            for other in before
            if other.keyword or formula.position - other.position <= MAX_LEAD
            if previous is None or _comes_after(other, previous.formula)
        ]
        row, after = (
            [other for other in near(self.formulas, formula) if other.position in self._conditions]
            for near in (neighbours.same_row, neighbours.trailing)
        )
        beside = _one_a_subject([*row, *leading] or after)
        earlier = [other for other in _one_a_subject([*after, *before]) if other not in beside][:MAX_EARLIER]
        return replace(chain, scope=FinalScope(**vars(chain.scope)), beside=tuple(beside), earlier=tuple(earlier))


def _comes_after(condition: Formula, claim: Formula) -> bool:
    return condition.position > claim.last_position and condition.span is not claim.sides[-1].span


def _one_a_subject(conditions: Iterable[Formula]) -> list[Formula]:
    """Of `i = k` and `i ≠ k`, the first in the list."""
    found: dict[frozenset[Node], Formula] = {}
    for condition in conditions:
        found.setdefault(kinds.subject_of(condition.statement), condition)
    return list(found.values())
