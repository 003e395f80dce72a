"""Seeded random definitions with awkward subscripts, guards and reductions. Each is defined at every point."""

import random

from derive.ir.build import add, call, define, div, guard, lift, mul, power, ref, sub, total
from derive.ir.nodes import Domain, Index, Reduce, Tensor
from tests.codegen.zoo import M, N, floor, inside, layer
from tests.numeric.notation import exp, log, sqrt

INPUTS = [Tensor(name, shape) for name, shape in {"a": (), "x": (N,), "y": (M,), "A": (N, M), "B": (N, N)}.items()]
LABELS = Tensor("c", (N,), domain=Domain(lift(0), sub(M, 1), integer=True))


def tangle(seed):
    chance = random.Random(seed)
    tensors = list(INPUTS)
    for name in "UY"[chance.randrange(2) :]:
        free = [Index(letter, chance.choice([N, M])) for letter in "ij"[: chance.choice([0, 1, 1, 2, 2])]]
        tensors.append(define(name, free, _Tangler(chance, tensors).expression(free, depth=3)))
        tensors += tensors[-1:] * 3
    return layer(tensors[-1], name=f"tangle_{seed}")


class _Tangler:
    def __init__(self, chance, tensors):
        self.pick, self.tensors = chance.choice, tensors

    def expression(self, scope, depth):
        def inner(*more):
            return self.expression([*scope, *more], depth - 1)

        k = Index(f"k{depth}", self.pick([N, M, lift(2)]))
        wider = [*scope, k]
        kinds = [
            lambda: add(inner(), mul(self.pick([1, -1, 2]), inner())),
            lambda: mul(inner(), inner()),
            lambda: mul(self.comparison(scope), inner()),
            lambda: total([k], mul(inner(k), self.read(wider))),
            lambda: total([k], mul(self.comparison(wider), inner(k), self.read(wider))),
            lambda: Reduce(self.pick(["max", "logsumexp"]), (k,), inner(k), (guard("<=", k, self.pick([0, *scope])),)),
            lambda: div(exp(call("tanh", inner())), total([k], exp(self.read(wider)))),
            lambda: log(add(exp(self.read(scope)), self.pick([1, exp(call("sin", inner()))]))),
            lambda: self.guarded_function(self.read(scope)),
            lambda: self.shifted_function(scope),
        ]
        return self.pick(kinds)() if depth else self.read(scope)

    def subscript(self, scope):
        i, j = (self.pick(scope or [lift(0)]) for _ in range(2))
        label = ref(LABELS, i if isinstance(i, Index) and i.extent is N else 0)
        return self.pick(
            [i, i, i, i, add(i, 1), sub(i, 1), add(i, j), sub(i, j), add(mul(2, i), j), floor(i, 2), label]
        )

    def comparison(self, scope):
        return guard(self.pick(["==", "==", "!=", "<=", "<"]), self.subscript(scope), self.subscript(scope))

    def entry(self, scope):
        """An entry, and the guards that keep it inside its tensor."""
        tensor = self.pick(self.tensors)
        at = [self.subscript(scope) for _ in tensor.shape]
        return ref(tensor, *at), mul(*map(inside, at, tensor.shape))

    def read(self, scope):
        return mul(*self.entry(scope))

    def shifted_function(self, scope):
        entry, guards = self.entry(scope)
        return mul(guards, self.pick([exp(entry), log(add(power(entry, 2), 1)), call("cos", entry)]))

    def guarded_function(self, value):
        return mul(guard("<", div(1, 4), value), self.pick([log(value), sqrt(value), div(1, value)]))
