"""Range partitioning across workers: all rows of a key range are moved into one task result.

Dask's shuffles move pandas DataFrames. Measured on shards of codes, its peer-to-peer shuffle is several times slower,
even if each part is sent as one opaque cell. On 300 MB workers both it and the task shuffle exceed the memory limit,
whereas this one completes.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rsr.base.arrays import IntArray
from rsr.cluster.scheduling import Cluster, Future

_MAX_FAN_OUT = 32  # parts per split task


def shuffle_by_range(
    cluster: Cluster, inputs: Sequence[Future], bounds: IntArray, split: Callable[..., Any], merge: Callable[..., Any]
) -> list[Future]:
    """Return `inputs` repartitioned into the `len(bounds) + 1` key ranges that `bounds` delimits.

    `split(bounds, input)` returns an input's part in each range, and `merge(*parts)` combines parts into a value that
    can be split again. Many ranges are shuffled in several stages, so that the task count is not quadratic.
    """
    range_count = len(bounds) + 1
    stage_count = math.ceil(math.log(max(range_count, 2), _MAX_FAN_OUT) - 1e-9)
    fan_out = math.ceil(range_count ** (1 / stage_count))
    edges = np.arange(fan_out + 1) * range_count // fan_out  # Part n covers the ranges edges[n]:edges[n + 1].

    parts_by_input = []
    for future in cluster.iterate_with_progress(inputs):
        part_list = cluster.submit_task(split, bounds[edges[1:-1] - 1], future)
        # Unpack immediately: if the list were spilled, extracting each part would load all of it from disk.
        unpack_tasks = [(part_list, index) for index in range(fan_out)]
        parts_by_input.append(cluster.submit_priority_tasks(operator.getitem, unpack_tasks))

    results = []
    for start, end in pairwise(edges):
        parts = [remaining.pop(0) for remaining in parts_by_input]  # Drop the references so that Dask can free them.
        if end - start == 1:
            results.append(cluster.submit_task(merge, *parts, round_robin=True))
        else:
            merged = cluster.merge_batches(parts, merge, fan_out)
            results += shuffle_by_range(cluster, merged, bounds[start : end - 1], split, merge)
    return results


def compute_hash_bounds(range_count: int) -> IntArray:
    """Return the bounds of `range_count` equal ranges of 64-bit hashes."""
    range_width = (2**64 - 1) // range_count
    return np.arange(1, range_count, dtype=np.uint64) * np.uint64(range_width)


def group_indices_by_range(bounds: IntArray, keys: IntArray) -> list[IntArray]:
    """Return the ascending indices of `keys` in each range that the `bounds` of one split delimit.

    >>> [indices.tolist() for indices in group_indices_by_range(np.array([5, 9]), np.array([7, 1, 5]))]
    [[1], [0, 2], []]
    """
    range_ids = bounds.searchsorted(keys, "right").astype(np.uint8)  # uint8 sorts fastest.
    range_ends = np.cumsum(np.bincount(range_ids, minlength=len(bounds) + 1))
    return list(np.split(range_ids.argsort(kind="stable"), range_ends[:-1]))
