"""Derivatives in all their spellings: fractions, ∇, primes, differentials, and `dW` as the name of a gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from derive.ir import nodes as ir
from derive.ir.build import ZERO, add, define, mul, ref, total
from derive.ir.walk import entry, graph, subexpressions, tensors_in
from derive.latex.printer import to_latex
from derive.latex.syntax import Bracket, Derivative, Listing, Matrix, Node, Scripted, Symbol, children, descendants
from derive.meaning import arrays
from derive.meaning.context import Frame, Value
from derive.meaning.declarations import head_in
from derive.meaning.grouping import is_function
from derive.meaning.losses import implied_loss
from derive.meaning.names import Key, Mention
from derive.meaning.problems import NeedsSteps, Unclear
from derive.meaning.trees import DIFFERENTIAL, Applied, factors_of, integer_of, leading_items, unwrapped
from derive.meaning.variables import definition_of, key_of, reference, variable


def derivative(cx: Frame, operator: Derivative, operand: Node) -> Value:
    if not operator.by:
        return _bare_gradient(cx, operator, operand)
    if len(operator.by) == 1 and (parts := components(cx, operator.by[0])):
        return _stacked(cx, operator, operand, parts)
    variables = [_variable(cx, node) for node in operator.by]
    value = _numerator(cx, operand, variables)
    for by in variables:
        value = differentiated(cx, value, by, operator.style == "nabla" or len(variables) > 1, operator.is_total)
    return value


def _variable(cx: Frame, node: Node) -> Value:
    mention = cx.run.roles.mention(unwrapped(node))
    if mention is not None and integer_of(mention.power) == 2:  # by σ², which is then a name
        cx.run.guesses.learn("squared", key_of(cx, mention.absorbed), True)
    value = cx.value(node)
    found = reference(value)
    if found is None:
        raise Unclear(f"`{to_latex(node)}` is not a named value, so nothing can be differentiated by it")
    return replace(value, body=found)


def _by(value: Value) -> ir.Ref:
    assert isinstance(value.body, ir.Ref)
    return value.body


def _numerator(cx: Frame, operand: Node, variables: Sequence[Value]) -> Value:
    """What is differentiated. If that is a name which the page never defines, it is an arbitrary function."""
    run, operand = cx.run, unwrapped(operand)
    mention = run.roles.mention(operand)
    if mention is not None and mention.power is None and not mention.primes and operand not in cx.arguments:
        _note_varied(cx, key_of(cx, mention), variables)
    elif (head := head_in(run.roles, operand)) and head.parameters and run.roles.is_usual_loss(head.mention.name):
        # J(W, b) may be differentiated by a value that lies between its arguments and itself.
        named = {run.keys.get(tensor) for by in variables for tensor in graph([_by(by).tensor])}
        arguments = [run.roles.mention(node) for node in head.parameters]
        if all(arguments) and not run.scope.knows(head.mention.key) and not named & {a.key for a in arguments if a}:
            _note_varied(cx, key_of(cx, head.mention), variables)
    return cx.wanting_scalar(any(by.axes for by in variables) or cx.wants_scalar).value(operand)


def _note_varied(cx: Frame, key: Key, variables: Sequence[Value]) -> None:
    run = cx.run
    keys = [run.keys[tensor] for by in variables if (tensor := _by(by).tensor) in run.keys]
    if not keys or key in keys or any(key in _keys_behind(cx, by) for by in variables):
        return
    definition = definition_of(run, key)
    if definition is None and cx.side != "left" and not run.roles.is_scalar(key.name):
        is_constant = run.choose(("constant", key), "", f"{run.latex(key)} is a constant")
        if is_constant and not run.guesses.get("varied", key, ()):
            return
    if definition is not None:
        # A loss that is defined at the last layer is some function of any earlier one.
        stepped = [other for other in keys if other.step and run.roles.is_scalar(key.name)]
        behind = set(graph([variable(run, key).tensor]))
        if not any(run.variables[other].tensor not in behind for other in stepped) or "T" in dict(run.reading.steps):
            return
        run.guesses.learn("mode", ("arbitrary", key), True)
    known: tuple[Key, ...] = run.guesses.get("varied", key, ())
    run.guesses.learn("varied", key, tuple(dict.fromkeys((*known, *keys))))


def _keys_behind(cx: Frame, by: Value) -> list[Key | None]:
    return [cx.run.keys.get(tensor) for tensor in graph([_by(by).tensor])]


def differentiated(cx: Frame, value: Value, by: Value, as_columns: bool = False, is_total: bool = False) -> Value:
    run, wrt = cx.run, _by(by)
    behind = graph(tensors_in(value.body))
    if run.side == "left" and wrt.tensor in behind:
        run.marks.add("varies")
    elif run.side == "left":
        run.met.unlinked.add(wrt.tensor.name)
    elif wrt.tensor not in behind and (named := reference(value)) and named.tensor.definition is not None:
        run.doubt(f"the page does not say how {named.tensor.name} depends on {wrt.tensor.name}")
    _check_shared_parameter(cx, wrt.tensor, behind)
    body = ir.Derivative(value.body, wrt, _held(cx, value, wrt.tensor, is_total))
    if not by.axes:
        return Value(body, value.axes)
    if not value.axes:
        gradient = Value(body, by.axes)
        is_named = isinstance(cx.owner, Key) and cx.owner.name.prefix == DIFFERENTIAL  # dW has the shape of W
        if len(by.axes) > 2 or as_columns or is_named:
            return gradient
        run.marks.add("gradient layout")
        gradients = run.reading.layout.gradients
        flipped = gradients == "transposed" or (gradients == "rows" and arrays.is_column(by))
        return arrays.transposed(gradient) if flipped and not arrays.is_row(by) else gradient
    return _jacobian(cx, value, by, body)


def _note_varying(cx: Frame) -> None:
    if cx.run.side == "left":
        cx.run.marks.add("varies")


def _jacobian(cx: Frame, value: Value, by: Value, body: ir.Derivative) -> Value:
    run = cx.run
    run.marks.add("jacobian" if cx.side == "left" else "jacobian factor")
    if arrays.same_shape(cx, value, by) and _acts_entrywise(value.body, value.indices, body.by.tensor):
        note = "the derivative of an entrywise function is the array of its slopes"
        if run.prefers(("slopes", body.by.tensor.name), note, "", likely=len(by.indices) > 1):
            diagonal = arrays.aligned(cx, by, value.axes)
            if isinstance(diagonal, ir.Ref):
                return Value(ir.Derivative(value.body, diagonal, body.held), value.axes)
    if len(value.indices) > 1 or len(by.indices) > 1:
        raise Unclear("the derivative of an array by a matrix, or of a matrix by an array, has no matrix form")
    (output,), (input_,) = value.indices, by.indices
    if arrays.is_row(value) == arrays.is_row(by):
        run.marks.add("jacobian layout")
        outputs_down = run.reading.layout.jacobians == "numerator"
    else:
        outputs_down = arrays.is_row(by)
    return Value(body, (output, input_) if outputs_down else (input_, output))


def _acts_entrywise(body: ir.Expr, at: tuple[ir.Expr, ...], source: ir.Tensor) -> bool:
    """Whether the entry depends on the source through the entry at the same place alone."""
    for node in subexpressions(body):
        if isinstance(node, ir.Ref) and source in graph([node.tensor]):
            definition = node.tensor.definition
            if tuple(part for part in node.at if part is not ZERO) != at:
                return False
            if node.tensor is not source and definition and not _acts_entrywise(entry(definition, node.at), at, source):
                return False
    return True


def _held(cx: Frame, value: Value, wrt: ir.Tensor, is_total: bool) -> tuple[ir.Tensor, ...]:
    """A partial derivative may hold fixed the other named values in a formula. The gradient of a loss never does."""
    run, named = cx.run, reference(value)
    formula = named.tensor.definition if named and named.tensor is not wrt else value.body
    direct = tensors_in(formula) if formula else ()
    # A name that is written with its arguments, as Z(θ) is, shows that it varies.
    functions = {run.variables[fact.key].tensor for fact in run.used if fact.parameters and fact.key in run.variables}
    others = tuple(tensor for tensor in direct if tensor not in {wrt, *functions} and wrt in graph([tensor]))
    if not others or wrt not in direct or isinstance(formula, ir.Derivative):
        return ()
    key = run.keys.get(named.tensor) if named else None
    if named and key and run.roles.is_usual_loss(key.name) and not named.tensor.shape and cx.side != "right":
        return ()
    note = f"the derivative by {wrt.name} holds {', '.join(tensor.name for tensor in others)} fixed"
    if is_total and cx.side == "left":  # many write d for ∂, but a forgotten path looks the same
        return others if run.suppose("held total", f"holds if {note}") else ()
    if run.choose("held", "", "partial derivatives hold the other named values fixed"):
        return others
    return others if run.choose(("held", cx.side, key, wrt.name), "", note) else ()


def _check_shared_parameter(cx: Frame, wrt: ir.Tensor, behind: Sequence[ir.Tensor]) -> None:
    """A weight that every step uses also acts through the steps below those that were unfolded."""
    run = cx.run
    key = run.keys.get(wrt)
    if key is None or key.step is not None or not any(fact.key.step for fact in run.scope.users(key)):
        return
    for tensor in behind:
        cut = run.keys.get(tensor)
        if tensor.definition is not None or not cut or not cut.step or cut.step.letter not in run.met.cuts:
            continue
        if any(fact.key.may_be(cut) for fact in run.scope.downstream(key)):
            raise NeedsSteps((cut.step.letter,))


# ── Gradients without a stated variable ──


def components(cx: Frame, node: Node) -> Sequence[Node]:
    """The names in a vector that the page defines by listing them, as in θ = (θ_0, θ_1)."""
    if isinstance(node, Listing):
        return node.items
    mention = cx.run.roles.mention(node)
    definition = cx.run.scope.definition(mention.key) if mention and not mention.indices else None
    body = definition.body if definition else node
    body = body.base if isinstance(body, Scripted) and not is_name(cx, body) else body
    match body:
        case Matrix(rows=rows) if len(rows) == 1 or len(rows[0]) == 1:
            parts = [cell for row in rows for cell in row]
        case Bracket(body=Listing(items=items)):
            parts = list(items)
        case _:
            return ()
    return parts if all(is_name(cx, part) for part in parts) else ()


def is_name(cx: Frame, node: Node) -> bool:
    mention = cx.run.roles.mention(node)
    return mention is not None and mention.is_bare


def _stacked(cx: Frame, operator: Derivative, operand: Node, parts: Sequence[Node]) -> Value:
    cx.run.marks.add("vector as row")
    first = replace(operator, order=1)
    if operator.order == 1 and (outputs := components(cx, operand)):
        cx.run.marks.update(("jacobian", "jacobian layout"))
        cells = [[derivative(cx, replace(first, by=(part,)), output) for part in parts] for output in outputs]
        jacobian = arrays.grid(cx, cells)
        return jacobian if cx.run.reading.layout.jacobians == "numerator" else arrays.transposed(jacobian)
    if operator.order == 2:
        cells = [[derivative(cx, replace(first, by=(a, b)), operand) for b in parts] for a in parts]
        return arrays.grid(cx, cells)
    return arrays.grid(cx, [[derivative(cx, replace(first, by=(part,)), operand)] for part in parts])


def _bare_gradient(cx: Frame, operator: Derivative, operand: Node) -> Value:
    """∇f(x) is by the arguments, ∇f by the parameters of f, and ∇h is the gradient of the loss by h."""
    roles, inner = cx.run.roles, unwrapped(operand)
    brackets = [part for part in descendants(inner) if isinstance(part, Bracket) and part.kind in ("(", "[")]
    arguments = leading_items(brackets[0].body) if len(brackets) == 1 else ()
    mention = roles.mention(inner)
    if mention is not None:
        definition = cx.run.scope.definition(mention.key)
        arguments = definition.parameters or () if definition else ()
        if not arguments and not roles.is_scalar(mention.name) and operator.order == 1:
            return _gradient_named(cx, _variable(cx, inner))
    if not arguments or not all(is_name(cx, argument) for argument in arguments):
        raise Unclear("∇ does not say which variable it differentiates by")
    if len(arguments) > 1:
        return _stacked(cx, operator, operand, arguments)
    return derivative(cx, replace(operator, by=arguments * operator.order), operand)


def _gradient_named(cx: Frame, by: Value) -> Value:
    """The gradient of whatever the page's loss is."""
    run = cx.run
    key = implied_loss(run)
    run.marks.add("gradient name")
    _note_varied(cx, key, [by])
    loss = variable(run, key)
    if loss.tensor.shape:
        raise Unclear(f"{loss.tensor.name} is not a single number")
    if _by(by).tensor not in graph([loss.tensor]):
        raise Unclear(f"the page does not say how {loss.tensor.name} depends on {_by(by).tensor.name}")
    return differentiated(cx, Value(ref(loss.tensor)), by, as_columns=True)


