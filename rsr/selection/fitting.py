"""Cached fitting and evaluation of models for column subsets of one training set."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.evaluation.folds import assign_stratified_folds
from rsr.evaluation.targets import ClassificationTarget, Target
from rsr.selection.bins import BinnedColumns, MultiresolutionBins
from rsr.selection.boosting import MAX_TREE_DIMENSIONS, BoostedEnsemble, GradientBooster
from rsr.selection.interactions import build_crossed_columns

type ColumnPair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Binned candidate columns with their target."""

    bins: MultiresolutionBins
    target: Target
    groups: IntArray | None  # Rows with the same code are assigned to the same fold.

    @property
    def row_count(self) -> int:
        return len(self.target.values)

    @property
    def column_count(self) -> int:
        return len(self.bins.fine.bin_counts)

    def take_rows(self, row_indices: IntArray) -> TrainingRows:
        groups = None if self.groups is None else self.groups[row_indices]
        return TrainingRows(self.bins.take_rows(row_indices), self.target.take_rows(row_indices), groups)

    def assign_folds(self, fold_count: int, seed: int) -> IntArray:
        return assign_stratified_folds(self.target.values, fold_count, seed, self.groups)

    def build_inputs(self, columns: Sequence[int], pairs: Sequence[ColumnPair]) -> BinnedColumns:
        """Return the model's features: `columns` in fine bins, followed by one crossed column for each of `pairs`."""
        inputs = self.bins.fine.take_columns(columns)
        return inputs.concatenate_columns(build_crossed_columns(self.bins.coarse, pairs)) if pairs else inputs

    def compute_design_effect(self, residuals: FloatArray) -> float:
        """Return the variance inflation factor (at least 1) due to the correlation of `residuals` within groups."""
        if self.groups is None:
            return 1
        weighted = self.target.apply_weights(residuals)
        clustered_variance = sum(np.square(np.bincount(self.groups, residual)).sum() for residual in weighted)
        return max(float(clustered_variance / (np.square(weighted).sum() + 1e-30)), 1)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A cross-fitted model with its out-of-fold losses."""

    columns: tuple[int, ...]
    pairs: list[ColumnPair]
    model: BoostedEnsemble
    losses: FloatArray  # Per class.
    squared_error: float

    @property
    def importances(self) -> dict[int, float]:
        """The total split gain of each column."""
        return dict(zip(self.columns, self.model.importances[: len(self.columns)].tolist(), strict=True))

    def predict_unseen(self, rows: TrainingRows) -> FloatArray:
        return self.model.predict_unseen(rows.build_inputs(self.columns, self.pairs).codes)


def _choose_fold_count(row_count: int) -> int:
    """Return the number of cross-fitting folds: more for a small `row_count`, so that each model omits fewer rows."""
    if row_count > 1500:
        return 2
    return 3 if row_count > 400 else 4


class ModelFitter:
    """Fits models to column subsets of `rows`, and caches them."""

    def __init__(self, rows: TrainingRows, seed: int) -> None:
        self.rows = rows
        self.pairs: list[ColumnPair] = []  # Interacting columns. A model that has both also gets their crossed column.
        self._folds = rows.assign_folds(_choose_fold_count(rows.row_count), seed)
        self._booster = GradientBooster(rows.target, self._folds)
        self._fits: dict[tuple[frozenset[int], tuple[ColumnPair, ...]], FittedModel] = {}
        self._recent_predictions = deque[tuple[FittedModel, FloatArray]](maxlen=4)  # Bounded: large with many classes.
        self.depth = self._booster.depth
        self.null_model = self.fit_columns(())

    def fit_columns(self, columns: Sequence[int]) -> FittedModel:
        column_set = frozenset(columns)
        pairs = [pair for pair in self.pairs if column_set.issuperset(pair)]
        key = (column_set, tuple(pairs))
        if key not in self._fits:
            inputs = self.rows.build_inputs(columns, pairs)
            model = self._booster.fit_ensemble(inputs)
            predictions = model.predict_by_member(inputs.codes, self._folds)
            losses = self.rows.target.compute_losses(predictions)
            fit = FittedModel(tuple(columns), pairs, model, losses, self.rows.target.compute_squared_error(predictions))
            self._fits[key] = fit
            self._recent_predictions.append((fit, predictions))
        return self._fits[key]

    def compute_residuals(self, fit: FittedModel, max_dimensions: int) -> FloatArray:
        """Return the out-of-fold residuals of `fit`, projected onto at most `max_dimensions` contrasts."""
        predictions = dict(self._recent_predictions).get(fit)
        if predictions is None:
            predictions = fit.model.predict_by_member(self.rows.build_inputs(fit.columns, fit.pairs).codes, self._folds)
        return self.rows.target.compute_residuals(predictions, max_dimensions, seed=len(fit.columns))

    def compute_r2(self, fit: FittedModel) -> float:
        """Return the fraction of the null model's squared error that `fit` removes."""
        return 1 - fit.squared_error / self.null_model.squared_error if self.null_model.squared_error > 0 else 0

    def compute_log_likelihood_ratio(self, before: FittedModel, after: FittedModel) -> float:
        """Return the log-likelihood of `after` minus that of `before`, in nats, divided by the design effect."""
        if isinstance(self.rows.target, ClassificationTarget):
            log_ratio = float(before.losses.sum() - after.losses.sum())
        else:
            epsilon = 1e-9 * self.null_model.squared_error + 1e-30
            error_ratio = (before.squared_error + epsilon) / (after.squared_error + epsilon)
            log_ratio = float(self.rows.target.total_weight / 2 * np.log(error_ratio))
        return log_ratio / self.rows.compute_design_effect(self.compute_residuals(before, MAX_TREE_DIMENSIONS))
