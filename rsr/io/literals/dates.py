"""Parses date literals into seconds since 1970. A time with a zone is converted to UTC."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from rsr.base.table import EPOCH
from rsr.io.literals.numbers import MAX_LITERAL_LENGTH, ScanResult, scan_entries
from rsr.io.raw_table import RawColumn

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, len(name))}
_TIME_SUFFIX = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<meridiem>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<zone_sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATE_FORMATS = [
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4}|(?<=\d\d\.\d\d\.)\d\d)",
    r"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark)" + _YEAR,
    rf"(?:[a-z]{{3,9}},? )?{_DAY}\.?[- ]{_MONTH_NAME},?[- ]{_YEAR}",
    rf"(?:[a-z]{{3,9}},? )?{_MONTH_NAME} {_DAY},? {_YEAR}",
    r"(?P<year>(?:1[6-9]|20)\d\d)-(?P<month>\d\d)",
    _MONTH_NAME + r"[- ](?P<year>\d{4})",
]
_ISO_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_MONTH_PATTERN = re.compile(r"\d\d?[-/]\d\d?[-/]")  # in either order
_PREFILTER_PATTERN = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d{4}|[a-z][- ]\d\d", re.IGNORECASE)  # rejects most labels


def parse_date(text: str, day_first: bool = False) -> float | None:
    """Return the date `text` in seconds since 1970, or None. With `day_first`, 01/02/2024 is in February.

    >>> parse_date("1970-01-02"), parse_date("2 Jan 1970 00:01"), parse_date("2/1/1970", day_first=True)
    (86400.0, 86460.0, 86400.0)
    """
    if len(text) > MAX_LITERAL_LENGTH:
        return None
    try:
        if _ISO_PATTERN.match(text):
            try:
                return _convert_to_seconds(datetime.fromisoformat(text))
            except ValueError:
                pass
        if _PREFILTER_PATTERN.search(text):
            for date_format in _DATE_FORMATS:
                if match := re.fullmatch(date_format + _TIME_SUFFIX, " ".join(text.split()), re.IGNORECASE):
                    return _convert_to_seconds(_build_datetime(match.groupdict(""), day_first))
    except ValueError, KeyError, OverflowError:
        pass
    return None


def _convert_to_seconds(timestamp: datetime) -> float:
    if timestamp.tzinfo:
        timestamp = timestamp.astimezone(UTC).replace(tzinfo=None)
    return (timestamp - EPOCH).total_seconds()


def _build_datetime(fields: dict[str, str], day_first: bool) -> datetime:
    """Return the naive UTC datetime for the `fields` that a date format matched."""
    day = fields.get("day", "1")
    month = fields.get("month", "")
    if "first" in fields:
        day, month = (fields["first"], fields["next"]) if day_first else (fields["next"], fields["first"])
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 1900 if year > 68 else 2000
    hour = int(fields["hour"] or 0)
    if fields["meridiem"]:
        hour = hour % 12 + 12 * (fields["meridiem"].lower() == "pm")
    month_number = int(month) if month.isdigit() else _MONTH_NUMBERS[month.lower()]
    offset = timedelta(hours=int(fields["zone_hours"] or 0), minutes=int(fields["zone_minutes"] or 0))
    local_time = datetime(year, month_number, int(day), hour, int(fields["minute"] or 0))
    local_time += timedelta(seconds=float(fields["second"] or 0))
    return local_time + offset if fields["zone_sign"] == "-" else local_time - offset


def scan_dates(column: RawColumn, day_first: bool | None, missing_tokens: Collection[str] = ()) -> ScanResult:
    """Parse the entries of `column` as dates. If `day_first` is None, try month first and then day first."""

    def parse_entry(text: str) -> float | None:
        seconds = parse_date(text, bool(day_first))
        return parse_date(text, True) if seconds is None and day_first is None else seconds

    return scan_entries(column, parse_entry, missing_tokens)


def is_ambiguous_date(text: str) -> bool:
    """Whether `text` is one date with the day first, and another with the month first."""
    if not _DAY_AND_MONTH_PATTERN.match(text):
        return False
    month_first_date, day_first_date = parse_date(text), parse_date(text, True)
    return month_first_date is not None and day_first_date is not None and month_first_date != day_first_date


def detect_day_first(text: str) -> bool | None:
    """Return True if `text` parses only with the day first, False if only with the month first, otherwise None.

    >>> [detect_day_first(text) for text in ("25/03/2024", "03/25/2024", "01/02/2024", "2024-03-25")]
    [True, False, None, None]
    """
    if not _DAY_AND_MONTH_PATTERN.match(text):
        return None
    parses_day_first = parse_date(text, True) is not None
    parses_month_first = parse_date(text) is not None
    return None if parses_day_first == parses_month_first else parses_day_first
