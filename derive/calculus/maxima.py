"""Recognising a maximum beside one of its own entries, however the two are spelled. A minimum is −max(−x)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import permutations

from derive.calculus.binders import Indices, apart, merged
from derive.calculus.bounds import holds
from derive.calculus.matching import same
from derive.ir.build import add, factors_of, guard, mul, sub, terms_of
from derive.ir.nodes import Expr, Guard, Reduce, Ref, Sum, free_indices
from derive.ir.walk import substitute, unfold

MAX_INDICES = 4  # whose orders are all tried


def shortfalls(gap: Expr) -> Iterator[tuple[int, Reduce, Expr]]:
    """Each way to read the expression as sign·(maximum − entry), whether or not the entry is one of the maximum's."""
    terms = terms_of(gap)
    for position, term in enumerate(terms):
        others = (*terms[:position], *terms[position + 1 :])
        for sign, maximum in _as_maximum(term):
            for entry in dict.fromkeys((mul(-sign, add(*others)), add(*(mul(-sign, other) for other in others)))):
                yield sign, maximum, entry


def _as_maximum(term: Expr) -> Iterator[tuple[int, Reduce]]:
    """The sign and the maximum whose product the term is, or is defined as."""
    *scale, last = factors_of(term)
    *inner, value = factors_of(unfold(last)) if isinstance(last, Ref) else (last,)
    if isinstance(value, Reduce) and value.op == "max":
        yield from ((sign, merged(value)) for sign in (1, -1) if mul(*scale, *inner) is mul(sign))


@lru_cache(maxsize=1 << 12)
def counted_entry(node: Sum) -> tuple[Expr, Indices] | None:
    """The x_k and k of a sum Σ_k [x_k == max x], which counts the largest entries. For any other sum, None."""
    indices, factors = _flattened(node.indices, factors_of(node.body))
    guards = [factor for factor in factors if isinstance(factor, Guard)]
    for tie in guards if len(guards) == len(factors) else ():
        limits = [limit for limit in guards if limit is not tie]
        for _, maximum, entry in shortfalls(sub(tie.right, tie.left)) if tie.op == "==" else ():
            if not set(maximum.free) & set(indices) and _runs_over(maximum, indices, entry, limits):
                return entry, indices
    return None


def _runs_over(maximum: Reduce, indices: Indices, entry: Expr, limits: Sequence[Expr]) -> bool:
    """Whether it is the maximum of the entry over just those values of the indices that meet the limits."""
    own, (body, *guards) = apart(maximum, (*indices, *free_indices([entry, *limits])))
    return len(own) == len(indices) <= MAX_INDICES and any(
        same(substitute(body, dict(zip(own, order, strict=True))), entry)
        and _lies_in(own, guards, order, limits)
        and _lies_in(order, limits, own, guards)
        for order in permutations(indices)
    )


def _lies_in(inner: Indices, limits: Sequence[Expr], outer: Indices, outer_limits: Sequence[Expr]) -> bool:
    """Whether each value of the inner indices that meets their limits is one of the outer that meets theirs."""
    names = dict(zip(outer, inner, strict=True))
    wanted = [*(guard("<", names[i], i.extent) for i in outer), *(substitute(limit, names) for limit in outer_limits)]
    given = [limit for limit in limits if isinstance(limit, Guard)]
    return all(holds(limit, given) for limit in wanted)


def _flattened(indices: Indices, factors: tuple[Expr, ...]) -> tuple[Indices, tuple[Expr, ...]]:
    """Σ_r [limits]·Σ_s f as one sum."""
    *guards, last = factors
    if not isinstance(last, Sum) or not all(isinstance(factor, Guard) for factor in guards):
        return indices, factors
    inner, (body,) = apart(last, (*indices, *free_indices(factors)))
    return _flattened(indices + inner, (*guards, *factors_of(body)))
