"""The xlsx writer. A cell gets a spreadsheet type if that is lossless, and is text otherwise."""

import io
import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError, FileSizeError

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.table import EPOCH
from rsr.io.formats.cell_output import format_entries, is_untyped, parse_lossless_number
from rsr.io.raw_table import RawColumn, RawTable

_MAX_XLSX_ROWS = 1_048_576
_MAX_XLSX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
_MIN_CELL_XML_BYTES = len('<c r="A1"><v>0</v></c>')
_MAX_XML_BYTES = 2_000_000_000  # A larger sheet requires ZIP64, which not every spreadsheet opens.
_XML_LIMIT_TEXT = "2 GB of cells before compression"
_SUBMILLISECOND_PATTERN = re.compile(r"\.\d{4}")  # A spreadsheet rounds times to milliseconds.
_EXACT_INTEGER_LIMIT = 1e15  # A spreadsheet keeps 15 digits.
_MIN_TIMESTAMP = (datetime(1900, 3, 1) - EPOCH).total_seconds()  # Spreadsheets treat 1900 as a leap year.
_MAX_TIMESTAMP = (datetime(9999, 12, 31, 23, 59, 59) - EPOCH).total_seconds()
_NUMBER_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def write_workbook(table: RawTable, path: Path, target_name: str) -> None:
    """Write `table` to `path`. Raise InputError, naming `target_name`, if it exceeds the limits of a sheet."""
    if table.row_count >= _MAX_XLSX_ROWS or len(table.columns) > _MAX_XLSX_COLUMNS:
        raise _create_size_error(f"{_MAX_XLSX_ROWS:,} rows and {_MAX_XLSX_COLUMNS:,} columns", target_name)
    columns = []
    min_xml_bytes = 0
    for column in table.columns:
        values = _convert_entries(column)
        texts = (value for value in [column.name, *values] if isinstance(value, str))
        if (length := max(len(text.encode("utf-16-le")) // 2 for text in texts)) > _MAX_CELL_LENGTH:
            limit = f"{_MAX_CELL_LENGTH:,} characters a cell (UTF-16 code units)"
            raise _create_size_error(f"{limit}, but column {quote_value(column.name)} has {length:,}", target_name)
        min_xml_bytes += int(column.expand_to_rows(np.array(list(map(_count_min_xml_bytes, values)))).sum())
        if min_xml_bytes > _MAX_XML_BYTES:
            raise _create_size_error(_XML_LIMIT_TEXT, target_name)
        cells = values if column.codes is None else map(values.__getitem__, column.codes.tolist())
        columns.append([column.name, *cells])
    buffer = io.BytesIO()
    with TemporaryDirectory(prefix=".rsr-", dir=path.parent) as directory:
        workbook = xlsxwriter.Workbook(buffer, {"constant_memory": True, "tmpdir": directory})
        _write_sheet(workbook, columns)
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the underlying OSError
        except FileSizeError:
            raise _create_size_error(_XML_LIMIT_TEXT, target_name) from None
    path.write_bytes(buffer.getbuffer())


def _create_size_error(limit: str, target_name: str) -> InputError:
    return InputError(f"a sheet holds {limit}", "Write .csv or .parquet instead.", target_name)


def _count_min_xml_bytes(cell: Any) -> int:
    """Return a lower bound on the size of `cell` in a sheet's XML."""
    if cell is None or cell == "":
        return 0
    return _MIN_CELL_XML_BYTES + (len(cell.encode()) if isinstance(cell, str) else 0)


def _write_sheet(workbook: Any, columns: list[list[Any]]) -> None:
    sheet = workbook.add_worksheet()
    formats = {cell_type: workbook.add_format({"num_format": code}) for cell_type, code in _NUMBER_FORMATS.items()}
    for column_index, cells in enumerate(columns):
        if any(type(cell) in formats for cell in cells[:100]):
            sheet.set_column(column_index, column_index, 19)  # A narrower column displays a date as ####.
    for row_index, row in enumerate(zip(*columns, strict=True)):
        for column_index, cell in enumerate(row):
            if isinstance(cell, float):
                sheet.write_number(row_index, column_index, cell)
            elif isinstance(cell, bool):
                sheet.write_boolean(row_index, column_index, cell)
            elif type(cell) in formats:
                sheet.write_datetime(row_index, column_index, cell, formats[type(cell)])
            elif cell:
                sheet.write_string(row_index, column_index, cell)  # never a formula or a link


def _convert_entries(column: RawColumn) -> list[Any]:
    """Return the cell value to write for each entry of `column`."""
    if column.entries.type == "bool":
        return list(column.entries.to_pylist())
    texts = format_entries(column).to_pylist()
    if is_untyped(column):
        return [text if (number := parse_lossless_number(text)) is None else number for text in texts]
    numbers = column.get_stored_numbers()
    if numbers is None or getattr(column.entries.type, "tz", None):  # A sheet has no time zones.
        return list(texts)
    values = [_convert_stored_number(column, *entry) for entry in zip(numbers.tolist(), texts, strict=True)]
    return [text if value is None and text != "nan" else value for value, text in zip(values, texts, strict=True)]


def _convert_stored_number(column: RawColumn, number: float, text: str) -> float | date | time | timedelta | None:
    """Return `number` in the stored kind of `column`, or None if a sheet cannot represent its exact value `text`."""
    if not math.isfinite(number):
        return None
    kind = column.stored_kind
    if kind not in ("number", None) and _SUBMILLISECOND_PATTERN.search(text):
        return None
    if pa.types.is_decimal(column.entries.type) and Decimal(text) != Decimal(f"{number:.15g}"):
        return None
    if kind == "date":
        if not _MIN_TIMESTAMP <= number <= _MAX_TIMESTAMP:
            return None
        timestamp = EPOCH + timedelta(seconds=number)
        return timestamp.date() if timestamp.time() == time() else timestamp
    if kind == "time":
        return (EPOCH + timedelta(seconds=number)).time()
    if kind == "duration":
        return timedelta(seconds=number) if 0 <= number <= _MAX_TIMESTAMP else None
    return number if abs(number) < _EXACT_INTEGER_LIMIT or column.entries.type == "double" else None
