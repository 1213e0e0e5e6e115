"""Forward selection by conditional entropy (Lü, Liu, Hu and Xu, 2017)."""

from rsr.roughsets import measures
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import PRUNED_STOP_REASON, Finding, prune_to_goal
from rsr.roughsets.search.greedy import iterate_forward_steps


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a reduct by adding the attribute with the lowest conditional entropy until `goal` is met."""
    criterion = goal.criterion.replace_measure(measures.compute_conditional_entropy)
    steps = (step.divide_score(goal.problem.total_weight) for step, _, _ in iterate_forward_steps(criterion))
    if goal.is_met_by_core:  # Any selection would be pruned to the core, so only --explain evaluates `steps`.
        return Finding(goal.core, PRUNED_STOP_REASON, steps=steps)
    return prune_to_goal(goal, list(steps))
