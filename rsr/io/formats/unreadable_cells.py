"""Detection of xlsx cells for which calamine returns a wrong value without an error. It scans the sheet's XML."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from datetime import time
from itertools import chain
from typing import Any, NamedTuple

lazy from xlsxwriter.utility import xl_cell_to_rowcol

from rsr.io.formats.workbook_limits import find_sheet_member

_CELL_START = rb'<(?:\w+:)?c (?=[^>]*?\br="(?P<reference>[A-Z]+(?P<line>\d+))")(?P<attributes>[^>]*)>\s*'
_FORMULA = rb"<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*"
_VALUE_START = rb"<(?:\w+:)?v\b[^>]*>"
_FORMULA_CELL_PATTERN = re.compile(rb"%b%b(?:%b\s*(?P<value>[^<]*))?" % (_CELL_START, _FORMULA, _VALUE_START))
_NEGATIVE_CELL_PATTERN = re.compile(rb"%b(?:%b)?%b-" % (_CELL_START, _FORMULA, _VALUE_START))
_RECALCULATION_PATTERN = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


class UnreadableCell(NamedTuple):
    line: int
    cause: str
    fix: str


def find_unreadable_cells(
    archive: zipfile.ZipFile, title: str, rows: Mapping[int, list[Any]], column_offset: int
) -> Iterator[UnreadableCell]:
    """Return the cells of the sheet `title` that are wrong in `rows`, which omit `column_offset` leading columns."""
    member_name = find_sheet_member(archive, title)
    if member_name is None:
        return iter(())
    sheet_xml = archive.read(member_name)
    workbook_xml = next(archive.read(name) for name in archive.namelist() if name.lower() == "xl/workbook.xml")
    return chain(
        _find_uncalculated_formulas(sheet_xml, workbook_xml), _find_negative_dates(sheet_xml, rows, column_offset)
    )


def _find_uncalculated_formulas(sheet_xml: bytes, workbook_xml: bytes) -> Iterator[UnreadableCell]:
    """Yield the formulas of `sheet_xml` that have no stored result, which would be read as missing or as 0."""
    if b"</f>" not in sheet_xml and b":f>" not in sheet_xml:
        return
    # XlsxWriter stores 0 for every formula, and requests a recalculation in `workbook_xml`.
    has_placeholders = _RECALCULATION_PATTERN.search(workbook_xml) and all(
        cell["value"] == b"0" for cell in _FORMULA_CELL_PATTERN.finditer(sheet_xml)
    )
    for cell in _FORMULA_CELL_PATTERN.finditer(sheet_xml):
        is_empty_string = cell["value"] == b"" and b't="str"' in cell["attributes"]
        if has_placeholders or not (cell["value"] or is_empty_string):
            cause = f"the formula in cell {cell['reference'].decode()} has no stored result"
            yield UnreadableCell(
                int(cell["line"]), cause, "Open the workbook in a spreadsheet, recalculate and save it."
            )


def _find_negative_dates(
    sheet_xml: bytes, rows: Mapping[int, list[Any]], column_offset: int
) -> Iterator[UnreadableCell]:
    """Yield the negative numbers of `sheet_xml` that are a time of day in `rows`.

    Their dates cannot be restored: openpyxl counts from 1899-12-30, and XlsxWriter from 1899-12-31.
    """
    if not any(time in map(type, row) for row in rows.values()):
        return
    for cell in _NEGATIVE_CELL_PATTERN.finditer(sheet_xml):
        reference = cell["reference"].decode()
        row_index, column_index = xl_cell_to_rowcol(reference)
        if type(rows[row_index + 1][column_index - column_offset]) is time:
            cause = f"cell {reference} holds a date before the workbook's epoch (1900 or 1904), or a negative time"
            yield UnreadableCell(
                row_index + 1, cause, "Store the column as text, as in 1850-01-31, or save it as .csv."
            )
