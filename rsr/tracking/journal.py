"""Checks that prevent SQLite from rolling back an interrupted update in the wrong file.

SQLite replays any journal that has the database's name. If the state file was replaced after the interruption, by
another state or by an older backup, the rollback would mix the pages of two databases.
"""

import os
from pathlib import Path

from rsr.base.errors import InputError
from rsr.io.atomic import PathLike

# The offsets are from https://www.sqlite.org/fileformat.html
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_SECTOR_SIZE_FIELD = slice(20, 24)  # In the journal header, which fills one sector.
_PAGE_SIZE_FIELD = slice(24, 28)  # In the journal header.
_CHANGE_COUNTER_FIELD = slice(24, 28)  # In the database header.
_SCHEMA_FIELD = slice(100, None)  # The rest of the first page, which contains the state's random id.
_MAX_PAGE_SIZE = 1 << 16


def validate_no_journal(state_path: PathLike) -> None:
    """Raise InputError if a journal exists for `state_path`, which is about to be created."""
    if _get_journal_path(state_path).exists():
        raise _create_foreign_journal_error(state_path)


def validate_journal_owner(state_path: PathLike) -> None:
    """Raise InputError if the journal of `state_path` belongs to another database.

    This process must have no open connection to `state_path`.
    """
    journaled_page = _read_journaled_first_page(state_path)
    if journaled_page is None:
        return
    with Path(state_path).open("rb") as file:
        current_page = file.read(len(journaled_page))
    current_counter = int.from_bytes(current_page[_CHANGE_COUNTER_FIELD])
    commit_count = current_counter - int.from_bytes(journaled_page[_CHANGE_COUNTER_FIELD])
    is_owner = current_page[_SCHEMA_FIELD] == journaled_page[_SCHEMA_FIELD] and commit_count in (0, 1)
    # A journal that changed between the two reads belongs to a running update.
    if not is_owner and _read_journaled_first_page(state_path) == journaled_page:
        raise _create_foreign_journal_error(state_path)


def _get_journal_path(state_path: PathLike) -> Path:
    return Path(f"{Path(state_path).resolve()}-journal")


def _read_journaled_first_page(state_path: PathLike) -> bytes | None:
    """Return the journal's copy of the first page of `state_path`, or None if there is no such copy.

    Every update modifies that page first, so it is the first record of the journal.
    """
    try:
        with _get_journal_path(state_path).open("rb") as journal:
            header = journal.read(_PAGE_SIZE_FIELD.stop)
            if not header.startswith(_JOURNAL_MAGIC):
                return None  # SQLite ignores such a journal.
            journal.seek(int.from_bytes(header[_SECTOR_SIZE_FIELD]))
            page_number = int.from_bytes(journal.read(4))
            page_size = min(int.from_bytes(header[_PAGE_SIZE_FIELD]), _MAX_PAGE_SIZE)
            return journal.read(page_size) if page_number == 1 else None
    except FileNotFoundError:
        return None


def _create_foreign_journal_error(state_path: PathLike) -> InputError:
    return InputError(
        f"{_get_journal_path(state_path).name} belongs to an interrupted update of another state file",
        "Move it next to that state file, or delete it if that file no longer exists.",
        os.fspath(state_path),
    )
