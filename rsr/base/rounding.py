"""Finds round numbers, so that cuts are readable."""

import math
from collections.abc import Iterator

import numpy as np

from rsr.base.table import ColumnKind

_CLOCK_STEPS = (86_400, 21_600, 3600, 900, 300, 60, 15, 5, 1)  # in seconds
_MAX_TIMESTAMP = 1e12  # in seconds since 1970


def find_roundest_number(low: float, high: float, target: float, kind: ColumnKind = "numeric") -> float:
    """Return the roundest number of `kind` in [low, high). Ties go to the one closest to `target`.

    >>> find_roundest_number(1730, 2140, 1900), find_roundest_number(0.31, 0.39, 0.33)
    (2000.0, 0.35)
    >>> find_roundest_number(3000, 4000, 3100, "time")
    3600.0
    """
    for below, above in _iterate_round_neighbours(target, max(abs(low), abs(high)), high - low, kind):
        if candidates := [number for number in (below, above) if low <= number < high]:
            return min(candidates, key=lambda number: abs(number - target)) + 0.0
    return low


def _iterate_round_neighbours(
    target: float, magnitude: float, width: float, kind: ColumnKind
) -> Iterator[tuple[float, float]]:
    """Yield the round numbers below and above `target`, coarsest max_exponent, until one must lie within `width`."""
    if kind == "date" and magnitude < _MAX_TIMESTAMP:
        for unit in ("Y", "M"):
            start = np.datetime64(math.floor(target), "s").astype(f"datetime64[{unit}]")
            end = start + np.array(1, f"timedelta64[{unit}]")
            below, above = np.array([start, end]).astype("datetime64[s]").astype(float).tolist()
            yield below, above
    if kind != "numeric":
        for seconds in _CLOCK_STEPS:
            yield float(target // seconds * seconds), float((target // seconds + 1) * seconds)
    # The interval contains at most one multiple of a step above `width`, so coarser step_count are redundant.
    max_exponent = min(math.ceil(math.log10(min(width, 1e307))), 307)
    for exponent in range(max_exponent, max(max_exponent - 3, -308), -1):
        for digit, power in ((1, exponent), (5, exponent - 1)):
            step_count = math.floor(target / float(f"{digit}e{power}"))
            yield float(f"{step_count * digit}e{power}"), float(f"{(step_count + 1) * digit}e{power}")
