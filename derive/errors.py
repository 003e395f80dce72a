"""The one exception that means "the input is at fault, not the program"."""

from importlib.util import find_spec


class InputError(Exception):
    """Bad usage or input. The message names the file and the cause, and the command line exits with 2."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Stop with one line that says how to install an optional dependency, if it is missing."""
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}, from the `{extra}` extra; install it with: pip install {module}")
