"""Parses a column of a batch with its saved encoding.

A cell's value depends only on the cell and the encoding. Other rows can only cause an error: if a cell or the
delimiter contradicts the saved decimal mark, a cell such as 1.500 is ambiguous.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from rsr.base.table import Encoding, format_number
from rsr.io.literals.dates import is_ambiguous_date
from rsr.io.literals.numbers import (
    AMBIGUOUS_NUMBER_PATTERN,
    DIGIT_CODE_PATTERN,
    MAX_EXACT_INTEGER,
    ScanResult,
    mark_unparsed,
)
from rsr.io.raw_table import RawColumn
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn
from rsr.preprocessing.values.conventions import FormatConventions, detect_column_decimal_comma, find_entries
from rsr.preprocessing.values.labels import normalize_label, parse_labels
from rsr.preprocessing.values.numeric_parsing import (
    create_ambiguous_date_error,
    create_ambiguous_number_error,
    create_invalid_token_error,
)
from rsr.preprocessing.values.scanner import EntryScanner
from rsr.preprocessing.values.seen_values import (
    SeenValues,
    create_respelling_note,
    parse_other_spelling,
    respell_labels,
)

_MIN_CALENDAR_YEAR = 1000


def parse_with_encoding(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn, saved: Encoding, lenient: bool
) -> ParsedColumn:
    """Parse `column` with the `saved` encoding. If `lenient`, invalid and ambiguous cells raise no error."""
    missing_tokens = tuple(dict.fromkeys((*saved.missing_words, *scanner.get_missing_tokens(column))))
    encoding = replace(saved, name=column.name, missing_words=missing_tokens)
    seen = conventions.seen_values.get(saved.name)
    values: ParsedColumn
    if encoding.kind == "nominal":
        values = parse_labels(column, encoding)
        if seen:
            values = respell_labels(values, seen)
    else:
        column = _restore_period_ordinals(column, encoding)
        if encoding.unit is None:
            column, encoding = _upgrade_format_1_encoding(scanner, conventions, column, encoding)
        values = _parse_numeric(scanner, conventions, column, _apply_options(scanner, encoding), seen, lenient)
    return values if encoding.fill is None else values.fill_missing(encoding.fill)


def _restore_period_ordinals(column: RawColumn, encoding: Encoding) -> RawColumn:
    """Return periods as ordinals (600 for 2020-01) if `encoding` is from rsr 0.2 or earlier, which read Parquet so."""
    periods = column.extension_entries
    if periods is None or periods.type.extension_name != "pandas.period" or encoding.kind != "numeric":
        return column
    # Only the text of a year is a number too. Its ordinal counts from 1970.
    has_ordinal_cuts = encoding.cuts and encoding.cuts[-1] < _MIN_CALENDAR_YEAR
    if periods.type.freq.startswith("Y") and not has_ordinal_cuts:
        return column
    return replace(column, entries=periods.storage)


def _upgrade_format_1_encoding(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn, encoding: Encoding
) -> tuple[RawColumn, Encoding]:
    """Infer from the batch what format 1 did not save in `encoding`: the decimal mark, unit and date order."""
    if encoding.kind == "date":
        needs_order = encoding.day_first is None and column.entries.type == pa.string()
        return column, replace(encoding, day_first=conventions.detect_day_first(column)) if needs_order else encoding
    if column.stored_kind == "duration":  # Format 1 read durations in their stored unit.
        return replace(column, entries=column.entries.view(pa.int64())), encoding
    column_vote = detect_column_decimal_comma(column)
    return column, replace(encoding, decimal_comma=scanner.raw.decimal_comma if column_vote is None else column_vote)


def _apply_options(scanner: EntryScanner, encoding: Encoding) -> Encoding:
    """Return `encoding`, overridden by the batch's `--dates` and `--decimal`."""
    options = scanner.options
    if encoding.kind == "date" and options.day_first is not None:
        return replace(encoding, day_first=options.day_first)
    if encoding.kind == "numeric" and options.decimal_comma is not None:
        return replace(encoding, decimal_comma=options.decimal_comma)
    return encoding


