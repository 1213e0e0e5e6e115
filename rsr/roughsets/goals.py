"""The property that a reduct must preserve. The search and the verification use the same goal object."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, Protocol

from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion, Problem
from rsr.roughsets.engine.granulation import GranulationT


class Goal(Protocol):
    @property
    def name(self) -> str:
        """The value of a result's `preserves` field."""

    @property
    def core(self) -> AttributeIndices:
        """The attributes known to be in every accepted set."""

    def accepts_attributes(self, attributes: Sequence[int]) -> bool: ...

    def find_redundant_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        """Return the members of the accepted set `attributes` that can be removed individually."""


class SubsetMeasurement(NamedTuple):
    """The quality of a set of attributes, computed from the unrefined table."""

    boundary_weight: float
    losses: dict[int, float]  # the increase in `boundary_weight` when each attribute is removed


@dataclass(frozen=True, eq=False)
class RegionGoal(Generic[GranulationT]):  # noqa: UP046 (needs explicit covariance)
    """Preserves at least 1 - `epsilon` of the positive region of all attributes. Most methods use this goal."""

    problem: Problem[GranulationT]
    epsilon: float = 0
    _measurements: dict[AttributeIndices, SubsetMeasurement] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return ("approximate-" if self.epsilon else "") + self.problem.region_name

    @cached_property
    def criterion(self) -> Criterion[GranulationT]:
        return self.problem.build_region_criterion(self.epsilon)

    @property
    def is_exact(self) -> bool:
        """Whether no row may leave the positive region, which includes a small `epsilon` on a small table."""
        problem = self.problem
        return self.criterion.allowance <= problem.full_granulation.boundary_weight + problem.rounding_tolerance

    @cached_property
    def core(self) -> AttributeIndices:
        slack = self.criterion.allowance - self.problem.full_granulation.boundary_weight
        return tuple(attribute for attribute, loss in self.problem.core_losses.items() if loss > slack)

    @property
    def is_met_by_core(self) -> bool:
        """Whether the core is the only reduct."""
        return len(self.core) == len(self.problem.attributes) or self.criterion.accepts_attributes(self.core)

    def measure_attributes(self, attributes: Sequence[int]) -> SubsetMeasurement:
        """Return the measurement of `attributes`. Cached, because pruning and verification query the same set."""
        subset = tuple(attributes)
        if subset not in self._measurements:
            problem = self.problem
            is_full = subset == problem.attributes
            refined = problem.full_granulation if is_full else problem.initial_granulation.add_attributes(subset)
            losses = dict.fromkeys(subset, 0.0) | problem.compute_losses(refined)
            self._measurements[subset] = SubsetMeasurement(refined.boundary_weight, losses)
        return self._measurements[subset]

    def accepts_attributes(self, attributes: Sequence[int]) -> bool:
        return self.measure_attributes(attributes).boundary_weight <= self.criterion.allowance

    def find_redundant_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        boundary_weight, losses = self.measure_attributes(attributes)
        allowance = self.criterion.allowance
        return tuple(attribute for attribute in attributes if boundary_weight + losses[attribute] <= allowance)


@dataclass(frozen=True, eq=False)
class CriterionGoal:
    """A goal defined by an arbitrary `criterion`, such as discerning all distinct rows."""

    name: str
    criterion: Criterion

    @cached_property
    def core(self) -> AttributeIndices:
        return self.criterion.find_indispensable_attributes(self.criterion.candidates)

    def accepts_attributes(self, attributes: Sequence[int]) -> bool:
        return self.criterion.accepts_attributes(attributes)

    def find_redundant_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        return self.criterion.find_redundant_attributes(attributes)
