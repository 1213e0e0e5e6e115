"""A dataset that was built from a profile, extended with the statistics that require a pass over the rows.

A profile describes each column separately, so it contains neither the combinations of several decisions nor the
weights of a value's rows. A sampled column also lacks the distribution of its numbers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, get_code_dtype, scale_to_integers
from rsr.base.errors import UsageError
from rsr.base.formatting import quote_value
from rsr.base.table import Attribute
from rsr.cluster.engine.shards import compute_sorted_union
from rsr.cluster.reading.lookups import ChunkColumnReader, RowLookup
from rsr.cluster.reading.remote_table import RemoteTable
from rsr.io.chunks import Chunk
from rsr.io.raw_table import RawTable
from rsr.preprocessing.binning import Cuts
from rsr.preprocessing.binning.class_ranges import IndexedColumn, LabelledChunk
from rsr.preprocessing.binning.default_cuts import BinStatistics
from rsr.preprocessing.binning.thresholds import ChunkReducer, Screening, screen_columns, select_screening_rows
from rsr.preprocessing.dataset import Dataset, ThresholdCandidates
from rsr.preprocessing.decisions import combine_decisions
from rsr.preprocessing.values.column import NumericColumn
from rsr.preprocessing.values.column_parser import ColumnParser

ROUND_WEIGHTS_FIX = "Round the weights to fewer digits."
_MAX_TOTAL_WEIGHT = 2**52


class RemoteWeights(NamedTuple):
    """The row weights, scaled to integers."""

    column_name: str
    entry_weights: IntArray
    lookup: RowLookup
    scale: float  # The power of ten by which the weights were multiplied.
    total: int
    sum_of_squares: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteDataset(Dataset):
    """A dataset whose columns have one element per profile entry instead of one per row."""

    remote_table: RemoteTable
    remote_weights: RemoteWeights | None

    @property
    def weight_lookup(self) -> RowLookup | None:
        return self.remote_weights.lookup if self.remote_weights else None

    @cached_property
    def encoded_decision(self) -> tuple[Attribute, IntArray] | None:
        """The decision attribute and its codes. With several decisions, there is one code per `_joint_keys` element."""
        if len(self.decisions) < 2:
            return self.encoded_decisions[0] if self.decisions else None
        attributes = [attribute for attribute, _ in self.encoded_decisions]
        codes = np.unravel_index(self._joint_keys, [attribute.value_count for attribute in attributes])
        return combine_decisions(list(zip(attributes, codes, strict=True)))

    @cached_property
    def class_lookup(self) -> RowLookup:
        if len(self.decisions) == 1:
            return self.remote_table.create_code_lookup(*self.encoded_decisions[0])
        return partial(_find_key_indices, self._joint_keys, self._joint_key_lookup)

    @cached_property
    def _joint_key_lookup(self) -> RowLookup:
        """A lookup that combines the codes of all decisions into one mixed-radix integer per row."""
        cardinalities = [attribute.value_count for attribute, _ in self.encoded_decisions]
        if np.prod(cardinalities, dtype=float) >= 2**62:
            raise UsageError("--decision columns with 2**62 or more value combinations require --backend local.")
        lookups = [
            self.remote_table.create_code_lookup(attribute, codes) for attribute, codes in self.encoded_decisions
        ]
        return partial(_compute_joint_keys, cardinalities, lookups)

    @cached_property
    def _joint_keys(self) -> IntArray:
        """The joint keys that occur, in ascending order, which is also the order of their classes."""
        chunk_keys = self.remote_table.map_chunks(_list_distinct_keys, shared=self._joint_key_lookup)
        return self.remote_table.cluster.reduce_results(chunk_keys, compute_sorted_union)

    def _open_threshold_chunks(self, candidates: ThresholdCandidates) -> tuple[ChunkReducer, Screening] | None:
        remote_table = self.remote_table
        cluster = remote_table.cluster
        lookups: list[RowLookup] = [
            partial(_read_numbers, remote_table.create_reader(column.encoding))
            if remote_table.is_sampled(column.encoding.name)
            else remote_table.create_entry_lookup(column.encoding.name, column.row_values)
            for column in candidates.continuous
        ]
        lookups += [
            remote_table.create_code_lookup(*column.encode_values(cuts)) for column, cuts in candidates.discrete
        ]
        weight_lookup = self.weight_lookup if self.weight_scale == 1 else None
        reader = _LabelledChunkReader(
            lookups, len(candidates.continuous), self.class_lookup, candidates.class_count, weight_lookup
        )
        largest_chunk = remote_table.get_chunks([int(np.argmax(remote_table.chunk_row_counts))])
        screening: Screening = cluster.gather_results(cluster.map_tasks(_screen_chunk, largest_chunk, shared=reader))[0]
        if not screening.has_candidates:
            return None
        chunks = remote_table.map_chunks(_LabelledChunkReader.read_chunk, shared=reader)

        def reduce_chunks[R](function: Callable[[LabelledChunk], R], merge: Callable[..., R]) -> R:
            return cluster.reduce_results(cluster.map_tasks(partial(_reduce_chunk, function, merge), chunks), merge)

        return reduce_chunks, screening


class _LabelledChunkReader(NamedTuple):
    column_lookups: Sequence[RowLookup]
    continuous_count: int
    class_lookup: RowLookup
    class_count: int
    weight_lookup: RowLookup | None

    def read_chunk(self, chunk: Chunk) -> LabelledChunk:
        columns = [IndexedColumn(lookup(chunk.table)) for lookup in self.column_lookups]
        classes = self.class_lookup(chunk.table)
        weights = self.weight_lookup(chunk.table) if self.weight_lookup else None
        row_indices = np.arange(len(classes))
        return LabelledChunk(columns, self.continuous_count, classes, self.class_count, row_indices, weights)


def _read_numbers(reader: ChunkColumnReader, table: RawTable) -> FloatArray:
    return reader.read_numeric_column(table).row_values


def _screen_chunk(reader: _LabelledChunkReader, chunk: Chunk) -> Screening:
    sample_rows = select_screening_rows(reader.class_lookup(chunk.table), reader.class_count)
    return screen_columns(reader.read_chunk(chunk.take_rows(np.sort(sample_rows))))


def _reduce_chunk[R](function: Callable[[LabelledChunk], R], merge: Callable[..., R], chunk: LabelledChunk) -> R:
    return merge(*map(function, chunk.split_rows()))


def build_remote_dataset(remote_table: RemoteTable, dataset: Dataset) -> RemoteDataset:
    """Return `dataset`, which was built from the profile of `remote_table`, with row weights and bin statistics."""
    weights = build_remote_weights(remote_table, dataset)
    statistics = _compute_bin_statistics(remote_table, dataset, weights)
    dataset = replace(dataset, weights=None, weight_scale=weights.scale if weights else 1, bin_statistics=statistics)
    inherited_fields = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    return RemoteDataset(**inherited_fields, remote_table=remote_table, remote_weights=weights)


def build_remote_weights(remote_table: RemoteTable, dataset: Dataset) -> RemoteWeights | None:
    """Return the weights in `dataset.weight_column` of `remote_table`, or None if there is no such column."""
    if dataset.weight_column is None:
        return None
    column = remote_table.get_profile_column(dataset.weight_column)
    remote_table.validate_not_sampled(column.name, ROUND_WEIGHTS_FIX)
    weights = ColumnParser(remote_table.profile, dataset.options).parse_as_numeric(column).numbers
    row_counts = column.count_entries()
    # The sum over all rows must stay exact, so the limit on the sum over the entries is scaled down.
    max_entry_total = int(_MAX_TOTAL_WEIGHT * (weights.sum() / (weights * row_counts).sum()))
    entry_weights, scale = scale_to_integers(weights, max_entry_total)
    return RemoteWeights(
        column_name=column.name,
        entry_weights=entry_weights,
        lookup=remote_table.create_entry_lookup(column.name, entry_weights),
        scale=scale,
        total=int((entry_weights * row_counts).sum()),
        sum_of_squares=float((np.square(entry_weights, dtype=float) * row_counts).sum()),
    )


def _compute_bin_statistics(
    table: RemoteTable, dataset: Dataset, weights: RemoteWeights | None
) -> dict[str, BinStatistics]:
    """Return, by name, the statistics of each column that needs cuts and whose distribution the profile lacks."""
    unprofiled = {}
    for column in (*dataset.conditions, *dataset.decisions):
        name = column.encoding.name
        has_cuts = column.encoding.cuts is not None or name in dataset.saved_cuts
        has_distribution = not (weights or table.is_sampled(name))
        if isinstance(column, NumericColumn) and not has_cuts and not has_distribution:
            unprofiled[name] = column
    width_cuts = dataset.list_adaptive_columns(unprofiled)
    if dataset.options.binning == "frequency":
        if weights:
            raise UsageError("--binning frequency with --weight requires --backend local.")
        for name in unprofiled:
            table.validate_not_sampled(name, "Exclude it with --ignore, or drop --binning frequency.")
    columns = {name: column for name, column in unprofiled.items() if name in width_cuts or table.is_sampled(name)}
    if not columns:
        return {}

    readers = [(table.create_reader(column.encoding), width_cuts.get(name, ())) for name, column in columns.items()]
    chunk_statistics = table.map_chunks(_compute_chunk_statistics, shared=_BinStatisticsQuery(readers, weights))
    statistics = table.cluster.reduce_results(chunk_statistics, _merge_chunk_statistics)
    for column, column_statistics in zip(columns.values(), statistics, strict=True):
        _validate_extremes(table, column, column_statistics)
    return dict(zip(columns, statistics, strict=True))


class _BinStatisticsQuery(NamedTuple):
    readers: Sequence[tuple[ChunkColumnReader, Cuts]]  # Each with its column's equal-width cuts.
    weights: RemoteWeights | None


def _compute_chunk_statistics(query: _BinStatisticsQuery, chunk: Chunk) -> list[BinStatistics]:
    weights = query.weights.lookup(chunk.table) if query.weights else None
    return [
        BinStatistics.compute_from_column(reader.read_numeric_column(chunk.table), cuts, weights)
        for reader, cuts in query.readers
    ]


def _merge_chunk_statistics(*chunk_statistics: list[BinStatistics]) -> list[BinStatistics]:
    return [BinStatistics.merge_parts(*column_parts) for column_parts in zip(*chunk_statistics, strict=True)]


def _validate_extremes(table: RemoteTable, column: NumericColumn, statistics: BinStatistics) -> None:
    """Raise InputError if `column` lacks the extremes: chunks sample it before its decimal mark and unit are known."""
    finite = column.numbers[np.isfinite(column.numbers)]
    histogram = statistics.build_histogram
    if len(finite) and (finite.min(), finite.max()) != (histogram.minima[0], histogram.maxima[-1]):
        cause = f"column {quote_value(column.encoding.name)} has inconsistent number formats"
        raise table.profile.create_error(cause, "Pass --decimal, or specify the column's bins with --cuts.")


def _compute_joint_keys(cardinalities: Sequence[int], lookups: Sequence[RowLookup], table: RawTable) -> IntArray:
    keys: IntArray = np.ravel_multi_index([lookup(table) for lookup in lookups], cardinalities)
    return keys


def _find_key_indices(sorted_keys: IntArray, key_lookup: RowLookup, table: RawTable) -> IntArray:
    indices: IntArray = sorted_keys.searchsorted(key_lookup(table))
    return indices.astype(get_code_dtype(len(sorted_keys)))


def _list_distinct_keys(key_lookup: RowLookup, chunk: Chunk) -> IntArray:
    return np.unique(key_lookup(chunk.table))
