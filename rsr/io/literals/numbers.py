"""Parses number literals, with either decimal mark, digit grouping, currencies and units."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.arrays import FloatArray
from rsr.io.arrow import convert_to_arrow, convert_to_numpy
from rsr.io.raw_table import RawColumn

MAX_LITERAL_LENGTH = 400  # in characters. The largest float has 309 digits.
MAX_EXACT_INTEGER = 2**53  # From here on, different integers may round to one float.
MAX_FRACTIONAL_VALUES = 10  # A column of fractions with more distinct values is continuous.

# Each run of digits can match in one way only, so that a failure takes linear time.
_PLAIN_TEMPLATE = r"[-+]?(?:[0-9]+(?:{0}[0-9]*)?|{0}[0-9]+)(?:[eE][-+]?[0-9]+)?"
_PLAIN_BY_DECIMAL_COMMA = {False: _PLAIN_TEMPLATE.format(r"\."), True: _PLAIN_TEMPLATE.format(",")}
PLAIN_NUMBER_PATTERN = re.compile(_PLAIN_BY_DECIMAL_COMMA[False])
# Digits that are a label, not a quantity: zero-padded, or too many for a float.
DIGIT_CODE_PATTERN = re.compile(r"[-+]?(?:0[0-9]+|[0-9]{16,})")
# One mark before three digits, as in 1.234 or $1,234, may be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[^\d.,]*[1-9]\d{0,2}(?P<mark>[.,])(?P<last_digits>\d{3})[^\d.,]*")
_GROUPED_BY_DECIMAL_COMMA = {
    False: re.compile(r"[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3}(?:\.\d*)?"),
    True: re.compile(r"[1-9]\d{0,2}(?:[.' ]\d{3})+(?:,\d*)?"),
}
CURRENCY_PATTERN = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|Rs")
_DECORATED_PATTERN = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+]?)(?P<currency>(?:{CURRENCY_PATTERN.pattern})?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)(?P<trailing_sign>-?)(?(bracket)\))"
    r"(?P<unit> ?(?:[%$€£¥₹₩₽₺₪]|°[CF]?|[^\W\d_]{1,5}(?:/[^\W\d_]{1,3})?))?"
)
_CENSORED_PATTERN = re.compile(r"(?:(?P<below><=?|≤)|>=?|≥)(?P<bound>.+)")
_ASCII_PUNCTUATION = str.maketrans("−–’", "--'")
_INFINITY_PATTERN = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)


class ParsedNumber(NamedTuple):
    value: float
    unit: str = ""
    is_decorated: bool = False  # has a unit, an accounting minus, (3) or 3-, or is censored, so it may be a label
    is_code: bool = False  # matches DIGIT_CODE_PATTERN


def parse_number(text: str, decimal_comma: bool = False) -> ParsedNumber | None:
    """Return the number in `text`, or None. `decimal_comma` selects the decimal mark.

    >>> parse_number("1,234.5").value, parse_number("(1.234,5) kg", True)[:2], parse_number("n/a")
    (1234.5, (-1234.5, ' kg'), None)
    """
    text = text.strip()
    return _parse_stripped_number(text, decimal_comma) if len(text) <= MAX_LITERAL_LENGTH else None


@lru_cache(1 << 16)
def _parse_stripped_number(text: str, decimal_comma: bool) -> ParsedNumber | None:
    if PLAIN_NUMBER_PATTERN.fullmatch(text) and not (decimal_comma and "." in text):
        return ParsedNumber(float(text), is_code=bool(DIGIT_CODE_PATTERN.fullmatch(text)))
    if _INFINITY_PATTERN.fullmatch(text):
        return ParsedNumber(float(text))
    match = _DECORATED_PATTERN.fullmatch(unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION))
    if not match:
        return None
    digits = match["digits"]
    if _GROUPED_BY_DECIMAL_COMMA[decimal_comma].fullmatch(digits):
        digits = re.sub("[.' ]" if decimal_comma else "[,' ]", "", digits)
    elif not re.fullmatch(_PLAIN_BY_DECIMAL_COMMA[decimal_comma], digits):
        return None
    has_accounting_minus = bool(match["bracket"] or match["trailing_sign"])
    sign = -1 if has_accounting_minus or "-" in match["sign"] + match["inner_sign"] else 1
    unit = match["currency"] + (match["unit"] or "")
    return ParsedNumber(sign * float(digits.replace(",", ".")), unit, has_accounting_minus or bool(unit))


def parse_censored_number(text: str, decimal_comma: bool = False) -> ParsedNumber | None:
    """Return the float next to the bound in a censored `text`, so that `<1` ranks below 1. Return None for other text.

    >>> parse_censored_number("<1.0").value, parse_censored_number("> 6,0 mg", True)[:2], parse_censored_number("1")
    (0.9999999999999999, (6.000000000000001, ' mg'), None)
    """
    match = _CENSORED_PATTERN.fullmatch(text)
    if not match or not (bound := parse_number(match["bound"], decimal_comma)):
        return None
    return ParsedNumber(math.nextafter(bound.value, -math.inf if match["below"] else math.inf), bound.unit, True)


def detect_decimal_comma(text: str) -> bool | None:
    """Return True if `text` parses only with a decimal comma, False if only with a decimal point, otherwise None.

    >>> [detect_decimal_comma(text) for text in ("1,5", "1.234.567", "0.125", "1.234", "12", "a.b")]
    [True, True, False, None, None, None]
    """
    if ("." not in text and "," not in text) or AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
        return None
    parses_with_comma = parse_number(text, True) is not None
    parses_with_point = parse_number(text, False) is not None
    return None if parses_with_comma == parses_with_point else parses_with_comma


def uses_decimal_comma(cells: list[str], prefer_comma: bool) -> bool:
    """Whether most distinct `cells` have a decimal comma. With `prefer_comma`, the ambiguous 1,234 has one."""
    distinct_cells = set(cells)
    votes = Counter(map(detect_decimal_comma, distinct_cells))
    if prefer_comma:
        votes[True] += sum("," in cell and bool(AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)) for cell in distinct_cells)
    return votes[True] > votes[False]


class ScanResult(NamedTuple):
    """A column's entries, parsed as numbers, dates or times."""

    numbers: FloatArray  # NaN for an unparsed entry
    unparsed: dict[int, str]  # the stripped text of each unparsed entry, by index
    unit: str = ""
    has_codes: bool = False  # some entry matches DIGIT_CODE_PATTERN
    decorated_indices: Sequence[int] = ()  # see `ParsedNumber.is_decorated`
    other_mark_indices: Sequence[int] = ()  # entries that parse only with the other decimal mark
    other_unit_indices: frozenset[int] = frozenset()  # unparsed entries that are quantities in another unit


