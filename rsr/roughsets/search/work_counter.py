"""Search budgets in work units (about 1 ns each) instead of seconds, so that results are machine-independent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsr.base.arrays import FloatArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.granulation import Conflicts, Granulation
from rsr.roughsets.measures import Measure
from rsr.roughsets.methods import Relation


@dataclass
class WorkCounter:
    work: int = 0
    row_cost: int = 1  # Cost of processing a row, relative to the partition relation.

    @classmethod
    def create_for_relation(cls, relation: Relation) -> WorkCounter:
        return cls(row_cost=1 if relation == "partition" else 10)

    def instrument_criterion(self, criterion: Criterion) -> Criterion:
        """Return a copy of `criterion` whose granulation operations add to this counter."""
        attribute_count = len(criterion.candidates) + len(criterion.initial_granulation.attributes)
        return replace(
            criterion,
            initial_granulation=_InstrumentedGranulation(criterion.initial_granulation, self, attribute_count),
        )


@dataclass(frozen=True)
class _InstrumentedGranulation:
    """Delegates to `inner` and adds the estimated work of each operation to `counter`."""

    inner: Granulation
    counter: WorkCounter
    attribute_count: int

    @property
    def attributes(self) -> AttributeIndices:
        return self.inner.attributes

    @property
    def boundary_weight(self) -> float:
        return self.inner.boundary_weight

    @property
    def active_row_count(self) -> int:
        return self.inner.active_row_count

    def add_attributes(self, attributes: Sequence[int]) -> _InstrumentedGranulation:
        count = min(len(attributes), 64)  # Almost no rows remain active after 64 attributes.
        self.counter.work += (25_000 + 2_000 * count + self.active_row_count * (8 + count)) * self.counter.row_cost
        return replace(self, inner=self.inner.add_attributes(attributes))

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        self.counter.work += (120_000 + len(candidates) * (600 + 11 * self.active_row_count)) * self.counter.row_cost
        return self.inner.score_candidates(measure, candidates)

    def find_conflicts(self, limit: int) -> Conflicts:
        conflicts = self.inner.find_conflicts(limit)
        self.counter.work += (
            150_000 + 15 * self.active_row_count + len(conflicts.pairs) * (100 + 3 * self.attribute_count)
        )
        return conflicts

    def subsample_rows(self, stride: int) -> Granulation:
        return replace(self, inner=self.inner.subsample_rows(stride))

    def drop_unresolvable_conflicts(self, full: _InstrumentedGranulation) -> _InstrumentedGranulation:
        return replace(self, inner=self.inner.drop_unresolvable_conflicts(full.inner))
