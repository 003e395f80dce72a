"""Every kernel gives the evaluator's values, and gradients that agree with finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from codegen.module import render_network
from derive.layers import LAYERS, MODELS
from derive.numeric.sampling import sample
from tests.codegen.kernels import arguments_at, check_gradients, check_layer, compiled, imported, run
from tests.codegen.tangles import tangle
from tests.codegen.zoo import ZOO
from tests.soundness.graphs import random_layer


@pytest.mark.parametrize("name", LAYERS)
def test_library_layer(name):
    check_layer(LAYERS[name])


@pytest.mark.parametrize("name", ZOO)
def test_other_layer(name):
    module = compiled(ZOO[name])
    for seed in range(2):
        check_layer(ZOO[name], module, seed)


@pytest.mark.parametrize("seed", range(25))
def test_random_layer(seed):
    check_layer(random_layer(seed, unknowns=False), seed=seed)


@pytest.mark.parametrize("seed", [*range(30), 129, 142, 152, 169, 194, 297, 689, 1603, 1958])
def test_tangled_definition(seed):
    check_layer(tangle(seed), seed=seed)


@pytest.mark.parametrize("name", ["dense", "conv2d", "flatten", "softmax", "softmax_cross_entropy"])
def test_every_size_is_one(name):
    layer = LAYERS[name]
    sizes = sample(layer.outputs, layer.conditions).sizes
    check_layer(layer, sizes=dict.fromkeys(sizes, 1))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "cnn"])
def test_model(name):
    network = MODELS[name]
    module = imported(render_network(network))
    sizes = {network.images.shape[0]: 2}
    check_layer(network.layer, module, sizes=sizes, scale=0.1)

    point = sample(network.layer.outputs, network.layer.conditions, sizes=sizes)
    arguments = arguments_at(point, network.layer, module)
    del arguments[network.labels.name]
    np.testing.assert_allclose(module.scores(**arguments), point.tensor(network.scores), rtol=1e-9, atol=1e-9)


def test_cnn():
    """It is too large for the evaluator, so its scores are written out here."""
    module, chance = imported(render_network(MODELS["cnn"])), np.random.default_rng(0)
    X, K, W = (chance.normal(size=shape) / 10 for shape in ((2, 1, 28, 28), (16, 1, 3, 3), (10816, 10)))
    maps = np.einsum("ncpqrs,fcrs->nfpq", sliding_window_view(X, (3, 3), axis=(2, 3)), K)
    scores = np.tanh(maps).reshape(2, -1) @ W
    np.testing.assert_allclose(module.scores(X=X, K=K, W=W), scores)

    arguments = {"X": X, "Y": np.eye(2, 10), "K": K, "W": W}
    (loss,), gradients = run(module, arguments, (1.0,), workspace={})
    assert loss == pytest.approx(np.mean(np.log(np.exp(scores).sum(axis=1)) - scores.diagonal()))
    check_gradients(module, arguments, (1.0,), gradients, chance)


@pytest.mark.parametrize("name", ["conv2d", "max_pool", "softmax", "tanh"])
def test_workspace_keeps_arrays_and_changes_no_value(name):
    layer = LAYERS[name]
    module, workspace = compiled(layer, workspace=True), {}
    for seed in (0, 1, 1):  # other sizes, and then the same again
        arguments, upstreams = check_layer(layer, module, seed)
        expected = run(module, arguments, upstreams)
        before = dict(workspace)
        np.testing.assert_equal(run(module, arguments, upstreams, workspace=workspace), expected)
    assert workspace
    assert all(workspace[label] is array for label, array in before.items())


def test_only_the_wanted_gradients_are_computed():
    layer = LAYERS["conv2d"]
    arguments, upstreams = check_layer(only_filters := replace(layer, wrt=layer.inputs[1:2]))
    assert list(run(compiled(only_filters), arguments, upstreams)[1]) == ["K"]
