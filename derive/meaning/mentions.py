"""The value of a name as it is written: a parameter, an index, a constant, a size, or entries of a tensor."""

from __future__ import annotations

from dataclasses import replace

from derive.ir.build import ONE, ZERO, add, call, lift, mul, neg, power
from derive.ir.nodes import Expr, Pi, Ref, Tensor
from derive.ir.walk import entry
from derive.latex.printer import to_latex
from derive.latex.syntax import Bracket, Node, Product, Scripted, Symbol
from derive.meaning import arrays, derivatives, masks
from derive.meaning.comparisons import indicator, is_comparison, kronecker
from derive.meaning.context import Frame, Value, Variable
from derive.meaning.functions import HALF, builtin_name
from derive.meaning.names import Key, Mention
from derive.meaning.problems import NeedsSteps, Unclear
from derive.meaning.sizes import Firmness
from derive.meaning.subscripts import indexed, is_index, position
from derive.meaning.trees import (
    DIFFERENTIAL,
    integer_of,
    is_plain,
    is_word,
    letter_node,
    letter_of,
    letters_in,
    site_of,
    subscript_items,
)
from derive.meaning.variables import defines_size, key_of, size_named, variable


def mention_value(cx: Frame, node: Node, mention: Mention) -> Value:
    if node in cx.arguments:
        return arrays.renamed(cx, cx.arguments[node])
    if (letter := letter_of(node)) and (count := _count(cx, letter, node)) is not None:
        return Value(count)
    mention = as_named(cx, mention)
    if mention.primes:
        return derivatives.primed_name(cx, node, mention)
    if mention.name.symbol == Symbol("e") and mention.power is not None and not _is_variable(cx, mention):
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
    absorbed = mention.absorbed()
    if absorbed.name != mention.name:
        key = key_of(cx, absorbed)
        own = cx.run.open[-1:] == [key] or Symbol(mention.name.symbol.name) in cx.arguments
        if not own and (cx.run.scope.definition(key) or _is_declared_alone(cx, key, mention)):
            return absorbed
    if integer_of(mention.power) is not None and cx.run.roles.habits.may_be_numbered(mention.name.symbol):
        if mention.step is None and cx.run.choose(("layer", mention.name), "", "a number above is a layer"):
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


def _is_variable(cx: Frame, mention: Mention) -> bool:
    """Whether a letter that is usually a constant, such as e or π, is something else here."""
    definition = cx.run.scope.definition(mention.key)
    if definition is not None:
        is_value = definition.parameters is None and not definition.example
        return is_value and len(definition.mention.indices) == len(mention.indices)
    return bool(mention.indices or mention.name.sub or cx.run.scope.declarations(mention.key))


def _plain_value(cx: Frame, node: Node, mention: Mention) -> Value:
    """The value of the name with its subscripts, before any power or transpose."""
    run, name = cx.run, mention.name
    written = replace(node, sup=None, primes=0) if isinstance(node, Scripted) else node
    for parameter, items in (
        (written, ()),
        (name.symbol, mention.indices),
        (getattr(node, "base", None), mention.indices),
    ):
        if parameter in cx.arguments and (parameter is written or not name.sub) and mention.step is None:
            argument = arrays.renamed(cx, cx.arguments[parameter])
            return indexed(cx, argument, items) if items else argument
    if not mention.is_bare and not mention.indices and not name.sub and mention.step is None:
        if (letter := letter_of(name.symbol)) and (count := _count(cx, letter, name.symbol)) is not None:
            return Value(count)
    key = key_of(cx, mention)
    if (constant := _constant(cx, node, mention, key)) is not None:
        return constant
    if name.prefix == DIFFERENTIAL and not run.scope.definition(key):
        return indexed(cx, derivatives.prefixed(cx, Key(name.unprefixed, key.step)), mention.indices)
    if _is_size(cx, mention, key):
        return Value(size_named(cx, key))
    square = Key(replace(name, sup="2"), key.step)
    if not name.sup and square not in run.open and not run.scope.definition(key):
        if run.scope.definition(square) or run.guesses.get("squared", square, False):
            return arrays.mapped(entries(cx, square, mention.indices), lambda body: power(body, HALF))
    if cx.counts:
        run.guesses.learn("integer", key, True)
    if isinstance(node, Scripted) and node.sub is not None and name.sub and not run.scope.declarations(key):
        if hidden := set(letters_in(node.sub)) & cx.indices.keys() & run.roles.habits.summed:
            run.doubt(f"the subscript of {run.latex(key)} is taken for a label, though {min(hidden)} is an index")
    return entries(cx, key, mention.indices)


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


