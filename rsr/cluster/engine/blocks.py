"""A granulation whose rows are on the workers (after Lü, Liu, Hu and Xu, 2017).

While there are few blocks, each shard counts its rows and the counts are summed. With many blocks, the rows are
shuffled so that each block is on one shard, and only one score per candidate is transferred. Rows in the positive
region are dropped, and the remaining rows are fetched to the client once they fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rsr.base.arrays import FloatArray
from rsr.base.table import AttributeIndices
from rsr.cluster.engine.executor import BoundarySize, QueryExecutor
from rsr.cluster.engine.fetched_blocks import FetchedBlocks
from rsr.cluster.engine.queries import BlockQuery
from rsr.cluster.engine.sharding import ShardedTable
from rsr.roughsets.engine.granulation import Conflicts, Granulation
from rsr.roughsets.measures import Measure


@dataclass(frozen=True, eq=False)
class RemoteBlocks:
    table: ShardedTable  # A superset of the active rows, which are those in mixed blocks.
    query: BlockQuery
    fetched: FetchedBlocks | None = None  # Set if the rows of a coarser granulation were fetched to the client.

    @property
    def attributes(self) -> AttributeIndices:
        return self.query.attributes

    @property
    def boundary_weight(self) -> float:
        return self._boundary_size.weight

    @property
    def active_row_count(self) -> int:
        return self._boundary_size.row_count

    def add_attributes(self, attributes: Sequence[int]) -> RemoteBlocks:
        query = self.query.add_attributes(attributes)
        if self._client_blocks:
            return RemoteBlocks(self.table, query, self._client_blocks.add_attributes(attributes))
        return RemoteBlocks(self._compacted_executor.table, query)

    def drop_unresolvable_conflicts(self, full: Granulation) -> RemoteBlocks:
        if not full.boundary_weight:
            return self
        marked_table = QueryExecutor(self.table, self.query.add_attributes(full.attributes)).mark_boundary()
        return RemoteBlocks(marked_table, replace(self.query, has_boundary_class=True))

    def subsample_rows(self, stride: int) -> Granulation:
        if self._client_blocks:
            return self._client_blocks.subsample_rows(stride)
        return self.query.build_fetched_blocks(self._executor.fetch_active_rows(stride))

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        if self._client_blocks:
            return self._client_blocks.score_candidates(measure, candidates)
        return self._compacted_executor.score_candidates(measure, candidates)

    def find_conflicts(self, limit: int) -> Conflicts:
        if self._client_blocks:
            return self._client_blocks.find_conflicts(limit)
        return self._executor.find_conflicts(limit)

    @property
    def _executor(self) -> QueryExecutor:
        return QueryExecutor(self.table, self.query)

    @cached_property
    def _compacted_executor(self) -> QueryExecutor:
        """An executor on a copy of the active rows if they are few enough to justify it, otherwise `_executor`."""
        if self.active_row_count <= self.table.row_count // 4:
            return self._executor.drop_inactive_rows()
        return self._executor

    @cached_property
    def _small_table_blocks(self) -> FetchedBlocks | None:
        """The blocks on the client, if they are known to fit there without counting the active rows."""
        if self.fetched:
            return self.fetched
        if self.table.can_fetch_rows(self.table.row_count):
            return self.query.build_fetched_blocks(self.table.fetch_shard())
        return None

    @cached_property
    def _client_blocks(self) -> FetchedBlocks | None:
        """The blocks on the client, if the active rows fit there."""
        if self._small_table_blocks:
            return self._small_table_blocks
        if self.table.can_fetch_rows(self.active_row_count):
            return self.query.build_fetched_blocks(self._executor.fetch_active_rows())
        return None

    @cached_property
    def _boundary_size(self) -> BoundarySize:
        if self._small_table_blocks:
            return BoundarySize(self._small_table_blocks.boundary_weight, self._small_table_blocks.active_row_count)
        return self._executor.measure_boundary()
