"""The PyTorch target. These tests are skipped where torch is not installed."""

import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from codegen.module import render, render_network
from derive.layers import LAYERS, MODELS
from derive.numeric.sampling import sample
from tests.codegen.kernels import (
    PAGES,
    RECORDS,
    arguments_at,
    as_tuple,
    check_layer,
    check_record,
    imported,
    page_layer,
    page_source,
)
from tests.codegen.zoo import ZOO

torch = pytest.importorskip("torch")


def tensors(value):
    if isinstance(value, tuple):
        return tuple(map(tensors, value))
    return value if isinstance(value, int) else torch.from_numpy(np.array(value))


def on_arrays(module):
    """The module, taking and giving NumPy arrays."""

    def forward(**arguments):
        result, saved = module.forward(**{name: tensors(value) for name, value in arguments.items()})
        return tuple(part.numpy() for part in result) if isinstance(result, tuple) else result.numpy(), saved

    def backward(saved, upstream):
        return {name: gradient.numpy() for name, gradient in module.backward(saved, tensors(upstream)).items()}

    forward.__wrapped__ = module.forward
    return types.SimpleNamespace(forward=forward, backward=backward)


@pytest.mark.parametrize(("name", "suffix", "dtype", "tolerance"), RECORDS)
def test_recorded_results(name, suffix, dtype, tolerance):
    check_record(on_arrays(imported(page_source(name, "torch"))), name, suffix, dtype, tolerance)


@pytest.mark.parametrize("name", ZOO)
def test_other_layer(name):
    check_layer(ZOO[name], on_arrays(imported(render(ZOO[name], "torch"))))


def test_model():
    network = MODELS["lenet"]
    module = on_arrays(imported(render_network(network, "torch")))
    check_layer(network.layer, module, sizes={network.images.shape[0]: 1}, scale=0.1)


@pytest.mark.parametrize("name", [*PAGES, "two_outputs", "group_mean"])
def test_gradcheck(name):
    layer = ZOO.get(name) or page_layer(name)
    module = imported(render(layer, "torch") if name in ZOO else page_source(name, "torch"))
    values = arguments_at(sample([*layer.outputs, *layer.inputs], layer.conditions), layer, module)
    sizes = {name: values.pop(name) for name in list(values)[len(layer.inputs) :]}
    inputs = [
        tensors(value).requires_grad_(t in layer.wrt) for t, value in zip(layer.inputs, values.values(), strict=True)
    ]
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(lambda *given: module.apply(*given, **sizes), inputs, fast_mode=True)


@pytest.mark.parametrize("name", ["causal_multi_head_attention", "conv2d_stride2", "gaussian_nll", "layer_norm"])
def test_results_stay_on_the_inputs_device(name):
    """The meta device holds no numbers, and refuses to mix with the CPU as a GPU does."""
    layer, module = page_layer(name), imported(page_source(name, "torch"))
    values = arguments_at(sample([*layer.outputs, *layer.inputs], layer.conditions), layer, module).values()
    result, saved = module.forward(*(tensors(value).to("meta") if value.ndim else float(value) for value in values))
    gradients = module.backward(saved, torch.ones_like(result))
    assert {tensor.device.type for tensor in (*as_tuple(result), *gradients.values())} == {"meta"}


def test_apply_takes_plain_numbers_and_notices_a_changed_result():
    module = imported(render(ZOO["swish"], "torch"))
    X = torch.ones(2, 3, requires_grad=True)
    module.apply(X, 0.5).sum().backward()
    assert X.grad.dtype == torch.float32

    Y = imported(render(LAYERS["tanh"], "torch")).apply(X)
    Y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        Y.sum().backward()


@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_training_on_two_processes(tmp_path):
    (tmp_path / "rnn_cell.py").write_text(page_source("rnn_cell", "torch"), encoding="utf-8")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "1"}
    script = Path(__file__).with_name("distributed_worker.py")
    workers = [subprocess.Popen([sys.executable, script, str(rank), tmp_path], env=environment) for rank in (0, 1)]
    try:
        assert [worker.wait(timeout=180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["shared"], second["shared"])
    torch.testing.assert_close(first["shared"], first["alone"])
    assert first["losses"][-1] < first["losses"][0] / 2
