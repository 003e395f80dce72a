"""`derive verify`: check the mathematics in files and folders."""

from __future__ import annotations

import atexit
import gc
import os
from dataclasses import replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from derive.errors import InputError, require_extra
from derive.files import write_atomically
from derive.terminal import tell

if TYPE_CHECKING:
    from derive.cli.batch import Outcome

OBJECTS_BETWEEN_COLLECTIONS = 500_000


class Format(StrEnum):
    """Each is a module of `derive.report`, with a `render` function."""

    TEXT = "text"
    JSON = "json"
    GITHUB = "github"
    HTML = "html"


def verify(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files and folders. Default: `include`, or else this folder."),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to report.")] = Format.TEXT,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on unchecked steps, and on finding none.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List every step and how it was read.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Apply each correction that is proved and has no rival.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Print what --fix would change, and write nothing.")] = False,
    force_exclude: Annotated[
        bool, typer.Option("--force-exclude", help="Apply `exclude` to the paths given here too.")
    ] = False,
) -> None:
    """Check the derivations in documents."""
    _tune_process()
    from derive.cli.batch import check_files
    from derive.cli.selection import select
    from derive.report.summary import Report

    if format is Format.HTML:
        require_extra("latex2mathml", "html", "--format html")
    if diff and format is not Format.TEXT:
        raise InputError(f"--diff prints a patch, so it cannot go with --format {format}")

    outcomes = check_files(select(paths or [], force_exclude), correct=fix or diff)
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
        typer.echo("".join(outcome.correction.diff() for outcome in outcomes if outcome.correction), nl=False)
        tell("note", report.summary())
    else:
        rendered = import_module(f"derive.report.{format}").render(report)
        typer.echo(rendered, color=False if os.environ.get("NO_COLOR") else None)
    for outcome in failures:
        tell("error", f"{outcome.error}\n{outcome.trace}".rstrip())
    raise typer.Exit(3 if any(outcome.trace for outcome in failures) else 2 if failures else int(report.fails))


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
