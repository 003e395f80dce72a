"""What an `=` means: a definition, a second name, an update, a condition, an equation to solve, or a claim."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Derivative,
    Dots,
    Listing,
    Matrix,
    Node,
    Symbol,
    Terms,
    Unreadable,
    descendants,
)
from derive.meaning import kinds
from derive.meaning.claims import Question
from derive.meaning.declarations import Head, head_in
from derive.meaning.formulas import Formula
from derive.meaning.functions import builtin_name
from derive.meaning.kinds import EQUALITIES
from derive.meaning.names import Key, Mention
from derive.meaning.recorder import Recorder
from derive.meaning.scope import Definition, Scope
from derive.meaning.trees import (
    DIFFERENTIAL,
    Cell,
    Enumeration,
    Irregular,
    factors_of,
    has_derivative,
    is_numeral,
    is_zero,
    letter_of,
    letters_in,
    product,
    unwrapped,
)

# How the first step of a chain is meant. Only a claim can be wrong: an equation may be there to be solved.
Opening = Literal["claim", "equation", "definition"]


@dataclass(frozen=True)
class Steps:
    """The sides of a formula that are to be compared: from `head` up to, but not including, `stop`."""

    opening: Opening
    head: int
    stop: int


class EquationReader:
    """`restates` tells whether a formula for a name that is already defined says the same again."""

    def __init__(self, recorder: Recorder, restates: Callable[[Question], bool]):
        self.recorder, self.roles, self._restates = recorder, recorder.roles, restates
        self._solving = False  # a derivative has been set to zero

    def read(self, formula: Formula, length: int) -> Steps:
        sides, scope = formula.statement.sides[:length], self.recorder.scope(formula)
        if formula.is_marked("check") or (formula.is_marked("erratum") and length == 2):
            return Steps("claim", 0, length)
        self._solving |= has_derivative(sides[0]) and is_zero(sides[-1])
        if self._names_the_result(formula, sides, scope):
            return Steps("claim" if has_derivative(sides[0]) else "equation", 0, length - 1)
        body = self._first_explicit(formula, sides, scope)
        opening = self._opening(formula, sides[0], sides[body], scope)
        if opening != "definition":
            return Steps(opening, 0, length)
        while self._defines_middle(formula, sides, body, scope):
            body += 1
        return Steps(opening, body, length - self._abbreviates(formula, sides[body:], scope))

    # ── Names that are introduced along the way ──

    def _is_new(self, mention: Mention, scope: Scope) -> bool:
        name = mention.name
        is_known = scope.definition(mention.key) or name in self.roles.sizes
        is_kronecker = name.symbol.name == r"\delta" and len(mention.indices) > 1 and not mention.step
        is_constant = is_kronecker or name.symbol.name == "e" or kinds.is_index_or_constant(self.roles, mention)
        return mention.is_bare and not is_known and not is_constant and not any(scope.facts.users.seen(name, scope))

    def _names_the_result(self, formula: Formula, sides: Sequence[Node], scope: Scope) -> bool:
        """In `∂E/∂u = δ` the new name comes last."""
        mention, relation = self.roles.mention(sides[-1]), formula.statement.relations[len(sides) - 2]
        if mention is None or relation not in EQUALITIES or not self._is_new(mention, scope):
            return False
        if mention.name in self.roles.variables:
            return False
        if head_in(self.roles, sides[0]) is not None or not (has_derivative(sides[0]) or relation == ":="):
            return False
        if any(other.name == mention.name for side in sides[:-1] for other in self.roles.mentions_in(side)):
            return False
        self.recorder.define(formula, Head(mention), sides[0])
        return True

    def _first_explicit(self, formula: Formula, sides: Sequence[Node], scope: Scope) -> int:
        """In `\\hat y = P(y = 1 | x) = \\sigma(z)`, it is the last side that says how to compute the first."""
        head = head_in(self.roles, sides[0])
        for number in range(1, len(sides) - 1) if head is not None else ():
            side, middle = sides[number], head_in(self.roles, sides[number])
            if formula.statement.relations[number] not in EQUALITIES or has_derivative(side):
                break
            is_recursive = head is not None and head.parameters and head.mention in self.roles.mentions_in(side)
            if not (is_recursive or self._is_implicit(side, scope)) or (middle and self._is_definable(middle, scope)):
                return number
            if not self._is_implicit(sides[number + 1], scope):
                return number + 1
        return 1

    def _is_implicit(self, side: Node, scope: Scope) -> bool:
        """Whether the side says what the value is without saying how to compute it."""
        for node in descendants(side):
            if isinstance(node, Unreadable | Dots) or (isinstance(node, BigOperator) and node.op in ("int", "lim")):
                return True
            calls = (head_in(self.roles, product(pair)) for pair in pairwise(factors_of(node)))
            if any(head and self._is_unknown(head, scope) for head in calls):
                return True
        return False

    def _is_unknown(self, head: Head, scope: Scope) -> bool:
        name = head.mention.name
        return not scope.knows(head.mention.key) and not builtin_name(name.symbol) and not self.roles.stands_alone(name)

    def _is_definable(self, head: Head, scope: Scope) -> bool:
        if not kinds.can_be_defined(self.roles, head) or not head.mention.is_bare:
            return False
        return self._is_new(head.mention, scope) if head.parameters is None else self._is_unknown(head, scope)

    def _defines_middle(self, formula: Formula, sides: Sequence[Node], body: int, scope: Scope) -> bool:
        """`a = \\sigma(z) = 1/(1 + e^{-z})` defines σ too, or gives it a new meaning."""
        middle = head_in(self.roles, sides[body])
        if middle is None or body + 1 == len(sides) or formula.statement.relations[body] not in EQUALITIES:
            return False
        before = replace(scope, position=scope.position - 1, horizon=scope.position - 1)
        older = before.definition(middle.mention.key) if middle.parameters else None
        is_renewed = (
            older is not None
            and older.block != scope.block
            and kinds.can_be_defined(self.roles, middle)
            and not is_numeral(sides[body + 1])
            and not self._restates(Question(sides[body], sides[body + 1], before))
        )
        if is_renewed or self._is_definable(middle, before):
            self.recorder.define(formula, middle, sides[body + 1])
            return True
        return False

    def _abbreviates(self, formula: Formula, sides: Sequence[Node], scope: Scope) -> bool:
        """`e^{s_i} / \\sum_k e^{s_k} = e^{s_i} / Z` defines Z."""
        found = kinds.abbreviation(*sides[-2:]) if len(sides) > 1 else None
        mention = self.roles.mention(found[0]) if found else None
        if found is None or mention is None or not self._is_new(mention, scope):
            return False
        if self.roles.mention(found[1]) or mention.name in self.roles.variables:
            return False
        self.recorder.define(formula, Head(mention), found[1])
        return True

    # ── The first `=` ──

    def _opening(self, formula: Formula, left: Node, right: Node, scope: Scope) -> Opening:
        relation = formula.statement.relations[0]
        if relation == "gets" and (head := head_in(self.roles, left)):
            self._overwrite(formula, head, right, scope)
        if relation not in EQUALITIES:
            return "equation" if has_derivative(left) and relation == "approx" else "definition"
        if has_derivative(left):
            return "definition" if relation == ":=" else "claim"
        head = head_in(self.roles, left)
        if head is not None and head.mention.primes and self._is_differentiated(head, scope):
            return "claim"
        if head is None or not kinds.can_be_defined(self.roles, head):
            return self._unnamed(formula, left, right, scope)
        return self._named(formula, replace(head, mention=head.mention.absorbed), right, scope)

    def _is_differentiated(self, head: Head, scope: Scope) -> bool:
        """Whether the prime in `f'(x)` or `y'` is a derivative, rather than part of a new name."""
        mention = head.mention
        if scope.knows(mention.absorbed.key):
            return False
        is_defined = scope.definition(mention.key) or scope.definition(Key(mention.name))
        return head.parameters is not None or bool(is_defined and mention.name not in self.roles.primed_values)

    def _unnamed(self, formula: Formula, left: Node, right: Node, scope: Scope) -> Opening:
        """The left side is an expression: a condition such as Σ y = 1, an identity, or an equation to solve."""
        if kinds.differentiates_without_operator(self.roles, left, right):
            return "claim"
        mentions = [each for each in self.roles.mentions_in(left) if not kinds.is_index_or_constant(self.roles, each)]
        of_inputs = mentions and not any(scope.definition(mention.key) for mention in mentions)
        is_condition = kinds.is_unit(right) or kinds.is_transpose_of(left, right)
        if len(formula.statement.sides) == 2 and of_inputs and is_condition:
            self.recorder.assume(formula)
            return "definition"
        if isinstance(left, Matrix) and self._defines_cells(formula, left, right, scope):
            return "definition"
        if (logged := kinds.head_under_logarithm(self.roles, left)) and not scope.definition(logged.mention.key):
            self.recorder.define(formula, logged, product([Symbol("exp"), Bracket("(", right)]))
            return "definition"
        head = head_in(self.roles, left)
        if head and head.parameters and self._is_unknown(head, scope) and not has_derivative(right):
            return "definition"  # as of P(y = 1 | x), though none that can be used
        function = scope.definition(head.mention.key) if head and head.parameters else None
        if function and mentions[1:] and not is_numeral(right) and not self._restates(Question(left, right, scope)):
            self.recorder.retire(function, formula)  # in f(x + ε) = g(x + ε) h(x + ε), f is some other function
        return "equation"

    def _defines_cells(self, formula: Formula, left: Matrix, right: Node, scope: Scope) -> bool:
        """A matrix of new names on the left gives each its entry of the right side."""
        cells = {(r, c): self.roles.mention(cell) for r, row in enumerate(left.rows) for c, cell in enumerate(row)}
        names = {at: each for at, each in cells.items() if each and not each.indices and self._is_new(each, scope)}
        used = {mention.key for mention in self.roles.mentions_in(right)}
        if len({name.key for name in names.values()} - used) < len(cells) or is_numeral(right):
            return False
        for at, name in names.items():
            self.recorder.define(formula, Head(name), Cell(right, (len(left.rows), len(left.rows[0])), at))
        return True

    def _named(self, formula: Formula, head: Head, body: Node, scope: Scope) -> Opening:
        mention, left = head.mention, formula.statement.sides[0]
        existing = scope.definition(mention.key)
        if self.pads(formula):
            self.recorder.assume(formula, padding=True)
        elif existing is None and kinds.states_symmetry(self.roles, left, body):
            self.recorder.assume(formula)
        elif formula.keyword:
            self.recorder.define(formula, head, body)
        elif kinds.lists_entries(self.roles, mention, body):
            pass
        elif kinds.is_update(self.roles, head, body):
            self._overwrite(formula, head, body, scope)
        elif existing is not None and existing.derived:
            return self._for_derivative(formula, head, body, existing, scope)
        elif mention.name.prefix == DIFFERENTIAL and not kinds.introduces_gradient(self.roles, mention.key, body):
            return "claim"
        elif any(not any(letters_in(item)) for item in mention.indices):
            self._single_entry(formula, existing)
        elif existing is not None and not existing.example and not existing.is_partial:
            return self._again(formula, head, body, existing, scope)
        elif not self._is_solution(mention.key, scope):
            self.recorder.define(formula, head, body)
        return "definition"

    def _overwrite(self, formula: Formula, head: Head, body: Node, scope: Scope) -> None:
        """A step of training changes no formula. But after `h = \\tanh h`, it is not known which h is meant."""
        existing = scope.definition(head.mention.key)
        is_forward = existing is not None and not existing.derived and not existing.example
        is_shifted = isinstance(body, Terms) or formula.statement.relations[0] == "gets"
        is_listed = any(isinstance(part, Matrix | Enumeration | Listing | Dots) for part in descendants(body))
        if (
            head.parameters is None
            and not has_derivative(body)
            and not is_listed
            and (is_forward or (not existing and not is_shifted))
        ):
            reason = f"{self.roles.habits.latex(head.mention.key)} is overwritten; give the new value its own name"
            self.recorder.define(formula, head, Unreadable(reason))

    def pads(self, formula: Formula) -> bool:
        """Whether it is `x_t = 0` for an input x, followed by the indices for which that is meant."""
        statement = formula.statement
        mention = self.roles.mention(statement.sides[0])
        if mention is None or not mention.indices or statement.relations != ("=",) or not is_zero(statement.sides[1]):
            return False
        letters = {letter for item in mention.indices for letter in letters_in(item)}
        for other in self.recorder.qualifiers(formula):
            named = [letter for side in other.statement.sides if (letter := letter_of(side)) in letters]
            if len(named) == 1 and not {"=", "!="} & set(other.statement.relations):
                return True
        return formula.keyword == "assume" and bool(letters)

    def _single_entry(self, formula: Formula, existing: Definition | None) -> None:
        """`x_0 = 1`. It shows that the name is an array now, whatever it was before."""
        if existing is not None and not existing.mention.indices and existing.block != self.recorder.block:
            existing.retired = formula.position
        self.recorder.assume(formula, optional=True)

    def _for_derivative(self, formula: Formula, head: Head, body: Node, existing: Definition, scope: Scope) -> Opening:
        """A formula for a name that stands for a derivative is a claim, unless it gives the name a new meaning."""
        name = existing.key.name
        is_usual = name.prefix or name.symbol.name == r"\delta"
        is_helper = not is_usual and not isinstance(unwrapped(existing.body), Derivative)
        may_rename = isinstance(unwrapped(body), Derivative) or (is_helper and existing.section != scope.section)
        if may_rename and not self._restates(Question(formula.statement.sides[0], body, scope)):
            self.recorder.define(formula, head, body)
            return "definition"
        return "claim"

    def _again(self, formula: Formula, head: Head, body: Node, existing: Definition, scope: Scope) -> Opening:
        """A second formula for a forward value."""
        left, is_same_name = formula.statement.sides[0], existing.key == head.mention.key
        if isinstance(body, Irregular):
            return "claim"
        if body == existing.body and head.mention == existing.mention:
            self.recorder.define(formula, head, body, same_as=existing)
        elif (other := self._alias_in(head, body, existing, scope)) is not None:
            self.recorder.define(formula, Head(other), left, alias=True)
        elif is_same_name and is_numeral(body) and head.parameters is None:
            pass  # its value in an example
        elif is_same_name and Dots() in descendants(body) and existing.block == self.recorder.block:
            pass  # the same again, written out in part
        elif self._restates(Question(left, body, scope)):
            if is_same_name and not self._is_circular(head.mention.key, body, scope):
                self.recorder.define(formula, head, body, same_as=existing)
            return "equation"
        else:
            self.recorder.define(formula, head, body)
        return "definition"

    def _is_circular(self, key: Key, body: Node, scope: Scope) -> bool:
        """Whether the formula, as a definition, would lead back to its own name within one layer or time step."""
        pending = [mention.key for mention in self.roles.mentions_in(body)]
        seen: set[Key] = set()
        while pending:
            used = pending.pop()
            if used not in seen and used.step in (None, key.step):
                seen.add(used)
                pending += fact.uses if (fact := scope.definition(used)) else ()
        return key in seen

    def _alias_in(self, head: Head, body: Node, existing: Definition, scope: Scope) -> Mention | None:
        """The second name in `z^L_j = y_j`. The input layer is different: `a^0 = x` is where the rule for a starts."""
        other, step = self.roles.mention(body), head.mention.key.step
        if other is None or not other.is_bare or head.parameters is not None or other.indices != head.mention.indices:
            return None
        is_input = other.name.symbol.name in ("x", "X") or (step is not None and not step.letter and step.offset == 0)
        if is_input or kinds.is_index_or_constant(self.roles, other) or scope.definition(other.key):
            return None
        return None if existing in scope.downstream(other.key) else other

    def _is_solution(self, key: Key, scope: Scope) -> bool:
        """After a gradient is set to zero, a formula for its variable is where that happens, not what it is."""
        is_variable = self._solving and key.name in self.roles.variables
        return is_variable and any(fact.block != self.recorder.block for fact in scope.users(key))
