"""A page as a layer to compile, or as a network to train."""

from __future__ import annotations

from pathlib import Path

from derive.config import load_config
from derive.documents.read import read_document
from derive.errors import InputError
from derive.ir.statements import Layer, Network
from derive.latex.macros import Macros
from derive.meaning.formulas import passages
from derive.meaning.layer import layer_of, network_of
from derive.meaning.reader import Reader
from derive.verify.check import read_passage


def load_layer(path: Path) -> Layer:
    """The page's forward equations. Its claims are not judged here."""
    return layer_of(_reader(path), path)


def load_network(path: Path) -> Network:
    return network_of(_reader(path), path)


def _reader(path: Path) -> Reader:
    """The part of the page that names its output, or else the last that has formulas."""
    document = read_document(path, macro_files=load_config(path.parent).macros)
    parts = [passage for passage in passages(document, Macros()) if passage.formulas]
    if not parts:
        raise InputError(f"{path}: the page has no formulas")
    named = [passage for passage in parts if any(formula.keyword == "output" for formula in passage.formulas)]
    return read_passage((named or parts)[-1])
