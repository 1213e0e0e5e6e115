"""Independent verification of a dependency, by a distributed group-by.

It reads the shards as originally encoded, and nothing that the search has counted, filtered or shuffled. Each shard
aggregates its rows to one record per block, so no block is too large for a worker. The records are then
hash-partitioned, so no worker receives too many.
"""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, compute_row_hashes
from rsr.base.table import AttributeIndices
from rsr.cluster.engine.shards import Shard
from rsr.cluster.scheduling import Cluster, Future
from rsr.cluster.shuffle import compute_hash_bounds, group_indices_by_range, shuffle_by_range
from rsr.roughsets.recount import Recount, compute_group_keys

_WORKING_BYTES_PER_RECORD = 40  # while records are grouped


@dataclass(frozen=True)
class _BlockRecords:
    """Partial aggregates, each of some rows of one block. The last axis of each array indexes the records."""

    codes: IntArray  # of the grouping attributes
    outcomes: IntArray  # of one representative row: its class or, without a decision, its codes of all other attributes
    weights: IntArray  # summed over the rows
    is_mixed: BoolArray  # whether the rows' outcomes differ

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    def take_records(self, indices: IntArray) -> _BlockRecords:
        return _BlockRecords(*(array.take(indices, axis=-1) for array in vars(self).values()))


def recount_shards(
    cluster: Cluster, shards: Sequence[Future], attributes: AttributeIndices, weighted: bool = True
) -> Recount:
    """Return the counts of `shards` grouped by `attributes`. Without a decision, `class_sizes` is empty."""
    if not weighted:
        shards = cluster.map_tasks(partial(replace, weights=None), shards)
    records = cluster.map_tasks(partial(_aggregate_shard, attributes), shards)
    total_bytes = sum(cluster.compute_results(_estimate_working_bytes, records))
    range_count = max(1, math.ceil(total_bytes / cluster.chunk_bytes))
    records = shuffle_by_range(cluster, records, compute_hash_bounds(range_count), _split_records, _merge_records)
    totals = reduce(operator.add, cluster.compute_results(_count_blocks, records))
    return replace(totals, class_sizes=sum(cluster.compute_results(_sum_class_weights, shards), Counter[int]()))


def _aggregate_shard(attributes: AttributeIndices, shard: Shard) -> _BlockRecords:
    indices = list(attributes)
    outcomes = np.delete(shard.codes, indices, axis=0) if shard.classes is None else shard.classes[np.newaxis]
    weights = np.ones(len(shard), np.int64) if shard.weights is None else shard.weights
    return _aggregate_records(_BlockRecords(shard.codes[indices], outcomes, weights, np.zeros(len(shard), bool)))


def _aggregate_records(records: _BlockRecords) -> _BlockRecords:
    """Return one record per block of `records`."""
    record_count = len(records.weights)
    block_ids = _rank_keys(compute_group_keys(records.codes, record_count))
    representatives = np.empty(block_ids.max(initial=-1) + 1, np.intp)
    representatives[block_ids] = np.arange(record_count)
    blocks = records.take_records(representatives)

    has_conflict = records.is_mixed.copy()
    for record_outcomes, block_outcomes in zip(records.outcomes, blocks.outcomes, strict=True):
        has_conflict |= record_outcomes != block_outcomes[block_ids]
    is_mixed = np.zeros(len(representatives), bool)
    is_mixed[block_ids[has_conflict]] = True
    weights = np.bincount(block_ids, records.weights).astype(np.int64)
    return replace(blocks, weights=weights, is_mixed=is_mixed)


def _rank_keys(keys: IntArray) -> IntArray:
    """Return the dense, zero-based rank of each of `keys`."""
    if keys.max(initial=0) < len(keys):  # In this range, counting is several times faster than sorting.
        return (np.cumsum(np.bincount(keys) > 0) - 1).take(keys)
    return np.unique(keys, return_inverse=True)[1]


def _estimate_working_bytes(records: _BlockRecords) -> int:
    return records.__sizeof__() + _WORKING_BYTES_PER_RECORD * len(records.weights)


def _split_records(bounds: IntArray, records: _BlockRecords) -> list[_BlockRecords]:
    hashes = compute_row_hashes(records.codes, range(len(records.codes)))
    return [records.take_records(indices) for indices in group_indices_by_range(bounds, hashes)]


def _merge_records(*parts: _BlockRecords) -> _BlockRecords:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return _aggregate_records(_BlockRecords(*(np.concatenate(field, axis=-1) for field in fields)))


def _count_blocks(blocks: _BlockRecords) -> Recount:
    sizes, block_counts = np.unique(blocks.weights, return_counts=True)
    block_sizes = Counter(dict(zip(sizes.tolist(), block_counts.tolist(), strict=True)))
    return Recount(int(blocks.weights[~blocks.is_mixed].sum()), block_sizes, Counter())


def _sum_class_weights(shard: Shard) -> Counter[int]:
    if shard.classes is None:
        return Counter()
    return Counter(dict(enumerate(np.bincount(shard.classes, shard.weights).astype(np.int64).tolist())))
