"""A read such as x[⌊i/2⌋] repeats entries. With i = 2p + r it needs no array of subscripts, nor does its gradient."""

from __future__ import annotations

from codegen.passes.graphs import Roots, body_of, name_after, rewrite_graph, with_body
from codegen.sizes import as_quotient, is_static
from derive.calculus.affine import tidy
from derive.calculus.bounds import within
from derive.ir.build import ONE, add, define, div, fresh, guard, mul, total
from derive.ir.nodes import Call, Expr, Index, Ref, Tensor
from derive.ir.validate import is_integer
from derive.ir.walk import rewrite, subexpressions, substitute


def name_repeats(roots: Roots) -> Roots:
    def rule(tensor: Tensor, _: Tensor) -> Tensor:
        def with_name(node: Expr) -> Expr:
            spread = _spread(node)
            name = name_after("repeated", node) if spread else ""
            return Ref(define(name, node.free, spread, tensor.origin), node.free) if spread else node

        return with_body(tensor, _spread(body_of(tensor)) or rewrite(body_of(tensor), with_name))

    return rewrite_graph(roots, rule)


def _spread(read: Expr) -> Expr | None:
    """Σ_{p,r} [i = 2p + r] x[p], if the read stays inside its tensor and the divisor divides the extent of i."""
    if not isinstance(read, Ref) or any(map(within, read.at, read.tensor.shape)):
        return None
    places: dict[Index, Expr] = {}
    digits: list[Index] = []
    for node in subexpressions(*read.at):
        if isinstance(node, Call) and node.function == "floor":
            index, divisor = as_quotient(*node.args)
            if not (isinstance(index, Index) and is_static(divisor) and divisor is not ONE) or index in places:
                continue
            if is_integer(count := tidy(div(index.extent, divisor))):
                for digit in (Index("p", count), Index("r", divisor)):
                    digits.append(fresh(digit, (*read.free, *digits)))
                places[index] = add(mul(divisor, digits[-2]), digits[-1])
    if not places:
        return None
    entry = Ref(read.tensor, tuple(tidy(substitute(subscript, places)) for subscript in read.at))
    return total(digits, mul(*(guard("==", index, place) for index, place in places.items()), entry))
