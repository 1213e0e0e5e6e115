"""The values of a training column, kept to recognize other spellings of them in a batch and to count unseen values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from rsr.base.arrays import get_code_dtype
from rsr.base.formatting import format_list, quote_value
from rsr.base.hashing import compute_fingerprint
from rsr.base.table import WILDCARD, Encoding, Label, format_number
from rsr.io.literals.numbers import (
    AMBIGUOUS_NUMBER_PATTERN,
    CURRENCY_PATTERN,
    MAX_EXACT_INTEGER,
    ParsedNumber,
    parse_number,
)
from rsr.preprocessing.values.column import ColumnNote, NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.labels import compute_label_key, normalize_label

MAX_SEEN_VALUES = 500
MAX_NUMBER_FORMATS = 32
_BOOLEAN_PAIRS = (("false", "true"), ("0", "1"), ("no", "yes"), ("f", "t"), ("n", "y"))
_BOOLEAN_BY_TOKEN = {token: bool(index) for pair in _BOOLEAN_PAIRS for index, token in enumerate(pair)}
_SCALE_PATTERN = re.compile(r"%|[kK]|M|B|MM|(?i:pct|ppm|tsd|mn|mln|mio|mil|mill|bn|mrd|lakh|crore)")
_DIGIT_PATTERN = re.compile("[0-9]")
_FRACTION_PATTERN = re.compile("[.,](0+)[^.,]*$")
_RESPELLING_NOTE = "Some cells are spelled differently than in training. Read {}."


@dataclass(frozen=True)
class SeenValues:
    """The distinct values of one training column, without their text or their counts."""

    encoding: Encoding
    fingerprints: frozenset[str] | None  # None for a key, mostly unique values, or more than MAX_SEEN_VALUES
    number_formats: tuple[str, ...] = ()  # the labels that are numbers, with each digit replaced by 0: "$0,000"

    def has_label(self, label: str) -> bool:
        return _fingerprint_label(label, self.encoding) in (self.fingerprints or ())

    def find_spelling(self, label: str) -> str:
        """Return the training spelling of the number or boolean `label`, or `label` if there is not exactly one."""
        if self.has_label(label):
            return label
        if boolean := self.find_boolean(label):
            return boolean
        if not self.number_formats or (number := _parse_label(label)) is None:
            return label
        spellings = {
            compute_label_key(spelling, self.encoding): spelling
            for spelling in _format_number(number, self.number_formats)
            if self.fingerprints is None or self.has_label(spelling)
        }
        return spellings.popitem()[1] if len(spellings) == 1 else label

    def find_boolean(self, label: str) -> str | None:
        """Return the training spelling of the boolean `label`, or None if it or the column is not boolean."""
        token = normalize_label(label, False).casefold()  # `1.0` is `1`
        if not self.booleans or token not in _BOOLEAN_BY_TOKEN:
            return None
        spelling = self.booleans[_BOOLEAN_BY_TOKEN[token]]
        tokens = {token, spelling.casefold()}
        # The encoding decides whether `YES` is `yes`. A typed boolean has no letter case to preserve.
        is_case_variant = len(tokens) == 1 and token not in ("false", "true")
        # Surveys number their answers in either order, so digits for `yes` and `no` are a recoding.
        is_recoded = tokens in ({"0", "no"}, {"1", "yes"}, {"0", "n"}, {"1", "y"})
        return None if is_case_variant or is_recoded else spelling

    @cached_property
    def booleans(self) -> tuple[str, str] | None:
        """The spellings of false and true, if the column had exactly these two values."""
        if len(self.fingerprints or ()) != 2:
            return None
        for pair in _BOOLEAN_PAIRS:
            for false, true in product(*((token, token.title(), token.upper()) for token in pair)):
                if self.has_label(false) and self.has_label(true):
                    return false, true
        return None


def collect_seen_values(values: ParsedColumn, encoding: Encoding, is_key: bool) -> SeenValues | None:
    """Summarize a training column. Return None if `encoding` is binned or continuous: any number is valid there."""
    if encoding.cuts is not None or encoding.continuous:
        return None
    labels: Sequence[Label]
    if isinstance(values, NumericColumn):
        numbers, counts = values.count_values()
        labels = [
            *(format_number(number, encoding.kind) for number in numbers),
            *[WILDCARD] * bool(values.wildcard_indices),
        ]
    else:
        labels = values.labels
        is_present = [label is not None for label in labels]
        counts = np.bincount(values.codes, values.code_counts, len(labels)).astype(np.int64)[is_present]
    # The fraction of unique rows estimates how often a new row has an unseen value (Good-Turing). Above one half,
    # unseen values are normal, and the fingerprints would identify rows.
    is_mostly_unique = len(counts) > 2 and 2 * np.count_nonzero(counts == 1) > counts.sum()
    return build_seen_values(labels, encoding, keep_fingerprints=not (is_key or is_mostly_unique))


def build_seen_values(labels: Sequence[Label], encoding: Encoding, keep_fingerprints: bool = True) -> SeenValues:
    """Summarize the distinct `labels` of a column."""
    texts = [label for label in labels if label is not None]
    has_formats = encoding.kind == "nominal" and not encoding.exact_numbers
    if keep_fingerprints and len(texts) <= MAX_SEEN_VALUES:
        fingerprints = frozenset(_fingerprint_label(text, encoding) for text in texts)
        return SeenValues(encoding, fingerprints, _list_number_formats(texts) if has_formats else ())
    # Without fingerprints, only a format that all labels share proves that `1234` is `01234`.
    formats = _list_number_formats(texts[:2]) if has_formats else ()
    is_uniform = bool(formats) and all(_DIGIT_PATTERN.sub("0", text) == formats[0] for text in texts)
    return SeenValues(encoding, None, formats if is_uniform else ())


def respell_labels(values: NominalColumn, seen: SeenValues) -> NominalColumn:
    """Replace other spellings of the numbers and booleans in `seen` with the training spelling."""
    if not seen.booleans and not seen.number_formats:
        return values
    spellings = [label and seen.find_spelling(label) for label in values.labels]
    changes = [(old, new) for old, new in zip(values.labels, spellings, strict=True) if old != new]
    if not changes:
        return values
    keys = [compute_label_key(spelling, values.encoding) for spelling in spellings]
    label_by_key = dict(zip(keys, spellings, strict=True))
    code_by_key = {key: code for code, key in enumerate(label_by_key)}
    codes = np.array([code_by_key[key] for key in keys], get_code_dtype(len(code_by_key))).take(values.codes)
    note = create_respelling_note(values.encoding.name, *changes[0])
    return replace(values, codes=codes, labels=tuple(label_by_key.values()), note=note)


def create_respelling_note(column_name: str, cell: Label, spelling: Label) -> ColumnNote:
    return ColumnNote(_RESPELLING_NOTE, f"{quote_value(cell)} as {quote_value(spelling)} in {column_name}")


def format_respelling_notes(notes: Iterable[ColumnNote | None]) -> list[str]:
    """Return a note with examples if any of the columns' `notes` reports another spelling, otherwise no note."""
    examples = [note.example for note in notes if note and note.template == _RESPELLING_NOTE]
    return [_RESPELLING_NOTE.format(format_list(examples, 3))] if examples else []


