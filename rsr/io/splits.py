"""Division of an input into splits that threads or workers read independently: byte ranges, row groups or files."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, starmap
from typing import Protocol

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.base.options import FileOptions
from rsr.io.arrow import create_string_array
from rsr.io.chunks import Chunk
from rsr.io.column_names import deduplicate_names
from rsr.io.formats import cleanup
from rsr.io.formats.delimited import read_rows
from rsr.io.formats.dialect import Dialect, detect_dialect
from rsr.io.formats.footer import MAX_FOOTER_LINES
from rsr.io.formats.skipped_lines import SkippedLines, find_skipped_text_lines
from rsr.io.formats.totals import TOTALS_LABEL_PATTERN, TotalsCandidate, compute_column_sums
from rsr.io.raw_table import RawColumn, RawTable, SavedLayout
from rsr.io.read import detect_format, read_file, validate_no_skip_rows
from rsr.io.sources.byte_ranges import ByteRangeSource, accumulate_positions, is_quote_open, scan_byte_range
from rsr.io.sources.file import split_suffixes
from rsr.io.sources.inputs import FileSource, InputFile
lazy from rsr.io.formats.typed_sources import batch_row_groups, read_parquet

type _ChunkReader = Callable[[], Chunk]

_MIN_RANGE_ROWS = MAX_FOOTER_LINES  # The last range must contain the entire footer.
_MIN_ROW_BYTES = 40  # The approximate size of the engine's working arrays, per row.
_MIN_SHARED_ROWS = 200  # Detection samples this many, so the concatenated file would have the same dialect.
_TAIL_BYTES = 1 << 16
_TOTALS_CELL_PATTERN = re.compile(rb"\b(?:%s)\b" % TOTALS_LABEL_PATTERN.pattern.encode(), re.IGNORECASE)


class InputSplit(Protocol):
    """Consecutive rows of an input. A split is picklable, and can be read repeatedly."""

    def read_chunk(self) -> Chunk: ...


class TaskMapper(Protocol):
    """Returns `function(item)` for each of `items`, in order, computed in threads or on workers."""

    def __call__[T, R](self, function: Callable[[T], R], items: Sequence[T], /) -> list[R]: ...


@dataclass(frozen=True)
class _FileSplit:
    """Consecutive rows of one file, and the function that reads their stored columns."""

    file: InputFile
    read_stored_columns: _ChunkReader

    def read_chunk(self) -> Chunk:
        """Return the stored columns, followed by the Hive partition columns that the file does not store."""
        chunk = self.read_stored_columns()
        table = chunk.table
        values = {name: value for name, value in self.file.partition_values.items() if name not in table.names}
        if not values:
            return chunk
        partition_columns = [_create_constant_column(name, value, table.row_count) for name, value in values.items()]
        table = replace(
            table,
            columns=(*table.columns, *partition_columns),
            default_decision=table.default_decision or _find_last_column_name(table),
            partition_columns=tuple(values),
        )
        return replace(chunk, table=table)


def _find_last_column_name(table: RawTable) -> str:
    """Return the deduplicated name of the last column. As in one file, unnamed, nested and index ones are skipped."""
    names = deduplicate_names(table.names)
    usable_names = [
        name
        for name, column in zip(names, table.columns, strict=True)
        if column.may_be_default_decision and (column.name.strip() or not table.has_header)
    ]
    return (usable_names or names)[-1]


def _create_constant_column(name: str, value: str | None, row_count: int) -> RawColumn:
    return RawColumn(name, create_string_array([value] if row_count else []), np.zeros(row_count, np.uint8))


@dataclass(frozen=True)
class _TextLayout:
    dialect: Dialect
    skipped_lines: SkippedLines
    is_divisible: bool  # whether the file can be read in byte ranges
    shared_header: bytes | None  # If set, `dialect` also applies to other files that start with these bytes.


@dataclass(frozen=True)
class _FileInspector:
    """The settings with which each file of one table is inspected."""

    options: FileOptions
    saved_layout: SavedLayout | None
    keep_blank_rows: bool
    split_bytes: int
    table_bytes: int  # of all files
    first_layout: _TextLayout | None = None

    def adopt_layout(self, layout: _TextLayout) -> _FileInspector:
        """Return an inspector with the header and delimiter of `layout`: detection is unreliable on small files."""
        dialect = layout.dialect
        options = replace(self.options, header=dialect.layout.names is not None, delimiter=dialect.delimiter)
        return replace(self, options=options, first_layout=layout)

    def inspect_file(self, file: InputFile) -> list[_ChunkReader] | _TextLayout:
        """Return the layout of `file` if it is delimited text, and otherwise a reader for each of its splits."""
        source = FileSource(file, self.options.encoding)
        file_format = detect_format(source, self.options)
        if self.options.sheet is None:  # Otherwise `read_file` reports that the file is not a workbook.
            if file_format == "parquet":
                validate_no_skip_rows(self.options, "a Parquet file")
                batches = batch_row_groups(source, self.split_bytes // 2)
                return [partial(_read_row_groups, source, batch) for batch in batches]
            if file_format in ("csv", "tsv"):
                return self._detect_text_layout(source)
        return [partial(_read_entire_file, source, self.options, self.saved_layout, self.keep_blank_rows)]

    def _detect_text_layout(self, source: FileSource) -> _TextLayout:
        prefix = source.read_prefix()
        is_divisible = not source.encoding and not split_suffixes(source.file.path)[1] and b"\n" in prefix
        skipped_lines = find_skipped_text_lines(source, self.options, self.saved_layout)
        first = self.first_layout
        # Detection takes longer than parsing a file of a megabyte.
        if first and first.shared_header and prefix.startswith(first.shared_header) and not skipped_lines.texts:
            return _TextLayout(first.dialect, skipped_lines, is_divisible, None)
        source.skipped_line_numbers = skipped_lines.line_numbers
        dialect = detect_dialect(source, self.options, self.saved_layout, self.keep_blank_rows, self.table_bytes)
        # The scan for record boundaries reads the skipped lines too.
        has_skipped_quote = any(is_quote_open(text.encode(), dialect.delimiter) for text in skipped_lines.texts)
        has_full_sample = len(prefix) > _MIN_SHARED_ROWS * dialect.row_bytes
        is_file_specific = skipped_lines.texts or dialect.parser.has_escapes
        is_shared = has_full_sample and dialect.layout.names is not None and not is_file_specific
        shared_header = prefix[: dialect.data_offset] if is_shared and not first else None
        return _TextLayout(dialect, skipped_lines, is_divisible and not has_skipped_quote, shared_header)


def list_splits(
    files: Sequence[InputFile],
    options: FileOptions,
    saved_layout: SavedLayout | None,
    split_bytes: int,
    map_tasks: TaskMapper,
    *,
    thread_count: int = 1,
    keep_blank_rows: bool = False,
) -> list[InputSplit]:
    """Return the splits of `files` in row order, each of about `split_bytes` at most if its format can be divided.

    `map_tasks` inspects the files and finds their record boundaries. A text file that is divided gets a multiple of
    `thread_count` ranges. See `read_raw_table` for `saved_layout` and `keep_blank_rows`.
    """
    if saved_layout and not options.encoding:
        options = replace(options, encoding=saved_layout.file_options.encoding)
    inspector = _FileInspector(options, saved_layout, keep_blank_rows, split_bytes, sum(file.size for file in files))
    results = map_tasks(inspector.inspect_file, files[:1])
    if isinstance(results[0], _TextLayout):
        inspector = inspector.adopt_layout(results[0])
    results += map_tasks(inspector.inspect_file, files[1:])
    splits: list[InputSplit] = []
    for file, result in zip(files, results, strict=True):
        if isinstance(result, _TextLayout):
            offsets = _choose_range_offsets(file, result, split_bytes, thread_count)
            result = _split_text_file(FileSource(file, options.encoding), result, offsets, split_bytes, map_tasks)
        splits += [_FileSplit(file, reader) for reader in result]
    return splits


def _choose_range_offsets(file: InputFile, layout: _TextLayout, split_bytes: int, thread_count: int) -> list[int]:
    """Return the approximate start of each byte range of `file`."""
    dialect = layout.dialect
    # The first range must contain everything before the rows.
    data_offset = dialect.data_offset + layout.skipped_lines.max_bytes
    data_bytes = file.size - data_offset
    # Short lines need more memory as codes than as text.
    max_range_bytes = split_bytes * min(1, dialect.row_bytes / max(dialect.layout.width, _MIN_ROW_BYTES))
    # The scan for record boundaries does not decode backslash escapes.
    if not layout.is_divisible or dialect.parser.has_escapes or data_bytes <= max_range_bytes:
        return [0]
    range_count = math.ceil(data_bytes / max_range_bytes / thread_count) * thread_count
    range_count = min(range_count, int(data_bytes / dialect.row_bytes / _MIN_RANGE_ROWS))
    return [0, *(data_offset + data_bytes * index // range_count for index in range(1, range_count))]


def _split_text_file(
    source: FileSource, layout: _TextLayout, offsets: Sequence[int], split_bytes: int, map_tasks: TaskMapper
) -> list[_ChunkReader]:
    """Return a reader for the records of `source` from each of `offsets` to the next."""
    file = source.file
    dialect = layout.dialect
    block_bytes = min(dialect.parser.min_block_bytes, split_bytes // 32 + 1)
    dialect = replace(dialect, parser=replace(dialect.parser, min_block_bytes=block_bytes))
    sources = [source]
    if len(offsets) > 1:
        ranges = list(starmap(range, pairwise([*offsets, file.size])))
        scans = map_tasks(partial(scan_byte_range, file, dialect.delimiter), ranges)
        if not any(scan.has_escapes for scan in scans):  # An escape in one range changes the cells of all.
            starts = accumulate_positions(scans[:-1])
            bounds = zip(starts, [*starts[1:], None], strict=True)
            sources = [ByteRangeSource(file, dialect.delimiter, start, end) for start, end in bounds]

    readers: list[_ChunkReader] = []
    for index, range_source in enumerate(sources):
        range_source.skipped_line_numbers = layout.skipped_lines.line_numbers
        range_dialect = replace(dialect, data_offset=0) if index else dialect
        is_last = index == len(sources) - 1
        readers.append(partial(_read_range, range_source, range_dialect, layout.skipped_lines, is_last))
    preceding_sums = _sum_preceding_ranges(file, readers, map_tasks) if dialect.cleanup_policy.drops_totals else None
    readers[-1] = partial(_read_last_range, readers[-1], dialect, preceding_sums)
    return readers


def _sum_preceding_ranges(file: InputFile, readers: Sequence[_ChunkReader], map_tasks: TaskMapper) -> FloatArray | None:
    """Return the column sums of all `readers` but the last, or None unless `file` ends in a labelled totals row."""
    if len(readers) == 1:
        return None
    candidate = map_tasks(partial(_find_totals_candidate, file), readers[-1:])[0]
    if candidate is None:
        return None
    sums: FloatArray = np.sum(map_tasks(partial(_sum_range, candidate), readers[:-1]), axis=0)
    return sums


def _find_totals_candidate(file: InputFile, read_last_range: _ChunkReader) -> TotalsCandidate | None:
    with FileSource(file).open_stream() as stream:
        stream.seek(max(0, file.size - _TAIL_BYTES))
        tail = stream.read()
    # Parse the range only if the tail has a totals label, or if its rows are too long for it to hold the footer.
    may_have_totals = _TOTALS_CELL_PATTERN.search(tail) or tail.count(b"\n") <= MAX_FOOTER_LINES
    return cleanup.find_totals_candidate(read_last_range().table) if may_have_totals else None


def _sum_range(candidate: TotalsCandidate, read_range: _ChunkReader) -> FloatArray:
    table = read_range().table
    return compute_column_sums(table.columns, candidate, table.row_count)


def _read_range(source: FileSource, dialect: Dialect, skipped_lines: SkippedLines, is_last: bool) -> Chunk:
    table = read_rows(source, dialect, is_last)
    if not dialect.keep_blank_rows:
        table = cleanup.drop_blank_rows(table)
    cleaned = cleanup.drop_repeated_headers(table, dialect.cleanup_policy)
    if is_last:
        cleaned = cleanup.drop_footer(cleaned, dialect.cleanup_policy)
    return Chunk(skipped_lines.annotate_table(cleaned), table.row_count)


def _read_last_range(read_range: _ChunkReader, dialect: Dialect, preceding_sums: FloatArray | None) -> Chunk:
    return _create_final_chunk(cleanup.drop_totals(read_range().table, dialect.cleanup_policy, preceding_sums))


def _read_row_groups(source: FileSource, group_indices: list[int]) -> Chunk:
    table = read_parquet(source, group_indices)
    return Chunk(replace(table, file_options=FileOptions(format="parquet")), table.row_count)


def _read_entire_file(
    source: FileSource, options: FileOptions, saved_layout: SavedLayout | None, keep_blank_rows: bool
) -> Chunk:
    return _create_final_chunk(read_file(source, options, saved_layout, keep_blank_rows))


def _create_final_chunk(table: RawTable) -> Chunk:
    """Return `table`, the end of a file, as a chunk. Its footer does not shift the row numbers of the next file."""
    return Chunk(table, table.row_count if table.source_rows is None else int(table.source_rows.max(initial=-1)) + 1)
