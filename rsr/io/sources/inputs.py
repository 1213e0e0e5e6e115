"""Resolution of a path, directory, glob or URL to input files. fsspec lists and opens only URLs."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import unquote

from rsr.base.errors import InputError, RsrError, UsageError, import_extra
from rsr.base.formatting import format_list
from rsr.base.options import FileOptions
from rsr.io.sources.file import ARCHIVE_SUFFIX, FORMAT_BY_SUFFIX, Source, split_suffixes
from rsr.io.sources.paths import is_file_set, is_hidden, is_url, split_glob, walk_directories

_TABLE_SUFFIXES = (*FORMAT_BY_SUFFIX, ".part")  # Dask writes CSV files with the suffix .part.
_READ_AHEAD_BYTES = 1 << 22  # By default, object stores fetch 50 MB to read a header.
_LOCAL_PROTOCOL_PATTERN = re.compile(r"^(file|local)://")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    filesystem: Any  # `fsspec.AbstractFileSystem`, or None for a local file
    path: str  # Absolute, because workers do not share the client's working directory.
    name: str  # for messages
    size: int
    partition_values: dict[str, str | None]  # The columns defined by Hive directories such as year=2024.

    def open_binary(self) -> BinaryIO:
        with _translate_storage_errors(self.name):
            if self.filesystem is None:
                return Path(self.path).open("rb")
            # fsspec's file objects lack parts of the stream interface, such as the size argument of `readline`.
            return BufferedReader(self.filesystem.open(self.path, "rb", block_size=_READ_AHEAD_BYTES))


class FileSource(Source):
    """Adapts an `InputFile` on any file system to the readers of the formats."""

    def __init__(self, file: InputFile, encoding: str | None = None) -> None:
        super().__init__(file.path, encoding)
        self.file = file
        self.name = file.name

    @property
    def size(self) -> int:
        return self.file.size

    def _open_stored_stream(self) -> BinaryIO:
        return self.file.open_binary()

    @contextmanager
    def _open_streams(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        with _translate_storage_errors(self.name), super()._open_streams() as streams:
            yield streams


@dataclass(frozen=True)
class TableInput:
    """The files of one table, in row order."""

    name: str
    files: list[InputFile]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _FileSelector:
    """The files that a directory or a glob stands for."""

    root: str  # The directory that precedes any wildcard, as the user spelled it; empty or with a final slash.
    pattern: str  # relative to `root`
    requires_table_suffix: bool = False

    @classmethod
    def create_from_name(cls, name: str, is_directory: bool, options: FileOptions) -> _FileSelector:
        if is_directory:
            return cls(name.removesuffix("/") + "/", "**", requires_table_suffix=not options.format)
        return cls(*split_glob(name))

    def is_selected(self, relative_path: str) -> bool:
        if relative_path.endswith("/") or is_hidden(relative_path, self.pattern):
            return False
        suffix, compression = split_suffixes(relative_path)
        if self.requires_table_suffix and suffix not in _TABLE_SUFFIXES and compression != ARCHIVE_SUFFIX:
            return False
        return PurePosixPath(relative_path).full_match(self.pattern)

    def collect_notes(self, relative_paths: Collection[str]) -> tuple[str, ...]:
        """Return a note if any of `relative_paths` is excluded only by its suffix, and is no README."""
        unfiltered = replace(self, requires_table_suffix=False)
        paths = [path for path in relative_paths if not self.is_selected(path) and unfiltered.is_selected(path)]
        paths = [path for path in paths if PurePosixPath(path).stem.upper() != "README"]
        note = f"Skipped files without a table extension: {format_list(paths, 3)}. With --format, they are read."
        return (note,) if paths else ()


def find_input(table: str | os.PathLike[str], options: FileOptions) -> TableInput:
    """Return the files of `table`: a path, a directory, a glob or a URL. Raise InputError if there are none."""
    name = _LOCAL_PROTOCOL_PATTERN.sub("", os.fspath(table))
    with _translate_storage_errors(name):
        files, notes = _list_remote_files(name, options) if is_url(name) else _list_local_files(name, options)
    if not files:
        raise InputError("no such table: no file matches this path", "Check the path.", name)
    files.sort(key=lambda file: _get_natural_sort_key(file.path))
    depths = {file.path.count("/") for file in files}
    if len(depths) == 1 or glob.has_magic(name):
        return TableInput(name, files, notes)
    note = f"Read {len(files):,} files, some of them in subdirectories. Use a glob to select fewer."
    return TableInput(name, files, (note, *notes))


def _list_local_files(name: str, options: FileOptions) -> tuple[list[InputFile], tuple[str, ...]]:
    if not is_file_set(name):
        return [_create_local_file(name, "")] if Path(name).is_file() else [], ()
    is_directory = Path(name).is_dir()
    selector = _FileSelector.create_from_name(name, is_directory, options)
    directories = walk_directories(selector.root, selector.pattern)
    paths = [directory + entry_name for directory, entry_names in directories for entry_name in entry_names]
    selected_paths = list(filter(selector.is_selected, paths))
    if is_directory:
        _validate_directory(name, paths, selected_paths)
    return [_create_local_file(selector.root + path, path) for path in selected_paths], selector.collect_notes(paths)


def _create_local_file(name: str, relative_path: str) -> InputFile:
    path = Path(name).absolute()
    return InputFile(None, path.as_posix(), name, path.stat().st_size, _parse_hive_partition(relative_path))


def _list_remote_files(url: str, options: FileOptions) -> tuple[list[InputFile], tuple[str, ...]]:
    filesystem, path = import_extra("fsspec", "dask", "A URL").url_to_fs(url)
    filesystem.invalidate_cache()  # A listing cached by an earlier job in this process may be stale.
    if filesystem.isfile(path):
        return [InputFile(filesystem, path, url, filesystem.size(path), {})], ()
    is_directory = filesystem.isdir(path)
    selector = _FileSelector.create_from_name(url, is_directory, options)
    root = _FileSelector.create_from_name(path, is_directory, options).root
    entries = filesystem.find(path, detail=True) if is_directory else filesystem.glob(path, detail=True)
    sizes = {key.removeprefix(root): entry["size"] for key, entry in entries.items() if entry["type"] != "directory"}
    selected_paths = list(filter(selector.is_selected, sizes))
    if is_directory:
        _validate_directory(url, sizes, selected_paths)
    return [
        InputFile(filesystem, root + key, selector.root + key, sizes[key], _parse_hive_partition(key))
        for key in selected_paths
    ], selector.collect_notes(sizes)


def _validate_directory(name: str, paths: Collection[str], selected_paths: Collection[str]) -> None:
    """Raise InputError if the directory `name`, which holds `paths`, has a transaction log or no `selected_paths`."""
    if any(re.search(r"(^|/)(_delta_log|\.hoodie)/|\.metadata\.json$", path) for path in paths):
        cause = "this is a Delta, Iceberg or Hudi table, whose files also contain rows that were deleted"
        raise InputError(cause, "Export it as plain Parquet, or pass it to rsr as a DataFrame.", name)
    if not paths:
        raise InputError("the directory is empty", "Check the path.", name)
    if not selected_paths:
        fix = f"Their names must end in {', '.join([*FORMAT_BY_SUFFIX, ARCHIVE_SUFFIX])}, and not start with . or _."
        raise InputError("the directory has no table files", f"{fix} For other suffixes, pass --format.", name)


def is_among_input_files(target: str | os.PathLike[str], table: str) -> bool:
    """Return whether `target` is a file of `table`, a directory, a glob or a URL, or would be one once it exists."""
    name = _LOCAL_PROTOCOL_PATTERN.sub("", table)
    if is_url(name):
        return False
    # The target replaces the file that a symlink points to.
    real_target = Path(target).resolve()
    if not is_file_set(name):
        return Path(name).resolve() == real_target
    selector = _FileSelector.create_from_name(name, Path(name).is_dir(), FileOptions())
    with _translate_storage_errors(name):
        for directory, entry_names in walk_directories(selector.root, selector.pattern):
            paths = (directory + entry_name for entry_name in [*entry_names, real_target.name])
            if any(Path(selector.root + path).resolve() == real_target for path in filter(selector.is_selected, paths)):
                return True
    return False


def _get_natural_sort_key(path: str) -> tuple[str, str]:
    """Return a key for `path` that sorts part.10 after part.9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path


