"""From the syntax tree of one side of an equation to its value in index notation."""

from __future__ import annotations

from dataclasses import replace

from derive.ir.build import call, div, lift, neg, power, total
from derive.ir.nodes import Det, Reduce
from derive.latex.printer import to_latex
from derive.latex.syntax import (
    Bracket,
    Cases,
    Derivative,
    Dots,
    Evaluated,
    Listing,
    Matrix,
    Node,
    Number,
    Product,
    Quotient,
    Relation,
    Root,
    Scripted,
    Symbol,
    Terms,
    Unreadable,
)
from derive.meaning import arrays, calls, comparisons, derivatives, limits, products, sums
from derive.meaning.context import Frame, Value
from derive.meaning.functions import HALF
from derive.meaning.mentions import mention_value, raised
from derive.meaning.problems import Unclear
from derive.meaning.subscripts import indexed
from derive.meaning.trees import (
    Applied,
    Borrowed,
    Cell,
    Enumeration,
    Irregular,
    integer_of,
    is_transpose,
    subscript_items,
)
from derive.meaning.variables import substituted


def lower(cx: Frame, node: Node) -> Value:
    if (mention := cx.run.roles.mention(node)) is not None:
        return mention_value(cx, node, mention)
    match node:
        case Number():
            if node.decimals and cx.side == "right":
                cx.run.met.decimals.add(node.decimals)
            return Value(lift(node.value))
        case Terms():
            return products.terms_value(cx, node)
        case Product():
            return products.product_value(cx, node)
        case Quotient():
            return products.quotient(cx, cx.value(node.numerator), cx.value(node.denominator), node)
        case Root():
            exponent = HALF if node.degree is None else div(1, cx.scalar(node.degree))
            return arrays.mapped(cx.value(node.body), lambda body: power(body, exponent))
        case Bracket():
            return _bracket(cx, node)
        case Scripted():
            return _scripted(cx, node)
        case Applied():
            return calls.applied(cx, node)
        case Derivative(of=of) if of is not None:
            return derivatives.derivative(cx, node.operator, of)
        case Evaluated():
            return limits.evaluated(cx, node)
        case Cases():
            return comparisons.cases(cx, node)
        case Relation():
            return comparisons.indicator(cx, node)
        case Matrix():
            return arrays.grid(cx, [[cx.value(cell) for cell in row] for row in node.rows])
        case Cell():
            return arrays.cell(cx, cx.value(node.array), node.shape, node.at)
        case Enumeration():
            return sums.enumeration(cx, node)
        case Irregular() if cx.side != "definition":
            return cx.value(node.body)
        case Irregular() | Dots():
            raise Unclear("the terms around the ellipsis show no pattern")
        case Borrowed():
            return substituted(cx, node.substitute)
        case Unreadable():
            raise Unclear(node.reason)
    raise Unclear(f"`{to_latex(node)}` is not a value that can be checked")


def _bracket(cx: Frame, node: Bracket) -> Value:
    match node.kind, node.body:
        case _, None:
            raise Unclear("the brackets are empty")
        case "<", Listing(items=(left, right)):
            return arrays.inner(cx, cx.value(left), cx.value(right))
        case _, body if body and comparisons.is_comparison(body):
            return comparisons.indicator(cx, body)
        case "(" | "[", Listing(items=items):
            cx.run.marks.add("vector as row")
            return arrays.grid(cx, [[cx.value(item) for item in items]])
        case "<", _:
            raise Unclear("angle brackets around one expression are not read")
    assert node.body is not None
    if node.kind == "||":
        return _norm(cx, node.body, None, 1)
    value = cx.value(node.body)
    if node.kind == "|":
        return _bars(cx, value, node)
    if node.kind == "floor":
        return arrays.mapped(value, lambda body: call("floor", body))
    if node.kind == "ceil":
        return arrays.mapped(value, lambda body: neg(call("floor", neg(body))))
    return value


