"""The condition that a set of attributes must meet, and the reduction problem from which it is derived."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Generic

from rsr.base import progress
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.roughsets import measures
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.cube import compute_leave_one_out_weights, fits_cube
from rsr.roughsets.engine.granulation import Granulation, GranulationT, LowerBoundProvider
from rsr.roughsets.engine.partition import create_distinct_row_blocks
from rsr.roughsets.measures import Measure
from rsr.roughsets.methods import REGION_NAMES, Relation


@dataclass(frozen=True)
class Criterion(Generic[GranulationT]):  # noqa: UP046 (needs explicit covariance)
    """Met when the boundary weight is at most `allowance`. Monotone: supersets of an accepted set are accepted."""

    initial_granulation: GranulationT
    candidates: AttributeIndices
    allowance: float = 0
    measure: Measure = measures.count_boundary_rows  # ranks the candidates; lower is better

    def is_met(self, granulation: Granulation) -> bool:
        if isinstance(granulation, LowerBoundProvider) and granulation.compute_boundary_lower_bound() > self.allowance:
            return False
        return granulation.boundary_weight <= self.allowance

    def accepts_attributes(self, attributes: Sequence[int]) -> bool:
        return self.is_met(self.initial_granulation.add_attributes(attributes))

    def fix_attributes(self, attributes: Sequence[int]) -> Criterion[GranulationT]:
        """Return a copy in which `attributes` are already selected and are no longer candidates."""
        if not attributes:
            return self
        fixed = set(attributes)
        candidates = tuple(candidate for candidate in self.candidates if candidate not in fixed)
        refined = self.initial_granulation.add_attributes(attributes)
        return replace(self, initial_granulation=refined, candidates=candidates)

    def restrict_to_sample(self, row_count: int, slack: float = 0) -> Criterion:
        """Return a criterion on about `row_count` evenly spaced rows: at most `slack` worse than all candidates."""
        stride = max(self.initial_granulation.active_row_count // row_count, 1)
        sample = self.initial_granulation.subsample_rows(stride)
        allowance = sample.add_attributes(self.candidates).boundary_weight + slack
        return Criterion(sample, self.candidates, allowance, self.measure)

    def replace_measure(self, measure: Measure) -> Criterion[GranulationT]:
        return replace(self, measure=measure)

    def find_redundant_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        """Return the members of the accepted set `attributes` that can be removed individually."""
        indispensable = self.find_indispensable_attributes(attributes)
        return tuple(attribute for attribute in attributes if attribute not in indispensable)

    def find_indispensable_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        """Return the members of the accepted set `attributes` that cannot be removed."""
        return tuple(attribute for attribute, _ in self.iterate_leave_one_out(attributes))

    def iterate_leave_one_out(self, attributes: Sequence[int]) -> Iterator[tuple[int, GranulationT]]:
        """Yield each indispensable member of `attributes` with the granulation under the other members."""
        return _iterate_leave_one_out(self, self.initial_granulation, attributes)


def _iterate_leave_one_out[T: Granulation](
    criterion: Criterion, granulation: T, attributes: Sequence[int]
) -> Iterator[tuple[int, T]]:
    # Each half is tested on top of the other, so k attributes cost about 2k refinements instead of k².
    if not attributes or criterion.is_met(granulation):
        return
    if len(attributes) == 1:
        yield attributes[0], granulation
        return
    progress.report_progress("Testing which attributes are needed")
    left, right = _split_in_half(attributes)
    yield from _iterate_leave_one_out(criterion, granulation.add_attributes(right), left)
    yield from _iterate_leave_one_out(criterion, granulation.add_attributes(left), right)


def _split_in_half(attributes: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    middle = len(attributes) // 2
    return attributes[:middle], attributes[middle:]


@dataclass(frozen=True, eq=False)
class Problem(Generic[GranulationT]):  # noqa: UP046 (needs explicit covariance)
    """A table under one relation, with the cached results that all methods use."""

    initial_granulation: GranulationT  # under the empty set of attributes
    attribute_names: Sequence[str]
    total_weight: int
    local_table: DecisionTable | None = None  # None if the rows are on a cluster
    relation: Relation = "partition"
    rounding_tolerance: float = 0  # for relations whose boundary weights are not integers
    known_full_granulation: GranulationT | None = None  # a precomputed `full_granulation`

    @property
    def table(self) -> DecisionTable:
        assert self.local_table is not None
        return self.local_table

    @property
    def is_partition(self) -> bool:
        return self.relation == "partition"

    @property
    def region_name(self) -> str:
        """The name that results use for the positive region under `relation`."""
        return REGION_NAMES[self.relation]

    @cached_property
    def attributes(self) -> AttributeIndices:
        return tuple(range(len(self.attribute_names)))

    @cached_property
    def full_granulation(self) -> GranulationT:
        """The granulation under all attributes."""
        if self.known_full_granulation:
            return self.known_full_granulation
        if self._is_large and not fits_cube(self.table, self.attributes):
            return self._half_granulations[0].add_attributes(_split_in_half(self.attributes)[1])
        return self.initial_granulation.add_attributes(self.attributes)

    @property
    def _is_large(self) -> bool:
        """Whether this is a local partition with enough rows to amortize threads or a data cube."""
        return (
            self.is_partition
            and self.local_table is not None
            and should_parallelize(self.initial_granulation.active_row_count)
        )

    @cached_property
    def _half_granulations(self) -> list[GranulationT]:
        """Both halves of all attributes. The core needs both, and on two CPU cores they take the time of one."""
        return self._refine_by_halves(self.attributes)

    def _refine_by_halves(self, attributes: AttributeIndices) -> list[GranulationT]:
        return map_in_threads(self.initial_granulation.add_attributes, _split_in_half(attributes))

    def compute_dependency(self, granulation: Granulation) -> float:
        """Return the fraction of `total_weight` in the positive region of `granulation`."""
        return (self.total_weight - granulation.boundary_weight) / self.total_weight

    def build_region_criterion(self, epsilon: float = 0) -> Criterion[GranulationT]:
        """Return the criterion that preserves at least 1 - `epsilon` of the positive region of all attributes."""
        boundary_weight = self.full_granulation.boundary_weight
        slack = Fraction(str(epsilon)) * Fraction(self.total_weight - boundary_weight)
        if self.rounding_tolerance:
            allowance = boundary_weight + float(slack) + self.rounding_tolerance
        else:
            allowance = boundary_weight + int(slack)
        return Criterion(self.initial_granulation, self.attributes, allowance)

    @cached_property
    def discernibility_criterion(self) -> Criterion[GranulationT]:
        """Requires every resolvable conflict to be resolved. Accepts the same sets as `build_region_criterion()`."""
        measure = measures.count_conflicting_pairs if self.is_partition else measures.count_boundary_rows
        granulation = self.initial_granulation.drop_unresolvable_conflicts(self.full_granulation)
        return Criterion(granulation, self.attributes, self.rounding_tolerance, measure)

    def build_distinct_rows_criterion(self, within_classes: bool = False) -> Criterion[Blocks]:
        """Return the criterion that discerns all distinct rows, or if `within_classes` only those of the same class."""
        table = self.table
        groups = table.classes if within_classes else None
        blocks = create_distinct_row_blocks(table.codes, table.value_counts, table.weights, groups)
        return Criterion(blocks, self.attributes, 0, measures.count_conflicting_pairs)

    @cached_property
    def core_losses(self) -> dict[int, float]:
        """For each core attribute, the weight that the positive region loses when only that attribute is removed."""
        return self._compute_uncached_losses(self.full_granulation)

    def compute_losses(self, refined: Granulation) -> dict[int, float]:
        """Return the positive-region weight lost by removing each attribute of `refined`. Zero losses are omitted."""
        is_full = len(refined.attributes) == len(self.attributes)
        return self.core_losses if is_full else self._compute_uncached_losses(refined)

    def _compute_uncached_losses(self, refined: Granulation) -> dict[int, float]:
        attributes = refined.attributes
        boundary_weight = refined.boundary_weight
        if self._is_large and fits_cube(self.table, attributes):
            weights = zip(attributes, compute_leave_one_out_weights(self.table, attributes), strict=True)
            return {attribute: weight - boundary_weight for attribute, weight in weights if weight > boundary_weight}
        criterion = Criterion(self.initial_granulation, self.attributes, boundary_weight + self.rounding_tolerance)

        def compute_subset_losses(subset: Sequence[int], complement_granulation: Granulation) -> dict[int, float]:
            leave_one_out = _iterate_leave_one_out(criterion, complement_granulation, subset)
            return {attribute: coarser.boundary_weight - boundary_weight for attribute, coarser in leave_one_out}

        if not self._is_large or len(attributes) < 2:
            return compute_subset_losses(attributes, self.initial_granulation)
        left, right = _split_in_half(attributes)
        halves = self._half_granulations if attributes == self.attributes else self._refine_by_halves(attributes)
        tasks = [(left, halves[1]), (right, halves[0])]
        left_losses, right_losses = map_in_threads(lambda task: compute_subset_losses(*task), tasks)
        return left_losses | right_losses

    @property
    def core(self) -> AttributeIndices:
        return tuple(self.core_losses)