def _parse_numeric(
    scanner: EntryScanner,
    conventions: FormatConventions,
    column: RawColumn,
    encoding: Encoding,
    seen: SeenValues | None,
    lenient: bool,
) -> NumericColumn:
    is_text = column.entries.type == pa.string()
    if is_text and encoding.kind != "numeric":
        column = column.deduplicated
    scan = scanner.scan_column(
        column, encoding.kind, encoding.day_first, bool(encoding.decimal_comma), encoding.unit, encoding.missing_words
    )
    if is_text and not column.declared_type and not lenient:
        _validate_unambiguous(scanner, conventions, column, encoding, scan)
    accepts_tokens = encoding.cuts is None and not encoding.continuous
    if accepts_tokens:
        scan = mark_unparsed(scan, column, _find_numeric_labels(column, encoding, scan))
    token_indices = scanner.find_token_entries(scan, encoding.missing_words)
    note = None
    if respelled := _parse_other_spellings(scan, token_indices, encoding, seen):
        first_index, number = next(iter(respelled.items()))
        note = create_respelling_note(column.name, scan.unparsed[first_index], format_number(number))
        numbers = scan.numbers.copy()
        numbers[list(respelled)] = list(respelled.values())
        unparsed_texts = {index: scan.unparsed[index] for index in scan.unparsed.keys() - respelled}
        scan = scan._replace(numbers=numbers, unparsed=unparsed_texts)
        token_indices = [index for index in token_indices if index not in respelled]
    if token_indices and not accepts_tokens and not lenient:
        fix = "Correct the cell, or empty it." + " --dates sets another order." * (encoding.day_first is not None)
        raise create_invalid_token_error(scanner.raw, column, token_indices, encoding, fix)
    token_by_index = {index: normalize_label(scan.unparsed[index], False) for index in token_indices}
    values = scanner.build_numeric_column(encoding, scan, column)
    return replace(values, tokens=token_by_index, note=note, has_other_mark=bool(scan.other_mark_indices))


def _parse_other_spellings(
    scan: ScanResult, token_indices: list[int], encoding: Encoding, seen: SeenValues | None
) -> dict[int, float]:
    """Return the number of each of `token_indices` that has one, such as `$12` or `True` among plain numbers."""
    if encoding.kind != "numeric" or encoding.unit != "":
        return {}
    numbers = {index: parse_other_spelling(scan.unparsed[index], encoding, seen) for index in token_indices}
    return {index: number for index, number in numbers.items() if number is not None}


def _validate_unambiguous(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn, encoding: Encoding, scan: ScanResult
) -> None:
    """Raise AmbiguousValueError if a cell of `column` depends on a date order or decimal mark that is in doubt."""
    if encoding.kind == "date" and encoding.day_first is None:
        if ambiguous_indices := find_entries(column, is_ambiguous_date):
            raise create_ambiguous_date_error(scanner.raw, column, ambiguous_indices)
    elif encoding.kind == "numeric" and scanner.options.decimal_comma is None:
        is_mark_ambiguous = scan.other_mark_indices or conventions.has_delimiter_conflict(encoding.decimal_comma)
        if is_mark_ambiguous and (ambiguous_indices := find_entries(column, AMBIGUOUS_NUMBER_PATTERN.fullmatch)):
            raise create_ambiguous_number_error(scanner.raw, column, ambiguous_indices)


def _find_numeric_labels(column: RawColumn, encoding: Encoding, scan: ScanResult) -> list[int]:
    """Return the indices of parsed entries that are labels in a discrete `column`: the grade 3-, or 20 digits."""
    indices = list(scan.decorated_indices) if encoding.unit is not None else []
    if scan.has_codes:
        inexact_indices = np.flatnonzero(np.abs(scan.numbers) >= MAX_EXACT_INTEGER).tolist()
        indices += [
            index
            for index in inexact_indices
            if DIGIT_CODE_PATTERN.fullmatch((column.get_texts()[index] or "").strip())
        ]
    return indices
