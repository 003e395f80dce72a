"""A statement that runs a kernel: the function of its loops, and the call that hands it the arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count

from codegen.arrays import Op
from codegen.fused.fusion import repeated
from codegen.fused.joining import innermost_length
from codegen.fused.nests import Nest
from codegen.fused.program import Run
from codegen.names import Names
from codegen.passes.algebra import collect_terms
from codegen.printing.code import INDENT, WIDTH, identifiers, tuple_text, wrapped
from codegen.printing.loops import Loops
from codegen.printing.operations import Operations
from codegen.printing.sites import Frame
from codegen.printing.statements import Statements
from derive.ir.build import add, factors_of, mul
from derive.ir.nodes import Call, Expr, Size, Tensor
from derive.ir.walk import subexpressions

JOINS = {"set": "np.add", "sum": "np.add", "max": "np.maximum", "product": "np.multiply"}
LONG_FUNCTIONS = {"exp", "log", "tanh", "sinh", "cosh", "sigmoid", "softplus", "erf", "erfcx", "sin", "cos"}
# In units of the time that one entry of an array takes to be read.
FUNCTION_COST, PRODUCT_COST = 2, Fraction(1, 8)


class KernelStatements(Statements):
    def __init__(self, operations: Operations, names: Names, sizes: Sequence[Size], prefix: str) -> None:
        super().__init__(operations, names)
        self.kernels: dict[str, list[str]] = {}  # the functions that the lines call, whose names start with the prefix
        self._sizes, self._prefix = sizes, prefix

    def _fitted(self, target: Op, value: Op, owner: Op, width: int) -> Iterator[str]:
        if not isinstance(run := value.detail, Run):
            yield from super()._fitted(target, value, owner, width)
            return
        loops = Loops(run, self._operations.numbers, self._names)
        frame, storage, body = loops.frame, run.storage, loops.lines()
        wish, used = f"_{self._prefix}_{str(target.detail).rstrip('_')}", identifiers(body)
        name = next(each for n in count(1) if (each := wish if n == 1 else f"{wish}_{n}") not in self.kernels)
        scratch = [tensor for tensor in storage.local if frame.axes(tensor)]
        reads = [run.spelled[tensor] for tensor in storage.reads if run.spelled[tensor] in used]
        sizes = [each for each in map(frame.text, (*self._sizes, *frame.numbers.derived, frame.block)) if each in used]
        others = (run.spelled[tensor] for tensor in (*storage.writes, *storage.totals, *scratch))
        parameters = [*reads, *others, *sizes, frame.text(frame.start), frame.text(frame.stop)]
        opening = [f"{frame.real} = {target.detail}.dtype.type"] * (frame.real in used)
        self.kernels[name] = [
            *wrapped(f"def {name}({', '.join(parameters)}):", WIDTH + len(INDENT)),
            *(INDENT + line for line in (*opening, *body)),
        ]
        arguments = [name, *map(_listed, (reads, [run.spelled[tensor] for tensor in storage.writes], sizes))]
        for line in (*_block_lines(frame), f"_run({', '.join([*arguments, *_options(loops, scratch)])})"):
            yield from wrapped(line, width)


def _block_lines(frame: Frame) -> Iterator[str]:
    local = frame.run.storage.local
    if blocks := [(tensor, loop) for tensor in local for loop in local[tensor].values() if loop.in_blocks]:
        entries = _entries([e for e in frame.axes(tensor).values() if e is not frame.block] for tensor, _ in blocks)
        loop = blocks[0][1]
        shared = [_entries(each.shape for each in repeated(loop.indices))] * frame.run.kernel.is_shared(loop)
        yield f"{frame.text(frame.block)} = _block({', '.join(map(frame.text, (loop.extent, entries, *shared)))})"


def _options(loops: Loops, scratch: Sequence[Tensor]) -> Iterator[str]:
    run, text = loops.frame.run, loops.frame.text
    joins = {nest.target.tensor: JOINS[nest.join] for nest in run.kernel.nests}
    if not run.kernel.is_serial:
        yield f"rows={text(loops.rows)}, work={text(_work(run.kernel.nests))}"
    if run.storage.totals:
        yield f"totals={_listed([f'({run.spelled[tensor]}, {joins[tensor]})' for tensor in run.storage.totals])}"
    if scratch:
        yield f"scratch={_listed([tuple_text(map(text, loops.frame.axes(tensor).values())) for tensor in scratch])}"
    if operands := repeated(run.kernel.shared):
        yield f"shared={text(_entries(tensor.shape for tensor in operands))}"
    if lengths := dict.fromkeys(text(innermost_length(run.kernel, nest)) for nest in _with_functions(run.kernel.nests)):
        yield f"length=min({', '.join(lengths)})" if len(lengths) > 1 else f"length={min(lengths)}"


def _with_functions(nests: Sequence[Nest]) -> list[Nest]:
    """The deepest of those that call one which takes many instructions."""
    calls = ((nest, part) for nest in nests for part in subexpressions(nest.value) if isinstance(part, Call))
    found = [nest for nest, part in calls if part.function in LONG_FUNCTIONS and nest.indices]
    return [nest for nest in found if len(nest.indices) == max(len(each.indices) for each in found)]


def _entries(shapes: Iterable[Sequence[Expr]]) -> Expr:
    return collect_terms(add(*(mul(*shape) for shape in shapes)))


def _listed(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _work(nests: Sequence[Nest]) -> Expr:
    """Without the nests that are small beside another."""
    terms: list[tuple[Counter[Expr], Fraction | int]] = []
    for nest in nests:
        volume = Counter(factors_of(mul(*(index.extent for index in nest.indices))))
        terms.append((volume, PRODUCT_COST if nest.matrices else 1 + FUNCTION_COST * nest.calls))
    large = (term for term in terms if not any(term[0] < other and weight >= 1 for other, weight in terms))
    return collect_terms(add(*(mul(weight, *volume.elements()) for volume, weight in large)))
