"""The value of a name as it is written: a parameter, an index, a constant, a size, or entries of a tensor."""

from __future__ import annotations

from dataclasses import replace

from derive.ir.build import ONE, add, lift, mul, power
from derive.ir.nodes import Expr, Ref, Tensor
from derive.ir.walk import entry
from derive.latex.syntax import Node, Product, Scripted, Symbol
from derive.meaning import arrays, derivatives, masks
from derive.meaning.constants import constant_value, is_variable
from derive.meaning.context import Frame, Value, Variable
from derive.meaning.functions import HALF
from derive.meaning.names import Key, Mention
from derive.meaning.problems import NeedsSteps, Unclear
from derive.meaning.sizes import Firmness
from derive.meaning.subscripts import indexed, is_index, position
from derive.meaning.trees import (
    DIFFERENTIAL,
    EXAMPLE,
    integer_of,
    is_capital,
    is_plain,
    letter_node,
    letter_of,
    letters_in,
    subscript_of,
)
from derive.meaning.variables import defines_size, key_of, size_named, variable


def mention_value(cx: Frame, node: Node, mention: Mention) -> Value:
    if cx.arguments and node in cx.arguments:
        return arrays.renamed(cx, cx.arguments[node])
    if (letter := letter_of(node)) and (count := _count(cx, letter, node)) is not None:
        return Value(count)
    mention = as_named(cx, mention)
    if mention.primes and _is_plain_input(cx, mention):
        mention = replace(mention, name=replace(mention.name, primes=mention.primes), primes=0)
    if mention.primes:
        return derivatives.primed_name(cx, node, mention)
    if mention.power is not None and is_plain(mention.name.symbol, "e") and not is_variable(cx, mention):
        return arrays.mapped(cx.value(mention.power), masks.exponential)
    if (
        mention.transposed
        and len(mention.indices) == 2
        and not cx.run.choose(("T", node), "", "an entry is transposed")
    ):
        mention = replace(mention, indices=mention.indices[::-1])
    value = _plain_value(cx, node, mention)
    if mention.transposed:
        arrays.guess_axes(cx, value, (cx.open_index("i", "transposed"),))
        value = arrays.transposed(value)
    if mention.power is not None:
        value = raised(cx, value, mention.power, node)
    return value


def _is_plain_input(cx: Frame, mention: Mention) -> bool:
    """A number that depends on nothing has no derivative and no transpose, so v′ is a name of its own."""
    roles = cx.run.roles
    is_other = mention.name in roles.primed or roles.guessed_rank(mention.name) or mention.name.symbol in cx.arguments
    return not is_other and not cx.run.scope.knows(mention.key) and not roles.is_scalar(mention.name)


def raised(cx: Frame, base: Value, exponent: Node, site: Node) -> Value:
    """A power. In `X^{\\circ 2}` it is marked as entrywise."""
    match exponent:
        case Product(factors=(mark, number)) if is_plain(mark, r"\circ", r"\odot"):
            return arrays.mapped(base, lambda body: power(body, cx.scalar(number)))
    return arrays.raised(cx, base, cx.value(exponent), site)


def as_named(cx: Frame, mention: Mention) -> Mention:
    """Take primes or a number into the name, where the page has such a name: `x'`, `\\sigma^2`, the layer in `a^2`."""
    if mention.is_bare:
        return mention
    absorbed = mention.absorbed
    if absorbed.name != mention.name:
        key = key_of(cx, absorbed)
        own = cx.run.open[-1:] == [key] or Symbol(mention.name.symbol.name) in cx.arguments
        if not own and (cx.run.scope.definition(key) or _is_declared_alone(cx, key, mention)):
            return absorbed
    is_open = integer_of(mention.power) is not None and cx.run.roles.habits.may_be_numbered(mention.name.symbol)
    if is_open and mention.step is None and cx.run.choose(("layer", mention.name), "", "a number above is a layer"):
        return replace(mention, step=mention.power, power=None)
    return mention


def _is_declared_alone(cx: Frame, key: Key, mention: Mention) -> bool:
    if cx.run.guesses.get("squared", key, False):
        return True
    return bool(cx.run.scope.declarations(key)) and bool(mention.primes or not cx.run.scope.knows(mention.key))


def _count(cx: Frame, letter: str, node: Node) -> Expr | None:
    """The number that an index letter or a step letter stands for."""
    if letter in cx.indices or (letter in cx.free and (cx.counts or not _is_named_value(cx, node))):
        if letter in cx.indices and not cx.counts and _is_array(cx, node):
            return None
        return cx.count_of(cx.free_index(letter))
    if letter in cx.steps:
        if cx.steps[letter].letter:
            raise NeedsSteps((cx.steps[letter].letter,))
        return lift(cx.steps[letter].offset)
    if cx.counts and is_index(cx, letter, node):
        return cx.count_of(cx.free_index(letter))
    return None


def _is_named_value(cx: Frame, node: Node) -> bool:
    mention = cx.run.roles.mention(node)
    if mention is None:
        return False
    real = any(not fact.space.integer for fact in cx.run.scope.declarations(mention.key))
    return real or mention.name in cx.run.roles.sizes or cx.run.scope.definition(mention.key) is not None


def _is_array(cx: Frame, node: Node) -> bool:
    mention = cx.run.roles.mention(node)
    return mention is not None and any(fact.space.shape for fact in cx.run.scope.declarations(mention.key))


