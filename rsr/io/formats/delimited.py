"""The reader of delimited rows. Arrow parses regular text; the `csv` module normalizes the rest and locates errors."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from rsr.base.errors import InputError
from rsr.base.formatting import format_count
from rsr.base.options import FileOptions
from rsr.base.threads import map_in_threads
from rsr.io import limits
from rsr.io.arrow import validate_text_size
from rsr.io.formats.block_parser import ParsedBlock
from rsr.io.formats.csv_parser import CsvError
from rsr.io.formats.dialect import Dialect, create_cell_size_error
from rsr.io.formats.escapes import has_valid_quoting, mask_escapes
from rsr.io.formats.footer import format_footer_note, split_footer
from rsr.io.formats.layout import is_blank
from rsr.io.formats.records import DelimitedRecord, detect_escapes
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import Source

_MIN_LAST_BLOCK_BYTES = 1 << 13
_MAX_MERGED_BLOCKS = 16
_IRREGULAR_WHITESPACE = (b"  ", b"\n ", b" \n", b" \r", b"\t")  # in space-delimited text


class _IrregularTextError(Exception):
    """Arrow rejects the text, or may parse it incorrectly."""


def read_rows(source: Source, dialect: Dialect, is_last: bool = True) -> RawTable:
    """Return the rows of `source`, a file or a byte range of one. A footer is removed only if `is_last`."""
    layout = dialect.layout
    footer_lines: list[str] = []

    def strip_footer(text: bytes) -> bytes:
        if is_last:
            text, footer_lines[:] = split_footer(text, dialect.delimiter, dialect.min_width)
        return text

    try:
        data_blocks = _iterate_data_blocks(source, dialect)
        line_blocks = (strip_footer(block) if is_last_block else block for block, is_last_block in data_blocks)
        columns = _parse_line_blocks(line_blocks, dialect, source)
    except _IrregularTextError:
        text = source.read_utf8()
        text = text[: dialect.data_offset] + strip_footer(text[dialect.data_offset :])
        try:
            # The first escape may follow the lines from which the dialect was detected.
            if not dialect.parser.has_escapes and detect_escapes(text, dialect.delimiter):
                return read_rows(source, dialect.enable_escapes(), is_last)
            text = _normalize_to_csv(source, text, dialect)
        except CsvError as error:
            raise create_cell_size_error(source, error) from None
        csv_parser = replace(dialect.parser, delimiter=",", is_stacked=False, narrow_count=0, has_escapes=False)
        columns = csv_parser.parse_block(text, has_quotes=True).columns

    names = layout.names or [""] * layout.width
    named_columns = [RawColumn(name, column.entries, column.codes) for name, column in zip(names, columns, strict=True)]
    return RawTable(
        source.name,
        tuple(named_columns[1:] if layout.has_row_names else named_columns),
        notes=(*layout.notes, format_footer_note(footer_lines)) if footer_lines else layout.notes,
        file_options=FileOptions(
            "csv",
            layout.names is not None,
            dialect.delimiter,
            source.encoding,
            has_footer=bool(footer_lines),
            has_escapes=dialect.parser.has_escapes,
        ),
        default_decision=layout.decision,
        unused_columns=layout.unused_names,
        decimal_comma=dialect.decimal_comma,
        find_line_number=partial(_find_row_line, source, dialect),
    )


def _find_row_line(source: Source, dialect: Dialect, row_index: int) -> int | None:
    """Return the number of the file line on which row `row_index` starts, or None if there is no such row."""
    record = next(islice(dialect.iterate_records(source.read_utf8()), row_index, None), None)
    return source.get_file_line_number(record.first_line) if record else None


def _iterate_data_blocks(source: Source, dialect: Dialect) -> Iterator[tuple[bytes, bool]]:
    """Yield each line block below the header, and whether it is the last, which is long enough for any footer."""
    header_bytes = dialect.data_offset
    pending = b""
    for line_block in source.iterate_line_blocks(dialect.parser.block_bytes, dialect.memory_per_byte):
        data = line_block[header_bytes:]
        header_bytes = max(0, header_bytes - len(line_block))
        # Merging is bounded: after a stray quote, as in 5" nail, every block appears to end inside a cell.
        ends_in_cell = len(pending) < _MAX_MERGED_BLOCKS * dialect.parser.block_bytes and _has_open_cell(
            pending, dialect
        )
        if pending and len(data) >= _MIN_LAST_BLOCK_BYTES and not ends_in_cell:
            yield pending, False
            pending = data
        else:
            pending += data
    yield pending, True


def _has_open_cell(text: bytes, dialect: Dialect) -> bool:
    """Return whether the last line break of `text` is escaped or quoted."""
    text = mask_escapes(text, dialect.parser.has_escapes)
    if not text.endswith((b"\n", b"\r")):
        return True
    return b'"' in text and np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')) % 2 == 1


def _parse_line_blocks(line_blocks: Iterator[bytes], dialect: Dialect, source: Source) -> list[RawColumn]:
    """Return the columns of `line_blocks`, checking the memory limits as they accumulate."""
    column_bytes = np.zeros(dialect.layout.width, np.int64)
    parsed_bytes = 0

    def parse_within_limits(line_block: bytes) -> ParsedBlock:
        nonlocal parsed_bytes
        block = _parse_regular_block(line_block, dialect)
        if dialect.is_large:
            parsed_bytes += len(line_block)
            column_bytes[-len(block.columns) :] += [column.entries.get_total_buffer_size() for column in block.columns]
            # Extrapolate to the end of a compressed file, which could take minutes to reach the limit.
            scale = max(1, source.estimated_bytes / max(parsed_bytes, limits.MAX_LINE_BYTES // 2))
            validate_text_size(int(scale * column_bytes.max()))
            limits.validate_memory(2 * scale * int(column_bytes.sum()), source.name)  # Joining the blocks makes a copy.
        return block

    return dialect.parser.join_blocks(map_in_threads(parse_within_limits, line_blocks, dialect.is_large))


def _parse_regular_block(text: bytes, dialect: Dialect) -> ParsedBlock:
    """Return `text` parsed by Arrow. Raise _IrregularTextError if it needs the `csv` module."""
    delimiter = dialect.delimiter
    has_quotes = b'"' in text
    if delimiter == " ":
        is_padded = text[:1] == b" " or any(whitespace in text for whitespace in _IRREGULAR_WHITESPACE)
    else:
        space_before_quote = rb'(?:^|[\r\n%s]) +"' % re.escape(delimiter).encode()
        is_padded = has_quotes and b' "' in text and bool(re.search(space_before_quote, text))
    if is_padded:
        raise _IrregularTextError
    try:
        block = dialect.parser.parse_block(text, has_quotes)
    except pa.ArrowInvalid:
        raise _IrregularTextError from None
    # An unclosed quote consumes the following rows, so verify the quoting if a cell contains a line break.
    # Arrow also accepts text after a closing quote, which an undetected escape produces.
    may_be_invalid = has_quotes and (any(map(_has_line_break, block.columns)) or (b"\\" in text and b'\\"' in text))
    if may_be_invalid and not has_valid_quoting(text, delimiter, dialect.parser.has_escapes):
        raise _IrregularTextError
    return block


def _has_line_break(column: RawColumn) -> bool:
    characters = bytes(column.entries.buffers()[2] or b"")
    return b"\n" in characters or b"\r" in characters


def _normalize_to_csv(source: Source, data: bytes, dialect: Dialect) -> bytes:
    """Return the rows of `data` as strict CSV of equal width. Raise InputError at the first malformed row."""
    width = dialect.layout.width
    output = io.StringIO()
    writer = csv.writer(output)
    for record in dialect.iterate_records(data):
        cells = record.cells
        text = mask_escapes(data[record.start_offset : record.end_offset], dialect.parser.has_escapes)
        may_be_unclosed = b'"' in text and (record.last_line > record.first_line or text.count(b'"') % 2)
        if may_be_unclosed and not has_valid_quoting(text, dialect.delimiter):
            fix = 'Close it, and double each quote inside a quoted cell ("").'
            raise source.create_error("a quoted cell opens here and is not closed properly", fix, record.first_line)
        if len(cells) != width:
            # A row may omit or add the empty cells that trailing delimiters produce.
            if len(cells) < dialect.min_width or not is_blank(cells[width:]):
                raise _create_width_error(source, record, dialect)
            cells = (cells + [""] * width)[:width]
        writer.writerow(cells)
    return output.getvalue().encode()


def _create_width_error(source: Source, record: DelimitedRecord, dialect: Dialect) -> InputError:
    layout = dialect.layout
    field_count = len(record.cells)
    if field_count > layout.width:
        fix = f"Put double quotes around any value that contains {dialect.delimiter!r}, or pass --delimiter."
    else:
        fix = "Complete the row; an empty cell still needs its delimiter."
    fix += f" If the line is not data, exclude it with --skip-rows {source.get_file_line_number(record.first_line)}."
    reference_row = "header" if layout.names else "first row"
    cause = f"found {format_count(field_count, 'field')}, but the {reference_row} has {layout.width}"
    return source.create_error(cause, fix, record.first_line)
