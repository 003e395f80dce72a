"""What a document has said so far: shapes, definitions and conditions, as seen from one formula."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Generic, TypeVar

from derive.latex.syntax import Node, Statement
from derive.meaning.names import Key, Mention, Name
from derive.meaning.roles import Roles
from derive.meaning.sets import Space
from derive.meaning.trees import letter_of

MAX_LOOKBACK = 40  # how many earlier facts about one name are considered


@dataclass(eq=False)
class Fact:
    position: int  # the number of its formula
    section: int
    block: int  # facts of one block are neighbours
    origin: str
    retired: int | None = field(default=None, kw_only=True)  # the formula from which on it no longer holds


@dataclass(eq=False)
class Declaration(Fact):
    mention: Mention
    space: Space
    shaped: bool = True  # false for `ε > 0`, which says nothing of the shape
    is_function: bool = False  # `f: ℝ → ℝ`, or `f(x) ∈ ℝ^d`; the space is that of the result
    takes_arrays: bool = False
    number: int = 0  # among the names that one formula declares


@dataclass(eq=False)
class Definition(Fact):
    mention: Mention
    body: Node
    text: str  # the whole formula
    parameters: tuple[Node, ...] | None  # None unless it is written as a function
    qualifiers: tuple[Statement, ...]  # what stands beside it, such as `0 ≤ p < P`
    restrictions: tuple[Statement, ...]  # those of them that confine it to some entries or values
    uses: frozenset[Key]
    derived: bool = False  # it stands for a derivative or is built from one
    alias: bool = False  # it is a second name for the value that its body names
    stated: bool = False  # by a directive
    example: bool = False  # a bare number, as in "take x = 4"
    same_as: Definition | None = None  # an earlier formula for the same value, perhaps in terms of other names
    other_parts: tuple[Definition, ...] = ()  # neighbours that define the entries which this one leaves out

    @property
    def forms(self) -> list[Definition]:
        """It and the earlier formulas for the same value, latest first."""
        forms = [self]
        while forms[-1].same_as is not None:
            forms.append(forms[-1].same_as)
        return forms

    @property
    def is_partial(self) -> bool:
        return bool(self.restrictions) or not all(map(letter_of, self.mention.indices))

    @cached_property
    def key(self) -> Key:
        return self.mention.key


@dataclass(eq=False)
class Assumption(Fact):
    statement: Statement
    text: str
    padding: bool = False  # the name is zero outside its shape
    optional: bool = False  # it fixes single entries, as x_0 = 1 does, and may have been meant for one example


@dataclass(eq=False)
class Outputs(Fact):
    names: tuple[Node, ...]


AnyFact = TypeVar("AnyFact", bound=Fact)


class Shelf(Generic[AnyFact]):
    """Facts by the name that they concern, in the order of the document."""

    def __init__(self) -> None:
        self._facts: dict[Name | None, list[AnyFact]] = defaultdict(list)

    def add(self, name: Name | None, fact: AnyFact) -> None:
        self._facts[name].append(fact)

    def all(self, name: Name | None) -> list[AnyFact]:
        return self._facts.get(name, [])

    def seen(self, name: Name | None, scope: Scope) -> Iterator[AnyFact]:
        """The facts in force, latest first, and then those that follow closely, as in "where b = …"."""
        facts = self.all(name)
        here = bisect_right(facts, scope.position, key=lambda fact: fact.position)
        for fact in reversed(facts[max(here - MAX_LOOKBACK, 0) : here]):
            is_own = fact.position == scope.excluded
            if not is_own and (fact.retired is None or fact.retired > scope.position):
                yield fact
        yield from (fact for fact in facts[here : here + MAX_LOOKBACK] if fact.position <= scope.horizon)


class Facts:
    """Everything that a document says, from its start or from a `reset`."""

    def __init__(self, roles: Roles):
        self.roles = roles
        self.lapses: dict[Name, list[int]] = {}  # where a name comes back after a long absence
        self.declarations: Shelf[Declaration] = Shelf()
        self.definitions: Shelf[Definition] = Shelf()
        self.in_order: list[Definition] = []
        self.users: Shelf[Definition] = Shelf()  # by each name that a definition uses
        self.assumptions: Shelf[Assumption] = Shelf()
        self.losses: Shelf[Definition] = Shelf()  # under None
        self.gradient_names: Shelf[Definition] = Shelf()  # under None
        self.outputs: Shelf[Outputs] = Shelf()  # under None


@dataclass(frozen=True)
class Scope:
    facts: Facts
    position: int
    horizon: int  # the last formula that is near enough to explain this one
    explained: int  # the last that is so near that it certainly does
    section: int
    block: int
    excluded: int | None = None  # a formula whose own facts are not seen

    @property
    def roles(self) -> Roles:
        return self.facts.roles

    def definition(self, key: Key) -> Definition | None:
        """One for this very step comes before one for any step."""
        candidates = [fact for fact in self.facts.definitions.seen(key.name, self) if fact.key.may_be(key)]
        exact = (fact for fact in candidates if fact.key == key and not (key.step and key.step.is_general))
        general = (fact for fact in candidates if fact.key.step is None or fact.key.step.is_general)
        return next(exact, None) or next(general, None)

    def declarations(self, key: Key) -> list[Declaration]:
        """Those for this very step first. Of the others, only one for any step applies."""
        facts = [fact for fact in self.facts.declarations.seen(key.name, self) if fact.mention.key.may_be(key)]
        exact = [fact for fact in facts if fact.mention.key == key]
        return exact or [fact for fact in facts if fact.mention.key.step and fact.mention.key.step.is_general]

    def knows(self, key: Key) -> bool:
        return bool(self.definition(key) or self.declarations(key))

    def has_rivals(self, fact: Definition | Declaration) -> bool:
        """Whether the document gives the name another meaning anywhere."""
        key = fact.mention.key
        if isinstance(fact, Declaration):
            others = (other for other in self.facts.declarations.all(key.name) if other.mention.key == key)
            return any(other.shaped and other.space.shape != fact.space.shape for other in others)
        meanings = (other for other in self.facts.definitions.all(key.name) if other.key == key and not other.example)
        return len({other.forms[-1].body for other in meanings if not other.other_parts}) > 1

    def users(self, key: Key) -> Iterator[Definition]:
        return (fact for fact in self.facts.users.seen(key.name, self) if any(map(key.may_be, fact.uses)))

    def downstream(self, key: Key) -> list[Definition]:
        """The forward definitions that use the name, directly or through others."""

        def reached() -> Iterator[Definition]:
            seen: set[Definition] = set()
            pending = [key]
            while pending:
                for fact in self.users(pending.pop()):
                    if fact not in seen and not fact.derived:
                        seen.add(fact)
                        pending.append(fact.key)
                        yield fact

        return list(islice(reached(), 5 * MAX_LOOKBACK))

    def upstream(self, definition: Definition) -> set[Name]:
        """The defined names that a definition uses, directly or through others."""
        found: set[Name] = set()
        pending = list(definition.uses)
        while pending:
            key = pending.pop()
            if key.name not in found and (fact := self.definition(key)) and fact.parameters is None:
                found.add(key.name)
                pending += fact.uses
        return found

    def assumptions(self, name: Name) -> Iterator[Assumption]:
        return self.facts.assumptions.seen(name, self)

    def outputs(self) -> Outputs | None:
        return next(self.facts.outputs.seen(None, self), None) or next(iter(self.facts.outputs.all(None)), None)

    def gradient_names(self) -> list[Definition]:
        """Definitions such as dY = ∂L/∂Y, latest first."""
        return list(self.facts.gradient_names.seen(None, self))

    def loss(self) -> Definition | None:
        return next(self.facts.losses.seen(None, self), None)


@dataclass(frozen=True)
class FinalScope(Scope):
    """The same, once the whole passage is read. No fact changes any more, so answers are remembered."""

    def __post_init__(self) -> None:
        for question in (self.definition, self.declarations, self.knows, self.downstream, self.has_rivals):
            object.__setattr__(self, question.__name__, cache(question))
