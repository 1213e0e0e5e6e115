"""Find the cheapest sufficient set by tightening a lower and an upper bound until they meet or the budget runs out.

Lower bound: if no set within a cost limit hits the known constraints, no such set is sufficient.
Upper bound: local search swaps attributes in a set slightly cheaper than the best, until it is sufficient.
Costs are `IntegerCosts` totals. Among sets of equal cost, the one with the highest total relevance is the best.
"""

import math
import random
from collections.abc import Callable, Generator, Iterator, Sequence

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine import bitsets
from rsr.roughsets.search.constraints import HittingSetConstraints
from rsr.roughsets.search.greedy import prune_attributes
from rsr.roughsets.search.integer_costs import IntegerCosts
from rsr.roughsets.search.proof import LowerBoundProof
from rsr.roughsets.search.transversals import RelevanceBoundedSearch, SearchEstimate, TransversalSearch
from rsr.roughsets.search.work_counter import WorkCounter

type SearchTask = Iterator[None]  # A coroutine that does a small amount of work per `next`.

_SHALLOW_DEPTH = 8  # Below this many attributes, the lower bound rises one level at a time.
_STALL_THRESHOLD = 10_000  # A proof has stalled if its estimated hitting sets stay above this without halving.
_WORK_BETWEEN_ESTIMATES = 60_000_000  # Work units after which the remaining work of a proof is estimated again.


