"""The entry point for reading: detects an input's format and returns its raw table."""

import os
from dataclasses import replace
from typing import Any

from rsr.base import progress
from rsr.base.errors import UsageError
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.formats import cleanup
from rsr.io.formats.arff_syntax import ARFF_PREFIX_PATTERN
from rsr.io.formats.skipped_lines import find_skipped_text_lines
from rsr.io.raw_table import RawTable, SavedLayout
from rsr.io.sources import sql
from rsr.io.sources.file import FORMAT_BY_SUFFIX, ZIP_SIGNATURE, Source
from rsr.io.sources.paths import is_file_set
lazy from rsr.io.concatenation import read_file_set
lazy from rsr.io.formats.arff import read_arff
lazy from rsr.io.formats.delimited import read_rows
lazy from rsr.io.formats.dialect import detect_dialect
lazy from rsr.io.formats.json_lines import is_json, read_json_lines
lazy from rsr.io.formats.typed_sources import read_in_memory_table, read_parquet
lazy from rsr.io.formats.workbook import read_workbook

_FORMAT_BY_SIGNATURE = {b"PAR1": "parquet", ZIP_SIGNATURE: "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}


def read_raw_table(
    data: Any, options: FileOptions, saved_layout: SavedLayout | None = None, keep_blank_rows: bool = False
) -> RawTable:
    """Return the raw table of `data`: a file, directory, glob or URL, `-` for standard input, or an in-memory table.

    With `saved_layout`, the file is a new batch of that table and is read with its layout, unless `options` override
    it or the batch clearly has another one. Blank rows are dropped unless `keep_blank_rows` is set.
    """
    progress.report_progress("Reading the table")
    if database_kind := sql.detect_database(data, options):
        table = sql.read_database(os.fspath(data), database_kind, options)
    elif isinstance(data, str | os.PathLike) and is_file_set(os.fspath(data)):
        table = read_file_set(os.fspath(data), options, saved_layout, keep_blank_rows)
    elif isinstance(data, str | os.PathLike):
        encoding = options.encoding or (saved_layout.file_options.encoding if saved_layout else None)
        table = read_file(Source(data, encoding), options, saved_layout, keep_blank_rows)
    else:
        validate_no_skip_rows(options, "a table in memory")
        table = read_in_memory_table(data)
    cleanup.validate_has_rows(table)
    return cleanup.deduplicate_column_names(table)


def validate_no_skip_rows(options: FileOptions, input_description: str) -> None:
    """Raise UsageError if `options.skip_rows` is set for `input_description`, an input without lines."""
    if options.skip_rows:
        raise UsageError(f"--skip-rows is for text files and workbooks; {input_description} has no lines.")


def detect_format(source: Source, options: FileOptions) -> str:
    """Return `options.format`, or else the format indicated by the suffix or the first bytes of `source`."""
    is_xls = source.suffix == ".xls"  # Many programs export delimited text or HTML under this suffix.
    suffix_format = None if is_xls else FORMAT_BY_SUFFIX.get(source.suffix)
    if file_format := options.format or suffix_format or _FORMAT_BY_SIGNATURE.get(source.read_signature()):
        return file_format
    prefix = source.read_prefix()
    sql.validate_not_a_database(prefix, source.name)
    if is_xls and prefix.lstrip().startswith(b"<"):
        raise source.create_error("this is HTML or XML, not a workbook", "Open it, and save it as .xlsx or .csv.")
    if is_json(prefix):
        return "jsonl"
    return "arff" if ARFF_PREFIX_PATTERN.match(prefix) else "csv"


def read_file(
    source: Source, options: FileOptions, saved_layout: SavedLayout | None = None, keep_blank_rows: bool = False
) -> RawTable:
    """Return the table in `source`, which may be empty or have duplicate names. See `read_raw_table`."""
    table = _read_content(source, options, saved_layout, keep_blank_rows)
    return replace(table, notes=(*source.archive_member.notes, *table.notes)) if source.archive_member else table


def _read_content(
    source: Source, options: FileOptions, saved_layout: SavedLayout | None, keep_blank_rows: bool
) -> RawTable:
    file_format = detect_format(source, options)
    if options.sheet is not None and file_format != "xlsx":
        raise UsageError(f"--sheet is for workbooks, but {source.name} is read as {file_format}.")
    if file_format == "parquet":
        validate_no_skip_rows(options, "a Parquet file")
        return replace(read_parquet(source), file_options=FileOptions(format=file_format))
    if file_format == "xlsx":
        table = read_workbook(source, options, saved_layout, keep_blank_rows)
    else:
        skipped_lines = find_skipped_text_lines(source, options, saved_layout)
        source.skipped_line_numbers = skipped_lines.line_numbers
        if file_format == "arff":
            return skipped_lines.annotate_table(read_arff(source))
        if file_format == "jsonl":
            is_declared = bool(options.format) or source.suffix in FORMAT_BY_SUFFIX
            return skipped_lines.annotate_table(read_json_lines(source, is_declared))
        table = skipped_lines.annotate_table(_read_delimited(source, options, saved_layout, keep_blank_rows))
    if not table.row_count:
        return table
    return cleanup.drop_blank_columns(table, saved_layout)


def _read_delimited(
    source: Source, options: FileOptions, saved_layout: SavedLayout | None, keep_blank_rows: bool
) -> RawTable:
    dialect = detect_dialect(source, options, saved_layout, keep_blank_rows)
    limits.validate_memory(source.size * dialect.memory_per_byte, source.name)
    table = read_rows(source, dialect)
    if not keep_blank_rows:
        table = cleanup.drop_blank_rows(table)
    return cleanup.drop_layout_rows(table, dialect.cleanup_policy)
