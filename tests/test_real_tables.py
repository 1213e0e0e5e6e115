"""Reducts of scikit-learn's bundled datasets, which need no download, verified with a pandas group-by."""

from itertools import combinations

import numpy as np
import pytest
from sklearn import datasets

import rsr


def load_sklearn_frame(name):
    return getattr(datasets, f"load_{name}")(as_frame=True).frame


def count_consistent_rows(table, columns):
    """Return the number of rows of `table` whose block on `columns` has a single class."""
    return int((table.groupby(list(columns)).target.transform("nunique") == 1).sum())


def apply_cuts(table, cuts_by_column):
    """Return `table` with each column in `cuts_by_column` replaced by its bin indices."""
    return table.assign(**{name: np.searchsorted(cuts, table[name]) for name, cuts in cuts_by_column.items()})


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
@pytest.mark.parametrize("method", ["minimum", "entropy"])
def test_reduct_preserves_dependency_and_is_minimal(name, method):
    result = rsr.reduce(load_sklearn_frame(name), method=method)
    table = apply_cuts(load_sklearn_frame(name), result.table.bins)
    full_count = count_consistent_rows(table, result.table.attributes)
    assert count_consistent_rows(table, result.reduct) == full_count == round(result.dependency * len(table))
    assert all(
        count_consistent_rows(table, subset) < full_count
        for subset in combinations(result.reduct, len(result.reduct) - 1)
    )


@pytest.mark.parametrize(("name", "options"), [("iris", {}), ("wine", {"bins": "none"}), ("wine", {})])
def test_no_smaller_subset_preserves_dependency(name, options):
    result = rsr.reduce(load_sklearn_frame(name), keep_ids=True, **options)
    table = apply_cuts(load_sklearn_frame(name), result.table.bins)
    smaller_subsets = combinations(result.table.attributes, len(result.reduct) - 1)
    assert result.minimum
    assert max(count_consistent_rows(table, columns) for columns in smaller_subsets) < count_consistent_rows(
        table, result.reduct
    )


def test_iris_reducts_match_exhaustive_search():
    iris = load_sklearn_frame("iris")
    columns = list(iris.columns[:-1])
    subsets = [frozenset(subset) for size in (1, 2, 3, 4) for subset in combinations(columns, size)]
    superreducts = [subset for subset in subsets if count_consistent_rows(iris, subset) == 150]
    expected = {subset for subset in superreducts if not any(other < subset for other in superreducts)}
    assert set(map(frozenset, rsr.reducts(iris, bins="none").reducts)) == expected


def test_constant_pixel_is_not_in_digits_reduct():
    assert "pixel_0_0" not in rsr.reduce(load_sklearn_frame("digits"), method="backward").reduct
