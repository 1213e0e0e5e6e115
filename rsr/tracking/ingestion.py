"""Conversion of input tables to the columns and records of a state."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.formatting import format_count, format_list, quote_value
from rsr.base.options import ReadOptions
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.raw_table import RawTable
from rsr.pipeline.batch import Batch, read_batch
from rsr.pipeline.loading import attach_cut_fitter, load_raw_table
from rsr.preprocessing.column_options import validate_na_columns
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_builder import build_dataset, drop_incomplete_rows
from rsr.preprocessing.values.column import NominalColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.preprocessing.values.seen_values import build_seen_values, format_respelling_notes
from rsr.roughsets.methods import Relation, is_binned_relation
from rsr.tracking.records import Records, TrackedColumn, pack_records
from rsr.tracking.summary import StateSummary


class RowBatch(NamedTuple):
    """The rows to add or remove."""

    raw: RawTable  # Without the rows that were dropped for missing cells.
    records: Records
    notes: list[str]


class ColumnBatch(NamedTuple):
    """The columns to add."""

    columns: list[TrackedColumn]
    column_cells: list[IntArray]
    notes: list[str]


def encode_tracked_columns(dataset: Dataset, relation: Relation) -> tuple[list[TrackedColumn], list[IntArray]]:
    """Return all columns of `dataset` in file order, and the stored cells of each."""
    _validate_unweighted(dataset.raw)
    is_binned = is_binned_relation(relation)
    table = dataset.binned if is_binned else dataset.unbinned
    columns: dict[str, TrackedColumn] = {}
    parsed_columns: dict[str, ParsedColumn] = {}
    for parsed, attribute in zip(dataset.conditions, table.attributes, strict=True):
        columns[attribute.name] = TrackedColumn.create_from_parsed(parsed, attribute, "attribute", is_binned)
        parsed_columns[attribute.name] = parsed
    for parsed, (attribute, _) in zip(dataset.decisions, dataset.encoded_decisions, strict=True):
        columns[attribute.name] = TrackedColumn.create_from_parsed(parsed, attribute, "decision", is_binned=True)
        parsed_columns[attribute.name] = parsed
    parser = ColumnParser(dataset.source, dataset.options).bind_rows(dataset.raw)
    for raw_column in dataset.raw.columns:
        if raw_column.name not in columns:
            parsed = parser.parse_column_leniently(raw_column)
            columns[raw_column.name] = TrackedColumn(parsed.encoding, "left out")
            parsed_columns[raw_column.name] = parsed
    names = dataset.raw.names
    column_cells = map_in_threads(
        lambda name: columns[name].encode_cells(parsed_columns[name]), names, should_parallelize(table.row_count)
    )
    return [columns[name] for name in names], column_cells


def read_row_batch(summary: StateSummary, table: Any, options: Mapping[str, Any], sign: int) -> RowBatch:
    """Return the rows of `table`, parsed like the initial table. `sign` is 1 for added rows and -1 for removed rows."""
    columns = summary.columns
    seen_values = {
        column.name: build_seen_values(column.labels, column.encoding) for column in columns if column.labels
    }
    saved_table = replace(summary.saved_table, seen_values=seen_values)
    parser = _align_columns(read_batch(table, saved_table, options, keep_blank_rows=False))
    notes = list(parser.raw.notes)
    _validate_unweighted(parser.raw)

    def parse_columns(requested_columns: Iterable[TrackedColumn]) -> list[ParsedColumn]:
        raw_columns = dict(zip(saved_table.names, parser.raw.columns, strict=True))
        return [
            parser.parse_with_encoding(raw_columns[column.name], column.encoding, lenient=column.role == "left out")
            for column in requested_columns
        ]

    decisions = parse_columns(column for column in columns if column.role == "decision")
    parser = drop_incomplete_rows(parser, decisions, notes, "no decision")
    if summary.options["missing"] == "drop":
        required_columns = [column for column in columns if column.role == "attribute" and not column.is_drop_exempt]
        parser = drop_incomplete_rows(parser, parse_columns(required_columns), notes, "a missing cell")
    parsed_columns = parse_columns(columns)
    notes += format_respelling_notes(column.note for column in parsed_columns)
    column_cells = []
    for column, parsed in zip(columns, parsed_columns, strict=True):
        is_numeric = column.role != "left out" and column.labels is None
        if is_numeric and (isinstance(parsed, NominalColumn) or parsed.tokens):
            cause = f"column {quote_value(column.name)} is numeric in the state, but has non-numeric cells"
            raise parser.raw.create_error(cause, "Replace them with numbers.")
        column_cells.append(column.encode_cells(parsed))
    if sign > 0:
        notes += _format_range_notes(columns, column_cells)
    return RowBatch(parser.raw, pack_records(columns, column_cells), notes)


def _align_columns(batch: Batch) -> ColumnParser:
    """Return a parser with the columns of `batch` in the state's order, matched by name if the tables have headers."""
    raw = batch.raw
    names = batch.saved.names
    is_headerless = batch.saved.layout.header is False and not raw.has_header
    if is_headerless and len(raw.columns) == len(names):
        return batch.parser  # Match by position: column changes do not renumber the generated names c1, c2, ...
    matched_columns = {name: batch.get_raw_column(name) for name in names if batch.has_column(name)}
    matched_names = {column.name for column in matched_columns.values()}
    mismatches = []
    if missing_names := [name for name in names if name not in matched_columns]:
        mismatches.append(f"lacks {format_list(missing_names)}")
    # A state from rsr 0.2 or earlier lacks the pandas index of its table.
    if extra_names := [
        column.name for column in raw.columns if column.name not in matched_names and not column.is_index
    ]:
        mismatches.append(f"also has {format_list(extra_names)}")
    if mismatches:
        raise raw.create_error(f"the table {' and '.join(mismatches)}", "Provide exactly the columns of the state.")
    return batch.parser.bind_rows(replace(raw, columns=tuple(matched_columns.values())))


