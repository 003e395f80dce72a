"""The loops of the Numba target give the evaluator's values. Python runs them here, and checks each subscript."""

import re

import numpy as np
import pytest

from codegen.module import render, render_network
from derive.layers import LAYERS, MODELS
from tests.codegen.fused import fused, interpreted
from tests.codegen.kernels import ALL_PAGES, check_layer, page_layer, page_source
from tests.codegen.networks import ANY_WIDTHS, RECURRENT
from tests.codegen.tangles import tangle
from tests.codegen.volumes import volume
from tests.codegen.zoo import ZOO
from tests.soundness.graphs import random_layer

EXAMPLES = {**LAYERS, **ZOO, **RECURRENT}


@pytest.mark.parametrize("name", EXAMPLES)
def test_layer(name):
    check_layer(EXAMPLES[name], fused(EXAMPLES[name]))


@pytest.mark.parametrize("name", ALL_PAGES)
def test_page(name):
    check_layer(page_layer(name), interpreted(page_source(name, "numba")))


@pytest.mark.parametrize("seed", range(25))
def test_random_layer(seed):
    layer = random_layer(seed, unknowns=False)
    check_layer(layer, fused(layer), seed)


@pytest.mark.parametrize("seed", [*range(30), 107, 129, 142, 152, 169, 194, 297, 689, 1603, 1958, 7348])
def test_tangled_definition(seed):
    check_layer(tangle(seed), fused(tangle(seed)), seed)


@pytest.mark.parametrize("seed", range(20))
def test_random_layer_of_three_axes(seed):
    check_layer(volume(seed), fused(volume(seed)), seed)


@pytest.mark.parametrize("name", ["layer_norm", "gelu_tanh", "flash_attention", "selective_scan"])
def test_each_pass_goes_through_its_large_arrays_once(name):
    passes = re.findall(r"^def (?:forward|backward)\(.*?^    return", page_source(name, "numba"), re.M | re.S)
    assert [each.count("rows=") for each in passes] == [1, 1]


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("softmax_cross_entropy", " = _decay(z[", 2),  # below its maximum, an exponent cannot overflow
        ("embedding", "totals=[", 0),  # no thread has a copy of the table
        ("batch_norm", "* dy[i, j]\n", 1),  # the three sums that differ in a scale
        ("gaussian_nll", "_inverse(Sigma", 1),
        ("max_pool", "for i in range(I):", 3),  # windows that overlap are added in a loop of their own
    ],
)
def test_work_that_is_spared(name, text, count):
    assert page_source(name, "numba").count(text) == count


def test_the_gradient_of_a_quadratic_form_is_one_product():
    kernel = re.search(r"^def _compute_dX\(.*?\n\n", render(ZOO["quadratic_form_of_each_column"], "numba"), re.M | re.S)
    assert kernel[0].count("_product(") == 1


def test_a_model_has_loops_for_its_scores():
    assert "_run(_score_" in render_network(MODELS["mlp"], "numba")


def test_lists_of_layers_are_left_to_array_operations():
    assert render(ANY_WIDTHS["logits"], "numba") == render(ANY_WIDTHS["logits"])


@pytest.fixture(scope="module")
def gaussian():
    return interpreted(page_source("gaussian_full", "numba"))


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (2, 2), (37, 37), (3, 2, 5, 5), (0, 4, 4), (260, 260)])
def test_inverses_and_determinants_are_those_of_numpy(gaussian, shape):
    matrices = np.random.default_rng(0).standard_normal(shape).swapaxes(-1, -2)
    np.testing.assert_allclose(gaussian._inverse(matrices), np.linalg.inv(matrices), rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(gaussian._log_determinant(matrices), np.linalg.slogdet(matrices).logabsdet)


def test_an_exchange_of_rows_changes_the_sign_of_a_determinant(gaussian):
    _, pivots = gaussian._eliminated(np.array([[0.0, 2], [3, 1]]), False)
    assert pivots.prod() == -6


def test_a_singular_matrix_is_numpy_s_error(gaussian):
    with pytest.raises(np.linalg.LinAlgError):
        gaussian._inverse(np.ones((3, 3)))
    assert gaussian._log_determinant(np.ones((3, 3))) == -np.inf


def test_an_inverse_is_computed_once():
    assert page_source("gaussian_full", "numba").count("_inverse(Sigma)") == 1
