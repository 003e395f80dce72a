"""A derivation as lines for a terminal, or as displays of LaTeX."""

from __future__ import annotations

from derive.ir.latex import latex as latex_of
from derive.ir.names import plain_name
from derive.ir.nodes import Tensor
from derive.ir.statements import Condition
from derive.ir.text import UNICODE, TextPrinter, text
from derive.show.derivations import Derivation, Section
from derive.show.equations import Habits, written


def render(derivation: Derivation, *, latex: bool, matrices: bool = True) -> str:
    habits = Habits(latex, matrices, derivation.first_index, derivation.taken)
    lay_out = _as_latex if latex else _as_text
    return "\n\n".join(lay_out(section, habits) for section in derivation.sections)


def _chains(section: Section, habits: Habits) -> list[tuple[str, ...]]:
    """The sides of each equation. One that is asked for in two forms and has only one is written once."""
    return list(dict.fromkeys(tuple(written(equation, habits)) for equation in section.equations))


def _as_text(section: Section, habits: Habits) -> str:
    lines = [", ".join(map(_shape_text, section.inputs))] if section.inputs else []
    lines += [" = ".join(sides) for sides in _chains(section, habits)]
    lines += [f"given {_condition_text(condition)}" for condition in section.conditions]
    return "\n".join([section.title, *(f"  {line}" for line in lines)] if section.title else lines)


def _shape_text(tensor: Tensor) -> str:
    return f"{plain_name(tensor.name)}: {' × '.join(map(text, tensor.shape)) or 'scalar'}"


def _condition_text(condition: Condition) -> str:
    return TextPrinter(condition.fact.free, UNICODE).comparison(condition.fact)


def _as_latex(section: Section, habits: Habits) -> str:
    rows = [f"{left} &= {' = '.join(rest)}" for left, *rest in _chains(section, habits)]
    given = [*map(_shape_latex, section.inputs), *(condition.text for condition in section.conditions)]
    heading = [f"{section.title}:"] if section.title else []
    declarations = [", ".join(f"${item}$" for item in given)] if given else []
    display = "\n".join(["$$", r"\begin{aligned}", " \\\\\n".join(rows), r"\end{aligned}", "$$"])
    return "\n\n".join([*heading, *declarations, display])


def _shape_latex(tensor: Tensor) -> str:
    shape = r" \times ".join(map(latex_of, tensor.shape))
    return rf"{tensor.name} \in \mathbb{{R}}" + (f"^{{{shape}}}" if shape else "")
