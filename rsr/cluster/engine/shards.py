"""The encoded rows that a worker holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, mix_hash_bits
from rsr.roughsets.engine.partition import create_distinct_row_blocks


@dataclass(frozen=True)
class Shard:
    """A subset of the rows, in table order. The last axis of each array indexes the rows."""

    codes: IntArray  # attributes x rows
    row_indices: IntArray  # in the full table
    classes: IntArray | None
    weights: IntArray | None = None
    is_boundary: BoolArray | None = None
    hot_key_ids: IntArray | None = None  # The index of each row's hot key, or the hot key count if its key is not hot.

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in vars(self).values() if array is not None)

    def __len__(self) -> int:
        return len(self.row_indices)

    def take_rows(self, indices: IntArray) -> Shard:
        arrays: Any = [None if array is None else array.take(indices, axis=-1) for array in vars(self).values()]
        return Shard(*arrays)

    def filter_rows(self, is_kept: BoolArray) -> Shard:
        return self.take_rows(np.flatnonzero(is_kept))

    @property
    def index_hashes(self) -> IntArray:
        """A hash of each row index. Unlike the index, it is uncorrelated with periodic patterns in the table."""
        return mix_hash_bits(self.row_indices.astype(np.uint64) + np.uint64(1))


def merge_shards(*shards: Shard) -> Shard:
    """Return the rows of `shards` as one shard, in table order."""
    fields = zip(*(vars(shard).values() for shard in shards), strict=True)
    arrays: Any = [None if field[0] is None else np.concatenate(field, axis=-1) for field in fields]
    merged = Shard(*arrays)
    is_sorted = (merged.row_indices[1:] >= merged.row_indices[:-1]).all()
    return merged if is_sorted else merged.take_rows(merged.row_indices.argsort(kind="stable"))


def sample_shard(interval: int, shard: Shard) -> Shard:
    """Return about one in `interval` rows of `shard`. The selection does not depend on the sharding."""
    return shard.filter_rows(shard.index_hashes <= np.uint64((2**64 - 1) // interval))


def deduplicate_shard(cardinalities: Sequence[int], shard: Shard) -> Shard:
    """Return the distinct rows of `shard`, each with the total weight of its duplicates."""
    weights = create_distinct_row_blocks(shard.codes, cardinalities, shard.weights).universe.weights
    if weights is None:
        weights = np.ones(len(shard), np.int64)
    return replace(shard, weights=weights).filter_rows(weights > 0)


def list_distinct_weights(shard: Shard) -> IntArray:
    return np.ones(1, np.int64) if shard.weights is None else np.unique(shard.weights)


def compute_sorted_union(*arrays: IntArray) -> IntArray:
    return np.unique(np.concatenate(arrays))
