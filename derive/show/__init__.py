"""Derived gradients, written out as a textbook would: in matrix form where there is one."""

from derive.show.worked import formula

__all__ = ["formula"]
