"""Detection of a delimited file's dialect from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice

from rsr.base.errors import InputError
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.formats.block_parser import DelimitedParser
from rsr.io.formats.cleanup import CleanupPolicy, choose_cleanup_policy
from rsr.io.formats.csv_parser import CsvError
from rsr.io.formats.json_lines import JSON_DOCUMENT_FIX, is_json
from rsr.io.formats.layout import (
    TableLayout,
    create_second_header_error,
    detect_layout,
    find_modal_width,
    find_second_headers,
    is_blank,
)
from rsr.io.formats.records import (
    MIN_SAMPLE_RECORDS,
    DelimitedRecord,
    allows_escapes,
    detect_batch_delimiter,
    detect_delimiter,
    detect_escapes,
    parse_records,
    sample_records,
)
from rsr.io.formats.second_table import (
    CONTEXT_ROW_COUNT,
    MAX_BLANK_ROW_CHECKS,
    create_second_table_error,
    is_second_table_header,
)
from rsr.io.literals.numbers import uses_decimal_comma
from rsr.io.raw_table import SavedLayout
from rsr.io.sources.file import Source, count_lines

_HEAD_BYTES = 1 << 20
_MAX_HEAD_BYTES = 1 << 25  # The first two lines may exceed it.
_DELIMITER_SAMPLE_BYTES = 1 << 22
_BLANK_LINE_PATTERN = re.compile(rb"\n[ ,;|\t]*+\r?\n")
_SEP_DIRECTIVE_PATTERN = re.compile(rb'"?sep=([ -~\t])"?[ ,;\t]*(\r\n|\r|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """The settings needed to read the rows of a delimited file, or of any byte range of it."""

    delimiter: str
    layout: TableLayout
    data_offset: int  # in bytes
    decimal_comma: bool
    min_width: int  # A row may omit the empty, unnamed columns beyond this width.
    row_bytes: float  # mean of the sampled rows
    is_large: bool
    parser: DelimitedParser
    keep_blank_rows: bool
    cleanup_policy: CleanupPolicy

    @property
    def memory_per_byte(self) -> float:
        """A lower bound on the bytes of memory needed per byte of the file."""
        return limits.estimate_table_bytes(1, self.layout.width) / self.row_bytes

    def iterate_records(self, data: bytes) -> Iterator[DelimitedRecord]:
        """Yield the records of `data` below the header."""
        blank_width = self.layout.width if self.keep_blank_rows else None
        return parse_records(data, self.delimiter, self.data_offset, blank_width, self.parser.has_escapes)

    def enable_escapes(self) -> Dialect:
        """Return this dialect with backslash as its escape character, and a note that says so."""
        note = 'Read backslashes as escapes, as in \\" for a quote: this table or the saved one is malformed otherwise.'
        return replace(
            self,
            parser=replace(self.parser, has_escapes=True, is_stacked=False),
            layout=replace(self.layout, notes=(*self.layout.notes, note)),
        )


def detect_dialect(
    source: Source,
    options: FileOptions,
    saved_layout: SavedLayout | None = None,
    keep_blank_rows: bool = False,
    table_bytes: int = 0,
) -> Dialect:
    """Return the dialect of `source`. `options` take precedence over `saved_layout`, and both over detection.

    If `source` is one of several files, the parser is tuned for `table_bytes`, their total size.
    """
    head = _read_head(source)
    if b"\0" in head[:16]:
        fix = "If it is UTF-16, pass --encoding utf-16-le; if it is not delimited text, pass --format."
        raise source.create_error("the text contains NUL bytes", fix, 1)
    if not options.format and is_json(head):
        fix = f"If each line is an object, pass --format jsonl. Otherwise: {JSON_DOCUMENT_FIX}"
        raise source.create_error("this is JSON, not delimited text", fix)
    try:
        delimiter, has_escapes, records = _parse_head(source, head, options, saved_layout, keep_blank_rows)
    except CsvError as error:
        raise create_cell_size_error(source, error) from None
    sample = [record.cells for record in records]
    layout = detect_layout(sample, options.header, source.name, saved_layout)
    rows = sample[layout.data_index :]
    if layout.names and rows:
        layout = _reconcile_header_width(layout, layout.names, records[layout.data_index :], head, delimiter)
    if not saved_layout and (header_indices := find_second_headers(layout, sample, options)):
        lines = range(records[header_indices[0]].first_line, records[header_indices[-1]].last_line + 1)
        file_lines = list(map(source.get_file_line_number, lines))
        raise create_second_header_error(source.name, sample[header_indices[0]], file_lines, options.skipped_rows)

    if layout.names is None:
        offset = records[layout.start_index].start_offset
    else:
        offset = records[layout.data_index - 1].end_offset
    if not saved_layout and not options.header:
        _validate_single_table(source, head, delimiter, layout, offset, options)
    is_large = max(len(head), table_bytes) >= _HEAD_BYTES
    width = layout.width
    block_parser = (
        DelimitedParser.create_from_sample(width, delimiter, rows) if is_large else DelimitedParser(width, delimiter)
    )
    if head.find(b'"', offset) >= 0:
        block_parser = replace(block_parser, is_stacked=False)
    sample_cells = [cell for row in rows for cell in row[:200]]
    dialect = Dialect(
        delimiter=delimiter,
        layout=layout,
        data_offset=offset,
        decimal_comma=delimiter != "," and uses_decimal_comma(sample_cells, prefer_comma=delimiter == ";"),
        min_width=_compute_min_width(layout, rows),
        row_bytes=records[-1].end_offset / len(records),
        is_large=is_large,
        parser=block_parser,
        keep_blank_rows=keep_blank_rows,
        cleanup_policy=choose_cleanup_policy(layout, rows, options, saved_layout),
    )
    return dialect.enable_escapes() if has_escapes else dialect


def create_cell_size_error(source: Source, error: Exception) -> InputError:
    return source.create_error(f"a cell is too long ({error})", "Check for an unclosed quote.")


def _read_head(source: Source) -> bytes:
    """Return enough whole lines from the start of `source` to detect its dialect."""
    head = b""
    for line_block in source.iterate_line_blocks(_HEAD_BYTES):
        head += line_block
        line_count = count_lines(head)
        if line_count > 2 * MIN_SAMPLE_RECORDS or (line_count >= 2 and len(head) > _MAX_HEAD_BYTES):
            break
    return head


def _parse_head(
    source: Source, head: bytes, options: FileOptions, saved_layout: SavedLayout | None, keep_blank_rows: bool
) -> tuple[str, bool, list[DelimitedRecord]]:
    """Return the delimiter of `head`, whether it has backslash escapes, and its first records."""
    directive = _SEP_DIRECTIVE_PATTERN.match(head)
    start_offset = directive.end() if directive else 0
    default_delimiter = "\t" if options.format == "tsv" or source.suffix in (".tsv", ".tab") else ","
    prefix = head[:_DELIMITER_SAMPLE_BYTES].decode(errors="ignore").encode()
    if options.delimiter:
        delimiter = options.delimiter
    elif directive:
        delimiter = directive[1].decode()
    elif saved_layout:
        delimiter = detect_batch_delimiter(prefix, default_delimiter, saved_layout)
    else:
        delimiter = detect_delimiter(prefix, default_delimiter)
    if len(head) > _DELIMITER_SAMPLE_BYTES and delimiter != " ":  # Reject extremely wide lines before parsing them.
        widths = (line.count(delimiter.encode()) + 1 for line in head.splitlines() if b'"' not in line)
        limits.validate_column_count(max(widths, default=0), source.name)
    if saved_layout and saved_layout.file_options.has_escapes and (b"\\" in head or len(head) >= _HEAD_BYTES):
        has_escapes = allows_escapes(prefix[start_offset:], delimiter)
    else:
        has_escapes = detect_escapes(prefix[start_offset:], delimiter)
    records = sample_records(head, delimiter, start_offset, has_escapes=has_escapes)
    limits.validate_column_count(max((len(record.cells) for record in records), default=0), source.name)
    if keep_blank_rows and saved_layout and saved_layout.file_options.header is False:  # The first row may be blank.
        first_line_width = head.partition(b"\n")[0].count(delimiter.encode()) + 1
        width = find_modal_width([record.cells for record in records]) if records else first_line_width
        records = list(islice(parse_records(head, delimiter, start_offset, width, has_escapes), len(records) + 1))
    if not records:
        raise source.create_error("the file is empty", "A table needs a header and at least one row.")
    return delimiter, has_escapes, records


def _validate_single_table(
    source: Source, head: bytes, delimiter: str, layout: TableLayout, offset: int, options: FileOptions
) -> None:
    """Raise InputError if another header follows one of the first blank lines after `offset` in `head`."""
    for blank_line in islice(_BLANK_LINE_PATTERN.finditer(head, offset), MAX_BLANK_ROW_CHECKS):
        if head.count(b'"', offset, blank_line.start()) % 2:  # inside a quoted cell
            continue
        records = sample_records(head[blank_line.end() :], delimiter, max_count=CONTEXT_ROW_COUNT)
        # A title may precede the header.
        below = list(dropwhile(lambda cells: sum(map(bool, cells)) < 2, (record.cells for record in records)))
        if not below or len(below[0]) != layout.width:
            continue
        above = [record.cells for record in sample_records(head[: blank_line.start()], delimiter, offset)]
        if is_second_table_header(below[0], layout.names, above, below[1:]):
            first_line = source.get_file_line_number(count_lines(head[: blank_line.end()]) + records[0].first_line)
            line_count = sum(len(line_block.splitlines()) for line_block in source.iterate_line_blocks(_HEAD_BYTES))
            lines = range(first_line, source.get_file_line_number(line_count) + 1)
            raise create_second_table_error(source.name, below[0], lines, options.skipped_rows)


def _reconcile_header_width(
    layout: TableLayout, names: list[str], records: list[DelimitedRecord], head: bytes, delimiter: str
) -> TableLayout:
    """Return `layout` at the width of `records`, if a trailing delimiter or R's row names explain the difference."""
    width = Counter(len(record.cells) for record in records).most_common(1)[0][0]
    if is_blank(names[width:]) and all(is_blank(record.cells[len(names) :]) for record in records):
        return replace(layout, names=(names + [""] * width)[:width], width=width)
    first_cells = [record.cells[0] for record in records]
    if width != len(names) + 1 or len(set(first_cells)) < len(records):
        return layout
    # In comma-delimited text, a decimal comma also adds a cell, so row names need more evidence.
    are_quoted = all(head.startswith(b'"', record.start_offset) for record in records)
    row_numbers = [str(index + 1) for index in range(len(records))]
    are_row_numbers = len(records) >= MIN_SAMPLE_RECORDS and first_cells == row_numbers
    if delimiter == "," and not are_quoted and not are_row_numbers:
        return layout
    note = "The header has no name for the first column, so that holds row names, as R writes them, and is left out."
    return replace(layout, names=["", *names], width=width, has_row_names=True, notes=(*layout.notes, note))


def _compute_min_width(layout: TableLayout, rows: Sequence[Sequence[str]]) -> int:
    """Return the width of `layout` without the trailing columns that are blank in the header and in `rows`."""
    width = layout.width
    if layout.names:
        while width and all(is_blank(row[width - 1 :]) for row in [layout.names, *rows]):
            width -= 1
    return width
