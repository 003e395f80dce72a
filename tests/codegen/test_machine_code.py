"""Modules of the Numba target as they are compiled: their functions, products, threads, memory and cache."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from scipy import special

from codegen.module import render
from derive.ir.build import add, call, define, mul, ref, total
from derive.ir.nodes import Tensor
from tests.codegen.fused import finely_cut
from tests.codegen.kernels import TRIALS, check_layer, check_record, imported, page_layer, page_source, run
from tests.codegen.tangles import tangle
from tests.codegen.zoo import K, M, N, i, k, layer, m, x
from tests.numeric.notation import exp, log

DTYPES = (np.float32, np.float64)
ENTRY = ref(x, i)
FUNCTIONS = {
    **{name: (call(name, ENTRY), getattr(np, name)) for name in ("exp", "log", "tanh", "sin", "cos", "sign")},
    **{name: (call(name, ENTRY), getattr(np, name)) for name in ("sinh", "cosh")},
    "erf": (call("erf", ENTRY), special.erf),
    "erfcx": (call("erfcx", ENTRY), special.erfcx),
    "sigmoid": (call("sigmoid", ENTRY), special.expit),
    "softplus": (call("softplus", ENTRY), lambda x: np.logaddexp(0, x)),
    "expm1": (add(exp(mul(2, ENTRY)), -1), lambda x: np.expm1(2 * x)),
    "decay": (exp(call("min", ENTRY, 0)), lambda x: np.exp(np.minimum(x, 0))),
    "log1p": (log(add(ENTRY, 1)), np.log1p),
    "max": (call("max", ENTRY, 1), lambda x: np.maximum(x, 1)),
}


@cache
def page(name):
    return finely_cut(page_source(name, "numba"))


def normal(dtype=np.float64, **shapes):
    chance = np.random.default_rng(0)
    return {name: chance.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize("name", ["softmax_cross_entropy", "attention", "max_pool", "selective_scan"])
def test_recorded_results(name):
    for trial in TRIALS[: 3 if name in ("softmax_cross_entropy", "attention") else 2]:
        check_record(page(name), name, *trial)


@pytest.mark.parametrize("seed", [1, 129])
def test_tangled_definition(seed):
    check_layer(tangle(seed), finely_cut(render(tangle(seed), "numba")), seed)


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_are_right_over_the_whole_range(dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 3000)
    sizes = np.concatenate([sizes, np.linspace(0, 6, 3000), np.linspace(80, 110, 99), np.linspace(700, 750, 99)])
    values = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(dtype)
    outputs = [define(rf"\mathrm{{y{name}}}", [i], formula) for name, (formula, _) in FUNCTIONS.items()]
    results, _ = imported(render(layer(*outputs), "numba")).forward(values)
    for result, (name, (_, function)) in zip(results, FUNCTIONS.items(), strict=True):
        with np.errstate(all="ignore"):
            exact = function(values.astype(float)).astype(dtype)
        digits = 1000 if name == "erfcx" else 6  # below zero, it has the error of x² in an exponent
        floor = info.eps / 1000 if name in ("sin", "cos") else info.smallest_normal
        np.testing.assert_allclose(result, exact, rtol=digits * info.eps, atol=floor, err_msg=name)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("dense", {"X": (1, 1), "W": (1, 1), "b": 1}),
        ("dense", {"X": (7, 300), "W": (300, 49), "b": 49}),
        ("dense", {"X": (1201, 130), "W": (130, 311), "b": 311}),
        ("conv2d_stride2", {"X": (2, 3, 12, 75), "F": (17, 3, 3, 2), "b": 17}),
        ("conv1d", {"x": (2, 9, 131), "w": (11, 9, 5), "b": 11}),
    ],
)
def test_products_of_odd_sizes(name, shapes, dtype):
    arguments, plain = normal(dtype, **shapes), imported(page_source(name))
    upstreams = (plain.forward(**arguments)[0],)
    ((output,), gradients), ((expected,), slopes) = (run(each, arguments, upstreams) for each in (page(name), plain))
    for got, wanted in zip((output, *gradients.values()), (expected, *slopes.values()), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=100 * np.finfo(dtype).eps * np.abs(wanted).max())


@cache
def with_vectors_of(size):
    """The compiler cuts vectors that are wider than the processor's."""
    source = page_source("dense", "numba").replace("derive_product_", f"derive_product_{size}_")
    module = imported(source)
    module._VECTOR_BYTES, module._TILE_ROWS, module.THREADS = size, 4 if size == 32 else 8, 1
    return module