class MinimumReductSearch:
    """An anytime search. Its tasks may be abandoned at any point, because these invariants always hold:

    - `best_reduct` is a reduct, and `upper_bound` is its cost;
    - no set cheaper than `lower_bound` hits the known constraints, so none is sufficient.
    """

    def __init__(
        self,
        criterion: Criterion,
        costs: IntegerCosts,
        relevances: IntArray,
        initial_reduct: AttributeIndices,
        counter: WorkCounter,
        format_bounds: Callable[[int, int], str],
    ) -> None:
        """`relevances` has a non-negative integer per attribute, and `initial_reduct` is not empty.

        `format_bounds` returns the progress text for a lower and an upper bound.
        """
        self._criterion = criterion
        self._costs = costs
        self._relevances = relevances
        self._counter = counter
        self._format_bounds = format_bounds
        self._candidate_costs = costs.values[list(criterion.candidates)]
        self._constraints = HittingSetConstraints(criterion, counter)
        self._estimates: dict[int, SearchEstimate] = {}  # Per upper bound, the last one that let the proof continue.
        self.best_reduct = initial_reduct
        self.lower_bound = int(self._candidate_costs.min())

    @property
    def upper_bound(self) -> int:
        return self._costs.compute_total(self.best_reduct)

    @property
    def is_proven(self) -> bool:
        return self.lower_bound >= self.upper_bound

    def _sum_relevance(self, attributes: Sequence[int]) -> int:
        return int(self._relevances[list(attributes)].sum())

    def build_proof(self) -> LowerBoundProof:
        sets = self._constraints.consolidate_sets()
        pairs = self._constraints.row_pairs
        return LowerBoundProof(self._criterion.candidates, sets, pairs, self._costs, self.lower_bound)

    def submit_set(self, sufficient: Sequence[int]) -> AttributeIndices:
        """Return `sufficient` pruned by descending cost, then ascending relevance; store it if it is the new best."""
        removal_order = sorted(sufficient, key=lambda member: (-self._costs.values[member], self._relevances[member]))
        reduct = prune_attributes(self._criterion, removal_order)
        rank = (self._costs.compute_total(reduct), -self._sum_relevance(reduct))
        if rank < (self.upper_bound, -self._sum_relevance(self.best_reduct)):
            self.best_reduct = reduct
        return reduct

    def run_tasks(self, tasks: list[SearchTask], budget: float) -> None:
        """Interleave `tasks` with equal work each, until they finish or have used `budget` work units."""
        work_by_task = dict.fromkeys(tasks, 0)
        while work_by_task and (used_work := sum(work_by_task.values())) < budget:
            progress.report_progress(
                self._format_bounds(self.lower_bound, self.upper_bound), used_work / budget or None
            )
            task = min(work_by_task, key=work_by_task.__getitem__)
            work_before = self._counter.work
            try:
                with progress.suppress_progress():
                    next(task)
                work_by_task[task] += self._counter.work - work_before
            except StopIteration:
                budget -= work_by_task.pop(task)

    def run_proof_while_feasible(self, proof_task: SearchTask, max_work: float) -> None:
        """Run `proof_task` while it is estimated to finish before the work counter reaches `max_work`."""
        while not self.is_proven and self._counter.work < max_work:
            edges = self._constraints.list_sets()
            search = TransversalSearch(edges, self._candidate_costs, self.upper_bound - 1, self._counter)
            work, set_count = estimate = search.estimate_size()
            previous_work, previous_count = self._estimates.get(self.upper_bound, (math.inf, math.inf))
            remaining_work = max_work - self._counter.work
            # The estimate covers one full pass, which new constraints may shorten considerably.
            may_fit_budget = work < remaining_work or work < min(4 * remaining_work, previous_work / 2)
            # Every hitting set must be refuted. With high-cardinality columns, each constraint refutes only a few.
            is_stalled = previous_count > _STALL_THRESHOLD and set_count > max(previous_count / 2, _STALL_THRESHOLD)
            if is_stalled or not may_fit_budget:
                return
            self._estimates[self.upper_bound] = estimate
            self.run_tasks([proof_task], min(_WORK_BETWEEN_ESTIMATES, remaining_work))

    def prove_lower_bound(self) -> SearchTask:
        """Raise `lower_bound` until it reaches `upper_bound`."""
        min_cost = int(self._candidate_costs.min())
        has_uniform_costs = min_cost == self._candidate_costs.max()
        while not self.is_proven:
            is_shallow = self.lower_bound < _SHALLOW_DEPTH * min_cost
            limit = self._choose_cost_limit(is_shallow, has_uniform_costs)
            is_infeasible = yield from self._prove_infeasible(limit)
            if is_infeasible:
                self.lower_bound = (limit // min_cost + 1) * min_cost if has_uniform_costs else limit + 1
            yield

    def _choose_cost_limit(self, is_shallow: bool, has_uniform_costs: bool) -> int:
        """Return the next cost limit to prove infeasible, from `lower_bound` to `upper_bound - 1`."""
        # In a shallow search each level costs many times the previous one, so none is skipped.
        # Only narrow searches get deep, and there consecutive levels cost about the same.
        if is_shallow:
            limit = self.lower_bound
        elif 2 * self.lower_bound > self.upper_bound:
            limit = self.upper_bound - 1
        else:
            limit = self.lower_bound * 3 // 2
        if has_uniform_costs:
            return limit
        # Mixed costs have too many levels to visit: grow by at least a quarter, but not beyond the bounds' midpoint.
        return min(max(limit, self.lower_bound * 5 // 4), (self.lower_bound + self.upper_bound - 1) // 2)

    def _prove_infeasible(self, limit: int) -> Generator[None, None, bool]:
        """Return True if no sufficient set costs `limit` or less, and False as soon as one is found.

        A pass lists the minimal hitting sets within `limit`, and every sufficient set contains one of them. If all are
        insufficient and none can afford another attribute, no sufficient set exists.
        """
        constraints = self._constraints
        costs = self._candidate_costs
        needs_another_pass = True
        while needs_another_pass:
            needs_another_pass = False
            for sets in TransversalSearch(constraints.consolidate_sets(), costs, limit, self._counter):
                if len(sets):
                    min_set_cost = (bitsets.unpack_bits(sets, constraints.candidate_count) @ costs).min()
                    if min_set_cost + costs.min() <= limit:
                        needs_another_pass = True
                    for sufficient in constraints.iterate_sufficient(sets, sample_first=True):
                        if len(sufficient):
                            self.submit_set(constraints.decode_attributes(sufficient[0]))
                            return False
                        if constraints.needs_restart:
                            break
                        yield
                yield
                if self.upper_bound <= limit:  # Another task has found a sufficient set.
                    return False
                if constraints.needs_restart:
                    needs_another_pass = True
                    break
        return True

    def search_locally(self, seed: int) -> SearchTask:
        """Lower `upper_bound` by local search among cheaper sets, moving towards fewer conflicts."""
        criterion = self._criterion
        candidates = np.array(criterion.candidates)
        rng = random.Random(seed)  # Only its `random` method gives the same sequence on every Python version.
        # The oldest members are removed first; initially, the least relevant ones.
        selected = sorted(self.best_reduct, key=lambda attribute: self._relevances[attribute])
        stall_count = 0  # Consecutive iterations that added back the attribute that they removed.
        while not self.is_proven:
            removed = selected.pop(int(rng.random() * min(len(selected), 3))) if selected else None
            while self._costs.compute_total(selected) + self._candidate_costs.min() >= self.upper_bound:
                selected.pop(0)
            is_available = ~np.isin(candidates, selected)
            if stall_count >= len(selected):  # No single swap helps, so force one.
                is_available &= candidates != removed
            granulation = criterion.initial_granulation.add_attributes(selected)
            while not criterion.is_met(granulation):
                slack = self.upper_bound - 1 - self._costs.compute_total(selected)
                indices = np.flatnonzero(is_available & (self._candidate_costs <= slack))
                if not len(indices):
                    break
                scores = granulation.score_candidates(criterion.measure, candidates[indices].tolist())
                gains = (scores.max() - scores + 1e-6) / self._candidate_costs[indices]
                best_indices = indices[gains >= gains.max() * (1 - 1e-9)]
                index = best_indices[int(rng.random() * len(best_indices))]
                is_available[index] = False
                selected.append(int(candidates[index]))
                granulation = granulation.add_attributes(selected[-1:])
                yield
            stall_count = stall_count + 1 if removed in selected else 0
            if criterion.is_met(granulation):
                selected = list(self.submit_set(selected))
            yield

    def swap_attributes(self) -> SearchTask:
        """Replace single members of `best_reduct` with more relevant attributes, until no such swap is possible."""
        criterion = self._criterion
        candidates = np.array(criterion.candidates)
        untried = sorted(self.best_reduct, key=lambda attribute: -self._relevances[attribute])
        while untried:
            member = untried.pop()
            is_within_cost = self._candidate_costs <= self._costs.values[member]
            substitutes = candidates[is_within_cost & (self._relevances[candidates] > self._relevances[member])]
            if not len(substitutes):
                continue
            others = [attribute for attribute in self.best_reduct if attribute != member]
            boundary_weights = criterion.initial_granulation.add_attributes(others).score_candidates(
                measures.count_boundary_rows, substitutes.tolist()
            )
            substitutes = substitutes[boundary_weights <= criterion.allowance]
            if len(substitutes):
                self.submit_set([*others, int(substitutes[self._relevances[substitutes].argmax()])])
                untried = sorted(self.best_reduct, key=lambda attribute: -self._relevances[attribute])
            yield

    def maximize_relevance(self) -> SearchTask:
        """Search all sets as cheap as `best_reduct`. If `is_proven` and this task ends, none is more relevant.

        Each such set is a minimal hitting set, because the known constraints exclude all cheaper sets.
        """
        constraints = self._constraints
        relevances = self._relevances[list(self._criterion.candidates)]
        while True:
            edges = constraints.consolidate_sets()
            relevance = self._sum_relevance(self.best_reduct)
            search = RelevanceBoundedSearch(
                edges, self._candidate_costs, self.upper_bound, self._counter, relevances, relevance
            )
            for sets in search:
                totals = bitsets.unpack_bits(sets, constraints.candidate_count) @ relevances
                untested = sets[np.argsort(-totals, kind="stable")[: np.count_nonzero(totals > search.best_relevance)]]
                # Test by descending relevance, so that the first sufficient set supersedes the rest.
                while len(untested := constraints.filter_by_pending(untested)) and not constraints.needs_restart:
                    if any(len(passed) for passed in constraints.iterate_sufficient(untested[:1], sample_first=True)):
                        self.submit_set(constraints.decode_attributes(untested[0]))
                        search.best_relevance = self._sum_relevance(self.best_reduct)
                        break
                    yield
                yield
                if constraints.needs_restart:
                    break
            else:
                return
