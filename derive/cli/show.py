"""`derive show`: print the gradients that are derived from a layer, a model or a page."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from derive.errors import InputError
from derive.terminal import printable

if TYPE_CHECKING:
    from derive.show.derivations import Derivation

RECURSION = "recursion"


class Format(StrEnum):
    text = "text"
    latex = "latex"


def show(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="LAYER|MODEL|PAGE",
            help=f"A layer or model of the library, a page, or '{RECURSION}' for the δ rule of any layer.",
        ),
    ],
    format: Annotated[Format, typer.Option(help="LaTeX can be pasted into the page.")] = Format.text,
    indices: Annotated[bool, typer.Option("--indices", help="Use index notation throughout.")] = False,
) -> None:
    """Print the derived gradients."""
    from derive.calculus.budget import TooMuchWork
    from derive.show.render import render

    try:
        derivation = _derivation(subject)
    except TooMuchWork as limit:
        raise InputError(f"{subject}: the gradients cannot be derived, as {limit}") from None
    for line in render(derivation, latex=format is Format.latex, matrices=not indices).split("\n"):
        print(printable(line))


def _derivation(subject: str) -> Derivation:
    from derive.layers import LAYERS, MODELS
    from derive.show import derivations
    from derive.verify.pages import load_layer

    if subject in LAYERS:
        return derivations.of_layer(LAYERS[subject])
    if subject in MODELS:
        return derivations.of_model(MODELS[subject].layer)
    if subject == RECURSION:
        return derivations.of_recursion()
    if not Path(subject).suffix:
        names = ", ".join([*LAYERS, *MODELS, RECURSION])
        raise InputError(f"{subject} is neither a page nor a name in the library, which has {names}")
    layer = load_layer(Path(subject))
    if not layer.wrt:
        raise InputError(f"{subject}: the output depends on no real input, so it has no gradient")
    return derivations.of_page(layer)
