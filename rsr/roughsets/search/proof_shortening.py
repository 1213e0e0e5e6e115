"""Reduce a proof to few constraints. The search learns many that the lower bound does not depend on."""

from contextlib import suppress

import numpy as np

from rsr.base import deadline, progress
from rsr.base.arrays import BitsetArray, BoolArray, IntArray
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.granulation import Conflicts
from rsr.roughsets.search.proof import LowerBoundProof
from rsr.roughsets.search.transversals import TransversalSearch
from rsr.roughsets.search.work_counter import WorkCounter

_SELECTION_BUDGET = 3_000_000_000  # Work units for selecting constraints.
_PRUNING_BUDGET = 500_000_000  # Work units for removing the redundant ones afterwards.
_MAX_CELLS_PER_ROUND = 1 << 22  # Bounds the counterexamples x constraints matrix.


class _BudgetExhaustedError(Exception):
    pass


def shorten_proof(proof: LowerBoundProof, extra_conflicts: Conflicts) -> IntArray:
    """Return a subset of the row pairs of `proof` and `extra_conflicts` that no set below the bound discerns."""
    constraints = np.concatenate(
        [proof.constraints, bitsets.pack_bits(extra_conflicts.differences[:, proof.candidates])]
    )
    pairs = np.concatenate([proof.pairs, extra_conflicts.pairs])
    smallest_first = np.argsort(bitsets.count_members(constraints), kind="stable")
    shortener = _ProofShortener(constraints[smallest_first], proof)
    kept_pairs: IntArray = pairs[smallest_first[shortener.select_constraints()]]
    return kept_pairs


class _ProofShortener:
    def __init__(self, constraints: BitsetArray, proof: LowerBoundProof) -> None:
        self._constraints = constraints
        self._costs = proof.integer_costs.values[list(proof.candidates)]
        self._max_cost = proof.bound - 1
        self._counter = WorkCounter()

    def select_constraints(self) -> BoolArray:
        """Return a mask of the constraints to keep. If the budget runs out, they are a longer but valid proof."""
        mask = np.ones(len(self._constraints), bool)
        with suppress(_BudgetExhaustedError), deadline.stop_before_deadline(0):
            mask = self._select_greedy_cover()
            max_work = self._counter.work + _PRUNING_BUDGET
            for index in np.flatnonzero(mask)[::-1]:
                reduced_mask = mask.copy()
                reduced_mask[index] = False
                if not len(self._find_counterexamples(reduced_mask, 1, max_work)):
                    mask = reduced_mask
        return mask

    def _select_greedy_cover(self) -> BoolArray:
        """Return a mask built by adding the constraint that most counterexamples violate, until there are none."""
        mask = np.zeros(len(self._constraints), bool)
        batch_size = max(1, min(2000, _MAX_CELLS_PER_ROUND // self._constraints.size))
        while len(counterexamples := self._find_counterexamples(mask, batch_size, _SELECTION_BUDGET)):
            violations = ~bitsets.is_nonempty(self._constraints[:, None] & counterexamples)
            if not violations.any(axis=0).all():
                raise AssertionError(f"a set below the proven bound {self._max_cost + 1} hits every constraint")
            while violations.size:
                best_index = violations.sum(axis=1).argmax()
                mask[best_index] = True
                self._counter.work += 10_000 + violations.size
                violations = violations.compress(~violations[best_index], axis=1)
        return mask

    def _find_counterexamples(self, mask: BoolArray, limit: int, max_work: int) -> BitsetArray:
        """Return up to `limit` sets below the bound that hit the constraints in `mask`. Raise beyond `max_work`."""
        batches = [self._constraints[:0]]
        count = 0
        for sets in TransversalSearch(self._constraints[mask], self._costs, self._max_cost, self._counter):
            progress.report_progress("Shortening the proof")
            if len(sets):
                batches.append(sets)
                count += len(sets)
            if count >= limit:
                break
            if self._counter.work > max_work:
                raise _BudgetExhaustedError
        return np.concatenate(batches)[:limit]
