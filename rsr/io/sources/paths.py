"""Classification of a table's name, and traversal of local directories and globs."""

import glob
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from rsr.base.errors import InputError


def is_url(name: str) -> bool:
    return "://" in name


def is_file_set(name: str) -> bool:
    """Return whether `name` is a directory, a glob or a URL. An existing file is never a glob."""
    if name in ("", "-"):
        return False
    return is_url(name) or os.path.isdir(name) or (glob.has_magic(name) and not os.path.lexists(name))  # noqa: PTH112


def split_glob(name: str) -> tuple[str, str]:
    """Return the directories of `name` before its first wildcard, and the remaining pattern.

    >>> split_glob("sales/2024/*/a.csv"), split_glob("*.csv"), split_glob("/*.csv")
    (('sales/2024/', '*/a.csv'), ('', '*.csv'), ('/', '*.csv'))
    """
    segments = takewhile(lambda segment: not glob.has_magic(segment), name.split("/")[:-1])
    prefix = "".join(f"{segment}/" for segment in segments)
    return prefix, name.removeprefix(prefix)


def is_hidden(relative_path: str, pattern: str) -> bool:
    """Return whether `relative_path` is a log or temporary file (_temporary, ~$a.xlsx) not named by `pattern`."""
    *directories, file_name = relative_path.split("/")
    unrequested = [name for name in directories if "=" not in name and name not in pattern.split("/")]
    return any(segment.startswith((".", "_", "~$")) for segment in [*unrequested, file_name])


def walk_directories(root: str, pattern: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each directory under `root` in which `pattern` can match, relative to `root`, and the names in it.

    Directories end in a slash. Symlinks are followed. Unlike `glob.glob`, which would silently lose or repeat rows,
    this raises an error for a directory that is unreadable or is reached twice.
    """
    *directory_patterns, _ = pattern.split("/")
    is_recursive = "**" in pattern.split("/")
    leading_patterns = list(takewhile(lambda segment: segment != "**", directory_patterns))
    visited: dict[Path, str] = {}
    pending = [""] if Path(root).is_dir() else []
    while pending:
        directory = pending.pop()
        path = root + directory
        if (first_path := visited.setdefault(Path(path).resolve(), path)) != path:
            cause = f"this is the same directory as {first_path or './'}, so its rows would be read twice"
            raise InputError(cause, "Remove the symbolic link, or use a glob that excludes it.", path)
        with os.scandir(path or ".") as entries:
            names = sorted(entry.name + "/" * entry.is_dir() for entry in entries)
        yield directory, names
        depth = directory.count("/")
        for name in reversed(names):
            is_match = (
                fnmatchcase(name[:-1], leading_patterns[depth]) if depth < len(leading_patterns) else is_recursive
            )
            if name.endswith("/") and is_match and not is_hidden(name, pattern):
                pending.append(directory + name)
