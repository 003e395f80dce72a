"""Where an expression is defined, as a list of needs: subscripts in range, divisors not zero, and so on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from derive.calculus.binders import apart, axes
from derive.calculus.bounds import holds, within
from derive.calculus.signs import ACCEPTED, Known, signs, takes_no_value_often
from derive.ir.build import ZERO, call, factors_of, guard, mul, negated, sub, total
from derive.ir.nodes import Call, Const, Det, Expr, Guard, Inverse, Mul, Pow, Reduce, Ref, free_indices
from derive.ir.validate import is_integer
from derive.ir.walk import unfold


@dataclass(frozen=True)
class Need:
    """The fact must hold wherever the guards do, for every value of the indices that are bound around it."""

    guards: tuple[Guard, ...]
    fact: Expr

    @property
    def violation(self) -> Expr:
        """1 where the need is not met, and 0 elsewhere."""
        return mul(*self.guards, negated(self.fact) if isinstance(self.fact, Guard) else sub(1, self.fact))


@lru_cache(maxsize=1 << 15)
def needs(node: Expr, known: Known, guards: tuple[Guard, ...] = ()) -> tuple[Need, ...]:
    """The node is defined exactly where these are met. Those that plainly always are, are left out."""
    found = [need for need in _own_needs(node, known, guards) if not _is_evident(need, known)]
    if isinstance(node, Ref) and node.tensor.definition and needs(node.tensor.definition, known):
        found += needs(unfold(node), known, guards)
    children = apart(node, free_indices(guards))[1] if node.bound and guards else node.children
    # The guards of a product protect the other factors, and each guard is protected by those before it.
    protecting = children if isinstance(node, Mul) else children[1:] if isinstance(node, Reduce) else ()
    for child in protecting:
        if isinstance(child, Guard):
            found += needs(child, known, guards)
            guards = guards if child in guards else (*guards, child)
    for child in children:
        if not (isinstance(child, Guard) and child in protecting):
            found += needs(child, known, guards)
    return tuple(dict.fromkeys(found))


def _own_needs(node: Expr, known: Known, guards: tuple[Guard, ...]) -> Iterator[Need]:
    yield from (Need(guards, limit) for axis in axes(node) for limit in within(*axis))
    match node:
        case Pow(base=base, exponent=exponent):
            if (negative := guard("<", exponent, 0)) is not ZERO:
                yield from _nonzero(base, _and(guards, negative))
            if not is_integer(exponent):
                fractional = guard("!=", exponent, call("floor", exponent))
                always = takes_no_value_often(exponent, known)
                yield Need(guards if always else _and(guards, fractional), guard("<=", 0, base))
        case Call(function="log"):
            yield Need(guards, guard("<", 0, node.args[0]))
        case Call(function="asin" | "acos"):
            yield from (Need(guards, guard("<=", -1, node.args[0])), Need(guards, guard("<=", node.args[0], 1)))
        case Call(function="tan"):
            yield from _nonzero(call("cos", node.args[0]), guards)
        case Inverse():
            yield from _nonzero(Det(node.matrix), guards)
        case Reduce(op="max" | "logsumexp") if node.guards:
            yield Need(guards, guard("<", 0, total(node.indices, mul(*node.guards))))


def _and(guards: tuple[Guard, ...], condition: Expr) -> tuple[Guard, ...]:
    return (*guards, condition) if isinstance(condition, Guard) else guards


def _nonzero(node: Expr, guards: tuple[Guard, ...]) -> Iterator[Need]:
    for factor in factors_of(node):
        if isinstance(factor, Pow) and isinstance(factor.exponent, Const):
            yield from _nonzero(factor.base, guards)
        else:
            yield Need(guards, guard("!=", 0, factor))


def _is_evident(need: Need, known: Known) -> bool:
    fact = need.fact
    if isinstance(fact, Guard):
        gap = fact.right if fact.left is ZERO else sub(fact.right, fact.left)
        if signs(gap, known) <= ACCEPTED[fact.op]:
            return True
    return holds(fact, (*known.given, *need.guards))