def scan_entries(
    column: RawColumn, parse: Callable[[str], float | None], missing_tokens: Collection[str]
) -> ScanResult:
    """Apply `parse` to each entry of `column` that is not in `missing_tokens`."""
    texts = [(text or "").strip() for text in column.get_texts()]
    numbers = [None if text in missing_tokens else parse(text) for text in texts]
    unparsed_texts = {index: texts[index] for index, number in enumerate(numbers) if number is None}
    return ScanResult(np.array([math.nan if number is None else number for number in numbers]), unparsed_texts)


def scan_numbers(
    column: RawColumn, decimal_comma: bool, unit: str | None, missing_tokens: Collection[str], vectorized: bool
) -> ScanResult:
    """Parse each entry that is not in `missing_tokens` as a quantity in `unit`, by default the most frequent unit.

    If `vectorized`, Arrow converts the plain numbers.
    """
    if column.mixed_type_numbers is not None:
        numbers, has_codes = column.mixed_type_numbers.copy(), False
        pending_cells = {index: text for index, text in enumerate(column.get_texts()) if math.isnan(numbers[index])}
    elif vectorized:
        numbers, pending_cells, has_codes = _convert_plain_numbers(column.strings, decimal_comma)
    else:
        numbers, has_codes = np.empty(len(column.entries)), False
        pending_cells = dict(enumerate(column.get_texts()))
    parsed: dict[int, ParsedNumber] = {}
    unparsed_texts = {}
    other_mark_indices = []

    def parse_cell(text: str, decimal_comma: bool) -> ParsedNumber | None:
        number = parse_number(text, decimal_comma)
        return number if number or column.declared_type else parse_censored_number(text, decimal_comma)

    for index, cell in pending_cells.items():
        text = (cell or "").strip()
        if text in missing_tokens:
            unparsed_texts[index] = text
        elif number := parse_cell(text, decimal_comma):
            parsed[index] = number
        elif number := parse_cell(text, not decimal_comma):
            parsed[index] = number
            other_mark_indices.append(index)
        else:
            unparsed_texts[index] = text
    if pending_cells:
        numbers[list(parsed)] = [number.value for number in parsed.values()]
        numbers[list(unparsed_texts)] = math.nan
    has_codes = has_codes or any(number.is_code for number in parsed.values())
    entry_units = {index: number.unit for index, number in parsed.items() if number.is_decorated}
    scan = ScanResult(numbers, unparsed_texts, "", has_codes, list(entry_units), other_mark_indices)
    return restrict_to_unit(scan, column, entry_units, unit)


