"""A document's habits of notation, settled once from the whole of it: what the scripts on each letter mean.

`W_q` is a name, `x_i` an entry, `h_{t-1}` a time step, `a^{(l)}` a layer, `x^{(i)}` an example and `x^n` a power.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from derive.latex.printer import to_latex
from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Node,
    Number,
    Product,
    Relation,
    Scripted,
    Symbol,
    Terms,
    descendants,
)
from derive.meaning.names import Key, Mention, Name, script, step_of
from derive.meaning.sets import ONE
from derive.meaning.survey import Survey, stem_of
from derive.meaning.trees import (
    WHOLE_AXIS,
    factors_of,
    integer_of,
    is_capital,
    is_latin,
    is_transpose,
    is_word,
    items_of,
    letter_of,
    letters_in,
    product,
    subscript_items,
    subscript_of,
    unwrapped,
)

USUAL_INDICES = frozenset("ijklmn")
_EULER = Symbol("e")


def _scripted(nodes: list[Node]) -> Iterator[tuple[Symbol, Scripted]]:
    for node in nodes:
        node = unwrapped(node)
        while isinstance(node, Scripted):
            if (stem := stem_of(node)) and stem != _EULER:
                yield stem, node
            node = unwrapped(node.base)


def _superscripts(sup: Node | None) -> tuple[Node, ...]:
    """The separate parts of a superscript such as `[l](i)` or `(1)T`."""
    if sup is None:
        return ()
    parts = factors_of(sup)
    together = isinstance(sup, Product) and not any(sup.operators)
    return parts if together and (isinstance(parts[0], Bracket) or is_transpose(parts[-1])) else (sup,)


def _without_zero(items: tuple[Node, ...]) -> tuple[Node, ...] | None:
    """Where sums start at 1, the bias w_0 or w_{j0} is no entry of w, but a name of its own with the other letters."""
    kept = tuple(item for item in items if integer_of(item) != 0)
    return kept if len(kept) == len(items) - 1 and all(map(letter_of, kept)) else None


def _inside(part: Node) -> Node | None:
    """What the brackets of a superscript such as `(l)` or `[l]` hold."""
    return part.body if isinstance(part, Bracket) and part.kind in ("(", "[") else None


class Habits:
    def __init__(self, survey: Survey):
        self.survey = survey
        self.summed = {letter for letter, _ in survey.summed}
        self._mentions: dict[Node, Mention | None] = {}
        self._declared_ranks = {name: len(space.shape) for name, space in survey.declared if isinstance(name, Symbol)}
        self._values = {stem.name for head in survey.heads if (stem := stem_of(head)) and not stem.font}
        self._size_letters = {letter_of(name) for name in (*survey.declared_sizes, *survey.limits)} - {None}
        self._settle_superscripts()
        self._settle_time_steps()
        self._settle_subscripts()
        self.latex = cache(self._latex)

    # ── What the document has settled ──

    def _settle_superscripts(self) -> None:
        survey = self.survey
        named = [*survey.heads, *survey.denominators, *(name for name, _ in survey.declared)]
        written = [(stem, part) for stem, node in _scripted(survey.names) for part in _superscripts(node.sup)]
        shifted = {step.letter for _, part in written if (step := step_of(part)) and step.letter and step.offset}
        bracketed = {letter_of(inside) for _, part in written if (inside := _inside(part))}
        self._example_letters = {letter for letter in self.summed - shifted - {"l", r"\ell"} if letter in bracketed}
        layered = {stem for stem, part in written if (step := step_of(part)) and step.letter in shifted}
        self._examples = {stem for stem, part in written if letter_of(_inside(part) or stem) in self._example_letters}
        self._examples -= layered | {Symbol(letter) for letter in self._example_letters}
        self._layer_letters: set[str] = set()
        self._raised_indices = False
        self._tagged: set[tuple[Symbol, Node]] = set()
        for stem, node in _scripted(named):
            for part in _superscripts(node.sup):
                step = step_of(part)
                if is_transpose(part) or (step and step.letter in self._example_letters):
                    continue
                if isinstance(part, Product) and all(letter_of(factor) in USUAL_INDICES for factor in part.factors):
                    self._raised_indices = True
                elif step and step.letter and (step.is_general or step.letter == "L" or _inside(part)):
                    self._layer_letters |= {step.letter, step.letter.swapcase()}
                elif isinstance(part, Symbol):
                    self._tagged.add((stem, part))
        if self._raised_indices:
            self._layer_letters -= USUAL_INDICES | {letter.upper() for letter in USUAL_INDICES}
        if self._layer_letters & {"l", r"\ell"}:
            self._layer_letters |= {"l", r"\ell", "L"}
        self._layered = {
            stem
            for stem, part in written
            if not _inside(part) and (step := step_of(part)) and step.letter in self._layer_letters
        }
        self.step_names = {step.letter for _, part in written if (step := step_of(part))}
        self._numbered = {stem for stem, part in written if integer_of(part) in (0, 1)}  # nobody means x to the first
        self._brackets = {stem: part.kind for stem, part in written if isinstance(part, Bracket) and _inside(part)}

    def _settle_time_steps(self) -> None:
        """A subscript counts steps if a name is defined at `t` and used in a definition at `t - 1`."""

        def steps(nodes: list[Node]) -> Iterator[tuple[Symbol, str, int]]:
            for stem, node in _scripted(nodes):
                if node.sub is not None and (step := step_of(items_of(node.sub)[0])) and step.is_general:
                    yield stem, step.letter, step.offset

        defined = set(steps([head for head, _ in self.survey.forward]))
        used = set(steps([part for _, body in self.survey.forward for part in descendants(body)]))
        self.time_letters = {
            letter
            for stem, letter, offset in defined
            if (stem, letter, offset - 1) in used and not self._declared_ranks.get(stem)
        }
        self.timed = {
            stem
            for stem, letter, _ in steps([*self.survey.names, *self.survey.declared_sizes])
            if letter in self.time_letters | (self._layer_letters - self.summed) and not self._declared_ranks.get(stem)
            if letter in self.time_letters or stem not in self._layered | self._brackets.keys()
        }

    def _settle_subscripts(self) -> None:
        written: dict[Symbol, list[tuple[Node, ...]]] = defaultdict(list)
        for stem, node in _scripted(self.survey.names):
            if node.sub is not None and stem not in self.timed:
                written[stem].append(subscript_items(node.sub))
        self._index_letters = self.summed | {
            letter
            for stem, rank in self._declared_ranks.items()
            for items in written[stem]
            if rank and len(items) == rank
            for letter in map(letter_of, items)
            if letter and letter.islower()
        }
        on_heads = {letter for _, node in _scripted(self.survey.heads) if node.sub for letter in letters_in(node.sub)}
        self._index_letters |= on_heads & self.survey.bounded
        for head, body in self.survey.equations:
            self._index_letters |= self._indices_of_head(head, body)
        self.running = self.summed | (self._index_letters & on_heads)  # letters that are no sizes, even in a limit
        self._arity = dict.fromkeys(self.survey.listed, 2)
        for stem, uses in written.items():
            if counts := [len(items) for items in uses if all(self._runs(item, len(items)) for item in items)]:
                self._arity[stem] = max(counts)
        sizes = _scripted(self.survey.declared_sizes + self.survey.limits)
        self._tags = {(stem, node.sub) for stem, node in sizes if not self._declared_ranks.get(stem)}
        declared = [(stem, node.sub) for stem, node in _scripted([name for name, _ in self.survey.declared])]
        for stem, sub in declared:
            if sub is not None and not self._names_a_family(sub, [s for other, s in declared if other == stem]):
                self._tags.add((stem, sub))
        self._settle_labels(written)

    def _indices_of_head(self, head: Node, body: Node) -> set[str]:
        """The t of `y_t = x_{t+1}`, for a declared x, and of `h_{td} = …`, beside an index, if the formula has it."""
        items = subscript_items(sub) if (sub := subscript_of(head)) else ()
        places = [node.sub for stem, node in _scripted(list(descendants(body))) if self._declared_ranks.get(stem)]
        if len(items) > 1 and any(letter_of(item) in self._index_letters for item in items):
            places = [body]
        used = [letter_of(item) for item in items if any(place and item in descendants(place) for place in places)]
        return {letter for letter in used if letter and letter.islower()} - self.time_letters

    def _settle_labels(self, written: Mapping[Symbol, list[tuple[Node, ...]]]) -> None:
        """A letter that is an index elsewhere is a label on a name that is never summed over it, if that name has
        other labels, as W_n has W_z and W_r, or if its definition does not use the index."""
        summed_over = {
            (stem, letter)
            for letter, formula in self.survey.summed
            for stem, node in _scripted(list(descendants(formula)))
            if node.sub is not None and letter in letters_in(node.sub)
        }

        def may_be_label(stem: Symbol, sub: Node | None) -> bool:
            letter = letter_of(sub) if sub is not None else None
            is_array = self._declared_ranks.get(stem) or stem in self.timed or self._arity.get(stem, 0) > 1
            return letter is not None and (stem, letter) not in summed_over and not is_array

        for stem, uses in written.items():
            singles = [items[0] for items in uses if len(items) == 1]
            if len({item for item in singles if isinstance(item, Symbol) and not self._runs(item, 1)}) > 1:
                self._tags |= {(stem, item) for item in singles if may_be_label(stem, item)}
        for head, body in self.survey.equations:
            for stem, node in _scripted([head]):
                if may_be_label(stem, node.sub) and node.sub and not self._indexes_with(body, node.sub):
                    self._tags.add((stem, node.sub))

    def _indexes_with(self, body: Node, letter: Node) -> bool:
        """Whether the formula needs the index: it has it other than as a label or a value, or has no names at all."""
        nodes = list(descendants(body))
        scripts = [(n.base, part) for n in nodes if isinstance(n, Scripted) for part in (n.sub, n.sup) if part]
        places = [part for base, part in scripts if (base, part) not in self._tags]
        places += [node for node in nodes if isinstance(node, BigOperator | Relation)]
        is_value = letter_of(letter) not in self._values and nodes.count(letter) > sum(p == letter for _, p in scripts)
        has_names = any(isinstance(node, Symbol) for node in nodes)
        return any(letter in descendants(place) for place in places) or is_value or not has_names

    def _runs(self, item: Node, count: int) -> bool:
        """Whether a subscript, one of `count`, holds a letter that the document uses as an index."""
        letters = [letter.rstrip("'") for letter in letters_in(item)]
        usual = USUAL_INDICES - self._values if count == 1 else USUAL_INDICES
        return any(letter in self._index_letters or letter in usual for letter in letters)

    def _names_a_family(self, sub: Node, siblings: list[Node | None]) -> bool:
        """Whether `x_i ∈ …` speaks of every i. Among `W_q, W_k, W_v`, the k is no index, though it is elsewhere."""
        if not all(letter_of(item) in self._index_letters for item in subscript_items(sub)):
            return False
        return all(other is None or self._runs(other, 2) for other in siblings) and len(set(siblings)) < 3

    # ── Questions ──

    def is_index_letter(self, letter: str) -> bool:
        letter = letter.rstrip("'")
        return letter in self._index_letters or letter in USUAL_INDICES - self._values

    def is_step_letter(self, letter: str) -> bool:
        return letter in self._layer_letters or letter in self.time_letters

    def may_be_numbered(self, symbol: Symbol) -> bool:
        """Whether a number in a superscript, which reads as a power, could be a layer."""
        return symbol in self._layered and symbol not in self._numbered

    def _latex(self, key: Key) -> str:
        name = key.name
        sub, sup = name.sub, name.sup
        if key.step is not None and name.symbol in self.timed:
            sub = f"{sub},{key.step}" if sub else str(key.step)
        elif key.step is not None:
            sup += {"(": "({})", "[": "[{}]"}.get(self._brackets.get(name.symbol, ""), "{}").format(key.step)
        return name.stem + "'" * name.primes + script("_", sub) + script("^", sup)

    def mention(self, node: Node) -> Mention | None:
        """The node as a name with its scripts sorted out, or None if it is something more than a name."""
        if not isinstance(node, Symbol | Scripted):
            return None
        if node not in self._mentions:
            self._mentions[node] = self._read(node)
        return self._mentions[node]

    # ── Sorting out the scripts of one name ──

    def _read(self, node: Symbol | Scripted) -> Mention | None:
        if isinstance(node, Symbol):
            return Mention(Name(node))
        mention = self.mention(unwrapped(node.base))
        if mention is None or not mention.is_bare:
            return None
        if not isinstance(node.base, Symbol):  # in (W_q)_{ij} and (a^l)^2, the name is complete
            if node.sup is not None or node.primes or node.sub is None:
                return None
            items = subscript_items(node.sub)
            return replace(mention, indices=mention.indices + items) if self._all_run(items) else None
        for part in _superscripts(node.sup):
            mention = self._with_superscript(mention, part)
        if node.sub is not None:
            mention = self._with_subscript(mention, node.sub)
        return replace(mention, primes=node.primes)

    def _all_run(self, items: tuple[Node, ...]) -> bool:
        return all(integer_of(item) is not None or any(letters_in(item)) for item in items)

    def _with_superscript(self, mention: Mention, part: Node) -> Mention:
        symbol = mention.name.symbol
        step, inside = step_of(part), _inside(part)
        if symbol == _EULER and not (is_transpose(part) and (part != Symbol("T") or "e" in self._values)):
            return replace(mention, power=part)
        if is_transpose(part):
            return replace(mention, transposed=True)
        if isinstance(part, Terms) and part.signs == (-1,) and is_transpose(part.terms[0]):
            return replace(mention, transposed=True, power=replace(part, terms=(ONE,)))
        if inside is not None and letter_of(inside) in self._example_letters | (self.summed - self._layer_letters):
            return replace(mention, indices=(*mention.indices, inside))
        if inside is not None and symbol in self._examples:
            return replace(mention, indices=(*mention.indices, inside))
        if self._raised_indices and all((letter_of(factor) or "").islower() for factor in factors_of(part)):
            return replace(mention, indices=(*mention.indices, *factors_of(part)))
        if step is not None and (inside or symbol in (self._layered if step.letter else self._numbered)):
            if step.letter or step.offset >= 0:
                return replace(mention, step=part)
        elif step is None and symbol in self._layered | self._brackets.keys() and self._has_step_letter(part):
            return replace(mention, step=part)
        if isinstance(part, Symbol) and self._is_tag(symbol, part):
            return replace(mention, name=replace(mention.name, sup=to_latex(part)))
        power = part if mention.power is None else product([mention.power, part])
        return replace(mention, power=power)

    def _has_step_letter(self, node: Node) -> bool:
        return any(map(self.is_step_letter, letters_in(node)))

    def _is_tag(self, symbol: Symbol, part: Symbol) -> bool:
        if (symbol, part) in self._tagged or is_word(part) or not part.name.lstrip("\\").isalpha():
            return True
        return is_capital(symbol) and is_capital(part) and part.name not in self._size_letters

    def _with_subscript(self, mention: Mention, sub: Node) -> Mention:
        symbol = mention.name.symbol
        rank = self._declared_ranks.get(symbol, 0)
        items = subscript_items(sub, rank - len(mention.indices) if rank == 1 else rank or self._arity.get(symbol))
        if symbol in self.timed and mention.step is None and self._is_time(items[0]):
            return replace(mention, step=items[0], indices=mention.indices + items[1:])
        if self.survey.first_values == {1} and (kept := _without_zero(items)) is not None and not rank:
            return replace(mention, name=replace(mention.name, sub="0"), indices=mention.indices + kept)
        if (symbol, sub) in self._tags:
            return replace(mention, name=replace(mention.name, sub=to_latex(sub)))
        if self._are_indices(symbol, items):
            return replace(mention, indices=mention.indices + items)
        first, *rest = items
        if rest and ((symbol, first) in self._tags or not self._runs(first, 1)) and "," in to_latex(sub):
            named = replace(mention, name=replace(mention.name, sub=to_latex(first)))
            if step_of(rest[0]) and self._has_step_letter(rest[0]):
                return replace(named, step=rest[0], indices=(*mention.indices, *rest[1:]))
            if all(self._runs(item, len(items)) for item in rest):
                return replace(named, indices=(*mention.indices, *rest))
        return replace(mention, name=replace(mention.name, sub=to_latex(sub)))

    def _is_time(self, item: Node) -> bool:
        letters = list(letters_in(item))
        known = self.time_letters | self._layer_letters | self._size_letters | self.summed | USUAL_INDICES | {"T"}
        return all(letter in known for letter in letters) and (bool(letters) or integer_of(item) is not None)

    def _are_indices(self, symbol: Symbol, items: tuple[Node, ...]) -> bool:
        if all(self._runs(item, len(items)) for item in items):
            labels = [tag for stem, tag in self._tags if stem == symbol and tag is not None]
            return len(items) > 1 or symbol in self._declared_ranks or len(labels) < 2
        # Numbers and other letters are indices where the letter is known to have as many axes.
        if any(letter_of(item) in self.summed for item in items) and all(map(self._may_index, items)):
            return (len(items) > 1 and any(isinstance(item, Number) for item in items)) or self._has_axes(symbol, items)
        return self._has_axes(symbol, items)

    def _has_axes(self, symbol: Symbol, items: tuple[Node, ...]) -> bool:
        axes = self._declared_ranks.get(symbol) or self._arity.get(symbol, 0)
        return (len(items) == axes or 1 < len(items) <= axes) and all(map(self._may_index, items))

    def _may_index(self, item: Node) -> bool:
        if isinstance(item, Symbol):
            return item in WHOLE_AXIS or (
                is_latin(item) and not item.font and (item.name.islower() or item.name in self._size_letters)
            )
        return not isinstance(item, Bracket)
