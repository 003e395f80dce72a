import numpy as np
import pytest

from derive.training.fused_optimizers import UPDATES
from derive.training.optimizers import OPTIMIZERS, cosine_decay

RATE = 0.01
# Small gradients show where Adam's epsilon stands.
GRADIENTS = np.random.default_rng(0).standard_normal((250, 6)) * [1, 10, 1e-3, 1e-6, 1e-8, 0]


def descend(name, gradients, fused, shares=(1,)):
    optimizer = OPTIMIZERS[name]
    update = UPDATES[name] if fused else optimizer.update
    weights, *moments = np.zeros((1 + len(optimizer.moments), gradients.shape[1]), np.float32)
    for step, gradient in enumerate(gradients, 1):
        update(weights, [(share * gradient).astype(np.float32) for share in shares], moments, RATE, step)
    return weights, moments


def textbook_steps(name):
    velocity = mean = square = 0
    for step, gradient in enumerate(GRADIENTS, 1):
        velocity = 0.9 * velocity + gradient
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        adam = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        yield RATE * {"sgd": gradient, "momentum": velocity, "adam": adam}[name]


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("shares", [(1,), (0.25, 0.5, 0.25)], ids=["one worker", "three workers"])
def test_updates_are_the_textbook_ones(name, fused, shares):
    weights, _ = descend(name, GRADIENTS, fused, shares)
    np.testing.assert_allclose(weights, -sum(textbook_steps(name)), rtol=1e-4)


@pytest.mark.parametrize("name", ["momentum", "adam"])
@pytest.mark.parametrize("fused", [False, True])
def test_a_moment_never_becomes_subnormal(name, fused):
    gradients = np.zeros((1200, 40))
    gradients[0] = np.logspace(-8, 2, 40)
    with np.errstate(under="raise"):
        _, (velocity, *_) = descend(name, gradients, fused)
    assert not velocity.any()


def test_the_rate_decays_from_all_to_nothing():
    assert [cosine_decay(progress) for progress in (0, 1 / 3, 1)] == pytest.approx([1, 0.75, 0])
