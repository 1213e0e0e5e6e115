"""Selection of the one table in a zip archive."""

import zipfile
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from rsr.base.errors import InputError
from rsr.base.formatting import format_list

_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "xl/workbook.xml", "mimetype"})
_ENCRYPTED_FLAG = 1


class ArchiveMember(NamedTuple):
    name: str
    size: int  # in bytes, after extraction
    notes: tuple[str, ...]


def find_table_member(stream: BinaryIO, source_name: str, is_table_name: Callable[[str], bool]) -> ArchiveMember | None:
    """Return the only member of `stream` that satisfies `is_table_name`, or else its only file; None for a workbook."""
    try:
        members = zipfile.ZipFile(stream).infolist()
    except (NotImplementedError, UnicodeDecodeError) as error:  # a corrupt version number or member name
        raise zipfile.BadZipFile(error) from None
    if any(member.filename in _WORKBOOK_MEMBERS for member in members):
        return None
    files = [member for member in members if not member.is_dir() and not _is_hidden(member.filename)]
    tables = [member for member in files if is_table_name(member.filename)] or files
    if not tables:
        raise InputError("the archive holds no table", "Check that it is the intended file.", source_name)
    if len(tables) > 1:
        cause = f"the archive holds {len(tables):,} tables: {format_list([table.filename for table in tables])}"
        raise InputError(cause, "Extract it, and pass one file, or the directory if they are one table.", source_name)
    table = tables[0]
    if table.flag_bits & _ENCRYPTED_FLAG:
        raise InputError("the archive is encrypted", "Extract it, and pass the extracted file.", source_name)
    other_names = [member.filename for member in files if member is not table]
    note = f"Read {table.filename} from the archive, and not {format_list(other_names)}."
    return ArchiveMember(table.filename, table.file_size, (note,) if other_names else ())


def open_member(stream: BinaryIO, member: ArchiveMember) -> BinaryIO:
    """Return the content of `member` in the archive `stream`, decompressed as it is read."""
    return zipfile.ZipFile(stream).open(member.name)  # type: ignore[return-value]


def _is_hidden(member_name: str) -> bool:
    parts = member_name.replace("\\", "/").removeprefix("./").split("/")
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)