# ── Differentials ──


def prefixed(cx: Frame, key: Key) -> Value:
    """dX: the differential of X in a formula about differentials, and otherwise the gradient of the loss by X."""
    found = variable(cx.run, key)
    if found.hidden:
        raise Unclear(f"{found.tensor.name} depends on an index that is not written")
    value = arrays.whole(cx, found.tensor)
    if found.guessed:
        cx.run.marks.add("guessed shape")
    if not cx.run.guesses.get("mode", "differentials", False):
        head = cx.run.guesses.get("mode", "first differential", key)
        cx.run.guesses.learn("mode", "first differential", head)
        if head == key or found.tensor not in graph([variable(cx.run, head).tensor]):
            return _gradient_named(cx, value)
    return differential(cx, value)


def differential(cx: Frame, value: Value) -> Value:
    """dF = Σ ∂F/∂X · dX, over the inputs whose differential the document writes."""
    run = cx.run
    run.guesses.learn("mode", "differentials", True)
    inputs = [tensor for tensor in graph(tensors_in(value.body)) if tensor.definition is None and tensor in run.keys]
    varying = [tensor for tensor in inputs if run.keys[tensor].name in run.roles.differentials] or inputs
    terms = []
    for tensor in varying:
        if len(varying) > 1 and run.suppose(("fixed", tensor.name), f"holds if {tensor.name} is constant"):
            continue
        source = arrays.whole(cx, tensor)
        change = ir.Ref(ir.Tensor(DIFFERENTIAL + tensor.name, tensor.shape), _by(source).at)
        terms.append(total(source.indices, mul(ir.Derivative(value.body, _by(source)), change)))
    _note_varying(cx)
    return Value(add(*terms), value.axes)


