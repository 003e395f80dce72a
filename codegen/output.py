"""Generated modules on disk. A file is ours if it starts with the header, and no other file is ever replaced."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from codegen.module import HEADER
from derive.errors import InputError
from derive.files import write_atomically


def is_current(path: Path, source: str) -> bool:
    return _text(path) == source


def write_module(path: Path, source: str) -> bool:
    """Whether anything had to be written."""
    if is_current(path, source):
        return False
    if os.path.lexists(path) and not _text(path).startswith(HEADER):
        raise InputError(f"{path}: derive did not write this file, so it is left as it is; move it, or use --out")
    write_atomically(path, source)
    return True


def leftovers(folder: Path, expected: Collection[Path]) -> list[Path]:
    """The generated modules in the folder that nothing generates now."""
    return [path for path in sorted(folder.glob("*.py")) if path not in expected and _text(path).startswith(HEADER)]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
