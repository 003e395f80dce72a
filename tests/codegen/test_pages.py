"""The kernels of the layer pages: recorded PyTorch results, finite differences, and memory as the inputs grow."""

import tracemalloc

import numpy as np
import pytest

from codegen.sizes import sizes_in
from derive.ir.build import define, mul, ref, total
from derive.ir.nodes import Size, Tensor
from derive.numeric.evaluate import Point
from derive.verify.pages import load_layer
from tests.codegen.kernels import (
    PAGES,
    RECORDS,
    arguments_at,
    check_layer,
    check_record,
    compiled,
    imported,
    page_layer,
    page_source,
    run,
)
from tests.codegen.zoo import ZOO, X, i, j, m, o
from tests.codegen.zoo import layer as zoo_layer


@pytest.mark.parametrize(("name", "suffix", "dtype", "tolerance"), RECORDS)
def test_recorded_results(name, suffix, dtype, tolerance):
    check_record(imported(page_source(name)), name, suffix, dtype, tolerance)


@pytest.mark.parametrize("name", PAGES)
def test_finite_differences(name):
    check_layer(page_layer(name), imported(page_source(name)))


def peak_and_job(layer, module, sizes):
    """The most memory in use at once, and that of the arguments and results."""
    point = Point({Size(name): length for name, length in sizes.items()})
    chance = np.random.default_rng(0)
    inputs = {tensor: chance.random(point.shape(tensor)) + (not tensor.domain.integer) for tensor in layer.inputs}
    arguments = arguments_at(point.but(inputs=inputs), layer, module)
    upstreams = tuple(np.ones(point.shape(output)) for output in layer.outputs)
    tracemalloc.start()
    try:
        outputs, gradients = run(module, arguments, upstreams)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return peak, sum(np.asarray(array).nbytes for array in (*arguments.values(), *outputs, *gradients.values()))


@pytest.mark.parametrize(
    ("name", "fixed", "growing"),
    [
        ("softmax", {}, {"K": 3000}),
        ("softmax_cross_entropy", {}, {"N": 50, "C": 60}),
        ("embedding", {"B": 2, "C": 4}, {"T": 400, "V": 500}),
        ("rms_norm", {}, {"N": 50, "D": 60}),
        ("rms_norm", {"D": 2}, {"N": 2000}),
        ("layer_norm", {"B": 1, "T": 2}, {"C": 2000}),
        ("batch_norm", {"D": 2}, {"m": 2000}),
        ("conv1d", {"N": 1, "C": 2, "F": 2, "K": 3}, {"T": 2000}),
        ("conv2d_stride2", {"N": 1, "C": 2, "K": 2, "R": 3, "S": 3}, {"H": 40, "W": 50}),
        ("depthwise_dilated_conv", {"B": 1, "C": 2, "K": 3}, {"T": 2000}),
        ("max_pool", {"N": 1, "C": 2}, {"T": 2000}),
        ("gaussian_nll", {"D": 3, "K": 2}, {"N": 2000}),
        ("prefix_sum", {"M": 2}, {"N": 2000}),
        ("exclusive_sum", {"M": 2}, {"N": 2000}),
        ("stick_breaking", {"N": 2}, {"M": 2000}),
        ("diagonal_solve", {}, {"N": 2000}),
        ("late_normalisation", {}, {"N": 30, "M": 40, "K": 50}),
        ("upsample", {"M": 2}, {"N": 2000}),
        ("rotary", {}, {"N": 2000}),
        ("transposed_by_subscript", {"K": 3}, {"N": 2000}),
    ],
)
def test_memory_grows_as_the_job_does(name, fixed, growing):
    layer = ZOO.get(name) or page_layer(name)
    module = compiled(layer)
    for scale in (1, 10):
        peak, job = peak_and_job(layer, module, fixed | {size: scale * length for size, length in growing.items()})
        assert peak < 5 * job


@pytest.mark.parametrize("named_update", [False, True])
def test_lora_never_forms_the_update(named_update, tmp_path):
    page = PAGES["lora"].read_text(encoding="utf-8").split("Let $G")[0]
    if named_update:
        formula = r"Y = X \left( W_0 + \frac{\alpha}{r} BA \right)^T"
        assert formula in page
        page = page.replace(formula, r"U = BA, \qquad W = W_0 + \frac{\alpha}{r} U, \qquad Y = X W^T")
    (tmp_path / "lora.md").write_text(page + "<!-- derive: wrt X, A, B -->\n", encoding="utf-8")
    layer = load_layer(tmp_path / "lora.md")
    check_layer(layer)
    sizes = dict(
        zip(
            (size.name for size in sizes_in(*layer.inputs[0].shape, *layer.inputs[3].shape)),
            (4, 500, 600, 2),
            strict=True,
        )
    )
    peak, _ = peak_and_job(layer, compiled(layer), sizes)
    assert peak < 500 * 600 * 8 / 4


def test_a_long_sequence_is_contracted_first():
    Q, K, V = (Tensor(name, X.shape) for name in "QKV")
    linear_attention = zoo_layer(define("Y", [i, m], total([j, o], mul(ref(Q, i, o), ref(K, j, o), ref(V, j, m)))))
    peak, job = peak_and_job(linear_attention, compiled(linear_attention), {"N": 2000, "M": 4})
    assert peak < 5 * job


def test_layer_norm_is_accurate_far_from_zero():
    module, chance = imported(page_source("layer_norm")), np.random.default_rng(0)
    x, upstream = (chance.normal(size=(1, 2, 64)).astype(np.float32) for _ in range(2))
    arguments = {"x": x + 1000, "w": np.ones(64, np.float32), "beta": np.ones(64, np.float32), "epsilon": 1e-5}
    exact = run(module, {**arguments, "x": arguments["x"].astype(float)}, (upstream,))[1]["x"]
    np.testing.assert_allclose(run(module, arguments, (upstream,))[1]["x"], exact, atol=2e-4)