# ── Primes ──


def slope(cx: Frame, function: Callable[[Value], Value], argument: Value, order: int, name: str) -> Value:
    """f′(u): the derivative of a function of one number, taken at each entry of the argument."""
    free = argument.body.free
    point = ref(define(f"\\operatorname{{arg}}_{{{name}}}", free, argument.body), *free)
    result = function(Value(point))
    if result.axes:
        raise Unclear(f"{name} is not a function of one number, so its prime is not read")
    body = result.body
    for _ in range(order):
        body = ir.Derivative(body, point)
    _note_varying(cx)
    return Value(body, argument.axes)


def primed(cx: Frame, node: Node, order: int) -> Value:
    """(…)′: the derivative by the one variable in the formula, entry by entry."""
    names = list(dict.fromkeys(_variables_in(cx, node)))
    names = [name for name in names if name == Symbol("x")] or names
    if len(names) != 1:
        raise Unclear("it is not clear which variable the prime differentiates by")
    value, by = cx.value(node), _variable(cx, names[0])
    at = arrays.aligned(cx, by, value.axes) if by.axes else by.body
    if not isinstance(at, ir.Ref) or (not _acts_entrywise(value.body, value.indices, at.tensor) and by.axes):
        raise Unclear("a prime on a function of an array is not read")
    body = value.body
    for _ in range(order):
        body = ir.Derivative(body, at)
    _note_varying(cx)
    return Value(body, value.axes)


