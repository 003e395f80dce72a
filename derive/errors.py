"""The one exception that means "the input is at fault, not the program"."""


class InputError(Exception):
    """Bad usage or input. The message names the file and the cause, and the command line exits with 2."""
