"""Cross-validation folds are stratified by the decision and never split a group."""

import numpy as np
import pytest

from rsr.evaluation.folds import assign_stratified_folds


def test_folds_preserve_class_proportions():
    classes = np.array([0] * 40 + [1] * 8 + [2])
    folds = assign_stratified_folds(classes, 4, seed=0)
    assert [np.bincount(classes[folds == fold])[:2].tolist() for fold in range(4)] == [[10, 2]] * 4


def test_regression_targets_are_stratified_by_quantile():
    targets = np.random.default_rng(0).lognormal(size=100)
    folds = assign_stratified_folds(targets, 5, seed=0)
    assert all(
        sorted(quantile_folds) == [0, 1, 2, 3, 4] for quantile_folds in folds[targets.argsort()].reshape(20, 5).tolist()
    )


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("groups", [None, np.arange(300) // 3])
def test_seed_determines_folds(dtype, groups):
    decisions = (np.arange(300) // 150).astype(dtype)
    first, same_seed, other_seed = (assign_stratified_folds(decisions, 3, seed, groups).tolist() for seed in (0, 0, 1))
    assert first == same_seed != other_seed


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("seed", range(20))
def test_groups_are_not_split_and_no_fold_is_empty(dtype, seed):
    rng = np.random.default_rng(seed)
    group_sizes = rng.integers(1, 50, rng.integers(5, 40))
    groups = rng.permutation(np.repeat(np.arange(len(group_sizes)) * 7, group_sizes))
    folds = assign_stratified_folds(rng.integers(0, 3, len(groups)).astype(dtype), 5, seed, groups)
    assert len(set(zip(groups.tolist(), folds.tolist(), strict=True))) == len(group_sizes)
    assert set(folds.tolist()) == {0, 1, 2, 3, 4}


def test_groups_with_rare_class_get_distinct_folds():
    groups = np.arange(1000) // 10
    classes = np.isin(np.arange(1000), [5, 105, 333, 700, 999]).astype(int)
    folds = assign_stratified_folds(classes, 5, 0, groups)
    assert sorted(folds[classes == 1].tolist()) == [0, 1, 2, 3, 4]
    assert np.bincount(folds).tolist() == [200] * 5