def restrict_to_unit(scan: ScanResult, column: RawColumn, entry_units: dict[int, str], unit: str | None) -> ScanResult:
    """Mark the entries that are not in `unit` as unparsed. An entry absent from `entry_units` has no unit."""
    if not entry_units and not unit:
        return scan
    all_units = {index: entry_units.get(index, "") for index in np.flatnonzero(~np.isnan(scan.numbers)).tolist()}
    if unit is None:
        unit_counts = Counter(map(str.strip, all_units.values()))
        unit = max(sorted(unit_counts), key=unit_counts.__getitem__)
        accepted_units = {unit}
    elif unit == "%" and column.declared_type != "numeric":  # 0.12 may be 12%.
        accepted_units = {unit}
    else:  # A batch may omit the unit, as ARFF must.
        accepted_units = {unit, ""}
    rejected_indices = [index for index, entry_unit in all_units.items() if entry_unit.strip() not in accepted_units]
    # `12 kg` is a quantity; `12A` is a seat.
    quantity_indices = frozenset(index for index in rejected_indices if not all_units[index].isalpha())
    return mark_unparsed(scan, column, rejected_indices)._replace(unit=unit, other_unit_indices=quantity_indices)


def mark_unparsed(scan: ScanResult, column: RawColumn, entry_indices: Sequence[int]) -> ScanResult:
    """Return `scan` with the entries of `column` at `entry_indices` marked as unparsed."""
    if not entry_indices:
        return scan
    numbers = scan.numbers.copy()
    numbers[list(entry_indices)] = math.nan
    texts = column.get_texts()
    unparsed_texts = scan.unparsed | {index: (texts[index] or "").strip() for index in entry_indices}
    return scan._replace(numbers=numbers, unparsed=unparsed_texts)


def _convert_plain_numbers(entries: pa.Array, decimal_comma: bool) -> tuple[FloatArray, dict[int, str | None], bool]:
    """Return the plain numbers in `entries` (NaN elsewhere), the other texts by index, and whether any is a code."""
    if not decimal_comma and not entries.null_count:
        try:
            numbers = convert_to_numpy(entries.cast(pa.float64()), np.float64)
        except pa.ArrowInvalid:
            pass
        else:
            if not np.isnan(numbers).any():
                return numbers, {}, _has_digit_codes(entries, numbers)
    trimmed = pc.utf8_trim_whitespace(entries)
    is_plain = pc.match_substring_regex(trimmed, f"^(?:{_PLAIN_BY_DECIMAL_COMMA[decimal_comma]})$")
    plain_indices = convert_to_numpy(pc.indices_nonzero(is_plain), np.int64)
    plain_entries = trimmed.take(convert_to_arrow(plain_indices))
    if decimal_comma:
        plain_entries = pc.replace_substring(plain_entries, ",", ".")
    plain_numbers = convert_to_numpy(plain_entries.cast(pa.float64()), np.float64)
    numbers = np.full(len(entries), math.nan)
    numbers[plain_indices] = plain_numbers
    other_indices = np.flatnonzero(np.isnan(numbers))
    other_texts = dict(
        zip(other_indices.tolist(), trimmed.take(convert_to_arrow(other_indices)).to_pylist(), strict=True)
    )
    return numbers, other_texts, _has_digit_codes(plain_entries, plain_numbers)


def _has_digit_codes(entries: pa.Array, numbers: FloatArray) -> bool:
    """Whether any of `entries` matches DIGIT_CODE_PATTERN. Codes are ignored if `numbers` are continuous fractions."""
    prefix = numbers[:64]
    is_continuous = (prefix > np.floor(prefix)).any() and len(set(prefix.tolist())) > MAX_FRACTIONAL_VALUES
    if not len(numbers) or is_continuous:
        return False
    _, offsets_buffer, data = entries.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int32, len(entries) + 1, 4 * entries.offset)
    lengths = offsets[1:] - offsets[:-1]
    characters = np.frombuffer(data, np.uint8)
    is_signed = characters.take(offsets[:-1]) < ord("0")
    is_zero_padded = (characters.take(offsets[:-1] + is_signed) == ord("0")) & (lengths > 1 + is_signed)
    candidates = np.flatnonzero((lengths > 15) | is_zero_padded)
    return len(candidates) > 0 and any(
        map(DIGIT_CODE_PATTERN.fullmatch, entries.take(convert_to_arrow(candidates)).to_pylist())
    )
