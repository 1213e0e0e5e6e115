"""The queries that a worker evaluates on its shard.

The local engine evaluates the *local* blocks, whose rows are all on the shard. The *distributed* blocks, those of the
hot keys (see `sharding`), have rows on every shard: a worker only counts their rows, and the client sums the counts.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, NumberArray, get_code_dtype
from rsr.base.table import AttributeIndices
from rsr.cluster.engine.fetched_blocks import FetchedBlocks
from rsr.cluster.engine.shards import Shard, merge_shards
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.contingency import ContingencyCounter
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.engine.partition import compute_partition

type BlockAggregate = Callable[[Blocks], NumberArray]  # The result must be additive over blocks.

_MAX_BLOCK_COUNT = 1 << 62


class QueryResult(NamedTuple):
    """`counts` has one array per candidate, of shape layers x classes x distributed blocks.

    The first layer sums the rows' weights and the last counts the rows. Without weights there is only one layer.
    """

    totals: NumberArray  # The `BlockAggregate` of the local blocks.
    counts: list[IntArray]


def sum_query_results(*results: QueryResult) -> QueryResult:
    counts = []
    for first, *others in zip(*(result.counts for result in results), strict=True):
        counts.append(_downcast_counts(sum(others, first.astype(np.int64))))
    return QueryResult(np.sum([result.totals for result in results], axis=0), counts)


def _downcast_counts(counts: NumberArray) -> IntArray:
    """Return `counts` in the smallest integer dtype that holds them, to reduce network transfer."""
    max_count = int(counts.max())
    return counts.astype(get_code_dtype(max_count + 1) if max_count < 1 << 32 else np.int64)


@dataclass(frozen=True, eq=False)
class BlockQuery:
    """Specifies the blocks of `attributes`, the classes to discern, and the sharding of the table.

    Without a decision each row is its own class. Rows are then counted by weight instead of by class, which is
    sufficient for every measure.
    """

    cardinalities: Sequence[int]  # The number of values of each attribute.
    class_count: int
    attributes: AttributeIndices = ()
    has_boundary_class: bool = False  # Whether the rows flagged by `Shard.is_boundary` form an additional class.
    distinct_weights: IntArray | None = None  # Set only without a decision.
    shard_key: AttributeIndices = ()
    hot_key_count: int = 1  # Without a shard key, the entire table is one hot key.

    def add_attributes(self, attributes: Sequence[int]) -> BlockQuery:
        return replace(self, attributes=(*self.attributes, *attributes))

    @property
    def has_decision(self) -> bool:
        return self.distinct_weights is None

    @property
    def _non_key_attributes(self) -> list[int]:
        shard_key = set(self.shard_key)
        return [attribute for attribute in self.attributes if attribute not in shard_key]

    @property
    def distributed_block_count(self) -> int:
        """The number of possible distributed blocks, saturating at `_MAX_BLOCK_COUNT`."""
        block_count = self.hot_key_count
        for attribute in self._non_key_attributes:
            block_count = min(block_count * self.cardinalities[attribute], _MAX_BLOCK_COUNT)
        return block_count

    @property
    def counts_per_block(self) -> int:
        """One per class plus one for the boundary class or, without a decision, one per distinct weight."""
        return self.class_count + 1 if self.distinct_weights is None else len(self.distinct_weights)

    def build_universe(self, shard: Shard) -> Universe:
        universe = Universe(shard.codes, self.cardinalities, shard.classes, shard.weights)
        if shard.is_boundary is None or not self.has_boundary_class:
            return universe
        return universe.relabel_boundary(np.flatnonzero(shard.is_boundary), self.class_count)

    def build_blocks(self, shard: Shard, row_indices: IntArray | None = None) -> Blocks:
        return self.build_universe(shard).create_blocks(row_indices).add_attributes(self.attributes)

    def build_fetched_blocks(self, shard: Shard) -> FetchedBlocks:
        return FetchedBlocks(self.build_blocks(shard), shard.row_indices)

    def _flag_distributed_rows(self, shard: Shard) -> BoolArray:
        if self.shard_key and shard.hot_key_ids is not None:
            return shard.hot_key_ids < self.hot_key_count
        return np.full(len(shard), bool(self.hot_key_count))

    def _build_local_blocks(self, shard: Shard) -> Blocks:
        row_indices = np.flatnonzero(~self._flag_distributed_rows(shard)) if self.hot_key_count else None
        return self.build_blocks(shard, row_indices)

    def _select_distributed_rows(self, shard: Shard) -> tuple[Shard, IntArray]:
        """Return the rows of `shard` in distributed blocks and their block IDs, which agree across shards."""
        block_ids: IntArray = np.zeros(len(shard), np.intp)
        if self.shard_key and shard.hot_key_ids is not None:
            is_distributed = self._flag_distributed_rows(shard)
            block_ids = shard.hot_key_ids[is_distributed].astype(np.intp)
            shard = shard.filter_rows(is_distributed)
        for attribute in self._non_key_attributes:
            block_ids *= self.cardinalities[attribute]
            block_ids += shard.codes[attribute]
        return shard, block_ids

    def evaluate_shard(self, aggregate: BlockAggregate, candidates: Sequence[int] | None, shard: Shard) -> QueryResult:
        """Return `aggregate` of the local blocks, and the distributed blocks' counts, split by any `candidates`."""
        totals = aggregate(self._build_local_blocks(shard))
        if not self.hot_key_count:
            return QueryResult(totals, [])
        shard, block_ids = self._select_distributed_rows(shard)
        classes = self.build_universe(shard).classes
        layer_weights: list[IntArray | None] = [None]
        if self.distinct_weights is not None:
            row_weights = np.ones(len(shard)) if shard.weights is None else shard.weights
            classes = self.distinct_weights.searchsorted(row_weights)
        elif shard.weights is not None:
            layer_weights = [shard.weights, None]
        layers = []
        for weights in layer_weights:
            counter = ContingencyCounter(
                block_ids, self.distributed_block_count, classes, self.counts_per_block, weights
            )
            layers.append(self._count_candidates(counter, candidates, shard))
        return QueryResult(totals, [np.stack(candidate_layers) for candidate_layers in zip(*layers, strict=True)])

    def _count_candidates(
        self, counter: ContingencyCounter, candidates: Sequence[int] | None, shard: Shard
    ) -> list[IntArray]:
        """Return a classes x blocks array for each of `candidates`, or one for the unsplit blocks if it is None."""
        if candidates is None:
            constant_column = np.zeros((1, len(shard)), np.uint8)
            return [_downcast_counts(counter.count_cells(constant_column, 1)[0])]
        counts_by_candidate = {}
        for batch in counter.iterate_batches(candidates, self.cardinalities):
            padded_counts = counter.count_cells(shard.codes.take(batch, axis=0), self.cardinalities[batch[-1]])
            for candidate, counts in zip(batch, padded_counts, strict=True):
                block_count = self.cardinalities[candidate] * counter.block_count  # The padding varies by shard.
                counts_by_candidate[candidate] = _downcast_counts(counts[:, :block_count])
        return [counts_by_candidate[candidate] for candidate in candidates]

    def marginalize_counts(self, counts: IntArray, kept_attributes: Container[int]) -> IntArray:
        """Return the full table's `counts` for this query, summed over the attributes outside `kept_attributes`."""
        layer_count = len(counts)
        leading_size = layer_count * self.counts_per_block
        for attribute in self.attributes:
            counts = counts.reshape(leading_size, self.cardinalities[attribute], -1)
            if attribute in kept_attributes:
                leading_size *= self.cardinalities[attribute]
            else:
                counts = counts.sum(axis=1)
        return counts.reshape(layer_count, self.counts_per_block, -1)

    def _flag_active_rows(self, is_mixed: BoolArray, shard: Shard) -> BoolArray:
        """Return a mask of the rows in mixed blocks. `is_mixed` has a flag per distributed block, from all shards."""
        is_active = np.zeros(len(shard), bool)
        is_active[self._build_local_blocks(shard).row_indices] = True
        if self.hot_key_count:
            _, block_ids = self._select_distributed_rows(shard)
            is_active[self._flag_distributed_rows(shard)] = is_mixed.take(block_ids)
        return is_active

    def select_active_rows(self, stride: int, is_mixed: BoolArray, shard: Shard) -> Shard:
        """Return the rows of `shard` in mixed blocks whose table index is a multiple of `stride`."""
        return shard.filter_rows(self._flag_active_rows(is_mixed, shard) & (shard.row_indices % stride == 0))

    def mark_boundary(self, is_mixed: BoolArray, shard: Shard) -> Shard:
        return replace(shard, is_boundary=self._flag_active_rows(is_mixed, shard))

    def select_first_rows(self, *shards: Shard) -> Shard:
        """Return the first row in `shards` of each class in each distributed block."""
        shard, _ = self._select_distributed_rows(merge_shards(*shards))
        classes = self.build_universe(shard).classes
        return shard.take_rows(compute_partition(shard.codes, self.cardinalities, self.attributes, classes).first_rows)

    def find_conflicts(self, limit: int, first_rows: Shard | None, shard: Shard) -> Conflicts:
        """Return the first `limit` conflicts of `shard`. Distributed blocks use the global `first_rows`."""
        if first_rows is not None:
            is_on_other_shard = ~np.isin(first_rows.row_indices, shard.row_indices)
            shard = merge_shards(first_rows.filter_rows(is_on_other_shard), shard)
        return self.build_fetched_blocks(shard).find_conflicts(limit)
