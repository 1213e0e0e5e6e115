"""An in-process granulation of a subset of the rows. Its conflicts use the row indices of the full table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.measures import Measure


@dataclass(frozen=True, eq=False)
class FetchedBlocks:
    blocks: Blocks
    table_row_indices: IntArray  # The index in the full table of each row of `blocks.universe`.

    @property
    def attributes(self) -> AttributeIndices:
        return self.blocks.attributes

    @property
    def boundary_weight(self) -> float:
        return self.blocks.boundary_weight

    @property
    def active_row_count(self) -> int:
        return self.blocks.active_row_count

    def add_attributes(self, attributes: Sequence[int]) -> FetchedBlocks:
        return replace(self, blocks=self.blocks.add_attributes(attributes))

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        return self.blocks.score_candidates(measure, candidates)

    def find_conflicts(self, limit: int) -> Conflicts:
        conflicts = self.blocks.find_conflicts(limit)
        return conflicts._replace(pairs=self.table_row_indices[conflicts.pairs].astype(np.int64))

    def subsample_rows(self, stride: int) -> FetchedBlocks:
        subsample = self.blocks.universe.create_blocks(np.flatnonzero(self.table_row_indices % stride == 0))
        return replace(self, blocks=subsample.add_attributes(self.attributes))

    def drop_unresolvable_conflicts(self, full: FetchedBlocks) -> FetchedBlocks:
        return replace(self, blocks=self.blocks.drop_unresolvable_conflicts(full.blocks))
