"""Neighbour search without a rows x rows array.

The target rows are bisected recursively at the median of an attribute, and a query row descends only into the halves
that it may accept. In a leaf, a lookup table gives the bitset of the rows that it accepts on one attribute.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rsr.base import deadline, progress
from rsr.base.arrays import BitsetArray, BoolArray, IntArray
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.tolerance import AttributeTolerance

_MAX_LEAF_ROWS = 1024  # Keeps the lookup tables of a leaf small.
_QUERIES_PER_BATCH = 8192  # Bounds the memory and the time between deadline checks.
_MAX_SPLIT_CANDIDATES = 12  # The number of attributes evaluated for a split.
_SPLIT_SAMPLE_ROWS = 128  # The number of rows on which they are evaluated.


class NeighbourLeaf:
    """The target `rows` of one leaf of the search tree. Bit i of a bitset stands for `rows[i]`."""

    def __init__(self, rows: IntArray) -> None:
        self.rows = rows
        indices = np.arange(len(rows))
        self._word_indices = indices >> 6
        self._bits = np.uint64(1) << (indices & 63).astype(np.uint64)
        self._lookup_tables: dict[AttributeTolerance, tuple[IntArray, BitsetArray]] = {}

    def find_accepted_rows(self, tolerance: AttributeTolerance, query_rows: IntArray) -> BitsetArray:
        """Return, for each of `query_rows`, the bitset of the rows that it accepts under `tolerance`."""
        query_codes = tolerance.codes.take(query_rows)
        if (code_count := len(tolerance.range_starts)) < len(query_rows):
            return self._find_accepted_by_codes(tolerance, np.arange(code_count)).take(query_codes, 0)
        return self._find_accepted_by_codes(tolerance, query_codes)

    def _find_accepted_by_codes(self, tolerance: AttributeTolerance, query_codes: IntArray) -> BitsetArray:
        distinct_codes, rows_below = self._get_lookup_table(tolerance)
        accepted = rows_below.take(distinct_codes.searchsorted(tolerance.range_stops.take(query_codes)), 0)
        accepted ^= rows_below.take(distinct_codes.searchsorted(tolerance.range_starts.take(query_codes)), 0)
        if tolerance.has_wildcards:
            codes = tolerance.codes.take(self.rows)
            accepted[tolerance.matches_wildcard.take(query_codes)] |= bitsets.pack_bits(
                codes == tolerance.wildcard_code
            )
            accepted[query_codes == tolerance.wildcard_code] = bitsets.pack_bits(tolerance.matches_wildcard.take(codes))
        return accepted

    def _get_lookup_table(self, tolerance: AttributeTolerance) -> tuple[IntArray, BitsetArray]:
        """Return the distinct codes of `rows` and, for each, the bitset of the rows with a lower code. Cached."""
        if tolerance not in self._lookup_tables:
            distinct_codes, ranks = np.unique(tolerance.codes.take(self.rows), return_inverse=True)
            word_count = int(self._word_indices[-1]) + 1
            rows_by_rank = np.zeros((len(distinct_codes) + 1) * word_count, np.uint64)
            np.add.at(rows_by_rank, (ranks + 1) * word_count + self._word_indices, self._bits)
            rows_below = np.cumsum(rows_by_rank.reshape(-1, word_count), axis=0, dtype=np.uint64)
            if len(self._lookup_tables) > 256:
                self._lookup_tables.clear()
            self._lookup_tables[tolerance] = distinct_codes.astype(np.intp), rows_below
        return self._lookup_tables[tolerance]


def iterate_conflicting_neighbours(
    tolerances: Sequence[AttributeTolerance],
    class_tolerance: AttributeTolerance,
    query_rows: IntArray,
    target_rows: IntArray,
    is_pending: BoolArray,
) -> Iterator[tuple[NeighbourLeaf, IntArray, BitsetArray]]:
    """Yield a leaf, the indices of the `query_rows` with neighbours of another class in it, and those neighbours.

    The caller clears an element of `is_pending` to end the search for that query row.
    """
    stack: list[tuple[IntArray, IntArray]] = [(np.arange(len(query_rows)), target_rows)]
    while stack:
        query_indices, rows = stack.pop()
        query_indices = query_indices[is_pending.take(query_indices)]
        if not len(query_indices) or not len(rows):
            continue
        if len(rows) > _MAX_LEAF_ROWS:
            stack += _split_node(tolerances, query_rows, query_indices, rows)
            continue
        progress.report_progress("Searching for neighbours")
        leaf = NeighbourLeaf(rows)
        all_rows = bitsets.pack_bits(np.ones(len(rows), bool))
        for start in range(0, len(query_indices), _QUERIES_PER_BATCH):
            deadline.check_deadline()
            batch = query_indices[start : start + _QUERIES_PER_BATCH]
            neighbours = leaf.find_accepted_rows(class_tolerance, query_rows.take(batch)) ^ all_rows
            for applied_count, tolerance in enumerate(tolerances, 1):
                neighbours &= leaf.find_accepted_rows(tolerance, query_rows.take(batch))
                if applied_count % 3 == 0 or applied_count == len(tolerances):
                    nonempty_indices = np.flatnonzero(bitsets.is_nonempty(neighbours))
                    batch = batch.take(nonempty_indices)
                    neighbours = neighbours.take(nonempty_indices, 0)
                    if not len(batch):
                        break
            if len(batch):
                yield leaf, batch, neighbours


def _split_node(
    tolerances: Sequence[AttributeTolerance], query_rows: IntArray, query_indices: IntArray, rows: IntArray
) -> list[tuple[IntArray, IntArray]]:
    """Bisect `rows` on the most selective of `tolerances`. Return each half with the `query_indices` that reach it."""
    sample = rows[:: len(rows) // _SPLIT_SAMPLE_ROWS][:_SPLIT_SAMPLE_ROWS]
    strictest = None
    min_acceptance = 1.0
    for tolerance in tolerances[:_MAX_SPLIT_CANDIDATES]:
        acceptance = tolerance.accepts_rows(sample, np.roll(sample, _SPLIT_SAMPLE_ROWS // 3)).mean()
        if acceptance < min_acceptance:
            strictest = tolerance
            min_acceptance = acceptance
    interleaved_halves = [(query_indices, rows[::2]), (query_indices, rows[1::2])]
    if strictest is None:
        return interleaved_halves
    codes = strictest.codes.take(rows)
    median = np.partition(strictest.codes.take(sample), len(sample) // 2)[len(sample) // 2]
    is_left = min(codes < median, codes <= median, key=lambda mask: abs(2 * np.count_nonzero(mask) - len(rows)))
    if is_left.all() or not is_left.any():
        return interleaved_halves
    queries = query_rows.take(query_indices)
    halves = []
    for mask in (is_left, ~is_left):
        may_accept = strictest.may_accept_range(queries, int(codes[mask].min()), int(codes[mask].max()))
        halves.append((query_indices[may_accept], rows[mask]))
    return halves
