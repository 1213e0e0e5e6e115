"""Accuracy and R² of held-out predictions."""

from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.evaluation.standard_error import compute_standard_error
from rsr.evaluation.targets import ClassificationTarget, Target


@dataclass(frozen=True)
class PredictionScore:
    value: float  # Accuracy or R².
    standard_error: float
    balanced_accuracy: float | None  # Mean recall of the predictions under a uniform class prior.


class PredictionScorer:
    """Scores predictions of one held-out `target`."""

    def __init__(
        self, target: Target, groups: IntArray | None, prior: FloatArray, class_factors: FloatArray | None
    ) -> None:
        """`prior` is the sample's class distribution. A sampled row of class c represents `class_factors[c]` rows."""
        self._target = target
        self._groups = groups
        self._prior = prior
        self._class_factors = np.ones(target.output_count) if class_factors is None else class_factors
        self._weights = target.apply_weights(np.ones(len(target.values)))
        if isinstance(target, ClassificationTarget):
            self._weights = self._weights * self._class_factors[target.values]

    @property
    def majority_class(self) -> int:
        return int((self._prior * self._class_factors).argmax())

    def score_baseline(self) -> PredictionScore:
        """Return the score of always predicting the majority class or the mean."""
        if not isinstance(self._target, ClassificationTarget):
            return PredictionScore(0.0, 0.0, None)
        is_correct = self._target.values == self.majority_class
        return PredictionScore(*self._estimate_mean(is_correct.astype(float)), 1 / len(np.unique(self._target.values)))

    def score_predictions(self, predictions: FloatArray) -> PredictionScore:
        actual = self._target.values
        if not isinstance(self._target, ClassificationTarget):
            squared_errors = np.square(actual - predictions[0])
            squared_deviations = np.square(actual - self._estimate_mean(actual)[0])
            variance = self._estimate_mean(squared_deviations)[0]
            if variance < 1e-20:
                return self.score_baseline()
            unexplained = self._estimate_mean(squared_errors)[0] / variance
            _, standard_error = self._estimate_mean((squared_errors - unexplained * squared_deviations) / variance)
            return PredictionScore(1 - unexplained, standard_error, None)
        is_correct = (predictions * self._class_factors[:, None]).argmax(axis=0) == actual
        is_correct_if_balanced = (predictions / self._prior[:, None]).argmax(axis=0) == actual
        class_weights = np.bincount(actual, self._weights)
        is_present = class_weights > 0
        recalls = np.bincount(actual, self._weights * is_correct_if_balanced)[is_present] / class_weights[is_present]
        return PredictionScore(*self._estimate_mean(is_correct.astype(float)), float(recalls.mean()))

    def _estimate_mean(self, row_values: FloatArray) -> tuple[float, float]:
        """Return the weighted mean of `row_values` and its standard error."""
        mean = float(np.average(row_values, weights=self._weights))
        return mean, compute_standard_error(row_values, self._weights, self._groups)
