"""Redundancy among columns, independent of the target."""

from collections.abc import Sequence

import numpy as np

from rsr.selection.bins import MultiresolutionBins, compute_contrasts, sample_evenly_spaced_rows
from rsr.selection.screening import screen_columns

_MAX_SAMPLE_ROWS = 1500  # Enough to distinguish high redundancy from low.
_SIMILARITY_THRESHOLD = 0.6  # A column is similar to another if it explains more than this fraction of its variance.


def find_redundant_columns(bins: MultiresolutionBins, columns: Sequence[int], min_r2: float) -> list[int]:
    """Return the `columns` that the other `columns` predict with an R² above `min_r2`, most redundant first."""
    rows = sample_evenly_spaced_rows(bins.medium.codes.shape[1], _MAX_SAMPLE_ROWS)
    sample = bins.medium.take_columns(columns).take_rows(rows)
    contrasts = compute_contrasts(sample, 2).reshape(-1, len(rows)).astype(float)
    covariance = contrasts @ contrasts.T / len(rows)
    precision = np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance)))
    r2 = 1 - 1 / (precision.diagonal() * (covariance.diagonal() + 1e-6))[: len(columns)]
    return [columns[index] for index in np.argsort(-r2, kind="stable") if r2[index] > min_r2]


def find_similar_columns(bins: MultiresolutionBins, columns: Sequence[int]) -> list[list[int]]:
    """Return, for each of `columns`, the similar columns that are not in `columns`, most similar first."""
    rows = sample_evenly_spaced_rows(bins.medium.codes.shape[1], _MAX_SAMPLE_ROWS)
    sample = bins.medium.take_rows(rows)
    similar_columns = []
    for column in columns:
        contrasts = compute_contrasts(sample.take_columns([column]), 3 if sample.is_nominal[column] else 1)[:, 0]
        gains = screen_columns(sample, np.zeros(len(rows), np.intp), contrasts, None).gains
        similarities = gains / (gains[column] if gains[column] > 0 else np.inf)
        matches = np.argsort(-similarities, kind="stable")[: np.count_nonzero(similarities > _SIMILARITY_THRESHOLD)]
        similar_columns.append([other for other in matches.tolist() if other not in columns])
    return similar_columns
