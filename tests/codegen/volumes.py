"""Seeded random layers on an array of three axes: statistics along some of them, scales, tables and products."""

import random

from derive.ir.build import add, call, define, div, lift, mul, power, ref, sub, total
from derive.ir.nodes import Domain, Index, Reduce, Tensor
from tests.codegen.zoo import G, K, M, N, layer
from tests.numeric.notation import exp, sqrt

AXES = Index("i", N), Index("j", M), Index("k", K)
TOKENS = Tensor("c", (N, M), domain=Domain(lift(0), sub(G, 1), integer=True))


def volume(seed):
    chance = random.Random(seed)
    i, j, k = AXES

    def some_axes():
        chosen = chance.sample(AXES, chance.choice([1, 1, 2, 2, 3]))
        return [index for index in AXES if index in chosen]

    def named(letter, value):
        indices = [index for index in AXES if index in value.free]
        return ref(define(f"{letter}_{step}", indices, value), *indices)

    def given(letter, indices):
        return ref(Tensor(f"{letter}_{step}", tuple(index.extent for index in indices)), *indices)

    def normalised(x, axes):
        count = mul(*(index.extent for index in axes))
        centred = sub(x, named("m", div(total(axes, x), count)))
        return div(centred, sqrt(add(named("v", div(total(axes, power(centred, 2)), count)), 1)))

    def mixed(x):
        other = Index("l", K)
        row, square = ref(x.tensor, i, j, other), Tensor(f"W_{step}", (K, K))
        return add(*(total([other], mul(row, ref(square, *at))) for at in ((other, k), (k, other))))

    kinds = [
        lambda x: normalised(x, some_axes()),
        lambda x: mul(x, given("g", [k])),
        lambda x: mul(x, given("s", some_axes())),
        lambda x: add(x, ref(Tensor(f"E_{step}", (G, K)), ref(TOKENS, i, j), k)),
        lambda x: div(exp(x), named("z", total(some_axes(), exp(x)))),
        lambda x: exp(sub(x, named("h", Reduce("max", tuple(some_axes()), x)))),
        lambda x: call("tanh", x),
        mixed,
    ]
    step = 0
    value = given("x", AXES)
    while (step := step + 1) < 4:
        value = named("u", chance.choice(kinds)(value))
    return layer(named("y", total(chance.choice([[], some_axes()]), power(value, 2))).tensor, name=f"volume_{seed}")
