"""Which files `verify` checks, and with which settings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import derive
from derive.config import Config, load_config
from derive.documents.folders import Patterns, checked_tree, documents_in, leaves_its_project
from derive.documents.formats import format_of
from derive.terminal import tell

BUNDLED_ARTICLES = Path(derive.__file__).parent / "articles"


@dataclass(frozen=True)
class Job:
    path: Path
    root: Path  # the checked tree
    config: Config  # that of the project which holds the file


def select(paths: Sequence[Path], force_exclude: bool) -> list[Job]:
    """Each file once, in the order given. With no path: `include`, or this folder, or the bundled articles."""
    named = paths or [*map(_as_typed, load_config().include)]
    jobs = [job for path in named or [Path()] for job in _jobs(path, force_exclude or not paths)]
    if not jobs and not named:
        tell("note", "no documents in this folder, so checking the articles that come with derive")
        jobs = [Job(path, BUNDLED_ARTICLES, Config(BUNDLED_ARTICLES)) for path in sorted(BUNDLED_ARTICLES.glob("*.md"))]
    unique: dict[str, Job] = {}
    for job in jobs:
        unique.setdefault(os.path.realpath(job.path), job)
    return list(unique.values())


def _jobs(path: Path, may_be_excluded: bool) -> Iterator[Job]:
    is_folder = os.path.isdir(path)
    config = load_config(path if is_folder else path.parent)
    exclude = Patterns.of(config.root, config.exclude)
    if may_be_excluded and exclude.excludes(path):
        return
    root = checked_tree(path)
    if leaves_its_project(path):
        yield Job(path, root, config)  # which is refused when it is read
    elif is_folder:
        files = documents_in(path, exclude)
        configs = {folder: load_config(folder) for folder in {file.parent for file in files}}
        yield from (Job(file, root, configs[file.parent]) for file in files)
    elif format_of(path) or not os.path.exists(path):
        yield Job(path, root, config)
    else:
        tell("note", f"{path} is passed over, as it is not a kind of document that is read")


def _as_typed(path: Path) -> Path:
    return Path(os.path.relpath(path))
