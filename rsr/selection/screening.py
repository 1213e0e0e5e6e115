"""Column screening: the residual variance that each column explains within blocks of rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, NumberArray
from rsr.selection.bins import BinnedColumns

_BATCH_CELL_COUNT = 1 << 16  # Keeps the arrays of one batch in the CPU cache.
_SMOOTHING = 8  # Pseudo-count per histogram cell, which shrinks cells with very few rows.
_MAX_R2 = 0.75  # At this R², the significance equals that of a perfect split of two balanced classes.
_GAIN_PENALTY = 0.5  # Subtracted from each gain, in standard deviations of its null distribution.


class ScreeningScores(NamedTuple):
    """One gain and one significance per column."""

    gains: FloatArray  # Reduction of the squared residual, minus that of a random column with as many bins.
    significance: FloatArray  # -log p, in nats, where p is the probability that a random column does as well.


def screen_columns(
    columns: BinnedColumns, blocks: IntArray, residuals: FloatArray, weights: FloatArray | None
) -> ScreeningScores:
    """Return how well each of `columns` explains `residuals` within `blocks`, which reveals block-specific effects."""
    block_count = int(blocks.max()) + 1
    row_weights = np.ones(len(blocks)) if weights is None else weights
    block_weights = np.bincount(blocks, row_weights, block_count) + 1e-9
    means = np.array([np.bincount(blocks, values * row_weights, block_count) for values in residuals]) / block_weights
    centered = residuals - means.take(blocks, axis=1)
    squares = np.bincount(blocks, np.square(centered).sum(axis=0) * row_weights, block_count)
    variances = (squares / np.maximum(block_weights - 1, 1))[:, None]

    batches = []
    summands = np.vstack([row_weights, centered * row_weights])
    for bin_offsets, (cell_weights, *residual_sums) in _iterate_histograms(columns, blocks, block_count, summands):
        shrinkage = 1 / (cell_weights + _SMOOTHING)
        explained = sum(np.square(sums) for sums in residual_sums) * shrinkage
        null_explained = variances * cell_weights * shrinkage
        correction = 1 - cell_weights / block_weights[:, None]  # A block's cells are dependent: they sum to 0.
        statistics = [explained, null_explained * correction, np.square(null_explained) * correction]
        batches.append(np.add.reduceat([statistic.sum(axis=0) for statistic in statistics], bin_offsets, axis=1))
    explained, null_mean, null_squares = np.concatenate(batches, axis=1)

    # Under the null hypothesis, `explained` is approximately a scaled chi-squared variable with these moments.
    dimensions = _compute_effective_dimensions(centered)
    null_mean += 1e-9
    null_variance = 2 * np.maximum(null_squares, 1e-18) / dimensions
    degrees_of_freedom = 2 * np.square(null_mean) / null_variance
    ratios = explained / null_mean
    # In small samples chi-squared understates a column that explains nearly everything; the likelihood ratio does not.
    r2 = np.clip((ratios - 1) * degrees_of_freedom / (block_weights.sum() * dimensions), 1e-9, _MAX_R2)
    significance = bound_negative_log_p(1 + (ratios - 1) * -np.log1p(-r2) / r2, degrees_of_freedom)
    return ScreeningScores(explained - null_mean - _GAIN_PENALTY * np.sqrt(null_variance), significance)


def bound_negative_log_p(ratios: FloatArray, degrees_of_freedom: FloatArray) -> FloatArray:
    """Return Chernoff's lower bound on -log P(X >= `ratios` * mean), for chi-squared X with `degrees_of_freedom`."""
    ratios = np.maximum(ratios, 1)
    bounds: FloatArray = degrees_of_freedom / 2 * (ratios - 1 - np.log(ratios))
    return bounds


def _compute_effective_dimensions(residuals: FloatArray) -> float:
    """Return the number of independent, equal-variance dimensions that `residuals` is equivalent to."""
    covariance = residuals @ residuals.T
    return max(float(np.trace(covariance) ** 2 / (np.square(covariance).sum() + 1e-30)), 1)


def _iterate_histograms(
    columns: BinnedColumns, blocks: IntArray, block_count: int, summands: FloatArray
) -> Iterator[tuple[IntArray, list[NumberArray]]]:
    """Yield, per batch of `columns`, their bin offsets and a blocks x bins histogram of each of `summands`."""
    batch_size = min(max(_BATCH_CELL_COUNT // len(blocks), 1), len(columns.bin_counts))
    tiled_summands = np.tile(summands, batch_size)
    for start in range(0, len(columns.bin_counts), batch_size):
        bin_counts = columns.bin_counts[start : start + batch_size]
        bin_offsets = bin_counts.cumsum() - bin_counts
        width = int(bin_counts.sum())
        cells = columns.codes[start : start + batch_size] + bin_offsets[:, None]
        if block_count > 1:
            cells += blocks * width
        sums = [np.bincount(cells.ravel(), summand[: cells.size], block_count * width) for summand in tiled_summands]
        yield bin_offsets, [histogram.reshape(block_count, width) for histogram in sums]
