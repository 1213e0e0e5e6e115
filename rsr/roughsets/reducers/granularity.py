"""Reduction by relative information granularity (Sun)."""

from rsr.roughsets.goals import CriterionGoal, RegionGoal
from rsr.roughsets.reducers import Finding, build_published_finding, prune_to_goal
from rsr.roughsets.search.greedy import GreedyStep, select_forward


def find_reduct(goal: RegionGoal, as_published: bool = False) -> Finding:
    """Return a set that preserves λ(B) = 1 - S(B+d) / n². Unless `as_published`, repair and prune it for `goal`."""
    granularity = CriterionGoal("granularity", goal.problem.build_distinct_rows_criterion(within_classes=True))
    steps = [step.divide_score(2) for step in select_forward(granularity.criterion.fix_attributes(granularity.core))]
    if as_published:
        return build_published_finding(granularity, steps)
    # Preserving λ does not guarantee the positive region.
    repair_steps = select_forward(
        goal.criterion.fix_attributes([*granularity.core, *(step.attribute for step in steps)])
    )
    return prune_to_goal(goal, [*steps, *(GreedyStep(step.attribute) for step in repair_steps)], granularity.core)
