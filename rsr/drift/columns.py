"""Builds the profile of a sampled column, whose numbers must be finite, and maps its values to levels."""

import math
import re
from collections import Counter

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.hashing import compute_fingerprint
from rsr.drift.baseline import MAX_PROFILE_CLASSES, MAX_PROFILE_CUTS, MAX_PROFILE_LABELS, ColumnProfile, NumberProfile
from rsr.drift.significance import SIGNIFICANT_LOG_RATIO
from rsr.preprocessing.values.column import NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.labels import compute_label_key

MIN_LABEL_ROWS = 3  # A rarer value could identify its rows, and predicts little about the next batch.
_CONTINUOUS_DECISION_CUTS = 3
_RARE_FLAG_FRACTION = 0.1  # A column in which fewer rows differ from the mode is tested for bursts.
_BURST_SEGMENTS = 4
_MIN_COUNTER_ROWS = 10
_TAIL_FRACTION = 0.005  # The profiled range excludes this fraction of the numbers at each end.
_CALENDAR_NAME = re.compile(r"year|quarter|season|month|week|(week)?day|day.?of.?(week|month|year)|date|period", re.I)


def count_rows_per_value(column: ParsedColumn) -> IntArray:
    """Return the row count of each label, 0 for the missing value; or of each distinct number and token."""
    if isinstance(column, NominalColumn):
        counts = np.bincount(column.codes, minlength=len(column.labels))
        if None in column.labels:
            counts[column.labels.index(None)] = 0
        return counts
    _, number_counts = column.count_values()
    row_entries = column.expand_to_rows(np.arange(len(column.numbers)))
    token_entries = row_entries[np.isin(row_entries, list(column.tokens))]
    token_counts = Counter(column.tokens[entry] for entry in token_entries.tolist())
    return np.append(number_counts, np.array(list(token_counts.values()), np.intp))


def extract_numbers(column: NumericColumn) -> FloatArray:
    """Return the number of each row that has one."""
    numbers = column.row_values
    return numbers[~np.isnan(numbers)]


def compute_label_fingerprint(column: NominalColumn, code: int) -> str:
    """Return the fingerprint of the label `code`, which is the same for all of its spellings."""
    key = compute_label_key(column.labels[code], column.encoding)
    return "0" if column.labels[code] is None else compute_fingerprint(str(key))


def assign_levels(column: ParsedColumn, profile: ColumnProfile) -> IntArray:
    """Return the level of each row of `column` under `profile`."""
    if isinstance(column, NumericColumn):
        levels: IntArray = np.logical_not(np.isnan(column.numbers)).astype(np.uint8)
        for cut in profile.cuts:
            levels += column.numbers > cut
        return column.expand_to_rows(levels)
    level_by_fingerprint = {fingerprint: level for level, fingerprint in enumerate(profile.labels or (), 1)}
    pooled_level = len(level_by_fingerprint) + 1
    used_codes = np.flatnonzero(count_rows_per_value(column)).tolist()
    fingerprints = [compute_label_fingerprint(column, code) for code in used_codes]
    levels = np.zeros(len(column.labels), np.uint8)
    levels[used_codes] = [level_by_fingerprint.get(fingerprint, pooled_level) for fingerprint in fingerprints]
    return levels.take(column.codes)


def build_column_profile(
    column: ParsedColumn, row_count: int, is_decision: bool = False, is_key: bool = False
) -> ColumnProfile:
    """Return the profile of `column`. With `is_key`, it contains nothing derived from individual values.

    `row_count` includes the rows that were dropped because of a missing cell.
    """
    counts = count_rows_per_value(column)
    filled_count = int(counts.sum())
    mode_count = int(counts.max(initial=0))
    varied_count = filled_count - mode_count
    is_rare_flag = not is_decision and 0 < varied_count < _RARE_FLAG_FRACTION * filled_count
    if is_rare_flag and _is_bursty(column, varied_count):
        varied_count = 0
    is_temporal = not is_decision and _is_temporal(column)
    is_timestamp = column.encoding.kind == "date" or (is_temporal and mode_count < MIN_LABEL_ROWS)
    labels = None
    cuts: list[float] = []
    numbers = None
    in_range = 0.0
    if isinstance(column, NominalColumn):
        max_labels = MAX_PROFILE_CLASSES if is_decision else MAX_PROFILE_LABELS
        label_counts = {} if is_key else _count_frequent_labels(column, counts, max_labels)
        labels = list(label_counts)
        in_range = sum(label_counts.values()) / max(filled_count, 1)
    elif not is_key and not is_timestamp:
        sorted_numbers = np.sort(extract_numbers(column))
        is_continuous_decision = is_decision and len(counts) > MAX_PROFILE_CLASSES
        cuts = _fit_level_cuts(
            sorted_numbers, _CONTINUOUS_DECISION_CUTS if is_continuous_decision else MAX_PROFILE_CUTS
        )
        numbers = _build_number_profile(sorted_numbers[sorted_numbers != 0])
        in_range = 1 - 2 * _TAIL_FRACTION if numbers else 0.0
    return ColumnProfile(
        name=column.encoding.name,
        filled=round_significant_digits(filled_count / row_count) if filled_count >= MIN_LABEL_ROWS else 0.0,
        varied=round_significant_digits(varied_count / filled_count) if varied_count >= MIN_LABEL_ROWS else 0.0,
        in_range=round_significant_digits(in_range),
        is_temporal=is_temporal,
        labels=labels,
        cuts=cuts,
        numbers=numbers,
    )


