"""Size checks on a workbook's archive before loading, which allocates memory for every cell, even an empty one."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

from rsr.base.errors import InputError
from rsr.io import limits

_FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )??r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MEMORY_PER_CELL = 100  # bytes, while a sheet is loaded
_MEMORY_PER_XML_BYTE = 3
_MAX_EMPTY_CELLS = 5_000_000  # applies only above `_MAX_CELLS_PER_VALUE`
_MAX_CELLS_PER_VALUE = 50
_CHUNK_BYTES = 1 << 22
_MEMORY_FIX = "Save the table as .csv or .parquet."


def validate_archive_size(archive: zipfile.ZipFile, source_name: str) -> None:
    """Raise InputError if a member of `archive` that is loaded for every sheet exceeds the limits."""
    for member in archive.infolist():
        is_shared = member.filename.endswith((".xml", ".rels")) and "sheets/" not in member.filename
        if is_shared and member.file_size > limits.MAX_LINE_BYTES:
            for _ in _iterate_xml_chunks(archive, member.filename, source_name):
                pass  # The iterator checks the limits.


def validate_sheet_size(archive: zipfile.ZipFile, title: str, source_name: str) -> None:
    """Raise InputError if the used range of the sheet `title` is too sparse, or too large for memory."""
    member_name = find_sheet_member(archive, title)
    if member_name is None:
        return
    filled_count = 0
    rows: set[int] = set()
    columns: set[bytes] = set()
    for chunk in _iterate_xml_chunks(archive, member_name, source_name):
        if references := _FILLED_CELL_PATTERN.findall(chunk):
            letters, numbers = map(set, zip(*references, strict=True))
            filled_count += len(references)
            columns |= letters
            rows.update(map(int, numbers))
    if not filled_count:
        return
    left = min(columns, key=_parse_column_letters)
    right = max(columns, key=_parse_column_letters)
    cell_count = (max(rows) - min(rows) + 1) * (_parse_column_letters(right) - _parse_column_letters(left) + 1)
    if _is_too_sparse(cell_count, filled_count):
        cause = (
            f"the sheet {title!r} reaches from {left.decode()}{min(rows)} to {right.decode()}{max(rows)}, but only "
            f"{filled_count:,} cells hold a value; the limit for such a sheet is {_MAX_EMPTY_CELLS:,} empty cells"
        )
        raise InputError(cause, f"Delete the stray cells, in column {right.decode()} or row {max(rows)}.", source_name)
    limits.validate_memory(cell_count * _MEMORY_PER_CELL, source_name, _MEMORY_FIX)


def validate_expanded_size(cell_count: int, stored_count: int, text_length: int, source_name: str) -> None:
    """Raise InputError if `stored_count` values expand to too many cells, or to too much text for memory."""
    if _is_too_sparse(cell_count, stored_count):
        cause = (
            f"the workbook stores {stored_count:,} values, but its sheets span {cell_count:,} cells; "
            f"the limit for such a workbook is {_MAX_EMPTY_CELLS:,} empty or repeated cells"
        )
        raise InputError(cause, "Delete the stray or repeated cells, or save the table as .csv.", source_name)
    limits.validate_memory(cell_count * _MEMORY_PER_CELL + text_length * _MEMORY_PER_XML_BYTE, source_name, _MEMORY_FIX)


def _is_too_sparse(cell_count: int, stored_count: int) -> bool:
    return cell_count - stored_count > _MAX_EMPTY_CELLS and cell_count > _MAX_CELLS_PER_VALUE * stored_count


def find_sheet_member(archive: zipfile.ZipFile, title: str) -> str | None:
    """Return the name of the XML member for the sheet `title`, or None in a binary or OpenDocument workbook."""
    members = {name.lower(): name for name in archive.namelist()}
    if "xl/workbook.xml" not in members:
        return None
    if "xl/_rels/workbook.xml.rels" not in members:
        raise zipfile.BadZipFile("xl/_rels/workbook.xml.rels is missing")
    workbook = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
    relationships = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
    targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
    for sheet in workbook.iterfind(".//{*}sheet"):
        if sheet.get("name") == title:
            target = next((targets.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
            if target is None:
                raise zipfile.BadZipFile(f"sheet {title!r} has no relationship target")
            return members.get(str(PurePosixPath("/xl", target)).lstrip("/").lower())
    return None


def _iterate_xml_chunks(archive: zipfile.ZipFile, member_name: str, source_name: str) -> Iterator[bytes]:
    """Yield the XML of `member_name` in chunks that never end inside a tag. Raise InputError above a size limit."""
    limits.validate_memory(_MEMORY_PER_XML_BYTE * archive.getinfo(member_name).file_size, source_name, _MEMORY_FIX)
    pending = b""
    bytes_without_tag = 0
    with archive.open(member_name) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            last_tag_offset = chunk.rfind(b"<")
            if last_tag_offset >= 0:
                yield pending + chunk[:last_tag_offset]
                pending = chunk[last_tag_offset:]
                bytes_without_tag = 0
            else:
                bytes_without_tag += len(chunk)
            if bytes_without_tag > limits.MAX_LINE_BYTES:
                cause = f"a cell exceeds the limit of {limits.MAX_LINE_BYTES >> 20} MB"
                raise InputError(cause, "The file is corrupt; replace it.", source_name)
    yield pending


def _parse_column_letters(letters: bytes) -> int:
    """Return the 1-based number of the column `letters`.

    >>> _parse_column_letters(b"A"), _parse_column_letters(b"XFD")
    (1, 16384)
    """
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
