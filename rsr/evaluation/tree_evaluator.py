"""The method-independent evaluator of `compare --cv`: a decision tree on unbinned columns. Requires scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rsr.base.arrays import FloatArray, IntArray, NumberArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.evaluation.folds import assign_stratified_folds, is_regression_target
from rsr.roughsets.engine.votes import find_majority_classes

_MAX_ONE_HOT_LABELS = 40  # A nominal column with more labels is passed as ordinal codes.
_LEAF_SIZES = (1, 4, 16, 64, 256)  # Search grid for `min_samples_leaf`.
_MAX_TUNING_ROWS = 10_000  # Bounds the cost of the leaf size search.
_MAX_TREE_CLASSES = 32  # Bounds memory: the tree stores one value per class and node.


@dataclass(frozen=True, eq=False)
class DecisionTreeEvaluator:
    table: DecisionTable  # Unbinned.
    decisions: NumberArray  # Class codes or continuous values.
    groups: IntArray | None
    seed: int

    def score_attributes(self, attributes: AttributeIndices, train_rows: IntArray, test_rows: IntArray) -> float:
        """Return the accuracy or R² on `test_rows`. Empty `attributes` give the score of a constant prediction."""
        features = self._build_features(attributes)
        leaf_size = self._tune_leaf_size(features, train_rows) if attributes else 1
        return self._fit_and_score(features, leaf_size, train_rows, test_rows)

    def _tune_leaf_size(self, features: FloatArray, train_rows: IntArray) -> int:
        """Return the best leaf size within `train_rows`. An unpruned tree would overfit and underrate the columns."""
        rows = np.random.default_rng(self.seed).permutation(train_rows)[:_MAX_TUNING_ROWS]
        groups = None if self.groups is None else self.groups[rows]
        is_held_out = assign_stratified_folds(self.decisions[rows], 3, self.seed, groups) == 0
        inner_rows = rows[~is_held_out]
        leaf_sizes = [size for size in _LEAF_SIZES if size <= len(inner_rows)]
        if len(leaf_sizes) < 2:
            return 1
        return max(leaf_sizes, key=lambda size: self._fit_and_score(features, size, inner_rows, rows[is_held_out]))

    def _fit_and_score(self, features: FloatArray, leaf_size: int, train_rows: IntArray, test_rows: IntArray) -> float:
        settings = {"min_samples_leaf": leaf_size, "random_state": self.seed % 2**32}
        actual = self.decisions[test_rows]
        test_weights = self._get_weights(test_rows)
        if is_regression_target(self.decisions):
            tree = DecisionTreeRegressor(**settings)
            tree.fit(features[train_rows], self.decisions[train_rows], self._get_weights(train_rows))
            if len(test_rows) < 2:
                return 0.0  # R² is undefined for a single row.
            return float(r2_score(actual, tree.predict(features[test_rows]), sample_weight=test_weights))
        tree = DecisionTreeClassifier(criterion="entropy", **settings)
        predicted = self._predict_classes(tree, features, train_rows, test_rows)
        return float(accuracy_score(actual, predicted, sample_weight=test_weights))

    def _predict_classes(self, tree: Any, features: FloatArray, train_rows: IntArray, test_rows: IntArray) -> IntArray:
        """Fit `tree` on at most `_MAX_TREE_CLASSES` pooled classes; return each test row's unpooled leaf majority."""
        classes = self.decisions[train_rows].astype(np.intp)
        weights = self._get_weights(train_rows)
        class_ranks = (-np.bincount(classes)).argsort(kind="stable").argsort()
        tree.fit(features[train_rows], class_ranks[classes] % _MAX_TREE_CLASSES, weights)
        leaf_classes = find_majority_classes(tree.apply(features[train_rows]), tree.tree_.node_count, classes, weights)
        predicted: IntArray = leaf_classes[tree.apply(features[test_rows])]
        return predicted

    def _get_weights(self, row_indices: IntArray) -> FloatArray | None:
        return None if self.table.weights is None else self.table.weights[row_indices].astype(float)

    def _build_features(self, attributes: AttributeIndices) -> FloatArray:
        """Return the rows x features matrix of `attributes`: ranks for numbers, one-hot columns for few labels."""
        columns: list[Any] = [np.zeros(self.table.row_count, np.uint8)]  # scikit-learn requires at least one feature.
        for attribute_index in attributes:
            attribute = self.table.attributes[attribute_index]
            codes = self.table.codes[attribute_index]
            if not attribute.numeric_code_count and 2 < attribute.value_count <= _MAX_ONE_HOT_LABELS:
                columns += [codes == code for code in range(attribute.value_count)]
            else:
                columns.append(codes)
        return np.array(columns, np.float32).T