def _format_range_notes(columns: Sequence[TrackedColumn], column_cells: Sequence[IntArray]) -> list[str]:
    """Return a note that lists the `columns` with values outside their fitted range, if there are any."""
    descriptions = [
        f"{column.name} ({format_count(row_count, 'row')})"
        for column, cells in zip(columns, column_cells, strict=True)
        if (row_count := column.count_out_of_range(cells))
    ]
    if not descriptions:
        return []
    return [f"Values outside the fitted range of the cuts are assigned to the outer bins: {format_list(descriptions)}."]


def read_column_batch(
    summary: StateSummary, stored_cells: Sequence[IntArray], table: Any, options: Mapping[str, Any]
) -> ColumnBatch:
    """Return the columns of `table`, parsed as by `init`. `stored_cells` has the cells of each of `summary.columns`."""
    added_na_options = ReadOptions(na=options.get("na", ()))
    missing_tokens = (*summary.options["na"], *added_na_options.missing_tokens)
    overrides = {**options, "na": missing_tokens, "no_decision": not summary.decisions}
    read_options = ReadOptions(**(summary.options | overrides))
    raw = load_raw_table(table, read_options)
    raw = replace(raw, columns=tuple(column for column in raw.columns if not column.is_index))  # It is no new column.
    validate_na_columns(added_na_options, raw)
    if raw.row_count != summary.row_count:
        cause = f"the table has {format_count(raw.row_count, 'row')}, but the state has {summary.row_count:,}"
        raise raw.create_error(cause, "Provide one row per tracked row, in order; write ? in a row that is empty.")
    tracked_names = {column.name for column in summary.columns}
    if duplicate_names := [name for name in raw.names if name in tracked_names]:
        cause = f"the state already has {format_list(duplicate_names)}"
        raise raw.create_error(cause, "Provide only new columns, with a header row.")
    missing_policy = "value" if read_options.missing == "drop" else read_options.missing  # Tracked rows must remain.
    dataset = build_dataset(ColumnParser(raw, replace(read_options.drop_decision(), missing=missing_policy)))
    # Supervised binning requires the tracked decision.
    decisions = tuple(
        column.decode_as_nominal(np.ascontiguousarray(cells))
        for column, cells in zip(summary.columns, stored_cells, strict=True)
        if column.role == "decision"
    )
    dataset = attach_cut_fitter(replace(dataset, decisions=decisions, options=read_options))
    columns, column_cells = encode_tracked_columns(dataset, summary.relation)
    notes = list(dataset.notes)
    if exempt_names := mark_drop_exempt_columns(summary, columns, column_cells):
        notes.append(f"--missing drop does not apply to {format_list(exempt_names)}, where a missing cell is a value.")
    return ColumnBatch(columns, column_cells, notes)


def mark_drop_exempt_columns(
    summary: StateSummary, columns: Sequence[TrackedColumn], column_cells: Sequence[IntArray]
) -> list[str]:
    """Exempt the attributes in `columns` that have missing cells from `--missing drop`, and return their names.

    Otherwise a tracked row with a missing cell would be dropped from every batch, and could never be removed.
    """
    if summary.options["missing"] == "drop":
        for column, cells in zip(columns, column_cells, strict=True):
            column.is_drop_exempt = column.role == "attribute" and column.has_missing(cells)
    return [column.name for column in columns if column.is_drop_exempt]


def _validate_unweighted(raw: RawTable) -> None:
    if raw.weights is not None:
        raise raw.create_error("weighted rows cannot be tracked", "Remove the weights, and repeat the rows instead.")
