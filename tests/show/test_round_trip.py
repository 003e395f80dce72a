"""Printing a random layer as LaTeX and reading it back keeps its meaning, forwards and backwards."""

import numpy as np
import pytest

from derive.documents.read import read_text
from derive.numeric.evaluate import Point
from derive.numeric.sampling import sample
from derive.show.derivations import of_equations
from derive.show.render import render
from derive.verify.check import check_document
from derive.verify.pages import load_layer
from tests.soundness.graphs import random_layer


@pytest.mark.parametrize("seed", [*range(15), 78, 112, 187])
def test_a_printed_layer_reads_back(seed, tmp_path):
    layer = random_layer(seed, unknowns=False)
    page = render(of_equations(layer), latex=True)
    (tmp_path / "page.md").write_text(page, encoding="utf-8")
    again = load_layer(tmp_path / "page.md")

    point = sample(layer.outputs, layer.conditions)
    values = {tensor.name: value for tensor, value in point.inputs.items()}
    same_point = Point(point.sizes, {tensor: values[tensor.name] for tensor in again.inputs})
    np.testing.assert_allclose(same_point.tensor(again.outputs[0]), point.tensor(layer.outputs[0]), atol=1e-12)

    results = check_document(read_text(page))
    assert len(results) == page.split("Backward")[1].count("&=")
    # Where entries that are always equal meet in a maximum, the gradient by them does not exist: that is undecided.
    may_tie = r"\max" in page
    verdicts = [result.verdict for result in results if not (may_tie and result.code == "undecided")]
    assert set(verdicts) <= {"proved", "tested"}
