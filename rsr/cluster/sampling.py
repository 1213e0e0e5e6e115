"""Distributed sampling that selects the same rows as a local run, regardless of how the input is split.

The draw depends only on counts: one pass counts each chunk, the client draws, and a second pass locates the rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.errors import UsageError
from rsr.base.options import MethodParameters
from rsr.cluster.reading.dataset import RemoteDataset, build_remote_weights
from rsr.cluster.reading.lookups import RowLookup
from rsr.cluster.reading.remote_table import RemoteTable
from rsr.io.chunks import Chunk
from rsr.io.column_names import ColumnResolver
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_sample import MAX_SELECTION_SAMPLE_ROWS, DatasetSample, encode_sorted_classes
from rsr.preprocessing.sampling import compute_sample_offsets, draw_stratified_ranks, draw_systematic_sample
from rsr.preprocessing.values.column import NominalColumn
from rsr.preprocessing.values.column_parser import ColumnParser


class _StratifiedRows(NamedTuple):
    row_indices: IntArray  # ascending
    classes: IntArray  # one per drawn row
    class_counts: IntArray  # in the full table


def draw_remote_sample(remote_table: RemoteTable, dataset: Dataset, parameters: MethodParameters) -> DatasetSample:
    """Return the sample that `draw_dataset_sample` returns for `dataset` and `parameters` in a local run."""
    if len(dataset.decisions) > 1:
        raise UsageError("select with several decisions requires --backend local.")
    (decision,) = dataset.decisions
    profile = remote_table.profile
    seed = int(parameters.seed or 0)
    encoded_classes = encode_sorted_classes(decision)
    if encoded_classes is None:
        class_counts: IntArray = np.array([profile.row_count])
        (row_indices,) = draw_stratified_ranks(class_counts, seed, MAX_SELECTION_SAMPLE_ROWS)
        fetched = remote_table.fetch_cells(row_indices, profile.names)
        sampled_decision = remote_table.parse_fetched_column(decision, fetched)
    else:
        attribute, codes = encoded_classes
        class_lookup = remote_table.create_code_lookup(attribute, codes)
        row_indices, classes, class_counts = _draw_stratified_rows(
            remote_table, class_lookup, attribute.value_count, seed
        )
        fetched = remote_table.fetch_cells(row_indices, profile.names)
        sampled_decision = NominalColumn(attribute.encoding, classes, tuple(attribute.labels))

    weights = None
    if table_weights := build_remote_weights(remote_table, dataset):
        weights = table_weights.entry_weights.take(remote_table.find_entry_indices(table_weights.column_name, fetched))
    groups = None
    if parameters.group is not None:
        group_column = profile.columns[ColumnResolver(profile.names).resolve_column(parameters.group)]
        group_labels = ColumnParser(profile, dataset.options).parse_as_nominal(group_column, nominal=True)
        _, groups = remote_table.parse_fetched_column(group_labels, fetched).encode_values()
    conditions = tuple(remote_table.parse_fetched_column(column, fetched) for column in dataset.conditions)
    return DatasetSample(conditions, sampled_decision, weights, groups, class_counts).renumber_codes()


def draw_remote_baseline_rows(dataset: RemoteDataset, size: int) -> IntArray:
    """Return the row indices that `draw_systematic_sample` returns for `dataset` and `size` in a local run."""
    remote_table = dataset.remote_table
    weights = dataset.remote_weights
    if weights is None:
        return draw_systematic_sample(remote_table.profile.row_count, size)
    offsets = compute_sample_offsets(weights.total, weights.sum_of_squares, size, weights.scale == 1)
    chunk_weights = np.array(remote_table.gather_chunks(_sum_weights, shared=weights.lookup))
    chunk_ends = chunk_weights.cumsum()
    chunk_starts = (chunk_ends - chunk_weights).tolist()
    offsets_by_chunk = np.split(offsets, offsets.searchsorted(chunk_ends[:-1], "right"))
    chunk_rows = remote_table.gather_chunks(_locate_weights, chunk_starts, offsets_by_chunk, shared=weights.lookup)
    return _convert_to_table_rows(remote_table, chunk_rows)


def _draw_stratified_rows(table: RemoteTable, class_lookup: RowLookup, class_count: int, seed: int) -> _StratifiedRows:
    counts = np.array(table.gather_chunks(partial(_count_classes, class_count), shared=class_lookup))  # chunk x class
    preceding_counts = counts.cumsum(axis=0) - counts
    class_counts = counts.sum(axis=0)
    ranks_by_class = draw_stratified_ranks(class_counts, seed, MAX_SELECTION_SAMPLE_ROWS)
    classes = np.repeat(np.arange(class_count), [len(class_ranks) for class_ranks in ranks_by_class])
    ranks = np.concatenate(ranks_by_class)

    sorted_indices = []  # Per chunk, the indices of its drawn rows after a stable sort by class.
    for chunk_counts, chunk_preceding_counts in zip(counts, preceding_counts, strict=True):
        chunk_ranks = ranks - chunk_preceding_counts[classes]
        is_in_chunk = (chunk_ranks >= 0) & (chunk_ranks < chunk_counts[classes])
        class_starts = chunk_counts.cumsum() - chunk_counts
        sorted_indices.append(class_starts[classes[is_in_chunk]] + chunk_ranks[is_in_chunk])
    located = table.gather_chunks(_locate_sorted_rows, sorted_indices, shared=class_lookup)
    row_indices = _convert_to_table_rows(table, [chunk_rows for chunk_rows, _ in located])
    return _StratifiedRows(row_indices, np.concatenate([codes for _, codes in located]), class_counts)


def _count_classes(class_count: int, class_lookup: RowLookup, chunk: Chunk) -> IntArray:
    return np.bincount(class_lookup(chunk.table), minlength=class_count)


def _locate_sorted_rows(class_lookup: RowLookup, chunk: Chunk, sorted_indices: IntArray) -> tuple[IntArray, IntArray]:
    """Return the ascending indices and the classes of the rows at `sorted_indices` of `chunk` sorted by class."""
    classes = class_lookup(chunk.table)
    row_indices = np.sort(classes.argsort(kind="stable")[sorted_indices])
    return row_indices, classes[row_indices]


def _sum_weights(weight_lookup: RowLookup, chunk: Chunk) -> int:
    return int(weight_lookup(chunk.table).sum())


def _locate_weights(weight_lookup: RowLookup, chunk: Chunk, preceding_weight: int, offsets: FloatArray) -> IntArray:
    """Return, for each of `offsets`, the first row of `chunk` at which the table's cumulative weight reaches it."""
    row_indices: IntArray = (preceding_weight + weight_lookup(chunk.table).cumsum()).searchsorted(offsets)
    return row_indices


def _convert_to_table_rows(table: RemoteTable, rows_by_chunk: list[IntArray]) -> IntArray:
    return np.concatenate([offset + rows for offset, rows in zip(table.chunk_offsets, rows_by_chunk, strict=True)])