def _variables_in(cx: Frame, node: Node) -> list[Node]:
    mention = cx.run.roles.mention(node)
    if mention is None:
        called = [a for a, b in pairwise(factors_of(node)) if isinstance(b, Bracket) and is_function(cx, a)]
        called += [node.operator] if isinstance(node, Applied) else []
        return [name for child in children(node) if child not in called for name in _variables_in(cx, child)]
    inner = _variables_in(cx, mention.power) if mention.power is not None else []
    definition = cx.run.scope.definition(mention.key)
    if definition is not None and definition.parameters:
        return [*definition.parameters, *inner]
    if is_function(cx, node) or (mention.name.symbol.name in ("e", r"\pi") and not mention.indices):
        return inner
    if isinstance(node, Scripted) and mention.power is not None:
        node = node.base if node.sub is None else replace(node, sup=None)
    return [node, *inner]


def primed_name(cx: Frame, node: Node, mention: Mention) -> Value:
    """y′ with no argument: a derivative by the one variable that y depends on, or the transpose of an array."""
    assert isinstance(node, Scripted)
    plain = node.base if node.sub is None and node.sup is None else replace(node, primes=0)
    value = cx.value(plain)
    if value.axes and mention.primes == 1:
        cx.run.doubt("the prime on an array is taken for a transpose")
        return arrays.transposed(value)
    inputs = [tensor for tensor in graph(tensors_in(value.body)) if tensor.definition is None]
    named = reference(value)
    if len(inputs) > 1:
        inputs = [tensor for tensor in inputs if tensor.name == "x"]
    if named is None or named.tensor.definition is None or len(inputs) != 1 or inputs[0].shape:
        raise Unclear(f"it is not clear what `{to_latex(node)}` stands for")
    cx.run.doubt(f"the page does not say that `{to_latex(node)}` is a derivative by {inputs[0].name}")
    for _ in range(mention.primes):
        value = differentiated(cx, value, Value(ref(inputs[0])))
    return value
