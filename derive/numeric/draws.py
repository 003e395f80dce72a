"""Random entries for an input, inside its domain."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from derive.ir.nodes import Tensor
from derive.numeric.evaluate import Point
from derive.numeric.grids import require_room
from derive.numeric.precision import Numbers
from derive.numeric.survey import is_discrete

Range = tuple[float, float]

MAGNITUDES = (0.15, 1.75)
INTEGER_SPREAD = 7  # how many values an integer input takes on a side where it has no bound


@dataclass(frozen=True)
class Style:
    """How real entries are spread."""

    scale: float = 1.0
    sign: int = 0  # of every entry; 0 for both
    uneven: bool = False  # each input has a scale of its own
    edges: tuple[float, ...] = ()  # if given, the entries of an input fall in turn between neighbouring edges


def draw(tensor: Tensor, frame: Point, style: Style, turn: int, random: np.random.Generator) -> Numbers:
    """`frame` holds the sizes. Successive turns take a scalar through each gap between edges, or each choice."""
    shape = frame.shape(tensor)
    require_room(math.prod(shape), False)
    if is_discrete(tensor):
        return np.asarray(random.choice(options(tensor, frame, style.scale), shape))
    if style.edges:
        gaps = (turn + np.arange(math.prod(shape)).reshape(shape)) % (len(style.edges) - 1)
        values = random.uniform(np.take(style.edges, gaps), np.take(style.edges, gaps + 1))
    else:
        scale = style.scale * (4 ** random.uniform(-1.5, 1.5) if style.uneven else 1)
        values = scale * random.uniform(*MAGNITUDES, shape) * (style.sign or np.sign(random.random(shape) - 0.5))
    values = np.asarray(values)
    if tensor.domain.definite:
        product = values @ values.swapaxes(-1, -2) / shape[-1]
        return np.asarray((product + product.swapaxes(-1, -2)) / 2 + np.eye(shape[-1]) * np.mean(values**2) / 2)
    return confined(values, bounds(tensor, frame), random)


def confined(values: Numbers, limits: Range, random: np.random.Generator) -> Numbers:
    """The values, with those outside the open interval moved into it."""
    low, high = limits
    if math.isfinite(low) and math.isfinite(high):
        others = low + (high - low) * random.uniform(0.05, 0.95, values.shape)
    else:
        others = low + abs(values) if math.isfinite(low) else high - abs(values)
    return np.where((low < values) & (values < high), values, others)


def rounded(values: Numbers, steps: int) -> Numbers:
    """Zeros would hide terms, so the smallest entries become one step. Entries that are all tiny get a finer step."""
    step = min(1, 2 ** np.ceil(np.log2(4 * abs(values).max() or 1))) / steps
    return np.asarray(np.sign(values) * np.maximum(np.rint(abs(values) / step), 1) * step)


def bounds(tensor: Tensor, frame: Point) -> Range:
    low, high = tensor.domain.low, tensor.domain.high
    return float(frame.evaluate(low)) if low else -math.inf, float(frame.evaluate(high)) if high else math.inf


def options(tensor: Tensor, frame: Point, scale: float = 1.0) -> Numbers:
    """The values that a discrete input is drawn from. If its domain is empty, one value outside it."""
    if tensor.domain.choices:
        return np.array([float(choice) for choice in tensor.domain.choices])
    low, high = bounds(tensor, frame)
    spread = math.ceil(INTEGER_SPREAD * max(scale, 1))
    if math.isinf(low):
        low = min(-spread, high - spread)
    if math.isinf(high):
        high = max(spread, low + spread)
    first, last = (
        (math.floor(low) + 1, math.ceil(high) - 1) if tensor.domain.strict else (math.ceil(low), math.floor(high))
    )
    require_room(last - first, False)
    return np.arange(first, max(first, last) + 1, dtype=np.float64)


def in_domain(tensor: Tensor, values: Numbers, frame: Point) -> bool:
    domain = tensor.domain
    if domain.choices:
        return bool(np.isin(values, options(tensor, frame)).all())
    if not np.isfinite(values).all() or (
        domain.definite and np.linalg.eigvalsh(values).min() <= 1e-9 * abs(values).max()
    ):
        return False
    low, high = bounds(tensor, frame)
    return bool(((low < values) & (values < high) if domain.strict else (low <= values) & (values <= high)).all())
