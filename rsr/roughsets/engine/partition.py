"""Complete partitions, which include pure blocks, and the initial blocks of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import DecisionTable
from rsr.roughsets.engine.blocks import Blocks, Universe


class Partition(NamedTuple):
    block_ids: IntArray  # one per row, numbered by first appearance
    first_rows: IntArray  # one per block

    @property
    def block_count(self) -> int:
        return len(self.first_rows)


def _split_by_groups(blocks: Blocks, groups: IntArray | None) -> Blocks:
    return blocks if groups is None else blocks.split_by_column(groups, int(groups.max(initial=0)) + 1)


def compute_partition(
    codes: IntArray,
    cardinalities: Sequence[int],
    attributes: Sequence[int] | None = None,
    groups: IntArray | None = None,
) -> Partition:
    """Return the partition of the rows of `codes` by `attributes` (default: all) and by `groups`."""
    initial_blocks = _split_by_groups(Universe(codes, cardinalities).create_blocks(), groups)
    duplicates = initial_blocks.add_attributes(range(len(cardinalities)) if attributes is None else attributes)
    rows = np.arange(codes.shape[1])
    first_rows = rows.copy()
    first_rows[duplicates.row_indices] = duplicates.find_first_rows()
    is_first = first_rows == rows
    return Partition((np.cumsum(is_first) - 1).take(first_rows), np.flatnonzero(is_first))


def create_distinct_row_blocks(
    codes: IntArray, cardinalities: Sequence[int], weights: IntArray | None = None, groups: IntArray | None = None
) -> Blocks:
    """Return one block, or one per code in `groups`, of distinct rows that carry the weight of their duplicates."""
    initial_blocks = _split_by_groups(Universe(codes, cardinalities, None, weights).create_blocks(), groups)
    duplicates = initial_blocks.add_attributes(range(len(cardinalities)))
    if not duplicates.block_count:
        return initial_blocks
    merged_weights = np.ones(codes.shape[1], np.int64) if weights is None else weights.copy()
    block_weights = np.bincount(duplicates.block_ids, merged_weights[duplicates.row_indices])
    merged_weights[duplicates.row_indices] = 0
    merged_weights[duplicates.find_first_rows()] = block_weights.take(duplicates.block_ids)
    universe = Universe(codes, cardinalities, None, merged_weights)
    return _split_by_groups(universe.create_blocks(np.flatnonzero(merged_weights)), groups)


def distribute_into_folds(classes: IntArray, fold_count: int) -> IntArray:
    """Return the fold of each row, assigned round-robin after a stable sort by `classes`."""
    fold_ids = np.empty(len(classes), np.intp)
    fold_ids[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % fold_count
    return fold_ids


def create_initial_blocks(table: DecisionTable) -> Blocks:
    """Return the blocks of `table` under the empty set of attributes."""
    if table.classes is None:
        return create_distinct_row_blocks(table.codes, table.value_counts, table.weights)
    return Universe(table.codes, table.value_counts, table.classes, table.weights).create_blocks()
