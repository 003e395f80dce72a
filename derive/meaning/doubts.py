"""Reasons not to accuse a step that fails: signs that the page says in words what the formulas leave out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from derive.ir.nodes import Call, Derivative, Expr, Guard, Ref, Size, Tensor, Unknown
from derive.ir.statements import Claim
from derive.ir.walk import graph, subexpressions, tensors_in
from derive.meaning.context import Pass
from derive.meaning.problems import Doubt

KINKED = ("max", "min", "abs", "sign")
STEPPED = ("floor", "sign")


def parts_of(*roots: Expr) -> list[Expr]:
    """Every node of the expressions and of the definitions behind them."""
    return list(subexpressions(*roots, *filter(None, (tensor.definition for tensor in graph(tensors_in(*roots))))))


def about_clash(run: Pass) -> Iterator[Doubt]:
    if run.side == "left":
        yield Doubt("the shapes in the definitions that it starts from do not fit, so it cannot be worked out")
    for name in sorted(run.met.new_inputs):
        yield Doubt(f"{name} is never defined, and the left side does not use it", f"let {name} = …")
    for variable in run.variables.values():
        if variable.guessed and not all(map(run.sizes.is_declared, variable.tensor.shape)):
            name = variable.tensor.name
            yield Doubt(f"the shape of {name} is not declared", rf"let {name} \in \mathbb{{R}}^{{…}}")
    if run.marks & {"jacobian", "jacobian factor"}:
        yield Doubt("derivatives of arrays by arrays are often written without regard to their shapes")


def about_claim(run: Pass, claim: Claim) -> Iterator[Doubt]:
    left, right = parts_of(claim.left), parts_of(claim.right)
    yield from _about_inputs(run, claim, left, right)
    yield from _about_functions(run, claim, left, right)
    yield from _about_sizes(run, left, right)
    if any(
        isinstance(call, Call) and call.function in STEPPED for call in _crossed(left, Call) - _crossed(right, Call)
    ):
        yield Doubt("the slope of a step function is zero, so this may be a straight-through estimate")
    if "sigmoid" in run.marks and "sigmoid on the right" not in run.marks:
        yield Doubt(r"the function \sigma is never defined", r"let \sigma(x) = \frac{1}{1 + e^{-x}}")
    for side, name in sorted(run.met.sets):
        if side == "right" and ("left", name) not in run.met.sets:
            yield Doubt(f"the set {name} is not known")
    if "jacobian factor" in run.marks and "jacobian" not in run.marks:
        yield Doubt("derivatives of arrays by arrays are often multiplied without regard to their order")


def has_cases(run: Pass, claim: Claim) -> bool:
    """Whether the left side has a kink or a label that the right side lacks, so that it may be for one case of it."""
    left, right = parts_of(claim.left), list(subexpressions(claim.right))
    labels = [t for t in _inputs(left) if t in run.keys and run.keys[t].name.symbol.name in ("y", "t") and not t.shape]
    return (_has_kink(left) and not _has_kink(right)) or not set(labels) <= _inputs(parts_of(claim.right)).keys()


def _has_kink(parts: Iterable[Expr]) -> bool:
    return any(isinstance(part, Guard) or (isinstance(part, Call) and part.function in KINKED) for part in parts)


def _inputs(parts: Iterable[Expr]) -> dict[Tensor, None]:
    return {part.tensor: None for part in parts if isinstance(part, Ref) and part.tensor.definition is None}


def _about_inputs(run: Pass, claim: Claim, left: Sequence[Expr], right: Sequence[Expr]) -> Iterator[Doubt]:
    """A name that only one side has may be defined in words or in a picture, or be a second name for something."""
    left_inputs, right_inputs = _inputs(left), _inputs(right)
    written = {key for fact in run.used.keys() - run.met.helpers for key in fact.uses if not fact.parameters}
    for tensor in (tensor for tensor in right_inputs if run.keys.get(tensor) not in written):
        if tensor not in left_inputs and not (tensor.origin and tensor not in _inputs(_outside_guards(claim.right))):
            yield Doubt(f"{tensor.name} is never defined, and the left side does not use it", f"let {tensor.name} = …")
    if not any(isinstance(part, Derivative) for part in (*left, *right)):
        if _has_kink(left) and not all(tensor.origin for tensor in left_inputs):
            yield Doubt("it may be meant for one case of its maximum, absolute value or condition")
        for tensor in left_inputs:
            if tensor not in right_inputs:
                yield Doubt(f"the right side no longer uses {tensor.name}, which may have been given a value")


def _outside_guards(root: Expr) -> set[Expr]:
    """The nodes that make up the value. A declared name that only decides between cases stands for itself."""
    found: set[Expr] = set()
    pending = [root]
    while pending:
        node = pending.pop()
        if node not in found and not isinstance(node, Guard):
            found.add(node)
            pending += [*node.children, *filter(None, [node.tensor.definition] if isinstance(node, Ref) else [])]
    return found


def _about_functions(run: Pass, claim: Claim, left: Sequence[Expr], right: Sequence[Expr]) -> Iterator[Doubt]:
    """An unspecified function may be a particular one, whose value or slope the right side writes out."""
    on_left, on_right = _functions(left), _functions(right)
    for name in sorted(on_right - on_left):
        yield Doubt(f"the function {name} is never defined, and the left side does not use it", f"let {name}(x) = …")
    has_derivative = any(isinstance(part, Derivative) for part in left)
    needed = _functions(_crossed(left) - _crossed(right)) if has_derivative else on_left
    for name in sorted(needed - on_right):
        yield Doubt(f"{name} is never defined, but the right side seems to know it", f"let {name} = …")
    for name in sorted(run.met.counting & (needed | on_right)):
        yield Doubt(f"{name} is not worked out")
    unsloped = run.met.unspecified - _functions(subexpressions(claim.right))
    if not any(isinstance(part, Derivative) for part in right):
        unsloped |= run.met.activations
    for name in sorted(needed & unsloped):
        yield Doubt(f"the function {name} is never defined", f"let {name}(x) = …")


def _crossed(parts: Iterable[Expr], kind: type[Expr] = Unknown) -> set[Expr]:
    """The calls that some derivative passes through."""
    return {
        call
        for part in parts
        if isinstance(part, Derivative)
        for call in parts_of(part.body)
        if isinstance(call, kind) and part.by.tensor in graph(tensors_in(call))
    }


def _functions(parts: Iterable[Expr]) -> set[str]:
    return {part.name for part in parts if isinstance(part, Unknown)}


def _about_sizes(run: Pass, left: Sequence[Expr], right: Sequence[Expr]) -> Iterator[Doubt]:
    """One size may have two names. And a gradient's name may hide the mean over a batch."""
    known = set(left)
    if "gradient name" not in run.marks:
        extents = [index.extent for part in left for index in (*part.bound, *part.free)]
        known.update(subexpressions(*extents, *(extent for tensor in _inputs(left) for extent in tensor.shape)))
    for size in right:
        if isinstance(size, Size) and size not in known:
            yield Doubt(f"the left side does not use the size {size.name}", f"let {size.name} = …")