def _parse_hive_partition(path: str) -> dict[str, str | None]:
    """Return the partition values in `path` as text. Arrow's `HivePartitioning` would import pandas.

    >>> _parse_hive_partition("zip=007/city=New%20York/plan=__HIVE_DEFAULT_PARTITION__/a=b.csv")
    {'zip': '007', 'city': 'New York', 'plan': None}
    """
    pairs = (directory.split("=", 1) for directory in path.split("/")[:-1] if "=" in directory)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _is_storage_error(error: Exception, name: str) -> bool:
    """Return whether `error` is a failure to access `name`. Other built-in exception types indicate a bug."""
    if isinstance(error, OSError):
        return True
    # fsspec raises ValueError for a malformed URL or an unknown protocol.
    return is_url(name) and (isinstance(error, ValueError) or type(error).__module__ != "builtins")


@contextmanager
def _translate_storage_errors(name: str) -> Iterator[None]:
    """Re-raise a failure to access `name` as InputError, and a missing storage package as UsageError."""
    try:
        yield
    except MemoryError, RsrError:
        raise
    except ImportError as error:
        raise UsageError(f"{name} requires a package that is not installed.\n{error}") from None
    except Exception as error:  # Each storage library has its own exception types.
        if not _is_storage_error(error, name):
            raise
        reason = getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__
        if is_url(name):
            fix = "Check the URL, and the credentials of this machine and of any Dask workers."
        else:
            fix = "Check the path and its permissions."
            name = getattr(error, "filename", None) or name  # A listing fails at one of its entries.
        raise InputError(f"cannot be read ({reason})", fix, name) from None
