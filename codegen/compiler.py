"""From a layer's forward equations to its array program. The gradients come from the reverse sweep alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from codegen import arrays
from codegen.arrays import Kind, Op
from codegen.costs import Costs
from codegen.fused.program import fused_program
from codegen.fused.splitting import NeedsArrays
from codegen.lowering.graph import lower
from codegen.names import Names, refusal
from codegen.passes.deltas import fixes_index
from codegen.passes.graphs import Roots
from codegen.passes.inline import inline
from codegen.passes.kinks import align_kinks
from codegen.passes.layout import batch_last
from codegen.passes.limits import flatten_norms_at_zero
from codegen.passes.logsumexp import bound_exponents, name_reductions, open_logsumexp
from codegen.passes.reassociate import merge_contractions, open_updates, reuse_contractions
from codegen.passes.recompute import recomputing
from codegen.passes.repeats import name_repeats
from codegen.passes.saving import read_scaled
from codegen.passes.share import share
from codegen.passes.simplify import factor_out, simplify
from codegen.passes.stabilize import stabilize
from codegen.passes.unscaling import unscale_sums
from codegen.program import Argument, Program
from codegen.recurrences.hoisting import hoist, name_preactivations, name_single_steps
from codegen.recurrences.lists import lists_of, name_layers_of_sums
from codegen.recurrences.opening import Opened, closed, opened, time_first
from codegen.recurrences.widths import is_list
from codegen.schedule import schedule, variable_of
from codegen.sizes import is_static, sizes_in
from derive.calculus.reverse import INDEX_LETTERS, gradients
from derive.ir.build import define, ref
from derive.ir.names import gradient_name, plain_name, upstream_name
from derive.ir.nodes import Call, Derivative, Expr, Guard, Index, Ref, Size, Tensor, Unknown
from derive.ir.statements import Layer
from derive.ir.walk import graph, scan_of, subexpressions, tensors_in

Pass = Callable[[Roots], Roots]


def compile_layer(layer: Layer, names: Names, costs: Costs) -> Program:
    upstreams, both = _differentiated(layer, costs)
    return _program(layer, upstreams, for_arrays(both), names, costs)


def compile_loops(layer: Layer, names: Names, costs: Costs) -> Program:
    """Fused loops in the frame of the array program. They raise `NeedsArrays` for what only that can do."""
    upstreams, both = _differentiated(layer, costs)
    if any(map(is_list, graph(both.roots))):
        raise NeedsArrays
    frame = _program(layer, upstreams, for_arrays(both), Names(layer.inputs), costs)
    for size in frame.sizes:
        names.of(size, size.name)
    kinds = [*(argument.variable.kind for argument in frame.arguments), *(each.kind for each in frame.upstreams)]
    given = {
        t: arrays.variable(names.of(t, t.name), t.shape, k)
        for t, k in zip((*layer.inputs, *upstreams), kinds, strict=True)
    }
    both = both.through([bound_exponents] if both.carries else [bound_exponents, batch_last])
    both, _ = recomputing(both, layer.saved, costs, fuses=True)
    both = both if both.carries else both.through([partial(unscale_sums, outputs=both.outputs)])
    return fused_program(frame, both, given, names, costs, saves_parts=not layer.saved)


def _differentiated(layer: Layer, costs: Costs) -> tuple[Roots, Opened]:
    outputs = tuple(_defined(output, output.name) for output in layer.outputs)
    _refuse_the_unspecified(outputs)
    outputs = prepared(outputs, costs)
    upstreams = tuple(_upstream(output, outputs, layer.loss) for output in outputs)
    adjoints = gradients(outputs, upstreams, layer.wrt, layer.loss)
    derived = [_defined(adjoints[tensor], gradient_name(layer.loss, tensor.name)) for tensor in layer.wrt]
    return upstreams, finished(outputs, derived, costs)


def prepared(outputs: Roots, costs: Costs) -> Roots:
    """The same outputs, ready for the sweep. The passes see a scan as the definitions of one step."""
    forward = opened(outputs, len(outputs)).through(forward_passes(costs))
    return closed(name_preactivations(time_first(forward)))


def finished(outputs: Roots, derived: Sequence[Tensor], costs: Costs) -> Opened:
    """The outputs and their gradients, as every target computes them."""
    both = opened((*outputs, *derived), len(outputs))
    return time_first(both.through(backward_passes(len(both.forward), costs)))


def for_arrays(both: Opened) -> Opened:
    """Ready for lowering to array operations."""
    both = name_single_steps(both)
    if any(map(is_list, graph(both.roots))):  # nothing can be done for all layers at once
        return name_layers_of_sums(both)
    return hoist(both) if both.carries else both.through([batch_last])


def forward_passes(costs: Costs) -> list[Pass]:
    """They give the same outputs, from equations whose derivatives are stable and cheap too."""
    tidy = partial(simplify, costs=costs)
    return [
        *(inline, tidy),
        partial(open_updates, costs=costs),
        *(stabilize, align_kinks, name_reductions, name_repeats, tidy, share, inline),
    ]


def backward_passes(outputs: int, costs: Costs) -> list[Pass]:
    """They take so many outputs followed by the gradients, and leave equations that are quick to compute."""
    tidy = partial(simplify, costs=costs)
    return [
        *(tidy, inline, tidy, inline, tidy),
        *(name_reductions, share, inline),
        partial(reuse_contractions, costs=costs),
        partial(read_scaled, outputs=outputs),
        *(open_logsumexp, tidy),
        partial(flatten_norms_at_zero, outputs=outputs),
        factor_out,
        partial(merge_contractions, costs=costs),
    ]


def _refuse_the_unspecified(outputs: Roots) -> None:
    for tensor in graph(outputs):
        for node in subexpressions(tensor.definition) if tensor.definition else ():
            if isinstance(node, Unknown):
                raise refusal(tensor, f"the function {plain_name(node.name)} is never defined")
            if isinstance(node, Derivative):
                raise refusal(tensor, "it is defined by a derivative; write that out")


def _program(layer: Layer, upstreams: Roots, results: Opened, names: Names, costs: Costs) -> Program:
    lists = lists_of(results, (*layer.inputs, *upstreams))
    results, anew = (results, set()) if lists.depth else recomputing(results, layer.saved, costs, fuses=False)
    if layer.saved:  # no part without a name is saved either
        anew = set(graph(results.roots)) - set(graph(results.forward))
    definitions = [tensor.definition for tensor in graph(results.roots) if tensor.definition]
    indices = tuple(dict.fromkeys(index for node in subexpressions(*definitions) for index in node.bound))
    shapes = [extent for tensor in layer.inputs for extent in tensor.shape]
    subscripts = _used_as_subscripts(definitions)
    limits = [limit for tensor in layer.inputs for limit in (tensor.domain.low, tensor.domain.high) if limit]
    sizes = sizes_in(*shapes, *(index.extent for index in indices), *definitions, *limits)
    sizes = [size for size in sizes if not (size.layers and lists.numbers)]
    for size in sizes:
        names.of(size, size.name)

    def variable(tensor: Tensor) -> Op:
        kind: Kind = "list" if is_list(tensor) else "integer" if tensor in subscripts else "real"
        return arrays.variable(names.of(tensor, tensor.name), lists.shape(tensor), kind)

    variables = {tensor: variable(tensor) for tensor in (*layer.inputs, *upstreams)}
    lowered = lower(results, variables, lists, names, costs, anew)
    outputs, derived = lowered.results[: len(layer.outputs)], lowered.results[len(layer.outputs) :]
    forward, backward = schedule([outputs, derived], names)
    return Program(
        arguments=tuple(Argument(variables[tensor], lists.typed(tensor).domain) for tensor in layer.inputs),
        forward=forward,
        outputs=tuple(map(variable_of, outputs)),
        upstreams=tuple(variables[upstream] for upstream in upstreams),
        backward=backward,
        gradients=tuple(zip((variables[tensor] for tensor in layer.wrt), map(variable_of, derived), strict=True)),
        sizes=tuple(sizes),
        indices=indices,
        requirements=(*_divisibilities(layer, sizes), *lowered.requirements),
    )


def _divisibilities(layer: Layer, sizes: Sequence[Size]) -> Iterator[Guard]:
    """Conditions such as that a size is even. At any other size the equations may leave an entry out in silence."""
    for fact in (condition.fact for condition in layer.conditions if condition.fact.op == "=="):
        divides = any(isinstance(node, Call) and node.function == "floor" for node in subexpressions(fact))
        if divides and all(map(is_static, fact.children)) and set(sizes_in(fact)) <= set(sizes):
            yield fact


def _used_as_subscripts(definitions: Sequence[Expr]) -> list[Tensor]:
    """Any other integer input, such as a mask, is only ever a real number to the kernel."""
    nodes = list(subexpressions(*definitions))
    places = [*(at for node in nodes if isinstance(node, Ref) for at in node.at), *filter(fixes_index, nodes)]
    return [tensor for tensor in graph(tensors_in(*places)) if tensor.domain.integer]


def _upstream(output: Tensor, outputs: Roots, loss: str) -> Tensor:
    """An output that feeds another, or its own later steps, has a gradient of which the caller's is only a part."""
    is_part = scan_of(output) or any(output in graph([other])[:-1] for other in outputs)
    return Tensor(upstream_name(output.name) if is_part else gradient_name(loss, output.name), output.shape)


def _defined(tensor: Tensor, name: str) -> Tensor:
    """The tensor itself, or a copy if it is an argument."""
    if tensor.definition:
        return tensor
    indices = [Index(INDEX_LETTERS[0], extent, axis) for axis, extent in enumerate(tensor.shape)]
    return define(name, indices, ref(tensor, *indices), tensor.origin)
