"""Scoring of sparse tables in time proportional to their stored cells: those that differ from their column's default.

A column splits only the blocks in which it has a stored cell. Its score is therefore the measure of the current blocks
plus a delta for each such block. A greedy step leaves most blocks unchanged, so their deltas are cached.

Reducing the benchmark table `very-sparse` (10,000 x 3,000) takes over 5 times as long without this module.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import FloatArray, IntArray, flag_equal_to_previous, mix_hash_bits
from rsr.roughsets.measures import Measure

_MIN_CELLS = 1 << 22  # Dense counting is fast enough for smaller tables.
_MAX_DENSITY = 0.02  # A stored cell costs about as much as 50 cells in dense counting.
_MAX_CLASSES = 64  # Counts are dense in the classes.
_SAMPLE_ROWS = 63  # The default values and the density are estimated from this many rows.
_CELLS_PER_BATCH = 1 << 22  # Bounds the memory of the scan for stored cells.
_MAX_ITEMS_PER_CELL = 8  # With fewer table items per stored cell of a block, dense counting is faster than sorting.


class _BlockDelta(NamedTuple):
    """The change in the measure of one block when it is split by each of `columns`."""

    columns: IntArray
    amounts: FloatArray


@dataclass
class _DeltaCache:
    """The deltas of the most recently scored blocks, keyed by a hash of their rows, and their sum per column."""

    deltas: dict[int, _BlockDelta]
    totals: FloatArray


def should_try_sparse_scoring(column_count: int, candidate_count: int, row_count: int) -> bool:
    """Return whether `candidate_count` and `row_count` are high enough to justify scoring all columns at once."""
    return 4 * candidate_count >= column_count and candidate_count * row_count > _MIN_CELLS // 64


class SparseTable:
    """The stored cells in row-major order. An item is a pair of a column and one of its non-default values."""

    def __init__(self, codes: IntArray, default_codes: IntArray, classes: IntArray, weights: IntArray | None) -> None:
        self._column_count, row_count = codes.shape
        step = max(1, _CELLS_PER_BATCH // row_count)
        flat_indices = [
            np.flatnonzero(codes[start : start + step] != default_codes[start : start + step, None]) + start * row_count
            for start in range(0, self._column_count, step)
        ]
        cell_columns, cell_rows = np.divmod(np.concatenate(flat_indices), row_count)
        cell_codes = codes[cell_columns, cell_rows]
        max_cardinality = int(cell_codes.max(initial=0)) + 1
        item_keys, cell_items = np.unique(cell_columns * max_cardinality + cell_codes, return_inverse=True)
        self._item_columns = item_keys // max_cardinality
        self._cell_items = cell_items[np.argsort(cell_rows, kind="stable")]
        self._row_lengths = np.bincount(cell_rows, minlength=row_count)
        self._row_starts = np.cumsum(self._row_lengths) - self._row_lengths
        self._classes = classes.astype(np.intp)
        self._class_count = int(classes.max()) + 1
        self._weights = weights
        self._row_hashes = mix_hash_bits(np.arange(1, row_count + 1, dtype=np.uint64))
        self._caches: dict[Measure, _DeltaCache] = {}

    @classmethod
    def create_if_sparse(
        cls, codes: IntArray, classes: IntArray | None, weights: IntArray | None
    ) -> SparseTable | None:
        """Return the sparse form of `codes`, or None if dense counting is as fast."""
        if codes.size < _MIN_CELLS or classes is None or classes.max() >= _MAX_CLASSES:
            return None
        sample = np.sort(codes[:, np.linspace(0, codes.shape[1] - 1, _SAMPLE_ROWS, dtype=np.intp)], axis=1)
        default_codes = sample[:, _SAMPLE_ROWS // 2]
        is_sparse = np.count_nonzero(sample != default_codes[:, None]) < _MAX_DENSITY * sample.size
        return cls(codes, default_codes, classes, weights) if is_sparse else None

    def score_columns(self, measure: Measure, rows: IntArray, block_ids: IntArray, block_count: int) -> FloatArray:
        """Return the value of `measure` after splitting by each column. `block_ids` has one element per `rows`."""
        deadline.check_deadline()
        class_counts = self._count_classes(block_ids, block_count, rows)
        block_hashes = np.zeros(block_count, np.uint64)
        np.add.at(block_hashes, block_ids, self._row_hashes.take(rows))
        blocks_by_hash = {block_hash: block for block, block_hash in enumerate(block_hashes.tolist())}

        # Remove the cache during the update, so that an interruption cannot leave it inconsistent.
        cache = self._caches.pop(measure, None) or _DeltaCache({}, self._sum_deltas([]))
        stale_deltas = [cache.deltas.pop(key) for key in sorted(cache.deltas.keys() - blocks_by_hash.keys())]
        if len(stale_deltas) >= len(cache.deltas):  # Recomputing the sum also discards rounding errors.
            cache.totals = self._sum_deltas(list(cache.deltas.values()))
        else:
            cache.totals -= self._sum_deltas(stale_deltas)
        is_new = np.zeros(block_count, bool)
        is_new[[blocks_by_hash[key] for key in blocks_by_hash.keys() - cache.deltas.keys()]] = True
        is_large = _MAX_ITEMS_PER_CELL * np.bincount(block_ids, self._row_lengths.take(rows)) > len(self._item_columns)
        large_blocks = np.flatnonzero(is_new & is_large)
        deltas = [
            self._compute_large_delta(measure, rows[block_ids == block], class_counts[:, block])
            for block in large_blocks
        ]
        is_small = is_new & ~is_large
        if is_small.any():
            row_mask = is_small.take(block_ids)
            small_block_ids = (np.cumsum(is_small) - 1).take(block_ids[row_mask])
            deltas += self._compute_small_deltas(measure, rows[row_mask], small_block_ids, class_counts[:, is_small])
        new_hashes = [*block_hashes[large_blocks].tolist(), *block_hashes[is_small].tolist()]
        cache.deltas.update(zip(new_hashes, deltas, strict=True))
        cache.totals += self._sum_deltas(deltas)
        self._caches[measure] = cache
        scores: FloatArray = np.maximum(_measure_groups(measure, class_counts).sum() + cache.totals, 0)
        return scores

    def _count_classes(self, group_ids: IntArray, group_count: int, rows: IntArray) -> FloatArray:
        """Return the weighted counts with the shape classes x groups. `group_ids` has one element per `rows`."""
        weights = None if self._weights is None else self._weights.take(rows)
        keys = self._classes.take(rows) * group_count + group_ids
        return np.bincount(keys, weights, self._class_count * group_count).reshape(self._class_count, -1).astype(float)

    def _sum_deltas(self, deltas: list[_BlockDelta]) -> FloatArray:
        if not deltas:
            return np.zeros(self._column_count)
        columns, amounts = map(np.concatenate, zip(*deltas, strict=True))
        return np.bincount(columns, amounts, self._column_count).astype(float)

    def _gather_items(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """Return the concatenated items of `rows`, and the number of items in each row."""
        row_lengths = self._row_lengths.take(rows)
        cell_indices = np.repeat(self._row_starts.take(rows) - (np.cumsum(row_lengths) - row_lengths), row_lengths)
        cell_indices += np.arange(len(cell_indices))
        return self._cell_items.take(cell_indices), row_lengths

    def _compute_large_delta(self, measure: Measure, rows: IntArray, class_counts: FloatArray) -> _BlockDelta:
        """Return the delta of the block `rows`, which contains a large fraction of all items, by dense counting."""
        item_count = len(self._item_columns)
        keys, row_lengths = self._gather_items(rows)
        keys += np.repeat(self._classes.take(rows) * item_count, row_lengths)
        weights = None if self._weights is None else np.repeat(self._weights.take(rows), row_lengths)
        counts = np.bincount(keys, weights, self._class_count * item_count).reshape(self._class_count, item_count)
        items = np.flatnonzero(counts.any(axis=0))
        columns, split_ids = _index_runs(self._item_columns.take(items))
        part_counts = counts.take(items, axis=1).astype(float)
        return _BlockDelta(columns, _compute_split_deltas(measure, part_counts, split_ids, class_counts[:, None]))

    def _compute_small_deltas(
        self, measure: Measure, rows: IntArray, block_ids: IntArray, class_counts: FloatArray
    ) -> list[_BlockDelta]:
        """Return the deltas of several blocks at once, by sorting their stored cells."""
        items, row_lengths = self._gather_items(rows)
        item_count = max(1, len(self._item_columns))
        # A part is the rows of one block that have one item. A split is the parts of one block and one column.
        part_keys, part_ids = np.unique(np.repeat(block_ids, row_lengths) * item_count + items, return_inverse=True)
        part_blocks, part_items = np.divmod(part_keys, item_count)
        split_keys, split_ids = _index_runs(part_blocks * self._column_count + self._item_columns.take(part_items))
        split_blocks, columns = np.divmod(split_keys, self._column_count)
        part_counts = self._count_classes(part_ids, len(part_keys), np.repeat(rows, row_lengths))
        amounts = _compute_split_deltas(measure, part_counts, split_ids, class_counts.take(split_blocks, axis=1))
        bounds = np.searchsorted(split_blocks, np.arange(class_counts.shape[1] + 1)).tolist()
        return [_BlockDelta(columns[start:stop].copy(), amounts[start:stop].copy()) for start, stop in pairwise(bounds)]


def _index_runs(values: IntArray) -> tuple[IntArray, IntArray]:
    """Return the distinct elements of the sorted `values`, and the index of each element among them."""
    is_run_start = ~flag_equal_to_previous(values)[:-1]
    return values[is_run_start], np.cumsum(is_run_start) - 1


def _measure_groups(measure: Measure, class_counts: FloatArray) -> FloatArray:
    """Return `measure` for each group, from `class_counts` of the shape classes x groups."""
    totals: FloatArray = measure(class_counts, class_counts.sum(axis=0, keepdims=True)).sum(axis=0)
    return totals


def _compute_split_deltas(
    measure: Measure, part_counts: FloatArray, split_ids: IntArray, block_counts: FloatArray
) -> FloatArray:
    """Return the change in `measure` per split, which moves `part_counts` out of the default value's `block_counts`."""
    moved_counts = np.array([np.bincount(split_ids, counts) for counts in part_counts])
    part_totals = np.bincount(split_ids, _measure_groups(measure, part_counts))
    return part_totals + _measure_groups(measure, block_counts - moved_counts) - _measure_groups(measure, block_counts)
