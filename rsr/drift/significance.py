"""Decides whether a change is both large and statistically significant.

With many rows every difference is significant, and with few none is. A check therefore fails only if its metric is
beyond the limit and a likelihood-ratio test also rejects a mild change.
"""

import math
from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.drift.baseline import CheckVerdict

SIGNIFICANT_LOG_RATIO = 7.0  # a likelihood ratio of about 1,000
_PRIOR_ROWS = 4  # pseudo-counts per block, distributed like the overall classes
_MIN_PROBABILITY_RATIO = 0.01  # the floor of a class probability in a block, relative to the class's overall fraction
_CALIBRATION_ITERATIONS = 25


def compute_mild_ratio(min_ratio: float) -> float:
    """Return the ratio of a metric that remains after a mild change: midway between 1 and the limit `min_ratio`."""
    return (1 + min_ratio) / 2


def decide_verdict(is_beyond_limit: bool, log_likelihood_ratio: float) -> CheckVerdict:
    """Return the verdict on a metric, given the `log_likelihood_ratio` against a mild change."""
    if not is_beyond_limit:
        return "passed"
    return "failed" if log_likelihood_ratio >= SIGNIFICANT_LOG_RATIO else "too few rows"


def compute_binomial_log_ratio(success_count: int, trial_count: int, null_probability: float) -> float:
    """Return the one-sided log-likelihood ratio for a success probability below `null_probability`.

    >>> round(compute_binomial_log_ratio(0, 20, 0.5), 2), compute_binomial_log_ratio(15, 20, 0.5)
    (13.86, 0.0)
    """
    if success_count >= null_probability * trial_count:
        return 0.0
    probability = min(null_probability, 0.99)
    successes = (success_count, probability * trial_count)
    failures = (trial_count - success_count, (1 - probability) * trial_count)
    return sum(observed * math.log(observed / expected) for observed, expected in (successes, failures) if observed)


def estimate_class_probabilities(counts: IntArray) -> FloatArray:
    """Return the probabilities for the block-by-class `counts`, smoothed towards the overall class fractions."""
    class_fractions: FloatArray = counts.sum(axis=0) / counts.sum()
    block_sizes: IntArray = counts.sum(axis=1, keepdims=True)
    smoothed_counts: FloatArray = counts + _PRIOR_ROWS * class_fractions
    probabilities: FloatArray = smoothed_counts / (block_sizes + _PRIOR_ROWS)
    return probabilities


@dataclass(frozen=True, eq=False)
class PredictionFit:
    """The fit of predicted class probabilities per block to the class counts of new rows.

    The relation's *retention* is 1 if the blocks differ in their classes as predicted, 0 if they do not differ, and
    negative if they differ in the opposite direction. It does not depend on the sizes of the blocks.
    """

    counts: IntArray  # blocks x classes
    class_fractions: FloatArray  # in the new rows
    deviations: FloatArray  # blocks x classes: the predicted probability minus its mean over the new rows

    @classmethod
    def create_from_counts(cls, probabilities: FloatArray, counts: IntArray, calibrate: bool = False) -> PredictionFit:
        """Return the fit of `probabilities` to `counts`. `calibrate` rescales the odds to the new class fractions."""
        is_occupied = counts.any(axis=1)
        counts = counts[is_occupied]
        probabilities = probabilities[is_occupied]
        class_fractions: FloatArray = counts.sum(axis=0) / counts.sum()
        block_fractions: FloatArray = counts.sum(axis=1) / counts.sum()
        for _ in range(_CALIBRATION_ITERATIONS if calibrate else 0):
            predicted_fractions: FloatArray = block_fractions @ probabilities
            corrections: FloatArray = class_fractions / (predicted_fractions + 1e-9)
            probabilities = (probabilities + 1e-9) * corrections
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return cls(counts, class_fractions, probabilities - block_fractions @ probabilities)

    @property
    def _correlation_scale(self) -> float:
        """The factor that converts a covariance of prediction and class to a correlation; 0 if either is constant."""
        gini_impurity = 1 - self.class_fractions @ self.class_fractions
        variance_product = self._predicted_covariance * self.counts.sum() * gini_impurity
        return 1 / math.sqrt(variance_product) if variance_product > 1e-9 else 0.0

    @property
    def _predicted_covariance(self) -> float:
        return float(self.counts.sum(axis=1) @ (self.deviations**2).sum(axis=1))

    @property
    def correlation(self) -> float:
        return float((self.counts * self.deviations).sum()) * self._correlation_scale

    @property
    def expected_correlation(self) -> float:
        """The correlation that these rows would have at a retention of 1."""
        return self._predicted_covariance * self._correlation_scale

    def compute_log_likelihood_ratio(self, retention: float, null_retention: float) -> float:
        """Return the log-likelihood of the counts under `retention` minus that under `null_retention`."""
        ratios: FloatArray = self._predict_probabilities(retention) / self._predict_probabilities(null_retention)
        log_ratios: FloatArray = np.log(ratios)
        return float((self.counts * log_ratios).sum())

    def _predict_probabilities(self, retention: float) -> FloatArray:
        unclipped: FloatArray = self.class_fractions + retention * self.deviations
        floors: FloatArray = _MIN_PROBABILITY_RATIO * self.class_fractions + 1e-12
        probabilities: FloatArray = np.maximum(unclipped, floors)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities
