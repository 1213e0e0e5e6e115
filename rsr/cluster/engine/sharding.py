"""Copies of the encoded table, each partitioned by a different shard key.

A shard key is a small set of attributes. Rows that agree on it are on one shard, and so is each block of any superset
of the key. The exception is a *hot key*: a key value with more rows than a worker can hold. Its rows are distributed
over all shards. A sample determines which key balances the shards, which values are hot, and the range bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray, compute_row_hashes, get_code_dtype, mix_hash_bits
from rsr.base.table import AttributeIndices
from rsr.cluster.engine import shards
from rsr.cluster.engine.queries import BlockQuery
from rsr.cluster.engine.shards import Shard, merge_shards
from rsr.cluster.scheduling import Cluster, Future, estimate_row_bytes
from rsr.cluster.shuffle import group_indices_by_range, shuffle_by_range
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.partition import compute_partition
from rsr.roughsets.search.greedy import select_forward

MAX_CLIENT_CELLS = 4_000_000
_MAX_UNSHUFFLED_COUNTS = 1 << 20  # Above this, a shuffle is cheaper than summing the counts.
_MAX_UNSHUFFLED_BLOCKS = 64  # So few blocks cannot be balanced by a shuffle, and are counted while the counts fit.
_MAX_KEYED_SHARDINGS = 3
_SAMPLE_ROWS_PER_SHARD = 16, 2048  # minimum and maximum


@dataclass(frozen=True, eq=False)
class Sharding:
    """One copy of the table."""

    shards: list[Future]
    key: AttributeIndices = ()
    hot_key_count: int = 1  # Without a key, the entire table is one hot key.
    max_group_rows: float = 0  # The size of the largest group of rows that had to be on one shard.

    def bind_query(self, query: BlockQuery) -> BlockQuery:
        """Return `query` with the shard key and the hot key count of this sharding."""
        return replace(query, shard_key=self.key, hot_key_count=self.hot_key_count)


@dataclass(frozen=True)
class _HashPartitioner:
    """Assigns each row to a range by the hash of its key, or pseudo-randomly if the key is hot."""

    cardinalities: Sequence[int]
    key: AttributeIndices
    hot_key_codes: IntArray  # attributes x hot keys: one representative row for each

    def hash_rows(self, shard: Shard) -> tuple[Shard, IntArray]:
        """Return `shard` with `hot_key_ids` set, and the partitioning hash of each row."""
        hashes = compute_row_hashes(shard.codes, self.key)
        hot_key_count = self.hot_key_codes.shape[1]
        if not hot_key_count:
            return replace(shard, hot_key_ids=None), hashes
        # Blocks are numbered by first occurrence, so the prepended hot keys get the lowest IDs.
        codes = np.concatenate([self.hot_key_codes, shard.codes], axis=1)
        block_ids = compute_partition(codes, self.cardinalities, self.key).block_ids[hot_key_count:]
        hot_key_ids = np.minimum(block_ids, hot_key_count).astype(get_code_dtype(hot_key_count + 1))
        hashes = np.where(hot_key_ids < hot_key_count, mix_hash_bits(shard.index_hashes), hashes)
        return replace(shard, hot_key_ids=hot_key_ids), hashes

    def split_shard(self, bounds: IntArray, shard: Shard) -> list[Shard]:
        shard, hashes = self.hash_rows(shard)
        return [shard.take_rows(indices) for indices in group_indices_by_range(bounds, hashes)]


class ShardedTable:
    """Rows on the workers: their original sharding, and an LRU cache of shuffled copies."""

    def __init__(
        self, cluster: Cluster, cardinalities: Sequence[int], initial: Sharding, shard_row_counts: Sequence[int]
    ) -> None:
        self.cluster = cluster
        self.row_count = sum(shard_row_counts)
        self.max_counts_per_pass = max(_MAX_UNSHUFFLED_COUNTS, cluster.chunk_bytes // 8)
        self._cardinalities = cardinalities

        row_bytes = estimate_row_bytes(len(cardinalities), max(cardinalities, default=1))
        self._shard_count = cluster.round_chunk_count(self.row_count * row_bytes / cluster.chunk_bytes)
        self._hot_key_threshold = cluster.max_input_bytes / row_bytes / 2
        self._balanced_group_rows = self.row_count / self._shard_count / 4  # Groups this small keep shards balanced.
        min_sample_rows, max_sample_rows = (limit * self._shard_count for limit in _SAMPLE_ROWS_PER_SHARD)
        sample_row_count = max(min_sample_rows, min(max_sample_rows, MAX_CLIENT_CELLS // row_bytes))
        self._sampling_interval = max(1, self.row_count // sample_row_count)

        initial = replace(initial, max_group_rows=min(initial.max_group_rows, max(shard_row_counts)))
        if len(initial.shards) >= 3 * self._shard_count:
            initial = replace(initial, shards=self._coalesce_shards(initial.shards, shard_row_counts))
        self.unkeyed = Sharding(initial.shards)
        self._keyed = [initial] if initial.key else []  # most recently used first
        self.cached_counts: list[tuple[BlockQuery, IntArray]] = []  # from the last pass over `unkeyed`

    def _coalesce_shards(self, futures: list[Future], row_counts: Sequence[int]) -> list[Future]:
        """Return `futures` with consecutive small shards merged, because a pass costs one task per shard."""
        batch_ids = np.cumsum([0, *row_counts[:-1]]) * self._shard_count // max(self.row_count, 1)
        edges = [*np.unique(batch_ids, return_index=True)[1], len(futures)]
        batches = (futures[start:end] for start, end in pairwise(edges))
        return [self.cluster.submit_task(merge_shards, *batch, round_robin=True) for batch in batches]

    def can_fetch_rows(self, row_count: int) -> bool:
        return row_count * estimate_row_bytes(len(self._cardinalities)) <= MAX_CLIENT_CELLS

    def fetch_shard(self, interval: int = 1) -> Shard:
        """Return about one in `interval` rows as one shard on the client."""
        samples = self.cluster.map_tasks(partial(shards.sample_shard, interval), self.unkeyed.shards)
        return self.cluster.reduce_results(samples, merge_shards)

    @cached_property
    def sample(self) -> Shard:
        return self.fetch_shard(self._sampling_interval)

    def transform_shards(
        self, sharding: Sharding, function: Callable[..., Shard], shared: object = None
    ) -> ShardedTable:
        """Return the table of `function` applied to each shard of `sharding`. It may drop rows, but not move them."""
        futures = self.cluster.map_tasks(function, sharding.shards, shared=shared)
        row_counts = self.cluster.compute_results(len, futures)
        return ShardedTable(self.cluster, self._cardinalities, replace(sharding, shards=futures), row_counts)

    def deduplicate_rows(self) -> ShardedTable:
        """Return a table of the distinct rows, each with the total weight of its duplicates."""
        deduplicate = partial(shards.deduplicate_shard, self._cardinalities)
        table = self.transform_shards(self.unkeyed, deduplicate)
        # A row now occurs at most once per shard, so no key is hot.
        sharding = table._shuffle_rows(tuple(range(len(self._cardinalities))), hot_key_threshold=np.inf)
        return table.transform_shards(sharding, deduplicate)

    def find_distinct_weights(self) -> IntArray:
        shard_weights = self.cluster.map_tasks(shards.list_distinct_weights, self.unkeyed.shards)
        return self.cluster.reduce_results(shard_weights, shards.compute_sorted_union)

    def _find_sharding(self, query: BlockQuery, value_count: int) -> Sharding | None:
        """Return a cached sharding whose distributed blocks are countable when split `value_count` ways, or None."""
        attributes = set(query.attributes)
        usable = [copy for copy in self._keyed if attributes.issuperset(copy.key) and self._is_balanced(copy, query)]
        best = min([*usable, self.unkeyed], key=lambda sharding: sharding.bind_query(query).distributed_block_count)
        block_count = best.bind_query(query).distributed_block_count
        max_counts = self.max_counts_per_pass if block_count <= _MAX_UNSHUFFLED_BLOCKS else _MAX_UNSHUFFLED_COUNTS
        is_countable = block_count * query.counts_per_block * value_count <= max_counts
        has_finest_key = len(best.key) == len(attributes)
        return best if is_countable or has_finest_key else None

    def select_sharding(self, query: BlockQuery, value_count: int = 1) -> Sharding:
        """Return `_find_sharding(query, value_count)`, or a new shuffled copy if there is none."""
        sharding = self._find_sharding(query, value_count)
        if sharding is None:
            del self._keyed[_MAX_KEYED_SHARDINGS - 1 :]
            sharding = self._shuffle_rows(query.attributes, self._hot_key_threshold)
        if sharding is not self.unkeyed:
            self._keyed = [sharding, *(other for other in self._keyed if other is not sharding)]
        return sharding

    def _is_balanced(self, sharding: Sharding, query: BlockQuery) -> bool:
        """Return whether `sharding` is nearly as balanced as a new shuffle for `query` would be."""
        excess_rows = sharding.max_group_rows - 2 * self._balanced_group_rows
        if excess_rows <= 0:
            return True
        query_blocks = self._sample_blocks.add_attributes(query.attributes)
        return excess_rows <= 2 * self._estimate_max_block_rows(query_blocks)

    @property
    def _sample_blocks(self) -> Blocks:
        return Universe(self.sample.codes, self._cardinalities).create_blocks()

    def _estimate_max_block_rows(self, sample_blocks: Blocks) -> int:
        """Return the size of the largest of `sample_blocks`, extrapolated to the full table."""
        return int(np.bincount(sample_blocks.block_ids).max(initial=0)) * self._sampling_interval

    def _shuffle_rows(self, attributes: AttributeIndices, hot_key_threshold: float) -> Sharding:
        """Return a copy keyed by a subset of `attributes`. A key with more than `hot_key_threshold` rows is hot."""
        blocks = self._sample_blocks.add_attributes(attributes)
        is_hot = np.bincount(blocks.block_ids).take(blocks.block_ids) * self._sampling_interval > hot_key_threshold
        hot_key_codes = self.sample.codes.take(np.unique(blocks.find_first_rows()[is_hot]), axis=1)
        if is_hot.any():
            max_group_rows = 0.0
            key = tuple(dict.fromkeys(attributes))
        else:
            max_group_rows = min(hot_key_threshold, self._estimate_max_block_rows(blocks) + self._balanced_group_rows)
            key = self._find_short_key(attributes, max_group_rows)

        partitioner = _HashPartitioner(self._cardinalities, key, hot_key_codes)
        _, sample_hashes = partitioner.hash_rows(self.sample)
        hash_ranges = np.array_split(np.sort(sample_hashes), self._shard_count)
        bounds = np.unique(np.concatenate([hashes[:1] for hashes in hash_ranges]))[1:]
        self.cluster.shuffled_bytes += self.sample.__sizeof__() * self._sampling_interval
        futures = shuffle_by_range(self.cluster, self.unkeyed.shards, bounds, partitioner.split_shard, merge_shards)
        return Sharding(futures, key, hot_key_codes.shape[1], max_group_rows)

    def _find_short_key(self, attributes: AttributeIndices, max_group_rows: float) -> AttributeIndices:
        """Return a few `attributes` with no block above `max_group_rows`. More queries can reuse a shorter key."""
        criterion = Criterion(self._sample_blocks, attributes, 0, measures.count_conflicting_pairs)
        with progress.suppress_progress():
            steps = select_forward(criterion, lambda blocks: self._estimate_max_block_rows(blocks) <= max_group_rows)
        return tuple(step.attribute for step in steps)