def _bars(cx: Frame, value: Value, node: Bracket) -> Value:
    """|x| is an absolute value, but of a square matrix it may be the determinant, and of a vector its length."""
    absolute = arrays.mapped(value, lambda body: call("abs", body))
    if arrays.is_matrix(value) and cx.run.sizes.can_unify(*(index.extent for index in value.indices)):
        notes = "|·| is a determinant", "|·| is taken entry by entry"
        is_square = cx.run.sizes.equal(*(index.extent for index in value.indices)) or value.guess is not None
        if cx.run.prefers(("bars", node), *notes, is_square):
            return Value(Det(arrays.square_matrix(cx, value, "a determinant")))
    elif len(value.indices) == 1 and cx.run.choose(("bars", node), "|·| is taken entry by entry", "|·| is a length"):
        return Value(power(total(value.indices, power(value.body, 2)), HALF))
    return absolute


def _norm(cx: Frame, body: Node, order: Node | None, exponent: int) -> Value:
    """The norm to a whole power. The square of the Euclidean norm is a plain sum of squares."""
    value = cx.wanting_scalar(False).value(body)
    if arrays.is_matrix(value) and order not in (None, Symbol("F")):
        cx.run.unsure("the norm of a matrix is taken entry by entry, but it could be the operator norm")
        cx.run.notes["the norm of a matrix is taken entry by entry"] = None
    if order == Symbol(r"\infty"):
        return Value(power(Reduce("max", value.indices, call("abs", value.body)), exponent))
    degree = 2 if order is None or order == Symbol("F") else integer_of(order)
    if degree is None or degree < 1:
        raise Unclear("only the Euclidean, Frobenius, maximum and whole-numbered norms are read")
    entry = value.body if degree % 2 == 0 else call("abs", value.body)
    return Value(power(total(value.indices, power(entry, degree)), div(exponent, degree)))


def _scripted(cx: Frame, node: Scripted) -> Value:
    """Scripts on something that is more than a name."""
    base, sub, sup = node.base, node.sub, node.sup
    match base:
        case Scripted(Bracket("||") as bars, order, None):
            base, sub = bars, order
    if isinstance(base, Bracket) and base.kind == "||" and base.body is not None:
        exponent = integer_of(sup)
        value = _norm(cx, base.body, sub, exponent or 1)
        return value if exponent or sup is None else _superscripted(cx, value, sup, node)
    value = derivatives.primed(cx, base, node.primes) if node.primes else cx.value(base)
    if sub == Symbol("+"):
        value = arrays.mapped(value, lambda body: call("max", 0, body))
    elif sub is not None and isinstance(base, Bracket) and base.kind == "<":
        if sub != Symbol("F") and integer_of(sub) != 2:
            raise Unclear("only the usual inner product is read")
    elif sub is not None:
        items = subscript_items(sub, len(value.indices))
        if sup is not None and is_transpose(sup) and len(items) == 2:
            value, sup = arrays.transposed(value), None
        arrays.guess_axes(cx, value, (cx.open_index("i", node),) * len(items))
        value = indexed(cx, value, items)
    return value if sup is None else _superscripted(cx, value, sup, node)


def _superscripted(cx: Frame, value: Value, sup: Node, site: Scripted) -> Value:
    if is_transpose(sup):
        return arrays.transposed(value)
    if isinstance(sup, Terms) and sup.signs == (-1,) and is_transpose(sup.terms[0]):
        return arrays.transposed(arrays.inverse(cx, value))
    if sup == Symbol("+") and not value.axes:
        return Value(call("max", 0, value.body))
    match site.base:
        case Applied(Symbol("log" | "ln" | "exp" | "sin" | "cos" as name), Bracket() as argument) as applied:
            note = f"the power belongs to the argument of {name}"
            is_open = isinstance(argument.body, Terms) and cx.run.choose(("power", site), "", note)
            if is_open or (name in ("log", "ln") and cx.run.suppose(("argument", site), f"holds if {note}")):
                return cx.value(replace(applied, operand=replace(site, base=argument)))
    return raised(cx, value, sup, site)
