"""The command line. Exit 0: nothing wrong. 1: findings. 2: bad usage or input. 3: our bug."""

from __future__ import annotations

import io
import sys
import traceback
from typing import Annotated

import typer

from derive.cli import generate, show, train, verify
from derive.errors import InputError
from derive.terminal import tell

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(verify.verify)
app.command()(show.show)
app.command()(generate.generate)
app.command()(train.train)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"derive {version('derive-check')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Check hand-derived gradients in documents, and compile the same equations into NumPy kernels."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="derive")
    except InputError as error:
        tell("error", str(error))
        sys.exit(2)
    except Exception:
        tell("internal error", f"this is a bug in derive\n{traceback.format_exc().rstrip()}")
        sys.exit(3)
