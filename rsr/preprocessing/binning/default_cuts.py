"""The default cuts: equal width if that balances the bins, otherwise round numbers near the quantiles."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.rounding import find_roundest_number
from rsr.base.table import ColumnKind
from rsr.preprocessing.binning import Cuts, find_quantile_indices
from rsr.preprocessing.binning.policy import DEFAULT_BIN_COUNT
lazy from rsr.preprocessing.binning.histogram import Histogram

_MAX_BIN_FRACTION = 0.5  # of the rows
_MAX_OUTLIER_FRACTION = 0.15  # of the rows, in each tail
_MIN_EMPTY_BIN_RUN = 4  # This many consecutive empty bins show that outliers stretch the range.
_QUANTILE_TOLERANCE = 0.2  # A rounder cut may miss its quantile by this fraction of one bin's rows.


class BinnableColumn(Protocol):
    """A numeric column that counts its rows, each by its entry of `weights` if given."""

    def count_rows_per_bin(self, cuts: Cuts, weights: IntArray | None = None) -> IntArray: ...

    def build_histogram(self, weights: IntArray | None = None) -> Histogram: ...


@dataclass(frozen=True, eq=False)
class BinStatistics:
    """The statistics that determine a column's default cuts. Those of its chunks merge exactly."""

    width_cuts: Cuts  # equal-width cuts between the extremes of the whole column
    bin_row_counts: IntArray  # under `width_cuts`
    build_histogram: Histogram

    @classmethod
    def compute_from_column(
        cls, column: BinnableColumn, width_cuts: Cuts, weights: IntArray | None = None
    ) -> BinStatistics:
        return cls(width_cuts, column.count_rows_per_bin(width_cuts, weights), column.build_histogram(weights))

    @classmethod
    def merge_parts(cls, *parts: BinStatistics) -> BinStatistics:
        bin_sizes = np.sum([part.bin_row_counts for part in parts], axis=0)
        return cls(parts[0].width_cuts, bin_sizes, Histogram.merge_parts(*(part.build_histogram for part in parts)))

    def fit_cuts(self, kind: ColumnKind) -> Cuts:
        return self.width_cuts if _is_balanced(self.bin_row_counts) else _fit_quantile_cuts(self.build_histogram, kind)


def fit_default_cuts(
    column: BinnableColumn, width_cuts: Cuts, kind: ColumnKind, weights: IntArray | None = None
) -> Cuts:
    """Return the same cuts as `BinStatistics.fit_cuts`, building the histogram of `column` only if it is needed."""
    if _is_balanced(column.count_rows_per_bin(width_cuts, weights)):
        return width_cuts
    return _fit_quantile_cuts(column.build_histogram(weights), kind)


def _is_balanced(bin_sizes: IntArray) -> bool:
    """Return whether no bin dominates `bin_sizes`, and no run of empty bins isolates outliers."""
    sizes = bin_sizes.tolist()
    total_size = sum(sizes)
    if max(sizes) > _MAX_BIN_FRACTION * total_size:
        return False
    occupied_bins = [index for index, size in enumerate(sizes) if size]
    for lower_bin, upper_bin in pairwise(occupied_bins):
        has_empty_run = upper_bin - lower_bin > _MIN_EMPTY_BIN_RUN
        tail_size = min(sum(sizes[:upper_bin]), sum(sizes[upper_bin:]))
        if has_empty_run and tail_size <= _MAX_OUTLIER_FRACTION * total_size:
            return False
    return True


def _fit_quantile_cuts(histogram: Histogram, kind: ColumnKind) -> Cuts:
    """Return cuts that give the outliers of each tail one bin, and the other bins about equal row counts."""
    lows, highs = histogram.minima, histogram.maxima
    if len(lows) < 2:
        return ()
    start, end = _find_inlier_buckets(histogram)
    outlier_edges = [bucket for bucket in (start - 1, end - 1) if 0 <= bucket < len(lows) - 1]
    # One (first, best, last) per cut: it may lie above any bucket from first to last, preferably above best.
    bucket_ranges = [(bucket, bucket, bucket) for bucket in outlier_edges]
    bin_count = DEFAULT_BIN_COUNT - len(outlier_edges)
    cumulative_counts = np.cumsum(_cap_counts(histogram.counts[start:end], bin_count))
    if len(cumulative_counts) > 1:
        bin_offsets = np.arange(1, bin_count)[:, None] + np.array([-_QUANTILE_TOLERANCE, 0, _QUANTILE_TOLERANCE])
        bucket_centers = (cumulative_counts[:-2] + cumulative_counts[1:-1]) / 2
        target_counts = bin_offsets * cumulative_counts[-1] / bin_count
        bucket_ranges += (start + bucket_centers.searchsorted(target_counts)).tolist()
    cuts: list[float] = []
    for first, best, last in sorted(map(tuple, bucket_ranges)):
        if not cuts or cuts[-1] < highs[best]:  # Otherwise the previous cut already lies above this bucket.
            low = highs[first] if not cuts or cuts[-1] < highs[first] else highs[best]
            target = highs[best] / 2 + lows[best + 1] / 2
            cuts.append(find_roundest_number(float(low), float(lows[last + 1]), float(target), kind))
    return tuple(cuts)


def _find_inlier_buckets(histogram: Histogram) -> tuple[int, int]:
    """Return the bucket range [start, end) without outliers: tails beyond a gap wider than the central rows' span."""
    capped_counts = _cap_counts(histogram.counts, DEFAULT_BIN_COUNT)
    central_fractions = np.array([_MAX_OUTLIER_FRACTION, 1 - _MAX_OUTLIER_FRACTION])
    first, last = find_quantile_indices(capped_counts, central_fractions).tolist()
    half_span = histogram.maxima[last] / 2 - histogram.minima[first] / 2  # Halving prevents overflow.
    split_indices = np.flatnonzero(histogram.minima[1:] / 2 - histogram.maxima[:-1] / 2 > half_span).tolist()
    start = max((index + 1 for index in split_indices if index < first), default=0)
    end = min((index + 1 for index in split_indices if index >= last), default=len(capped_counts))
    return start, end


def _cap_counts(counts: IntArray, bin_count: int) -> FloatArray:
    """Return `counts` capped at 1 / `bin_count` of their capped sum, since a frequent value fills only one bin."""
    remaining_total = float(counts.sum())
    cap = remaining_total / bin_count
    largest_counts = np.sort(counts)[: -bin_count - 1 : -1].tolist()
    for rank, count in enumerate(largest_counts, 1):
        if count <= cap or rank == len(largest_counts):
            break
        remaining_total -= count
        cap = remaining_total / (bin_count - rank)
    return np.minimum(counts, cap)
