"""The tolerance relation as overlapping blocks: a row with a wildcard has an entry in the block of every value.

Two rows tolerate each other if and only if they have a block in common. With few wildcards, the relation therefore
costs little more than a partition.

Reducing the benchmark table `noisy-gaps` (200,000 x 40) takes over 5 times as long without this module.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import BoolArray, IntArray
from rsr.roughsets.engine.tolerance import AttributeTolerance

MAX_ENTRIES_PER_ROW = 12  # With more entries, the neighbour search is used instead.
_MIN_ENTRY_LIMIT = 100_000  # This many entries are cheap for a table of any size.


class _SubBlocks(NamedTuple):
    """The blocks split by the values of one attribute. A wildcard belongs to every sub-block of its block."""

    entry_ids: IntArray  # the sub-block of each entry; for a wildcard, one that is never mixed
    parent_ids: IntArray  # the block of each sub-block, ascending
    is_mixed: BoolArray
    wildcard_entries: IntArray


@dataclass(frozen=True, eq=False)
class ToleranceCover:
    """Overlapping mixed blocks. The arrays have one element per entry, which is one row in one block."""

    rows: IntArray
    classes: IntArray
    block_ids: IntArray
    block_count: int
    max_entries: int

    @classmethod
    def create_single_block(cls, rows: IntArray, classes: IntArray) -> ToleranceCover:
        """Return the unrefined cover of `rows`, which must be empty or contain several `classes`."""
        max_entries = max(MAX_ENTRIES_PER_ROW * len(rows), _MIN_ENTRY_LIMIT)
        return cls(rows, classes.take(rows), np.zeros(len(rows), np.intp), min(len(rows), 1), max_entries)

    def add_tolerance(self, tolerance: AttributeTolerance) -> ToleranceCover | None:
        """Return the cover refined by `tolerance`, or None if it would exceed `max_entries`."""
        if not self.block_count:
            return self
        sub_blocks = self._split_blocks(tolerance)
        mixed_ids = np.flatnonzero(sub_blocks.is_mixed)
        child_counts = np.bincount(sub_blocks.parent_ids.take(mixed_ids), minlength=self.block_count)
        wildcard_blocks = self.block_ids.take(sub_blocks.wildcard_entries)
        repeats = child_counts.take(wildcard_blocks)
        mixed_entries = np.flatnonzero(sub_blocks.is_mixed.take(sub_blocks.entry_ids))
        # A block of only wildcards has no sub-block and stays unchanged.
        unsplit_entries = sub_blocks.wildcard_entries[repeats == 0]
        if len(mixed_entries) + repeats.sum() > self.max_entries:
            return None

        first_children = (np.cumsum(child_counts) - child_counts).take(wildcard_blocks)
        wildcard_ids = np.repeat(first_children - (np.cumsum(repeats) - repeats), repeats) + np.arange(repeats.sum())
        unsplit_blocks, unsplit_ids = np.unique(self.block_ids.take(unsplit_entries), return_inverse=True)
        mixed_entry_ids = (np.cumsum(sub_blocks.is_mixed) - 1).take(sub_blocks.entry_ids.take(mixed_entries))
        block_ids = np.concatenate([mixed_entry_ids, wildcard_ids, len(mixed_ids) + unsplit_ids])
        entries = np.concatenate([mixed_entries, np.repeat(sub_blocks.wildcard_entries, repeats), unsplit_entries])
        return self._take_entries(entries, block_ids, len(mixed_ids) + len(unsplit_blocks))

    def find_boundary_rows(self, tolerance: AttributeTolerance) -> IntArray:
        """Return the rows, with duplicates, that stay in a mixed block under `tolerance`. Wildcards always stay."""
        sub_blocks = self._split_blocks(tolerance)
        is_boundary = sub_blocks.is_mixed.take(sub_blocks.entry_ids)
        is_boundary[sub_blocks.wildcard_entries] = True
        return self.rows.compress(is_boundary)

    def _split_blocks(self, tolerance: AttributeTolerance) -> _SubBlocks:
        deadline.check_deadline()
        cardinality = tolerance.wildcard_code + 1
        codes = tolerance.codes.take(self.rows)
        wildcards = np.flatnonzero(codes == tolerance.wildcard_code)
        entry_ids: IntArray = self.block_ids * cardinality
        entry_ids += codes
        parent_ids: IntArray
        if self.block_count * cardinality <= 4 * len(entry_ids):
            parent_ids = np.repeat(np.arange(self.block_count), cardinality)
        else:
            keys, entry_ids = np.unique(entry_ids, return_inverse=True)
            parent_ids = keys // cardinality
        min_classes, max_classes = self._find_class_ranges(entry_ids, len(parent_ids))
        has_known_value = min_classes <= max_classes
        has_known_value[entry_ids.take(wildcards)] = False
        wildcard_min, wildcard_max = self._find_class_ranges(
            self.block_ids.take(wildcards), self.block_count, wildcards
        )
        min_classes = np.minimum(min_classes, wildcard_min.take(parent_ids))
        max_classes = np.maximum(max_classes, wildcard_max.take(parent_ids))
        return _SubBlocks(entry_ids, parent_ids, (min_classes < max_classes) & has_known_value, wildcards)

    def _find_class_ranges(
        self, ids: IntArray, id_count: int, entries: IntArray | slice = slice(None)
    ) -> tuple[IntArray, IntArray]:
        """Return the minimum and maximum class of `entries`, grouped by `ids`. An empty group has minimum > maximum."""
        classes = self.classes[entries]
        min_classes = np.full(id_count, np.iinfo(classes.dtype).max, classes.dtype)
        max_classes = np.zeros(id_count, classes.dtype)
        np.minimum.at(min_classes, ids, classes)
        np.maximum.at(max_classes, ids, classes)
        return min_classes, max_classes

    def find_witnesses(self, row_count: int) -> IntArray:
        """Return, for each of `row_count` table rows, the first row of another class in a common block, or -1."""
        first_rows = np.full(self.block_count, row_count)
        np.minimum.at(first_rows, self.block_ids, self.rows)
        row_classes = np.zeros(row_count, self.classes.dtype)
        row_classes[self.rows] = self.classes
        is_conflict = self.classes != row_classes.take(first_rows).take(self.block_ids)  # with the block's first row
        first_conflicts = np.full(self.block_count, row_count)
        np.minimum.at(first_conflicts, self.block_ids.compress(is_conflict), self.rows.compress(is_conflict))
        entry_witnesses = np.where(is_conflict, first_rows.take(self.block_ids), first_conflicts.take(self.block_ids))
        witnesses = np.full(row_count, row_count)
        np.minimum.at(witnesses, self.rows, entry_witnesses)
        return np.where(witnesses < row_count, witnesses, -1)

    def filter_entries(self, mask: BoolArray) -> ToleranceCover:
        """Return the blocks that are still mixed among the entries that `mask` selects."""
        entries = np.flatnonzero(mask)
        min_classes, max_classes = self._find_class_ranges(self.block_ids.take(entries), self.block_count, entries)
        is_mixed = min_classes < max_classes
        entries = entries[is_mixed.take(self.block_ids.take(entries))]
        block_ids = (np.cumsum(is_mixed) - 1).take(self.block_ids.take(entries))
        return self._take_entries(entries, block_ids, int(is_mixed.sum()))

    def _take_entries(self, entries: IntArray, block_ids: IntArray, block_count: int) -> ToleranceCover:
        rows = self.rows.take(entries)
        return ToleranceCover(rows, self.classes.take(entries), block_ids, block_count, self.max_entries)
