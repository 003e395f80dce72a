"""`derive show`: print the gradients that are derived from a layer, a model or a page."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from derive.errors import InputError
from derive.terminal import printable

if TYPE_CHECKING:
    from derive.show.derivations import Derivation

RECURSION = "recursion"


@click.command()
@click.argument(
    "subject",
    metavar="LAYER|MODEL|PAGE",
    help=f"A layer or model of the library, a page, or '{RECURSION}' for the δ rule of any layer.",
)
@click.option(
    "--format",
    type=click.Choice(("text", "latex")),
    default="text",
    show_default=True,
    help="LaTeX can be pasted into the page.",
)
@click.option("--indices", is_flag=True, help="Use index notation throughout.")
def show(subject: str, format: str, indices: bool) -> None:
    """Print the derived gradients."""
    from derive.calculus.budget import TooMuchWork
    from derive.show.render import render

    try:
        derivation = _derivation(subject)
    except TooMuchWork as limit:
        raise InputError(f"{subject}: the gradients cannot be derived, as {limit}") from None
    for line in render(derivation, latex=format == "latex", matrices=not indices).split("\n"):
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
