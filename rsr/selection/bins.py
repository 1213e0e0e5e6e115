"""Unsupervised binning of columns, so that models can be fitted from histograms alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.table import Attribute

_MAX_NOMINAL_BINS = (255, 32, 12, 6)  # Per resolution, finest first. Bin codes are stored as uint8.


@dataclass(frozen=True, eq=False)
class BinnedColumns:
    """Columns of bin codes."""

    codes: IntArray  # Shape: columns x rows.
    bin_counts: IntArray  # Per column.
    is_nominal: BoolArray  # Per column. The bins of a numeric column ascend, and its last bin holds the missing cells.

    def take_rows(self, row_indices: IntArray) -> BinnedColumns:
        return replace(self, codes=self.codes.take(row_indices, axis=1))

    def take_columns(self, column_indices: Sequence[int] | IntArray) -> BinnedColumns:
        indices = np.asarray(column_indices, np.intp)
        return BinnedColumns(self.codes[indices], self.bin_counts[indices], self.is_nominal[indices])

    def concatenate_columns(self, other: BinnedColumns) -> BinnedColumns:
        return BinnedColumns(
            np.concatenate([self.codes, other.codes]),
            np.concatenate([self.bin_counts, other.bin_counts]),
            np.concatenate([self.is_nominal, other.is_nominal]),
        )

    @property
    def bin_offsets(self) -> IntArray:
        """The index of each column's first bin when the bins of all columns are numbered consecutively."""
        offsets: IntArray = np.cumsum(self.bin_counts) - self.bin_counts
        return offsets


@dataclass(frozen=True, eq=False)
class MultiresolutionBins:
    """The same columns at four resolutions. Smaller blocks need coarser bins to have enough rows per bin."""

    fine: BinnedColumns
    medium: BinnedColumns
    coarse: BinnedColumns
    coarsest: BinnedColumns

    def take_rows(self, row_indices: IntArray) -> MultiresolutionBins:
        resolutions = (self.fine, self.medium, self.coarse, self.coarsest)
        return MultiresolutionBins(*(columns.take_rows(row_indices) for columns in resolutions))


def build_multiresolution_bins(columns: Sequence[tuple[Attribute, IntArray]], row_count: int) -> MultiresolutionBins:
    """Return `columns`, each given as its attribute and its code per row, binned at every resolution."""
    fine_bin_count = 48 if row_count > 10_000 else int(np.clip(np.sqrt(row_count), 12, 32))
    # The fine bins are narrower in both tails, where rare classes and extreme values lie.
    fine_quantiles = np.sin(np.linspace(0, np.pi / 2, fine_bin_count + 1)[1:-1]) ** 2
    quantiles = [fine_quantiles, np.arange(1, 8) / 8, np.arange(1, 4) / 4, np.array([0.5])]

    bin_codes = np.empty((len(quantiles), len(columns), row_count), np.uint8)
    for column_index, (attribute, codes) in enumerate(columns):
        codes = codes.astype(np.intp)
        counts = np.bincount(codes, minlength=attribute.value_count)
        bins = (
            _bin_numeric_codes(attribute, counts, quantiles)
            if attribute.numeric_code_count
            else _bin_nominal_codes(counts)
        )
        np.take(bins, codes, axis=1, out=bin_codes[:, column_index], mode="clip")
    is_nominal = np.array([not attribute.numeric_code_count for attribute, _ in columns], bool)
    bin_counts = bin_codes.max(axis=2, initial=0).astype(np.intp) + 1
    resolutions = zip(bin_codes, bin_counts, strict=True)
    return MultiresolutionBins(*(BinnedColumns(*resolution, is_nominal) for resolution in resolutions))


def _bin_nominal_codes(code_counts: IntArray) -> IntArray:
    """Return the bin of each code per resolution, by descending `code_counts`. The last bin pools the rarest codes."""
    ranks = np.argsort(-code_counts, kind="stable").argsort()
    return np.array([np.minimum(ranks, max_bins - 1) for max_bins in _MAX_NOMINAL_BINS], np.uint8)


def _bin_numeric_codes(
    attribute: Attribute, code_counts: IntArray, quantiles_by_resolution: Sequence[FloatArray]
) -> IntArray:
    """Return the bin of each code of `attribute` per resolution. Non-numeric codes go to one extra bin."""
    numeric_counts = code_counts[: attribute.numeric_code_count]
    value_count = len(numeric_counts)
    bins_by_resolution = np.zeros((len(quantiles_by_resolution), len(code_counts)), np.uint8)
    for bins, quantiles in zip(bins_by_resolution, quantiles_by_resolution, strict=True):
        if value_count <= len(quantiles) + 1:
            bins[:value_count] = np.arange(value_count)
        else:
            bins[:value_count] = _assign_quantile_bins(numeric_counts, quantiles)
        bins[value_count:] = bins[value_count - 1] + 1
    return bins_by_resolution


def _assign_quantile_bins(value_counts: IntArray, quantiles: FloatArray) -> IntArray:
    """Return the bin of each distinct value, given the `value_counts` in ascending order of value.

    The count of a dominant value, such as 0, is capped at the size of one bin, so that it consumes only one bin.

    >>> _assign_quantile_bins(np.array([90, 1, 1, 1, 1, 1, 1]), np.array([0.25, 0.5, 0.75])).tolist()
    [0, 1, 1, 2, 2, 3, 3]
    """
    non_mode_row_count = value_counts.sum() - value_counts.max()
    capped_counts = np.minimum(value_counts, max(non_mode_row_count / len(quantiles), 1))
    cumulative_counts = capped_counts.cumsum()
    quantile_indices = (quantiles * cumulative_counts[-1]).searchsorted(cumulative_counts - capped_counts / 2)
    bins = np.zeros(len(value_counts), np.intp)
    np.cumsum(quantile_indices[1:] != quantile_indices[:-1], out=bins[1:])
    return bins


def compute_contrasts(columns: BinnedColumns, degree: int) -> FloatArray:
    """Return the orthonormal polynomial contrasts (linear, quadratic, ...) of `columns`, as degree x columns x rows.

    Each contrast has mean 0 and variance 1. A column with two bins has only a linear contrast; its others are 0.
    """
    column_count, row_count = columns.codes.shape
    width = int(columns.bin_counts.max())
    cells = columns.codes + np.arange(column_count)[:, None] * width
    bin_fractions = np.bincount(cells.ravel(), minlength=column_count * width).reshape(column_count, width) / row_count
    contrasts = [np.ones((column_count, width))]
    for _ in range(degree):
        contrast = contrasts[-1] * np.arange(width)
        for previous in contrasts:
            contrast -= previous * (contrast * previous * bin_fractions).sum(axis=1, keepdims=True)
        norm = np.sqrt((np.square(contrast) * bin_fractions).sum(axis=1, keepdims=True))
        contrasts.append(np.where(norm > 1e-6, contrast / np.maximum(norm, 1e-6), 0))
    # Clip the very large contrasts of rare bins: two such rows would produce a spurious correlation.
    clipped: FloatArray = np.clip(np.array(contrasts[1:]), -3, 3).astype(np.float32)
    return clipped.reshape(degree, -1).take(cells, axis=1)


def sample_evenly_spaced_rows(row_count: int, max_rows: int) -> IntArray:
    """Return at most `max_rows` evenly spaced indices below `row_count`."""
    return np.linspace(0, row_count - 1, min(row_count, max_rows)).astype(np.intp)
