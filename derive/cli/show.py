"""`derive show`: print the gradients that are derived from a layer, a model or a page."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from derive.errors import InputError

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
    from derive.layers import LAYERS, MODELS
    from derive.show import derivations
    from derive.show.render import render

    if subject in LAYERS:
        derivation = derivations.of_layer(LAYERS[subject])
    elif subject in MODELS:
        derivation = derivations.of_model(MODELS[subject].layer)
    elif subject == RECURSION:
        derivation = derivations.of_recursion()
    elif Path(subject).suffix or Path(subject).exists():
        from derive.verify.pages import load_layer

        derivation = derivations.of_page(load_layer(Path(subject)))
    else:
        names = ", ".join([*LAYERS, *MODELS, RECURSION])
        raise InputError(f"{subject} is neither a page nor a name in the library, which has {names}")
    print(render(derivation, latex=format is Format.latex, matrices=not indices))
