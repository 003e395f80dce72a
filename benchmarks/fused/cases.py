"""The sizes at which each page of tests/pages/layers and tests/pages/modern is timed, and how its inputs are drawn."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from benchmarks.kernels.cases import Array

Kind = Literal["loops", "products", "scans"]  # what takes most of the time


@dataclass(frozen=True)
class Case:
    kind: Kind
    sizes: Mapping[str, tuple[int, int]]  # small and large
    adjusted: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)  # from standard normal entries


def shrunk(*names: str, axis: int = -1) -> dict[str, Callable[[Array], Array]]:
    """So that a sum along the axis stays near 1."""
    return dict.fromkeys(names, lambda array: array / array.shape[axis] ** 0.5)


def fraction(array: Array) -> Array:
    return 1 / (1 + np.exp(-array))


def definite(array: Array) -> Array:
    return array @ array.T / len(array) + np.eye(len(array), dtype=array.dtype)


GATES = shrunk(*(f"{name}_{gate}" for name in "WU" for gate in "ifgo"))
ROWS = {"N": (16, 2560), "D": (64, 896)}
ENTRIES = (1024, 2_400_000)
TOKENS = {"B": (2, 6), "T": (8, 320), "C": (64, 1024)}
CLASSES = {"N": (16, 448), "C": (64, 10000)}
KEYS = {"N": (16, 1152), "M": (16, 1152), "d": (16, 64)}

CASES = {
    "batch_norm": Case("loops", {"m": ROWS["N"], "D": ROWS["D"]}),
    "bce_with_logits": Case("loops", {"N": ROWS["N"], "K": ROWS["D"]}, {"y": fraction}),
    "depthwise_dilated_conv": Case("loops", {"B": (2, 8), "C": (8, 320), "T": (32, 900), "K": (3, 4)}),
    "dpo": Case("loops", {"B": (2, 4), "T": (8, 64), "V": CLASSES["C"]}),
    "embedding": Case("loops", {**TOKENS, "V": (64, 5000)}),
    "gelu_erf": Case("loops", {"d": ENTRIES}),
    "gelu_tanh": Case("loops", TOKENS),
    "huber": Case("loops", {"n": ENTRIES}),
    "label_smoothing": Case("loops", CLASSES, {"Y": lambda array: fraction(array) / array.shape[1]}),
    "layer_norm": Case("loops", TOKENS),
    "log_softmax": Case("loops", CLASSES),
    "max_pool": Case("loops", {"N": (2, 16), "C": (8, 128), "T": (33, 1201)}),
    "relu": Case("loops", ROWS),
    "rms_norm": Case("loops", ROWS),
    "rope": Case("loops", {"T": (16, 9000), "d": (64, 128)}),
    "sigmoid": Case("loops", ROWS),
    "softmax": Case("loops", {"K": ENTRIES}),
    "softmax_cross_entropy": Case("loops", CLASSES),
    "softplus": Case("loops", {"n": ENTRIES}),
    "delta_rule": Case("scans", {"T": (16, 600), "d": (8, 64), "m": (8, 64)}, {**shrunk("k"), "beta": fraction}),
    "gae": Case("scans", {"T": (16, 5000)}),
    "lstm_bptt": Case("scans", {"T": (16, 600), "d": (16, 128), "n": (16, 128)}, GATES),
    "rnn_bptt": Case("scans", {"T": (16, 600), **dict.fromkeys("dnm", (16, 128))}, shrunk("W", "U", "V")),
    "selective_scan": Case(
        "scans", {"T": (16, 600), "E": (16, 256), "N": (4, 16)}, {"Delta": fraction, "A": lambda array: -abs(array)}
    ),
    "attention": Case("products", {**KEYS, "d_v": KEYS["d"]}),
    "bilinear": Case("products", {"m": (16, 600), "P": (8, 96), "Q": (8, 96), "K": (8, 64)}),
    "causal_mha": Case(
        "products",
        {"T": (16, 600), "C": (32, 512), "H": (2, 8), "d": (16, 64)},
        shrunk("W_Q", "W_K", "W_V", axis=1),
    ),
    "causal_multi_head_attention": Case(
        "products",
        {"B": (2, 4), "T": (8, 320), "C": (32, 256), "H": (2, 4), "D": (16, 64)},
        shrunk("W_q", "W_k", "W_v", axis=1),
    ),
    "conv1d": Case("products", {"N": (2, 16), "C": (4, 64), "T": (32, 600), "F": (4, 64), "K": (3, 5)}),
    "conv2d_stride2": Case(
        "products", {"N": (2, 40), "C": (4, 32), "H": (9, 33), "W": (9, 33), "K": (4, 64), "R": (3, 3), "S": (3, 3)}
    ),
    "conv_same": Case("products", {"N": (2, 20), "C": (4, 32), "H": (8, 32), "W": (8, 32), "O": (4, 32), "K": (3, 3)}),
    "conv_transpose": Case("products", {"N": (2, 16), "C": (4, 64), "T": (16, 600), "O": (4, 64), "K": (3, 4)}),
    "dense": Case("products", {"N": (16, 600), "D": (32, 1024), "M": (32, 1024)}),
    "flash_attention": Case("products", {"N": (16, 2304), "M": (16, 2304), "d": (16, 64), "c": (16, 64)}),
    "fused_linear_ce": Case("products", {"N": (16, 600), "D": (32, 256), "V": CLASSES["C"]}, shrunk("W")),
    "gaussian_full": Case("products", {"N": (16, 4096), "D": (8, 144)}, {"Sigma": definite}),
    "gaussian_nll": Case("products", {"N": (16, 4096), "D": (8, 144), "K": (4, 32)}, shrunk("A")),
    "gqa": Case("products", {"H": (4, 8), "G": (2, 2), "T": (8, 600), "S": (8, 600), "D": (16, 64)}),
    "kronecker": Case("products", {"N": (16, 600), **dict.fromkeys("mnpq", (4, 32))}),
    "lora": Case("products", {"n": (16, 600), "d_in": (32, 1024), "d_out": (32, 1024), "r": (4, 16)}),
    "lstm_cell": Case("products", {"d": (32, 640), "n": (32, 640)}, GATES),
    "prenorm_mlp": Case("products", {"N": (16, 600), "D": (16, 384), "F": (64, 1536)}, shrunk("W_1", axis=0)),
    "rnn_cell": Case("products", {"n": (16, 600), "d": (32, 600), "m": (32, 600)}, shrunk("W_x", "W_h", axis=0)),
}
