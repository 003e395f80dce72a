"""The layers that are timed, each named after its page in tests/pages/layers, with inputs of a realistic size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Pass = Callable[[], tuple[Array, Arrays]]  # forward and backward: the output, and the gradients by name


@dataclass(frozen=True)
class Case:
    title: str
    shapes: dict[str, tuple[int, ...]]  # of the real inputs, whose gradients every contender computes
    output_shape: tuple[int, ...]
    others: Arrays

    def draw(self) -> tuple[Arrays, Array]:
        """The inputs and the upstream gradient: the same in every process."""
        generator = np.random.default_rng(0)
        inputs = {name: generator.standard_normal(shape, np.float32) for name, shape in self.shapes.items()}
        return inputs | self.others, generator.standard_normal(self.output_shape, np.float32)


CASES = {
    "layer_norm": Case(
        "layer norm, 8×256×768",
        {"x": (8, 256, 768), "w": (768,), "beta": (768,)},
        (8, 256, 768),
        {"epsilon": np.array(1e-5, np.float32)},
    ),
    "softmax_cross_entropy": Case(
        "softmax with cross-entropy, 512×8192",
        {"z": (512, 8192)},
        (),
        {"y": np.random.default_rng(1).integers(8192, size=512)},
    ),
    "attention": Case(
        "attention, 1024 tokens, width 64",
        {"Q": (1024, 64), "K": (1024, 64), "V": (1024, 64)},
        (1024, 64),
        {},
    ),
    "conv2d_stride2": Case(
        "convolution, stride 2, 32×32×33×33 by 64×32×3×3",
        {"X": (32, 32, 33, 33), "F": (64, 32, 3, 3), "b": (64,)},
        (32, 64, 16, 16),
        {},
    ),
}