def round_significant_digits(number: float, digits: int = 4) -> float:
    """Return `number` rounded to `digits` significant digits.

    >>> round_significant_digits(1234.56), round_significant_digits(0.0123456, 2)
    (1235.0, 0.012)
    """
    return float(f"{number:.{digits}g}")


def _is_temporal(column: ParsedColumn) -> bool:
    """Return whether `column` is named after a calendar unit, or holds dates or strictly increasing integers."""
    if _CALENDAR_NAME.fullmatch(column.encoding.name):
        return True
    if isinstance(column, NominalColumn):
        return False
    numbers = column.row_values
    is_increasing = len(numbers) >= _MIN_COUNTER_ROWS and (numbers[1:] > numbers[:-1]).all()
    is_counter = is_increasing and (numbers % 1 == 0).all()
    return column.encoding.kind == "date" or bool(is_counter)


def _is_bursty(column: ParsedColumn, varied_count: int) -> bool:
    """Return whether `column` is constant in one segment, although `varied_count` rows make that unlikely by chance.

    Such a column, for example a holiday flag, may also be constant in a batch.
    """
    if varied_count / _BURST_SEGMENTS < SIGNIFICANT_LOG_RATIO:
        return False
    cells = column.codes if isinstance(column, NominalColumn) else column.row_values
    return any(segment.min() == segment.max() for segment in np.array_split(cells, _BURST_SEGMENTS))


def _count_frequent_labels(column: NominalColumn, counts: IntArray, max_labels: int) -> dict[str, int]:
    """Return the `counts` of up to `max_labels` labels by fingerprint, descending. Fingerprints break ties."""
    min_count = max(MIN_LABEL_ROWS, int(counts.sum()) // (10 * MAX_PROFILE_LABELS))
    frequent_codes = np.flatnonzero(counts >= min_count).tolist()
    ranking = sorted((-int(counts[code]), compute_label_fingerprint(column, code)) for code in frequent_codes)
    return {fingerprint: -negated_count for negated_count, fingerprint in ranking[:max_labels]}


def _fit_level_cuts(sorted_numbers: FloatArray, max_cuts: int) -> list[float]:
    """Return a cut between each two distinct `sorted_numbers`, or at the quantiles if that exceeds `max_cuts`."""
    cut_indices = np.flatnonzero(sorted_numbers[1:] != sorted_numbers[:-1])
    if len(cut_indices) > max_cuts:
        quantile_ranks = np.arange(1, max_cuts + 1) * len(sorted_numbers) // (max_cuts + 1)
        cut_indices = cut_indices.take(cut_indices.searchsorted(quantile_ranks), mode="clip")
    lows = sorted_numbers[cut_indices].tolist()
    highs = sorted_numbers[cut_indices + 1].tolist()
    return sorted(set(map(_round_midpoint, lows, highs, strict=True)))


def _round_midpoint(low: float, high: float) -> float:
    """Return a round number between `low` and `high`.

    >>> _round_midpoint(1234.5, 1290.0)
    1260.0
    """
    digits = -math.floor(math.log10(high - low) - math.log10(2))
    return round((low + high) / 2, digits)


def _build_number_profile(sorted_numbers: FloatArray) -> NumberProfile | None:
    """Return the profile of the non-zero `sorted_numbers`, or None if there are too few."""
    if len(sorted_numbers) < 2 * MIN_LABEL_ROWS:
        return None
    tail_count = int(len(sorted_numbers) * _TAIL_FRACTION)
    low, high = sorted_numbers[[tail_count, -1 - tail_count]].tolist()
    magnitudes = np.sort(abs(sorted_numbers))
    return NumberProfile(
        low=_round_bound_down(low, high - low),
        high=-_round_bound_down(-high, high - low),
        median=round_significant_digits(magnitudes[len(magnitudes) // 2], 2),
        upper_decile=round_significant_digits(magnitudes[len(magnitudes) * 9 // 10], 2),
    )


def _round_bound_down(bound: float, span: float) -> float:
    """Return a round number below `bound`, by at most 10% of it and 5% of `span`, so that no cell value is stored."""
    margin = min(abs(bound) / 10, span / 20 or math.inf)
    return _round_midpoint(bound - margin, bound) if bound - margin < bound else bound
