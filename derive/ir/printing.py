"""What every printer of index notation shares: signs, quotients, brackets and the letters of indices."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

from derive.ir.build import ONE, factors_of, lift, mul, neg, power, terms_of
from derive.ir.nodes import Add, Const, Expr, Index, Mul, Pow, Reduce, Sum

HALF = lift(Fraction(1, 2))


class Binding(IntEnum):
    """How tightly a printed expression holds together."""

    SUM = 0  # a + b, −a
    OPEN = 1  # Σ a, which takes in any factor that follows it
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Printed(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


def is_negative(expression: Expr) -> bool:
    first = factors_of(expression)[0]
    return isinstance(first, Const) and first.value < 0


def as_decimal(value: Fraction) -> str | None:
    """A number that was surely typed as a decimal, such as 0.044715, spelled that way again."""
    if value.denominator < 10 or 10**12 % value.denominator or (value.numerator == 1 and value.denominator % 10):
        return None
    whole, part = divmod(int(value * 10**12), 10**12)
    return f"{whole}.{part:012d}".rstrip("0")


def split_quotient(expression: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below the line."""
    above: list[Expr] = []
    below: list[Expr] = []
    for factor in factors_of(expression):
        if isinstance(factor, Const) and not as_decimal(factor.value):
            above.append(lift(factor.value.numerator))
            below.append(lift(factor.value.denominator))
        elif isinstance(factor, Pow) and isinstance(factor.exponent, Const) and is_negative(factor.exponent):
            below.extend(factors_of(power(factor.base, neg(factor.exponent))))
        else:
            above.append(factor)
    return [factor for factor in above if factor is not ONE], [factor for factor in below if factor is not ONE]


class Printer(ABC):
    """Lays out the arithmetic. A subclass spells everything else."""

    def __init__(self, free: Iterable[Index]) -> None:
        self.letters: dict[Index, str] = {}
        self._name(free)

    @abstractmethod
    def letter(self, name: str, clashes: int) -> str:
        """The spelling of an index whose earlier spellings, `clashes` of them, are in use."""

    @abstractmethod
    def bracket(self, text: str) -> str: ...

    @abstractmethod
    def product(self, factors: Sequence[str]) -> str: ...

    @abstractmethod
    def quotient(self, above: Sequence[Expr], below: Sequence[Expr]) -> Printed: ...

    @abstractmethod
    def power(self, base: Expr, exponent: Expr) -> Printed: ...

    @abstractmethod
    def primary(self, node: Expr) -> Printed:
        """A node that is not a number, an index, a sum of terms, a product or a power."""

    def show(self, node: Expr, least: Binding = Binding.SUM) -> str:
        """The node, in brackets if it binds less tightly than `least`."""
        printed = self.printed(node)
        return self.bracket(printed.text) if printed.binding < least else printed.text

    def printed(self, node: Expr) -> Printed:
        if isinstance(node, Index):
            return Printed(self.letters[node])
        if isinstance(node, Add) or is_negative(node):
            return self._terms(terms_of(node))
        if not isinstance(node, Const | Mul | Pow):
            return self.primary(node)
        above, below = split_quotient(node)
        if below or isinstance(node, Mul):
            return self._scaled(above, below)
        if isinstance(node, Const):
            return Printed(as_decimal(node.value) or str(node.value))
        return self.power(node.base, node.exponent)

    def factors(self, factors: Sequence[Expr]) -> Printed:
        if len(factors) < 2:
            return self.printed(mul(*factors))
        return Printed(self.product([self.show(factor, Binding.PRODUCT) for factor in factors]), Binding.PRODUCT)

    @contextmanager
    def binding(self, indices: Iterable[Index]) -> Iterator[None]:
        """Inside, these indices have letters that no enclosing index has."""
        outer = dict(self.letters)
        self._name(indices)
        yield
        self.letters = outer

    def _name(self, indices: Iterable[Index]) -> None:
        for index in indices:
            clashes = 0
            while self.letter(index.name, clashes) in self.letters.values():
                clashes += 1
            self.letters[index] = self.letter(index.name, clashes)

    def _terms(self, terms: Sequence[Expr]) -> Printed:
        """It leads with a positive term where there is one: 1 − y², not −y² + 1."""
        first = next((position for position, term in enumerate(terms) if not is_negative(term)), 0)
        text = ""
        for term in (terms[first], *terms[:first], *terms[first + 1 :]):
            if is_negative(term):
                text += (" - " if text else "-") + self.show(neg(term), Binding.OPEN)
            else:
                text += (" + " if text else "") + self.show(term, Binding.OPEN)
        return Printed(text, Binding.SUM)

    def _scaled(self, above: list[Expr], below: list[Expr]) -> Printed:
        """One Σ among the factors goes last, where it needs no brackets."""
        sums = [position for position, factor in enumerate(above) if isinstance(factor, Sum | Reduce)]
        last = above.pop(sums[-1]) if sums else None
        head = self.quotient(above, below) if below else self.factors(above)
        if last is None:
            return head
        text = self.bracket(head.text) if head.binding < Binding.PRODUCT else head.text
        return Printed(self.product([text, self.show(last, Binding.OPEN)]), Binding.OPEN)
