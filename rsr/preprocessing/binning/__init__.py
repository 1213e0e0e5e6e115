"""Discretization of numeric columns. A bin is (low, high]; cuts are the inner edges, in ascending order."""

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, NumberArray

Cuts = tuple[float, ...]
CACHE_BLOCK_SIZE = 1 << 16  # A block of this many numbers stays in the CPU cache while it is compared with each cut.
_MIN_VECTORIZED_NUMBERS = 4096
_MAX_VECTORIZED_CUTS = 64


def assign_bins(numbers: NumberArray, cuts: Cuts) -> IntArray:
    """Return the bin index of each of `numbers`. A number equal to one of `cuts` belongs to the lower bin."""
    if len(numbers) < _MIN_VECTORIZED_NUMBERS or len(cuts) > _MAX_VECTORIZED_CUTS:
        return np.searchsorted(cuts, numbers)
    bin_indices = np.zeros(len(numbers), np.uint8)
    # A few vectorized comparisons are faster than one binary search per number.
    for start in range(0, len(numbers), CACHE_BLOCK_SIZE):
        block = slice(start, start + CACHE_BLOCK_SIZE)
        for cut in cuts:
            bin_indices[block] += (numbers[block] > cut).view(np.uint8)
    return bin_indices


def find_quantile_indices(counts: NumberArray, fractions: FloatArray) -> IntArray:
    """Return the first index at which the cumulative `counts` reach each of `fractions` of their total.

    >>> find_quantile_indices(np.array([5, 1, 4]), np.array([0.5, 0.55, 0.9])).tolist()
    [0, 1, 2]
    """
    cumulative_counts = np.cumsum(counts)
    target_counts: FloatArray = fractions * cumulative_counts[-1]
    return np.searchsorted(cumulative_counts, target_counts)


def rank_within_groups(groups: IntArray, weights: NumberArray | None = None) -> NumberArray:
    """Return, for each element of `groups`, the count (or total `weights`) of the earlier elements of its group.

    >>> rank_within_groups(np.array([7, 2, 7, 7, 2])).tolist()
    [0, 0, 1, 2, 1]
    """
    # Sorting (group, index) packed into one integer is faster than a stable argsort.
    index_bits = len(groups).bit_length()
    keys = np.sort((groups.astype(np.int64) << index_bits) | np.arange(len(groups)))
    order = keys & ((1 << index_bits) - 1)
    is_group_start = np.diff(keys >> index_bits, prepend=-1) > 0
    prefix_sums: NumberArray = np.arange(len(groups))
    if weights is not None:
        prefix_sums = np.cumsum(weights[order]) - weights[order]
    ranks = np.empty_like(prefix_sums)
    ranks[order] = prefix_sums - np.maximum.accumulate(prefix_sums * is_group_start)
    return ranks
