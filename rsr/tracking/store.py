"""A SQLite file of numbered, checksummed blobs, which is opened for one transaction at a time."""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rsr.base.errors import InputError
from rsr.io.atomic import PathLike, replace_atomically
from rsr.tracking import journal

FORMAT_VERSION = 2
_APPLICATION_ID = 0x72737274  # "rsrt"
_LOCK_TIMEOUT_SECONDS = 60
_IDS_PER_SECTION = 1 << 40
_SCHEMA_SCRIPT = """
    PRAGMA journal_mode = OFF;  -- The file is temporary until it is complete.
    PRAGMA application_id = {application_id};
    PRAGMA user_version = {version};
    CREATE TABLE blobs (id INTEGER PRIMARY KEY, checksum INTEGER, data BLOB /* state {state_id} */);
"""
# One thread at a time uses a file: the journal check opens and closes it, which releases the process's POSIX locks.
_LOCKS_BY_PATH: dict[Path, threading.RLock] = {}


class CorruptStateError(Exception):
    """The file is a SQLite database, but its content is not a valid state."""


class BlobStore:
    """Blobs that are addressed by a section and a number within it."""

    def __init__(self, connection: sqlite3.Connection, format_version: int) -> None:
        self._connection = connection
        self.format_version = format_version  # Of the file when it was opened.

    def write_blobs(self, section: int, numbered_blobs: Iterable[tuple[int, bytes]]) -> None:
        """Insert or replace `numbered_blobs` in `section`."""
        rows = ((section * _IDS_PER_SECTION + number, zlib.crc32(data), data) for number, data in numbered_blobs)
        self._connection.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)", rows)

    def read_blobs(self, section: int, numbers: list[int]) -> list[bytes]:
        """Return the blobs `numbers` of `section`, in that order."""
        query = "SELECT checksum, data FROM json_each(?) CROSS JOIN blobs ON blobs.id = value + ?"
        cursor = self._connection.execute(query, (json.dumps(numbers), section * _IDS_PER_SECTION))
        return _fetch_verified_blobs(cursor, len(numbers))

    def read_first_blobs(self, section: int, blob_count: int) -> list[bytes]:
        """Return the first `blob_count` blobs of `section`."""
        query = "SELECT checksum, data FROM blobs WHERE id >= ? AND id < ? ORDER BY id"
        first_id = section * _IDS_PER_SECTION
        cursor = self._connection.execute(query, (first_id, first_id + blob_count))
        return _fetch_verified_blobs(cursor, blob_count)

    def has_blob(self, section: int, number: int) -> bool:
        """Return whether `section` contains the blob `number`."""
        cursor = self._connection.execute("SELECT 1 FROM blobs WHERE id = ?", (section * _IDS_PER_SECTION + number,))
        return cursor.fetchone() is not None

    def delete_all_blobs(self) -> None:
        self._connection.execute("DELETE FROM blobs")


def _fetch_verified_blobs(cursor: sqlite3.Cursor, expected_count: int) -> list[bytes]:
    """Return the blobs of `cursor`. Raise CorruptStateError unless `expected_count` of them match their checksums."""
    blobs = [data for checksum, data in cursor.fetchall() if type(data) is bytes and zlib.crc32(data) == checksum]
    if len(blobs) != expected_count:
        raise CorruptStateError("a blob is missing or has a wrong checksum")
    return blobs


def validate_new_path(path: PathLike) -> None:
    """Raise InputError if `path` or its journal exists. Call it before the search, so that `init` fails early."""
    if Path(path).exists():
        raise InputError("the file exists, and init does not overwrite it", "Choose another path.", os.fspath(path))
    journal.validate_no_journal(path)


@contextmanager
def create_store(path: PathLike) -> Iterator[BlobStore]:
    """Yield an empty store in a temporary file, which is renamed to `path` unless the block raises."""
    with (
        replace_atomically(path, may_exist=False) as temporary_path,
        _open_connection(temporary_path, os.fspath(path)) as connection,
    ):
        state_id = os.urandom(8).hex()
        connection.executescript(
            _SCHEMA_SCRIPT.format(application_id=_APPLICATION_ID, version=FORMAT_VERSION, state_id=state_id)
        )
        connection.execute("BEGIN IMMEDIATE")
        yield BlobStore(connection, FORMAT_VERSION)
        connection.execute("COMMIT")


@contextmanager
def open_store(path: PathLike, is_writable: bool) -> Iterator[BlobStore]:
    """Yield the store at `path` in a transaction, which commits unless the block raises.

    If `is_writable`, the block must leave the content in the format `FORMAT_VERSION`.
    """
    source_name = os.fspath(path)
    if not Path(path).is_file():
        raise InputError("there is no such state file", "Create one with 'rsr track init STATE TABLE'.", source_name)
    lock = _LOCKS_BY_PATH.setdefault(Path(path).resolve(), threading.RLock())
    with lock, _open_connection(path, source_name) as connection:
        connection.execute("BEGIN IMMEDIATE" if is_writable else "BEGIN")
        format_version = _read_format_version(connection, source_name)
        if is_writable:
            # The module `journal` requires that every update writes the first page first, as this statement does.
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        yield BlobStore(connection, format_version)
        connection.execute("COMMIT")


@contextmanager
def _open_connection(path: PathLike, source_name: str) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `path`, and convert storage errors in the block to an InputError for `source_name`."""
    try:
        journal.validate_journal_owner(path)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check its permissions.", source_name) from None
    try:
        # Pass a path, not a URI: SQLite rejects a URI with a host, such as that of a Windows network share.
        connection = sqlite3.connect(Path(path).absolute(), timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        with closing(connection):
            yield connection
    except (sqlite3.Error, CorruptStateError) as error:
        raise _convert_storage_error(error, source_name) from None


def _read_format_version(connection: sqlite3.Connection, source_name: str) -> int:
    """Return the format version of the state file. Raise if it is not a state file, or the format is too new."""
    (application_id,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application_id != _APPLICATION_ID or version < 1:
        raise CorruptStateError(f"application_id is {application_id}, user_version is {version}")
    if version > FORMAT_VERSION:
        cause = f"the state has format {version}, but this rsr version reads formats up to {FORMAT_VERSION}"
        raise InputError(cause, "Upgrade rsr.", source_name)
    return int(version)


def _convert_storage_error(error: Exception, source_name: str) -> InputError:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    match primary_code:
        case sqlite3.SQLITE_BUSY:
            cause = "the state is locked by another update"
            fix = "Nothing was changed; retry when that update has finished."
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
            cause = f"cannot be read or written ({error})"
            fix = "Nothing was changed; check free space and permissions."
        case _:
            cause = f"the file is corrupt, or not a state file of 'rsr track' ({error})"
            fix = "Restore it from a backup, or create a new state with 'rsr track init'."
    return InputError(cause, fix, source_name)
