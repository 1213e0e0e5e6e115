"""Cell conversion and row output, shared by the writers."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.table import format_number
from rsr.io.arrow import convert_to_arrow, create_string_array
from rsr.io.literals.numbers import PLAIN_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn, RawTable

_MAX_BATCH_BYTES = 1 << 26
_MAX_BATCH_CELLS = 1 << 22


def parse_lossless_number(text: str | None) -> float | None:
    """Return `text` as a number if formatting that number reproduces `text`, and otherwise None.

    >>> [parse_lossless_number(text) for text in ("1.5", "1.50", "007")]
    [1.5, None, None]
    """
    if text and len(text) < 16 and PLAIN_NUMBER_PATTERN.fullmatch(text) and format_number(float(text)) == text:
        return float(text)
    return None


def is_untyped(column: RawColumn) -> bool:
    """Return whether the source of `column` declares no type for it, as in a CSV file."""
    is_typed_text = column.is_text or column.mixed_type_numbers is not None or column.declared_type == "label"
    return column.entries.type == pa.string() and not is_typed_text and not has_decimal_comma(column)


def has_decimal_comma(column: RawColumn) -> bool:
    """Return whether `column` uses decimal commas. If so, "1.125" means 1125 and must not be stored as 1.125."""
    return column.encoding is not None and bool(column.encoding.decimal_comma)


def format_entries(column: RawColumn, decimal_comma: bool = False) -> pa.Array:
    """Return the entries of `column` as strings. With `decimal_comma`, typed numbers get a comma, to round-trip."""
    if column.declared_type == "nested":
        return create_string_array([None if value is None else str(value) for value in column.entries.to_pylist()])
    has_numbers = column.stored_kind == "number" or column.mixed_type_numbers is not None
    numbers = column.get_stored_numbers() if decimal_comma and has_numbers else None
    if numbers is None:
        return column.strings
    pairs = zip(column.get_texts(), np.isnan(numbers), strict=True)
    return create_string_array([text if is_text or not text else text.replace(".", ",") for text, is_text in pairs])


def write_rows(table: RawTable, formatted_entries: list[pa.Array], delimiter: str, stream: BinaryIO) -> None:
    """Write the rows of `table` to `stream` in batches, using one array of `formatted_entries` per column."""
    separator, newline, empty = create_string_array([delimiter, "\n", ""])
    max_row_bytes = sum((pc.max(pc.binary_length(entries)).as_py() or 0) + 1 for entries in formatted_entries)
    batch_size = max(1, min(_MAX_BATCH_CELLS // len(formatted_entries), _MAX_BATCH_BYTES // max_row_bytes))
    for start in range(0, table.row_count, batch_size):
        cells = []
        for column, entries in zip(table.columns, formatted_entries, strict=True):
            if column.codes is None:
                cells.append(entries.slice(start, batch_size))
            else:
                cells.append(entries.take(convert_to_arrow(column.codes[start : start + batch_size])))
        rows = pc.binary_join_element_wise(*cells, separator)
        lines = pc.binary_join_element_wise(rows, newline, empty)
        byte_count = pc.sum(pc.binary_length(lines)).as_py()
        stream.write(lines.buffers()[2][:byte_count])
