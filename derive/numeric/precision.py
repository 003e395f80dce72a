"""The two kinds of number: float64, and arrays of `Decimal` at the precision of the current context.

In both, NaN stands for "undefined", so the same code evaluates either. `Decimal` does the arithmetic because it is
compiled and has a bounded exponent; mpmath supplies the functions that it lacks.
"""

from __future__ import annotations

import decimal
from collections.abc import Callable
from contextlib import AbstractContextManager
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
Mask = NDArray[np.bool_]

NAN = Decimal("NaN")
MAX_EXPONENT = 10**6
MAX_ANGLE = Decimal("1e100")  # reducing a larger argument of sin needs as many digits of π


def digits(count: int, upward: bool) -> AbstractContextManager[decimal.Context]:
    """Work to so many digits, rounding every result the one way.

    Rounding to nearest would turn 1 + tiny into 1 at every precision, and the loss would look like a stable value.
    Of two runs that round in opposite ways, one leaves a trace of it.
    """
    rounding = decimal.ROUND_CEILING if upward else decimal.ROUND_FLOOR
    return decimal.localcontext(decimal.Context(count, rounding, -MAX_EXPONENT, MAX_EXPONENT, traps=[]))


def is_precise(numbers: Numbers) -> bool:
    return numbers.dtype.hasobject


def convert(numbers: Any, precise: bool) -> Numbers:
    """The same numbers as decimals, exactly, or as floats."""
    array = np.asarray(numbers)
    return entrywise(Decimal)(array) if precise else array.astype(np.float64, copy=False)


def entrywise(function: Callable[..., Any], arguments: int = 1) -> Callable[..., Numbers]:
    mapped = np.frompyfunc(function, arguments, 1)
    return lambda *arrays: np.asarray(mapped(*arrays), dtype=object)


def finite(numbers: Numbers) -> Mask:
    return np.asarray(numbers * 0 == 0 if is_precise(numbers) else np.isfinite(numbers))


def undefined_where(mask: Any, numbers: Numbers) -> Numbers:
    return np.where(mask, np.array(NAN) if is_precise(numbers) else np.nan, numbers)


def noise(numbers: Numbers) -> Any:
    """The relative error that a few thousand roundings may leave in numbers of this kind."""
    return Decimal(10) ** (5 - decimal.getcontext().prec) if is_precise(numbers) else 1e-13


def inexact(value: Decimal) -> Decimal:
    """Move a result that was rounded to nearest one step in the direction of the context. Zero is exact."""
    if not value:
        return value
    return value.next_plus() if decimal.getcontext().rounding == decimal.ROUND_CEILING else value.next_minus()


def from_mpmath(name: str) -> Callable[[Decimal], Decimal]:
    """A function of mpmath, on decimals. It is undefined where it is not real."""

    def function(argument: Decimal) -> Decimal:
        if not abs(argument) < MAX_ANGLE:
            return NAN
        return +_mpmath_value(name, argument, decimal.getcontext().prec + max(argument.adjusted(), 0) + 5)

    return function


@lru_cache(maxsize=4096)
def _mpmath_value(name: str, argument: Decimal, count: int) -> Decimal:
    import mpmath  # most runs never leave float64

    with mpmath.workdps(count):
        result = getattr(mpmath, name)(mpmath.mpf(str(argument)))
        return Decimal(mpmath.nstr(result, count)) if isinstance(result, mpmath.mpf) else NAN
