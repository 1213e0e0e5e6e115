"""Parsing of ARFF dates, whose patterns use the syntax of Java's SimpleDateFormat."""

import re
from datetime import UTC, datetime, timedelta

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value

_ELEMENT_PATTERN = re.compile(r"'((?:[^']|'')*)'|(([a-zA-Z])\3*)|([^'])")
_NUMERIC_FIELD_LETTERS = "yMLdDHkKhmsSu"
_TEXT_REGEX_BY_LETTER = {
    **dict.fromkeys("MLE", r"[^\W\d]+"),
    "a": "[AP]M",
    **dict.fromkeys("zZX", r"(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT|Z"),
}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, len(name))}


class DatePattern:
    """A SimpleDateFormat pattern, compiled to a regular expression.

    >>> DatePattern("d/M/y kk:mm").parse_timestamp("1/2/2020 24:05")
    datetime.datetime(2020, 2, 1, 0, 5)
    """

    def __init__(self, pattern: str) -> None:
        self.text = pattern
        self._fields: list[str] = []
        elements = _ELEMENT_PATTERN.findall(pattern)
        regex_parts = []
        for index, (quoted_literal, field, letter, literal) in enumerate(elements):
            if not field:
                regex_parts.append(re.escape(literal or quoted_literal.replace("''", "'") or "'"))
                continue
            next_field = elements[index + 1][1] if index + 1 < len(elements) else ""
            if _is_numeric_field(field):
                # Adjacent numeric fields can be separated only by their lengths.
                regex_parts.append(rf"(\d{{{len(field)}}})" if _is_numeric_field(next_field) else r" ?(\d{1,9})")
            elif letter in _TEXT_REGEX_BY_LETTER:
                regex_parts.append(f"({_TEXT_REGEX_BY_LETTER[letter]})")
            else:
                cause = f"{field!r} in the date pattern {quote_value(pattern)} is not supported"
                raise InputError(cause, "Use the letters y M d D H k K h m s S a E z Z X, or declare a string.")
            self._fields.append(field)
        self._regex = re.compile("".join(regex_parts), re.IGNORECASE)

    def parse_timestamp(self, text: str) -> datetime | None:
        """Return `text` as naive UTC, or None if it is invalid. ISO dates are unambiguous, so always accepted."""
        try:
            match = self._regex.fullmatch(text) if self._fields else None
            timestamp = self._build_timestamp(match.groups()) if match else datetime.fromisoformat(text)
            return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
        except ValueError, KeyError, OverflowError:
            return None

    def _build_timestamp(self, field_texts: tuple[str, ...]) -> datetime:
        """Return the UTC time given by `field_texts`, which has one text per pattern field."""
        numbers = {}
        texts = {}
        for field, text in zip(self._fields, field_texts, strict=True):
            letter = "M" if field[0] == "L" else field[0]
            if not _is_numeric_field(field):
                texts[letter] = text.lower()
            elif field in ("y", "yy") and len(text) == 2:
                numbers[letter] = int(text) + (1900 if int(text) > 68 else 2000)
            else:
                numbers[letter] = int(text)
        timestamp = datetime(
            numbers.get("y", 1970),
            _MONTH_NUMBERS[texts["M"]] if "M" in texts else numbers.get("M", 1),
            numbers.get("d", 1),
            _compute_hour(numbers, is_afternoon=texts.get("a") == "pm"),
            numbers.get("m", 0),
            numbers.get("s", 0),
            1000 * numbers.get("S", 0),  # S is a millisecond count, not a fraction: ".5" is 5 ms.
        )
        if "D" in numbers:
            timestamp = timestamp.replace(month=1, day=1) + timedelta(days=numbers["D"] - 1)
        zone = texts.get("z") or texts.get("Z") or texts.get("X") or ""
        if match := re.search(r"([-+])(\d\d):?(\d\d)?", zone):
            utc_offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            timestamp += utc_offset if match[1] == "-" else -utc_offset
        return timestamp


def _is_numeric_field(field: str) -> bool:
    is_month_name = field[:1] in ("M", "L") and len(field) >= 3
    return bool(field) and field[0] in _NUMERIC_FIELD_LETTERS and not is_month_name


def _compute_hour(numbers: dict[str, int], is_afternoon: bool) -> int:
    """Return the hour of the day from the field H (0-23), k (1-24), K (0-11) or h (1-12) in `numbers`."""
    if "H" in numbers:
        return numbers["H"]
    if "k" in numbers:
        return 0 if numbers["k"] == 24 else numbers["k"]
    hour = numbers.get("h", numbers.get("K", 0))
    if hour > 12:
        raise ValueError(hour)
    return hour % 12 + (12 if is_afternoon else 0)
