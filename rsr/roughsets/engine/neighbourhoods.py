"""Overlapping neighbourhoods. Each boundary row stores one witness: a neighbour of another class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.table import AttributeIndices
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.roughsets import measures
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.cover import ToleranceCover
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.engine.neighbour_search import iterate_conflicting_neighbours
from rsr.roughsets.engine.tolerance import AttributeTolerance
from rsr.roughsets.measures import Measure


@dataclass(frozen=True, eq=False)
class NeighbourhoodSpace:
    """The rows of a table, with one tolerance relation per attribute."""

    tolerances: Sequence[AttributeTolerance]
    class_tolerance: AttributeTolerance
    weights: IntArray | None

    @cached_property
    def rows(self) -> IntArray:
        return np.arange(len(self.class_tolerance.codes))

    @cached_property
    def _acceptance_rates(self) -> list[float]:
        sample = self.rows[:: 1 + len(self.rows) // 500]
        partners = np.roll(sample, len(sample) // 3)
        return [float(tolerance.accepts_rows(sample, partners).mean()) for tolerance in self.tolerances]

    def sort_tolerances(self, attributes: Sequence[int]) -> list[AttributeTolerance]:
        """Return the tolerances of `attributes`, the most selective first."""
        return [self.tolerances[attribute] for attribute in sorted(attributes, key=self._acceptance_rates.__getitem__)]

    def find_witnesses(
        self, attributes: Sequence[int], query_rows: IntArray, among: IntArray | None = None
    ) -> IntArray:
        """Return, for each of `query_rows`, a neighbour of another class from `among` (default: all rows), or -1."""
        witnesses = np.full(len(query_rows), -1)
        is_pending = np.ones(len(query_rows), bool)
        target_rows = self.rows if among is None else among
        tolerances = self.sort_tolerances(attributes)
        matches = iterate_conflicting_neighbours(tolerances, self.class_tolerance, query_rows, target_rows, is_pending)
        for leaf, query_indices, neighbours in matches:
            word_indices = (neighbours != 0).argmax(axis=1)
            first_words = neighbours[np.arange(len(neighbours)), word_indices]
            nonempty = np.flatnonzero(first_words)
            leaf_indices = word_indices[nonempty] * 64 + bitsets.find_lowest_bit(first_words[nonempty])
            witnesses[query_indices[nonempty]] = leaf.rows[leaf_indices]
            is_pending[query_indices[nonempty]] = False
        return witnesses

    def create_neighbourhoods(self) -> Neighbourhoods:
        """Return the granulation under the empty set of attributes, in which all rows are neighbours."""
        classes = self.class_tolerance.codes
        differs_from_first = classes != classes[0]
        rows = self.rows if differs_from_first.any() else self.rows[:0]
        witnesses = np.where(differs_from_first, 0, differs_from_first.argmax())[rows]
        is_equality = all(tolerance.is_equality for tolerance in self.tolerances)
        cover = ToleranceCover.create_single_block(rows, classes) if is_equality else None
        return Neighbourhoods(self, (), rows, witnesses, cover)


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """A `Granulation` of the neighbourhood or tolerance relation."""

    space: NeighbourhoodSpace
    attributes: AttributeIndices
    rows: IntArray  # the rows outside the positive region, ascending
    witnesses: IntArray  # one for each of `rows`
    cover: ToleranceCover | None = None  # the same relation as overlapping blocks, if possible within its size limit

    @property
    def active_row_count(self) -> int:
        return len(self.rows)

    @cached_property
    def boundary_weight(self) -> float:
        return len(self.rows) if self.space.weights is None else int(self.space.weights[self.rows].sum())

    def add_attributes(self, attributes: Sequence[int]) -> Neighbourhoods:
        """Return a copy refined by `attributes`. Only the rows whose witness they reject are searched again."""
        selected = (*self.attributes, *attributes)
        cover = self.cover
        if cover and cover.block_count:
            for tolerance in self.space.sort_tolerances(attributes):
                cover = cover and cover.add_tolerance(tolerance)
        if cover:
            return self._apply_cover(cover, selected)
        valid_indices = np.arange(len(self.rows))
        for attribute in attributes:
            if len(valid_indices):
                tolerance = self.space.tolerances[attribute]
                is_valid = tolerance.accepts_rows(self.rows[valid_indices], self.witnesses[valid_indices])
                valid_indices = valid_indices[is_valid]
        return self._refresh_witnesses(selected, self.rows, self.witnesses, valid_indices)

    def _apply_cover(self, cover: ToleranceCover, attributes: AttributeIndices) -> Neighbourhoods:
        witnesses = cover.find_witnesses(len(self.space.rows)).take(self.rows)
        return Neighbourhoods(self.space, attributes, self.rows[witnesses >= 0], witnesses[witnesses >= 0], cover)

    def remove_attributes(self, attributes: Sequence[int]) -> Neighbourhoods:
        """Return a copy without `attributes`. Witnesses stay valid, so only the positive region is searched again."""
        witnesses = np.full(len(self.space.rows), -1)
        witnesses[self.rows] = self.witnesses
        remaining = tuple(attribute for attribute in self.attributes if attribute not in attributes)
        return self._refresh_witnesses(remaining, self.space.rows, witnesses, self.rows)

    def _refresh_witnesses(
        self, attributes: AttributeIndices, rows: IntArray, witnesses: IntArray, valid_indices: IntArray
    ) -> Neighbourhoods:
        """Return the granulation under `attributes`, searching again for all `rows` except those at `valid_indices`."""
        witnesses = witnesses.copy()
        stale_indices = np.delete(np.arange(len(rows)), valid_indices)
        if len(stale_indices):
            witnesses[stale_indices] = self.space.find_witnesses(attributes, rows[stale_indices])
        return Neighbourhoods(self.space, attributes, rows[witnesses >= 0], witnesses[witnesses >= 0])

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        assert measure is measures.count_boundary_rows
        tolerances = [self.space.tolerances[candidate] for candidate in candidates]
        return self._score_by_cover(self.cover, tolerances) if self.cover else self._score_by_search(tolerances)

    def _score_by_cover(self, cover: ToleranceCover, tolerances: list[AttributeTolerance]) -> FloatArray:
        weights = self.space.weights

        def score_tolerance(tolerance: AttributeTolerance) -> int:
            is_boundary = np.zeros(len(self.space.rows), bool)
            is_boundary[cover.find_boundary_rows(tolerance)] = True
            stays_active = is_boundary.take(self.rows)
            return int(np.count_nonzero(stays_active) if weights is None else weights[self.rows[stays_active]].sum())

        return np.array(map_in_threads(score_tolerance, tolerances, should_parallelize(len(cover.rows))), float)

    def _score_by_search(self, tolerances: list[AttributeTolerance]) -> FloatArray:
        """Score all `tolerances` in one search, which a row leaves once it has a witness under each of them."""
        space = self.space
        lacks_witness = np.array([~tolerance.accepts_rows(self.rows, self.witnesses) for tolerance in tolerances])
        is_pending = np.asarray(lacks_witness.any(axis=0))
        selected = space.sort_tolerances(self.attributes)
        matches = iterate_conflicting_neighbours(selected, space.class_tolerance, self.rows, space.rows, is_pending)
        for leaf, query_indices, neighbours in matches:
            batch_masks = lacks_witness.take(query_indices, axis=1)
            for tolerance, mask in zip(tolerances, batch_masks, strict=True):
                if len(indices := np.flatnonzero(mask)):
                    accepted = leaf.find_accepted_rows(tolerance, self.rows.take(query_indices.take(indices)))
                    mask[indices] = ~bitsets.is_nonempty(accepted & neighbours.take(indices, 0))
            lacks_witness[:, query_indices] = batch_masks
            is_pending[query_indices] = batch_masks.any(axis=0)
        scores = (~lacks_witness).sum(axis=1) if space.weights is None else ~lacks_witness @ space.weights[self.rows]
        return scores.astype(float)

    def find_conflicts(self, limit: int) -> Conflicts:
        rows = self.rows[:limit]
        witnesses = self.witnesses[:limit]
        differences = np.array([~tolerance.accepts_rows(rows, witnesses) for tolerance in self.space.tolerances], bool)
        return Conflicts(np.stack([rows, witnesses], axis=1), differences.reshape(len(differences), len(rows)).T)

    def _filter_rows(self, mask: BoolArray) -> Neighbourhoods:
        return replace(self, rows=self.rows[mask], witnesses=self.witnesses[mask])

    def subsample_rows(self, stride: int) -> Neighbourhoods:
        if self.cover:
            return self._apply_cover(self.cover.filter_entries(self.cover.rows % stride == 0), self.attributes)
        return self._filter_rows(self.rows % stride == 0)

    def drop_unresolvable_conflicts(self, full_granulation: Neighbourhoods) -> Neighbourhoods:
        return self._filter_rows(~np.isin(self.rows, full_granulation.rows))
