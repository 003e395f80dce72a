"""Replacing defined tensors by their definitions, and choosing which to replace next."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, lru_cache

from derive.calculus.budget import Budget
from derive.calculus.normal.normaliser import Normaliser
from derive.calculus.normal.polynomials import Monomial, Polynomial, atoms, combination, factor_expressions
from derive.ir.build import mul
from derive.ir.nodes import Expr, Ref, Tensor, Unknown
from derive.ir.walk import rebuild, tensors_in, unfold


def tensors_of(polynomial: Polynomial) -> list[Tensor]:
    return list({tensor: None for atom in atoms(polynomial) for tensor in tensors_in(atom)})


@lru_cache(maxsize=1 << 12)
def depth(tensor: Tensor) -> int:
    """The length of the longest chain of definitions behind a tensor."""
    return 0 if tensor.definition is None else 1 + max(map(depth, _operands(tensor)), default=0)


def unfolded(root: Expr, tensors: Collection[Tensor], budget: Budget) -> Expr:
    """The expression with none of these tensors left in it, except inputs."""

    @cache
    def visit(node: Expr) -> Expr:
        if not any(tensor in tensors and tensor.definition for tensor in tensors_in(node)):
            return node
        budget.spend()
        node = rebuild(node, [visit(child) for child in node.children])
        return (
            visit(unfold(node)) if isinstance(node, Ref) and node.tensor in tensors and node.tensor.definition else node
        )

    return visit(root)


def unfolded_form(normaliser: Normaliser, polynomial: Polynomial, tensor: Tensor) -> Polynomial:
    def of_product(powers: Monomial) -> Polynomial:
        if not any(tensor in tensors_in(atom) for atom, _ in powers):
            return {powers: 1}
        return normaliser.normal(unfolded(mul(*factor_expressions(powers)), (tensor,), normaliser.budget))

    return combination((of_product(powers), coefficient) for powers, coefficient in polynomial.items())


def one_sided(left: Polynomial, right: Polynomial) -> Tensor | None:
    """The latest defined tensor that only one side names. The sides can hardly be equal until it is unfolded."""
    ours, theirs = tensors_of(left), tensors_of(right)
    alone = [tensor for tensor in (*ours, *theirs) if tensor.definition and (tensor in ours) != (tensor in theirs)]
    latest = max(alone, key=depth, default=None)
    # If a tensor that both sides name is made from it, unfolding that one may well bring it to the other side.
    users = (tensor for tensor in ours if _is_explicit(tensor) and latest in _operands(tensor))
    return max(users, key=depth, default=latest)


def _is_explicit(tensor: Tensor) -> bool:
    return tensor.definition is not None and not isinstance(tensor.definition.body, Unknown)


def _operands(tensor: Tensor) -> tuple[Tensor, ...]:
    return tensors_in(tensor.definition) if tensor.definition else ()


def most_promising(present: Sequence[Tensor]) -> Tensor | None:
    """The defined tensor to unfold next, which is best one that relates those present and brings in no other.

    So a mean is unfolded before an upstream gradient, which would bring in all the later layers.
    """

    def promise(tensor: Tensor) -> tuple[bool, bool, int]:
        return _is_explicit(tensor), all(used in present for used in _operands(tensor)), depth(tensor)

    return max((tensor for tensor in present if tensor.definition), key=promise, default=None)
