"""The smallest or cheapest reduct, with a proof or a proven lower bound. Ties go to the most informative reduct."""

import math
import time
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from rsr.base import deadline
from rsr.base.arrays import FloatArray, IntArray
from rsr.base.formatting import format_count
from rsr.base.table import AttributeIndices, format_number
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.partition import create_initial_blocks
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.exact import MinimumReductSearch, SearchTask
from rsr.roughsets.search.greedy import find_first_minimum, prune_attributes, select_forward
from rsr.roughsets.search.integer_costs import IntegerCosts, compute_total_cost
from rsr.roughsets.search.work_counter import WorkCounter

DEFAULT_BUDGET = 700_000_000  # Work units for a proof that is estimated to finish. Other stages get these fractions:
_INITIAL_PROOF_FRACTION = 0.04  # The first proof attempt, regardless of estimates.
_LOCAL_SEARCH_FRACTION = 0.11  # Local search for a smaller set, if the proof exceeds the budget.
_SWAP_FRACTION = 0.02  # Swaps of one attribute for a more informative one.
_RELEVANCE_FRACTION = 0.04  # The search for the most informative set of the best size.

_LOCAL_SEARCH_ROUNDS = 4  # The proof is retried after each round that lowers the upper bound.
_HARD_BUDGET_FACTOR = 4  # Proofs with `cost` or epsilon take more steps.
_INITIAL_WORK_PER_ROW = 300  # A long table needs more work before the estimates are meaningful.
_TEST_WORK_PER_ROW = 20  # Approximate work of testing one set.
_SCORE_UNITS_PER_BIT = 1 << 20  # Resolution of the relevance scores.
_PROVEN_STOP_REASON = "The lower bound has met the best reduct."


