"""The column parser for a profile. Operations that need individual rows are delegated to the workers."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray, mix_hash_bits
from rsr.base.errors import UsageError
from rsr.base.options import ColumnSelector
from rsr.cluster.duplicate_keys import map_key_ranges
from rsr.cluster.reading.dataset import ROUND_WEIGHTS_FIX
from rsr.cluster.reading.lookups import ChunkColumnReader
from rsr.cluster.reading.remote_table import ProfiledTable
from rsr.io.chunks import Chunk
from rsr.io.column_names import ColumnResolver
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.binning.policy import are_integers
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.preprocessing.values.identifiers import Uniqueness, may_be_unique
from rsr.preprocessing.values.row_sampling import MAX_SAMPLE_ROWS, RowSampler


class RemoteColumnParser(ColumnParser):
    raw: ProfiledTable

    def drop_incomplete_rows(self, columns: Sequence[ParsedColumn]) -> ColumnParser:
        remote_table = self.raw.remote_table
        remote_table.drop_rows([remote_table.create_missing_lookup(column) for column in columns])
        return self.bind_rows(remote_table.profile)

    def filter_rows(self, is_kept: BoolArray, column: ColumnSelector | None) -> ColumnParser:
        assert column is not None  # `align_columns` rejects files with embedded row weights.
        remote_table = self.raw.remote_table
        name = self.raw.names[ColumnResolver(self.raw.names).resolve_column(column)]
        remote_table.validate_not_sampled(name, ROUND_WEIGHTS_FIX)
        remote_table.drop_rows([remote_table.create_entry_lookup(name, ~is_kept)])
        return self.bind_rows(remote_table.profile)

    def sample_rows(self, sampler: RowSampler, names: Sequence[str]) -> RawTable:
        remote_table = self.raw.remote_table
        if self.raw.row_count <= MAX_SAMPLE_ROWS:
            return remote_table.fetch_cells(np.arange(self.raw.row_count), names)
        select_rows = partial(_select_rows, remote_table.column_indices[sampler.column_name])
        row_indices = remote_table.gather_chunks(select_rows, remote_table.chunk_offsets, shared=sampler)
        return remote_table.fetch_cells(np.concatenate(row_indices), names)

    def find_mode(self, values: ParsedColumn, weights: IntArray | None) -> str | float | None:
        if weights is not None:
            raise UsageError("--missing mode with --weight requires --backend local.")
        fix = "Exclude it with --ignore, or drop --missing mode."
        self.raw.remote_table.validate_not_sampled(values.encoding.name, fix)
        return values.find_mode()

    def is_row_counter(self, numbers: FloatArray, full_column: RawColumn, is_first: bool) -> bool:
        if len(numbers) == full_column.row_count or not self.raw.remote_table.is_sampled(full_column.name):
            return super().is_row_counter(numbers, full_column, is_first)
        # A column sample includes the extremes, and the values of the remaining rows are known to be distinct.
        return numbers.min() in (0, 1) and bool(numbers.max() - numbers.min() + 1 == full_column.row_count)

    def measure_uniqueness(self, column: RawColumn, numeric: NumericColumn | None) -> Uniqueness:
        remote_table = self.raw.remote_table
        cluster = remote_table.cluster
        is_sampled = remote_table.is_sampled(column.name)
        is_candidate = is_sampled or may_be_unique(column)
        if not is_candidate or (numeric and not are_integers(numeric.numbers)):
            return Uniqueness(column.row_count, 0)
        if not is_sampled and not numeric:
            return super().measure_uniqueness(column, None)  # The profile has every entry's row count.

        reader = remote_table.create_reader(numeric.encoding) if numeric else None
        keys = remote_table.map_chunks(partial(_compute_row_keys, remote_table.column_indices[column.name], reader))
        key_counts = map_key_ranges(cluster, cluster.map_tasks(_hash_keys, keys), column.row_count, _count_keys)
        singleton_count, distinct_count = np.sum(key_counts, axis=0).tolist()
        is_increasing = bool(numeric) and _is_increasing(np.concatenate(cluster.compute_results(_get_endpoints, keys)))
        return Uniqueness(column.row_count, singleton_count, is_increasing, distinct_count)


def _select_rows(column_index: int, sampler: RowSampler, chunk: Chunk, first_row_index: int) -> IntArray:
    return sampler.select_rows(chunk.table.columns[column_index], first_row_index)


def _compute_row_keys(column_index: int, reader: ChunkColumnReader | None, chunk: Chunk) -> FloatArray:
    """Return one key per row of `chunk`: its number if `reader` parses a numeric column, else a hash of its text."""
    parsed_column = reader.read_column(chunk.table) if reader else None
    if isinstance(parsed_column, NumericColumn):
        return parsed_column.row_values
    column = chunk.table.columns[column_index]
    digests = (blake2b((text or "").encode(), digest_size=8).digest() for text in column.strings.to_pylist())
    hashes = np.frombuffer(b"".join(digests), np.uint64) >> np.uint64(11)  # A float64 holds 53 bits.
    return column.expand_to_rows(hashes.astype(float))


def _hash_keys(keys: FloatArray) -> IntArray:
    """Return a collision-free, uniformly distributed hash of each of `keys` that is not NaN."""
    normalized_keys = keys[~np.isnan(keys)] + 0.0  # Converts -0.0 to 0.0.
    return mix_hash_bits(normalized_keys.view(np.uint64))


def _count_keys(keys: IntArray) -> tuple[int, int]:
    """Return the number of `keys` that occur once, and the number of distinct keys."""
    counts = np.unique(keys, return_counts=True)[1]
    return int(np.count_nonzero(counts == 1)), len(counts)


def _is_increasing(keys: FloatArray) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _get_endpoints(keys: FloatArray) -> FloatArray:
    """Return the first and last of `keys` if they are strictly increasing, otherwise a non-increasing pair."""
    if len(keys) < 3:
        return keys
    return keys[[0, -1]] if _is_increasing(keys) else np.zeros(2)
