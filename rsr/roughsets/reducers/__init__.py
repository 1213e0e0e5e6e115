"""One module per method. Its `find_reduct(goal, **parameters)` combines a criterion with a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.goals import Goal, RegionGoal
from rsr.roughsets.search.greedy import GreedyStep, prune_attributes
from rsr.roughsets.search.proof import LowerBoundProof

PRUNED_STOP_REASON = "The chosen attributes are enough, and none of those that remain can go."


@dataclass(frozen=True)
class Finding:
    """A method's unverified result. It may include evidence, but makes no claims."""

    attributes: AttributeIndices
    stop_reason: str
    initial_attributes: AttributeIndices = ()  # Selected before the first step.
    steps: Iterable[GreedyStep] = ()  # Empty unless the method adds attributes in order. May be a one-shot iterator.
    custom_goal: Goal | None = None  # Set if the method pursues a goal other than the one passed to it.
    proof: LowerBoundProof | None = None
    details: dict[str, Any] = field(default_factory=dict)
    explanation: dict[str, Any] = field(default_factory=dict)  # Additional details for --explain.
    notes: tuple[str, ...] = ()


def prune_to_criterion(
    criterion: Criterion, core: AttributeIndices, steps: Sequence[GreedyStep], initial_attributes: AttributeIndices = ()
) -> Finding:
    """Return `initial_attributes` and those of `steps`, pruned from left to right. `core` is always kept."""
    removable = sorted({*initial_attributes, *(step.attribute for step in steps)}.difference(core))
    kept = prune_attributes(criterion.fix_attributes(core), removable) if removable else ()
    return Finding((*core, *kept), PRUNED_STOP_REASON, initial_attributes, steps)


def prune_to_goal(goal: RegionGoal, steps: Sequence[GreedyStep], initial_attributes: AttributeIndices = ()) -> Finding:
    """Return `initial_attributes` and those of `steps`, pruned to a reduct for `goal`."""
    selected = tuple(sorted({*initial_attributes, *(step.attribute for step in steps)}))
    # Usually nothing is redundant, and verification then reuses the measurement that `goal` caches here.
    indispensable = set(selected).difference(goal.find_redundant_attributes(selected))
    return prune_to_criterion(goal.criterion, tuple(sorted(indispensable)), steps, initial_attributes)


def build_published_finding(goal: Goal, steps: Sequence[GreedyStep]) -> Finding:
    """Return the core of `goal` plus `steps`, as the papers do: no positive-region repair and no pruning."""
    stop_reason = "With the decision, these attributes split the rows as finely as all attributes do."
    attributes = (*goal.core, *(step.attribute for step in steps))
    return Finding(attributes, stop_reason, goal.core, steps, custom_goal=goal)
