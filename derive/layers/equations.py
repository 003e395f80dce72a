"""The forward equation of each layer, in SymPy. The first axis is the batch, and entries count from 0.

A layer takes X and gives Y. Weights are W, filters K and a bias b. A loss takes targets T too, and gives L.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import sympy
from sympy import IndexedBase, KroneckerDelta, Max, Sum, Symbol, exp, floor, log, symbols

from derive.ir.statements import Layer
from derive.ir.sympy_functions import Maximum, SymPyExpr
from derive.ir.sympy_in import SymPyReader
from derive.layers.compose import apply, rows_sum_to_one

Eq = partial(sympy.Eq, evaluate=False)  # or SymPy would first try at length to decide each definition

N, D, M = symbols("N D M", integer=True, positive=True)  # examples, features in, features out
C, U, V = symbols("C U V", integer=True, positive=True)  # an image's channels, height and width
F, R, S = symbols("F R S", integer=True, positive=True)  # filters, and their height and width
n, i, j, k, c, f, p, q, r, s = symbols("n i j k c f p q r s", integer=True)
L = Symbol("L")


def dense() -> Layer:
    X, W, b, Y = IndexedBase("X", (N, D)), IndexedBase("W", (D, M)), IndexedBase("b", (M,)), IndexedBase("Y")
    forward = Eq(Y[n, j], Sum(X[n, i] * W[i, j], (i, 0, D - 1)) + b[j])
    return SymPyReader([forward]).layer("dense", [X, W, b])


def conv2d() -> Layer:
    """Stride 1, no padding, and the filters are not flipped."""
    X, K, b = IndexedBase("X", (N, C, U, V)), IndexedBase("K", (F, C, R, S)), IndexedBase("b", (F,))
    Y = IndexedBase("Y", (N, F, U - R + 1, V - S + 1))
    window = (c, 0, C - 1), (r, 0, R - 1), (s, 0, S - 1)
    forward = Eq(Y[n, f, p, q], Sum(K[f, c, r, s] * X[n, c, p + r, q + s], *window) + b[f])
    return SymPyReader([forward]).layer("conv2d", [X, K, b])


def max_pool() -> Layer:
    """Windows of 2×2 that do not overlap. An odd last row or column is left out."""
    X, Y = IndexedBase("X", (N, C, U, V)), IndexedBase("Y", (N, C, floor(U / 2), floor(V / 2)))
    forward = Eq(Y[n, c, p, q], Maximum(X[n, c, 2 * p + r, 2 * q + s], (r, 0, 1), (s, 0, 1)))
    return SymPyReader([forward]).layer("max_pool")


def flatten() -> Layer:
    """Row-major: entry (c, p, q) of an image becomes entry (cU + p)V + q of a row."""
    X, Y = IndexedBase("X", (N, C, U, V)), IndexedBase("Y", (N, C * U * V))
    image = (c, 0, C - 1), (p, 0, U - 1), (q, 0, V - 1)
    forward = Eq(Y[n, i], Sum(KroneckerDelta(i, c * U * V + p * V + q) * X[n, c, p, q], *image))
    return SymPyReader([forward]).layer("flatten")


def _entrywise(name: str, function: Callable[[SymPyExpr], SymPyExpr]) -> Layer:
    X, Y = IndexedBase("X", (N, D)), IndexedBase("Y")
    return SymPyReader([Eq(Y[n, j], function(X[n, j]))]).layer(name)


def identity() -> Layer:
    return _entrywise("identity", lambda x: x)


def tanh() -> Layer:
    return _entrywise("tanh", sympy.tanh)


def sigmoid() -> Layer:
    return _entrywise("sigmoid", lambda x: 1 / (1 + exp(-x)))


def relu() -> Layer:
    return _entrywise("relu", lambda x: Max(0, x))


def softmax() -> Layer:
    X, Y = IndexedBase("X", (N, D)), IndexedBase("Y")
    forward = Eq(Y[n, j], exp(X[n, j]) / Sum(exp(X[n, k]), (k, 0, D - 1)))
    return SymPyReader([forward]).layer("softmax")


def cross_entropy() -> Layer:
    """X holds the predicted probabilities. The loss is the mean over the batch."""
    X, T = IndexedBase("X", (N, D), positive=True), IndexedBase("T", (N, D), nonnegative=True)
    forward = Eq(L, -Sum(T[n, j] * log(X[n, j]), (n, 0, N - 1), (j, 0, D - 1)) / N)
    return SymPyReader([forward]).layer("cross_entropy", [X, T], wrt=[X])


def squared_error() -> Layer:
    X, T = IndexedBase("X", (N, D)), IndexedBase("T", (N, D))
    forward = Eq(L, Sum((X[n, j] - T[n, j]) ** 2, (n, 0, N - 1), (j, 0, D - 1)) / (2 * N))
    return SymPyReader([forward]).layer("squared_error", [X, T], wrt=[X])


def softmax_cross_entropy() -> Layer:
    """Cross-entropy of the probabilities P = softmax(X), for targets whose rows sum to one."""
    normalise, loss = softmax(), cross_entropy()
    logits, targets = normalise.inputs[0], loss.inputs[1]
    probabilities = apply(normalise, {"X": logits}, {"Y": "P"}).outputs[0]
    outputs = apply(loss, {"X": probabilities, "T": targets}).outputs
    return Layer("softmax_cross_entropy", (logits, targets), outputs, (logits,), (rows_sum_to_one(targets),))
