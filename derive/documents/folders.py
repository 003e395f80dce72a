"""Which files a folder holds for checking, and how far the tree around a document reaches."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from derive.documents.formats import MEGABYTE, format_of
from derive.errors import InputError
from derive.files import is_inside, read_file

_INSTALLED = ("node_modules", "site-packages", "__pycache__")
_PROJECT_MARKS = (".git", "pyproject.toml")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Patterns:
    """The lines of a .gitignore, or of `exclude`, with the folder that they are relative to."""

    folder: Path
    spec: GitIgnoreSpec

    @classmethod
    def of(cls, folder: Path, lines: Sequence[str]) -> Patterns:
        return cls(folder.resolve(), GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))

    def excludes(self, path: Path) -> bool | None:
        """True if the path is excluded, False if it is taken back with `!`, and None if no line is about it."""
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(self.folder):
            return None
        return self.spec.check_file(path.relative_to(self.folder).as_posix() + ("/" if path.is_dir() else "")).include


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, and so do we."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def checked_tree(path: Path) -> Path:
    """The folder that nothing is read beyond: the project around `path`, or else the folder that was pointed at."""
    folder = (path if path.is_dir() else path.parent).resolve()
    return _project(folder) or (Path.cwd() if not path.is_dir() and is_inside(folder, Path.cwd()) else folder)


def leaves_its_project(path: Path) -> bool:
    """Whether it is a link to the outside. A stranger may commit one under a name that a script then passes on."""
    project = _project(path.parent.resolve()) if os.path.islink(path) else None
    return project is not None and not is_inside(path, project)


def _project(folder: Path) -> Path | None:
    candidates = (folder, *folder.parents)
    return next((top for top in candidates if any(os.path.exists(top / mark) for mark in _PROJECT_MARKS)), None)


def documents_in(folder: Path, exclude: Patterns | None = None) -> list[Path]:
    """In order of name, without hidden, ignored or installed files. No link is followed out of the folder."""
    tree = checked_tree(folder)
    above = [parent for parent in reversed(folder.resolve().parents) if parent.is_relative_to(tree)]
    patterns = [*filter(None, [exclude, *map(_gitignore, above)])]
    # Whoever names an excluded folder wants it checked.
    return list(_walk(folder, folder, [lines for lines in patterns if not lines.excludes(folder.resolve())]))


def _walk(top: Path, folder: Path, patterns: list[Patterns]) -> Iterator[Path]:
    patterns = [*patterns, *filter(None, [_gitignore(folder)])]
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot read it: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or not is_inside(entry, top) or _is_excluded(entry, patterns):
            continue
        if entry.is_file() and format_of(entry):
            yield entry
        elif entry.is_dir() and not entry.is_symlink() and not _is_installed(entry):
            yield from _walk(top, entry, patterns)


def _is_excluded(path: Path, patterns: list[Patterns]) -> bool:
    """As in git, the innermost file that mentions the path decides."""
    verdicts = (lines.excludes(path) for lines in reversed(patterns))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _is_installed(folder: Path) -> bool:
    return folder.name in _INSTALLED or any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def _gitignore(folder: Path) -> Patterns | None:
    file = folder / ".gitignore"
    if not os.path.isfile(file) or file.is_symlink():
        return None
    return Patterns.of(folder, read_file(file, MEGABYTE).splitlines())
