"""Modules of the Numba target for tests. They cut their work as finely as they can, so that small sizes show it."""

import math
import types
from itertools import product

import numpy as np
from scipy import special

from codegen.module import render
from tests.codegen.kernels import imported

FUNCTIONS = {
    **{f"_{name}": getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "sign")},
    **{f"_{name}": getattr(np, name) for name in ("tanh", "sinh", "cosh")},
    "_decay": lambda x: np.exp(np.minimum(x, type(x)(0))),
    "_max": np.maximum,
    "_min": np.minimum,
    "_plus": np.add,
    "_where": lambda test, a, b: a if test else b,
    "_power": lambda x, n: x**n,
    "_erf": special.erf,
    "_erfcx": special.erfcx,
    "_logistic": special.expit,
    "_log1p_exp": lambda x: np.logaddexp(x, type(x)(0)),
}


def finely_cut(source):
    module = imported(source)
    module.THREADS, module._PART, module._block = 3, 1, lambda rows, *_: min(rows, 2)
    return module


def interpreted(source):
    """Python runs the loops, which spares compiling them. It checks their subscripts, and new arrays hold NaN."""
    module = finely_cut(source)

    def quietly(loops):
        def run(*arguments):
            with np.errstate(all="ignore"):
                loops(*(each.view(Checked) if isinstance(each, np.ndarray) else each for each in arguments))

        return run

    vars(module).update(FUNCTIONS, _product=multiply, _at=int, _compiled=lambda loops, *_: quietly(loops))
    module._empty = lambda shape, dtype: np.full(shape, np.nan, dtype)
    module.math = types.SimpleNamespace(**vars(math) | {"sqrt": np.sqrt})
    module._team = lambda *_: types.SimpleNamespace(share=lambda task, count: list(map(task, range(count)[::-1])))
    return module


def fused(layer, build=interpreted, **options):
    return build(render(layer, "numba", **options))


class Checked(np.ndarray):
    """No subscript counts from the end."""

    def __getitem__(self, at):
        return super().__getitem__(inside(at))

    def __setitem__(self, at, value):
        super().__setitem__(inside(at), value)


def inside(at):
    assert min(at if isinstance(at, tuple) else [at], default=0) >= 0
    return at


def offsets(axes):
    places = list(product(*(range(length) for length, _, _ in axes)))
    return (np.array(places) @ np.array(axes)[:, 1:]).T


def multiply(out, left, right, starts, rows, inner, columns, scale, adds):
    """What `_product` means."""
    (out_rows, left_rows), (left_inner, right_inner), (out_columns, right_columns) = map(
        offsets, (rows, inner, columns)
    )
    pairs = (out_rows, out_columns), (left_rows, left_inner), (right_inner, right_columns)
    places = [start + np.add.outer(*pair) for start, pair in zip(starts, pairs, strict=True)]
    assert min(each.min() for each in places) >= 0
    out, left, right = (np.asarray(array).reshape(-1, copy=False) for array in (out, left, right))
    if not adds:
        out[places[0]] = 0
    np.add.at(out, places[0], scale * (left[places[1]] @ right[places[2]]))
