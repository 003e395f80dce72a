"""The bundled articles: what they show, and that breaking them or the library is noticed."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import derive
from derive.documents.read import read_document, read_text
from derive.ir.build import define, mul
from derive.layers import LAYERS
from derive.verify import check, ties

ARTICLES = Path(derive.__file__).with_name("articles")


@cache
def results_of(name):
    return check.check_document(read_document(ARTICLES / name))


def line_of(result):
    return result.place.source.position(result.place.start)[0]


@pytest.fixture
def no_corrections(monkeypatch):
    monkeypatch.setattr(check, "MAX_CORRECTIONS", 0)


@pytest.mark.parametrize(("name", "errata"), [("mlp.md", 3), ("cnn.md", 4)])
def test_the_errata_are_wrong_and_all_else_is_proved(name, errata):
    results = results_of(name)
    assert Counter(result.verdict for result in results if result.expected) == {"wrong": errata}
    assert {result.verdict for result in results if not result.expected} == {"proved"}


def test_the_published_slips_get_their_corrections():
    fixes = [result.fix.latex for result in results_of("mlp.md") if result.fix]
    assert fixes[:2] == [r"4(3x^2 + 9)^3 \times 6x", "4u^3"]
    assert fixes[2].startswith(r"w^L_{1, j} \times z^{L-1}_1 + w^L_{2, j} \times z^{L-1}_2 +...")


def with_signs_changed(name, chosen):
    """The article with the first term of each chosen step negated, and without its ties to the library."""
    text = chosen[0].place.source.text
    for result in reversed(chosen):
        at = result.place.start
        text = text[:at] + (text[at + 1 :] if text[at] == "-" else "-" + text[at:])
    return read_text(re.sub(r"<!-- derive: layer .*?-->", "", text), ARTICLES / name)


@pytest.mark.parametrize("share", range(4))
@pytest.mark.parametrize("name", ["mlp.md", "cnn.md"])
def test_a_changed_sign_is_found_at_its_line(name, share, no_corrections):
    """Every proved step is changed in one of the runs. Neighbours never are together, as one slip hides the next."""
    steps = [result for result in results_of(name) if result.verdict == "proved" and not result.layer]
    chosen = [result for result in steps if result.place.text != "0"][share::4]
    failing = [result for result in check.check_document(with_signs_changed(name, chosen)) if result.fails]
    assert sorted({line_of(result) for result in failing}) == sorted({line_of(result) for result in chosen})


def doubled(layer):
    (output,) = layer.outputs
    definition = output.definition
    return replace(layer, outputs=(define(output.name, definition.indices, mul(2, definition.body)),))


@pytest.mark.parametrize("name", ["mlp.md", "cnn.md"])
def test_a_broken_library_layer_is_found(name, monkeypatch, no_corrections):
    tied = [result.layer for result in results_of(name) if result.layer]
    monkeypatch.setattr(ties, "LAYERS", {layer: doubled(LAYERS[layer]) for layer in tied})
    failing = [result.layer for result in check.check_document(read_document(ARTICLES / name)) if result.fails]
    assert failing == tied
    assert len(tied) >= 3
