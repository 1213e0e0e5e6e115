"""Feature rankers that `rsr select` is compared with. Each gets the training rows of a split, encoded as numbers."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
lazy import lightgbm
lazy import mrmr
lazy from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from benchmarks.protocol import DECISION, TrainTestSplit, compute_cached, create_forest

MAX_EVALUATED_RANK = 8


def compute_ranking(ranker_name: str, split: TrainTestSplit) -> list[str]:
    """Return the columns of `split`, best first, as ranked by `RANKERS[ranker_name]`. Cached."""

    def run_ranker() -> list[str]:
        with warnings.catch_warnings(action="ignore"):
            return list(RANKERS[ranker_name](split))

    return compute_cached(f"rank {ranker_name} {split.cache_key}", run_ranker)


def _get_training_data(split: TrainTestSplit, impute: bool = False) -> tuple[pd.DataFrame, pd.Series]:
    """Return the training features and decisions of `split`. `impute` replaces missing values with the median."""
    frame = split.table.numeric_frame[~split.is_test].reset_index(drop=True)
    features = frame[split.table.feature_names].astype(np.float32)
    if impute:
        features = features.fillna(features.median()).fillna(0)
    return features, frame[DECISION]


def _sort_by_score(features: pd.DataFrame, scores: np.ndarray) -> list[str]:
    """Return the column names of `features` in descending order of `scores`."""
    return list(features.columns[np.argsort(-scores, kind="stable")])


def _get_nominal_mask(split: TrainTestSplit) -> np.ndarray:
    return np.array([dtype.kind != "f" for dtype in split.table.frame.dtypes.iloc[:-1]])


def rank_by_mrmr(split: TrainTestSplit) -> list[str]:
    features, decisions = _get_training_data(split, impute=True)
    select_features = mrmr.mrmr_regression if split.table.is_regression else mrmr.mrmr_classif
    return select_features(features, decisions, MAX_EVALUATED_RANK, n_jobs=1, show_progress=False)


def rank_by_mutual_information(split: TrainTestSplit) -> list[str]:
    features, decisions = _get_training_data(split, impute=True)
    estimate_information = mutual_info_regression if split.table.is_regression else mutual_info_classif
    scores = estimate_information(features, decisions, discrete_features=_get_nominal_mask(split), random_state=0)
    return _sort_by_score(features, scores)


def _sort_by_importance(split: TrainTestSplit, features: pd.DataFrame, decisions: pd.Series) -> list[str]:
    """Return the column names of `features` by descending importance in a forest that predicts `decisions`."""
    forest = create_forest(split.table.is_regression, features.shape[1]).fit(features, decisions)
    return _sort_by_score(features, forest.feature_importances_)


def rank_by_forest_importance(split: TrainTestSplit) -> list[str]:
    return _sort_by_importance(split, *_get_training_data(split))


def rank_by_lightgbm_gain(split: TrainTestSplit) -> list[str]:
    features, decisions = _get_training_data(split)
    model_class = lightgbm.LGBMRegressor if split.table.is_regression else lightgbm.LGBMClassifier
    model = model_class(importance_type="gain", random_state=0, n_jobs=1, verbose=-1)
    model.fit(features.to_numpy(), decisions, categorical_feature=np.flatnonzero(_get_nominal_mask(split)).tolist())
    return _sort_by_score(features, model.feature_importances_)


def rank_by_recursive_elimination(split: TrainTestSplit) -> list[str]:
    """Return the ranking from refitting a forest to ever fewer of the most important columns of `split`."""
    features, decisions = _get_training_data(split)
    ranking = list(compute_ranking("forest importance", split))
    for kept_count in (128, 32, 16, 11, 8, 5, 4):
        if kept_count < len(ranking):
            ranking[:kept_count] = _sort_by_importance(split, features[ranking[:kept_count]], decisions)
    return ranking


def rank_by_forward_selection(split: TrainTestSplit) -> list[str]:
    """Return columns in the order of greedy selection among LightGBM's top 14.

    A 15-tree forest scores each candidate on a third of at most 3,000 training rows of `split`.
    """
    features, decisions = _get_training_data(split)
    row_indices = np.random.default_rng(0).permutation(len(features))[:3000]
    validation_rows, fit_rows = np.split(row_indices, [len(row_indices) // 3])

    def score_subset(columns: list[str]) -> float:
        values = features[columns].to_numpy()
        forest = create_forest(split.table.is_regression, len(columns)).set_params(n_estimators=15)
        forest.fit(values[fit_rows], decisions[fit_rows])
        return forest.score(values[validation_rows], decisions[validation_rows])

    candidates = compute_ranking("LightGBM, by gain", split)[:14]
    selected: list[str] = []
    while candidates and len(selected) < MAX_EVALUATED_RANK:
        best_column = max(candidates, key=lambda column: score_subset([*selected, column]))
        selected.append(best_column)
        candidates.remove(best_column)
    return selected


RANKERS: dict[str, Callable[[TrainTestSplit], list[str]]] = {
    "mRMR": rank_by_mrmr,
    "mutual information": rank_by_mutual_information,
    "forest importance": rank_by_forest_importance,
    "LightGBM, by gain": rank_by_lightgbm_gain,
    "recursive elimination": rank_by_recursive_elimination,
    "forward selection": rank_by_forward_selection,
}