def parse_other_spelling(text: str, encoding: Encoding, seen: SeenValues | None) -> float | None:
    """Return the value of `text` in a column whose training cells were plain numbers, or None if it is a token.

    A currency or parentheses only mark an amount. `3-` may be a grade and `900 g` another unit, so these count as
    numbers only if training had that number.
    """
    if seen and seen.has_label(text):
        return None
    if seen and seen.booleans == ("0", "1") and (digit := seen.find_boolean(text)):
        return float(digit)
    decimal_comma = bool(encoding.decimal_comma)
    number = parse_number(text, decimal_comma) or parse_number(text, not decimal_comma)
    if number is None or not number.is_decorated or not _is_optional_unit(number.unit):
        return None
    is_amount = CURRENCY_PATTERN.fullmatch(number.unit.strip()) or (not number.unit and text.startswith("("))
    return number.value if is_amount or (seen and seen.has_label(format_number(number.value))) else None


def count_unseen_values(values: ParsedColumn, seen: SeenValues | None) -> dict[str, int] | None:
    """Return the row count of each value that training never had, or None for labels without fingerprints.

    In a numeric column without fingerprints, only tokens are unseen. Missing cells are never counted.
    """
    if seen is None or seen.fingerprints is None:
        if isinstance(values, NominalColumn):
            return None
        if not values.tokens:
            return {}
        attribute, codes = values.encode_values(())
        tokens = set(values.tokens.values())
        unseen_codes = [code for code, label in enumerate(attribute.labels) if label in tokens]
    else:
        attribute, codes = values.encode_values()
        unseen_codes = [
            code for code, label in enumerate(attribute.labels) if label is not None and not seen.has_label(label)
        ]
    if not unseen_codes:
        return {}
    counts = np.bincount(codes, minlength=attribute.value_count)
    return {str(attribute.labels[code]): int(counts[code]) for code in unseen_codes if counts[code]}


