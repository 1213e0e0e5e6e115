"""Unsupervised binning: equal width and equal frequency."""

import math
from decimal import Context, Decimal

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.preprocessing.binning import Cuts

_EXACT_CONTEXT = Context(prec=700)  # enough digits for every float, from 1e-324 to 1e308


def interpolate_cut(low: float, high: float, step: int, step_count: int) -> float:
    """Return the cut at `step / step_count` of the way from `low` to `high`, in exact decimal arithmetic.

    >>> interpolate_cut(0, 0.3, 1, 3), interpolate_cut(0, 2.00004, 1, 2)
    (0.1, 1.00002)
    """
    weighted_low = _EXACT_CONTEXT.multiply(Decimal(repr(low)), step_count - step)
    weighted_sum = _EXACT_CONTEXT.fma(Decimal(repr(high)), step, weighted_low)
    numerator, denominator = weighted_sum.as_integer_ratio()
    cut = numerator / (denominator * step_count)
    is_rounded_up = _EXACT_CONTEXT.multiply(Decimal(repr(cut)), step_count) > weighted_sum
    return math.nextafter(cut, -math.inf) if is_rounded_up else cut


def compute_midpoint(low: float, high: float) -> float:
    """Return a cut in [low, high): the midpoint, unless a bound is infinite."""
    if math.isinf(low) or math.isinf(high):
        return float(low) if math.isfinite(low) else math.nextafter(min(high, 1e308), -math.inf)
    return interpolate_cut(float(low), float(high), 1, 2)


def fit_equal_width_cuts(numbers: FloatArray, bin_count: int) -> Cuts:
    """Return the cuts of `bin_count` equal bins between the finite extremes. Infinities fall in the outer bins."""
    low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if math.isinf(low) or math.isinf(high):
        finite_numbers = numbers[np.isfinite(numbers)]
        return fit_equal_width_cuts(finite_numbers, bin_count) if len(finite_numbers) else ()
    if not low < high:
        return ()
    low, high = _round_to_bound(low, high), _round_to_bound(high, low)
    return tuple(dict.fromkeys(interpolate_cut(low, high, step, bin_count) for step in range(1, bin_count)))


def _round_to_bound(extreme: float, other_extreme: float) -> float:
    """Return the bound of a censored `extreme`, the adjacent short decimal towards `other_extreme`; or else `extreme`.

    >>> _round_to_bound(0.9999999999999999, 6), _round_to_bound(1.5, 6)
    (1.0, 1.5)
    """
    neighbour = math.nextafter(extreme, other_extreme)
    is_bound = extreme != 0 and neighbour != other_extreme and float(f"{neighbour:.9g}") == neighbour
    return neighbour if is_bound else extreme


def fit_equal_frequency_cuts(values: FloatArray, counts: IntArray, bin_count: int) -> Cuts:
    """Return cuts that balance the `counts` of the distinct, ascending `values`. A frequent value uses one bin only.

    >>> fit_equal_frequency_cuts(np.arange(5.0), np.array([6, 1, 1, 1, 1]), 3)
    (0.5, 2.5)
    """
    cumulative_counts = np.cumsum(counts)
    cuts = []
    start = 0
    for remaining_bins in range(min(bin_count, len(values)), 1, -1):
        binned_count = cumulative_counts[start - 1] if start else 0
        target = binned_count + (cumulative_counts[-1] - binned_count) / remaining_bins
        last = int(np.searchsorted(cumulative_counts, target))
        is_previous_closer = target - cumulative_counts[last - 1] <= cumulative_counts[last] - target
        if last > start and is_previous_closer:
            last -= 1
        last = min(last, len(values) - remaining_bins)
        cuts.append(compute_midpoint(values[last], values[last + 1]))
        start = last + 1
    return tuple(cuts)
