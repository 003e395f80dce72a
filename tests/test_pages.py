"""Whole pages, from the text to the kernel: the examples, and ten pages in other habits of notation."""

from pathlib import Path

import pytest

from derive.documents.read import read_document
from derive.ir.names import python_name
from derive.verify.check import check_document
from derive.verify.pages import load_layer
from tests.codegen.kernels import check_layer

ROOT = Path(__file__).parents[1]

# For each page: how many steps it claims, and the inputs that its kernel must take.
PAGES = {
    "tests/pages/own/convolution_from_one.md": (3, "K I b"),
    "tests/pages/own/cosine_similarity.md": (4, "a b"),
    "tests/pages/own/distillation.md": (4, "z v tau"),
    "tests/pages/own/focal_loss.md": (4, "x y gamma"),
    "tests/pages/own/group_norm.md": (3, "x gamma beta epsilon"),
    "tests/pages/own/gru_cell.md": (4, "x_t h_t_minus_1 W_z W_r W_n U_z U_r U_n"),
    "tests/pages/own/info_nce.md": (4, "Q K tau"),
    "tests/pages/own/swiglu.md": (6, "X W_gate W_up W_down"),
    "tests/pages/own/two_layer_course_notes.md": (4, "X Y W1 b1 W2 b2"),
    "tests/pages/own/weight_norm.md": (4, "v g x b"),
    "examples/attention_pooling.md": (3, "q x"),
    "examples/digit_classifier.md": (6, "X y W_1 b_1 W_2 b_2"),
    "examples/logistic_regression.md": (6, "X t w b lambda_"),
    "examples/patch_embedding.md": (2, "X E"),
    "examples/reparameterisation.md": (2, "mu s epsilon"),
}


@pytest.mark.parametrize("page", PAGES)
def test_every_step_is_proved(page):
    results = check_document(read_document(ROOT / page))
    assert [result.verdict for result in results] == ["proved"] * PAGES[page][0]


@pytest.mark.parametrize("page", PAGES)
def test_the_kernel_agrees_with_finite_differences(page):
    layer = load_layer(ROOT / page)
    assert [python_name(tensor.name) for tensor in layer.inputs] == PAGES[page][1].split()
    check_layer(layer, scale=0.1 if "digit" in page else 1)
