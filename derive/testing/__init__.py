"""Test a handwritten backward pass against the gradients that are derived from a page."""

from derive.testing.check import check_backward

__all__ = ["check_backward"]
