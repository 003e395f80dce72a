"""Matrix notation as index notation: products, transposes, broadcasting and powers of `Value`s."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from derive.ir.build import ONE, ZERO, add, guard, lift, mul, power, total
from derive.ir.nodes import Array, Const, Expr, Index, Inverse, Ref, Tensor
from derive.ir.text import text
from derive.ir.walk import substitute
from derive.meaning.context import Frame, Value
from derive.meaning.problems import Clash, Unclear

MAX_MATRIX_POWER = 8
_AXIS_LETTERS = "ijklmnpq"
SMALL_CONSTANTS = {r"\epsilon", r"\eta", r"\lambda", r"\alpha", r"\tau", r"\Delta"}

Axes = tuple[Index | None, ...]


def shape_text(cx: Frame, value: Value) -> str:
    sizes = [text(cx.run.sizes.resolved(axis.extent)) if axis else "1" for axis in value.axes]
    return f"({', '.join(sizes)})" if sizes else "scalar"


def clash(cx: Frame, what: str, left: Value, right: Value) -> Clash:
    shapes = shape_text(cx, left), shape_text(cx, right)
    return Clash(what.format(*shapes), *shapes)


def whole(cx: Frame, tensor: Tensor, hidden: Sequence[Expr] = ()) -> Value:
    extents = [cx.run.sizes.resolved(extent) for extent in tensor.shape[len(hidden) :]]
    axes = [None if extent is ONE else cx.index(_AXIS_LETTERS[n % 8], extent) for n, extent in enumerate(extents)]
    return Value(Ref(tensor, (*hidden, *[axis or ZERO for axis in axes])), tuple(axes))


def renamed(cx: Frame, value: Value) -> Value:
    """The same array over new indices, so that it can meet itself in a product."""
    axes = tuple(axis and cx.index(axis.name, axis.extent) for axis in value.axes)
    return replace(value, body=entry(value, axes), axes=axes)


def entry(value: Value, at: Sequence[Expr | None]) -> Expr:
    return substitute(value.body, {axis: item for axis, item in zip(value.axes, at, strict=False) if axis and item})


def as_array(value: Value) -> Array:
    return Array(value.indices, value.body)


def is_column(value: Value) -> bool:
    return len(value.axes) == 1


def is_row(value: Value) -> bool:
    return len(value.axes) == 2 and value.axes[0] is None


def is_matrix(value: Value) -> bool:
    return len(value.axes) == len(value.indices) == 2


def _sides(value: Value) -> tuple[Index | None, Index | None]:
    if len(value.axes) > 2:
        raise Unclear("an array of more than two axes stands where a matrix is needed")
    rows, columns, *_ = (*value.axes, None, None)
    return rows, columns


def transposed(value: Value) -> Value:
    rows, columns = _sides(value)
    return Value(value.body, (columns, rows))


def _fit(cx: Frame, left: Axes, right: Axes) -> bool:
    """Whether the axes are alike, one by one."""
    return len(left) == len(right) and all(
        cx.run.sizes.can_unify(a.extent, b.extent) if a and b else a is b for a, b in zip(left, right, strict=True)
    )


def aligned(cx: Frame, value: Value, axes: Axes) -> Expr | None:
    """The entry of the value at the given axes, if its own are like them."""
    if not _fit(cx, value.axes, axes):
        return None
    if not all(cx.run.sizes.unify(a.extent, b.extent) for a, b in zip(value.axes, axes, strict=True) if a and b):
        return None
    return entry(value, axes)


def same_shape(cx: Frame, left: Value, right: Value) -> bool:
    return _fit(cx, left.axes, right.axes)


def guess_axes(cx: Frame, value: Value, like: Axes) -> None:
    """Learn that an undeclared input has more axes than it seemed to."""
    pattern = tuple(axis is not None for axis in like)
    if value.guess is not None and sum(pattern) > len(value.indices):
        _learn_axes(cx, value, pattern)
        raise Unclear("the shapes of its names cannot be worked out")


def _learn_axes(cx: Frame, value: Value, pattern: tuple[bool, ...]) -> None:
    cx.run.guesses.learn("axes", value.guess, (True,) * value.picked + pattern)


def _may_be_array(value: Value) -> bool:
    return value.guess is not None and not value.picked and value.guess.name.symbol.name not in SMALL_CONSTANTS


# ── Entry by entry ──


def entrywise(cx: Frame, combine: Callable[..., Expr], values: Sequence[Value], site: Hashable, verb: str) -> Value:
    """Combine arrays entry by entry. A number, a row or a column is repeated to fit."""
    widest = max(values, key=lambda value: (len(value.indices), len(value.axes)))
    return Value(combine(*(_repeated(cx, value, widest, site, verb) for value in values)), widest.axes)


def _repeated(cx: Frame, value: Value, target: Value, site: Hashable, verb: str) -> Expr:
    if value is target:
        return value.body
    if not value.axes:
        if target.axes and _may_be_array(value) and verb != "divide":
            guess_axes(cx, value, target.axes if len(target.indices) == 1 or verb != "add" else (target.axes[0],))
        return value.body
    if (body := aligned(cx, value, target.axes)) is not None:
        return body
    if len(value.indices) < len(target.indices):
        return _broadcast(cx, value, target, site, verb)
    guess_axes(cx, target, value.axes)
    if is_column(value) and value.guess is not None and is_row(target):
        _learn_axes(cx, value, (False, True))
    raise clash(cx, f"cannot {verb} shapes {{}} and {{}}", target, value)


def _broadcast(cx: Frame, value: Value, target: Value, site: Hashable, verb: str) -> Expr:
    """A vector has no orientation of its own here: it runs along whichever end of the array it fits."""
    if verb != "add" and value.guess is not None and not value.picked and value.guess.name.symbol.font != "bold":
        guess_axes(cx, value, target.axes)
    count = len(value.axes)
    ends = [target.axes[-count:], target.axes[:count]] if count < len(target.axes) else [target.axes]
    ends = [tuple(axis if own else None for own, axis in zip(value.axes, end, strict=True)) for end in ends]
    fitting = [end for end in ends if _fit(cx, value.axes, end)]
    exact = [e for e in fitting if all(cx.run.sizes.equal(a.extent, b.extent) for a, b in _pairs(value.axes, e))]
    fitting = exact or fitting
    if not fitting:
        raise clash(cx, f"cannot {verb} shapes {{}} and {{}}", target, value)
    if len(fitting) > 1:
        notes = "a vector is repeated in every row", "a vector is repeated in every column"
        fitting = [fitting[cx.run.choose(("broadcast", site), *notes)]]
    if is_column(value) and fitting[0][0] is target.axes[-1]:
        cx.run.marks.add("vector as row")
    body = aligned(cx, value, fitting[0])
    if body is None:
        raise clash(cx, f"cannot {verb} shapes {{}} and {{}}", target, value)
    return body


def _pairs(left: Axes, right: Axes) -> list[tuple[Index, Index]]:
    return [(a, b) for a, b in zip(left, right, strict=True) if a and b]


def mapped(value: Value, function: Callable[[Expr], Expr]) -> Value:
    return Value(function(value.body), value.axes)


def hadamard(cx: Frame, left: Value, right: Value, site: Hashable) -> Value:
    return entrywise(cx, mul, (left, right), site, "multiply, entry by entry,")


def summed(value: Value) -> Expr:
    return total(value.indices, value.body)


def inner(cx: Frame, left: Value, right: Value) -> Value:
    guess_axes(cx, left, right.axes)
    guess_axes(cx, right, left.axes)
    body = aligned(cx, Value(right.body, right.indices), left.indices)
    if body is None:
        raise clash(cx, "shapes {} and {} have no inner product", left, right)
    return Value(total(left.indices, mul(left.body, body)))


# ── Matrices ──


def can_multiply(cx: Frame, left: Value, right: Value) -> bool:
    return max(len(left.axes), len(right.axes)) <= 2 and _fit(cx, _sides(left)[1:], _sides(right)[:1])


def matrix_product(cx: Frame, left: Value, right: Value) -> Value:
    if not left.axes or not right.axes:
        return _scaled(cx, left, right)
    (rows, inner_left), (inner_right, columns) = _sides(left), _sides(right)
    if inner_left is None and inner_right is None:
        return Value(mul(left.body, right.body), (rows, columns))
    body = aligned(cx, Value(right.body, (inner_right,)), (inner_left,))
    if body is None or inner_left is None:
        if is_column(left) and is_matrix(right):
            guess_axes(cx, left, right.axes)
        raise clash(cx, "cannot multiply shapes {} and {}", left, right)
    return Value(total([inner_left], mul(left.body, body)), (rows, columns))


def _scaled(cx: Frame, left: Value, right: Value) -> Value:
    """A number times an array. Numbers are written on the left, so an undeclared name right of a matrix is a vector."""
    if len(left.axes) == 2 and (_may_be_array(right) or right.picked == 1):
        guess_axes(cx, right, left.axes[1:])
    if is_matrix(right) and _may_be_array(left) and left.guess is not None:
        symbol = left.guess.name.symbol
        if symbol.name in ("x", "h", "z"):
            guess_axes(cx, left, (None, right.axes[0]))
    return Value(mul(left.body, right.body), left.axes or right.axes)


def square_matrix(cx: Frame, value: Value, what: str) -> Array:
    if not value.axes and value.guess is not None:
        _learn_axes(cx, value, (True, True))
    if not is_matrix(value) or not cx.run.sizes.unify(value.indices[0].extent, value.indices[1].extent):
        shape = shape_text(cx, value)
        raise Clash(f"{what} needs a square matrix, not shape {shape}", shape, "square")
    return as_array(value)


def inverse(cx: Frame, value: Value) -> Value:
    matrix = square_matrix(cx, value, "an inverse")
    rows, columns = (cx.index(index.name, index.extent) for index in value.indices)
    return Value(Inverse(matrix, rows, columns), (rows, columns))


def identity(cx: Frame, extent: Expr) -> Value:
    rows, columns = cx.index("i", extent), cx.index("j", extent)
    return Value(guard("==", rows, columns), (rows, columns))


def raised(cx: Frame, base: Value, exponent: Value, site: Hashable) -> Value:
    """A power is taken entry by entry, unless the base is a square matrix."""
    if not is_matrix(base) or exponent.axes or not cx.run.sizes.can_unify(*(i.extent for i in base.indices)):
        return entrywise(cx, power, (base, exponent), site, "divide")
    times = exponent.body.value if isinstance(exponent.body, Const) else None
    is_square = times == -1 or cx.run.sizes.equal(*(index.extent for index in base.indices))
    notes = "a power of a matrix is a repeated product", "a power of a matrix is taken entry by entry"
    if not cx.run.prefers(("power", site), *notes, is_square):
        return mapped(base, lambda body: power(body, exponent.body))
    if times is None or times.denominator != 1 or abs(times) > MAX_MATRIX_POWER:
        raise Unclear(f"a matrix can only be raised to a whole number up to {MAX_MATRIX_POWER}")
    factor = inverse(cx, base) if times < 0 else base
    result = factor if times else identity(cx, base.indices[0].extent)
    for _ in range(abs(int(times)) - 1):
        result = matrix_product(cx, result, renamed(cx, factor))
    return result


def offset(indices: Sequence[Index]) -> Expr:
    """Where an entry stands when the array is laid out row by row."""
    return add(*(mul(index, *(later.extent for later in indices[n + 1 :])) for n, index in enumerate(indices)))


def flattened(cx: Frame, value: Value, merged: Sequence[Index]) -> Value:
    """The array with the given axes made into one, which comes last."""
    flat = cx.index("n", mul(*(index.extent for index in merged)))
    kept = [index for index in value.indices if index not in merged]
    return Value(total(merged, mul(guard("==", flat, offset(merged)), value.body)), (*kept, flat))


def cell(cx: Frame, value: Value, shape: tuple[int, int], at: tuple[int, int]) -> Value:
    axes = Value(ZERO, tuple(cx.index("i", lift(size)) if size > 1 else None for size in shape)).axes
    guess_axes(cx, value, axes)
    body = aligned(cx, value, axes)
    if body is None:
        raise Unclear(f"a matrix of names is set equal to an array of shape {shape_text(cx, value)}")
    return Value(entry(Value(body, axes), [lift(place) for place in at]))


def grid(cx: Frame, rows: Sequence[Sequence[Value]]) -> Value:
    """An explicit matrix of numbers."""
    if any(cell.axes for row in rows for cell in row):
        raise Unclear("matrices made of blocks are not read")
    if len({len(row) for row in rows}) != 1:
        raise Unclear("the rows of the matrix differ in length")
    down = cx.index("i", lift(len(rows))) if len(rows) > 1 else None
    across = cx.index("j", lift(len(rows[0]))) if len(rows[0]) > 1 else None
    cells = (
        mul(guard("==", down or ZERO, r), guard("==", across or ZERO, c), cell.body)
        for r, row in enumerate(rows)
        for c, cell in enumerate(row)
    )
    return Value(add(*cells), (down, across))
