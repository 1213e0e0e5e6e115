"""Block-by-class contingency tables for many candidate attributes at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import FloatArray, IntArray, NumberArray, flag_equal_to_previous
from rsr.roughsets.measures import Measure

_KEYS_PER_BATCH = 1 << 17  # Keeps the keys of one batch in the CPU cache.
_MIN_JOINT_ROWS = 1 << 14  # From this many rows, counting several columns jointly is faster.
_MAX_JOINT_CELLS = 1 << 16  # The combined code of jointly counted columns must fit 16 bits.
_MAX_DENSE_CELLS_PER_ROW = 3  # With more possible cells, sorting is faster than dense counting.


def sum_dense_measure(measure: Measure, cell_counts: NumberArray) -> FloatArray:
    """Return `measure` for each candidate, from `cell_counts` of the shape candidates x classes x blocks."""
    totals: FloatArray = measure(cell_counts, cell_counts.sum(axis=1, keepdims=True)).sum(axis=(1, 2))
    return totals


@dataclass(frozen=True)
class ContingencyCounter:
    """Counts rows by block, class and candidate value. `columns` are candidates x rows, below `cardinality`."""

    block_ids: IntArray
    block_count: int
    classes: IntArray | None  # None: each row is its own class
    class_count: int
    weights: IntArray | None

    def iterate_batches(self, candidates: Sequence[int], cardinalities: Sequence[int]) -> Iterator[list[int]]:
        """Yield batches of `candidates` with similar, ascending `cardinalities`, each to be counted in one call."""
        batch: list[int] = []
        for candidate in sorted(candidates, key=cardinalities.__getitem__):
            cardinality = cardinalities[candidate]
            fills_cache = len(batch) * len(self.block_ids) >= _KEYS_PER_BATCH
            is_full = fills_cache and len(batch) >= self._compute_joint_width(cardinality)
            if is_full or (batch and cardinality > 2 * cardinalities[batch[0]]):
                yield batch
                batch = []
            batch.append(candidate)
        if batch:
            yield batch

    def _compute_joint_width(self, cardinality: int) -> int:
        """Return how many columns of `cardinality` can be counted jointly with far fewer cells than rows."""
        max_codes = min(_MAX_JOINT_CELLS, len(self.block_ids) // 8) // max(1, self.class_count * self.block_count)
        return max(1, int(math.log(max_codes + 0.5, max(cardinality, 2)))) if self.classes is not None else 1

    def compute_totals(self, measure: Measure, columns: IntArray, cardinality: int) -> FloatArray:
        """Return the value of `measure` after splitting the blocks by each of `columns`."""
        deadline.check_deadline()
        if self.block_count * cardinality * self.class_count > _MAX_DENSE_CELLS_PER_ROW * len(self.block_ids) + 256:
            return self._compute_totals_by_sorting(measure, columns, cardinality)
        cell_counts = self.count_cells(columns, cardinality)
        if self.classes is not None:
            return sum_dense_measure(measure, cell_counts)
        # Each row is its own cell.
        block_sizes = cell_counts[:, 0]
        terms: FloatArray
        if self.weights is None:
            terms = block_sizes * measure(np.ones_like(block_sizes), block_sizes)
        else:
            terms = measure(self.weights, block_sizes[np.arange(len(columns))[:, None], self._compute_keys(columns)])
        totals: FloatArray = terms.sum(axis=1)
        return totals

    def count_cells(self, columns: IntArray, cardinality: int) -> NumberArray:
        """Return the dense counts for `columns`, with the shape candidates x classes x (cardinality * blocks)."""
        joint_width = self._compute_joint_width(cardinality)
        row_count = len(self.block_ids)
        if row_count >= _KEYS_PER_BATCH or (joint_width > 1 and row_count >= _MIN_JOINT_ROWS):
            groups = (columns[start : start + joint_width] for start in range(0, len(columns), joint_width))
            counts: NumberArray = np.stack(
                [table for group in groups for table in self._count_jointly(group, cardinality)]
            )
        else:
            counts = self._count_stacked(columns, cardinality)
        if self.classes is None:
            return counts.reshape(len(columns), 1, -1)
        counts_by_value: NumberArray = counts.reshape(len(columns), cardinality, self.class_count, self.block_count)
        return counts_by_value.transpose(0, 2, 1, 3).reshape(len(columns), self.class_count, -1)

    def _count_stacked(self, columns: IntArray, cardinality: int) -> NumberArray:
        """Return the counts of short `columns` from one `bincount` call, with a separate key range per column."""
        cell_count = self.class_count * cardinality * self.block_count
        keys = self._compute_keys(columns)
        if len(columns) > 1:
            keys += np.arange(len(columns))[:, None] * cell_count
        weights = None if self.weights is None else np.broadcast_to(self.weights, keys.shape).ravel()
        return np.bincount(keys.ravel(), weights, len(columns) * cell_count)

    def _count_jointly(self, columns: IntArray, cardinality: int) -> Iterator[NumberArray]:
        """Yield the counts of each of the long `columns` as a marginal of their joint counts."""
        cells_per_code = self.class_count * self.block_count
        cell_count = cells_per_code * cardinality ** len(columns)
        joint_counts: NumberArray = np.zeros(1, np.intp)
        batch_size = max(_KEYS_PER_BATCH, 8 * cell_count)
        for start in range(0, len(self.block_ids), batch_size):
            rows = slice(start, start + batch_size)
            joint_codes = columns[0, rows]
            for column in columns[1:, rows]:
                joint_codes = np.multiply(joint_codes, cardinality, dtype=np.uint16, casting="unsafe")
                joint_codes += column
            weights = None if self.weights is None else self.weights[rows]
            joint_counts = joint_counts + np.bincount(self._compute_keys(joint_codes, rows), weights, cell_count)
        for _ in columns:
            joint_counts = joint_counts.reshape(cardinality, -1, cells_per_code)
            yield joint_counts.sum(axis=1)
            joint_counts = joint_counts.sum(axis=0)

    def _compute_keys(self, columns: IntArray, rows: slice = slice(None)) -> IntArray:
        """Return the flat (value, class, block) index of each code in `columns`, which covers `rows`."""
        keys: IntArray = np.multiply(columns, self.class_count * self.block_count, dtype=np.intp)
        keys += self._class_block_keys[rows]
        return keys

    @cached_property
    def _class_block_keys(self) -> IntArray:
        if self.classes is None:
            return self.block_ids
        keys: IntArray = np.multiply(self.classes, self.block_count, dtype=np.intp) + self.block_ids
        return keys

    def _compute_totals_by_sorting(self, measure: Measure, columns: IntArray, cardinality: int) -> FloatArray:
        """Return `compute_totals` for many possible cells: after sorting, each run of equal keys is a cell."""
        class_bits = (self.class_count - 1).bit_length()
        key_dtype = np.uint32 if (self.block_count * cardinality) << class_bits < 1 << 32 else np.uint64
        keys: IntArray = np.multiply(columns, self.block_count, dtype=key_dtype, casting="unsafe")
        keys += self.block_ids.astype(key_dtype)
        if self.classes is not None:
            keys <<= class_bits
            keys |= self.classes.astype(key_dtype)
        weights = None if self.weights is None else self.weights[keys.argsort(axis=1)].ravel()
        keys.sort(axis=1)

        row_count = keys.shape[1]
        is_cell_start = np.ones(keys.shape, bool)
        if self.classes is not None:
            np.not_equal(keys[:, 1:], keys[:, :-1], out=is_cell_start[:, 1:])
        starts = np.flatnonzero(is_cell_start)
        cell_sizes = np.diff(starts, append=keys.size) if weights is None else np.add.reduceat(weights, starts)
        cell_blocks = keys.ravel().take(starts) >> class_bits
        # The only cell of a block contributes 0, and late in a search nearly all blocks have one cell.
        continues_block = flag_equal_to_previous(cell_blocks)
        continues_block[np.searchsorted(starts, np.arange(len(columns)) * row_count)] = False
        mixed_cells = np.flatnonzero(continues_block[:-1] | continues_block[1:])
        cell_sizes = cell_sizes.take(mixed_cells)
        block_ids = np.cumsum(~continues_block.take(mixed_cells)) - 1
        terms = measure(cell_sizes, np.bincount(block_ids, cell_sizes).take(block_ids))
        column_bounds = np.searchsorted(starts.take(mixed_cells), np.arange(len(columns) + 1) * row_count)
        totals = np.add.reduceat(np.append(terms, 0), column_bounds[:-1])
        return np.where(column_bounds[1:] > column_bounds[:-1], totals, 0)
