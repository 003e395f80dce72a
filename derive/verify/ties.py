"""The `layer` directive: a page's definition is a library layer's, and its hand-derived gradients are the library's.

The library's forward equation takes the place of the page's. Then the page's value must be unchanged, and every
proved step that differentiates through it must still be proved.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from derive.calculus.prove import prove
from derive.errors import InputError
from derive.ir import nodes as ir
from derive.ir.build import define
from derive.ir.names import python_name
from derive.ir.statements import Claim, Layer
from derive.ir.walk import graph, subexpressions, tensors_in
from derive.latex.printer import to_latex
from derive.latex.syntax import Node
from derive.layers import LAYERS, MODELS
from derive.layers.compose import apply
from derive.meaning import arrays
from derive.meaning.claims import Question, interpret
from derive.meaning.context import Frame, Value
from derive.meaning.declarations import head_in
from derive.meaning.directives import Directive
from derive.meaning.formulas import Formula
from derive.meaning.problems import Unclear
from derive.meaning.reader import Reader
from derive.meaning.readings import LAYOUTS, Substitute
from derive.meaning.trees import Borrowed
from derive.meaning.variables import reference
from derive.verify.chains import Judged
from derive.verify.explain import counterexample_of
from derive.verify.findings import Finding, judge_under
from derive.verify.judge import judge
from derive.verify.results import Result


@dataclass(frozen=True, eq=False)
class _Tie:
    directive: Directive
    layer: Layer
    inputs: Mapping[str, Node]  # the page's formula for each input of the layer
    output: Node

    def value(self, cx: Frame) -> Value:
        """The layer's output, over the page's values."""
        arguments = {name: _tensor(cx, node) for name, node in self.inputs.items()}
        try:
            (output,) = apply(self.layer, arguments).outputs
        except InputError as error:
            raise Unclear(str(error)) from None
        return arrays.whole(cx, output)


def _tensor(cx: Frame, node: Node) -> ir.Tensor:
    value = cx.value(node)
    named = reference(value)
    if named is not None and named.at == value.indices:
        return named.tensor
    return define(to_latex(node), value.indices, value.body)


def check_ties(reader: Reader, steps: Sequence[Judged]) -> Iterator[Result]:
    directives: dict[Directive, list[Formula]] = {}
    for formula in reader.formulas:
        if formula.directive and formula.keyword == "layer":
            directives.setdefault(formula.directive, []).append(formula)
    for directive, formulas in directives.items():
        yield _check(reader, _read_tie(directive, formulas), formulas[0], steps)


def _read_tie(directive: Directive, formulas: Sequence[Formula]) -> _Tie:
    name = directive.word
    if name not in LAYERS and name not in MODELS:
        close = get_close_matches(name, [*LAYERS, *MODELS], n=1)
        raise directive.error(f"the library has no layer `{name}`" + (f"; did you mean `{close[0]}`?" if close else ""))
    layer = LAYERS[name] if name in LAYERS else MODELS[name].layer
    pairs = [formula.statement.sides for formula in formulas if formula.statement.relations == ("=",)]
    bound = {python_name(to_latex(own)): written for own, written in pairs}
    output, inputs = python_name(layer.outputs[0].name), [python_name(tensor.name) for tensor in layer.inputs]
    if len(pairs) < len(formulas) or output not in bound or not bound.keys() <= {output, *inputs}:
        raise directive.error(f"write `layer {name} {', '.join(f'{own} = …' for own in (*inputs, output))}`")
    written = bound.pop(output)
    return _Tie(directive, layer, bound, written)


def _check(reader: Reader, tie: _Tie, formula: Formula, steps: Sequence[Judged]) -> Result:
    scope, head = reader.scope(formula), head_in(reader.roles, tie.output)
    definition = scope.definition(head.mention.key) if head else None
    if head is None or definition is None:
        raise tie.directive.error(f"the page does not define `{to_latex(tie.output)}`")
    substitute = Substitute(definition, head.mention.key, tie.value)
    forward = judge(Question(tie.output, Borrowed(substitute), scope), LAYOUTS[0], strict=True)
    if forward.verdict != "proved":
        return _result(tie, forward, f"the library's forward equation for {to_latex(tie.output)}")
    lines = []
    for step in _gradients_through(steps, definition.origin):
        question = replace(step.question, scope=replace(step.chain.scope, horizon=formula.position))
        reading = replace(step.finding.interpretation.reading, substitute=substitute)
        line, _ = step.side.place.source.position(step.side.place.start)
        # The evaluator has borne out both the step and the forward equation, so it is asked only if no proof is found.
        claim = interpret(question, reading).outcome
        if not (isinstance(claim, Claim) and prove(claim)):
            return _result(tie, judge_under(question, reading), f"the library's gradient for the step on line {line}")
        lines.append(str(line))
    gradients = f" and the hand-derived gradient{'s' * (len(lines) > 1)} (line {', '.join(lines)})" if lines else ""
    message = f"layer {tie.directive.word}: the library agrees with the forward equation{gradients}"
    return replace(_result(tie, forward, ""), message=message)


def _gradients_through(steps: Sequence[Judged], origin: str) -> list[Judged]:
    """For each input of the definition that stands at the origin, the first proved step that works out its part.

    Where the page differentiates by no input itself, it is the first step that passes through the definition.
    """
    direct: dict[str, Judged] = {}
    indirect: list[Judged] = []
    for step in steps:
        claim = step.finding.interpretation.outcome
        if step.finding.verdict == "proved" and isinstance(claim, Claim) and not any(_crossings(claim.right, origin)):
            for tensor, by in _crossings(claim.left, origin):
                indirect.append(step)
                if tensor.definition and by in tensors_in(tensor.definition):
                    direct.setdefault(by.name.partition("^")[0], step)
    return list(direct.values()) or indirect[:1]


def _crossings(side: ir.Expr, origin: str) -> Iterator[tuple[ir.Tensor, ir.Tensor]]:
    """Each derivative that passes through the definition: the tensor that it defines, and the variable."""
    definitions = [tensor.definition for tensor in graph(tensors_in(side)) if tensor.definition]
    for node in subexpressions(side, *definitions):
        if isinstance(node, ir.Derivative):
            for tensor in graph(tensors_in(node.body)):
                if tensor.origin == origin and node.by.tensor in graph([tensor])[:-1]:
                    yield tensor, node.by.tensor


def _result(tie: _Tie, finding: Finding, subject: str) -> Result:
    span = tie.directive.span
    reasons = {"wrong": "differs from the page's", "tested": "agrees with the page's, but is not proved"}
    reason = reasons.get(finding.verdict) or f"cannot be compared: {finding.doubt.reason if finding.doubt else ''}"
    return Result(
        place=span.place(0, len(span.text)),
        verdict=finding.verdict,
        code="layer",
        message=f"layer {tie.directive.word}: {subject} {reason}",
        counterexample=counterexample_of(finding) if finding.verdict == "wrong" else {},
        layer=tie.directive.word,
    )