def find_reduct(
    goal: RegionGoal,
    require: AttributeIndices = (),
    cost: Sequence[Fraction] | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Finding:
    """Return the best reduct by size or `cost` that contains `require`. `time_limit` overrides the work budget."""
    start_time = time.monotonic()
    problem = goal.problem
    fixed = tuple(sorted({*require, *goal.core}))
    counter = WorkCounter.create_for_relation(problem.relation)
    region = counter.instrument_criterion(goal.criterion)
    # For an exact goal every conflict is a constraint, so the search learns much more from each failed test.
    residual = counter.instrument_criterion(
        (problem.discernibility_criterion if goal.is_exact else goal.criterion).fix_attributes(fixed)
    )
    if residual.is_met(residual.initial_granulation):
        return Finding(fixed, _PROVEN_STOP_REASON)

    def find_greedy_reduct(criterion: Criterion, initial: AttributeIndices) -> AttributeIndices:
        """Return the attributes outside `fixed` of a reduct selected greedily by `criterion`, starting at `initial`."""
        steps = select_forward(
            criterion.fix_attributes(initial),
            lambda refined: not goal.is_exact and region.accepts_attributes(refined.attributes),
        )
        selected = {*fixed, *initial, *(step.attribute for step in steps)}
        redundant = [
            attribute for attribute in goal.find_redundant_attributes(sorted(selected)) if attribute not in fixed
        ]
        kept = sorted(selected.difference(fixed, redundant))
        return (*kept, *prune_attributes(residual.fix_attributes(kept), redundant)) if redundant else tuple(kept)

    if problem.is_partition:
        entropies = region.initial_granulation.score_candidates(
            measures.compute_conditional_entropy, problem.attributes
        )
        reduct = find_greedy_reduct(
            region.replace_measure(measures.compute_conditional_entropy), require or (find_first_minimum(entropies),)
        )
    else:
        entropies = create_initial_blocks(problem.table).score_candidates(
            measures.compute_conditional_entropy, problem.attributes
        )
        reduct = find_greedy_reduct(region, require)
    greedy_work = counter.work
    if cost is None:
        integer_costs = IntegerCosts.create_uniform(len(problem.attribute_names))
    else:
        cheap_reduct = prune_attributes(residual, sorted(residual.candidates, key=cost.__getitem__, reverse=True))
        reduct = min(reduct, cheap_reduct, key=lambda attributes: compute_total_cost(cost, attributes))
        integer_costs = IntegerCosts.create_scaled(cost, upper_bound=compute_total_cost(cost, reduct))

    def format_bound(bound: int) -> str:
        if cost is None:
            return format_count(len(fixed) + bound, "attribute")
        return f"cost {format_number(float(compute_total_cost(cost, fixed) + integer_costs.compute_min_cost(bound)))}"

    def format_bounds(lower_bound: int, upper_bound: int) -> str:
        return f"Best so far: {format_bound(upper_bound)}; proven: at least {format_bound(lower_bound)}"

    relevances = _compute_relevance_scores(entropies / problem.total_weight)
    search = MinimumReductSearch(residual, integer_costs, relevances, reduct, counter, format_bounds)

    def submit_greedy_reducts() -> SearchTask:
        if problem.is_partition:
            search.submit_set(
                find_greedy_reduct(counter.instrument_criterion(problem.discernibility_criterion), require)
            )
            yield
        search.submit_set(find_greedy_reduct(region, fixed))

    row_count = residual.initial_granulation.active_row_count

    def run_within_budget(task: SearchTask, task_budget: float, min_tests: int) -> None:
        if min_tests * row_count * _TEST_WORK_PER_ROW * counter.row_cost < task_budget:
            search.run_tasks([task], task_budget)

    is_hard = goal.epsilon > 0 or cost is not None
    budget = DEFAULT_BUDGET * (_HARD_BUDGET_FACTOR if is_hard else 1)
    initial_budget = min(_INITIAL_PROOF_FRACTION * budget + _INITIAL_WORK_PER_ROW * row_count, budget)
    verification_seconds = time.monotonic() - start_time  # Verification takes about as long as the first reduct.
    with deadline.stop_before_deadline(verification_seconds):
        proof_task = search.prove_lower_bound()
        # Estimates ignore constraints that are not learned yet, and with epsilon those are learned one at a time.
        search.run_tasks([proof_task], DEFAULT_BUDGET if is_hard else initial_budget)
        search.run_proof_while_feasible(proof_task, max_work=greedy_work + budget)
        if not search.is_proven:
            previous_bound = search.upper_bound
            if greedy_work < 2 * _LOCAL_SEARCH_FRACTION * budget or time_limit is not None:
                search.run_tasks([submit_greedy_reducts()], math.inf)
            local_search = search.search_locally(seed)
            round_budget = _LOCAL_SEARCH_FRACTION * budget / _LOCAL_SEARCH_ROUNDS
            for _ in range(_LOCAL_SEARCH_ROUNDS):
                run_within_budget(local_search, round_budget, min_tests=100 // _LOCAL_SEARCH_ROUNDS)
                if search.upper_bound < previous_bound:  # A smaller set is easier to prove minimal.
                    previous_bound = search.upper_bound
                    search.run_proof_while_feasible(proof_task, max_work=greedy_work + budget)
            if time_limit is not None:
                search.run_tasks([proof_task, local_search], math.inf)
    with deadline.stop_before_deadline(verification_seconds - deadline.GRACE_SECONDS / 2):
        run_within_budget(search.swap_attributes(), _SWAP_FRACTION * DEFAULT_BUDGET, min_tests=10)
        run_within_budget(search.maximize_relevance(), _RELEVANCE_FRACTION * DEFAULT_BUDGET, min_tests=20)

    if search.is_proven:
        stop_reason = _PROVEN_STOP_REASON
    else:
        stop_reason = "A proof is beyond the budget." if time_limit is None else "The time limit ran out."
    return Finding((*fixed, *search.best_reduct), stop_reason, proof=search.build_proof())


def _compute_relevance_scores(conditional_entropies: FloatArray) -> IntArray:
    """Return each attribute's information gain over the weakest attribute, in 1 / `_SCORE_UNITS_PER_BIT` bits."""
    gains = conditional_entropies.max() - conditional_entropies
    # Round to integers so that platform-dependent floating-point error cannot break ties.
    scores: IntArray = np.rint(gains * _SCORE_UNITS_PER_BIT).astype(np.int64)
    return scores
