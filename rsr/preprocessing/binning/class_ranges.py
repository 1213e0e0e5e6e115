"""The statistics from which `thresholds.py` finds cuts. Each is computed per chunk, and merges exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, FloatArray, IntArray, NumberArray, compute_row_hashes, mix_hash_bits
from rsr.preprocessing.binning import Cuts, rank_within_groups

MAX_COMBINED_CLASSES = 16  # The width of a conflict mask, in bits.
MAX_DISCRETE_CODE = 63  # A set of codes is a 64-bit mask.
MISSING_BIN = -1
_MIN_CHUNK_ROWS = 4096
_CHUNK_CELLS = 1 << 20
_MAX_DISTINCT_ROWS = 4096  # per class
_ROW_HASH_BITS = 48


class IndexedColumn(NamedTuple):
    """The numbers of a continuous column, or the codes of a discrete one."""

    entries: NumberArray
    entry_indices: IntArray | None = None  # None: one entry per row

    def take_rows(self, row_indices: IntArray) -> NumberArray:
        return self.entries.take(row_indices if self.entry_indices is None else self.entry_indices.take(row_indices))


class RowMatrix(NamedTuple):
    """Some rows of some columns. Both matrices have the shape (columns, rows)."""

    numbers: FloatArray
    code_bits: BitsetArray  # 1 << code
    classes: IntArray
    weights: IntArray | None

    def take_rows(self, positions: IntArray) -> RowMatrix:
        numbers, code_bits = self.numbers.take(positions, axis=1), self.code_bits.take(positions, axis=1)
        weights = None if self.weights is None else self.weights.take(positions)
        return RowMatrix(numbers, code_bits, self.classes.take(positions), weights)

    def count_flagged_rows(self, flags: BoolArray) -> IntArray:
        """Sum `flags` along the last axis, counting each row by its weight."""
        if self.weights is not None:
            return np.asarray(flags @ self.weights, np.int64)
        return np.asarray(np.bitwise_count(np.packbits(flags, axis=-1)).sum(axis=-1), np.int64)


@dataclass(frozen=True, eq=False)
class LabelledChunk:
    """The rows `row_indices` of `columns`, of which the first `continuous_count` are continuous."""

    columns: Sequence[IndexedColumn]
    continuous_count: int
    classes: IntArray
    class_count: int
    row_indices: IntArray
    weights: IntArray | None = None  # frequency weights: the number of rows that each row represents

    def split_rows(self) -> list[Self]:
        """Return chunks whose matrices are small, whatever the size of the table."""
        chunk_rows = max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // len(self.columns))
        starts = range(0, max(len(self.row_indices), 1), chunk_rows)
        return [replace(self, row_indices=self.row_indices[start : start + chunk_rows]) for start in starts]

    def read_matrix(self, column_indices: Sequence[int], row_indices: IntArray) -> RowMatrix:
        """`column_indices` must be ascending."""
        matrix = np.empty((len(column_indices), len(row_indices)))
        for position, column_index in enumerate(column_indices):
            matrix[position] = self.columns[column_index].take_rows(row_indices)
        boundary = sum(column_index < self.continuous_count for column_index in column_indices)
        codes = np.minimum(matrix[boundary:], MAX_DISCRETE_CODE).astype(np.uint64)
        weights = None if self.weights is None else self.weights.take(row_indices)
        return RowMatrix(matrix[:boundary], np.uint64(1) << codes, self.classes.take(row_indices), weights)


@dataclass(frozen=True, eq=False)
class ClassRanges:
    """The values that each class has in each column. The matrices have the shape (classes, columns)."""

    row_counts: IntArray
    minima: FloatArray  # NaN for a class without a number
    maxima: FloatArray
    missing_counts: IntArray
    code_sets: BitsetArray  # of the discrete columns

    @classmethod
    def compute_from_rows(cls, matrix: RowMatrix, class_count: int) -> Self:
        row_counts = np.bincount(matrix.classes, minlength=class_count)
        minima, maxima = np.full((2, class_count, len(matrix.numbers)), np.nan)
        missing_counts = np.zeros(minima.shape, np.int64)
        code_sets = np.zeros((class_count, len(matrix.code_bits)), np.uint64)
        if len(present := np.flatnonzero(row_counts)):
            order = matrix.classes.argsort(kind="stable")
            starts = (row_counts.cumsum() - row_counts)[present]
            numbers = matrix.numbers.take(order, axis=1)
            minima[present] = np.fmin.reduceat(numbers, starts, axis=1).T
            maxima[present] = np.fmax.reduceat(numbers, starts, axis=1).T
            if (is_missing := np.isnan(numbers)).any():
                missing_weights = is_missing if matrix.weights is None else is_missing * matrix.weights[order]
                missing_counts[present] = np.add.reduceat(missing_weights, starts, axis=1, dtype=np.int64).T
            code_sets[present] = np.bitwise_or.reduceat(matrix.code_bits.take(order, axis=1), starts, axis=1).T
        if matrix.weights is not None:
            row_counts = np.bincount(matrix.classes, matrix.weights, class_count).astype(np.int64)
        return cls(row_counts, minima, maxima, missing_counts, code_sets)

    @classmethod
    def merge_parts(cls, *parts: Self) -> Self:
        return cls(
            np.sum([part.row_counts for part in parts], axis=0),
            np.fmin.reduce([part.minima for part in parts]),
            np.fmax.reduce([part.maxima for part in parts]),
            np.sum([part.missing_counts for part in parts], axis=0),
            np.bitwise_or.reduce([part.code_sets for part in parts]),
        )

    def select_column(self, position: int) -> ClassRanges:
        continuous = slice(position, position + 1)
        code_position = position - self.minima.shape[1]
        discrete = slice(code_position, code_position + 1) if code_position >= 0 else slice(0)
        return ClassRanges(
            self.row_counts,
            self.minima[:, continuous],
            self.maxima[:, continuous],
            self.missing_counts[:, continuous],
            self.code_sets[:, discrete],
        )

    def find_outside_cells(self, class_index: int, matrix: RowMatrix) -> BoolArray:
        """Flag the cells of `matrix` that lie outside the range of the class."""
        numbers = matrix.numbers
        is_inside = (numbers >= self.minima[class_index, :, None]) & (numbers <= self.maxima[class_index, :, None])
        if self.missing_counts[class_index].any():
            is_inside |= np.isnan(numbers) & (self.missing_counts[class_index, :, None] > 0)
        return np.concatenate([~is_inside, matrix.code_bits & self.code_sets[class_index, :, None] == 0])

    def find_disjoint_columns(self) -> list[int]:
        """Return the positions of the continuous columns in which no two classes overlap."""
        minima, maxima = np.sort(self.minima, axis=0), np.sort(self.maxima, axis=0)
        return np.flatnonzero(~(maxima[:-1] >= minima[1:]).any(axis=0)).tolist()


class SeparationStep(NamedTuple):
    """Separates each unresolved row from the classes in whose `ranges` it does not lie."""

    column_indices: Sequence[int]
    ranges: ClassRanges  # of the rows that the earlier steps left unresolved


class ClassConflicts(NamedTuple):
    """The unresolved rows. Each has a mask of the other classes from which no step has separated it."""

    row_indices: IntArray
    class_masks: IntArray

    @classmethod
    def compute_after_steps(cls, chunk: LabelledChunk, steps: Sequence[SeparationStep]) -> ClassConflicts:
        own_bits = np.uint16(1) << chunk.classes.take(chunk.row_indices).astype(np.uint16)
        conflicts = ClassConflicts(chunk.row_indices, own_bits ^ np.uint16((1 << chunk.class_count) - 1))
        for step in steps:
            conflicts = conflicts.apply_ranges(
                step.ranges, chunk.read_matrix(step.column_indices, conflicts.row_indices)
            )
        return conflicts

    def apply_ranges(self, ranges: ClassRanges, matrix: RowMatrix) -> ClassConflicts:
        """`matrix` has the rows `row_indices`, and the columns of `ranges`."""
        masks = self.class_masks.copy()
        for class_index in range(len(ranges.row_counts)):
            is_outside = ranges.find_outside_cells(class_index, matrix).any(axis=0)
            masks &= ~(is_outside.astype(np.uint16) << class_index)
        return ClassConflicts(self.row_indices[masks > 0], masks[masks > 0])


def compute_class_ranges(
    column_indices: Sequence[int], steps: Sequence[SeparationStep], chunk: LabelledChunk
) -> ClassRanges:
    """Return the ranges of the rows that `steps` leave unresolved."""
    row_indices = ClassConflicts.compute_after_steps(chunk, steps).row_indices if steps else chunk.row_indices
    return ClassRanges.compute_from_rows(chunk.read_matrix(column_indices, row_indices), chunk.class_count)


def count_separations(candidates: SeparationStep, steps: Sequence[SeparationStep], chunk: LabelledChunk) -> IntArray:
    """Count the (row, class) conflicts that each column of `candidates` would resolve, and last, all conflicts."""
    conflicts = ClassConflicts.compute_after_steps(chunk, steps)
    matrix = chunk.read_matrix(candidates.column_indices, conflicts.row_indices)
    counts = np.zeros(len(candidates.column_indices) + 1, np.int64)
    for class_index in np.flatnonzero(candidates.ranges.row_counts).tolist():
        has_conflict = conflicts.class_masks & (1 << class_index) > 0
        is_outside = candidates.ranges.find_outside_cells(class_index, matrix)
        counts[:-1] += matrix.count_flagged_rows(is_outside & has_conflict)
        counts[-1] += matrix.count_flagged_rows(has_conflict)
    return counts


@dataclass(frozen=True, eq=False)
class GridCells:
    """The rows, grouped by class and by their bins in some columns. The matrices have the shape (columns, cells)."""

    bins: IntArray  # of the continuous columns, followed by the codes of the discrete columns
    classes: IntArray
    row_counts: IntArray
    minima: FloatArray  # of the continuous columns
    maxima: FloatArray

    @classmethod
    def compute_from_chunk(cls, column_indices: Sequence[int], cuts: Mapping[int, Cuts], chunk: LabelledChunk) -> Self:
        """`cuts` has an entry for each continuous column among `column_indices`."""
        numbers, code_bits, classes, weights = chunk.read_matrix(column_indices, chunk.row_indices)
        bins = [
            np.where(np.isnan(column), MISSING_BIN, np.searchsorted(cuts[column_index], column))
            for column_index, column in zip(column_indices, numbers, strict=False)
        ]
        all_bins = np.array([*bins, *np.bitwise_count(code_bits - np.uint64(1))], np.int64)
        row_counts = np.ones(len(classes), np.int64) if weights is None else weights
        return cls.merge_parts(cls(all_bins, classes, row_counts, numbers, numbers))

    @classmethod
    def merge_parts(cls, *parts: Self) -> Self:
        bins = np.concatenate([part.bins for part in parts], axis=1)
        classes = np.concatenate([part.classes for part in parts])
        keys = combine_bins([*bins, classes])
        order = keys.argsort()
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        return cls(
            bins[:, order[starts]],
            classes[order[starts]],
            np.add.reduceat(np.concatenate([part.row_counts for part in parts])[order], starts),
            np.fmin.reduceat(np.concatenate([part.minima for part in parts], axis=1)[:, order], starts, axis=1),
            np.fmax.reduceat(np.concatenate([part.maxima for part in parts], axis=1)[:, order], starts, axis=1),
        )


class DistinctRowSketch(NamedTuple):
    """Counts the distinct rows of each class by their hashes, up to `_MAX_DISTINCT_ROWS`."""

    keys: IntArray  # ascending; the class index, followed by `_ROW_HASH_BITS` bits of the row hash

    @classmethod
    def compute_from_chunk(
        cls, column_indices: Sequence[int], required_index: int | None, chunk: LabelledChunk
    ) -> Self:
        """Hash the rows on `column_indices`, skipping those that are missing in column `required_index`."""
        row_indices = chunk.row_indices
        if required_index is not None:
            row_indices = row_indices[~np.isnan(chunk.columns[required_index].take_rows(row_indices))]
        matrix = chunk.read_matrix(column_indices, row_indices)
        cell_bits = np.concatenate([(matrix.numbers + 0.0).view(np.uint64), matrix.code_bits])
        hashes = compute_row_hashes(mix_hash_bits(cell_bits), range(len(cell_bits))) >> np.uint64(64 - _ROW_HASH_BITS)
        return cls.merge_parts(cls(matrix.classes.astype(np.int64) << _ROW_HASH_BITS | hashes.astype(np.int64)))

    @classmethod
    def merge_parts(cls, *parts: Self) -> Self:
        keys = np.sort(np.concatenate([part.keys for part in parts]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls(keys[rank_within_groups(keys >> _ROW_HASH_BITS) < _MAX_DISTINCT_ROWS])

    def discount_duplicates(self, class_sizes: NumberArray) -> NumberArray:
        """Return each class's distinct row count, or its entry of `class_sizes` if the sketch is saturated."""
        distinct_counts = np.bincount(self.keys >> _ROW_HASH_BITS, minlength=len(class_sizes))
        return np.where(distinct_counts < _MAX_DISTINCT_ROWS, distinct_counts, class_sizes)


def combine_bins(columns: Sequence[IntArray]) -> IntArray:
    """Return a non-negative key per element, equal for elements that agree in all `columns`."""
    keys = np.zeros(len(columns[0]), np.int64)
    for bins in columns:
        keys = keys * (int(bins.max(initial=0)) + 1 - MISSING_BIN) + bins - MISSING_BIN
    return keys
