"""Short names for building index notation in tests."""

from fractions import Fraction

from derive.ir.build import add, call, define, div, guard, lift, mul, neg, power, ref, sub, total
from derive.ir.nodes import Array, Derivative, Domain, Index, Size, Tensor, Unknown
from derive.ir.statements import Condition

N, M = Size("N"), Size("M")
i, j, k = (Index(name, N) for name in "ijk")
m = Index("m", M)
HALF = Fraction(1, 2)
POSITIVE = Domain(low=lift(0), strict=True)

a, b = ref(Tensor("a")), ref(Tensor("b"))
x, y = Tensor("x", (N,)), Tensor("y", (N,))
A, W = Tensor("A", (N, N)), Tensor("W", (M, N))


def exp(argument):
    return call("exp", argument)


def log(argument):
    return call("log", argument)


def sqrt(argument):
    return power(argument, HALF)


def d(body, by, *held):
    return Derivative(body, by, held)


def given(op, left, right, *every):
    return Condition(guard(op, left, right), every)


def whole(tensor):
    indices = tuple(Index("w", extent, axis) for axis, extent in enumerate(tensor.shape))
    return Array(indices, ref(tensor, *indices))


def loss_of(tensor):
    return ref(define("L", (), Unknown("L", (whole(tensor),))))


def softmax(tensor):
    return define("p", [i], div(exp(ref(tensor, i)), total([k], exp(ref(tensor, k)))))


def cross_entropy(labels):
    """∂L/∂xᵢ, and the pᵢ − yᵢ that it equals if the labels sum to one."""
    p = softmax(x)
    loss = neg(total([k], mul(ref(labels, k), log(ref(p, k)))))
    return d(loss, ref(x, i)), sub(ref(p, i), ref(labels, i))


def relu(argument):
    return call("max", 0, argument)


def sigmoid(argument):
    return div(1, add(1, exp(neg(argument))))
