"""Forward selection by the positive region (Zhang, Xiao and Wang, 2005, algorithms 1 and 2)."""

from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding, prune_to_goal
from rsr.roughsets.search.greedy import GreedyStep, select_forward


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a reduct for `goal` by adding to the core the attribute that enlarges the positive region most."""
    steps = select_forward(goal.criterion.fix_attributes(goal.core))
    return prune_to_goal(goal, [GreedyStep(step.attribute) for step in steps], initial_attributes=goal.core)
