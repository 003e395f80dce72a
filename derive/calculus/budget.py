"""Work is bounded by counted steps, never by a clock, so that a slow machine gives the same answer."""


class TooMuchWork(Exception):
    """A computation has used up its steps."""


class Budget:
    def __init__(self, steps: int):
        self._steps = steps
        self.spent = 0

    def spend(self, steps: int = 1) -> None:
        self.spent += steps
        if self.spent > self._steps:
            raise TooMuchWork(f"it takes more than {self._steps:,} steps")
