"""Fuzzy-rough QuickReduct (Jensen and Shen, 2009), followed by pruning."""

from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding, prune_to_goal
from rsr.roughsets.search.greedy import GreedyStep, select_forward

_SAMPLE_ROWS = 4000  # On a long table, selection starts on a sample of this size.
_MIN_SAMPLE_STRIDE = 3  # A denser sample saves too little time.


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a reduct for `goal` by adding, from the empty set, the attribute that raises the fuzzy dependency most."""
    criterion = goal.criterion
    stride = criterion.initial_granulation.active_row_count // _SAMPLE_ROWS
    selected = []
    if stride >= _MIN_SAMPLE_STRIDE:
        sample_allowance = (criterion.allowance - goal.problem.full_granulation.boundary_weight) / stride
        selected = [
            step.attribute for step in select_forward(criterion.restrict_to_sample(_SAMPLE_ROWS, sample_allowance))
        ]
    selected += [step.attribute for step in select_forward(criterion.fix_attributes(selected))]
    return prune_to_goal(goal, [GreedyStep(attribute) for attribute in selected])
