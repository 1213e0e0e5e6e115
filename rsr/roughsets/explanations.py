"""Explain a solution: why each attribute is needed, what can replace it, and why no smaller solution exists."""

from dataclasses import replace

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.goals import CriterionGoal
from rsr.roughsets.search.proof_shortening import shorten_proof
from rsr.roughsets.solver import Solution


def find_witnesses(solution: Solution) -> dict[int, IntArray]:
    """Return, per attribute of `solution`, two rows that must be discerned and that no other of its attributes does.

    Redundant attributes have no witness, and neither does the fuzzy relation.
    """
    problem = solution.region_goal.problem
    if problem.relation == "fuzzy":
        return {}
    start = (
        solution.goal.criterion.initial_granulation
        if isinstance(solution.goal, CriterionGoal)
        else problem.initial_granulation
    )
    # A conflict that the whole solution leaves is not a witness for any attribute.
    criterion = Criterion(
        start.drop_unresolvable_conflicts(start.add_attributes(solution.attributes)), problem.attributes
    )
    return _find_witness_pairs(criterion, solution.attributes)


def _find_witness_pairs(criterion: Criterion, attributes: AttributeIndices) -> dict[int, IntArray]:
    """Return, per member of `attributes` that is indispensable for `criterion`, two rows that only it discerns."""
    witnesses = {}
    for attribute, reduced in criterion.iterate_leave_one_out(attributes):
        conflicts = reduced.find_conflicts(1)
        if not conflicts.differences[0, attribute]:  # Without a decision, rows may be equal on all attributes.
            conflicts = reduced.find_conflicts(reduced.active_row_count)
        if len(discerned_pairs := conflicts.pairs[conflicts.differences[:, attribute]]):
            witnesses[attribute] = discerned_pairs[0]
    return witnesses


def find_substitutes(solution: Solution) -> dict[int, AttributeIndices]:
    """Return, per attribute of `solution`, the unselected attributes that can each replace it.

    If `solution` does not meet its goal, a substitute only has to preserve what the solution achieves.
    """
    goal = solution.goal
    selected = solution.attributes
    unselected = [attribute for attribute in solution.region_goal.problem.attributes if attribute not in selected]
    if not unselected:
        return dict.fromkeys(selected, ())
    criterion = _get_criterion(solution)
    if criterion is None:
        return {
            attribute: tuple(
                other for other in unselected if goal.accepts_attributes(sorted({*selected, other} - {attribute}))
            )
            for attribute in selected
        }
    if not criterion.is_met(refined := criterion.initial_granulation.add_attributes(selected)):
        criterion = replace(
            criterion, allowance=refined.boundary_weight + solution.region_goal.problem.rounding_tolerance
        )
    unsatisfiable = Criterion(
        criterion.initial_granulation, selected, allowance=-1
    )  # Makes leave-one-out visit every attribute.
    substitutes: dict[int, AttributeIndices] = {}
    for attribute, reduced in unsatisfiable.iterate_leave_one_out(selected):
        progress.report_progress("Looking for substitutes", len(substitutes) / len(selected))
        is_sufficient = reduced.score_candidates(measures.count_boundary_rows, unselected) <= criterion.allowance
        substitutes[attribute] = tuple(np.array(unselected)[is_sufficient].tolist())
    return substitutes


def _get_criterion(solution: Solution) -> Criterion | None:
    if isinstance(solution.goal, CriterionGoal):
        return solution.goal.criterion
    return solution.region_goal.criterion if solution.custom_goal is None else None


def get_no_proof_reason(solution: Solution) -> str | None:
    """Return why `solution` has no minimality proof in the form of row pairs, or None if it has one."""
    if not solution.verdict.is_minimum:
        return "the answer is not proven to be the smallest"
    if solution.region_goal.problem.relation == "fuzzy":
        return "fuzzy similarity discerns rows by degrees"
    if _get_pairwise_criterion(solution) is None:
        return "some rows may stay undecided, so no single pair of rows has to be discerned"
    return None


def _get_pairwise_criterion(solution: Solution) -> Criterion | None:
    """Return the goal of `solution` as a criterion that certain row pairs be discerned, or None if it is not one."""
    if solution.custom_goal is None:
        return solution.region_goal.problem.discernibility_criterion if solution.region_goal.is_exact else None
    criterion = _get_criterion(solution)
    return criterion if criterion is not None and not criterion.allowance else None


def build_proof_pairs(solution: Solution) -> IntArray:
    """Return row pairs that must be discerned, and that no set smaller or cheaper than `solution` discerns in full.

    Only sets with the required attributes count. `get_no_proof_reason(solution)` must be None.
    """
    criterion = _get_pairwise_criterion(solution)
    assert criterion is not None
    progress.report_progress("Shortening the proof")
    # Two rows that differ in a single attribute force it into every reduct.
    core_witnesses = _find_witness_pairs(criterion, criterion.candidates)
    pairs = [pair for attribute, pair in core_witnesses.items() if attribute not in solution.required]
    fixed = sorted({*core_witnesses, *solution.required})
    if solution.proof is not None and len(fixed) < len(solution.attributes):
        # The search assumes that the fixed attributes are insufficient; one more pair proves it.
        pairs += list(
            shorten_proof(solution.proof, criterion.initial_granulation.add_attributes(fixed).find_conflicts(1))
        )
    return np.array(pairs, np.intp).reshape(-1, 2)
