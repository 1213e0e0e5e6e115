"""Profiles: the distinct entries of each column with their row counts, computed per chunk and then merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rsr.base.options import ReadOptions
from rsr.cluster.reading.column_sample import ColumnSampler
from rsr.io.chunks import Chunk, concatenate_columns, count_table_bytes, get_value_types, merge_metadata
from rsr.io.raw_table import RawColumn, RawTable

_MIN_COLUMN_ENTRY_LIMIT = 2000  # regardless of the number of columns


@dataclass(frozen=True)
class TableProfile:
    table: RawTable  # Each entry once, with its row count in `code_counts`.
    chunk_row_counts: list[int]
    split_row_counts: list[int]
    column_types: list[frozenset[pa.DataType]]  # The storage types of each column across the chunks.
    mismatched_columns: frozenset[int] = frozenset()  # Their entries are incomplete, because their types differ.
    sampled_columns: frozenset[int] = frozenset()  # `table` has only a sample of their entries.

    def __sizeof__(self) -> int:
        return count_table_bytes(self.table)


def profile_chunk(options: ReadOptions, max_entries: int, chunk: Chunk) -> TableProfile:
    """Return the profile of `chunk`. `max_entries` limits the entries of all columns together."""
    # Copy each column: its cached properties would otherwise stay in the chunk, where Dask does not count them.
    columns = tuple(_collapse_rows(replace(column).deduplicated) for column in chunk.table.columns)
    table = replace(chunk.table, columns=columns, source_rows=None, find_line_number=None)
    column_types = [get_value_types(column.entries) for column in columns]
    profile = TableProfile(table, [chunk.table.row_count], [chunk.split_row_count], column_types)
    return _truncate_profile(profile, max_entries, options)


def _collapse_rows(column: RawColumn) -> RawColumn:
    """Return `column` with one code per entry, and each entry's row count in `code_counts`."""
    return replace(column, codes=np.arange(len(column.entries), dtype=np.uint32), code_counts=column.count_entries())


def merge_profiles(options: ReadOptions, max_entries: int, *profiles: TableProfile) -> TableProfile:
    """Return the profile of the concatenated chunks of `profiles`, truncated to `max_entries`."""
    tables = [profile.table for profile in profiles]
    mismatched_columns = set[int]().union(*(profile.mismatched_columns for profile in profiles))
    columns = []
    for index, parts in enumerate(zip(*(table.columns for table in tables), strict=True)):
        if len({part.entries.type for part in parts}) > 1:
            mismatched_columns.add(index)
        columns.append(parts[0] if index in mismatched_columns else _merge_columns(parts))
    types_by_column = zip(*(profile.column_types for profile in profiles), strict=True)
    merged = TableProfile(
        table=replace(merge_metadata(tables), columns=tuple(columns)),
        chunk_row_counts=[count for profile in profiles for count in profile.chunk_row_counts],
        split_row_counts=[count for profile in profiles for count in profile.split_row_counts],
        column_types=[frozenset().union(*types) for types in types_by_column],
        mismatched_columns=frozenset(mismatched_columns),
        sampled_columns=frozenset[int]().union(*(profile.sampled_columns for profile in profiles)),
    )
    return _truncate_profile(merged, max_entries, options)


def _merge_columns(parts: Sequence[RawColumn]) -> RawColumn:
    row_counts = np.concatenate([part.count_entries() for part in parts])
    return _collapse_rows(replace(concatenate_columns(parts), code_counts=row_counts))


def _truncate_profile(profile: TableProfile, max_entries: int, options: ReadOptions) -> TableProfile:
    """Return `profile` with a sample in place of each column that exceeds its part of `max_entries`."""
    columns = list(profile.table.columns)
    entry_counts = [len(column.entries) for column in columns]
    limit = max(_MIN_COLUMN_ENTRY_LIMIT, _compute_column_entry_limit(entry_counts, max_entries, options))
    sampled_columns = profile.sampled_columns | {index for index, count in enumerate(entry_counts) if count > limit}
    sampler = ColumnSampler(profile.table, options)
    for index in sampled_columns:
        entry_indices, row_counts = sampler.sample_entries(columns[index])
        columns[index] = replace(columns[index].take_rows(entry_indices), code_counts=row_counts)
    return replace(profile, table=replace(profile.table, columns=tuple(columns)), sampled_columns=sampled_columns)


def _compute_column_entry_limit(entry_counts: Sequence[int], max_entries: int, options: ReadOptions) -> int:
    """Return an equal part of `max_entries`, as samples transfer faster; the most that fits if `options` need all."""
    needs_all_entries = (
        options.bin_setting == "none"
        or options.keeps_identifiers
        or options.binning == "frequency"
        or options.missing == "mode"
    )
    if not needs_all_entries:
        return max_entries // len(entry_counts)
    sorted_counts = np.sort(entry_counts)
    excess_counts = sorted_counts[sorted_counts.cumsum() > max_entries]
    return int(excess_counts[0]) - 1 if len(excess_counts) else max_entries
