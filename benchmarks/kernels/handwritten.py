"""The layers as a careful person writes them in NumPy: matrix products for contractions, and temporaries reused.

They keep the generated modules' contract: no argument is changed, and the backward half changes nothing that the
forward half saved or returned. These are the peers. Nothing in the product uses them.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.kernels.cases import Array, Arrays


def layer_norm(dy: Array, x: Array, w: Array, beta: Array, epsilon: Array) -> tuple[Array, Arrays]:
    width = x.shape[-1]
    norm = x - x.mean(axis=-1, keepdims=True)
    rstd = 1 / np.sqrt(np.vecdot(norm, norm)[..., None] / width + epsilon)
    norm *= rstd
    y = norm * w
    y += beta

    dx = dy * w
    correction = norm * (np.vecdot(dx, norm)[..., None] / width)
    dx -= dx.mean(axis=-1, keepdims=True)
    dx -= correction
    dx *= rstd
    return y, {"x": dx, "w": np.einsum("btc,btc->c", dy, norm), "beta": dy.sum(axis=(0, 1))}


def softmax_cross_entropy(dL: Array, z: Array, y: Array) -> tuple[Array, Arrays]:
    rows = np.arange(len(z))
    shifted = z - z.max(axis=1, keepdims=True)
    picked = shifted[rows, y]
    exponentials = np.exp(shifted, out=shifted)
    totals = exponentials.sum(axis=1)
    loss = np.mean(np.log(totals) - picked)

    scale = dL / len(z)
    dz = exponentials * (scale / totals)[:, None]
    dz[rows, y] -= scale
    return loss, {"z": dz}


def attention(dO: Array, Q: Array, K: Array, V: Array) -> tuple[Array, Arrays]:
    scale = 1 / math.sqrt(Q.shape[1])
    P = (Q * scale) @ K.T
    P -= P.max(axis=1, keepdims=True)
    np.exp(P, out=P)
    P /= P.sum(axis=1, keepdims=True)
    O = P @ V

    dS = dO @ V.T
    dS -= np.vecdot(dO, O)[:, None]
    dS *= P
    return O, {"Q": (dS @ K) * scale, "K": (dS.T @ Q) * scale, "V": P.T @ dO}


def conv2d_stride2(dY: Array, X: Array, F: Array, b: Array) -> tuple[Array, Arrays]:
    K, C, R, S = F.shape
    windows = sliding_window_view(X, (R, S), axis=(2, 3))[:, :, ::2, ::2]
    N, _, P, Q = windows.shape[:4]
    columns = windows.transpose(0, 1, 4, 5, 2, 3).reshape(N, C * R * S, P * Q)
    filters = F.reshape(K, -1)
    Y = filters @ columns
    Y += b[:, None]

    dY = dY.reshape(N, K, P * Q)
    dF = (dY @ columns.mT).sum(axis=0).reshape(F.shape)
    dcolumns = (filters.T @ dY).reshape(N, C, R, S, P, Q)
    dX = np.zeros_like(X)
    for r, s in np.ndindex(R, S):
        dX[:, :, r : r + 2 * P : 2, s : s + 2 * Q : 2] += dcolumns[:, :, r, s]
    return Y.reshape(N, K, P, Q), {"X": dX, "F": dF, "b": dY.sum(axis=(0, 2))}
