"""The tasks that load chunks on the workers and extract cells from them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rsr.base.errors import InputError, UsageError
from rsr.base.options import FileOptions
from rsr.cluster.scheduling import Cluster, Future
from rsr.io.arrow import convert_to_numpy
from rsr.io.chunks import Chunk, align_columns, get_stripped_names
from rsr.io.formats.typed_sources import read_in_memory_table
from rsr.io.raw_table import RawTable, SavedLayout
from rsr.io.read import validate_no_skip_rows
from rsr.io.sources.inputs import TableInput, find_input
from rsr.io.splits import InputSplit, list_splits

type ChunkLoader = Callable[[Sequence[int] | None], list[Future]]  # Loads the splits at some indices, or all splits.


def find_dask_input(table: Any, options: FileOptions) -> TableInput:
    """Return the files of `table`, or no files if it is a Dask DataFrame. This does not require a cluster."""
    if hasattr(table, "to_delayed"):
        validate_no_skip_rows(options, "a table in memory")
        return TableInput("the table", [])
    if not isinstance(table, str | os.PathLike) or table == "-":
        raise UsageError("On Dask, the table must be a path, a directory, a glob, a URL or a Dask DataFrame.")
    return find_input(table, options)


def create_partition_loader(cluster: Cluster, frame: Any) -> ChunkLoader:
    """Return a loader of one chunk per partition of the Dask DataFrame `frame`."""
    partitions = frame.to_delayed()
    return lambda indices: cluster.map_partitions(_read_partition, _take_items(partitions, indices))


def create_split_loader(
    cluster: Cluster, table_input: TableInput, options: FileOptions, saved_layout: SavedLayout | None
) -> ChunkLoader:
    """Return a loader of one chunk per split of `table_input`, in row order. `saved_layout` replaces detection."""
    files = table_input.files
    splits = list_splits(
        files, options, saved_layout, cluster.chunk_bytes, cluster.compute_results, thread_count=cluster.thread_count
    )
    names = cluster.compute_results(_read_column_names, splits[:1])[0] if len(files) > 1 else None
    return lambda indices: cluster.map_round_robin(partial(_read_split, names), _take_items(splits, indices))


def _take_items[T](items: Sequence[T], indices: Sequence[int] | None) -> Sequence[T]:
    return items if indices is None else [items[index] for index in indices]


def _read_column_names(split: InputSplit) -> list[str]:
    return get_stripped_names(split.read_chunk().table)


def _read_split(expected_names: list[str] | None, split: InputSplit) -> Chunk:
    chunk = split.read_chunk()
    if chunk.table.weights is not None:
        cause = "the file has row weights, which the Dask backend does not support"
        raise chunk.table.create_error(cause, "Use --backend local.")
    return _drop_nested_values(chunk if expected_names is None else align_columns(chunk, expected_names))


def _read_partition(frame: Any) -> Chunk:
    table = read_in_memory_table(frame)
    return _drop_nested_values(Chunk(table, table.row_count))


def _drop_nested_values(chunk: Chunk) -> Chunk:
    """Return `chunk` with nulls in its nested columns, whose values can be neither counted nor compared."""
    columns = (
        replace(column, entries=column.strings) if column.declared_type == "nested" else column
        for column in chunk.table.columns
    )
    return replace(chunk, table=replace(chunk.table, columns=tuple(columns)))


def extract_columns(column_indices: Sequence[int], chunk: Chunk) -> RawTable:
    columns = tuple(chunk.table.columns[index].deduplicated for index in column_indices)
    return replace(chunk.table, columns=columns, find_line_number=None)


def locate_entry_error(column_index: int, entries: pa.Array, cause: str, fix: str, chunk: Chunk) -> InputError | None:
    """Return an error located at the first cell of column `column_index` that is one of `entries`, or None."""
    column = chunk.table.columns[column_index]
    entry_indices = convert_to_numpy(pc.indices_nonzero(pc.is_in(column.entries, entries)), np.int64).tolist()
    return chunk.table.create_entry_error(column, entry_indices, cause, fix) if entry_indices else None
