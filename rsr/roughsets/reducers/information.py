"""Reduction by information content, which ignores the decision (Chen and Wang, 2016)."""

from dataclasses import replace

from rsr.roughsets.goals import CriterionGoal, RegionGoal
from rsr.roughsets.reducers import Finding, prune_to_criterion
from rsr.roughsets.search.greedy import select_forward


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a minimal set that preserves I(B) = 1 - S(B) / n², that is, discerns all distinct rows."""
    custom_goal = CriterionGoal("distinct-rows", goal.problem.build_distinct_rows_criterion())
    core = custom_goal.core
    steps = [step.divide_score(2) for step in select_forward(custom_goal.criterion.fix_attributes(core))]
    return replace(prune_to_criterion(custom_goal.criterion, core, steps, core), custom_goal=custom_goal)
