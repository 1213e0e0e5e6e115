"""The entry point for writing: outputs a table's original cells in the format given by the target's suffix."""

import csv
import io
import os
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from rsr.base import progress
from rsr.base.errors import InputError, UsageError
from rsr.io.arrow import create_string_array
from rsr.io.atomic import STANDARD_STREAM, PathLike, replace_atomically
from rsr.io.formats.arff_writer import TypedColumn, write_arff
from rsr.io.formats.cell_output import format_entries, has_decimal_comma, is_untyped, parse_lossless_number, write_rows
from rsr.io.formats.typed_sources import LABEL_METADATA
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import ARCHIVE_SUFFIX, FORMAT_BY_SUFFIX, get_opener, split_suffixes
lazy from rsr.io.formats.workbook_writer import write_workbook

_READ_ONLY_SUFFIXES = frozenset({".xlsm", ".xls", ".ods", ".jsonl", ".ndjson", ARCHIVE_SUFFIX})


def get_output_format(target: PathLike) -> str:
    """Return the format for the suffix of `target`. Raise UsageError if it cannot be written."""
    if target == STANDARD_STREAM:
        return "csv"
    suffix, compression = split_suffixes(target)
    file_format = FORMAT_BY_SUFFIX.get(suffix) if _READ_ONLY_SUFFIXES.isdisjoint((suffix, compression)) else None
    if file_format is None or (compression and file_format in ("parquet", "xlsx")):
        raise UsageError(
            f"The name {os.fspath(target)!r} does not specify which format to write, or names an input-only format.\n"
            "Use the suffix .csv, .tsv or .arff (optionally followed by .gz, .bz2, .xz or .zst), .parquet or .xlsx; "
            "or pass - for CSV on standard output."
        )
    return file_format


def validate_has_columns(table: RawTable) -> None:
    if not table.columns:
        raise InputError("there is no column to write", "The reduct is empty, and there is no decision.")


def write_raw_table(table: RawTable, target: PathLike, typed_columns: Iterable[TypedColumn]) -> list[str]:
    """Write `table` to `target` (`-` is CSV on standard output). Return notes on what the format cannot store.

    `typed_columns` is iterated only for ARFF, so a generator costs the other formats nothing.
    """
    file_format = get_output_format(target)
    _, compression = split_suffixes(target)
    validate_has_columns(table)
    progress.report_progress("Writing the table")
    with replace_atomically(target) as temporary_path:
        if file_format == "parquet":
            pq.write_table(build_typed_table(table), temporary_path)
        elif file_format == "xlsx":
            write_workbook(table, temporary_path, os.fspath(target))
        else:
            with get_opener(compression)(temporary_path, "wb") as stream:
                if file_format == "arff":
                    write_arff(table, typed_columns, stream)
                else:
                    write_delimited(table, stream, file_format)
    return collect_output_notes(table, target)


def collect_output_notes(table: RawTable, target: PathLike) -> list[str]:
    """Return notes on the parts of `table` that the format of `target` cannot store."""
    if table.weights is not None and get_output_format(target) != "arff":
        target_name = "The output" if target == STANDARD_STREAM else os.fspath(target)
        return [f"{target_name} has no row weights; only ARFF holds them."]
    return []


def write_delimited(table: RawTable, stream: BinaryIO, file_format: str, header: bool = True) -> None:
    """Write `table` to `stream` in `file_format`, "csv" or "tsv", with the column names if `header` is set."""
    decimal_comma = table.decimal_comma or any(map(has_decimal_comma, table.columns))
    delimiter = ","
    if file_format == "tsv":
        delimiter = "\t"
    elif decimal_comma:  # Decimal commas are preserved, and are detected again in semicolon-delimited text.
        delimiter = ";"
    if header:
        header_line = io.StringIO()
        csv.writer(header_line, delimiter=delimiter).writerow(table.names)
        stream.write(header_line.getvalue().removesuffix("\r\n").encode() + b"\n")
    quoting_regex = '[",;|\t\r\n]' if delimiter == "," else f'["\r\n{delimiter}]'
    if len(table.columns) == 1:  # Other programs skip an empty line.
        quoting_regex += "|^$"
    quote, empty, question_mark = create_string_array(['"', "", "?"])
    formatted_entries = []
    for column in table.columns:
        missing_token = question_mark if column.declared_type in ("label", "numeric", "date") else empty
        texts = pc.coalesce(format_entries(column, decimal_comma), missing_token)
        quoted_texts = pc.binary_join_element_wise(quote, pc.replace_substring(texts, '"', '""'), quote, empty)
        formatted_entries.append(pc.if_else(pc.match_substring_regex(texts, quoting_regex), quoted_texts, texts))
    write_rows(table, formatted_entries, delimiter, stream)


def build_typed_table(table: RawTable, keep_text: bool = False) -> pa.Table:
    """Return `table` as an Arrow table. Untyped columns of plain numbers become numeric, unless `keep_text`.

    A column with a nominal encoding stays text, so that its type is the same in every batch.
    """
    arrays = [_build_typed_array(column, keep_text) for column in table.columns]
    fields = [
        pa.field(column.name, array.type, metadata=LABEL_METADATA if column.declared_type == "label" else None)
        for column, array in zip(table.columns, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _build_typed_array(column: RawColumn, keep_text: bool) -> pa.Array:
    if column.extension_entries is not None:
        return column.expand_cells(column.extension_entries)
    categories = column.categories
    if categories is not None and categories.dictionary.type == column.entries.type:
        indices = column.expand_cells(pc.index_in(column.entries, categories.dictionary))
        return pa.DictionaryArray.from_arrays(indices, categories.dictionary, ordered=categories.type.ordered)
    is_nominal = column.encoding is not None and column.encoding.kind == "nominal"
    if keep_text or is_nominal or not is_untyped(column):
        return column.expand_cells()
    texts = [text or None for text in column.get_texts()]
    present_texts = list(filter(None, texts))
    if not present_texts or any(parse_lossless_number(text) is None for text in present_texts):
        return column.expand_cells()
    has_only_integers = all(text.lstrip("-").isdigit() for text in present_texts)
    return column.expand_cells(create_string_array(texts).cast(pa.int64() if has_only_integers else pa.float64()))