@pytest.mark.parametrize(("size", "dtype"), [(16, np.float64), (32, np.float32), (64, np.float32)])
def test_products_at_each_width_of_vectors(size, dtype):
    module, chance = with_vectors_of(size), np.random.default_rng(size)
    for rows, inner, columns in chance.choice([1, 3, 9, 17, 26, 53, 131, 300], (40, 3)):
        X, W, b, dY = normal(dtype, X=(rows, inner), W=(inner, columns), b=columns, dY=(rows, columns)).values()
        X *= chance.random(X.shape) < chance.choice([0.1, 1])
        Y, saved = module.forward(X=X, W=W, b=b)
        slopes = module.backward(saved, dY)
        for got, wanted in ((Y, X @ W + b), (slopes["X"], dY @ W.T), (slopes["W"], X.T @ dY)):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=2000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("entry", [1, np.inf, np.nan])
def test_skipped_zeros_change_no_bit(entry):
    X, W, b = normal(np.float32, X=(200, 300), W=(300, 333), b=333).values()
    X[:20, 30:], W[290, 7] = 0, entry
    module = with_vectors_of(32)
    alone, among_others = (module.forward(X=rows, W=W, b=b)[0] for rows in (X[:20], X))
    np.testing.assert_array_equal(alone, among_others[:20])
    assert np.isnan(alone).sum() == (0 if entry == 1 else 20)


def test_a_sum_over_several_axes_keeps_its_digits():
    image = Tensor("image", (N, M, K))
    module = imported(render(layer(define("y", [i], total([m, k], ref(image, i, m, k)))), "numba"))
    np.testing.assert_allclose(module.forward(np.full((2, 1500, 2001), 0.1, np.float32))[0], 300_150, rtol=1e-5)


def test_a_long_sum_keeps_its_digits():
    z = np.full(3_000_001, 0.1, np.float32)
    np.testing.assert_allclose(imported(page_source("softmax", "numba")).forward(z)[0], 1 / len(z), rtol=1e-5)


def test_infinities_and_nan_reach_what_they_reach_in_numpy():
    arguments = normal(z=(4, 70)) | {"y": np.arange(4)}
    arguments["z"][[0, 1, 2], 40] = np.nan, np.inf, -np.inf
    with np.errstate(all="ignore"):
        expected = run(imported(page_source("softmax_cross_entropy")), arguments, (1.0,))
    (loss,), gradients = run(page("softmax_cross_entropy"), arguments, (1.0,))
    assert np.isnan(loss)
    np.testing.assert_allclose(gradients["z"], expected[1]["z"], equal_nan=True)


def test_other_dtypes_are_refused():
    with pytest.raises(TypeError, match="dtype float16, expected float32 or float64"):
        page("max_pool").forward(np.ones((1, 1, 3), np.float16))


def test_threads_share_a_module_and_get_the_same_bits():
    arguments = normal(Q=(150, 64), K=(140, 64), V=(140, 64))

    def results(scale):
        return run(page("attention"), arguments, (scale * arguments["Q"],))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(results, range(24))), list(map(results, range(24))))


def test_memory_is_used_again_only_when_no_view_is_left():
    module, ones = imported(page_source("relu", "numba")), np.ones((200, 200))
    row = module.forward(ones)[0][3].T
    address = module.forward(2 * ones)[0].ctypes.data
    assert module.forward(3 * ones)[0].ctypes.data == address
    assert (row == 1).all()

    module.SPARE_BYTES = 3 * ones.nbytes
    for rows in range(100, 200):
        module.forward(ones[:rows])
    assert 0 < sum(size for size, *_ in module._SPARE) <= module.SPARE_BYTES


def test_attention_needs_memory_linear_in_the_length():
    def peak(length):
        arguments = normal(Q=(length, 8), K=(length, 8), V=(length, 8))
        run(module, arguments, (arguments["Q"],))  # compiles
        tracemalloc.start()
        try:
            run(module, arguments, (arguments["Q"],))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    module = imported(page_source("flash_attention", "numba"))
    module.THREADS, module.SPARE_BYTES = 1, 0
    assert peak(4000) < 5 * peak(1000)


SCRIPT = """
import multiprocessing, numpy as np, layer_norm as module

def total(_=None):
    x = np.random.default_rng(0).normal(size=(4, 200, 300))
    y, saved = module.forward(x, x[0, 0], x[0, 1], 1e-5)
    return module.backward(saved, y)["w"].tobytes()

before = total()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(total, range(4)) == [before] * 4
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_process_goes_on_and_a_new_one_loads_the_cache(tmp_path):
    (tmp_path / "layer_norm.py").write_text(render(page_layer("layer_norm"), "numba"), encoding="utf-8")
    settings = {"NUMBA_DEBUG_CACHE": "1", "NUMBA_NUM_THREADS": "2", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    options = {"cwd": tmp_path, "env": os.environ | settings, "text": True, "timeout": 120}
    first, second = (subprocess.check_output([sys.executable, "-c", SCRIPT], **options) for _ in range(2))
    assert "data saved" in first
    assert "data loaded" in second and "data saved" not in second
