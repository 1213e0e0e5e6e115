"""Classification and regression targets with their losses. Predictions and residuals have shape outputs x rows."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rsr.base.arrays import FloatArray, IntArray

_RARE_CLASS_EXPONENT = 0.25  # A class's residual is divided by its prior to this power, which upweights rare classes.
_CLASSIFICATION_SMOOTHING = 4  # Pseudo-count per leaf, split among the classes, that shrinks the leaf's update.
_REGRESSION_SMOOTHING = 6  # The same for regression.
_CLASSIFICATION_LEARNING_RATE = 0.6
_REGRESSION_LEARNING_RATE = 0.45


@dataclass(frozen=True, eq=False)
class _WeightedTarget:
    values: NDArray[Any]  # Class codes or continuous values.
    weights: FloatArray | None  # None means uniform weights.

    def take_rows(self, row_indices: IntArray) -> Self:
        weights = None if self.weights is None else self.weights[row_indices]
        return replace(self, values=self.values[row_indices], weights=weights)

    @property
    def total_weight(self) -> float:
        return len(self.values) if self.weights is None else float(self.weights.sum())

    def apply_weights(self, row_values: FloatArray) -> FloatArray:
        return row_values if self.weights is None else row_values * self.weights

    def sum_by_block(self, blocks: IntArray, block_count: int, row_values: FloatArray | None = None) -> FloatArray:
        """Return the weighted sum of `row_values` per block, or the block's total weight if `row_values` is None."""
        summands = self.weights if row_values is None else self.apply_weights(row_values)
        return np.bincount(blocks, summands, block_count).astype(float)


@dataclass(frozen=True, eq=False)
class ClassificationTarget(_WeightedTarget):
    """Class codes. A prediction holds one probability per class."""

    output_count: int  # Number of classes.

    @cached_property
    def prior_prediction(self) -> FloatArray:
        counts = self.sum_by_block(self.values, self.output_count) + 0.5 / self.output_count
        return counts / float(counts.sum())

    def clip_outliers(self) -> Self:
        """Return this target unchanged: classes have no outliers."""
        return self

    @cached_property
    def _one_hot(self) -> FloatArray:
        return np.array(self.values == np.arange(self.output_count)[:, None], np.float32)

    def compute_residuals(self, predictions: FloatArray, max_dimensions: int, seed: int) -> FloatArray:
        """Return the residuals of `predictions`, projected onto at most `max_dimensions` contrasts drawn by `seed`."""
        if self.output_count <= 2:
            return self._one_hot[-1:] - predictions[-1:]
        class_scales = self.prior_prediction**-_RARE_CLASS_EXPONENT
        projection = _draw_class_contrasts(self.output_count, max_dimensions, seed) * class_scales
        residuals: FloatArray = projection.astype(np.float32) @ (self._one_hot - predictions)
        return residuals

    def compute_leaf_updates(self, predictions: FloatArray, leaves: IntArray, leaf_count: int) -> FloatArray:
        """Return the classes x leaves factors that move `predictions` towards the observed class counts."""
        observed = self.sum_by_block(self.values * leaf_count + leaves, self.output_count * leaf_count)
        expected = np.array([self.sum_by_block(leaves, leaf_count, probabilities) for probabilities in predictions])
        smoothing = _CLASSIFICATION_SMOOTHING / self.output_count
        ratios = (observed.reshape(self.output_count, leaf_count) + smoothing) / (expected + smoothing)
        return np.array(ratios**_CLASSIFICATION_LEARNING_RATE, np.float32)

    @staticmethod
    def apply_updates(predictions: FloatArray, updates: FloatArray) -> None:
        predictions *= updates
        predictions /= predictions.sum(axis=0)

    def compute_losses(self, predictions: FloatArray) -> FloatArray:
        """Return the log loss of `predictions`, in nats, decomposed into one Poisson deviance per class."""
        likelihoods = predictions[self.values, np.arange(len(self.values))]
        log_terms = self.sum_by_block(self.values, self.output_count, -np.log(np.maximum(likelihoods, 1e-9)) - 1)
        expected_counts: FloatArray = self.apply_weights(predictions).sum(axis=1, dtype=float)
        return log_terms + expected_counts

    def compute_squared_error(self, predictions: FloatArray) -> float:
        return float(self.apply_weights(np.square(self._one_hot - predictions)).sum(dtype=float))


@dataclass(frozen=True, eq=False)
class RegressionTarget(_WeightedTarget):
    """Standardized continuous values. A prediction is one number."""

    output_count = 1

    @cached_property
    def prior_prediction(self) -> FloatArray:
        return np.array([np.average(self.values, weights=self.weights)])

    def clip_outliers(self) -> Self:
        """Return this target with extreme values clipped, because a single one can dominate the squared error."""
        ordered = np.sort(self.values)
        tail_size = len(ordered) // 100 + 1
        low, high = ordered[min(tail_size, len(ordered) - 1)], ordered[max(-1 - tail_size, -len(ordered))]
        if low >= high:
            return self
        return replace(self, values=np.clip(self.values, 2 * low - high, 2 * high - low))

    def compute_residuals(self, predictions: FloatArray, max_dimensions: int, seed: int) -> FloatArray:
        return np.array(self.values - predictions, np.float32)

    def compute_leaf_updates(self, predictions: FloatArray, leaves: IntArray, leaf_count: int) -> FloatArray:
        residual_sums = self.sum_by_block(leaves, leaf_count, self.values - predictions[0])
        smoothed_weights = self.sum_by_block(leaves, leaf_count) + _REGRESSION_SMOOTHING
        return np.array([_REGRESSION_LEARNING_RATE * residual_sums / smoothed_weights], np.float32)

    @staticmethod
    def apply_updates(predictions: FloatArray, updates: FloatArray) -> None:
        predictions += updates

    def compute_losses(self, predictions: FloatArray) -> FloatArray:
        return np.array([self.compute_squared_error(predictions)])

    def compute_squared_error(self, predictions: FloatArray) -> float:
        return float(self.apply_weights(np.square(self.values - predictions)).sum())


Target = ClassificationTarget | RegressionTarget


def repeat_prior_prediction(target: Target, row_count: int) -> FloatArray:
    """Return the null model's predictions of `target` for `row_count` rows."""
    return np.repeat(target.prior_prediction.astype(np.float32)[:, None], row_count, axis=1)


@cache
def _draw_class_contrasts(class_count: int, max_dimensions: int, seed: int) -> FloatArray:
    """Return at most `max_dimensions` random orthonormal contrasts of `class_count` classes."""
    contrasts = np.random.default_rng(seed).standard_normal((class_count, min(class_count - 1, max_dimensions)))
    return np.linalg.qr(contrasts - contrasts.mean(axis=0))[0].T
