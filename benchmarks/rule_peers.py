"""Interpretable classifiers that `rsr rules` is compared with, on the splits of `protocol.py`."""

import warnings

import numpy as np
import pandas as pd
lazy import wittgenstein
lazy from sklearn.model_selection import GridSearchCV, StratifiedKFold
lazy from sklearn.tree import DecisionTreeClassifier

from benchmarks.protocol import DECISION, TrainTestSplit, compute_cached

LEAF_COUNTS = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512]


def evaluate_tuned_tree(split: TrainTestSplit) -> list[float]:
    """Return the test accuracy and the leaf count of scikit-learn's decision tree on `split`. Cached.

    Labels are one-hot encoded, and five-fold cross-validation chooses among `LEAF_COUNTS`.
    """

    def fit_and_score() -> list[float]:
        features = pd.get_dummies(split.table.frame.drop(columns=DECISION)).to_numpy(np.float32)
        decisions = split.table.numeric_frame[DECISION].to_numpy()
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": LEAF_COUNTS}, cv=folds)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            search.fit(features[~split.is_test], decisions[~split.is_test])
        accuracy = search.score(features[split.is_test], decisions[split.is_test])
        return [float(accuracy), int(search.best_estimator_.get_n_leaves())]

    return compute_cached(f"tuned tree {split.cache_key}", fit_and_score)


def evaluate_ripper(split: TrainTestSplit) -> list[float]:
    """Return the test accuracy and the rule count of wittgenstein's RIPPER on the two-class `split`. Cached.

    The rules describe the minority class. The count includes the default rule.
    """

    def fit_and_score() -> list[float]:
        features = split.table.frame.drop(columns=DECISION)
        medians = features[~split.is_test].median(numeric_only=True)
        features = features.fillna(medians)  # wittgenstein does not support missing values.
        for name in features.select_dtypes("category"):
            features[name] = "label " + features[name].cat.codes.astype(str)
        minority_class = split.train[DECISION].value_counts().idxmin()
        is_minority = (split.table.frame[DECISION] == minority_class).to_numpy()
        model = wittgenstein.RIPPER(random_state=0)
        with warnings.catch_warnings(action="ignore"):
            model.fit(features[~split.is_test].reset_index(drop=True), is_minority[~split.is_test], pos_class=True)
            predictions = np.array(model.predict(features[split.is_test].reset_index(drop=True)))
        accuracy = (predictions == is_minority[split.is_test]).mean()
        return [float(accuracy), len(model.ruleset_.rules) + 1]

    return compute_cached(f"ripper {split.cache_key}", fit_and_score)
