"""Forward selection over the neighbourhoods of Huang et al., which need neither binning nor imputation."""

from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding, positive_region


def find_reduct(goal: RegionGoal) -> Finding:
    """Return the `positive-region` reduct under the neighbourhood relation of `goal.problem`."""
    return positive_region.find_reduct(goal)
