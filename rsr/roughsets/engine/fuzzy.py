"""Fuzzy lower approximations (Jensen and Shen, 2009), by nearest-neighbour search.

Two numbers have the similarity 1 - |x - y| / σ; two labels are similar only if equal. With the Łukasiewicz t-norm and
implicator, a row's membership in the positive region is its L1 distance, in units of σ and capped at 1, from the
nearest row of another class.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rsr.base import deadline, progress
from rsr.base.arrays import FloatArray, IntArray
from rsr.base.errors import import_extra
from rsr.base.table import Attribute, AttributeIndices, DecisionTable
from rsr.base.threads import map_in_threads
from rsr.roughsets import measures
from rsr.roughsets.engine.close_pairs import iterate_close_pairs
from rsr.roughsets.engine.granulation import Conflicts, LowerBoundProvider
from rsr.roughsets.engine.partition import compute_partition
from rsr.roughsets.measures import Measure

_MAX_PAIRS = 4_000_000  # Bounds the memory of a list of similar pairs.
_MAX_PAIRS_PER_ROW = 40  # With more, a nearest-neighbour query per row is faster than a list of pairs.
_PAIR_SAMPLE_ROWS = 100  # This many rows are compared with 20 times as many to estimate the number of pairs.
_LOWER_BOUND_ROWS = 4000  # The sample size for the lower bound on the boundary weight.
_QUERIES_PER_BATCH = 20_000  # Bounds the time between deadline checks.
_LABEL_SPACING = 2.0  # Any distance of at least 1 means a similarity of 0.


def _get_numeric_values(attribute: Attribute) -> FloatArray:
    """Return the value of each code of `attribute`, or NaN if it is not a finite number."""
    numbers = np.append(attribute.numbers, np.full(attribute.value_count - len(attribute.numbers), np.nan))
    return np.where(np.isfinite(numbers), numbers, np.nan)


@dataclass(frozen=True, eq=False)
class FuzzySpace:
    """The rows of `table` as points whose L1 distance is 1 minus their similarity, up to 1."""

    table: DecisionTable
    classes: IntArray

    @cached_property
    def coordinates(self) -> list[FloatArray]:
        """The coordinate of each code, per attribute."""
        coordinates = []
        for attribute, codes in zip(self.table.attributes, self.table.codes, strict=True):
            deadline.check_deadline()
            values = _get_numeric_values(attribute)
            is_number = ~np.isnan(values)
            if is_number.any():
                values /= np.nanmax(np.abs(values)) or 1
                row_values = values[codes][is_number[codes]]
                standard_deviation = row_values.std(ddof=1) if len(row_values) > 1 else 0
                values = (values - np.nanmin(values)) / (standard_deviation or 1)
            values[~is_number] = -_LABEL_SPACING * np.arange(1, np.count_nonzero(~is_number) + 1)
            coordinates.append(values)
        return coordinates

    def take_points(self, attributes: Sequence[int], rows: IntArray) -> FloatArray:
        """Return the coordinates with the shape `rows` x `attributes`."""
        columns = [self.coordinates[index].take(self.table.codes[index].take(rows)) for index in attributes]
        return np.stack(columns or [np.zeros(len(rows))], axis=1)

    def build_kd_tree(self, attributes: Sequence[int], rows: IntArray) -> Any:
        spatial = import_extra("scipy.spatial", "fuzzy", "The method fuzzy")
        return spatial.cKDTree(self.take_points(attributes, rows), balanced_tree=False)

    def iterate_class_splits(self, rows: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield pairs of subsets of `rows`. Any two rows of different classes are on opposite sides of exactly one."""
        distinct_classes = np.unique(self.classes[rows])
        if len(distinct_classes) > 1:
            is_left = self.classes[rows] < distinct_classes[len(distinct_classes) // 2]
            yield rows[is_left], rows[~is_left]
            yield from self.iterate_class_splits(rows[is_left])
            yield from self.iterate_class_splits(rows[~is_left])

    def create_granulation(self) -> FuzzyRegion:
        """Return the granulation under the empty set of attributes."""
        has_several_classes = (self.classes != self.classes[0]).any()
        return FuzzyRegion(self, (), np.arange(self.table.row_count if has_several_classes else 0))


@dataclass(frozen=True, eq=False)
class _SimilarPairs:
    """The pairs of rows with different classes and a distance below 1."""

    left_rows: IntArray
    right_rows: IntArray
    distances: FloatArray

    def add_attribute(self, space: FuzzySpace, attribute: int) -> _SimilarPairs:
        column = space.coordinates[attribute].take(space.table.codes[attribute])
        distances = self.distances + np.abs(column.take(self.left_rows) - column.take(self.right_rows))
        indices = np.flatnonzero(distances < 1)
        return _SimilarPairs(self.left_rows.take(indices), self.right_rows.take(indices), distances.take(indices))


@dataclass(frozen=True, eq=False)
class FuzzyRegion(LowerBoundProvider):
    """A `Granulation` of the fuzzy relation. Neighbour searches run lazily."""

    space: FuzzySpace
    attributes: AttributeIndices
    rows: IntArray  # a superset of the rows with a membership below 1; it includes their nearest conflicting rows
    known_pairs: _SimilarPairs | None = None
    ignored_weight: float = 0  # the boundary weight under all attributes, if it is to be subtracted

    @property
    def active_row_count(self) -> int:
        return len(self.rows)

    @cached_property
    def boundary_weight(self) -> float:
        return self._compute_boundary_weight(self._memberships)

    def _compute_boundary_weight(self, memberships: FloatArray) -> float:
        weights = self.space.table.weights
        deficits = 1 - memberships if weights is None else (1 - memberships) * weights[self.rows]
        return float(deficits.sum()) - self.ignored_weight

    def compute_boundary_lower_bound(self) -> float:
        """Return the boundary weight of a sample, in which each row has fewer conflicting rows."""
        if self.known_pairs is not None or len(self.rows) < 2 * _LOWER_BOUND_ROWS:
            return self.boundary_weight
        return replace(self, rows=self.rows[:: len(self.rows) // _LOWER_BOUND_ROWS]).boundary_weight

    def add_attributes(self, attributes: Sequence[int]) -> FuzzyRegion:
        if not attributes:
            return self
        selected = (*self.attributes, *attributes)
        pairs = self._pairs
        if pairs is None:
            is_cached = "_memberships" in vars(self)
            return replace(self, attributes=selected, rows=self.rows[self._memberships < 1] if is_cached else self.rows)
        for attribute in attributes:
            if len(pairs.distances):
                pairs = pairs.add_attribute(self.space, attribute)
        is_paired = np.zeros(self.space.table.row_count, bool)
        is_paired[pairs.left_rows] = True
        is_paired[pairs.right_rows] = True
        return replace(self, attributes=selected, rows=np.flatnonzero(is_paired), known_pairs=pairs)

    @cached_property
    def _memberships(self) -> FloatArray:
        """The membership of each of `rows` in the positive region."""
        progress.report_progress("Searching for neighbours")
        pairs = self._pairs
        if pairs is None:
            return self._query_memberships()
        min_distances = np.ones(self.space.table.row_count)
        np.minimum.at(min_distances, pairs.left_rows, pairs.distances)
        np.minimum.at(min_distances, pairs.right_rows, pairs.distances)
        return min_distances.take(self.rows)

    def _query_memberships(self) -> FloatArray:
        """Return `_memberships` from k-d tree queries."""
        space = self.space
        attributes = self.attributes
        min_distances = np.ones(space.table.row_count)
        # Duplicate points would make the trees degenerate, so keep each point once per class.
        codes = space.table.codes.take(np.array(attributes, np.intp), axis=0).take(self.rows, axis=1)
        cardinalities = [space.table.value_counts[attribute] for attribute in attributes]
        partition = compute_partition(codes, cardinalities, groups=space.classes[self.rows])
        distinct_rows = self.rows[partition.first_rows]
        for left_rows, right_rows in space.iterate_class_splits(distinct_rows):
            for query_rows, conflicting_rows in ((left_rows, right_rows), (right_rows, left_rows)):
                tree = space.build_kd_tree(attributes, conflicting_rows)
                for batch in np.array_split(query_rows, 1 + len(query_rows) // _QUERIES_PER_BATCH):
                    deadline.check_deadline()
                    distances, _ = tree.query(space.take_points(attributes, batch), p=1, distance_upper_bound=1)
                    min_distances[batch] = np.minimum(min_distances[batch], distances)
        memberships: FloatArray = min_distances[distinct_rows][partition.block_ids]
        return memberships

    @cached_property
    def _pairs(self) -> _SimilarPairs | None:
        """The similar pairs, or None if there are too many to list."""
        if self.known_pairs is not None:
            return self.known_pairs
        max_pairs = min(_MAX_PAIRS, _MAX_PAIRS_PER_ROW * len(self.rows))
        if self._estimate_pair_count() > max_pairs:
            return None
        batches: list[tuple[IntArray, IntArray, FloatArray]] = [(self.rows[:0], self.rows[:0], np.zeros(0))]
        pair_count = 0
        for left_rows, right_rows in self.space.iterate_class_splits(self.rows):
            left_points = self.space.take_points(self.attributes, left_rows)
            right_points = self.space.take_points(self.attributes, right_rows)
            for left_indices, right_indices, distances in iterate_close_pairs(left_points, right_points):
                batches.append((left_rows.take(left_indices), right_rows.take(right_indices), distances))
                pair_count += len(distances)
                if pair_count > 2 * max_pairs:
                    return None
        return _SimilarPairs(*map(np.concatenate, zip(*batches, strict=True)))

    def _estimate_pair_count(self) -> float:
        space = self.space
        query_rows = self.rows[:: 1 + len(self.rows) // _PAIR_SAMPLE_ROWS]
        target_rows = self.rows[:: 1 + len(self.rows) // (20 * _PAIR_SAMPLE_ROWS)]
        distances = np.zeros((len(query_rows), len(target_rows)))
        for index in self.attributes:
            distances += np.abs(space.take_points([index], query_rows) - space.take_points([index], target_rows).T)
        is_conflict = (distances < 1) & (space.classes[query_rows][:, None] != space.classes[target_rows])
        return int(is_conflict.sum()) / max(is_conflict.size, 1) * len(self.rows) ** 2 / 2

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        assert measure is measures.count_boundary_rows
        pairs = self._pairs

        def score_candidate(attribute: int) -> float:
            deadline.check_deadline()
            refined = self.add_attributes([attribute])
            if pairs is None:
                return refined._compute_boundary_weight(refined._query_memberships())
            return refined.boundary_weight

        progress.report_progress("Searching for neighbours")
        parallel = len(self.rows if pairs is None else pairs.distances) > 2000
        return np.array(map_in_threads(score_candidate, candidates, parallel))

    def find_conflicts(self, limit: int) -> Conflicts:
        """Return no conflicts: similarity is a matter of degree, so no pair is a crisp conflict."""
        return Conflicts(np.zeros((0, 2), np.intp), np.zeros((0, len(self.space.table.value_counts)), bool))

    def subsample_rows(self, stride: int) -> FuzzyRegion:
        return FuzzyRegion(self.space, self.attributes, self.rows[self.rows % stride == 0])

    def drop_unresolvable_conflicts(self, full_granulation: FuzzyRegion) -> FuzzyRegion:
        return replace(self, ignored_weight=full_granulation.boundary_weight)
