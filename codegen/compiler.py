"""From a layer's forward equations to its array program. The gradients come from the reverse sweep alone."""

from __future__ import annotations

from collections.abc import Sequence

from codegen import arrays
from codegen.arrays import Op
from codegen.costs import Costs
from codegen.lowering.graph import lower
from codegen.names import Names
from codegen.passes.deltas import fixes_index
from codegen.passes.graphs import Roots
from codegen.passes.inline import inline
from codegen.passes.layout import batch_last
from codegen.passes.logsumexp import name_reductions, open_logsumexp
from codegen.passes.share import assume, share
from codegen.passes.simplify import factor_out, simplify
from codegen.passes.stabilize import stabilize
from codegen.program import Argument, Program
from codegen.schedule import schedule, variable_of
from codegen.sizes import sizes_in
from derive.calculus.reverse import INDEX_LETTERS, gradients
from derive.ir.build import define, lift, ref
from derive.ir.names import gradient_name, python_name
from derive.ir.nodes import Expr, Index, Ref, Tensor
from derive.ir.statements import Layer
from derive.ir.walk import graph, subexpressions, tensors_in


def compile_layer(layer: Layer, names: Names, costs: Costs) -> Program:
    outputs = prepare_forward(tuple(_defined(output, output.name) for output in layer.outputs), costs)
    upstreams = tuple(_upstream(output, outputs, layer.loss) for output in outputs)
    adjoints = gradients(outputs, upstreams, layer.wrt, layer.loss)
    wanted = sorted(layer.wrt, key=lambda tensor: sum(step in adjoints.values() for step in graph([adjoints[tensor]])))
    derived = tuple(_defined(adjoints[tensor], gradient_name(layer.loss, tensor.name)) for tensor in wanted)
    results = finish((*outputs, *derived), layer, costs)
    return _program(
        layer, upstreams, results[: len(outputs)], dict(zip(wanted, results[len(outputs) :], strict=True)), names, costs
    )


def prepare_forward(outputs: Roots, costs: Costs) -> Roots:
    """The same outputs, from equations whose derivatives are stable too."""
    outputs = simplify(inline(outputs), costs)
    outputs = name_reductions(stabilize(outputs))
    return inline(share(simplify(outputs, costs)))


def finish(results: Roots, layer: Layer, costs: Costs) -> Roots:
    """The outputs and then the gradients, from equations that are ready for lowering."""
    results = simplify(inline(simplify(results, costs)), costs)
    results = assume(results, layer.conditions, spared=graph(results[: len(layer.outputs)]))
    results = inline(share(simplify(inline(results), costs)))
    return batch_last(factor_out(simplify(open_logsumexp(results), costs)))


def _program(
    layer: Layer, upstreams: Roots, outputs: Roots, wanted: dict[Tensor, Tensor], names: Names, costs: Costs
) -> Program:
    results = (*outputs, *wanted.values())
    definitions = [tensor.definition for tensor in graph(results) if tensor.definition]
    nodes = list(subexpressions(*definitions))
    indices = tuple(dict.fromkeys(index for node in nodes for index in node.bound))
    shapes = [extent for tensor in layer.inputs for extent in tensor.shape]
    sizes = tuple(sizes_in(*shapes, *(index.extent for index in indices), *definitions))
    for size in sizes:
        names.of(size, size.name)
    subscripts = tensors_in(*(at for node in nodes if isinstance(node, Ref) for at in node.at))
    subscripts += tensors_in(*(node for node in nodes if fixes_index(node)))
    variables = {
        tensor: arrays.variable(
            names.of(tensor, tensor.name),
            tensor.shape,
            "integer" if tensor in subscripts and tensor.domain.integer else "real",
        )
        for tensor in (*layer.inputs, *upstreams)
    }
    lowered = lower(results, variables, names, costs)
    phases = [[lowered.arrays[tensor] for tensor in phase] for phase in (outputs, wanted.values())]
    forward, backward = schedule(phases, names)
    return Program(
        arguments=tuple(_argument(tensor, variables[tensor]) for tensor in layer.inputs),
        forward=forward,
        outputs=tuple(map(variable_of, phases[0])),
        upstreams=tuple(variables[upstream] for upstream in upstreams),
        backward=backward,
        gradients=tuple((variables[tensor], variable_of(lowered.arrays[wanted[tensor]])) for tensor in layer.wrt),
        sizes=sizes,
        indices=indices,
        requirements=lowered.requirements,
    )


def _argument(tensor: Tensor, variable: Op) -> Argument:
    domain = tensor.domain
    limits: Sequence[Expr | None] = [lift(choice) for choice in sorted(domain.choices)] or (domain.low, domain.high)
    low, high = limits[0], limits[-1]
    return Argument(variable, (low, high) if variable.kind == "integer" and low and high else None)


def _upstream(output: Tensor, outputs: Roots, loss: str) -> Tensor:
    """An output that feeds another has a gradient of which the caller's is only a part."""
    feeds_another = any(output in graph([other])[:-1] for other in outputs)
    name = rf"\mathrm{{upstream}}_{{{python_name(output.name)}}}" if feeds_another else gradient_name(loss, output.name)
    return Tensor(name, output.shape)


def _defined(tensor: Tensor, name: str) -> Tensor:
    """The tensor itself, or a copy if it is an argument."""
    if tensor.definition:
        return tensor
    indices = [Index(INDEX_LETTERS[0], extent, axis) for axis, extent in enumerate(tensor.shape)]
    return define(name, indices, ref(tensor, *indices), tensor.origin)
