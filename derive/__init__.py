"""Check hand-derived gradients in documents, and compile the same equations into kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from derive.api import Check, InputError, Maximum, SymbolicLayer, sigmoid, softplus, stop_gradient

__all__ = ["Check", "InputError", "Maximum", "SymbolicLayer", "sigmoid", "softplus", "stop_gradient"]


def __getattr__(name: str) -> object:
    """The API is imported on first use, because the command line must start without SymPy."""
    if name not in __all__:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    from derive import api

    return getattr(api, name)
