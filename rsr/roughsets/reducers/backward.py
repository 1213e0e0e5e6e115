"""Backward elimination (Zhang, Xiao and Wang, 2005, algorithm 3)."""

from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.greedy import prune_attributes


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a reduct for `goal` by trying to remove each attribute once, least significant and then leftmost first."""
    criterion = goal.criterion.fix_attributes(goal.core)
    removal_order = sorted(criterion.candidates, key=lambda attribute: goal.problem.core_losses.get(attribute, 0))
    kept = prune_attributes(criterion, removal_order)
    return Finding((*goal.core, *kept), "Every attribute was tried once, and none of these can go.")
