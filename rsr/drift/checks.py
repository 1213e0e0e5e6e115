"""The limits that follow from the tolerance, and the checks of single columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.drift.baseline import ColumnProfile, DriftCheck, NumberProfile
from rsr.drift.columns import assign_levels, count_rows_per_value, extract_numbers
from rsr.drift.significance import compute_binomial_log_ratio, compute_mild_ratio, decide_verdict
from rsr.preprocessing.values.column import NominalColumn, NumericColumn, ParsedColumn

_MIN_LABEL_COVERAGE = 0.5  # A column whose profiled labels cover a smaller fraction gets no "in-range" check.
_MAX_MAGNITUDE_RATIO = 0.8  # Allows for the rounding of the stored magnitudes, even at a tolerance of 0.


@dataclass(frozen=True)
class DriftLimits:
    """The minimum ratio of each metric in a batch to its expected value."""

    tolerance: float

    @property
    def min_relation_ratio(self) -> float:
        return 1 - self.tolerance

    @property
    def min_component_ratio(self) -> float:
        """For ranges and for the relation of one column or class, which drift more than the overall relation."""
        return self.min_relation_ratio**2

    @property
    def min_filled_ratio(self) -> float:
        return self.min_relation_ratio**3

    @property
    def min_varied_ratio(self) -> float:
        return self.min_relation_ratio**6


def check_column(
    profile: ColumnProfile,
    column: ParsedColumn,
    row_count: int,
    limits: DriftLimits,
    may_change: bool,
    max_varied_fraction: float = 1,
) -> Iterator[DriftCheck]:
    """Yield the "filled" check of `column` and, unless `may_change`, its "varied", "in-range" and "size" checks.

    `row_count` includes dropped rows. `max_varied_fraction` caps the expected fraction that differs from the mode.
    """

    def check_fraction(
        check: str, saved_fraction: float, count: int, total: int, min_ratio: float, max_expected: float = 1
    ) -> Iterator[DriftCheck]:
        """Yield the check of `count / total`, unless `saved_fraction` or `total` is 0."""
        if not saved_fraction or not total:
            return
        fraction = count / total
        expected = min(saved_fraction, max_expected)
        limit = min_ratio * expected
        log_ratio = compute_binomial_log_ratio(count, total, compute_mild_ratio(min_ratio) * expected)
        verdict = decide_verdict(fraction < limit, log_ratio)
        yield DriftCheck(
            check=check, subject=profile.name, then=saved_fraction, now=fraction, limit=limit, verdict=verdict
        )

    counts = count_rows_per_value(column)
    filled_count = int(counts.sum())
    yield from check_fraction("filled", profile.filled, filled_count, row_count, limits.min_filled_ratio)
    if may_change:
        return
    varied_count = filled_count - int(counts.max(initial=0))
    yield from check_fraction(
        "varied", profile.varied, varied_count, filled_count, limits.min_varied_ratio, max_varied_fraction
    )
    min_ratio = limits.min_component_ratio
    if isinstance(column, NominalColumn) and profile.in_range >= _MIN_LABEL_COVERAGE:
        unknown_count = int(np.count_nonzero(assign_levels(column, profile) == profile.level_count - 1))
        yield from check_fraction("in-range", profile.in_range, filled_count - unknown_count, filled_count, min_ratio)
    if isinstance(column, NumericColumn) and profile.numbers:
        numbers = extract_numbers(column)
        token_count = filled_count - len(numbers)
        numbers = numbers[numbers != 0]
        inside_count = int(np.count_nonzero((profile.numbers.low <= numbers) & (numbers <= profile.numbers.high)))
        yield from check_fraction("in-range", profile.in_range, inside_count, len(numbers) + token_count, min_ratio)
        if len(numbers) and min_ratio:
            yield _check_magnitude(profile.name, abs(numbers), profile.numbers, min_ratio)


def _check_magnitude(name: str, magnitudes: FloatArray, saved: NumberProfile, min_ratio: float) -> DriftCheck:
    """Return the "size" check, which fails if both the median and the upper decile of `magnitudes` are rescaled.

    It detects a change of unit that stays within a wide range.
    """
    median, upper_decile = np.quantile(magnitudes, [0.5, 0.9], method="higher").tolist()
    max_factor = 1 / min(min_ratio, _MAX_MAGNITUDE_RATIO)
    if median > saved.median:
        limit = saved.median * max_factor
        is_rescaled = median > limit and upper_decile > saved.upper_decile * max_factor
        unshifted_count = np.count_nonzero(magnitudes <= saved.median)
    else:
        limit = saved.median / max_factor
        is_rescaled = median < limit and upper_decile < saved.upper_decile / max_factor
        unshifted_count = np.count_nonzero(magnitudes >= saved.median)
    log_ratio = compute_binomial_log_ratio(int(unshifted_count), len(magnitudes), compute_mild_ratio(min_ratio) / 2)
    verdict = decide_verdict(is_rescaled, log_ratio)
    return DriftCheck(check="size", subject=name, then=saved.median, now=median, limit=limit, verdict=verdict)
