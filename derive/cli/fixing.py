"""What `--fix` writes and `--diff` shows."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from derive.cli.selection import Job
from derive.documents.edit import edited
from derive.documents.model import Document, Place, Span
from derive.documents.read import read_text
from derive.terminal import printable
from derive.verify.check import check_document
from derive.verify.results import Fix, Result


@dataclass(frozen=True)
class Correction:
    path: Path
    old: str  # the file as it is stored
    new: str
    steps: int  # how many it corrects
    results: Sequence[Result]  # those of the new text

    def diff(self) -> str:
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (self.old, self.new))
        name = printable(str(self.path))
        lines = difflib.unified_diff(old, new, name, name)
        patch = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
        # Tabs, line ends and a byte-order mark stay, so that the patch applies.
        return re.sub(r"\r(?!\n)|[^\t\r\n\ufeff]+", lambda text: printable(text[0]), patch)


def correction(job: Job, document: Document, results: Sequence[Result]) -> Correction | None:
    """The file with its safe fixes, if reading that file afresh proves the corrected steps."""
    fixes = _applicable(document, results)
    if not fixes:
        return None
    old = job.path.read_bytes().decode()
    new = edited(old, [(fix.place, fix.replacement) for fix in fixes])
    new_results = check_document(read_text(new, job.path, job.root, job.config.macros), job.config.layout)
    if _proved(new_results) < _proved(results) + len(fixes):
        return None
    return Correction(job.path, old, new, len(fixes), new_results)


def _applicable(document: Document, results: Sequence[Result]) -> list[Fix]:
    """Safe fixes that do not overlap. A formula under `erratum` is quoted as published, so all its steps stay."""
    errata = [result.place for result in results if result.expected]
    editable = [
        span
        for span in document.spans
        if span.kind in ("inline", "display") and not any(_holds(span, place) for place in errata)
    ]
    fixes: list[Fix] = []
    for fix in (result.fix for result in results if result.fails and result.fix and result.fix.safe):
        if any(_holds(span, fix.place) for span in editable) and not any(_touch(fix.place, f.place) for f in fixes):
            fixes.append(fix)
    return fixes


def _holds(span: Span, place: Place) -> bool:
    return span.source is place.source and span.offsets[0] <= place.start and place.end <= span.offsets[-1]


def _touch(one: Place, other: Place) -> bool:
    return one.source is other.source and one.start <= other.end and other.start <= one.end


def _proved(results: Sequence[Result]) -> int:
    return sum(result.verdict == "proved" for result in results)
