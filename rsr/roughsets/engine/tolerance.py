"""The values that each value of one attribute accepts as similar (Huang et al.). Neither symmetric nor transitive."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray, get_code_dtype
from rsr.base.table import WILDCARD, Attribute

_RELATIVE_ERROR = 2 * np.finfo(float).eps  # In floating point, 2.1 - 1.8 > 0.3.


@dataclass(frozen=True, eq=False)
class AttributeTolerance:
    """Known values have ascending codes, followed by the wildcard `*` (do not care) and by `?` (lost)."""

    codes: IntArray  # one per row
    range_starts: IntArray  # Code c accepts the codes in range(range_starts[c], range_stops[c]).
    range_stops: IntArray
    matches_wildcard: BoolArray  # per code: whether it and `*` accept each other, in addition to that range

    @classmethod
    def create_exact(cls, codes: IntArray, cardinality: int) -> AttributeTolerance:
        """Return the equality relation on `codes`, which are below `cardinality`."""
        return cls(codes, np.arange(cardinality + 2), np.arange(1, cardinality + 3), np.zeros(cardinality + 2, bool))

    @classmethod
    def create_for_attribute(
        cls, attribute: Attribute, codes: IntArray, radius: float, level: float, scale: bool, is_missing_wildcard: bool
    ) -> AttributeTolerance:
        """Return the relation in which numbers within `radius` (a fraction of their range if `scale`) are similar.

        `*` matches a value only if that value is similar to at least the fraction `level` of the known cells.
        """
        wildcard_code = attribute.get_token_code(WILDCARD)
        missing_code = attribute.get_token_code(None)
        unknown_codes = [code for code in (wildcard_code, missing_code) if code is not None]
        is_known = ~np.isin(np.arange(attribute.value_count), unknown_codes)
        known_count = int(is_known.sum())
        code_map = (np.cumsum(is_known) - 1).astype(get_code_dtype(known_count + 2))
        if wildcard_code is not None:
            code_map[wildcard_code] = known_count
        if missing_code is not None:
            code_map[missing_code] = known_count if is_missing_wildcard else known_count + 1
        codes = code_map.take(codes)

        if radius and len(attribute.numbers):
            starts, stops = _find_ranges_within_radius(attribute.numbers, radius, scale)
        else:
            starts, stops = np.arange(known_count), np.arange(1, known_count + 1)
        value_counts = np.bincount(codes, minlength=known_count)[:known_count]
        cell_count = max(int(value_counts.sum()), 1)
        cumulative_counts = np.append(0, np.cumsum(value_counts))
        similar_counts = cumulative_counts[stops] - cumulative_counts[starts]
        wildcards_match = not value_counts.any() or int(similar_counts @ value_counts) / cell_count**2 >= level
        matches_wildcard = np.append(similar_counts / cell_count >= level, [wildcards_match, True])
        return cls(codes, np.append(starts, [0, 0]), np.append(stops, [0, known_count + 2]), matches_wildcard)

    @property
    def wildcard_code(self) -> int:
        return len(self.range_starts) - 2

    @cached_property
    def has_wildcards(self) -> bool:
        return bool((self.codes == self.wildcard_code).any())

    @property
    def is_equality(self) -> bool:
        """Whether each value accepts only itself and `*`, and `*` accepts every value."""
        is_singleton = (self.range_stops - self.range_starts)[: self.wildcard_code] == 1
        matches_exactly = is_singleton.all() and self.matches_wildcard.all()
        return bool(matches_exactly and self.codes.max(initial=0) <= self.wildcard_code)

    def accepts_rows(self, query_rows: IntArray, target_rows: IntArray) -> BoolArray:
        """Return whether each of `query_rows` accepts the corresponding one of `target_rows`."""
        queries = self.codes.take(query_rows)
        targets = self.codes.take(target_rows)
        is_accepted: BoolArray = (self.range_starts.take(queries) <= targets) & (
            targets < self.range_stops.take(queries)
        )
        if self.has_wildcards:
            is_accepted |= (targets == self.wildcard_code) & self.matches_wildcard.take(queries)
            is_accepted |= (queries == self.wildcard_code) & self.matches_wildcard.take(targets)
        return is_accepted

    def may_accept_range(self, query_rows: IntArray, min_code: int, max_code: int) -> BoolArray:
        """Return whether each of `query_rows` may accept a code from `min_code` to `max_code`, inclusive."""
        queries = self.codes.take(query_rows)
        may_accept: BoolArray = (self.range_starts.take(queries) <= max_code) & (
            min_code < self.range_stops.take(queries)
        )
        if self.has_wildcards:
            includes_wildcard = min_code <= self.wildcard_code <= max_code
            may_accept |= (queries == self.wildcard_code) | self.matches_wildcard.take(queries) & includes_wildcard
        return may_accept


def _find_ranges_within_radius(numbers: FloatArray, radius: float, scale: bool) -> tuple[IntArray, IntArray]:
    """Return, for each of the ascending `numbers`, the start and stop index of those within `radius`."""
    is_finite = np.isfinite(numbers)
    halves = numbers / 2  # Their differences cannot overflow.
    finite_halves = halves[is_finite]
    if scale and len(finite_halves):
        half_radius = radius * (finite_halves[-1] - finite_halves[0])
        half_radius += _RELATIVE_ERROR * radius * np.abs(finite_halves).max()
    else:
        half_radius = radius / 2
    # The padding covers only the last digit of each number, so it matches no numbers that are really further apart.
    with np.errstate(over="ignore"):
        padded_radii = half_radius + _RELATIVE_ERROR * (np.abs(halves) + half_radius)
        radii = np.where(is_finite, np.minimum(padded_radii, np.finfo(float).max), 0)
        return np.searchsorted(halves, halves - radii, "left"), np.searchsorted(halves, halves + radii, "right")
