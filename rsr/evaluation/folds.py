"""Seeded, stratified fold assignment for cross-validation."""

import numpy as np

from rsr.base.arrays import IntArray, NumberArray
from rsr.roughsets.engine.partition import distribute_into_folds


def assign_stratified_folds(
    decisions: NumberArray, fold_count: int, seed: int, groups: IntArray | None = None
) -> IntArray:
    """Return the fold index of each row, such that `decisions` has about the same distribution in every fold.

    Integer `decisions` are class codes; a class may have fewer than `fold_count` rows. Float `decisions` are
    stratified by rank. Rows with the same code in `groups` are assigned to the same fold.
    No fold is empty, unless there are fewer than `fold_count` rows (or groups).

    >>> assign_stratified_folds(np.array([0, 0, 1, 1]), 2, seed=0).tolist()
    [0, 1, 0, 1]
    """
    rng = np.random.default_rng(seed)
    if groups is not None:
        return _assign_group_folds(decisions, fold_count, rng, groups)
    permutation = rng.permutation(len(decisions))
    shuffled = decisions[permutation]
    strata = _compute_rank_strata(shuffled, fold_count) if is_regression_target(decisions) else shuffled.astype(np.intp)
    return distribute_into_folds(strata, fold_count)[permutation.argsort()]


def is_regression_target(decisions: NumberArray) -> bool:
    """Return whether `decisions` holds continuous values rather than class codes."""
    return decisions.dtype.kind == "f"


def _compute_rank_strata(values: NumberArray, stratum_size: int) -> IntArray:
    """Return the stratum of each of `values`: 0 for the `stratum_size` smallest, 1 for the next ones, and so on."""
    ranks = values.argsort(kind="stable").argsort()
    return ranks // stratum_size


def _assign_group_folds(
    decisions: NumberArray, fold_count: int, rng: np.random.Generator, groups: IntArray
) -> IntArray:
    """Return each row's fold. Each group, largest first, goes to the fold with the fewest rows of its stratum."""
    _, row_groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if is_regression_target(decisions):
        strata = _compute_rank_strata(np.bincount(row_groups, decisions) / sizes, fold_count)
    else:
        strata = _find_rarest_class_ranks(decisions.astype(np.intp), row_groups, len(sizes))
    order = np.lexsort((rng.permutation(len(sizes)), -sizes, strata))

    group_folds = np.empty(len(sizes), np.intp)
    total_row_counts = [0] * fold_count
    stratum_row_counts = [0] * fold_count
    current_stratum = None
    for group, stratum, size in zip(order.tolist(), strata[order].tolist(), sizes[order].tolist(), strict=True):
        if stratum != current_stratum:
            current_stratum = stratum
            stratum_row_counts = [0] * fold_count
        _, _, smallest_fold = min(zip(stratum_row_counts, total_row_counts, range(fold_count), strict=True))
        group_folds[group] = smallest_fold
        stratum_row_counts[smallest_fold] += size
        total_row_counts[smallest_fold] += size
    return group_folds[row_groups]


def _find_rarest_class_ranks(classes: IntArray, row_groups: IntArray, group_count: int) -> IntArray:
    """Return, for each group, the frequency rank of its rarest class. The rarest of all `classes` has rank 0."""
    class_ranks = np.bincount(classes).argsort(kind="stable").argsort()
    min_ranks = np.full(group_count, len(class_ranks))
    np.minimum.at(min_ranks, row_groups, class_ranks[classes])
    return min_ranks
