"""The report for reading: one page with the mathematics typeset, which loads nothing and runs no script."""

from __future__ import annotations

from collections import defaultdict

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from derive.report.mathml import mathml
from derive.report.summary import Report, advice, described, evidence, headline, status
from derive.terminal import printable
from derive.verify.results import Result


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("derive.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters.update(
        advice=advice, described=described, evidence=evidence, headline=headline, mathml=mathml, status=status
    )
    files: defaultdict[str, list[tuple[int, Result]]] = defaultdict(list)
    for number, result in enumerate(report.results, start=1):
        files[str(result.place.source.path)].append((number, result))
    return environment.get_template("report.html.jinja").render(report=report, files=files)
