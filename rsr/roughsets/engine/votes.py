"""The weight of each class in each block, and the majority classes."""

from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, NumberArray


class ClassVotes(NamedTuple):
    """One entry for each class that occurs in a block, sorted by block and then by class."""

    block_ids: IntArray
    classes: IntArray
    weights: NumberArray

    def compute_max_weights(self, block_count: int) -> FloatArray:
        """Return the weight of the majority class in each of `block_count` blocks."""
        max_weights = np.zeros(block_count)
        np.maximum.at(max_weights, self.block_ids, self.weights)
        return max_weights


def count_votes(block_ids: IntArray, classes: IntArray, weights: NumberArray | None = None) -> ClassVotes:
    """Return the sums of `weights` (default: 1 per row), grouped by `block_ids` and `classes`."""
    class_count = int(classes.max(initial=0)) + 1
    keys = block_ids * class_count + classes
    if keys.max(initial=0) < 4 * len(keys):
        row_counts = np.bincount(keys)
        cell_keys = np.flatnonzero(row_counts)
        cell_weights = (row_counts if weights is None else np.bincount(keys, weights)).take(cell_keys)
    elif weights is None:
        cell_keys, cell_weights = np.unique(keys, return_counts=True)
    else:
        cell_keys, cell_indices = np.unique(keys, return_inverse=True)
        cell_weights = np.bincount(cell_indices, weights)
    return ClassVotes(cell_keys // class_count, cell_keys % class_count, cell_weights)


def find_majority_classes(
    block_ids: IntArray, block_count: int, classes: IntArray, weights: NumberArray | None = None
) -> IntArray:
    """Return the majority class of each block, or -1 for an empty block. Ties go to the lowest class."""
    votes = count_votes(block_ids, classes, weights)
    winners = np.flatnonzero(votes.weights == votes.compute_max_weights(block_count).take(votes.block_ids))
    winners = winners[np.diff(votes.block_ids.take(winners), prepend=-1) > 0]
    majority_classes = np.full(block_count, -1)
    majority_classes[votes.block_ids.take(winners)] = votes.classes.take(winners)
    return majority_classes


def find_first_majority_classes(
    block_ids: IntArray, block_count: int, classes: IntArray, weights: NumberArray
) -> IntArray:
    """Return the majority class of each block. Ties go to the class that occurs first in the block."""
    votes = count_votes(block_ids, classes, weights)
    class_count = int(classes.max(initial=0)) + 1
    vote_indices = np.searchsorted(votes.block_ids * class_count + votes.classes, block_ids * class_count + classes)
    max_weights = votes.compute_max_weights(block_count)
    majority_rows = np.flatnonzero(votes.weights.take(vote_indices) == max_weights.take(block_ids))
    first_rows = np.full(block_count, len(block_ids) - 1)
    np.minimum.at(first_rows, block_ids.take(majority_rows), majority_rows)
    return classes.take(first_rows)
