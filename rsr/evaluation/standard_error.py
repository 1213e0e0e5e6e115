"""The standard error of a held-out score."""

import math

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, NumberArray


def compute_standard_error(row_scores: FloatArray, weights: NumberArray, groups: IntArray | None = None) -> float:
    """Return the standard error of the weighted mean of `row_scores`, clustered by the codes in `groups`.

    The result is at least 1 / the number of groups (or rows): zero variance in a small sample does not imply zero
    variance in the population. The Wilson score interval has a term of the same order.

    >>> compute_standard_error(np.ones(20), np.ones(20))
    0.05
    """
    deviations = (row_scores - np.average(row_scores, weights=weights)) * weights / weights.sum()
    if groups is not None:  # Errors within a group are correlated, so each group counts as one observation.
        deviations = np.bincount(groups, deviations)[np.bincount(groups) > 0]
    return math.sqrt(np.square(deviations).sum() + 1 / len(deviations) ** 2)
