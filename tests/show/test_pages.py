"""The LaTeX that `show` prints, pasted into the page, is proved."""

from pathlib import Path

import pytest

from derive.documents.read import read_text
from derive.errors import InputError
from derive.layers import LAYERS
from derive.show import derivations
from derive.show.render import render
from derive.verify.check import check_document
from derive.verify.pages import load_layer

TESTS = Path(__file__).parents[1]
PAGES = [*sorted(TESTS.glob("pages/layers/*.md")), *sorted(TESTS.glob("pages/own/*.md"))]


def assert_proved(page, pasted):
    """Every row of the pasted display gives one result, and that is a proof."""
    results = [result for result in check_document(read_text(page + pasted)) if result.place.start >= len(page)]
    assert [(result.latex, result.message) for result in results if result.verdict != "proved"] == []
    assert len(results) == pasted.count("&=") > 0


def assert_shown_and_proved(page, matrices):
    pasted = render(derivations.of_page(load_layer(page)), latex=True, matrices=matrices)
    assert_proved(page.read_text(encoding="utf-8") + "\n", pasted)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_gradients(page):
    assert_shown_and_proved(page, matrices=True)


@pytest.mark.parametrize("name", ["gaussian_nll", "huber", "lstm_cell", "rnn_cell"])
def test_a_pages_gradients_in_index_notation(name):
    assert_shown_and_proved(TESTS / f"pages/layers/{name}.md", matrices=False)


@pytest.mark.parametrize("name", LAYERS)
def test_a_library_layer_is_shown_as_a_page_of_its_own(name):
    forward, backward = render(derivations.of_layer(LAYERS[name]), latex=True).split("Backward:")
    assert_proved(forward, backward[: backward.index(r"\end{aligned}")] + "\\end{aligned}\n$$\n")


def test_what_an_unspecified_loss_hands_down_is_not_restated():
    page = TESTS / "pages/errata/dense-layer-outer-product.right.md"
    shown = render(derivations.of_page(load_layer(page)), latex=False)
    assert [line.split(" = ")[0] for line in shown.splitlines()] == ["∂J/∂a^(l-1)", "∂J/∂W^(l)", "∂J/∂b^(l)"]


def test_a_forward_equation_with_a_derivative_is_refused(tmp_path):
    page = tmp_path / "penalty.md"
    page.write_text(r"<!-- derive: output L --> $$y = w x^2$$ $$L = \left(\frac{\partial y}{\partial x}\right)^2$$")
    with pytest.raises(InputError, match="L is defined by a derivative"):
        derivations.of_page(load_layer(page))
