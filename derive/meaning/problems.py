"""The ways in which a formula can fail to have one meaning."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Doubt:
    """Something that the document leaves unsaid. A step with a doubt may be confirmed, but is never called wrong."""

    reason: str
    directive: str = ""  # the body of a directive that would settle it
    covers_factor: bool = False  # it could explain sides that differ by a constant factor, as most doubts cannot


class Problem(Exception):
    origin = ""  # where the definition that holds the problem stands, if it is not in the step itself
    definition = ""  # the name that it defines


class Unclear(Problem):
    """The formula cannot be read."""

    def __init__(self, reason: str, directive: str = ""):
        super().__init__(reason)
        self.doubt = Doubt(reason, directive)


class Clash(Problem):
    """The formula can be read, but its shapes do not fit."""

    def __init__(self, message: str, left_shape: str, right_shape: str):
        super().__init__(message)
        self.message, self.left_shape, self.right_shape = message, left_shape, right_shape


class NeedsSteps(Exception):
    """The formula runs over layers or time steps, so it can only be read for a given number of them."""

    def __init__(self, letters: tuple[str, ...]):
        super().__init__(", ".join(letters))
        self.letters = letters
