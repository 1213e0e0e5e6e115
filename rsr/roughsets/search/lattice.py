"""Enumerate very many reducts of a narrow table, using a bitmap of the whole subset lattice.

A set is insufficient if two conflicting rows agree on it, so each agreement set is marked along with its subsets. The
*frontier* consists of the minimal unmarked sets. They are not tested individually: a *prefix* common to many of them
leaves few conflicts, which are all listed and marked. Every superset of the prefix is then *decided*: it is sufficient
unless it is marked. A decided frontier set is a reduct, and the enumeration ends when all are decided.

Sets are integers with one bit per candidate of the criterion.

Counting the keys of the benchmark table `keys-medium` (20,000 x 20) takes over 5 times as long without this module.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray
from rsr.base.threads import map_in_threads
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.blocks import Blocks

MAX_CANDIDATE_COUNT = 27  # A bitmap then takes 16 MB.
_PAIRS_PER_ROW = 2  # Listing this many conflicts costs about as much as computing the blocks.
_MIN_PAIR_LIMIT = 100_000  # Lower bound on the conflicts that a prefix may leave, for short tables.
_PREFIXES_PER_STEP = 4  # Prefixes evaluated in parallel.
_SAMPLE_SIZE = 1024  # Frontier sets from which a prefix is chosen.
_INDEX_BITS = 6  # The low bits of a set select a bit within a word, and the high bits select the word.
# Entry i selects the bits of a word whose sets lack attribute i.
_ABSENCE_MASKS = [np.uint64(sum(1 << index for index in range(64) if not index >> i & 1)) for i in range(_INDEX_BITS)]


class _SetFamily:
    """A family of sets, stored as one bit per possible set."""

    def __init__(self, candidate_count: int) -> None:
        self._bit_count = max(candidate_count, _INDEX_BITS)
        self._words = np.zeros(1 << (self._bit_count - _INDEX_BITS), np.uint64)

    def add_sets(self, sets: BitsetArray) -> None:
        sets = sets[~self.has_sets(sets)]
        np.bitwise_or.at(self._words, (sets >> 6).astype(np.intp), np.uint64(1) << (sets & 63))

    def has_sets(self, sets: BitsetArray) -> BoolArray:
        is_member: BoolArray = self._words.take((sets >> 6).astype(np.intp)) >> (sets & 63) & 1 != 0
        return is_member

    def add_all_subsets(self) -> None:
        for bit in range(_INDEX_BITS):
            self._words |= self._words >> np.uint64(1 << bit) & _ABSENCE_MASKS[bit]
        for bit in range(self._bit_count - _INDEX_BITS):
            halves = self._words.reshape(-1, 2, 1 << bit)
            halves[:, 0] |= halves[:, 1]

    def find_minimal_nonmembers(self) -> BitsetArray:
        """Return the sets outside the family whose proper subsets are all in it."""
        minimal = ~self._words
        for bit in range(_INDEX_BITS):
            minimal &= self._words << np.uint64(1 << bit) | _ABSENCE_MASKS[bit]
        for bit in range(self._bit_count - _INDEX_BITS):
            minimal.reshape(-1, 2, 1 << bit)[:, 1] &= self._words.reshape(-1, 2, 1 << bit)[:, 0]
        word_indices = np.flatnonzero(minimal)
        bit_indices = np.flatnonzero(bitsets.unpack_bits(minimal.take(word_indices)[:, None], 64))
        return (word_indices.take(bit_indices >> 6) << 6 | bit_indices & 63).astype(np.uint64)


class _LatticePrefix(NamedTuple):
    members: np.uint64
    agreement_sets: BitsetArray  # Per conflict that `members` leave, the attributes on which its two rows agree.
    has_all_conflicts: bool


def iterate_reducts(
    criterion: Criterion[Blocks], constraints: BitsetArray, yielded: BitsetArray, max_size: int
) -> Iterator[BitsetArray]:
    """Yield batches of the reducts up to `max_size` that are not in `yielded`, starting from known `constraints`."""
    candidate_count = len(criterion.candidates)
    full_set = np.uint64((1 << candidate_count) - 1)
    insufficient = _SetFamily(candidate_count)
    insufficient.add_sets(~constraints[:, 0] & full_set)
    decided_complements = _SetFamily(candidate_count)  # Unlike the decided sets, these are closed under subsets.
    seen = _SetFamily(candidate_count)
    seen.add_sets(yielded[:, 0])
    parallel = criterion.initial_granulation.active_row_count > 5000
    step_count = 1
    while True:
        insufficient.add_all_subsets()
        decided_complements.add_all_subsets()
        frontier = insufficient.find_minimal_nonmembers()
        frontier = frontier[(frontier <= full_set) & (np.bitwise_count(frontier) <= max_size)]
        frontier = frontier[~seen.has_sets(frontier)]
        is_decided = decided_complements.has_sets(~frontier & full_set)
        seen.add_sets(frontier[is_decided])
        yield from np.array_split(frontier[is_decided, None], 1 + int(is_decided.sum()) // 20_000)
        undecided = frontier[~is_decided]
        if not len(undecided):
            return
        # Most of the early frontier is insufficient, so it is recomputed often at first.
        for _ in range(step_count):
            groups = [group for group in np.array_split(undecided, _PREFIXES_PER_STEP) if len(group)]
            for prefix in map_in_threads(lambda group: _build_prefix(criterion, group), groups, parallel):
                insufficient.add_sets(prefix.agreement_sets)
                if prefix.has_all_conflicts:
                    decided_complements.add_sets(np.array([~prefix.members & full_set]))
                undecided = undecided[undecided & prefix.members != prefix.members]
            yield yielded[:0]
            if not len(undecided):
                break
        step_count *= 2


def _build_prefix(criterion: Criterion[Blocks], sets: BitsetArray) -> _LatticePrefix:
    """Return a prefix grown by the most frequent attribute of the `sets` that contain it, until few pairs remain."""
    blocks = criterion.initial_granulation
    pair_limit = max(_PAIRS_PER_ROW * blocks.active_row_count, _MIN_PAIR_LIMIT)
    masks = bitsets.unpack_bits(sets[:: 1 + len(sets) // _SAMPLE_SIZE, None], len(criterion.candidates)).copy()
    members = 0
    while (exceeds_limit := blocks.count_row_pairs() > pair_limit) and masks.any():
        pivot = int(masks.sum(axis=0).argmax())
        masks = masks[masks[:, pivot]]
        masks[:, pivot] = False
        members |= 1 << pivot
        blocks = blocks.add_attributes([criterion.candidates[pivot]])
    conflicts = blocks.find_conflicts(pair_limit) if exceeds_limit else blocks.find_all_conflicts()
    agreement_sets = bitsets.pack_bits(~conflicts.differences.take(criterion.candidates, axis=1))[:, 0]
    return _LatticePrefix(np.uint64(members), agreement_sets, not exceeds_limit)
