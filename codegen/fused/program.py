"""From the equations of both passes to a program that allocates arrays and runs kernels on them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from codegen import arrays
from codegen.arrays import Label, Op
from codegen.costs import Costs
from codegen.fused.bounds import Bounds
from codegen.fused.fusion import Kernel, kernels_of
from codegen.fused.nests import Nest
from codegen.fused.splitting import nests_of, with_scale
from codegen.fused.storage import Storage, storage_of
from codegen.lowering.expressions import Lowering
from codegen.lowering.graph import equation_comment
from codegen.lowering.values import Unsupported
from codegen.names import Names
from codegen.passes.graphs import body_of, compared_for_equality, indices_of, name_after
from codegen.program import Program, Statement
from codegen.recurrences.opening import Opened
from codegen.schedule import schedule
from derive.ir.build import ZERO, define, mul
from derive.ir.nodes import Add, Call, Expr, Guard, Index, Mul, Pow, Ref, Tensor
from derive.ir.validate import is_integer
from derive.ir.walk import graph, rewrite, subexpressions, substitute, tensors_in


@dataclass(frozen=True, eq=False)
class Run:
    """What a statement that runs a kernel holds."""

    kernel: Kernel
    storage: Storage
    bounds: Bounds
    spelled: Mapping[Tensor, str]


def fused_program(
    frame: Program, equations: Opened, given: Mapping[Tensor, Op], names: Names, costs: Costs, saves_parts: bool
) -> Program:
    """The array program is the frame: it has the arguments, the sizes and what the module must check of both."""
    bounds = Bounds(frame.requirements, [tensor for tensor, variable in given.items() if variable.kind == "integer"])
    forward, backward = nests_of(equations, bounds, costs, lambda tensor: _is_view(tensor, costs), saves_parts)
    live = _needed(equations.results, [*forward, *backward])
    forward, backward = ([nest for nest in nests if nest.target.tensor in live] for nests in (forward, backward))
    saved = {read.tensor for nest in backward for read in nest.reads} & {nest.target.tensor for nest in forward}
    kept = {*equations.results, *saved}
    phases = [_kernels(nests, kept, costs) for nests in (forward, backward)]
    writer = _Writer(given, [*equations.results, *graph(equations.roots)], names, costs, bounds)
    for nest in (nest for kernels in phases for kernel in kernels for nest in kernel.nests):
        writer.variable(nest.target.tensor)
    statements = [tuple(writer.statements(kernels, kept)) for kernels in phases]
    results = list(map(writer.variable, equations.results))
    count = len(frame.outputs)
    return replace(
        frame,
        forward=statements[0],
        outputs=tuple(results[:count]),
        backward=statements[1],
        gradients=tuple(zip((argument for argument, _ in frame.gradients), results[count:], strict=True)),
        requirements=tuple(dict.fromkeys((*frame.requirements, *writer.requirements))),
    )


def _needed(results: Sequence[Tensor], nests: Sequence[Nest]) -> list[Tensor]:
    needed = list(results)
    for tensor in needed:  # the list grows
        sources = (read.tensor for nest in nests if nest.target.tensor is tensor for read in nest.reads)
        needed += [source for source in dict.fromkeys(sources) if source not in needed]
    return needed


def _kernels(nests: list[Nest], kept: Collection[Tensor], costs: Costs) -> list[Kernel]:
    """A cheap value that would go through memory from one kernel to another is computed where it is read."""
    kernels = kernels_of(nests, costs.is_passing, costs)
    home = {nest: kernel for kernel in kernels for nest in kernel.nests}
    compared = compared_for_equality(*(part for nest in nests for part in (nest.value, *nest.guards)))
    for nest in reversed(nests):
        tensor = nest.target.tensor
        users = [other for other in nests if other is not nest and any(x.tensor is tensor for x in other.accesses)]
        is_movable = not any(
            each.matrices or each.by_numpy or tensor in tensors_in(each.target, *each.guards) for each in users
        )
        if (
            tensor not in (*kept, *compared)
            and _is_cheap(nest)
            and is_movable
            and {*map(home.get, users)} - {home[nest]}
        ):
            return _kernels([_with_value(nest, other) for other in nests if other is not nest], kept, costs)
    scaled = [part for nest in nests for part in _with_scales_first(nest)]
    return kernels if len(scaled) == len(nests) else kernels_of(scaled, costs.is_passing, costs)


def _with_scales_first(nest: Nest) -> list[Nest]:
    """A value that is computed where it is read brings its divisors along, and these may be the same in every row."""
    scales: dict[Expr, Nest] = {}

    def name(value: Expr) -> Ref:
        tensor = define(name_after("scale", value), value.free, value, f"{nest.target.tensor.name} scale {len(scales)}")
        return scales.setdefault(value, Nest(Ref(tensor, value.free), "set", value, value.free, equation=tensor)).target

    def rule(node: Expr) -> Expr:
        return mul(*with_scale(node.factors, name)) if isinstance(node, Mul) else node

    is_guarded = nest.guards or any(isinstance(part, Guard) for part in subexpressions(nest.value))
    if is_guarded or nest.time or nest.matrices or nest.by_numpy or len(nest.indices) < 2:
        return [nest]
    value = rewrite(nest.value, rule)
    return [*scales.values(), replace(nest, value=value)] if scales else [nest]


def _is_cheap(nest: Nest) -> bool:
    """Plain arithmetic on no more than one array of its own size."""
    parts = subexpressions(nest.value)
    is_costly = any(isinstance(p, Call | Guard) or (isinstance(p, Pow) and not is_integer(p.exponent)) for p in parts)
    large = {read.tensor for read in nest.reads if len(read.free) == len(nest.indices)}
    return nest.join == "set" and not (is_costly or nest.time or nest.matrices or nest.by_numpy) and len(large) <= 1


def _with_value(source: Nest, nest: Nest) -> Nest:
    def rule(node: Expr) -> Expr:
        if isinstance(node, Ref) and node.tensor is source.target.tensor:
            return substitute(source.value, dict(zip(cast(tuple[Index, ...], source.target.at), node.at, strict=True)))
        return node

    return replace(nest, value=rewrite(nest.value, rule))


def _is_view(tensor: Tensor, costs: Costs) -> bool:
    """Whether it has the entries of another tensor, in their order."""
    sources = tensors_in(body_of(tensor)) if tensor.definition else ()
    if (
        len(sources) != 1
        or sources[0].domain.integer
        or any(isinstance(n, Call | Add) and tensors_in(n) for n in subexpressions(body_of(tensor)))
    ):
        return False
    source, requirements = arrays.variable("", sources[0].shape), list[Guard]()
    try:
        array = Lowering({sources[0]: source}, costs, requirements).array(body_of(tensor), indices_of(tensor))
    except (Unsupported, TypeError):
        return False
    return array.name == "reshape" and array.args[0] is source and not requirements


class _Writer:
    def __init__(
        self, given: Mapping[Tensor, Op], tensors: Sequence[Tensor], names: Names, costs: Costs, bounds: Bounds
    ) -> None:
        self.requirements: list[Guard] = []
        self._variables, self._names, self._costs, self._bounds = dict(given), names, costs, bounds
        self._spelled = {tensor: str(variable.detail) for tensor, variable in given.items()}
        for tensor in tensors:
            self.variable(tensor)

    def variable(self, tensor: Tensor) -> Op:
        if tensor not in self._variables:
            self._spelled[tensor] = self._names.of(tensor, tensor.name)
            self._variables[tensor] = arrays.variable(self._spelled[tensor], tensor.shape)
        return self._variables[tensor]

    def statements(self, kernels: Sequence[Kernel], kept: Collection[Tensor]) -> Iterator[Statement]:
        made: set[Tensor] = set()
        for kernel in kernels:
            first = kernel.nests[0]
            if first.by_numpy:
                yield from self._by_numpy(first)
                continue
            if all(nest.is_fill for nest in kernel.nests):
                made |= {nest.target.tensor for nest in kernel.nests}
                yield from (self._array(nest.target.tensor, nest.value) for nest in kernel.nests)
                continue
            others = (nest for other in kernels if other is not kernel for nest in other.nests)
            storage = storage_of(kernel, {*kept, *(each.tensor for nest in others for each in nest.accesses)})
            if not (storage.writes or storage.totals):  # what read its values has turned out to be zero
                continue
            for tensor in (tensor for tensor in (*storage.writes, *storage.totals) if tensor not in made):
                made.add(tensor)
                yield self._array(tensor, ZERO if tensor in storage.totals else None)
            operands = tuple(map(self.variable, (*storage.writes, *storage.totals, *storage.reads)))
            run = Run(kernel, storage, self._bounds, self._spelled)
            yield Statement(operands[0], Op("run", operands, operands[0].shape, detail=run))

    def _array(self, tensor: Tensor, fill: Expr | None) -> Statement:
        array = Op("empty", (), tensor.shape) if fill is None else arrays.full(fill, tensor.shape)
        return Statement(self.variable(tensor), array)

    def _by_numpy(self, nest: Nest) -> tuple[Statement, ...]:
        tensor = nest.target.tensor
        array = arrays.as_real(
            Lowering(self._variables, self._costs, self.requirements).array(nest.value, nest.indices)
        )
        if arrays.viewed(array)[-1].name != "variable":
            array = Op("contiguous", (array,), array.shape)
        label = Label(self._spelled[tensor], equation_comment(tensor, self._spelled))
        return schedule([[arrays.labelled(array, label)]], self._names)[0]