def _plain_value(cx: Frame, node: Node, mention: Mention) -> Value:
    """The value of the name with its subscripts, before any power or transpose."""
    run, name = cx.run, mention.name
    if (bound := _bound_value(cx, node, mention)) is not None:
        return bound
    key = key_of(cx, mention)
    if (constant := constant_value(cx, node, mention, key)) is not None:
        return constant
    if name.prefix == DIFFERENTIAL and not run.scope.definition(key):
        return indexed(cx, derivatives.prefixed(cx, Key(name.unprefixed, key.step)), mention.indices)
    if _is_size(cx, mention, key):
        return Value(size_named(cx, key))
    square = Key(name.squared, key.step)
    is_squared = run.scope.definition(square) or run.guesses.get("squared", square, False)
    if is_squared and not name.sup and square not in run.open and not run.scope.definition(key):
        return arrays.mapped(entries(cx, square, mention.indices), lambda body: power(body, HALF))
    if cx.counts:
        run.guesses.learn("integer", key, True)
    label = subscript_of(node) if name.sub and not mention.indices and not run.scope.declarations(key) else None
    if label is not None and (running := _indices_in(cx, label)):
        run.unsure(f"the subscript of {run.latex(key)} is taken for a label, though {min(running)} is an index")
    return entries(cx, key, mention.indices)


def _indices_in(cx: Frame, label: Node) -> set[str]:
    """The summed letters of a label. A word such as `min` has them only if all its letters are indices here."""
    spelt = set(label.name) if isinstance(label, Symbol) else set()
    letters = spelt if spelt and spelt <= cx.indices.keys() else set(letters_in(label))
    return letters & cx.indices.keys() & cx.run.roles.habits.summed


def _bound_value(cx: Frame, node: Node, mention: Mention) -> Value | None:
    """The value of a parameter of the function that is being read, or of an index under a power."""
    name = mention.name
    if mention.step is not None:
        return None
    if cx.arguments and isinstance(node, Scripted) and (written := replace(node, sup=None, primes=0)) in cx.arguments:
        return arrays.renamed(cx, cx.arguments[written])
    if name.sub:
        return None
    for parameter in (name.symbol, node.base if isinstance(node, Scripted) else node):
        if parameter in cx.arguments:
            argument = arrays.renamed(cx, cx.arguments[parameter])
            return indexed(cx, argument, mention.indices) if mention.indices else argument
    letter = None if mention.is_bare or mention.indices else letter_of(name.symbol)
    count = _count(cx, letter, name.symbol) if letter else None
    return None if count is None else Value(count)


def _is_size(cx: Frame, mention: Mention, key: Key) -> bool:
    run = cx.run
    declared = run.scope.declarations(key)
    if mention.indices or (mention.name in run.roles.variables and not cx.counts):
        return False
    if any(fact.space.integer and not fact.space.shape and fact.space.high is None for fact in declared):
        return True
    if cx.counts:
        return mention.name in run.roles.sizes or not (mention.name.sub or any(fact.space.integer for fact in declared))
    definition = run.scope.definition(key)
    is_value = any(fact.shaped for fact in declared) or (definition and not defines_size(run, definition))
    return mention.name in run.roles.sizes and not is_value


def entries(cx: Frame, key: Key, items: tuple[Node, ...]) -> Value:
    """A tensor, or the entries of it that the subscripts pick."""
    run = cx.run
    found = variable(run, key)
    tensor, hidden = found.tensor, found.hidden
    if found.guessed:
        run.marks.add("guessed shape")
    written = len(tensor.shape) - (EXAMPLE in hidden)  # the axes that subscripts can pick
    if hidden and len(items) == len(tensor.shape) == written:
        hidden = ()
    if len(items) > written:
        found = _with_more_axes(cx, key, found, len(items))
        tensor, hidden = found.tensor, ()
    at = [position(cx, letter_node(letter), extent) for letter, extent in zip(hidden, tensor.shape, strict=False)]
    value = arrays.whole(cx, tensor, at)
    if found.mask is not None and isinstance(value.body, Ref):
        value = replace(value, body=add(value.body, mul(entry(found.mask, value.body.at), masks.INFINITY)))
    guess = key if found.guessed and tensor.definition is None else None
    if not items:
        return Value(value.body, value.axes, guess)
    padded = any(fact.padding for fact in run.scope.assumptions(key.name))
    if not value.axes and all(extent is ONE for extent in tensor.shape):
        return value
    is_open = guess and len(items) == 2 and key.name.symbol.font == "bold" and not is_capital(key.name.symbol)
    if is_open and run.choose(("order", key), "", f"the second subscript picks one of the vectors {tensor.name}"):
        items = items[::-1]
    picked = indexed(cx, value, items, padded)
    if picked.axes and guess:
        run.choose("ranks", "", "undeclared names have only the axes that this formula gives them")
    if picked.axes and key.name.symbol.font != "bold" and not run.scope.declarations(key):
        run.doubt(f"{tensor.name} has {len(value.indices)} indices in one place and {len(items)} in another")
    return replace(picked, guess=guess, picked=len(items)) if guess and len(items) == 1 else picked


def _with_more_axes(cx: Frame, key: Key, found: Variable, rank: int) -> Variable:
    run = cx.run
    if (
        found.guessed
        or (found.tensor.definition is None and not found.tensor.shape)
        or run.guesses.get("varied", key, ())
    ):
        run.guesses.learn("axes", key, (True,) * rank)
    elif not found.tensor.shape:
        # Defined as one number, and now written with a subscript: the page has not said what its entries are.
        run.doubt(f"{found.tensor.name} is defined without a subscript, but used with one")
        shape = tuple(run.sizes.unknown((key, axis), found.tensor.name, Firmness.AXIS) for axis in range(rank))
        return Variable(Tensor(found.tensor.name, shape))
    raise Unclear(f"{found.tensor.name} has {len(found.tensor.shape)} axes, but {rank} subscripts")
