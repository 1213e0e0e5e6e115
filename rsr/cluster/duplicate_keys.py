"""Detection of duplicates among 64-bit keys that are distributed over the workers."""

from collections.abc import Callable

import numpy as np

from rsr.base.arrays import IntArray
from rsr.cluster.scheduling import Cluster, Future
from rsr.cluster.shuffle import compute_hash_bounds, shuffle_by_range

_MAX_RANGE_BYTES = 1 << 24  # A worker sorts one range while it fetches the next.


def map_key_ranges[T](
    cluster: Cluster, keys: list[Future], key_count: int, function: Callable[[IntArray], T]
) -> list[T]:
    """Return the result of `function` on each range of the uniformly distributed `keys`, `key_count` in total.

    `function` receives sorted keys, each at most twice.
    """
    range_count = cluster.round_chunk_count(key_count * 8 / min(cluster.chunk_bytes, _MAX_RANGE_BYTES))
    ranges = shuffle_by_range(cluster, keys, compute_hash_bounds(range_count), _split_keys, _merge_keys)
    return cluster.compute_results(function, ranges)


def _merge_keys(*parts: IntArray) -> IntArray:
    """Return the sorted keys of `parts`, each at most twice: all occurrences could exhaust a worker's memory."""
    sorted_keys = np.concatenate(parts)
    sorted_keys.sort()
    is_kept = np.ones(len(sorted_keys), bool)
    np.not_equal(sorted_keys[2:], sorted_keys[:-2], out=is_kept[2:])
    return sorted_keys if is_kept.all() else sorted_keys[is_kept]


def _split_keys(bounds: IntArray, keys: IntArray) -> list[IntArray]:
    sorted_keys = _merge_keys(keys)
    return [part.copy() for part in np.split(sorted_keys, sorted_keys.searchsorted(bounds))]
