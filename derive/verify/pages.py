"""A page as a layer to compile, or as a network to train."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path

from derive.config import load_config
from derive.documents.read import read_document
from derive.errors import InputError
from derive.ir.statements import Layer, Network
from derive.latex.macros import Macros
from derive.meaning.formulas import passages
from derive.meaning.layer import layer_of, network_of
from derive.meaning.reader import Reader
from derive.meaning.readings import Reading
from derive.verify.check import read_passage
from derive.verify.layouts import under_best_layout

_OF_DEFINITIONS = {
    "axis",
    "bars",
    "broadcast",
    "call",
    "first index",
    "power",
    "precedence",
    "product",
    "reach",
    "slash",
}


def load_layer(path: Path) -> Layer:
    """The page's forward equations. A wrong claim does not stop them here."""
    reader = _reader(path)
    return layer_of(reader, _reading(reader, path), path)


def load_network(path: Path) -> Network:
    reader = _reader(path)
    return network_of(reader, _reading(reader, path), path)


def _reading(reader: Reader, path: Path) -> Reading:
    """Where the notation is open, the page's own gradients tell what is meant: take the choices that they need."""
    steps = under_best_layout(reader.chains, load_config(path.parent).layout)
    readings = [step.finding.interpretation.reading for step in steps if step.finding.is_confirmed]
    needed = {option.key: option for reading in readings for option in reading.options}
    return Reading(options=tuple(option for key, option in needed.items() if _kind(key) in _OF_DEFINITIONS))


def _kind(key: Hashable) -> Hashable:
    return key[0] if isinstance(key, tuple) else key


def _reader(path: Path) -> Reader:
    """The part of the page that names its output, or else the last that has formulas."""
    document = read_document(path, macro_files=load_config(path.parent).macros)
    parts = [passage for passage in passages(document, Macros()) if passage.formulas]
    if not parts:
        raise InputError(f"{path}: the page has no formulas")
    named = [passage for passage in parts if any(formula.keyword == "output" for formula in passage.formulas)]
    return read_passage((named or parts)[-1])
