"""Derive every claim about a finding. A method only proposes attributes and evidence."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rsr.base import progress
from rsr.base.arrays import BoolArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.goals import Goal, RegionGoal
from rsr.roughsets.search.integer_costs import compute_total_cost
from rsr.roughsets.search.proof import NO_ROW, LowerBoundProof
from rsr.roughsets.search.transversals import TransversalSearch
from rsr.roughsets.search.work_counter import WorkCounter

_MAX_WORK_PER_CHECK = 20_000_000  # A longer proof is rechecked only up to this many work units.


class Verdict(NamedTuple):
    meets_goal: bool
    redundant_attributes: AttributeIndices  # Any one of these can be removed.
    is_reduct: bool  # The set meets the goal, and only required attributes are redundant.
    lower_bound: int  # No smaller set meets the goal and contains the required attributes.
    is_minimum: bool  # The set is a reduct, and its size equals `lower_bound` or its cost `cost_lower_bound`.
    cost: Fraction | None = None
    cost_lower_bound: Fraction | None = None


def verify_finding(
    goal: Goal,
    attributes: AttributeIndices,
    required: AttributeIndices = (),
    proof: LowerBoundProof | None = None,
    costs: Sequence[Fraction] | None = None,
) -> Verdict:
    """Return the verdict on `attributes` for `goal`. Without a valid `proof`, the bound is the core plus `required`."""
    progress.report_progress("Verifying the answer")
    meets_goal = goal.accepts_attributes(attributes) and set(required) <= set(attributes)
    redundant = goal.find_redundant_attributes(attributes) if meets_goal else ()
    is_reduct = meets_goal and set(redundant) <= set(required)

    fixed = tuple(sorted({*goal.core, *required}))
    # No proper subset of a reduct is sufficient, so if it has more than the fixed attributes, those are insufficient.
    needs_extra = is_reduct and len(attributes) > len(fixed)
    min_extra_cost = Fraction(0)  # Of the attributes outside `fixed`. Without `costs`, each costs 1.
    if needs_extra and proof and _is_valid_proof(proof, goal, fixed, attributes, costs):
        min_extra_cost = proof.integer_costs.compute_min_cost(proof.bound)
    if costs is None:
        size_bound = len(fixed) + int(min_extra_cost)
        return Verdict(meets_goal, redundant, is_reduct, size_bound, is_reduct and len(attributes) == size_bound)

    size_bound = len(fixed) + needs_extra
    cost = compute_total_cost(costs, attributes)
    cost_bound = compute_total_cost(costs, fixed) + min_extra_cost
    return Verdict(meets_goal, redundant, is_reduct, size_bound, is_reduct and cost == cost_bound, cost, cost_bound)


def _is_valid_proof(
    proof: LowerBoundProof,
    goal: Goal,
    fixed: AttributeIndices,
    reduct: AttributeIndices,
    costs: Sequence[Fraction] | None,
) -> bool:
    """Return whether `proof` matches `goal`, `costs`, `reduct` and the table, and a new search cannot refute it."""
    if not isinstance(goal, RegionGoal) or sorted((*fixed, *proof.candidates)) != list(goal.problem.attributes):
        return False
    if not proof.integer_costs.is_lower_bound(costs):
        return False
    if proof.bound > proof.integer_costs.compute_total([attribute for attribute in reduct if attribute not in fixed]):
        return False
    return _has_valid_constraints(proof, goal, fixed) and not _has_counterexample(proof)


def _has_valid_constraints(proof: LowerBoundProof, goal: RegionGoal, fixed: AttributeIndices) -> bool:
    """Return whether every set that meets `goal` must hit each constraint of `proof`."""
    problem = goal.problem
    if problem.local_table is None:
        return True  # The rows are on a cluster, where each test would be a full pass.
    masks = bitsets.unpack_bits(proof.constraints, len(proof.candidates))
    if isinstance(problem.full_granulation, Blocks) and goal.is_exact and (proof.pairs != NO_ROW).all():
        may_differ = np.zeros((len(masks), len(problem.attribute_names)), bool)
        may_differ[:, proof.candidates] = masks
        return _has_valid_pairs(proof, problem.full_granulation, may_differ)
    counter = WorkCounter.create_for_relation(problem.relation)
    criterion = counter.instrument_criterion(goal.criterion)
    candidates = np.array(proof.candidates)
    for mask in masks:
        if counter.work + criterion.initial_granulation.active_row_count * counter.row_cost > _MAX_WORK_PER_CHECK:
            break
        if criterion.accepts_attributes([*fixed, *candidates[~mask].tolist()]):
            return False
    return True


def _has_valid_pairs(proof: LowerBoundProof, boundary: Blocks, may_differ: BoolArray) -> bool:
    """Return whether each pair of `proof` conflicts, differs only within `may_differ`, and is not all in `boundary`."""
    universe = boundary.universe
    left, right = proof.pairs.T
    differs = (universe.codes.take(left, axis=1) != universe.codes.take(right, axis=1)).T
    is_conflict = differs.any(axis=1) if universe.classes is None else universe.classes[left] != universe.classes[right]
    has_positive_row = ~np.isin(proof.pairs, boundary.row_indices).all(axis=1)
    return bool((differs <= may_differ).all() and is_conflict.all() and has_positive_row.all())


def _has_counterexample(proof: LowerBoundProof) -> bool:
    """Return whether a new search finds a set below `proof.bound` that hits all its constraints."""
    costs = proof.integer_costs.values[list(proof.candidates)]
    if proof.bound <= costs.min():
        return False  # Only the empty set is below the bound, and the fixed attributes are insufficient.
    counter = WorkCounter()
    for sets in TransversalSearch(proof.constraints, costs, proof.bound - 1, counter):
        if len(sets):
            return True
        if counter.work > _MAX_WORK_PER_CHECK:
            break
    return False