def _constant(cx: Frame, node: Node, mention: Mention, key: Key) -> Value | None:
    symbol = mention.name.symbol
    if symbol.name in ("0", "1"):
        return Value(ZERO) if symbol.name == "0" else _ones(cx, node)
    if symbol.name == r"\infty" and not cx.counts:
        return Value(neg(masks.INFINITY))
    if not symbol.name.lstrip("\\")[:1].isalpha() or symbol.name in (r"\infty", r"\partial", r"\top"):
        raise Unclear(f"`{to_latex(symbol)}` is not a value")
    if cx.run.scope.knows(key) and symbol.name not in ("e", r"\pi"):
        return None
    if (
        is_plain(symbol, "e", r"\pi")
        and mention.name not in cx.run.roles.sizes
        and not _is_variable(cx, mention)
        and mention.name not in cx.run.roles.variables
    ):
        return Value(call("exp", 1) if symbol.name == "e" else Pi())
    if builtin_name(symbol) and symbol.name not in ("mean", "sum", "max", "min", "logit") and not mention.indices:
        raise Unclear(f"{symbol.name} has no argument")
    if is_word(symbol) and " " in symbol.name:
        cx.run.doubt(f'"{symbol.name}" is given in words')
    if is_plain(symbol, r"\delta") and len(pair := _kronecker_pair(node)) == 2:
        return kronecker(cx, *pair)
    if symbol.name == "I" and not symbol.accents and mention.name not in cx.run.roles.variables and not cx.counts:
        size = _stated_size(cx, node)
        if size is None and len(mention.indices) == 2:
            return kronecker(cx, *mention.indices)
        return arrays.identity(cx, size[0] if size else _open_size(cx, node, 0))
    return None


def _kronecker_pair(node: Node) -> tuple[Node, ...]:
    if not isinstance(node, Scripted) or node.sub is None:
        return ()
    items = subscript_items(node.sub, 2)
    return (node.sup, *items) if node.sup is not None and letter_of(node.sup) and len(items) == 1 else items


def _stated_size(cx: Frame, node: Node) -> list[Expr] | None:
    """The size in `I_n`, `\\mathbf{1}_N` or `\\mathbf{1}_{m \\times n}`."""
    sub = getattr(node, "sub", None)
    if sub is None:
        return None
    parts = sub.factors if "times" in getattr(sub, "operators", ()) else (sub,)
    mentions = [cx.run.roles.mention(part) for part in parts]
    if len(parts) == 1 and mentions[0] is None and hasattr(sub, "factors"):
        return None
    pairs = zip(parts, mentions, strict=True)
    return [size_named(cx, key_of(cx, mention)) if mention else cx.integer(part) for part, mention in pairs]


def _open_size(cx: Frame, node: Node, axis: int) -> Expr:
    return cx.run.sizes.unknown((cx.owner, cx.side, site_of(node), axis), "1", Firmness.INDEX)


def _ones(cx: Frame, node: Node) -> Value:
    sub = getattr(node, "sub", None)
    condition = sub.body if isinstance(sub, Bracket) else sub
    if condition is not None and is_comparison(condition):
        return indicator(cx, condition)
    sizes = _stated_size(cx, node) or [_open_size(cx, node, 0)]
    return Value(ONE, tuple(None if size is ONE else cx.index("i", size) for size in sizes))


def entries(cx: Frame, key: Key, items: tuple[Node, ...]) -> Value:
    """A tensor, or the entries of it that the subscripts pick."""
    run = cx.run
    found = variable(run, key)
    tensor, hidden = found.tensor, found.hidden
    if found.guessed:
        run.marks.add("guessed shape")
    if hidden and len(items) == len(tensor.shape):
        hidden = ()
    if len(items) > len(tensor.shape):
        found = _with_more_axes(cx, key, found, len(items))
        tensor, hidden = found.tensor, ()
    at = [position(cx, letter_node(letter), extent) for letter, extent in zip(hidden, tensor.shape, strict=False)]
    value = arrays.whole(cx, tensor, at)
    if found.mask is not None and isinstance(value.body, Ref):
        value = replace(value, body=add(value.body, mul(entry(found.mask, value.body.at), masks.INFINITY)))
    if not items:
        return replace(value, guess=key if found.guessed and tensor.definition is None else None)
    padded = any(fact.padding for fact in run.scope.assumptions(key.name))
    if not value.axes and all(extent is ONE for extent in tensor.shape):
        return value
    picked = indexed(cx, value, items, padded)
    if picked.axes and key.name.symbol.font != "bold" and not run.scope.declarations(key):
        run.doubt(f"{tensor.name} has {len(value.indices)} indices in one place and {len(items)} in another")
    return picked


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
