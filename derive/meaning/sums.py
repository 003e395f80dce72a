"""Sums, products and maxima over indices: which letters run, and how far.

A sum from 1 to N and a sum from 0 to N − 1 both run over a whole axis of size N. Narrower limits become guards.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

from derive.calculus.affine import form, tidy
from derive.ir.build import ONE, ZERO, add, factors_of, mul, neg, sub, total
from derive.ir.nodes import Const, Expr, Index, Reduce, Size
from derive.ir.text import text
from derive.latex.printer import to_latex
from derive.latex.syntax import (
    BigOperator,
    Bracket,
    Dots,
    Listing,
    Node,
    Number,
    Product,
    Relation,
    Statement,
    Symbol,
    Terms,
    children,
    descendants,
)
from derive.meaning import arrays, trees
from derive.meaning.comparisons import indicator
from derive.meaning.context import Frame, Guesses, Running, Value
from derive.meaning.names import Name, Step, step_of
from derive.meaning.problems import NeedsSteps, Unclear
from derive.meaning.roles import Roles
from derive.meaning.sets import space_of
from derive.meaning.sizes import Firmness, Turn
from derive.meaning.survey import bound_letters
from derive.meaning.trees import EXAMPLE, Applied, Enumeration, integer_of, items_of, letter_of, letters_in, site_of

MAX_UNROLLED = 16  # terms of a sum over layers or time steps
FIRST = Symbol("first")  # the lower limit of a sum that gives only its upper one


@dataclass(frozen=True)
class Range:
    letter: str
    low: Node | None = None
    high: Node | None = None  # inclusive


def unbound_letters(roles: Roles, node: Node, ignored: frozenset[str] = frozenset()) -> Iterator[str]:
    """The index letters in subscripts that no sum within the node binds, once for each use."""
    if (mention := roles.mention(node)) is not None:
        scripts = [*mention.indices, *filter(None, [mention.step])]
        yield from (letter for item in scripts for letter in letters_in(item) if letter not in ignored)
        if mention.power is not None:
            yield from unbound_letters(roles, mention.power, ignored)
        return
    for child in children(node):
        if isinstance(child, BigOperator):
            ignored |= set(bound_letters(child))
        else:
            yield from unbound_letters(roles, child, ignored)
    if (sub_ := trees.subscript_of(node)) is not None:
        yield from (letter for letter in letters_in(sub_) if letter not in ignored and letter.islower())


@lru_cache(maxsize=1 << 12)
def shared_letters(roles: Roles, node: Product) -> list[str]:
    """The unbound letters that pick entries in several of the factors, rather than name a layer or a size."""

    def picks_entries(letter: str) -> bool:
        is_size = Name(Symbol(letter)) in roles.sizes and not roles.habits.is_index_letter(letter)
        return letter.lstrip("\\").islower() and not is_size and not roles.habits.is_step_letter(letter)

    uses = Counter(letter for factor in node.factors for letter in dict.fromkeys(unbound_letters(roles, factor)))
    return [letter for letter, count in uses.items() if count > 1 and picks_entries(letter)]


def reduction(cx: Frame, operator: BigOperator, operand: Node) -> Value:
    if operator.op not in ("sum", "prod", "max", "min"):
        raise Unclear(f"{'integrals' if operator.op == 'int' else 'minimisers'} are not checked")
    ranges, restrictions = ranges_of(cx, operator, operand)
    if cx.side == "definition":
        cx.run.marks.add("explicit sum")
    if _is_over_examples(cx, operator, operand, ranges):
        return _over_examples(cx, operator, operand)
    if not ranges:
        value = cx.value(operand)
        if operator.op == "sum" and operator.lower is None and not value.axes:
            cx.run.guesses.learn("mode", "examples", True)
        if not value.axes or operator.lower is not None:
            raise Unclear("it is not clear which index the sum runs over")
        if len(value.indices) > 1:
            cx.run.unsure("the sum does not say which axes it runs over")
        return reduced(operator.op, value.indices, Value(value.body), ())
    if unrolled := [part for part in ranges if cx.run.guesses.get("unrolled", (cx.owner, part.letter), False)]:
        return _unrolled(cx, operator, unrolled[0], [part for part in ranges if part != unrolled[0]], operand)
    inner, indices, limits = bind(cx, ranges, site_of(operator))
    value = inner.value(operand)
    guards = [restriction_guard(inner, restriction) for restriction in (*limits, *restrictions)]
    letters = {part.letter for part in ranges}
    if operator.op in ("max", "min") and not letters.issubset(unbound_letters(cx.run.roles, operand)):
        raise Unclear("a minimum or maximum over a real variable is not checked")
    if operator.op == "prod" and len(value.axes) > 1:
        raise Unclear("a product of matrices over an index is not read")
    return reduced(operator.op, indices, value, [part for each in guards for part in factors_of(each)])


def _is_over_examples(cx: Frame, operator: BigOperator, operand: Node, ranges: Sequence[Range]) -> bool:
    """In `\\sum_x (a - y)^2`, and under a bare Σ, the data have an index that is never written."""
    if operator.op != "sum" or operator.upper is not None:
        return False
    if operator.lower == Symbol("x") and "x" not in cx.run.roles.arguments:
        cx.run.guesses.learn("mode", "examples", True)
        return True
    return not ranges and operator.lower is None and cx.run.guesses.get("mode", "examples", False)


def _over_examples(cx: Frame, operator: BigOperator, operand: Node) -> Value:
    cx.run.unsure("the sum does not say which names vary from one example to the next")
    inner, indices, _ = bind(cx, [Range(EXAMPLE)], site_of(operator))
    return reduced("sum", indices, inner.value(operand), ())


def restriction_guard(cx: Frame, restriction: Node) -> Expr:
    condition = indicator(cx, restriction)
    if condition.axes:
        raise Unclear(f"the limit `{to_latex(restriction)}` compares arrays")
    return condition.body


def reduced(op: str, indices: Sequence[Index], value: Value, guards: Sequence[Expr]) -> Value:
    guards = tuple(guard for guard in guards if guard is not ONE)
    if op == "sum":
        return arrays.mapped(value, lambda body: total(indices, mul(*guards, body)))
    if op == "min":
        return arrays.mapped(value, lambda body: neg(Reduce("max", tuple(indices), neg(body), guards)))
    return arrays.mapped(value, lambda body: Reduce("max" if op == "max" else "product", tuple(indices), body, guards))


def ranges_of(cx: Frame, operator: BigOperator, operand: Node) -> tuple[list[Range], list[Node]]:
    """The running letters with their limits, and the further comparisons that restrict them."""
    ranges: list[Range] = []
    restrictions: list[Node] = []
    waiting: list[str] = []  # in `i, j = 1`, the i shares the limits of the j
    separators = operator.lower.separators if isinstance(operator.lower, Listing) else ()
    such_that = next((place + 1 for place, mark in enumerate(separators) if mark in (":", "|")), None)
    items = _with_shared_limits(items_of(operator.lower))
    for item in items[:such_that]:
        found = range_in(item, operator.upper)
        if found is not None and found.letter not in [part.letter for part in ranges]:
            ranges += [replace(found, letter=letter) for letter in (*waiting, found.letter)]
            waiting = []
        elif letter := _member_of_named_set(cx, item):
            waiting.append(letter)
        elif isinstance(item, Relation):
            restrictions.append(item)
        elif all(letters := [letter_of(factor) for factor in trees.factors_of(item)]):
            waiting += filter(None, letters)
        else:
            raise Unclear(f"the limit `{to_latex(item)}` of a sum is not understood")
    restrictions += items[such_that:] if such_that else ()
    if restrictions and not waiting and not ranges:
        waiting = _restricted_letters(cx, restrictions[0], operand)
    elif operator.lower is None:
        waiting = [letter for letter in dict.fromkeys(unbound_letters(cx.run.roles, operand)) if not cx.running(letter)]
        waiting = [letter for letter in waiting if cx.run.roles.habits.is_index_letter(letter)]
    first = None if operator.upper is None else FIRST
    ranges += [_declared_range(cx, letter) or Range(letter, first, operator.upper) for letter in waiting]
    return ranges, restrictions


def _member_of_named_set(cx: Frame, item: Node) -> str | None:
    """The i in `i ∈ D` or `x_i ∈ D`. Where a step has one such set, it is the whole axis."""
    match item:
        case Relation((member, where), ("in",)) if not any(isinstance(n, Bracket) for n in descendants(where)):
            if where in cx.run.roles.subsets or "values" in cx.run.marks:
                return None
            letter = letter_of(trees.subscript_of(member) or member)
            if letter and not any(cx.running(other) for other in letters_in(trees.subscript_of(where) or Dots())):
                cx.run.met.sets.add((cx.run.side, to_latex(where)))
                return letter if len({name for _, name in cx.run.met.sets}) == 1 else None
    return None


def _with_shared_limits(items: Sequence[Node]) -> Sequence[Node]:
    """`0 ≤ r, s < K` gives both limits to each letter."""
    match items:
        case (Relation((low, first), ("<=" | "<" as above,)), *middle, Relation((last, high), ("<=" | "<" as below,))):
            letters = [first, *middle, last]
            if integer_of(low) is not None and all(map(letter_of, letters)):
                return [Relation((low, letter, high), (above, below)) for letter in letters]
    return items


def range_in(item: Node, upper: Node | None = None) -> Range | None:
    """The range in `i = 1` (below an upper limit), `i = 1, …, n`, `0 ≤ k < K` or `i ∈ {1, …, n}`."""
    if not isinstance(item, Relation | Statement):
        return None
    sides, relations = item.sides, item.relations
    match sides, relations:
        case (name, Listing(items=(low, *middle, high))), ("=",) if (letter := letter_of(name)) and Dots() in middle:
            return Range(letter, low, high)
        case (name, Bracket(kind="[", body=body)), ("in",) if (letter := letter_of(name)) and len(items_of(body)) == 1:
            return Range(letter, FIRST, body)
        case (name, where), ("in",) if (letter := letter_of(name)) and (space := space_of(where)) and not space.strict:
            return Range(letter, space.low, space.high) if space.low and space.high else None
        case (name, low), ("=",) if (letter := letter_of(name)) and (upper or integer_of(low) is not None):
            return Range(letter, low, upper)
        case (low, name, high), ("<=" | "<", "<=" | "<") if letter := letter_of(name):
            return Range(letter, _shifted(low, relations[0] == "<", 1), _shifted(high, relations[1] == "<", -1))
    return None


def _shifted(limit: Node, strict: bool, by: int) -> Node:
    return Terms((1, by), (limit, Number(ONE.value))) if strict else limit


def _declared_range(cx: Frame, letter: str) -> Range | None:
    mention = cx.run.roles.mention(Symbol(letter))
    for fact in cx.run.scope.declarations(mention.key) if mention else ():
        if fact.space.integer and fact.space.high is not None and not fact.space.shape:
            return Range(letter, fact.space.low, fact.space.high)
    return None


def _restricted_letters(cx: Frame, restriction: Node, operand: Node) -> list[str]:
    """In `i ≠ m` the first letter runs; in `θ < y_i`, the index that nothing else binds."""
    if isinstance(restriction, Relation) and restriction.relations[0] == "in":
        raise Unclear(f"the set in `{to_latex(restriction)}` is not known")
    sides = restriction.sides if isinstance(restriction, Relation) else ()
    plain = [letter for side in sides if (letter := letter_of(side))]
    roles = cx.run.roles
    plain = [letter for letter in plain if letter in set(unbound_letters(roles, operand))] or plain
    letters = [letter for letter in plain if roles.habits.is_index_letter(letter) and letter.isascii()]
    letters = [letter for letter in letters if not letter.startswith("\\")] or list(unbound_letters(roles, restriction))
    new = [letter for letter in dict.fromkeys(letters) if not cx.running(letter)]
    return new or letters[:1]


def bind(cx: Frame, ranges: Sequence[Range], site: Hashable) -> tuple[Frame, list[Index], list[Node]]:
    """A frame in which the letters run, their indices, and the limits that are left to impose as guards."""
    indices: list[Index] = []
    limits: list[Node] = []
    for part in ranges:
        index = cx.open_index(part.letter, site)
        origin, is_whole = _origin(cx, part, index, (cx.owner, cx.side, site, part.letter))
        if not is_whole:
            letter = trees.letter_node(part.letter)
            pairs = [(part.low, letter), (letter, part.high)]
            limits += [Relation((a, b), ("<=",)) for a, b in pairs if a and b and a != FIRST]
        cx = cx.binding({part.letter: Running(index, origin)})
        indices.append(index)
    return cx, indices, limits


def _origin(cx: Frame, part: Range, index: Index, site: Hashable) -> tuple[Expr | None, bool]:
    """Where the letter starts to count, and whether its limits span the whole axis."""
    if part.low is None and part.high is None:
        return None, True
    # With no lower limit, as in Σ_i^n, the upper one is the number of terms.
    low = None if part.low in (None, FIRST) else cx.integer(part.low or Dots())
    high = None if part.high in (None, Symbol(r"\infty")) else cx.integer(part.high or Dots())
    if part.high == Symbol(r"\infty"):
        raise Unclear("infinite sums are not checked")
    starts_axis = low is None or (not low.free and all(term == () or weight < 0 for term, weight in form(low).items()))
    starts_axis = starts_axis and not (isinstance(low, Const) and low.value > 1)
    if starts_axis and high is None:
        return low, True
    if starts_axis and high is not None and not high.free and not cx.run.guesses.get("limits", site, False):
        count = high if low is None else tidy(add(sub(high, low), 1))
        if low is None and form(count).get((), 0) < 0:
            count, low = tidy(add(count, 1)), ZERO
        turn = Turn.COUNT if cx.side == "definition" or isinstance(count, Const) else Turn.CLAIMED_COUNT
        cx.run.postpone(turn, partial(_settle_count, index, count, site), count)
        return low, True
    origin = ZERO if low is ZERO else cx.first_index()
    if high is not None:
        cx.run.postpone(Turn.REACH if high.free else Turn.LAST, partial(_settle_reach, index, sub(high, origin)))
    return origin, False


def _settle_count(index: Index, count: Expr, site: Hashable, guesses: Guesses) -> None:
    sizes = guesses.sizes
    if sizes.unify(index.extent, count):
        return
    extent, count = sizes.resolved(index.extent), sizes.resolved(count)
    excess = tidy(sub(count, extent))
    unrelated = not sizes.related(count, extent) and (isinstance(count, Size) or isinstance(extent, Size))
    if unrelated or (isinstance(excess, Const) and excess.value > 0):
        raise Unclear(f"the sum over {index.name} has {text(count)} terms, but its axis has {text(extent)} entries")
    guesses.learn("limits", site, True)


def _settle_reach(index: Index, last: Expr, guesses: Guesses) -> None:
    """An index that stands on no axis by itself runs as far as its upper limit can be."""
    sizes = guesses.sizes
    for other in last.free:  # and the t in an upper limit N − 1 − t runs for as long as the sum has terms
        if form(last).get((other,)) == -1 and sizes.firmness(other.extent) == Firmness.INDEX:
            sizes.unify(other.extent, add(sizes.largest(last), 1))
    if sizes.firmness(index.extent) == Firmness.INDEX or (not last.free and not sizes.is_declared(index.extent)):
        if not sizes.related(index.extent, sizes.largest(last)):
            sizes.unify(index.extent, add(sizes.largest(last), 1))
    elif not last.free and not sizes.related(index.extent, last) and not isinstance(tidy(last), Const):
        raise Unclear(f"the sum over {index.name} ends at a size that its axis does not have")


def _unrolled(cx: Frame, operator: BigOperator, part: Range, others: Sequence[Range], operand: Node) -> Value:
    """A sum over layers or time steps, written out term by term."""
    if others or operator.op not in ("sum", "prod") or (part.low is None and isinstance(operator.lower, Relation)):
        raise Unclear("this sum over layers or time steps cannot be written out")
    low = Step("", 1) if part.low in (None, FIRST) else step_of(part.low or Dots(), cx.steps)
    high = step_of(part.high or Symbol("T"), cx.steps)
    if low is None or high is None or low.letter or high.letter:
        limits = [limit for limit in (part.low, part.high or Symbol("T")) if limit and limit != FIRST]
        raise NeedsSteps(tuple(letter for limit in limits for letter in letters_in(limit) if letter not in cx.steps))
    if high.offset - low.offset >= MAX_UNROLLED:
        raise Unclear(f"a sum over more than {MAX_UNROLLED} layers or time steps is not written out")
    cx.run.marks.add("unrolled")
    indices = {letter: running for letter, running in cx.indices.items() if letter != part.letter}
    terms = [
        replace(cx, steps={**cx.steps, part.letter: Step("", step)}, indices=indices).value(operand)
        for step in range(low.offset, high.offset + 1)
    ]
    if operator.op == "sum":
        return arrays.entrywise(cx, add, terms or [Value(ZERO)], operator, "add")
    if any(term.axes for term in terms) and cx.run.choose(
        ("order", operator), "the first step leads", "the last step leads"
    ):
        terms.reverse()
    return reduce(partial(arrays.matrix_product, cx), terms, Value(ONE))


def enumeration(cx: Frame, node: Enumeration) -> Value:
    part = Range(node.index.name, node.first, node.last)
    inner, (index,), limits = bind(cx, [part], site_of(node))
    item = inner.value(node.item)
    if limits:
        raise Unclear("the list does not run over a whole axis")
    if arrays.is_row(item) and not node.row:
        return Value(item.body, (index, item.axes[1]))
    if arrays.is_column(item) and node.row:
        return Value(item.body, (item.axes[0], index))
    if item.axes:
        raise Unclear("matrices made of blocks are not read")
    return Value(item.body, (None, index) if node.row else (index,))


def expectation(cx: Frame, over: Node | None, operand: Node) -> Value:
    """E_{x ∼ p}[g(x)] = Σ_x p(x) g(x), where x takes finitely many values."""
    match over:
        case Relation(sides=(variable, density), relations=("sim",)) if letter := letter_of(variable):
            finite = _declared_range(cx, letter) or letter in cx.run.roles.habits.summed
            if finite:
                called = density if isinstance(density, Product) else Applied(density, Bracket("(", variable))
                weighted = trees.product([Bracket("group", called), Bracket("(", operand)], ["cdot"])
                return reduction(cx, BigOperator("sum", variable), weighted)
    raise Unclear("only an expectation over a finite set, written E_{x ∼ p}, is checked", r"let x \in \{1, \dots, K\}")
