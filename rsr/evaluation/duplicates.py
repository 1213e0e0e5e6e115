"""Detection of duplicate rows and frequency tables."""

from collections.abc import Sequence

import numpy as np

from rsr.base.arrays import IntArray, mix_hash_bits
from rsr.preprocessing.sampling import draw_stratified_ranks

_MAX_EXPANDED_ROWS = 16_000


class DuplicateRows:
    """Groups the rows that are equal in all `columns`, and compares their number with that expected by chance."""

    def __init__(self, columns: Sequence[IntArray], decisions: IntArray) -> None:
        row_count = self._row_count = len(decisions)
        hashes: IntArray = np.zeros(row_count, np.uint64)
        self._match_probability = 1.0  # That two rows are equal, assuming independent columns.
        self._has_key = False  # Whether a column is nearly unique.
        for codes in columns:
            hashes = mix_hash_bits(hashes + codes.astype(np.uint64) + np.uint64(1))
            probability = float(np.square(np.bincount(codes) / row_count).sum())
            self._match_probability *= probability
            self._has_key |= row_count * probability < 1.5
        distinct_hashes, self.groups = np.unique(hashes, return_inverse=True)
        self._distinct_count = len(distinct_hashes)
        self._distinct_count_with_decision = len(np.unique(mix_hash_bits(hashes + decisions.astype(np.uint64))))
        self._decision_match_probability = float(np.square(np.bincount(decisions) / row_count).sum())
        self._pair_count = row_count * (row_count - 1) / 2

    @property
    def duplicate_count(self) -> int:
        """The number of duplicate rows, as left by oversampling; 0 if chance explains them or decisions conflict.

        A row must not be scored by a model that was trained on its duplicate.
        """
        is_consistent = self._distinct_count == self._distinct_count_with_decision
        is_improbable = self._pair_count * self._match_probability < 0.01
        return self._row_count - self._distinct_count if is_consistent and is_improbable else 0

    @property
    def is_frequency_table(self) -> bool:
        """Whether all rows are distinct although duplicates are expected, which implies one row per combination."""
        probability = self._match_probability * self._decision_match_probability
        expects_duplicates = self._pair_count * probability >= 10 or self._row_count * probability >= 0.25
        return expects_duplicates and self._distinct_count_with_decision == self._row_count and not self._has_key


def expand_frequency_weights(counts: IntArray, seed: int) -> IntArray:
    """Return each row index i repeated `counts[i]` times, subsampled to at most `_MAX_EXPANDED_ROWS`."""
    (ranks,) = draw_stratified_ranks([int(counts.sum())], seed, _MAX_EXPANDED_ROWS)
    return counts.cumsum().searchsorted(ranks, side="right")
