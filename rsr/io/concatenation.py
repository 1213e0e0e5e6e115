"""The local reader of a directory, a glob or a URL: threads read its splits, and their chunks are concatenated."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate
from typing import override

import numpy as np

from rsr.base import threads
from rsr.base.errors import InputError
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.chunks import (
    Chunk,
    align_columns,
    cast_columns,
    concatenate_columns,
    finalize_table,
    find_common_type,
    get_stripped_names,
    get_value_types,
    merge_metadata,
)
from rsr.io.raw_table import RawColumn, RawTable, SavedLayout
from rsr.io.sources.inputs import TableInput, find_input
from rsr.io.splits import InputSplit, list_splits


@dataclass(frozen=True, eq=False, kw_only=True)
class ConcatenatedTable(RawTable):
    """The rows of several splits. An error at a row names the file and the line that hold it."""

    split_tables: Sequence[RawTable]  # without `source_rows`; they locate the errors
    split_offsets: Sequence[int]  # The index of each split's first row as `source_rows` counts them.

    @classmethod
    def create_from_table(
        cls, table: RawTable, split_tables: Sequence[RawTable], split_offsets: Sequence[int]
    ) -> ConcatenatedTable:
        table_fields = {field.name: getattr(table, field.name) for field in fields(RawTable)}
        return cls(**table_fields, split_tables=split_tables, split_offsets=split_offsets)

    @override
    def create_error(self, cause: str, fix: str, row_index: int | None = None) -> InputError:
        if row_index is None:
            return super().create_error(cause, fix)
        source_row = row_index if self.source_rows is None else int(self.source_rows[row_index])
        split_index = bisect_right(self.split_offsets, source_row) - 1
        return self.split_tables[split_index].create_error(cause, fix, source_row - self.split_offsets[split_index])


def map_sequentially[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The local `TaskMapper`. Threads would gain nothing, as the inspection of files holds the GIL."""
    return threads.map_in_threads(function, items, parallel=False)


def read_file_set(
    name: str,
    options: FileOptions,
    saved_layout: SavedLayout | None = None,
    keep_blank_rows: bool = False,
    split_bytes: int = sys.maxsize,
) -> RawTable:
    """Return the rows of all files of `name`, read in splits of `split_bytes`. See `read_raw_table`.

    By default a split is a file: the readers divide a large file among threads without a pass to find its records.
    """
    table_input = find_input(name, options)
    splits = list_splits(
        table_input.files, options, saved_layout, split_bytes, map_sequentially, keep_blank_rows=keep_blank_rows
    )
    return finalize_table(_concatenate_chunks(_read_chunks(table_input, splits)), table_input, saved_layout)


def _read_chunks(table_input: TableInput, splits: Sequence[InputSplit]) -> list[Chunk]:
    """Return the aligned chunks of `splits`. Raise InputError as soon as they exceed the memory limit."""
    first_chunk = splits[0].read_chunk()
    names = get_stripped_names(first_chunk.table)
    row_counts = [first_chunk.table.row_count]
    sizes = [file.size for file in table_input.files]
    has_thread_per_split = max(sizes) * threads.CPU_COUNT <= sum(sizes)  # Otherwise one file would outlast the others.

    def read_split(split: InputSplit) -> Chunk:
        with threads.disable_nested_threads(has_thread_per_split):
            chunk = align_columns(split.read_chunk(), names)
        row_counts.append(chunk.table.row_count)
        limits.validate_memory(limits.estimate_table_bytes(sum(row_counts), len(names)), table_input.name)
        return chunk

    return [first_chunk, *threads.map_in_threads(read_split, splits[1:], has_thread_per_split)]


def _concatenate_chunks(chunks: list[Chunk]) -> RawTable:
    """Return the concatenation of the aligned `chunks`, which are consumed to free their memory."""
    common_types = {
        index: find_common_type(frozenset().union(*(get_value_types(part.entries) for part in parts)))
        for index, parts in enumerate(zip(*(chunk.table.columns for chunk in chunks), strict=True))
        if len({part.entries.type for part in parts}) > 1
    }
    offsets = [0, *accumulate(chunk.split_row_count for chunk in chunks)]
    tables = [cast_columns(common_types, chunk).table for chunk in chunks]
    chunks.clear()

    weights = None
    if any(table.weights is not None for table in tables):
        weights = np.concatenate(
            [np.ones(table.row_count) if table.weights is None else table.weights for table in tables]
        )
    source_rows = None
    if any(table.source_rows is not None for table in tables):
        rows = (np.arange(table.row_count) if table.source_rows is None else table.source_rows for table in tables)
        source_rows = np.concatenate([offset + split_rows for offset, split_rows in zip(offsets, rows, strict=False)])

    parts_by_index = dict(enumerate(zip(*(table.columns for table in tables), strict=True)))
    tables = [replace(table, columns=(), weights=None, source_rows=None) for table in tables]

    def concatenate_column(index: int) -> RawColumn:
        return concatenate_columns(parts_by_index.pop(index))

    columns = threads.map_in_threads(concatenate_column, list(parts_by_index), threads.should_parallelize(offsets[-1]))
    table = replace(merge_metadata(tables), columns=tuple(columns), weights=weights, source_rows=source_rows)
    return ConcatenatedTable.create_from_table(table, tables, offsets[:-1])
