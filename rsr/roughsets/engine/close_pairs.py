"""Search for the pairs of points at an L1 distance below 1, in too many dimensions for a k-d tree.

Two such points differ by less than 1 in every projection, that is, every signed sum of their coordinates. Projections
vary much more than single coordinates, so they exclude far more pairs. The target points are bisected recursively on
them; in a leaf, a lookup table gives the bitset of the points that are close on one projection. Exact distances are
computed only for the pairs that pass every projection.

A fuzzy reduct of the benchmark table `numeric-50k` (50,000 x 20) takes 4.8 times as long without lists of pairs.
"""

from collections.abc import Iterator

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import BitsetArray, FloatArray, IntArray
from rsr.roughsets.engine import bitsets

_MAX_LEAF_POINTS = 512  # Keeps the lookup table of a leaf small.
_QUERIES_PER_BATCH = 4096  # Bounds the memory and the time between deadline checks.
_PROJECTION_COUNT = 16
_LEVEL_COUNT = 256  # Projections are quantized modulo this number; the wraparound only adds false candidates.
_LEVELS_PER_UNIT = 12  # The quantization levels per unit of distance.
_LEVEL_RADIUS = _LEVELS_PER_UNIT + 1  # The extra level covers rounding.
_MAX_BRUTE_FORCE_PAIRS = 20_000  # Up to this many pairs, filtering costs more than it saves.


def iterate_close_pairs(queries: FloatArray, targets: FloatArray) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
    """Yield batches of indices into `queries`, indices into `targets`, and distances. Each row is a point."""
    for query_indices, target_indices in _iterate_candidate_pairs(queries, targets):
        distances = np.abs(queries.take(query_indices, 0) - targets.take(target_indices, 0)).sum(axis=1)
        close_indices = np.flatnonzero(distances < 1)
        yield query_indices.take(close_indices), target_indices.take(close_indices), distances.take(close_indices)


def _iterate_candidate_pairs(queries: FloatArray, targets: FloatArray) -> Iterator[tuple[IntArray, IntArray]]:
    if len(queries) * len(targets) <= _MAX_BRUTE_FORCE_PAIRS:
        all_pairs = np.indices((len(queries), len(targets))).reshape(2, -1)
        yield all_pairs[0], all_pairs[1]
        return
    signs = _build_sign_matrix(queries.shape[1]) * _LEVELS_PER_UNIT
    query_sums, target_sums = (np.floor(signs @ points.T).astype(np.int64) for points in (queries, targets))
    query_levels, target_levels = (sums.astype(np.uint8) for sums in (query_sums, target_sums))
    stack: list[tuple[IntArray, IntArray, int]] = [(np.arange(len(queries)), np.arange(len(targets)), 0)]
    while stack:
        query_indices, target_indices, depth = stack.pop()
        if not len(query_indices):
            continue
        if len(target_indices) <= _MAX_LEAF_POINTS:
            yield from _search_leaf(query_levels, query_indices, target_levels, target_indices)
            continue
        target_keys = target_sums[depth % _PROJECTION_COUNT].take(target_indices)
        query_keys = query_sums[depth % _PROJECTION_COUNT].take(query_indices)
        half = len(target_indices) // 2
        order = target_keys.argpartition(half)
        pivot = target_keys[order[half]]
        stack.append((query_indices[query_keys <= pivot + _LEVEL_RADIUS], target_indices.take(order[:half]), depth + 1))
        stack.append((query_indices[query_keys >= pivot - _LEVEL_RADIUS], target_indices.take(order[half:]), depth + 1))


def _build_sign_matrix(dimension_count: int) -> FloatArray:
    """Return projections x dimensions signs: 8 orthogonal Hadamard rows, then the same with some signs flipped."""
    projections, dimensions = np.ogrid[:_PROJECTION_COUNT, :dimension_count]
    is_flipped = (projections >= 8) & (dimensions % 5 == 2)
    signs: FloatArray = np.where((np.bitwise_count(projections & dimensions & 7) + is_flipped) % 2, -1.0, 1.0)
    return signs


def _search_leaf(
    query_levels: IntArray, query_indices: IntArray, target_levels: IntArray, target_indices: IntArray
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the pairs of `query_indices` and `target_indices` whose levels are close on every projection."""
    lookup_table = _build_lookup_table(target_levels.take(target_indices, axis=1))
    for start in range(0, len(query_indices), _QUERIES_PER_BATCH):
        deadline.check_deadline()
        batch = query_indices[start : start + _QUERIES_PER_BATCH]
        matches = lookup_table[-1].take(query_levels[-1].take(batch), 0)
        for projection in reversed(range(_PROJECTION_COUNT - 1)):  # The tree has already split on the first ones.
            matches &= lookup_table[projection].take(query_levels[projection].take(batch), 0)
            if projection % 5 == 0:
                nonempty_indices = np.flatnonzero(bitsets.is_nonempty(matches))
                batch = batch.take(nonempty_indices)
                matches = matches.take(nonempty_indices, 0)
        batch_indices, leaf_indices = bitsets.list_members(matches, len(target_indices))
        yield batch.take(batch_indices), target_indices.take(leaf_indices)


def _build_lookup_table(levels: IntArray) -> BitsetArray:
    """Return, for each projection and level, the bitset of the points whose `levels` are within `_LEVEL_RADIUS`."""
    points = np.arange(levels.shape[1])
    word_count = -(-len(points) // 64)
    points_by_level = np.zeros((_LEVEL_COUNT, _PROJECTION_COUNT, word_count), np.uint64)
    set_indices = levels.astype(np.intp) * _PROJECTION_COUNT + np.arange(_PROJECTION_COUNT)[:, None]
    bits = np.tile(np.uint64(1) << (points & 63).astype(np.uint64), _PROJECTION_COUNT)
    np.add.at(points_by_level.ravel(), (set_indices * word_count + (points >> 6)).ravel(), bits)
    # A window is the difference of two prefix sums, even if they overflow.
    padded_levels = np.arange(-_LEVEL_RADIUS - 1, _LEVEL_COUNT + _LEVEL_RADIUS)
    prefix_sums = np.cumsum(points_by_level.take(padded_levels, 0, mode="wrap"), axis=0)
    return np.ascontiguousarray((prefix_sums[2 * _LEVEL_RADIUS + 1 :] - prefix_sums[:_LEVEL_COUNT]).transpose(1, 0, 2))
