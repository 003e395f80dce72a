"""Where a document leaves something open, reading it makes a choice. A `Reading` is one set of such choices."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from derive.latex.syntax import Node
from derive.meaning.names import Key, Step
from derive.meaning.problems import Doubt
from derive.meaning.scope import Definition

if TYPE_CHECKING:
    from derive.meaning.context import Frame, Value


@dataclass(frozen=True)
class Layout:
    """How derivatives by arrays are laid out. It is settled once a document."""

    gradients: Literal["same shape", "rows", "transposed"] = "same shape"  # "rows" transposes vectors alone
    jacobians: Literal["numerator", "denominator"] = "numerator"


LAYOUTS = (Layout(), Layout(jacobians="denominator"), Layout("rows"), Layout("transposed"))


@dataclass(frozen=True)
class Option:
    """A choice other than the default. One with an `excuse` supposes something that the document does not say."""

    key: Hashable
    number: int
    excuse: Doubt | None = None


@dataclass(frozen=True)
class Substitute:
    """Another formula to put in the place of a definition: that of a library layer."""

    definition: Definition
    key: Key  # the name, at the step that the formula is written for
    value: Callable[[Frame], Value]


@dataclass(frozen=True)
class Reading:
    layout: Layout = LAYOUTS[0]
    steps: tuple[tuple[str, Step], ...] = ()  # values given to letters that count layers or time
    options: tuple[Option, ...] = ()
    substitute: Substitute | None = None
    amended: tuple[Definition, Node] | None = None  # another right side to try for a definition

    @property
    def excuse(self) -> Doubt | None:
        return next((option.excuse for option in self.options if option.excuse), None)

    def choice(self, key: Hashable) -> int | None:
        return next((option.number for option in self.options if option.key == key), None)

    def but(self, option: Option) -> Reading:
        return replace(self, options=(*self.options, option))
