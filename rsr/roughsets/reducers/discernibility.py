"""Johnson's heuristic on the discernibility matrix (Skowron and Rauszer, 1992), computed from block counts."""

from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding, prune_to_criterion
from rsr.roughsets.search.greedy import select_forward


def find_reduct(goal: RegionGoal) -> Finding:
    """Return a reduct for `goal` by adding the attribute that discerns the most conflicting row pairs."""
    pairwise = goal.problem.discernibility_criterion
    criterion = pairwise if goal.is_exact else goal.criterion
    steps = select_forward(
        pairwise, lambda refined: not goal.is_exact and criterion.accepts_attributes(refined.attributes)
    )
    # The measure counts each pair twice.
    return prune_to_criterion(criterion, goal.core, [step.divide_score(2) for step in steps])
