"""Atomic file writes, and the check that an output does not overwrite an input."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from rsr.base.errors import InputError, UsageError
from rsr.io.sources.paths import is_file_set
lazy from rsr.io.sources.inputs import is_among_input_files

type PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"  # standard input as a source, standard output as a target


def validate_not_an_input(target: PathLike, inputs: Iterable[object]) -> None:
    """Raise UsageError if `target` is the same file as one of `inputs`, under any name.

    For a directory or a glob, that includes a new file that the next command would read as part of the table.
    """
    if target == STANDARD_STREAM:
        return
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        if _is_same_file(source, target):
            raise UsageError(f"{target} is an input of this command; write to another file.")
        if is_file_set(name := os.fspath(source)) and is_among_input_files(target, name):
            problem = "is an input of this command" if Path(target).exists() else "would become an input"
            raise UsageError(f"{target} {problem}, as one of the files of {name}; write to another directory.")


def _is_same_file(source: PathLike, target: PathLike) -> bool:
    try:
        source_stat = os.fstat(0) if source == STANDARD_STREAM else Path(source).stat()
        return os.path.samestat(source_stat, Path(target).stat())
    except OSError:
        return False


def replace_atomically(target: PathLike, may_exist: bool = True) -> AbstractContextManager[Path]:
    """Provide a temporary path that, on success, replaces `target` with its permissions, or is printed for `-`."""
    if target == STANDARD_STREAM and may_exist:
        return _stage_standard_output()
    return _stage_file(target, may_exist)


@contextmanager
def _stage_standard_output() -> Iterator[Path]:
    """Yield a temporary path, and copy its content to standard output on success."""
    with TemporaryDirectory(prefix="rsr-") as directory:
        temporary_path = Path(directory, "output")
        yield temporary_path
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            with temporary_path.open("rb") as stream:
                shutil.copyfileobj(stream, sys.stdout.buffer)
        else:  # A notebook's stream accepts only text.
            sys.stdout.write(temporary_path.read_bytes().decode())
        sys.stdout.flush()


@contextmanager
def _stage_file(target: PathLike, may_exist: bool) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` on success. Unless `may_exist`, `target` must be new."""
    final_path = Path(os.path.realpath(target))
    temporary_path = final_path.parent / f".rsr-{os.urandom(6).hex()}.tmp"
    try:
        _create_temporary_file(temporary_path, final_path, os.fspath(target))
        yield temporary_path
        with temporary_path.open("rb+") as stream:
            os.fsync(stream.fileno())
        if not may_exist:
            final_path.touch(exist_ok=False)  # Exclusive creation: one of two concurrent writers fails.
        temporary_path.replace(final_path)
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        raise InputError(cause, "Check the directory, its permissions and free space.", os.fspath(target)) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _create_temporary_file(temporary_path: Path, final_path: Path, target_name: str) -> None:
    """Create `temporary_path` with the mode and group of `final_path`, if that exists."""
    try:
        final_stat = final_path.stat()
    except FileNotFoundError:
        temporary_path.touch(exist_ok=False)
        return
    if not stat.S_ISREG(final_stat.st_mode):
        raise InputError("this is not a regular file", "Specify the path of a file to write.", target_name)
    temporary_path.touch(0o600, exist_ok=False)
    with suppress(OSError):  # Some file systems have no permissions, and chown requires membership of the group.
        temporary_path.chmod(stat.S_IMODE(final_stat.st_mode))
        if sys.platform != "win32":
            os.chown(temporary_path, -1, final_stat.st_gid)


def write_text(target: PathLike, text: str) -> None:
    """Write `text` to `target` atomically, in UTF-8."""
    with replace_atomically(target) as temporary_path:
        temporary_path.write_text(text, "utf-8", newline="")
