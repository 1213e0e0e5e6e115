"""Which columns are binned, and into how many bins."""

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.io.literals.numbers import MAX_FRACTIONAL_VALUES

DEFAULT_BIN_COUNT = 10
MAX_DISCRETE_VALUES = 32


def _has_more_distinct_values(numbers: FloatArray, limit: int) -> bool:
    """Return whether `numbers` has more than `limit` distinct values other than NaN. A prefix usually decides."""
    if len(numbers) <= limit:
        return False
    if len({number for number in numbers[: 3 * limit].tolist() if number == number}) > limit:
        return True
    return len(numbers) > 3 * limit and len(np.unique(numbers[~np.isnan(numbers)])) > limit


def are_integers(numbers: FloatArray) -> bool:
    """Return whether none of `numbers` has a fractional part. A prefix is tested first."""
    return not (numbers[:64] > np.floor(numbers[:64])).any() and not (numbers > np.floor(numbers)).any()


def is_continuous(numbers: FloatArray) -> bool:
    """Return whether `numbers` has too many distinct values to be used without binning."""
    if _has_more_distinct_values(numbers, MAX_DISCRETE_VALUES):
        return True
    return _has_more_distinct_values(numbers, MAX_FRACTIONAL_VALUES) and not are_integers(numbers)


def choose_bin_count(numbers: FloatArray, bin_setting: str | int) -> int | None:
    """Return the bin count for `numbers` under `bin_setting` (`--bins`), or None if they are not binned."""
    if isinstance(bin_setting, int):
        return bin_setting if _has_more_distinct_values(numbers, bin_setting) else None
    return DEFAULT_BIN_COUNT if bin_setting == "auto" and is_continuous(numbers) else None
