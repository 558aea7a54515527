"""The files under a folder, in a fixed order, and those that are passed over."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tco.errors import InputError
from tco.files.limits import unreadable

MAX_FILES = 100_000
MAX_FOLDER_DEPTH = 40


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str
    """A code, which the report words."""
    problem: str = ""
    """From the error that reading it gave."""


def is_inside(path: Path, folder: Path | None) -> bool:
    """After links are followed. With no folder, everything is."""
    return folder is None or Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def files_under(root: Path, confine_to: Path | None) -> list[Path | Skipped]:
    """Links are followed, but never round a loop or out of `confine_to`."""
    entries = []
    for entry in _walk(root, confine_to, set(), depth=0):
        entries.append(entry)
        if len(entries) > MAX_FILES:
            raise InputError(f"{root}: holds more than the limit of {MAX_FILES:,} files. Give the results' own folder.")
    return entries


def _walk(folder: Path, confine_to: Path | None, visited: set[str], depth: int) -> Iterator[Path | Skipped]:
    if depth > MAX_FOLDER_DEPTH:
        raise InputError(f"{folder}: is more than {MAX_FOLDER_DEPTH} folders deep. Give the results' own folder.")
    visited.add(os.path.realpath(folder))
    try:
        # Links come last, so that `latest -> run-7` does not lend its name to the real folder.
        children = sorted((path.is_symlink(), path.name, path.is_dir()) for path in folder.iterdir())
    except OSError as error:
        if depth == 0:
            raise unreadable(folder, error) from error
        yield Skipped(folder, "unreadable")
        return
    for is_link, name, is_folder in children:
        path = folder / name
        if name.startswith(".") or name == "__MACOSX":
            yield Skipped(path, "hidden")
        elif is_link and not is_inside(path, confine_to):
            yield Skipped(path, "link_outside")
        elif not is_folder:
            yield path
        elif os.path.realpath(path) in visited:
            yield Skipped(path, "link_read")
        else:
            yield from _walk(path, confine_to, visited, depth + 1)
