"""Reading of a large batch one split at a time, so that memory does not grow with its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rsr.base import progress
from rsr.base.options import FileOptions
from rsr.io.chunks import align_columns, get_stripped_names, merge_metadata
from rsr.io.concatenation import ConcatenatedTable, map_sequentially
from rsr.io.formats import cleanup
from rsr.io.raw_table import RawTable, SavedLayout
from rsr.io.sources.inputs import TableInput, find_input
from rsr.io.sources.sql import detect_database
from rsr.io.splits import InputSplit, list_splits

_SPLIT_BYTES = 1 << 23  # Smaller splits save little memory, and each has an overhead per column.


def stream_raw_tables(name: str, options: FileOptions, saved_layout: SavedLayout) -> Iterator[RawTable] | None:
    """Return the chunks of the batch `name` that have rows, blank ones included. The last has the notes of all.

    Return None for a database, or if the first chunk has a blank column: only all rows show whether that is dropped.
    """
    if detect_database(name, options):
        return None
    table_input = find_input(name, options)
    splits = list_splits(table_input.files, options, saved_layout, _SPLIT_BYTES, map_sequentially, keep_blank_rows=True)
    first = splits[0].read_chunk().table
    if len(cleanup.drop_blank_columns(first, saved_layout).columns) < len(first.columns):
        return None
    return map(cleanup.deduplicate_column_names, _iterate_tables(table_input, first, splits[1:]))


def _iterate_tables(table_input: TableInput, table: RawTable, splits: Sequence[InputSplit]) -> Iterator[RawTable]:
    """Yield `table`, the first chunk, and the chunks of `splits`. Each is yielded once another with rows follows."""
    names = get_stripped_names(table)
    metadata = replace(table, source=table_input.name, columns=(), notes=(*table_input.notes, *table.notes))
    first_row = 0  # The index of the first row of `table` in its file, if that has no lines.

    def attach_metadata() -> RawTable:
        combined = replace(metadata, columns=table.columns, weights=table.weights, source_rows=table.source_rows)
        return ConcatenatedTable.create_from_table(combined, [replace(table, source_rows=None)], [-first_row])

    for index, split in enumerate(splits, 1):
        progress.report_progress("Reading the table", index / (len(splits) + 1))
        next_table = align_columns(split.read_chunk(), names).table
        metadata = merge_metadata([metadata, next_table])
        if not next_table.row_count:
            continue
        if table.row_count:
            yield attach_metadata()
        is_next_row_group = next_table.source == table.source and next_table.find_line_number is None
        first_row = first_row + table.row_count if is_next_row_group else 0
        table = next_table
    cleanup.validate_has_rows(attach_metadata())
    yield attach_metadata()
