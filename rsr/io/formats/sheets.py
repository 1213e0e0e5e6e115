"""Selection of a workbook's sheet, and loading of its grid of cells."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rsr.base.formatting import format_list, quote_value
from rsr.base.options import ColumnSelector
from rsr.io.formats.open_document import CellRange, scan_open_document
from rsr.io.formats.unreadable_cells import UnreadableCell, find_unreadable_cells
from rsr.io.formats.workbook_limits import validate_archive_size, validate_sheet_size
from rsr.io.sources.file import Source


class MergedRange(NamedTuple):
    """A range of merged cells. Only its first cell holds the value."""

    lines: range
    columns: range


@dataclass(frozen=True)
class SheetGrid:
    title: str
    rows: dict[int, list[Any]]  # by line, the 1-based row number in the sheet; an empty cell is ""
    merged_ranges: list[MergedRange]
    column_offset: int  # number of empty columns to the left of `rows`
    notes: tuple[str, ...]
    unreadable_cells: Iterable[UnreadableCell] = ()  # Their values in `rows` are wrong.


def read_sheet(source: Source, requested_sheet: ColumnSelector | None, saved_sheet: ColumnSelector | None) -> SheetGrid:
    """Return `requested_sheet`, or else `saved_sheet`, or else the first visible sheet that contains a table."""
    data = source.read_bytes()
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        open_document_ranges = None  # calamine does not read the merged cells of this format.
        if archive:
            validate_archive_size(archive, source.name)
            if "content.xml" in archive.namelist():
                open_document_ranges = scan_open_document(archive, source.name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = _list_candidate_titles(source, workbook, requested_sheet, saved_sheet)
        selected = None
        for title in list(titles):
            if archive:
                validate_sheet_size(archive, title, source.name)
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=open_document_ranges is None)
            if sheet.start is None:
                titles.remove(title)
            elif _has_table(_convert_rows(sheet, source, max_count=50)):
                selected = sheet
                break
            else:
                selected = selected or sheet
        if selected is None:
            raise source.create_error("the workbook has no cells", "A table needs a header and at least one row.")
        corners = selected.merged_cell_ranges if open_document_ranges is None else open_document_ranges[selected.name]
        grid = _build_sheet_grid(source, selected, corners, [title for title in titles if title != selected.name])
        if archive is None:
            return grid
        return replace(grid, unreadable_cells=find_unreadable_cells(archive, grid.title, grid.rows, grid.column_offset))
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, ExpatError, EOFError) as error:
        fix = "The file is corrupt, protected or in another format; see --format."
        raise source.create_error(f"cannot be read as a workbook ({error})", fix) from None


def _list_candidate_titles(
    source: Source,
    workbook: CalamineWorkbook,
    requested_sheet: ColumnSelector | None,
    saved_sheet: ColumnSelector | None,
) -> list[str]:
    """Return the titles of the sheets to try. `requested_sheet` is a title or a 1-based position."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if requested_sheet is None:
        if saved_sheet in titles:
            return [str(saved_sheet)]
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if str(requested_sheet) in titles:
        return [str(requested_sheet)]
    matches = [title for position, title in enumerate(titles, 1) if str(position) == str(requested_sheet)]
    if not matches:
        raise source.create_error(
            f"there is no sheet {quote_value(requested_sheet)}", f"The sheets are {format_list(titles)}."
        )
    return matches


def _convert_rows(sheet: CalamineSheet, source: Source, max_count: int | None = None) -> list[list[Any]]:
    """Return the first `max_count` rows of `sheet`, or all. Raise InputError if Python cannot represent a cell."""
    try:
        return sheet.to_python(nrows=max_count)
    except BaseException as error:  # The class of a Rust panic cannot be imported, and is no `Exception`.
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
        cause = f"a date or duration in the sheet {quote_value(sheet.name)} is out of range ({error})"
        raise source.create_error(cause, "Correct the cell, or give it a number format.") from None


def _has_table(rows: list[list[Any]]) -> bool:
    """Return whether more than two `rows` have several cells, unlike a cover sheet or a page of notes."""
    filled_counts = [sum(cell != "" for cell in row) for row in rows]
    return sum(count > 1 for count in filled_counts) > 2


def _build_sheet_grid(
    source: Source, sheet: CalamineSheet, corners: list[CellRange], other_titles: list[str]
) -> SheetGrid:
    """Return the cells of `sheet` and the merged ranges `corners`, with a note that lists `other_titles`."""
    top, left = sheet.start or (0, 0)
    rows = dict(enumerate(_convert_rows(sheet, source), top + 1))
    merged_ranges = []
    for (first_row, first_column), (last_row, last_column) in corners:
        lines = range(first_row + 1, min(last_row + 1, top + sheet.height) + 1)
        columns = range(first_column - left, min(last_column - left + 1, sheet.width))
        if lines and columns and lines[0] in rows and columns[0] >= 0:
            merged_ranges.append(MergedRange(lines, columns))
    note = f"Read the sheet {quote_value(sheet.name)}; --sheet chooses another ({format_list(other_titles)})."
    return SheetGrid(sheet.name, rows, merged_ranges, left, (note,) if other_titles else ())
