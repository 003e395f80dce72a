import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from derive.errors import InputError
from derive.ir.build import lift
from derive.ir.names import python_name
from derive.ir.nodes import Size, Tensor
from derive.ir.validate import validate
from derive.layers import LAYERS, MODELS
from derive.layers.compose import apply
from derive.numeric.evaluate import Point
from derive.numeric.sampling import sample

SIZES = {Size(name): value for name, value in zip("NDMCUVFRS", (2, 3, 4, 2, 5, 6, 3, 2, 3), strict=True)}


def softmax(X):
    return np.exp(X) / np.exp(X).sum(-1, keepdims=True)


def conv2d(X, K, b):
    return np.einsum("ncpqrs,fcrs->nfpq", sliding_window_view(X, K.shape[2:], (2, 3)), K) + b[:, None, None]


REFERENCES = {
    "dense": lambda X, W, b: X @ W + b,
    "conv2d": conv2d,
    "max_pool": lambda X: sliding_window_view(X, (2, 2), (2, 3))[:, :, ::2, ::2].max((4, 5)),
    "flatten": lambda X: X.reshape(len(X), -1),
    "identity": lambda X: X,
    "tanh": lambda X: np.tanh(X),
    "sigmoid": lambda X: (1 + np.tanh(X / 2)) / 2,
    "relu": lambda X: X * (X > 0),
    "softmax": softmax,
    "cross_entropy": lambda X, T: -(T * np.log(X)).sum(1).mean(),
    "squared_error": lambda X, T: ((X - T) ** 2).sum(1).mean() / 2,
    "softmax_cross_entropy": lambda X, T: -(T * np.log(softmax(X))).sum(1).mean(),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_computes_what_numpy_does(name):
    layer = LAYERS[name]
    validate(layer.outputs[0])
    point = sample(layer.outputs, layer.conditions, 0, sizes=SIZES)
    arguments = {tensor.name: point.inputs[tensor] for tensor in layer.inputs}
    np.testing.assert_allclose(point.tensor(layer.outputs[0]), REFERENCES[name](**arguments))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("cnn", {"K": (16, 1, 3, 3), "W": (10816, 10)}),
        ("linear", {"W1": (784, 100), "W2": (100, 10)}),
        ("mlp", {"W1": (784, 256), "b1": (256,), "W2": (256, 10), "b2": (10,)}),
        (
            "lenet",
            {
                "K1": (8, 1, 5, 5),
                "b1": (8,),
                "K2": (16, 8, 5, 5),
                "b2": (16,),
                "W3": (256, 128),
                "b3": (128,),
                "W4": (128, 10),
                "b4": (10,),
            },
        ),
    ],
)
def test_a_model_has_its_parameters(name, parameters):
    model = MODELS[name]
    validate(model.layer.outputs[0])
    assert {python_name(t.name): tuple(size.value for size in t.shape) for t in model.layer.wrt} == parameters
    assert model.layer.inputs == (model.images, model.labels, *model.layer.wrt)
    assert model.scores.shape == (Size("N"), lift(10))


def applied(name, **arrays):
    tensors = {key: Tensor(key, tuple(map(lift, np.shape(array)))) for key, array in arrays.items()}
    output = apply(LAYERS[name], tensors).outputs[0]
    validate(output)
    return Point({}, {tensors[key]: np.asarray(array) for key, array in arrays.items()}).tensor(output)


@pytest.mark.parametrize("batch", [(), (2,), (2, 2, 3)])
def test_a_layer_takes_any_number_of_batch_axes(batch):
    random = np.random.default_rng(0)
    X, W, T = random.normal(size=(*batch, 3)), random.normal(size=(3, 4)), random.random((*batch, 3))
    np.testing.assert_allclose(applied("dense", X=X, W=W), X @ W)
    np.testing.assert_allclose(applied("softmax", X=X), softmax(X))
    np.testing.assert_allclose(applied("squared_error", X=X, T=T), ((X - T) ** 2).sum(-1).mean() / 2)


def test_an_activation_takes_a_number():
    assert applied("tanh", X=0.5) == pytest.approx(np.tanh(0.5))


def test_wrong_arguments_are_refused():
    with pytest.raises(InputError, match=r"dense needs W of shape \(3, 2\), not \(4, 2\)"):
        applied("dense", X=np.ones((2, 3)), W=np.ones((4, 2)))
    with pytest.raises(InputError, match="dense takes X, W, b, not X"):
        applied("dense", X=np.ones((2, 3)))