def _fingerprint_label(label: str, encoding: Encoding) -> str:
    return compute_fingerprint(str(compute_label_key(label, encoding)))


def _parse_label(label: str) -> ParsedNumber | None:
    """Parse a label whose decimal mark is unknown. Return None unless it is exactly one number.

    >>> _parse_label("$1,000").value, _parse_label("1.000 €").value, _parse_label("1.000")
    (1000.0, 1000.0, None)
    """
    if match := AMBIGUOUS_NUMBER_PATTERN.fullmatch(
        label
    ):  # Currencies rarely have three decimals, so there the mark groups digits.
        return parse_number(label, match["mark"] == ".") if CURRENCY_PATTERN.search(label) else None
    number = parse_number(label) or parse_number(label, True)
    return number if number and abs(number.value) < MAX_EXACT_INTEGER else None


def _list_number_formats(labels: Iterable[str]) -> tuple[str, ...]:
    """Return no formats if two labels are one number, such as `7` and `007`: there the spelling is significant.

    A word is a unit only if several labels, and all that are numbers, have it. Otherwise it is part of the value, as
    in `2 weeks` beside `1 day` or in `12 Baker`, and is neither optional nor saved.
    """
    numbers = {label: number for label in labels if (number := _parse_label(label))}
    if len({number.value for number in numbers.values()}) < len(numbers):
        return ()
    has_common_unit = len(numbers) > 1 and len({number.unit for number in numbers.values()}) == 1
    formats = {
        _DIGIT_PATTERN.sub("0", label)
        for label, number in numbers.items()
        if has_common_unit or not _is_word(number.unit)
    }
    if len(formats) > MAX_NUMBER_FORMATS:
        return ()
    return tuple(sorted(formats))


def _format_number(number: ParsedNumber, number_formats: Iterable[str]) -> Iterator[str]:
    """Yield `number` in each of the formats that can represent its value and its unit.

    >>> list(_format_number(ParsedNumber(7), ["000", "$0.00", "0%", "-0"]))
    ['007', '$7.00']
    """
    for number_format in number_formats:
        literals = number_format.split("0")
        digit_count = len(literals) - 1
        fraction = _FRACTION_PATTERN.search(number_format)
        for decimal_count in (0, len(fraction[1])) if fraction else (0,):  # The last mark may also group thousands.
            digits = f"{abs(number.value):.{decimal_count}f}".replace(".", "").zfill(digit_count)
            if len(digits) != digit_count:
                continue
            spelling = literals[0] + "".join(map(str.__add__, digits, literals[1:], strict=True))
            parsed = _parse_label(spelling)
            if parsed and parsed.value == number.value and _is_compatible_unit(parsed.unit, number.unit):
                yield spelling


def _is_compatible_unit(training_unit: str, batch_unit: str) -> bool:
    """A batch may omit the unit of a label, but may not add a word to it: `2 B` is not the code `02`."""
    if training_unit and batch_unit:
        return training_unit.strip().casefold() == batch_unit.strip().casefold()
    return _is_optional_unit(training_unit or batch_unit) and not _is_word(batch_unit)


def _is_word(unit: str) -> bool:
    return any(map(str.isalpha, unit)) and not CURRENCY_PATTERN.fullmatch(unit.strip())


def _is_optional_unit(unit: str) -> bool:
    """Whether a number has the same value without `unit`. `5%` may be 0.05, `5 k` is 5000, and `12A` is a seat."""
    return bool(CURRENCY_PATTERN.fullmatch(unit)) or not (_SCALE_PATTERN.fullmatch(unit.strip()) or unit.isalpha())
