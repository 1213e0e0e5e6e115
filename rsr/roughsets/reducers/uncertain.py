"""Reduction of weighted, uncertain rows with two error levels (Wang, Zhao and Lü, 2012)."""

from rsr.base import progress
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.blocks import Universe
from rsr.roughsets.engine.uncertainty import DEFAULT_ALPHA_N, DEFAULT_ALPHA_P, UncertainTable
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.greedy import GreedyStep


def find_reduct(goal: RegionGoal, alpha_p: float = DEFAULT_ALPHA_P, alpha_n: float = DEFAULT_ALPHA_N) -> Finding:
    """Return the matrix core plus attributes, ranked once, that restore the dependency at `alpha_p` and `alpha_n`."""
    problem = goal.problem
    table = problem.table
    uncertain_table = UncertainTable(table, alpha_p, alpha_n)
    labelled_blocks = Universe(table.codes, table.value_counts, uncertain_table.label_rows()).create_blocks()
    core = Criterion(labelled_blocks, problem.attributes).find_indispensable_attributes(problem.attributes)
    blocks = uncertain_table.initial_granulation.add_attributes(core)

    def score_candidate(attribute: int) -> float:
        progress.report_progress("Ranking the attributes", attribute / len(problem.attributes))
        return uncertain_table.compute_boundary_weight(blocks.add_attributes([attribute]))

    candidates = [] if uncertain_table.is_met(blocks) else [other for other in problem.attributes if other not in core]
    steps = []
    for attribute in sorted(candidates, key=score_candidate):
        blocks = blocks.add_attributes([attribute])
        steps.append(GreedyStep(attribute, uncertain_table.compute_dependency(blocks)))
        if uncertain_table.is_met(blocks):
            break
    selected = list(blocks.attributes)
    for step in steps:
        progress.report_progress("Removing redundant attributes")
        if uncertain_table.accepts_attributes([attribute for attribute in selected if attribute != step.attribute]):
            selected.remove(step.attribute)
    stop_reason = "The dependency under the two error levels equals that of all attributes."
    details = {"uncertain_dependency": uncertain_table.compute_dependency(uncertain_table.full_granulation)}
    return Finding(tuple(selected), stop_reason, core, steps, custom_goal=uncertain_table, details=details)
