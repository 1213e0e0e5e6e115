"""Matching of conditions against rows with bitsets, and generalization of conditions."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from rsr.base.arrays import BitsetArray, IntArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.induction.exact import Conditions
from rsr.roughsets.engine import bitsets

_MAX_CACHE_BYTES = 1 << 28  # For the bitsets of single conditions.

type MatchPredicate = Callable[[BitsetArray], bool]  # Returns whether a rule may match the rows in a bitset.


@cache
def get_singleton_set(code: int) -> frozenset[int]:
    """Return the interned set of `code`. Interning saves memory: a noisy table yields very many conditions."""
    return frozenset([code])


def build_row_conditions(table: DecisionTable, row: int, attributes: AttributeIndices) -> Conditions:
    return dict(zip(attributes, map(get_singleton_set, table.codes[attributes, row].tolist()), strict=True))


def is_empty(bitset: BitsetArray) -> bool:
    return not np.count_nonzero(bitset.view(np.uint8))  # NumPy counts bytes faster than 64-bit words.


class ConditionMatcher:
    def __init__(self, codes: IntArray | Sequence[IntArray], row_count: int) -> None:
        self._codes = codes
        self.all_rows = bitsets.pack_bits(np.ones(row_count, bool))
        self.match_codes = lru_cache(_MAX_CACHE_BYTES // self.all_rows.nbytes)(self._match_codes)

    def _match_codes(self, attribute: int, codes: frozenset[int]) -> BitsetArray:
        column = self._codes[attribute]
        return bitsets.pack_bits(column == min(codes) if len(codes) == 1 else np.isin(column, list(codes)))

    def match_conditions(self, conditions: Conditions, scope: BitsetArray | None = None) -> BitsetArray:
        matches = (self.all_rows if scope is None else scope).copy()
        for condition in conditions.items():
            matches &= self.match_codes(*condition)
        return matches

    def prune_conditions(
        self, conditions: Conditions, scope: BitsetArray, is_valid: MatchPredicate = is_empty
    ) -> Conditions:
        """Return `conditions` without each one, last first, whose removal leaves the matches in `scope` valid."""
        steps = []  # Per condition: its attribute, its matches, and the matches of all earlier conditions.
        prefix_matches = scope
        for attribute, codes in conditions.items():
            matches = self.match_codes(attribute, codes)
            steps.append((attribute, matches, prefix_matches))
            prefix_matches = prefix_matches & matches
        kept_attributes = []
        suffix_matches = self.all_rows  # The matches of the later conditions that were kept.
        for attribute, matches, prefix_matches in reversed(steps):
            if not is_valid(prefix_matches & suffix_matches):
                kept_attributes.append(attribute)
                suffix_matches = suffix_matches & matches
        return {attribute: conditions[attribute] for attribute in reversed(kept_attributes)}

    def widen_intervals(
        self, table: DecisionTable, conditions: Conditions, scope: BitsetArray, is_valid: MatchPredicate = is_empty
    ) -> Conditions:
        """Return `conditions` with each single bin extended to adjacent bins while matches in `scope` stay valid."""
        conditions = dict(conditions)
        for index in reversed(conditions):
            attribute = table.attributes[index]
            initial_code = min(conditions[index])
            if not attribute.encoding.cuts or initial_code >= attribute.numeric_code_count:
                continue
            other_conditions = {other: codes for other, codes in conditions.items() if other != index}
            candidates = self.match_conditions(other_conditions, scope)
            matches = candidates & self.match_codes(index, conditions[index])
            for adjacent_codes in (
                range(initial_code - 1, -1, -1),
                range(initial_code + 1, attribute.numeric_code_count),
            ):
                for code in adjacent_codes:
                    widened_matches = matches | (candidates & self.match_codes(index, get_singleton_set(code)))
                    if not is_valid(widened_matches):
                        break
                    matches = widened_matches
                    conditions[index] |= {code}
        return conditions


def unpack_row_indices(bitset: BitsetArray) -> IntArray:
    """Return the indices of the set bits in `bitset`. Most rules match few rows, so only nonzero words are unpacked."""
    word_indices = np.flatnonzero(bitset != 0)
    bits = np.flatnonzero(np.unpackbits(bitset.take(word_indices).view(np.uint8), bitorder="little").view(bool))
    return (word_indices.take(bits >> 6) << 6) | (bits & 63)
