"""Enumerate every reduct exactly once, in bounded memory.

A pass lists the minimal hitting sets of the known constraints and tests them on the table. A sufficient one is a
reduct, because each of its subsets violates a constraint. An insufficient one adds constraints. After a pass in
which no test fails, the minimal hitting sets are exactly the reducts.
"""

from collections.abc import Iterator

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, IntArray
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.search import edge_lists, lattice
from rsr.roughsets.search.constraints import HittingSetConstraints
from rsr.roughsets.search.transversals import TransversalSearch
from rsr.roughsets.search.work_counter import WorkCounter

_LEARNING_FACTOR = 8  # Enumeration needs nearly all constraints, so it learns more from each failed test.
_MAX_SEEN_REDUCTS = 100_000  # Bounds the memory for deduplication across passes.
_MAX_PAIR_CELLS = 1 << 26  # Largest discernibility matrix (row pairs x attributes) that is built in full.
_MAX_WORD_COMPARISONS = 1 << 31  # Budget for removing supersets from that matrix.
_EDGE_LIST_WORK_THRESHOLD = 30_000_000  # Above this estimated work, `edge_lists` is faster.
_LATTICE_REDUCT_THRESHOLD = 64  # After this many reducts of a narrow table, `lattice` finds the others faster.
_LATTICE_CONSTRAINT_THRESHOLD = 1000  # This many constraints predict many reducts.
_LATTICE_PAIR_THRESHOLD = 10_000  # With more row pairs, `lattice` is faster than building the full matrix.


class ReductEnumerator:
    """Enumerates the reducts of a criterion. Later enumerations reuse the constraints that earlier ones learned."""

    def __init__(self, criterion: Criterion) -> None:
        self._constraints = HittingSetConstraints(criterion, WorkCounter(), _LEARNING_FACTOR)
        self._is_empty_set_sufficient = criterion.is_met(criterion.initial_granulation)
        self._lattice_criterion: Criterion[Blocks] | None = None
        self._has_all_constraints = False
        start = criterion.initial_granulation
        if isinstance(start, Blocks) and not self._is_empty_set_sufficient:  # Only `Blocks` can list all conflicts.
            is_narrow = len(criterion.candidates) <= lattice.MAX_CANDIDATE_COUNT
            if is_narrow and start.count_row_pairs() > _LATTICE_PAIR_THRESHOLD:
                self._lattice_criterion = Criterion(start, criterion.candidates)
            else:
                self._has_all_constraints = _try_add_all_conflicts(self._constraints, start)

    def iterate_reducts(self, max_cost: int | None, costs: IntArray | None = None) -> Iterator[BoolArray]:
        """Yield batches of the reducts whose `costs` (default: 1 each) sum to at most `max_cost`, as candidate masks.

        Empty batches let the caller check the deadline.
        """
        candidate_count = self._constraints.candidate_count
        if self._is_empty_set_sufficient:
            yield np.zeros((1, candidate_count), bool)
            return
        effective_costs = np.ones(candidate_count, np.int64) if costs is None else costs
        if self._has_all_constraints:
            batches = _iterate_hitting_sets(self._constraints.consolidate_sets(), effective_costs, max_cost)
        else:
            batches = _iterate_tested_reducts(self._constraints, effective_costs, max_cost)
            if self._lattice_criterion and costs is None:
                batches = self._switch_to_lattice(batches, self._lattice_criterion, max_cost)
        for reducts in batches:
            yield bitsets.unpack_bits(reducts, candidate_count)

    def _switch_to_lattice(
        self, batches: Iterator[BitsetArray], criterion: Criterion[Blocks], max_size: int | None
    ) -> Iterator[BitsetArray]:
        """Yield from `batches` until many reducts are likely, then yield the remaining reducts from the lattice."""
        constraints = self._constraints
        yielded = constraints.pending[:0]
        for reducts in batches:
            yield reducts
            yielded = np.concatenate([yielded, reducts])
            if len(yielded) > _LATTICE_REDUCT_THRESHOLD or len(constraints) > _LATTICE_CONSTRAINT_THRESHOLD:
                size_limit = constraints.candidate_count if max_size is None else max_size
                yield from lattice.iterate_reducts(criterion, constraints.consolidate_sets(), yielded, size_limit)
                return


def _iterate_hitting_sets(edges: BitsetArray, costs: IntArray, max_cost: int | None) -> Iterator[BitsetArray]:
    """Return batches of the minimal hitting sets of `edges` within `max_cost`, from the faster MMCS variant."""
    search = TransversalSearch(edges, costs, max_cost, WorkCounter())
    can_use_edge_lists = max_cost is None and len(costs) <= edge_lists.MAX_VERTEX_COUNT
    if can_use_edge_lists and search.estimate_size().work > _EDGE_LIST_WORK_THRESHOLD:
        return edge_lists.iterate_transversals(edges, len(costs))
    return iter(search)


def _try_add_all_conflicts(constraints: HittingSetConstraints, start: Blocks) -> bool:
    """Return whether all conflicts of `start` were added. A small table may have fewer of them than reducts to test."""
    if start.count_row_pairs() * max(constraints.candidate_count, 16) > _MAX_PAIR_CELLS:
        return False
    conflicts = start.find_all_conflicts()
    word_count = len(conflicts.pairs) * -(-constraints.candidate_count // 64)
    return constraints.add_conflicts(conflicts, limit=_MAX_WORD_COMPARISONS // word_count)


def _iterate_tested_reducts(
    constraints: HittingSetConstraints, costs: IntArray, max_cost: int | None
) -> Iterator[BitsetArray]:
    """Yield batches of the reducts within `max_cost`, each once, although later passes find earlier reducts again.

    Invariant: a yielded reduct is in `seen` or is minimal for `completed_edges`, the constraints of a completed pass.
    A pass may therefore restart with more constraints only while all of its reducts are in `seen`.
    """
    seen: set[bytes] = set()
    completed_edges: BitsetArray | None = None
    while True:
        edges = constraints.consolidate_sets()
        can_restart = True
        is_restarting = False
        for sets in _iterate_hitting_sets(edges, costs, max_cost):
            sets = constraints.filter_by_pending(sets)
            if completed_edges is not None:
                sets = sets[~_is_minimal(sets, completed_edges)]
            sets = sets[[bitset.tobytes() not in seen for bitset in sets]]
            yield sets[:0]
            for reducts in constraints.iterate_sufficient(sets):
                if len(seen) < _MAX_SEEN_REDUCTS:
                    seen.update(reduct.tobytes() for reduct in reducts)
                else:
                    can_restart = False
                yield reducts
                if can_restart and constraints.needs_restart:
                    break
            is_restarting = can_restart and constraints.needs_restart
            if is_restarting:
                break
        if is_restarting:
            continue
        if not len(constraints.pending):
            return
        if not can_restart or completed_edges is not None:
            completed_edges = edges


def _is_minimal(sets: BitsetArray, edges: BitsetArray) -> BoolArray:
    """Return for each of `sets` whether every member is its only member in one of `edges`."""
    critical_members = np.zeros_like(sets)
    for edge in edges:
        intersections = sets & edge
        critical_members |= intersections * (bitsets.count_members(intersections) == 1)[:, None]
    is_minimal: BoolArray = (critical_members == sets).all(axis=1)
    return is_minimal
