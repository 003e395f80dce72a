"""What each name is, as far as the whole document shows: a size, a loss, a function, or an entry of which array."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Derivative,
    Matrix,
    Node,
    Product,
    Quotient,
    Relation,
    Scripted,
    Statement,
    Symbol,
    children,
    descendants,
)
from derive.meaning.habits import Habits
from derive.meaning.names import Mention, Name
from derive.meaning.survey import bound_letters, stem_of
from derive.meaning.trees import (
    DIFFERENTIAL,
    factors_of,
    integer_of,
    is_capital,
    is_latin,
    is_transpose,
    is_word,
    items_of,
    letter_of,
    unwrapped,
)

_NAMES = (Symbol, Scripted)
_LOSS_LETTERS = {"L", "J", "E", "C", r"\ell", "loss", "cost", "error"}
_FUNCTION_LETTERS = {"f", "g", "h", r"\sigma", r"\phi", r"\varphi", r"\psi", r"\Phi", r"\ell", "l", "L", "J", "p"}


class Roles:
    def __init__(self, habits: Habits):
        self.habits = habits
        survey = habits.survey
        self._mentions: dict[int, tuple[Node, Mention | None]] = {}  # by address, as nodes compare slowly
        self._owners: dict[tuple[Symbol, int, bool], Symbol] = {}
        self.declared_sizes = self._names(survey.declared_sizes)
        limits = self._names(node for node in survey.limits if (mention := self.mention(node)) and not mention.indices)
        self.sizes = self.declared_sizes | {name for name in limits if name.stem not in habits.running or name.sub}
        self.sizes_in_order = sorted(self.sizes, key=lambda name: (name.stem, name.sub, name.sup))
        self.first_indices = sorted(survey.first_values & {0, 1} or survey.first_offsets & {0, 1})
        operators = {operator for node in survey.nodes if isinstance(node, Product) for operator in node.operators}
        self.marks_entrywise = bool(operators & {"odot", "circ"})
        self.losses = self._names(survey.numerators) - self._names(survey.denominators)
        self._settle_owners()
        self._mentions.clear()
        self.losses = self._names(survey.numerators) - self._names(survey.denominators)
        self.losses_in_order = [
            m.name for node in survey.numerators if (m := self.mention(node)) and m.name in self.losses
        ]
        self.size_letters = {name.stem for name in self.sizes if not name.sub} - habits.time_letters
        # The letters that pick an entry or are the argument of a call somewhere, and so can be summed over.
        picking = [item for node in survey.names if (each := self.mention(node)) for item in each.indices]
        calls = [node.body for node in survey.nodes if isinstance(node, Bracket) and node.body is not None]
        self.arguments = {letter_of(item) for item in (*picking, *(part for call in calls for part in items_of(call)))}
        statements = (node for node in survey.nodes if isinstance(node, Statement))
        self.subsets = {statement.sides[0] for statement in statements if statement.relations == ("other",)}
        self.variables = self._names(survey.denominators)
        self.differentials = {name.unprefixed for name in self._names(survey.names) if name.prefix == DIFFERENTIAL}
        self.compared_both_ways = self._compared("<", "<=") & self._compared(">", ">=")
        forward = [*survey.denominators, *(body for _, body in survey.forward)]
        self.primed_values = {each.name for node in forward for each in self.mentions_in(node) if each.primes}
        self._settle_calls()
        self._settle_ranks()
        self.quadratic = set(self._quadratic_forms())

    def mention(self, node: Node) -> Mention | None:
        """As the habits read it, but an entry such as w_{ij} has the name of its matrix W."""
        if not isinstance(node, _NAMES):
            return None
        if (known := self._mentions.get(id(node))) is None:
            known = self._mentions[id(node)] = node, self._owned(self.habits.mention(node))
        return known[1]

    def _owned(self, mention: Mention | None) -> Mention | None:
        if mention is None or not mention.indices:
            return mention
        owner = self._owners.get((mention.name.symbol, len(mention.indices), mention.step is not None))
        return replace(mention, name=replace(mention.name, symbol=owner)) if owner else mention

    def mentions_in(self, node: Node) -> Iterator[Mention]:
        """Every name in a formula, with those in its scripts."""
        mention = self.mention(node)
        if mention is not None:
            yield mention
        for part in children(node) if mention is None else (*mention.indices, *filter(None, [mention.power])):
            yield from self.mentions_in(part)

    def bound_in(self, *nodes: Node) -> set[str]:
        operators = (part for node in nodes for part in descendants(node) if isinstance(part, BigOperator))
        return {letter for operator in operators for letter in bound_letters(operator)}

    def is_usual_loss(self, name: Name) -> bool:
        letter = name.symbol.name
        return (letter.lower() if is_word(name.symbol) else letter) in _LOSS_LETTERS and name.symbol.font != "bold"

    def is_scalar(self, name: Name) -> bool:
        """Whether the name looks like a loss: differentiated, but never differentiated by."""
        return name.symbol.font != "bold" and (name in self.losses or self.is_usual_loss(name))

    def looks_like_function(self, name: Name) -> bool:
        return name in self.primed or is_word(name.symbol) or name.symbol.name in _FUNCTION_LETTERS

    def stands_alone(self, name: Name) -> bool:
        """Whether the name is written somewhere with no bracket after it, in a formula that uses its value."""
        return name in self._uncalled

    def guessed_rank(self, name: Name) -> int:
        """How many axes an undeclared name has, going by its font and by what is done to it."""
        return self._ranks.get(name, 0)

    def _names(self, nodes: Iterable[Node]) -> set[Name]:
        return {mention.name for node in nodes if (mention := self.mention(unwrapped(node)))}

    def _compared(self, *relations: str) -> set[Name]:
        comparisons = [node for node in self.habits.survey.nodes if isinstance(node, Relation | Statement)]
        return self._names(node.sides[0] for node in comparisons if node.relations[:1] in [(r,) for r in relations])

    def _settle_owners(self) -> None:
        habits, survey = self.habits, self.habits.survey
        mentions = [mention for node in survey.names if (mention := habits.mention(node))]
        declared = {
            m.name.symbol: len(m.indices) + len(s.shape) for n, s in survey.declared if (m := habits.mention(n))
        }
        whole = {(m.name.symbol, m.step is not None) for m in mentions if not m.indices and m.name not in self.sizes}
        rows = {(m.name.symbol, m.step is not None) for m in mentions if m.name.symbol.font == "bold"}
        defined = {m.name.symbol for node in survey.heads if (m := habits.mention(node)) and not m.indices}
        by_entries = {m.name.symbol for node in survey.heads if (m := habits.mention(node)) and m.indices}
        counts = {(m.name.symbol, len(m.indices)) for m in mentions if m.indices}
        together = self._written_together()
        for key in {(m.name.symbol, len(m.indices), m.step is not None) for m in mentions if m.indices}:
            symbol, count, stepped = key
            if symbol in declared or is_word(symbol) or symbol.font not in ("", "bold"):
                continue
            rank = count + (symbol.font == "bold" and not is_capital(symbol))
            bold = replace(symbol, font="bold")
            capital = replace(symbol, name=_capitalised(symbol.name))
            capitals = [replace(capital, font="bold"), capital]
            for owner in [bold, *capitals] if rank == 1 else [*capitals, bold]:
                if owner == symbol or (owner, stepped) not in (rows if owner == bold else whole):
                    continue
                if owner != bold and {symbol, owner} <= by_entries:
                    continue
                if owner in declared:
                    fits = rank <= declared[owner] <= max(rank, 2) and (rank > 1 or owner == bold or not symbol.font)
                    fits = fits and (declared[owner] == rank or self._has_unit_axis(owner))
                    fits = fits and (owner == bold or symbol not in defined)
                else:
                    others = {other for stem, other in counts if stem == owner}
                    fits = owner == bold or (symbol not in defined and not others - {rank})
                if fits and (owner.font or ((symbol, owner) not in together and Name(owner) not in self.losses)):
                    self._owners[key] = owner
                    break

    def _has_unit_axis(self, symbol: Symbol) -> bool:
        spaces = [space for node, space in self.habits.survey.declared if node == symbol]
        return any(integer_of(size) == 1 for space in spaces for size in space.shape)

    def _written_together(self) -> set[tuple[Symbol, Symbol]]:
        """An entry and a whole name in one definition, like z_k and Z in e^{z_k}/Z, are different things."""
        pairs: set[tuple[Symbol, Symbol]] = set()
        for head, body in self.habits.survey.forward:
            if isinstance(unwrapped(factors_of(body)[0]), Bracket | Matrix) and not isinstance(body, Product):
                continue
            mentions = [*self.mentions_in(head), *self.mentions_in(body)]
            entries = {mention.name.symbol for mention in mentions if mention.indices}
            pairs |= {(entry, m.name.symbol) for entry in entries for m in mentions if not m.indices and not m.step}
        return pairs

    def _settle_calls(self) -> None:
        survey = self.habits.survey
        called: Counter[Name] = Counter()
        self.primed: set[Name] = set()
        for node in survey.nodes:
            if isinstance(node, Product):
                for factor, operator, following in zip(node.factors, node.operators, node.factors[1:], strict=False):
                    bracket = following.base if isinstance(following, Scripted) else following
                    if not operator and isinstance(bracket, Bracket) and (mention := self.mention(factor)):
                        called[mention.name] += 1
                        if mention.primes:
                            self.primed.add(mention.name)
        values = [body for _, body in survey.forward] + survey.heads
        written = Counter(mention.name for node in survey.names if (mention := self.mention(node)))
        used = {mention.name for node in values for mention in self.mentions_in(node)} | self.variables
        self._uncalled = {name for name in used if written[name] > called[name]}

    def _settle_ranks(self) -> None:
        survey = self.habits.survey
        self._ranks: dict[Name, int] = {}
        for node in survey.names:
            mention, written = self.mention(node), self.habits.mention(node)
            if mention is None or written is None:
                continue
            symbol = written.name.symbol
            if symbol.font == "bold" and not (mention.indices and is_capital(symbol)):
                self._note_array(mention)
            elif mention.indices and (is_capital(mention.name.symbol) or mention.name != written.name):
                self._note_rank(mention.name, len(mention.indices))
        operators = {operator for node in survey.nodes if isinstance(node, Product) for operator in node.operators}
        has_matrices = "otimes" in operators
        multiplied: set[Name] = set()
        divisors: set[Name] = set()
        for node in survey.nodes:
            match node:
                case Scripted(base=base, sup=sup) if sup is not None and is_transpose(factors_of(sup)[-1]):
                    has_matrices = True
                    if inner := self.mention(node) or self.mention(unwrapped(base)):
                        self._note_array(inner)
                case Bracket(kind="||", body=body) if body is not None and (inner := self.mention(body)):
                    self._note_array(inner)
                case Product() if sum(isinstance(f, Symbol | Scripted | Derivative) for f in node.factors) > 1:
                    multiplied |= {m.name for f in node.factors if (m := self.mention(f)) and not m.indices}
                case Quotient():
                    divisors |= self._names(factors_of(node.denominator))
        for name in multiplied - divisors - self.sizes - self.losses if has_matrices else ():
            if is_latin(name.symbol) and is_capital(name.symbol) and name not in self._ranks:
                self._ranks[name] = 2

    def _quadratic_forms(self) -> Iterator[Name]:
        """The A in xᵀAx."""
        for node in self.habits.survey.nodes:
            factors = factors_of(node)
            for left, middle, right in zip(factors, factors[1:], factors[2:], strict=False):
                is_transposed = isinstance(left, Scripted) and left.sup is not None and is_transpose(left.sup)
                if is_transposed and stem_of(left) == stem_of(right) and (mention := self.mention(middle)):
                    yield mention.name

    def _note_array(self, mention: Mention) -> None:
        if not mention.indices:
            self._note_rank(mention.name, 2 if is_capital(mention.name.symbol) else 1)
        elif len(mention.indices) == 1:
            self._note_rank(mention.name, 2)

    def _note_rank(self, name: Name, rank: int) -> None:
        self._ranks[name] = max(rank, self._ranks.get(name, 0))


def _capitalised(letter: str) -> str:
    return "\\" + letter[1:].capitalize() if letter.startswith("\\") else letter.upper()
