"""Parses times of day and durations into seconds."""

import re
from collections.abc import Collection
from decimal import Decimal

from rsr.io.literals.numbers import ScanResult, scan_entries
from rsr.io.raw_table import RawColumn

HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"  # the formats of a time with two fields, such as 12:30

_TIME_PATTERN = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<minus>-)?"
    r"(?P<first>\d{1,12}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d{1,12}))?"
    r"(?:\s?(?P<meridiem>[ap])\.?m\.?)?",
    re.IGNORECASE | re.ASCII,
)


def parse_time(text: str, short_format: str = HOURS_FIRST) -> float | None:
    """Return the time `text` in seconds, or None. `short_format` applies to a time with two fields.

    >>> parse_time("1:02:03"), parse_time("1:02 PM"), parse_time("1:02", MINUTES_FIRST), parse_time("1 days 00:00:01")
    (3723.0, 46920.0, 62.0, 86401.0)
    """
    match = _TIME_PATTERN.fullmatch(text.replace("\u202f", " "))
    if not match:
        return None
    first_field = int(match["first"])
    if match["meridiem"]:
        first_field = first_field % 12 + 12 * (match["meridiem"].lower() == "p")
    seconds = Decimal(60 * first_field + int(match["second"]))
    has_hours = match["third"] or match["meridiem"] or not (match["fraction"] or short_format == MINUTES_FIRST)
    if has_hours:
        seconds = 60 * seconds + int(match["third"] or 0)
    seconds += Decimal(f"0.{match['fraction'] or 0}")
    return float(86_400 * int(match["days"] or 0) + (-seconds if match["minus"] else seconds))


def scan_times(column: RawColumn, short_format: str | None, missing_tokens: Collection[str]) -> ScanResult:
    """Parse the entries of `column` as times. The result's unit is `short_format`, which is detected if None."""
    unit = _detect_short_format(column) if short_format is None else short_format
    return scan_entries(column, lambda text: parse_time(text, unit), missing_tokens)._replace(unit=unit)


def _detect_short_format(column: RawColumn) -> str:
    """Return HOURS_FIRST, unless `column` holds stopwatch times: 59:30 beside 1:00:12, or 1:02 beside 1:02.5."""
    leading_fields: list[int] = []  # of the times with two fields
    hours: list[int] = []  # of the times with three fields
    for text in column.get_texts():
        if match := _TIME_PATTERN.fullmatch((text or "").strip()):
            if match["fraction"] and not match["third"]:
                return MINUTES_FIRST
            (hours if match["third"] else leading_fields).append(int(match["first"]))
    is_stopwatch = leading_fields and hours and min(hours) > 0 and max(leading_fields) > max(23, *hours)
    return MINUTES_FIRST if is_stopwatch else HOURS_FIRST
