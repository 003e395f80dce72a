"""Values at a point: behind an evaluation bar, and as the limit of a continuous formula or a difference quotient."""

from __future__ import annotations

from dataclasses import replace

from derive.ir.build import add, define, div, factors_of, mul, ref
from derive.ir.nodes import Call, Derivative, Guard, Ref, Unknown
from derive.ir.statements import Condition
from derive.ir.walk import subexpressions, tensors_in
from derive.latex.printer import to_latex
from derive.latex.syntax import BigOperator, Evaluated, Node, Quotient, Relation, Symbol, Terms, descendants
from derive.meaning import trees
from derive.meaning.comparisons import indicator, is_comparison
from derive.meaning.context import Frame, Value
from derive.meaning.doubts import STEPPED
from derive.meaning.problems import Unclear
from derive.meaning.trees import is_numeral, is_zero, unwrapped

_DIVERGENT = Unknown(r"\infty", (), ())  # no formula equals it


def evaluated(cx: Frame, node: Evaluated) -> Value:
    """The point becomes a condition of the step, so that it holds in every definition too."""
    if cx.side == "definition" or cx.indices or not is_comparison(node.at):
        raise Unclear("an evaluation bar is read only in a claim, with equations below it, as in |_{x = 0}")
    point = indicator(cx, node.at)
    guards = [factor for factor in factors_of(point.body) if isinstance(factor, Guard)]
    cx.run.conditions += [Condition(guard, point.indices, to_latex(node.at)) for guard in guards]
    return cx.value(node.body)


def limit(cx: Frame, operator: BigOperator, operand: Node) -> Value:
    match operator.lower:
        case Relation((variable, target), ("to",)) if Symbol(r"\infty") not in descendants(target):
            mention = cx.run.roles.mention(variable)
        case _:
            raise Unclear("only a limit at a finite point is checked")
    if mention is None or any(fact.parameters is None for fact in cx.run.scope.users(mention.key)):
        raise Unclear(f"a limit is not checked where other names depend on `{to_latex(variable)}`")
    at = cx.scalar(target)
    point = ref(define(to_latex(variable), at.free, at), *at.free)
    there, operand = replace(cx, arguments={**cx.arguments, variable: Value(point)}), unwrapped(operand)
    distance = variable if is_zero(target) else Terms((1, -1), (variable, target))
    *scale, last = trees.factors_of(unwrapped(operand.denominator) if isinstance(operand, Quotient) else operand)
    if not isinstance(operand, Quotient) or unwrapped(last) != distance or not all(map(is_numeral, scale)):
        return _continuous(there.value(operand), point)
    # N(h)/(h − a) tends to N′(a) if N(a) = 0, and diverges otherwise.
    numerator = _continuous(there.value(operand.numerator), point)
    slope = div(Derivative(numerator.body, point), mul(*map(cx.scalar, scale)))
    return Value(add(slope, mul(numerator.body, _DIVERGENT)), numerator.axes)


def _continuous(value: Value, point: Ref) -> Value:
    for part in subexpressions(value.body):
        jumps = isinstance(part, Guard) or (isinstance(part, Call) and part.function in STEPPED)
        if jumps and point.tensor in tensors_in(part):
            raise Unclear("the limit of a formula with jumps is not checked")
    return value
