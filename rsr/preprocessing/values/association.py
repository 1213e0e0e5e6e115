"""Deterministic permutation tests for an association between arrays of codes."""

from collections.abc import Callable, Sequence

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, mix_hash_bits

_PERMUTATION_COUNT = 999  # An association must exceed all of them: p <= 0.001.
_PILOT_PERMUTATION_COUNT = 32


def is_associated(groups: IntArray, targets: Sequence[IntArray], strata: IntArray | None = None) -> bool:
    """Whether `groups` is associated with any of `targets`, conditional on `strata` (a permutation G-test).

    >>> groups = np.arange(40) % 2
    >>> is_associated(groups, [groups]), is_associated(groups, [np.arange(40) // 20])
    (True, False)
    """
    groups = renumber_by_occurrence(groups)
    if not groups.any():
        return False
    targets = list(map(renumber_by_occurrence, targets))

    def compute_statistics(permutation: IntArray) -> FloatArray:
        permuted = groups[permutation]
        return np.array([compute_joint_concentration(permuted, target) for target in targets])

    return is_significant(
        compute_statistics, np.zeros_like(groups) if strata is None else renumber_by_occurrence(strata)
    )


def is_sorted_within_strata(classes: IntArray, strata: IntArray) -> bool:
    """Whether each class forms one run within each stratum, and chance does not explain that."""
    order = strata.argsort(kind="stable")
    cells = combine_codes(strata, classes)[order]
    return count_runs(cells) == cells.max() + 1 and is_significant(
        lambda permutation: np.array([-count_runs(cells[permutation])], float), renumber_by_occurrence(strata[order])
    )


def is_significant(compute_statistics: Callable[[IntArray], FloatArray], strata: IntArray) -> bool:
    """Whether the largest standardized statistic exceeds that of every permutation of the rows within `strata`.

    The permutations are fixed. Without an association, one of the first few usually ends the test.
    """
    row_count = len(strata)
    stratum_order = strata.argsort(kind="stable")
    stratum_keys = strata.astype(np.uint64) << np.uint64(40)

    def compute_permuted_statistics(seed: int) -> FloatArray:
        hashes = mix_hash_bits(np.arange(seed * row_count + 1, (seed + 1) * row_count + 1, dtype=np.uint64))
        permutation = np.empty(row_count, np.intp)
        permutation[stratum_order] = (stratum_keys | (hashes.astype(np.uint64) >> np.uint64(24))).argsort()
        return compute_statistics(permutation)

    pilot = np.array([compute_permuted_statistics(seed) for seed in range(_PILOT_PERMUTATION_COUNT)])
    means, scales = pilot.mean(axis=0), np.maximum(pilot.std(axis=0), 0.5)
    threshold = ((compute_statistics(np.arange(row_count)) - means) / scales).max() - 1e-6  # a tie is no excess
    seeds = range(_PILOT_PERMUTATION_COUNT, _PILOT_PERMUTATION_COUNT + _PERMUTATION_COUNT)
    return all(((compute_permuted_statistics(seed) - means) / scales).max() < threshold for seed in seeds)


def compute_joint_concentration(left: IntArray, right: IntArray) -> float:
    """Return the sum of n log n over the contingency table: with fixed margins, G / 2 plus a constant."""
    right_size = int(right.max()) + 1
    cells = left * right_size + right
    is_dense = (int(left.max()) + 1) * right_size <= 4 * len(cells)
    counts = np.bincount(cells) if is_dense else np.unique(cells, return_counts=True)[1]
    return float((counts * np.log(np.maximum(counts, 1))).sum())


def compute_explained_entropy(groups: IntArray, classes: IntArray) -> float:
    """Return the fraction of the entropy of `classes` that `groups` explains."""
    constant = np.zeros_like(groups)
    entropy = compute_joint_concentration(constant, constant) - compute_joint_concentration(constant, classes)
    remaining = compute_joint_concentration(groups, constant) - compute_joint_concentration(groups, classes)
    return 1 - remaining / entropy


def count_runs(classes: IntArray) -> int:
    return 1 + int(np.count_nonzero(classes[1:] != classes[:-1]))


def renumber_by_occurrence(codes: IntArray) -> IntArray:
    """Return codes from 0 in order of first occurrence, which does not depend on the backend's entry order."""
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first_indices.argsort().argsort()[inverse]


def combine_codes(left: IntArray, right: IntArray) -> IntArray:
    """Return one code per distinct pair of `left` and `right`. Both may contain -1."""
    return renumber_by_occurrence(left.astype(np.int64) * (int(right.max()) + 2) + right)


def is_determined(targets: IntArray, groups: IntArray) -> bool:
    """Whether `targets` is constant within each of `groups`, which are non-negative codes."""
    group_targets = np.empty(int(groups.max(initial=0)) + 1, targets.dtype)
    group_targets[groups] = targets
    return np.array_equal(targets, group_targets[groups])
