"""Passes over the workers' shards, each of which evaluates a `BlockQuery`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.cluster.engine.queries import BlockAggregate, BlockQuery, QueryResult, sum_query_results
from rsr.cluster.engine.sharding import ShardedTable, Sharding
from rsr.cluster.engine.shards import Shard, merge_shards
from rsr.roughsets import measures
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.contingency import sum_dense_measure
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.measures import Measure


class BoundarySize(NamedTuple):
    """The total weight and the number of the rows in mixed blocks."""

    weight: float
    row_count: int


@dataclass(frozen=True)
class QueryExecutor:
    """Runs `query` on `table`, and combines the workers' totals with those of the distributed blocks."""

    table: ShardedTable
    query: BlockQuery

    def measure_boundary(self) -> BoundarySize:
        result = self._derive_cached_result()
        if result is None:
            result = self._run_query(self.table.select_sharding(self.query), _measure_local_boundary, None)
        weight, row_count = result.totals.tolist()
        for counts in result.counts:
            weight += int(self._measure_distributed_blocks(measures.count_boundary_rows, counts))
            row_count += int(counts[-1][:, self._flag_mixed_blocks(counts)].sum())
        return BoundarySize(weight, row_count)

    def _derive_cached_result(self) -> QueryResult | None:
        """Return marginals of a cached superset's counts, or None. Searches mostly query subsets of the last pass."""
        attributes = set(self.query.attributes)
        for cached_query, counts in self.table.cached_counts:
            has_same_classes = cached_query.has_boundary_class == self.query.has_boundary_class
            if has_same_classes and attributes.issubset(cached_query.attributes):
                return QueryResult(np.zeros(2, np.int64), [cached_query.marginalize_counts(counts, attributes)])
        return None

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        """Return `measure` after adding each of `candidates`, batched into passes of `max_counts_per_pass` counts."""
        attributes = np.array(candidates)
        cardinalities = np.array(self.query.cardinalities)[attributes]
        sharding = self.table.select_sharding(self.query, int(cardinalities.sum()))
        counts_per_value = sharding.bind_query(self.query).distributed_block_count * self.query.counts_per_block
        count_sizes = cardinalities * float(counts_per_value)
        is_countable = count_sizes <= self.table.max_counts_per_pass
        pass_ids = np.maximum(np.cumsum(count_sizes * is_countable) - 1, 0) // self.table.max_counts_per_pass

        scores = np.zeros(len(candidates))
        for pass_id in np.unique(pass_ids[is_countable]):
            is_in_pass = is_countable & (pass_ids == pass_id)
            batch = attributes[is_in_pass].tolist()
            aggregate = partial(Blocks.score_candidates, measure=measure, candidates=batch)
            scores[is_in_pass] = self._compute_totals(sharding, aggregate, measure, batch)
        for index in np.flatnonzero(~is_countable):  # A shuffle by such a high-cardinality attribute has few hot keys.
            refined = replace(self, query=self.query.add_attributes([int(attributes[index])]))
            sharding = self.table.select_sharding(refined.query)
            scores[index] = refined._compute_totals(sharding, partial(_measure_local_blocks, measure), measure, None)[0]
        return scores

    def find_conflicts(self, limit: int) -> Conflicts:
        sharding = self.table.select_sharding(self.query, len(self.query.cardinalities))
        query = sharding.bind_query(self.query)
        merge = partial(_merge_conflicts, limit)
        if not sharding.hot_key_count:
            return self._map_reduce(sharding, partial(query.find_conflicts, limit, None), merge)
        # The first row of a distributed block can be on any shard, so it is broadcast to all of them.
        first_rows = self._map_reduce(sharding, query.select_first_rows, query.select_first_rows)
        return self._map_reduce(sharding, partial(query.find_conflicts, limit), merge, first_rows)

    def fetch_active_rows(self, stride: int = 1) -> Shard:
        """Return the rows in mixed blocks whose table index is a multiple of `stride`."""
        sharding = self.table.select_sharding(self.query)
        select_rows = partial(sharding.bind_query(self.query).select_active_rows, stride)
        return self._map_reduce(sharding, select_rows, merge_shards, self._flag_mixed_distributed_blocks(sharding))

    def drop_inactive_rows(self) -> QueryExecutor:
        """Return an executor of the same query on a copy of the rows in mixed blocks."""
        sharding = self.table.select_sharding(self.query)
        select_rows = partial(sharding.bind_query(self.query).select_active_rows, 1)
        is_mixed = self._flag_mixed_distributed_blocks(sharding)
        return replace(self, table=self.table.transform_shards(sharding, select_rows, is_mixed))

    def mark_boundary(self) -> ShardedTable:
        """Return the table with `Shard.is_boundary` set for the rows in mixed blocks."""
        sharding = self.table.select_sharding(self.query)
        mark_shard = sharding.bind_query(self.query).mark_boundary
        return self.table.transform_shards(sharding, mark_shard, self._flag_mixed_distributed_blocks(sharding))

    def _map_reduce[T](
        self, sharding: Sharding, function: Callable[..., T], merge: Callable[..., T], shared: Any = None
    ) -> T:
        cluster = self.table.cluster
        return cluster.reduce_results(cluster.map_tasks(function, sharding.shards, shared=shared), merge)

    def _run_query(
        self, sharding: Sharding, aggregate: BlockAggregate, candidates: Sequence[int] | None
    ) -> QueryResult:
        """Return the sum of `BlockQuery.evaluate_shard` over `sharding`. Cache the counts if they cover all rows."""
        evaluate_shard = partial(sharding.bind_query(self.query).evaluate_shard, aggregate, candidates)
        result = self._map_reduce(sharding, evaluate_shard, sum_query_results)
        counts: list[IntArray] = [candidate_counts.astype(np.int64) for candidate_counts in result.counts]
        if sharding is self.table.unkeyed:
            queries = [self.query]
            if candidates is not None:  # The candidate is the most significant digit of the mixed-radix block ID.
                queries = [replace(self.query, attributes=(first, *self.query.attributes)) for first in candidates]
            self.table.cached_counts = list(zip(queries, counts, strict=True))
        return QueryResult(result.totals, counts)

    def _compute_totals(
        self, sharding: Sharding, aggregate: BlockAggregate, measure: Measure, candidates: Sequence[int] | None
    ) -> FloatArray:
        """Return `measure` summed over all blocks, per candidate. `aggregate` computes it for the local blocks."""
        result = self._run_query(sharding, aggregate, candidates)
        totals = result.totals.astype(float)
        if result.counts:
            totals += [self._measure_distributed_blocks(measure, counts) for counts in result.counts]
        return totals

    def _measure_distributed_blocks(self, measure: Measure, counts: IntArray) -> float:
        if self.query.distinct_weights is None:
            return float(sum_dense_measure(measure, counts[:1])[0])
        row_counts = counts[0]  # distinct weights x blocks
        weights = np.broadcast_to(self.query.distinct_weights[:, None], row_counts.shape)
        block_weights = (row_counts * weights).sum(axis=0)
        return float((row_counts * measure(weights, block_weights)).sum())

    def _flag_mixed_blocks(self, counts: IntArray) -> BoolArray:
        row_counts = counts[-1]
        class_counts: IntArray = (
            np.count_nonzero(row_counts, axis=0) if self.query.has_decision else row_counts.sum(axis=0)
        )
        return class_counts > 1

    def _flag_mixed_distributed_blocks(self, sharding: Sharding) -> BoolArray:
        if not sharding.hot_key_count:
            return np.zeros(0, bool)
        return self._flag_mixed_blocks(self._run_query(sharding, _measure_local_boundary, None).counts[0])


def _measure_local_boundary(blocks: Blocks) -> IntArray:
    return np.array([blocks.boundary_weight, blocks.active_row_count], np.int64)


def _measure_local_blocks(measure: Measure, blocks: Blocks) -> FloatArray:
    return np.array([blocks.compute_measure(measure)])


def _merge_conflicts(limit: int, *parts: Conflicts) -> Conflicts:
    """Return the first `limit` conflicts of `parts`, sorted and deduplicated by their second row."""
    pairs = np.concatenate([part.pairs for part in parts])
    differences = np.concatenate([part.differences for part in parts])
    indices = np.unique(pairs[:, 1], return_index=True)[1][:limit]
    return Conflicts(pairs[indices], differences[indices])
