"""Calls: of a function that the page defines, of a well-known one, or of one that is left unspecified."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import comb, factorial

from derive.ir.build import ONE, call, lift
from derive.ir.nodes import Array, Const, Expr, Ref, Unknown
from derive.ir.walk import substitute, tensors_in
from derive.latex.printer import to_latex
from derive.latex.syntax import BigOperator, Bracket, Derivative, Node, Number, Relation, Scripted, Symbol, descendants
from derive.meaning import arrays, derivatives, sums
from derive.meaning.comparisons import indicator, is_comparison
from derive.meaning.context import Frame, Value
from derive.meaning.functions import apply_builtin, builtin_name
from derive.meaning.grouping import is_expectation
from derive.meaning.limits import limit
from derive.meaning.mentions import as_named, entries, raised
from derive.meaning.names import Key, Mention, Name
from derive.meaning.parts import bind_entries
from derive.meaning.problems import Unclear
from derive.meaning.scope import Declaration, Definition
from derive.meaning.sizes import Firmness
from derive.meaning.staleness import is_forgotten, note_use
from derive.meaning.subscripts import indexed, position
from derive.meaning.survey import stem_of
from derive.meaning.trees import Applied, Enumeration, integer_of, is_plain, is_word, items_of, subscript_of
from derive.meaning.variables import declared_shape, key_of, steps_for

MAX_COUNTED = 50
_COUNTING = ("factorial", "binom")  # of anything but small numbers, unspecified: mostly a derivative drops them
_USUAL_ACTIVATIONS = {"sigmoid": r"\frac{1}{1 + e^{-x}}", "tanh": r"\tanh x"}


def applied(cx: Frame, node: Applied) -> Value:
    operator, operand = node.operator, node.operand
    if isinstance(operator, BigOperator):
        return limit(cx, operator, operand) if operator.op == "lim" else sums.reduction(cx, operator, operand)
    if isinstance(operator, Derivative):
        return _evaluated(cx, operator, operand) if operator.of else derivatives.derivative(cx, operator, operand)
    inside = operand.body if isinstance(operand, Bracket) and operand.kind in ("(", "[", "{", "group") else operand
    if inside is None:
        raise Unclear(f"`{to_latex(operator)}` has no argument")
    if is_expectation(operator):
        return sums.expectation(cx, subscript_of(operator), inside)
    if is_plain(operator, "d"):
        return derivatives.differential(cx, cx.value(inside))
    mention = cx.run.roles.mention(operator)
    if mention is None:
        raise Unclear(f"`{to_latex(operator)}` is not understood as an operator")
    if is_comparison(inside) and mention.name.symbol.name in ("1", "I", r"\delta"):
        return indicator(cx, inside)
    inverse = Symbol(f"arc{mention.name.symbol.name}")
    if integer_of(mention.power) == -1 and builtin_name(inverse):
        mention = Mention(Name(inverse))
    value = _called(cx, operator, mention, items_of(inside))
    if mention.transposed:
        value = arrays.transposed(value)
    return value if mention.power is None else raised(cx, value, mention.power, node)


def _evaluated(cx: Frame, operator: Derivative, bracket: Node) -> Value:
    """`\\frac{df}{dx}(u)`."""
    assert isinstance(bracket, Bracket)
    assert operator.of is not None
    arguments = items_of(bracket.body)
    if all(variable in arguments for variable in operator.by):
        return derivatives.derivative(cx, replace(operator, of=None), Applied(operator.of, bracket))
    mention = cx.run.roles.mention(operator.of)
    if mention is None or len(arguments) != 1 or len(set(operator.by)) != 1:
        raise Unclear("a partial derivative at a given point is not read")
    return _called(cx, operator.of, replace(mention, primes=operator.order), arguments)


def _called(cx: Frame, operator: Node, mention: Mention, arguments: Sequence[Node]) -> Value:
    if mention.primes and (named := as_named(cx, replace(mention, power=None))).name.primes:
        mention = named
    if integer_of(mention.power) == -1:
        raise Unclear(f"the inverse function `{to_latex(operator)}` is not read")
    key = key_of(cx, mention)
    definition = cx.run.scope.definition(key) or cx.run.scope.definition(Key(key.name))
    if definition is not None and is_forgotten(cx.run, definition):
        definition = None
    spread = [part for argument in arguments for part in derivatives.components(cx, argument) or [argument]]
    if definition and definition.parameters and len(definition.parameters) not in (len(arguments), len(spread)):
        cx.run.doubt(f"{cx.run.latex(key)} is defined with other arguments than it is used with")
    if not mention.primes and _is_own_value(cx, key, definition, arguments):
        return entries(cx, key if cx.run.scope.definition(key) or not definition else definition.key, mention.indices)
    function = partial(_result, cx, operator, mention, key, definition)
    if not mention.primes:
        return function(_values(cx, definition, arguments))
    if len(arguments) != 1 or (definition and definition.parameters is None):
        raise Unclear(f"it is not clear what the prime in `{to_latex(operator)}` differentiates by")
    at = cx.wanting_scalar(False).value(arguments[0])
    return derivatives.slope(cx, lambda point: function([point]), at, mention.primes, cx.run.latex(key))


def _is_own_value(cx: Frame, key: Key, definition: Definition | None, arguments: Sequence[Node]) -> bool:
    """Whether the arguments only say what the value depends on, as in J(w) after J = … or after J(w) = …."""
    roles = cx.run.roles
    names = [roles.mention(argument) for argument in arguments]
    are_names = all(
        (name and name.is_bare) or isinstance(a, Enumeration) for a, name in zip(arguments, names, strict=True)
    )
    if definition is None:
        return are_names and roles.is_usual_loss(key.name) and bool(cx.run.guesses.get("varied", key, ()))
    if definition.parameters is None:
        if not are_names:
            raise Unclear(f"{cx.run.latex(key)} is defined as a value, but used as a function")
        return True
    if any(cx.running(name.name.stem) or name.indices for name in names if name) or cx.arguments:
        return False
    if definition.mention.indices and any(m and m.indices for m in map(roles.mention, definition.parameters)):
        return False
    return tuple(arguments) == definition.parameters or (are_names and len(arguments) != len(definition.parameters))


def _values(cx: Frame, definition: Definition | None, arguments: Sequence[Node]) -> list[Value | None]:
    """The arguments, but for those that a defined function ignores, such as the s in π(a | s)."""
    inner = cx.wanting_scalar(False)
    if definition is None or definition.parameters is None or len(definition.parameters) != len(arguments):
        return [inner.value(a.sides[-1] if isinstance(a, Relation) else a) for a in arguments]
    return [
        None if parameter == argument and not _is_used(parameter, definition) else inner.value(argument)
        for parameter, argument in zip(definition.parameters, arguments, strict=True)
    ]


def _is_used(parameter: Node, definition: Definition) -> bool:
    stem = stem_of(parameter)
    return stem is not None and any(isinstance(n, Symbol) and n.name == stem.name for n in descendants(definition.body))


def _result(
    cx: Frame, operator: Node, mention: Mention, key: Key, definition: Definition | None, values: Sequence[Value | None]
) -> Value:
    if definition is not None:
        return _inlined(cx, mention, key, definition, values)
    arguments = [value for value in values if value is not None]
    declared = next((fact for fact in cx.run.scope.declarations(key) if fact.is_function), None)
    if declared is None and mention.name.symbol.name in _COUNTING:
        return _count(cx, mention.name.symbol.name, arguments)
    is_open = declared is not None and declared.shaped
    if not is_open and (name := builtin_name(mention.name.symbol)):
        subscript = subscript_of(operator)
        if mention.name.symbol.name == "log" and subscript is None:
            bases = (base for base in (2, 10) if cx.run.suppose(("log", base), f"holds if log is to base {base}"))
            subscript = next((Number(Fraction(base)) for base in bases), None)
        return apply_builtin(cx, name, arguments, subscript)
    if not is_open and is_plain(mention.name.symbol, r"\sigma") and len(arguments) == 1:
        # A page that means any activation writes its slope as σ′. A kernel needs one particular function.
        is_likely = key.name not in cx.run.roles.primed or "values" in cx.run.marks
        if cx.run.prefers("sigmoid", "σ is the logistic function", "", is_likely):
            cx.run.marks.add("sigmoid on the right" if cx.side == "right" else "sigmoid")
            return arrays.mapped(arguments[0], partial(call, "sigmoid"))
    if declared is None and len(arguments) == 1 and key.name in cx.run.roles.primed:
        for function, formula in _USUAL_ACTIVATIONS.items():
            text = f"{cx.run.latex(key)}(x) = {formula}"
            if cx.run.suppose((key.name, function), f"holds if {text}", f"let {text}"):
                return arrays.mapped(arguments[0], partial(call, function))
    label = subscript_of(operator) if mention.name.sub else None
    if label is not None and (parameter := cx.run.roles.mention(label)) and parameter.name in cx.run.roles.variables:
        arguments.append(cx.value(label))  # p_θ(x) depends on θ
    return _unspecified(cx, mention, key, declared, arguments)


# ── Functions that the page defines ──


def _inlined(cx: Frame, mention: Mention, key: Key, definition: Definition, values: Sequence[Value | None]) -> Value:
    run, parameters = cx.run, definition.parameters or ()
    name = run.latex(key)
    if len(values) != len(parameters):
        raise Unclear(f"{name} is defined with {len(parameters)} arguments, but used with {len(values)}")
    if (key in run.open and not cx.arguments) or run.open.count(key) > 1:
        raise Unclear(f"{name} is defined in terms of itself")
    note_use(run, definition)
    given = {parameter: value for parameter, value in zip(parameters, values, strict=True) if value is not None}
    steps = {**cx.steps, **steps_for(definition.key.step, key.step)}
    body = replace(cx, steps=steps, side="definition", counts=False, wants_scalar=run.roles.is_scalar(key.name))
    run.open.append(key)
    try:
        if len(given) == 1 and (whole := _whole_of_entry(cx, definition)):
            return _entry_function(body, definition, whole, *given.values())
        return _body_at(body, mention, definition, given)
    finally:
        run.open.pop()


def _body_at(cx: Frame, mention: Mention, definition: Definition, given: dict[Node, Value]) -> Value:
    of_arrays = any(_is_array(cx, parameter, definition) for parameter in given)
    if of_arrays or definition.mention.indices or not any(value.axes for value in given.values()):
        inner, indices = bind_entries(
            replace(cx, arguments=given, owner=(cx.owner, definition, *map(_signature, given.values()))), definition
        )
        value = inner.value(definition.body)
        value = Value(value.body, (*indices, *value.axes))
        return indexed(cx, value, mention.indices) if mention.indices else value

    def at_entries(*bodies: Expr) -> Expr:
        return replace(cx, arguments=dict(zip(given, map(Value, bodies), strict=True))).scalar(definition.body)

    return arrays.entrywise(cx, at_entries, list(given.values()), definition, "divide")


def _signature(argument: Value) -> tuple[str, ...]:
    """Tells the calls of one function apart, so that each has sizes of its own."""
    return tuple(tensor.name for tensor in tensors_in(argument.body))


def _is_array(cx: Frame, parameter: Node, definition: Definition) -> bool:
    """Whether the body treats the parameter as an array. If not, the function acts on arrays entry by entry."""
    roles = cx.run.roles
    own = roles.mention(parameter)
    if own is None:
        return False
    uses = [mention for mention in roles.mentions_in(definition.body) if mention.name == own.name]
    if any(mention.transposed or len(mention.indices) > len(own.indices) for mention in uses):
        return True
    others = [mention for mention in roles.mentions_in(definition.body) if mention.name != own.name]
    whole = any(isinstance(node, Bracket) and node.kind in ("||", "<") for node in descendants(definition.body))
    return whole or any(
        other.transposed
        or builtin_name(other.name.symbol) in ("tr", "det", "diag", "softmax", "sum", "mean", "logsumexp")
        or roles.guessed_rank(other.name) > len(other.indices)
        or any(len(fact.space.shape) > len(other.indices) for fact in cx.run.scope.declarations(other.key))
        or (
            not other.indices
            and (used := cx.run.scope.definition(other.key))
            and used.parameters is None
            and own.key in used.uses
        )
        for other in others
    )


def _whole_of_entry(cx: Frame, definition: Definition) -> Node | None:
    """In softmax(x_k) = e^{x_k} / Σ_j e^{x_j}, the parameter is one entry, but the body needs the whole array."""
    (parameter, *others) = definition.parameters or (None,)
    own = cx.run.roles.mention(parameter) if parameter and not others else None
    if own is None or not own.indices or not isinstance(parameter, Scripted):
        return None
    uses = (mention for mention in cx.run.roles.mentions_in(definition.body) if mention.name == own.name)
    return parameter if any(mention.indices != own.indices for mention in uses) else None


def _entry_function(cx: Frame, definition: Definition, parameter: Node, argument: Value) -> Value:
    own = cx.run.roles.mention(parameter)
    assert own is not None
    at: Sequence[Expr] = argument.indices
    whole = argument
    if not argument.axes:
        if not isinstance(argument.body, Ref) or len(argument.body.at) < len(own.indices):
            raise Unclear(f"{cx.run.latex(definition.key)} needs an entry of a named array")
        at = argument.body.at[-len(own.indices) :]
        whole = arrays.whole(cx, argument.body.tensor, argument.body.at[: -len(own.indices)])
    if len(whole.indices) != len(own.indices):
        raise Unclear(f"{cx.run.latex(definition.key)} is defined for arrays of another shape")
    by_entry = replace(definition, mention=replace(definition.mention, indices=own.indices))
    frame = replace(cx, arguments={own.name.symbol: whole}, owner=(cx.owner, definition, _signature(whole)))
    inner, indices = bind_entries(frame, by_entry)
    body = substitute(inner.scalar(definition.body), dict(zip(indices, at, strict=True)))
    return Value(body, argument.axes)


# ── Functions that the page leaves unspecified ──


def _count(cx: Frame, name: str, arguments: Sequence[Value]) -> Value:
    def at(*numbers: Expr) -> Expr:
        whole = [int(n.value) for n in numbers if isinstance(n, Const) and n.value in range(MAX_COUNTED + 1)]
        if len(whole) == len(numbers) == (1 if name == "factorial" else 2):
            return lift(factorial(*whole) if name == "factorial" else comb(*whole))
        cx.run.met.counting.add(name)
        return Unknown(name, tuple(Array((), number) for number in numbers), (), (), positive=True)

    return arrays.entrywise(cx, at, arguments, name, "divide")


def _unspecified(cx: Frame, mention: Mention, key: Key, declared: Declaration | None, values: Sequence[Value]) -> Value:
    run, name = cx.run, cx.run.latex(key)
    at = tuple(
        position(cx, item, run.sizes.unknown((key, n), name, Firmness.AXIS)) for n, item in enumerate(mention.indices)
    )
    positive = declared is not None and declared.space.strict and integer_of(declared.space.low) == 0
    if declared is None and key.name not in run.roles.primed:
        run.met.unspecified.add(name)
    if declared is None and len(values) == 1:
        run.met.activations.add(name)
    if is_word(mention.name.symbol) and declared is None:
        run.doubt(f"the function {name} is never defined", f"let {name}(x) = …")

    def of(*arguments: Value, entry: Sequence[Expr] = ()) -> Expr:
        return Unknown(name, tuple(map(arrays.as_array, arguments)), (*at, *entry), (), positive)

    if declared is not None and declared.shaped and declared.space.shape:
        shape = declared_shape(run, key, replace(declared, mention=replace(declared.mention, indices=())))
        axes = tuple(None if extent is ONE else cx.index("i", extent) for extent in shape)
        return Value(of(*values, entry=[axis for axis in axes if axis]), axes)
    if declared is not None and declared.shaped:
        is_entrywise = not declared.takes_arrays
    else:
        is_entrywise = len(values) == 1 and (key.name in run.roles.primed or not cx.wants_scalar)
        is_entrywise = is_entrywise and not run.roles.is_usual_loss(key.name)
        if is_entrywise and values[0].axes and key.name not in run.roles.primed:
            run.doubt(
                f"the page does not say what {name} does to an array", rf"let {name} : \mathbb{{R}} \to \mathbb{{R}}"
            )
    if is_entrywise and len(values) == 1:
        return arrays.mapped(values[0], lambda body: of(Value(body)))
    return Value(of(*values))
