"""The partition engine: blocks of rows that are equal on a set of attributes and contain several classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import BoolArray, FloatArray, IntArray, flag_equal_to_previous, get_code_dtype
from rsr.base.table import AttributeIndices
from rsr.base.threads import map_in_threads
from rsr.roughsets.engine.contingency import ContingencyCounter
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.engine.sparse import SparseTable, should_try_sparse_scoring
from rsr.roughsets.measures import Measure

_MIN_PARALLEL_CELLS = 1 << 18  # With fewer candidates x rows, threads cost more than they save.


@dataclass(frozen=True, eq=False)
class Universe:
    """The encoded rows to partition. If `classes` is None, each row is its own class."""

    codes: IntArray  # attributes x rows
    cardinalities: Sequence[int]  # the number of codes of each attribute
    classes: IntArray | None = None
    weights: IntArray | None = None
    original_classes: IntArray | None = None  # `classes` before `relabel_boundary`
    boundary_class: int = -1  # the class that `relabel_boundary` assigned

    @cached_property
    def class_count(self) -> int:
        return 1 if self.classes is None else int(self.classes.max(initial=0)) + 1

    @cached_property
    def sparse_table(self) -> SparseTable | None:
        return SparseTable.create_if_sparse(self.codes, self.classes, self.weights)

    @cached_property
    def row_major_codes(self) -> IntArray:
        """A copy of `codes` with the shape rows x attributes."""
        return np.ascontiguousarray(self.codes.T)

    def relabel_boundary(self, boundary_rows: IntArray, boundary_class: int) -> Universe:
        """Return a copy in which `boundary_rows` have the new class `boundary_class`."""
        if self.classes is None:
            return self
        classes = self.classes.astype(get_code_dtype(boundary_class + 1))
        classes[boundary_rows] = boundary_class
        return replace(self, classes=classes, original_classes=self.classes, boundary_class=boundary_class)

    def create_blocks(self, rows: IntArray | None = None) -> Blocks:
        """Return the unrefined partition of `rows` (default: all rows)."""
        row_count = self.codes.shape[1] if rows is None else len(rows)
        single_block = Blocks(self, (), rows, np.zeros(row_count, np.intp), 1)
        classes = single_block.take_active_rows(self.classes)
        is_pure = row_count < 2 or (classes is not None and classes.min() == classes.max())
        return Blocks(self, (), np.empty(0, np.intp), np.empty(0, np.intp), 0) if is_pure else single_block


@dataclass(frozen=True, eq=False)
class Blocks:
    """A `Granulation` of the mixed blocks of a partition. A pure block stays pure, so its rows are dropped."""

    universe: Universe
    attributes: AttributeIndices
    rows: IntArray | None  # the active rows; None for all rows in table order
    block_ids: IntArray  # one per active row
    block_count: int

    @property
    def active_row_count(self) -> int:
        return len(self.block_ids)

    @property
    def row_indices(self) -> IntArray:
        return np.arange(len(self.block_ids)) if self.rows is None else self.rows

    @cached_property
    def boundary_weight(self) -> float:
        weights = self.take_active_rows(self.universe.weights)
        return len(self.block_ids) if weights is None else int(weights.sum())

    def take_active_rows(self, values: IntArray | None) -> IntArray | None:
        """Return the elements of `values`, which has one per table row, at the active rows."""
        return values if values is None or self.rows is None else values.take(self.rows)

    def take_columns(self, attributes: Sequence[int]) -> IntArray:
        """Return the codes of `attributes` at the active rows, with the shape attributes x rows."""
        codes = self.universe.codes
        if self.rows is not None and len(self.rows) * 16 < codes.shape[1]:
            flat_indices: IntArray = np.array(attributes)[:, None] * codes.shape[1] + self.rows
            return codes.ravel().take(flat_indices)
        columns = codes[attributes[0] : attributes[0] + 1] if len(attributes) == 1 else codes.take(attributes, axis=0)
        return columns if self.rows is None else columns.take(self.rows, axis=1)

    def add_attributes(self, attributes: Sequence[int]) -> Blocks:
        refined = self
        next_index = 0
        while next_index < len(attributes) and refined.block_count:
            deadline.check_deadline()
            keys, key_count, next_index = refined._pack_keys(attributes, next_index)
            refined = refined._split_by_keys(keys, key_count)
        return replace(refined, attributes=(*self.attributes, *attributes))

    def split_by_column(self, column: IntArray, cardinality: int) -> Blocks:
        """Return the refinement by `column`, an extra column with one code below `cardinality` per table row."""
        keys = self.block_ids * cardinality + column.take(self.row_indices)
        return self._split_by_keys(keys, self.block_count * cardinality)

    def _pack_keys(self, attributes: Sequence[int], start: int) -> tuple[IntArray, int, int]:
        """Combine each row's block with as many of `attributes[start:]` as leave bits for a row index.

        Return the keys, the number of possible keys, and the index of the first attribute that did not fit.
        """
        cardinalities = self.universe.cardinalities
        max_key_count = 1 << (63 - len(self.block_ids).bit_length())
        keys = self.block_ids
        key_count = self.block_count
        index = start
        while index < len(attributes):
            radix = cardinalities[attributes[index]]
            if index > start and key_count * radix > max_key_count:
                break
            digits = self._take_column(attributes[index])
            index += 1
            # Combine small codes in 16 bits first, which is several times faster than in 64 bits.
            radix_limit = min(1 << 16, max_key_count // key_count)
            while index < len(attributes) and radix * (cardinality := cardinalities[attributes[index]]) < radix_limit:
                digits = np.multiply(digits, cardinality, dtype=np.uint16, casting="unsafe")
                digits += self._take_column(attributes[index])
                radix *= cardinality
                index += 1
            if key_count == 1:  # All keys so far are 0.
                keys = digits.astype(np.intp)
            else:
                keys = np.multiply(keys, radix, out=None if keys is self.block_ids else keys)
                keys += digits
            key_count *= radix
        return keys, key_count, index

    def _take_column(self, attribute: int) -> IntArray:
        column: IntArray = self.universe.codes[attribute]
        return column if self.rows is None else column.take(self.rows)

    def _split_by_keys(self, keys: IntArray, key_count: int) -> Blocks:
        """Group the active rows by `keys`, which are below `key_count`, and return the mixed blocks."""
        rows = self.rows
        if key_count > 2 * len(keys) + 1024:
            keys, order = _renumber_repeated_keys(keys, key_count)
            rows = order if rows is None else rows.take(order)
            key_count = int(keys[-1]) + 1 if len(keys) else 0
        classes = self.universe.classes
        if classes is None:
            is_mixed = np.bincount(keys, minlength=key_count) > 1
        else:
            classes = classes if rows is None else classes.take(rows)
            representative_classes = np.empty(key_count, classes.dtype)
            representative_classes[keys] = classes
            is_mixed = np.zeros(key_count, bool)
            is_mixed[keys.compress(representative_classes.take(keys) != classes)] = True
        is_active = is_mixed.take(keys)
        if not is_active.all():
            active_indices = np.flatnonzero(is_active)
            keys = keys.take(active_indices)
            rows = active_indices if rows is None else rows.take(active_indices)
        block_count = int(np.count_nonzero(is_mixed))
        if block_count < key_count:
            keys = (np.cumsum(is_mixed) - 1).take(keys)
        return Blocks(self.universe, self.attributes, rows, keys, block_count)

    @cached_property
    def counter(self) -> ContingencyCounter:
        classes = self.take_active_rows(self.universe.classes)
        weights = self.take_active_rows(self.universe.weights)
        return ContingencyCounter(self.block_ids, self.block_count, classes, self.universe.class_count, weights)

    def compute_measure(self, measure: Measure) -> float:
        """Return the value of `measure` without further refinement."""
        if not self.block_count:
            return 0
        return float(self.counter.compute_totals(measure, np.zeros((1, len(self.block_ids)), np.uint8), 1)[0])

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        cardinalities = self.universe.cardinalities
        prefers_sparse = should_try_sparse_scoring(len(cardinalities), len(candidates), len(self.block_ids))
        if prefers_sparse and (table := self.universe.sparse_table):
            return table.score_columns(measure, self.row_indices, self.block_ids, self.block_count).take(candidates)
        counter = self.counter
        scores = np.zeros(len(cardinalities))

        def score_batch(batch: list[int]) -> None:
            scores[batch] = counter.compute_totals(measure, self.take_columns(batch), cardinalities[batch[-1]])

        if self.block_count:
            parallel = len(candidates) * len(self.block_ids) > _MIN_PARALLEL_CELLS
            map_in_threads(score_batch, counter.iterate_batches(candidates, cardinalities), parallel)
        return scores.take(candidates)

    def find_first_rows(self, among: BoolArray | slice = slice(None)) -> IntArray:
        """Return, for each active row, the first row of its block that the mask `among` selects."""
        first_rows: IntArray = np.full(self.block_count, self.universe.codes.shape[1])
        np.minimum.at(first_rows, self.block_ids[among], self.row_indices[among])
        return first_rows.take(self.block_ids)

    def find_conflicts(self, limit: int) -> Conflicts:
        """Return up to `limit` pairs of a block's first certain row and a conflicting row, ordered by the latter."""
        universe = self.universe
        classes = universe.classes
        rows = self.row_indices
        if classes is None or universe.original_classes is None:
            first_rows = self.find_first_rows()
        else:
            first_rows = self.find_first_rows(among=classes[rows] != universe.boundary_class)
            classes = universe.original_classes
        indices = np.flatnonzero(rows != first_rows if classes is None else classes[rows] != classes[first_rows])
        if len(indices) > limit:
            indices = indices[rows[indices].argpartition(limit)[:limit]]
        indices = indices[rows[indices].argsort()]
        return self._build_conflicts(first_rows[indices], rows[indices])

    def count_row_pairs(self) -> int:
        """Return the number of unordered pairs of rows within the same block."""
        block_sizes = np.bincount(self.block_ids)
        return int((block_sizes * (block_sizes - 1) // 2).sum())

    def find_all_conflicts(self) -> Conflicts:
        """Return the unresolved entries of the discernibility matrix. Check `count_row_pairs` first."""
        order = (self.block_ids * self.universe.codes.shape[1] + self.row_indices).argsort()
        rows = self.row_indices[order]
        indices = np.arange(len(order))
        # With the rows sorted by block, pair each row with the later rows of its block.
        partner_counts = np.cumsum(np.bincount(self.block_ids))[self.block_ids[order]] - indices - 1
        left_indices = np.repeat(indices, partner_counts)
        offsets = np.arange(len(left_indices)) - np.repeat(np.cumsum(partner_counts) - partner_counts, partner_counts)
        left_rows = rows[left_indices]
        right_rows = rows[left_indices + 1 + offsets]
        if (classes := self.universe.classes) is not None:
            is_conflict = classes[left_rows] != classes[right_rows]
            left_rows = left_rows[is_conflict]
            right_rows = right_rows[is_conflict]
        return self._build_conflicts(left_rows, right_rows)

    def _build_conflicts(self, left_rows: IntArray, right_rows: IntArray) -> Conflicts:
        pairs = np.stack([left_rows, right_rows], axis=1)
        codes = self.universe.codes
        if len(pairs) > codes.shape[1] // 4:  # This many rows are faster to gather from a row-major copy.
            row_major_codes = self.universe.row_major_codes
            return Conflicts(pairs, row_major_codes.take(left_rows, 0) != row_major_codes.take(right_rows, 0))
        return Conflicts(pairs, (codes.take(left_rows, 1) != codes.take(right_rows, 1)).T)

    def subsample_rows(self, stride: int) -> Blocks:
        indices = np.flatnonzero(self.row_indices % stride == 0)
        sample = replace(self, rows=self.row_indices[indices], block_ids=self.block_ids[indices])
        return sample._split_by_keys(sample.block_ids, self.block_count)

    def drop_unresolvable_conflicts(self, full_granulation: Blocks) -> Blocks:
        """Return the blocks of a consistent table, in which the rows of `full_granulation` form one new class."""
        if not full_granulation.block_count:
            return self
        universe = self.universe.relabel_boundary(full_granulation.row_indices, self.universe.class_count)
        return universe.create_blocks(self.rows)


def _renumber_repeated_keys(keys: IntArray, key_count: int) -> tuple[IntArray, IntArray]:
    """Return dense ascending ids for the `keys` that occur more than once, and the indices of those keys."""
    index_bits = len(keys).bit_length()
    if key_count << index_bits <= 1 << 63:
        # Sorting key and index as one integer is several times faster than argsort.
        keys = keys << index_bits
        keys |= np.arange(len(keys))
        keys.sort()
        order = keys & ((1 << index_bits) - 1)
        keys >>= index_bits
    else:
        order = keys.argsort()
        keys = keys.take(order)
    equals_previous = flag_equal_to_previous(keys)
    repeated_indices = np.flatnonzero(equals_previous[:-1] | equals_previous[1:])
    return np.cumsum(~equals_previous.take(repeated_indices)) - 1, order.take(repeated_indices)
