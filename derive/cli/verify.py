"""`derive verify`: check the mathematics in files and folders."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from derive.errors import InputError, require_extra
from derive.files import write_atomically
from derive.terminal import tell

if TYPE_CHECKING:
    from derive.cli.batch import Outcome

FORMATS = ("text", "json", "github", "html")  # each is a module of `derive.report`, with a `render` function
OBJECTS_BETWEEN_COLLECTIONS = 500_000


@click.command()
@click.argument(
    "paths",
    nargs=-1,
    type=click.Path(path_type=Path),
    metavar="[PATH]...",
    help="Files and folders. Default: `include`, or else this folder.",
)
@click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True, help="How to report.")
@click.option("--strict", is_flag=True, help="Fail on unchecked steps, and on finding none.")
@click.option("--verbose", "-v", is_flag=True, help="List every step and how it was read.")
@click.option("--fix", is_flag=True, help="Apply each correction that is proved and has no rival.")
@click.option("--diff", is_flag=True, help="Print what --fix would change, and write nothing.")
@click.option("--force-exclude", is_flag=True, help="Apply `exclude` to the paths given here too.")
def verify(
    paths: Sequence[Path], format: str, strict: bool, verbose: bool, fix: bool, diff: bool, force_exclude: bool
) -> None:
    """Check the derivations in documents."""
    _tune_process()
    from derive.cli.batch import check_files
    from derive.cli.selection import select
    from derive.report.summary import Report

    if format == "html":
        require_extra("latex2mathml", "html", "--format html")
    if diff and format != "text":
        raise InputError(f"--diff prints a patch, so it cannot go with --format {format}")

    outcomes = check_files(select(paths, force_exclude), correct=fix or diff)
    if fix and not diff:
        outcomes = [_corrected(outcome) for outcome in outcomes]
    failures = [outcome for outcome in outcomes if outcome.error]
    report = Report(
        results=[result for outcome in outcomes for result in outcome.results],
        files=len(outcomes) - len(failures),
        errors=[outcome.error for outcome in failures],
        strict=strict,
        verbose=verbose,
    )

    if diff:
        click.echo("".join(outcome.correction.diff() for outcome in outcomes if outcome.correction), nl=False)
        tell("note", report.summary())
    else:
        rendered = import_module(f"derive.report.{format}").render(report)
        click.echo(rendered, color=False if os.environ.get("NO_COLOR") else None)
    for outcome in failures:
        tell("error", f"{outcome.error}\n{outcome.trace}".rstrip())
    sys.exit(3 if any(outcome.trace for outcome in failures) else 2 if failures else int(report.fails))


def _tune_process() -> None:
    """Checking makes many small objects that live long, and small arrays. This comes before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares the last collection, of everything


def _corrected(outcome: Outcome) -> Outcome:
    """Write the correction, if there is one. What is reported is then the corrected file."""
    correction = outcome.correction
    if correction is None:
        return outcome
    if not os.access(correction.path, os.W_OK):
        return replace(outcome, error=f"{correction.path}: cannot correct it: the file is read-only")
    try:
        write_atomically(correction.path.resolve(), correction.new)
    except InputError as error:
        return replace(outcome, error=str(error))
    tell("fixed", f"{correction.path}: {correction.steps} of its steps")
    return replace(outcome, results=correction.results)
