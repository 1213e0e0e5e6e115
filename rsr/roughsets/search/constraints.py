"""Attribute sets that every sufficient set must intersect, learned lazily from the table.

Each constraint is derived from an insufficient set and is disjoint from it. The known constraints are therefore always
valid, and they exclude every set that has failed a test.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.granulation import Conflicts, Granulation
from rsr.roughsets.search.proof import NO_ROW
from rsr.roughsets.search.work_counter import WorkCounter

_SAMPLE_ROWS = 20_000  # Size of the row sample that rejects insufficient sets cheaply.
# Limits per failed test: the cells and row pairs compared, and the constraints kept.
_CELLS_PER_FAILURE = 1 << 19
_PAIRS_PER_FAILURE = 4096
_CONSTRAINTS_PER_FAILURE = 32


class HittingSetConstraints:
    """The constraints learned so far. Bit i of each bitset stands for `criterion.candidates[i]`."""

    def __init__(self, criterion: Criterion, counter: WorkCounter, learning_factor: int = 1) -> None:
        """`learning_factor` multiplies the limits per failed test; raise it if nearly all constraints are needed."""
        self.candidate_count = len(criterion.candidates)
        self._criterion = criterion
        self._counter = counter
        self._learning_factor = learning_factor
        self._candidates = np.array(criterion.candidates, np.intp)
        self._consolidated = bitsets.pack_bits(np.zeros((0, self.candidate_count), bool))
        self.pending = self._consolidated  # Learned since the last `consolidate_sets`.
        self._pairs = np.zeros((0, 2), np.intp)  # The row pair of each consolidated, then each pending constraint.
        self._failure_count = 0
        self._rejected_count = 0  # Sets that only the pending constraints excluded.
        self._max_rejected_count = 200

    def __len__(self) -> int:
        return len(self._consolidated) + len(self.pending)

    def decode_attributes(self, bitset: BitsetArray) -> AttributeIndices:
        return tuple(self._candidates[bitsets.unpack_bits(bitset, self.candidate_count)].tolist())

    def consolidate_sets(self) -> BitsetArray:
        """Merge and clear `pending`, and return all constraints, smallest first and without supersets."""
        if len(self.pending):
            merged: BitsetArray = np.concatenate([self._consolidated, self.pending])
            minimal_indices, _ = bitsets.find_minimal_sets(merged, len(merged))
            self._consolidated = merged[minimal_indices]
            self._pairs = self._pairs[minimal_indices]
            self._counter.work += self._consolidated.size * len(self._consolidated)
            if self._rejected_count > self._max_rejected_count:  # Back off, or restarts could prevent any full pass.
                self._max_rejected_count += self._max_rejected_count // 3
            self.pending = self.pending[:0]
            self._rejected_count = 0
        return self._consolidated

    def list_sets(self) -> BitsetArray:
        """Return all constraints, smallest first. Unlike `consolidate_sets`, this is safe during a pass."""
        merged: BitsetArray = np.concatenate([self._consolidated, self.pending])
        return merged[np.argsort(bitsets.count_members(merged), kind="stable")]

    @property
    def row_pairs(self) -> IntArray:
        """The row pair behind each constraint that `consolidate_sets` returned."""
        return self._pairs[: len(self._consolidated)]

    @property
    def needs_restart(self) -> bool:
        """Whether `pending` is large or selective enough that restarting a search is faster than continuing it."""
        return len(self.pending) > 8 + len(self._consolidated) // 2 or self._rejected_count > self._max_rejected_count

    def filter_by_pending(self, sets: BitsetArray) -> BitsetArray:
        """Return the `sets` that hit all pending constraints."""
        self._counter.work += 10_000 + sets.size * min(len(self.pending), 200)
        hitting_sets = sets[bitsets.is_hitting_set(sets, self.pending)]
        self._rejected_count += len(sets) - len(hitting_sets)
        return hitting_sets

    def iterate_sufficient(self, sets: BitsetArray, sample_first: bool = False) -> Iterator[BitsetArray]:
        """Yield batches of the sufficient `sets`. Each failed test adds constraints and yields an empty batch."""
        if not sample_first or self._sample is None:
            yield from self._test_sets(self._criterion.initial_granulation, sets)
            return
        for passed in self._test_sets(self._sample, sets):
            if len(passed):
                yield from self._test_sets(self._criterion.initial_granulation, passed)
            else:
                yield passed

    def _test_sets(self, start: Granulation, sets: BitsetArray) -> Iterator[BitsetArray]:
        # Attributes common to a group of sets are applied once for the whole group.
        stack = [(start, np.zeros(sets.shape[1], np.uint64), sets)]
        while stack:
            base, applied, group = stack.pop()
            group = self.filter_by_pending(group)
            if not len(group):
                continue
            common = np.bitwise_and.reduce(group, axis=0)
            base = base.add_attributes(self.decode_attributes(common & ~applied))
            if self._criterion.is_met(base):
                yield group
            elif len(group) == 1:
                self._learn_constraints(base)
                yield group[:0]
            else:
                masks = bitsets.unpack_bits(group & ~common, self.candidate_count)
                has_pivot = masks[:, masks.sum(axis=0).argmax()]  # The pivot is the most frequent other attribute.
                stack += [(base, common, group[~has_pivot]), (base, common, group[has_pivot])]

    def add_conflicts(self, conflicts: Conflicts, limit: int) -> bool:
        """Add the `limit` strongest constraints of `conflicts`, and return whether they imply all the others."""
        differences = bitsets.pack_bits(conflicts.differences[:, self._candidates])
        minimal_indices, is_complete = bitsets.find_minimal_sets(differences, limit)
        self._counter.work += 150_000 + differences.size * len(minimal_indices)
        self.pending = np.concatenate([self.pending, differences[minimal_indices]])
        self._pairs = np.concatenate([self._pairs, conflicts.pairs[minimal_indices]])
        return is_complete

    @cached_property
    def _sample(self) -> Granulation | None:
        """A row sample, on which most insufficient sets already fail. None for short tables or with an allowance."""
        stride = self._criterion.initial_granulation.active_row_count // _SAMPLE_ROWS
        return (
            self._criterion.initial_granulation.subsample_rows(stride)
            if stride > 3 and not self._criterion.allowance
            else None
        )

    def _learn_constraints(self, failed: Granulation) -> None:
        self._failure_count += 1
        if self._criterion.allowance:
            self.pending = np.concatenate(
                [self.pending, bitsets.pack_bits(self._find_maximal_failure_complement(failed))]
            )
            self._pairs = np.concatenate([self._pairs, [[NO_ROW, NO_ROW]]])
        else:
            self.add_conflicts(self._find_close_conflicts(failed), _CONSTRAINTS_PER_FAILURE * self._learning_factor)

    def _find_close_conflicts(self, failed: Granulation) -> Conflicts:
        """Return conflicts of `failed` that agree on further attributes, since they give smaller constraints."""
        limit = max(16, min(_PAIRS_PER_FAILURE, _CELLS_PER_FAILURE // self.candidate_count)) * self._learning_factor
        if failed.active_row_count > 2 * limit:
            # The rotation selects different attributes for each failure.
            for attribute in np.roll(self._list_unused(failed), -7 * self._failure_count)[:24].tolist():
                refined = failed.add_attributes([attribute])
                if refined.boundary_weight:
                    failed = refined
                if failed.active_row_count <= 2 * limit:
                    break
        return failed.find_conflicts(limit)

    def _find_maximal_failure_complement(self, failed: Granulation) -> BoolArray:
        """Return the mask outside a maximal insufficient superset of `failed`: an allowance tolerates any one pair."""
        unused = self._list_unused(failed)
        while len(unused):
            boundary_weights = failed.score_candidates(measures.count_boundary_rows, unused.tolist())
            weakest_first = np.argsort(-boundary_weights, kind="stable")
            unused = unused[weakest_first[boundary_weights[weakest_first] > self._criterion.allowance]]
            while len(unused):
                refined = failed.add_attributes([int(unused[0])])
                unused = unused[1:]
                if self._criterion.is_met(refined):
                    break
                failed = refined
        return ~np.isin(self._candidates, failed.attributes)[None]

    def _list_unused(self, granulation: Granulation) -> IntArray:
        return self._candidates[~np.isin(self._candidates, granulation.attributes)]
