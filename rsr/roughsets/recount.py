"""An independent group-by that recomputes the dependency of a set of columns.

Every result on a partition is verified against this count, so this module must not use the engine.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import IntArray

_MAX_KEY_COUNT = 1 << 62  # Keeps group keys within int64.
_NEGLIGIBLE_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Recount:
    """The weighted counts of a group-by.

    The counts of two sets of rows can be added if no block has rows in both.
    """

    positive: int  # the weight of the blocks with a single class
    block_sizes: Counter[int]  # block weight: number of blocks
    class_sizes: Counter[int]  # class: weight

    def __add__(self, other: Recount) -> Recount:
        return Recount(
            self.positive + other.positive, self.block_sizes + other.block_sizes, self.class_sizes + other.class_sizes
        )

    @property
    def total_weight(self) -> int:
        return sum(block_size * block_count for block_size, block_count in self.block_sizes.items())

    @property
    def chance_dependency(self) -> float:
        """The expected dependency of these blocks under a random permutation of the decisions."""
        total_weight = self.total_weight
        class_counts_by_size = Counter(self.class_sizes.values())
        expected_weight = 0.0
        for block_size, block_count in sorted(self.block_sizes.items()):
            pure_probability = sum(
                class_count * _compute_pure_probability(class_size, block_size, total_weight)
                for class_size, class_count in class_counts_by_size.items()
            )
            if pure_probability < _NEGLIGIBLE_PROBABILITY:
                break  # Larger blocks are even less likely to be pure.
            expected_weight += block_size * block_count * pure_probability
        return round(min(expected_weight / total_weight, 1), 9)


def _compute_pure_probability(class_size: int, block_size: int, row_count: int) -> float:
    """Return the probability that `block_size` random rows out of `row_count` all lie in a class of `class_size`."""
    if block_size > class_size:
        return 0
    if block_size <= 100:  # The logarithms below lose precision on large counts.
        return math.prod((class_size - index) / (row_count - index) for index in range(block_size))
    log_class_draws = math.lgamma(class_size + 1) - math.lgamma(class_size - block_size + 1)
    log_all_draws = math.lgamma(row_count + 1) - math.lgamma(row_count - block_size + 1)
    return math.exp(log_class_draws - log_all_draws)


def recount_blocks(columns: Iterable[IntArray], classes: IntArray, weights: IntArray | None = None) -> Recount:
    """Return the counts from grouping the rows by the codes in `columns`."""
    if not len(classes):
        return Recount(0, Counter(), Counter())
    class_count = int(classes.max()) + 1
    keys = compute_group_keys(columns, len(classes), headroom=class_count) * class_count + classes
    if keys.max() < 2 * len(keys):  # Counting is much faster than sorting.
        cell_sizes = np.bincount(keys, weights).astype(np.int64, copy=False)
        cell_keys = np.flatnonzero(cell_sizes)
        cell_sizes = cell_sizes[cell_keys]
    elif weights is None:
        cell_keys, cell_sizes = np.unique(keys, return_counts=True)
    else:
        cell_keys, cell_indices = np.unique(keys, return_inverse=True)
        cell_sizes = np.bincount(cell_indices, weights).astype(np.int64)
    # A cell holds the rows of one block and one class. The cells of a block are adjacent.
    block_starts = np.flatnonzero(np.diff(cell_keys // class_count, prepend=-1))
    block_sizes = np.add.reduceat(cell_sizes, block_starts)
    is_pure = np.diff(block_starts, append=len(cell_keys)) == 1
    distinct_sizes, block_counts = np.unique(block_sizes, return_counts=True)
    class_sizes = np.bincount(classes, weights).astype(np.int64).tolist()
    return Recount(
        positive=int(block_sizes[is_pure].sum()),
        block_sizes=Counter(dict(zip(distinct_sizes.tolist(), block_counts.tolist(), strict=True))),
        class_sizes=Counter({code: size for code, size in enumerate(class_sizes) if size}),
    )


def compute_group_keys(columns: Iterable[IntArray], row_count: int, headroom: int = 1) -> IntArray:
    """Return keys that are equal for rows equal on `columns`, and do not overflow when multiplied by `headroom`."""
    keys = np.zeros(row_count, np.int64)
    key_count = 1
    for codes in columns:
        cardinality = int(codes.max(initial=0)) + 1
        if key_count * cardinality * headroom > _MAX_KEY_COUNT:
            distinct_keys, keys = np.unique(keys, return_inverse=True)
            key_count = len(distinct_keys)
            if key_count == row_count:
                break
        keys *= cardinality
        keys += codes
        key_count *= cardinality
    return keys


def label_distinct_rows(codes: IntArray) -> IntArray:
    """Return the classes of a table without a decision: one per distinct row of `codes`."""
    return np.unique(compute_group_keys(codes, codes.shape[1]), return_inverse=True)[1]
