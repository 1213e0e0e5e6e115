"""Parses a column of numbers, dates or times that has no saved encoding, and infers its decimal mark or date order."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.table import ColumnKind, Encoding, format_number
from rsr.io.literals.dates import is_ambiguous_date
from rsr.io.literals.numbers import AMBIGUOUS_NUMBER_PATTERN, ScanResult, detect_decimal_comma
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.binning import assign_bins
from rsr.preprocessing.binning.policy import choose_bin_count, is_continuous
from rsr.preprocessing.binning.unsupervised import fit_equal_width_cuts
from rsr.preprocessing.values.column import ColumnNote, NumericColumn
from rsr.preprocessing.values.conventions import (
    FormatConventions,
    detect_column_decimal_comma,
    find_entries,
    has_any_byte,
    list_texts,
)
from rsr.preprocessing.values.scanner import EntryScanner

_ASSUMED_COMMA_NOTE = "No cell determines the decimal mark, so {}. --decimal overrides this."
_CENSORED_NOTE = "Censored values rank just below or above their bound, as for {}."
_ASSUMED_DATE_ORDER_NOTE = "No cell determines the date order, and the bins do not depend on it: {}. --dates sets it."


class AmbiguousValueError(InputError):
    """A cell has two valid interpretations."""

    is_fatal = True  # False if the column has so few values that it can be nominal instead


def create_ambiguous_number_error(raw: RawTable, column: RawColumn, entry_indices: list[int]) -> AmbiguousValueError:
    cause = (
        f"the mark in {{cell}}, in column {quote_value(column.name)}, may be a decimal mark or a thousands separator"
    )
    fix = "Pass --decimal point or --decimal comma to specify the decimal mark."
    return AmbiguousValueError(*raw.create_entry_error(column, entry_indices, cause, fix).args)


def create_ambiguous_date_error(raw: RawTable, column: RawColumn, entry_indices: list[int]) -> AmbiguousValueError:
    cause = f"the order of day and month is ambiguous in column {quote_value(column.name)}, as in {{cell}}"
    fix = "Pass --dates day-first or --dates month-first."
    return AmbiguousValueError(*raw.create_entry_error(column, entry_indices, cause, fix).args)


def create_invalid_token_error(
    raw: RawTable, column: RawColumn, indices: list[int], encoding: Encoding, fix: str
) -> InputError:
    """Return the error for the entries of `column` at `indices`, which are invalid under `encoding`."""
    expected = {"date": "dates", "time": "times"}.get(encoding.kind, "numbers")
    if encoding.kind == "numeric" and encoding.unit:
        expected = f"amounts in {quote_value(encoding.unit)}"
    if encoding.day_first is not None:
        expected = f"dates with the {'day' if encoding.day_first else 'month'} first"
    cause = f"column {quote_value(column.name)} holds {expected}, but this cell is {{cell}}"
    return raw.create_entry_error(column, indices, cause, fix)


def parse_numeric_column(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn, kind: ColumnKind
) -> tuple[NumericColumn, ScanResult]:
    """Return `column` parsed as `kind`, with NaN for other entries, and its scan. May raise AmbiguousValueError."""
    is_text = column.entries.type == pa.string()
    if is_text and kind != "numeric":  # Dates and times are parsed one entry at a time.
        column = column.deduplicated
    decimal_comma = day_first = note = None
    if kind == "numeric" and is_text and not column.declared_type:
        scan, decimal_comma, note = _scan_with_inferred_mark(scanner, conventions, column)
        note = note or _create_censored_note(column, scan)
    else:
        if kind == "date" and is_text:
            day_first, note = _infer_day_first(scanner, conventions, column)
        scan = scanner.scan_column(column, kind, day_first)
    encoding = Encoding(
        column.name,
        kind,
        missing_words=scanner.get_missing_tokens(column),
        day_first=day_first,
        decimal_comma=decimal_comma,
        unit=scan.unit,
        continuous=is_continuous(scan.numbers),
    )
    values = scanner.build_numeric_column(encoding, scan, column)
    if encoding.missing_words and encoding.continuous and not values.is_continuous:
        values = replace(values, encoding=replace(encoding, continuous=False))
    return replace(values, note=note) if note else values, scan


def _scan_with_inferred_mark(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn
) -> tuple[ScanResult, bool | None, ColumnNote | None]:
    """Return the scan of `column`, whether its decimal mark is a comma (None if the file has no mark), and a note."""
    decimal_comma = scanner.options.decimal_comma
    if decimal_comma is not None:
        return scanner.scan_column(column, "numeric", decimal_comma=decimal_comma), decimal_comma, None
    full_column = conventions.get_full_column(column)
    column_vote = detect_column_decimal_comma(full_column)
    file_vote = conventions.decimal_comma if column_vote is None else column_vote
    if column_vote is None and not has_any_byte(full_column, b".,"):
        return scanner.scan_column(column, "numeric", decimal_comma=False), file_vote, None
    decimal_comma = conventions.has_semicolon_delimiter if file_vote is None else file_vote
    scan = scanner.scan_column(column, "numeric", decimal_comma=decimal_comma)
    is_mark_ambiguous = column_vote is None and conventions.is_decimal_mark_ambiguous(full_column, decimal_comma)
    if not scan.other_mark_indices and not is_mark_ambiguous:
        return scan, decimal_comma, _create_comma_note(scanner, column, scan) if file_vote is None else None

    # The samples are inconclusive, or some cells contradict them, so every entry votes.
    votes = [vote for vote in map(detect_decimal_comma, list_texts(full_column)) if vote is not None]
    if len(set(votes)) != 1 and (ambiguous_indices := find_entries(column, AMBIGUOUS_NUMBER_PATTERN.fullmatch)):
        error = create_ambiguous_number_error(scanner.raw, column, ambiguous_indices)
        error.is_fatal = is_continuous(scan.numbers) or bool(
            choose_bin_count(scan.numbers, scanner.options.bin_setting)
        )
        raise error
    decimal_comma = 2 * sum(votes) > len(votes)
    return scanner.scan_column(column, "numeric", decimal_comma=decimal_comma), decimal_comma, None


def _create_comma_note(scanner: EntryScanner, column: RawColumn, scan: ScanResult) -> ColumnNote | None:
    """Return a note on how a cell such as 1,234 was read. In a comma-delimited file it groups thousands: no note."""
    if scanner.raw.file_options.delimiter == "," or not has_any_byte(column, b","):
        return None
    for text, number in zip(column.get_texts(64), scan.numbers.tolist(), strict=False):
        if text and "," in text and AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            example = f"{quote_value(text.strip())} in {column.name} is read as {format_number(number)}"
            return ColumnNote(_ASSUMED_COMMA_NOTE, example)
    return None


def find_censored_entries(column: RawColumn, scan: ScanResult) -> dict[int, str]:
    """Return the text of each entry of `column` such as `<1.0`, by its index in `scan`."""
    texts = {index: (column.get_texts()[index] or "").strip() for index in scan.decorated_indices}
    return {index: text for index, text in texts.items() if text.startswith(("<", ">", "≤", "≥"))}


def _create_censored_note(column: RawColumn, scan: ScanResult) -> ColumnNote | None:
    """Return a note if `column` has a cell such as `<1.0`."""
    censored_texts = find_censored_entries(column, scan).values()
    return (
        ColumnNote(_CENSORED_NOTE, f"{quote_value(min(censored_texts))} in {column.name}") if censored_texts else None
    )


def _infer_day_first(
    scanner: EntryScanner, conventions: FormatConventions, column: RawColumn
) -> tuple[bool | None, ColumnNote | None]:
    """Return whether 01/02/2024 is in February (None if undetermined and `column` has no such cell), and a note."""
    options = scanner.options
    if options.day_first is not None or column.declared_type:
        return options.day_first, None
    day_first = conventions.detect_day_first(column)
    if day_first is not None or not (ambiguous_indices := find_entries(column, is_ambiguous_date)):
        return day_first, None
    by_month = scanner.scan_column(column, "date", day_first=False).numbers
    by_day = scanner.scan_column(column, "date", day_first=True).numbers
    bin_count = choose_bin_count(by_month, options.bin_setting)
    if bin_count and options.binning in (None, "width"):
        month_bins, day_bins = (
            assign_bins(numbers, fit_equal_width_cuts(numbers, bin_count)) for numbers in (by_month, by_day)
        )
        if np.array_equal(month_bins, day_bins) and np.array_equal(by_month.argsort(), by_day.argsort()):
            return False, ColumnNote(_ASSUMED_DATE_ORDER_NOTE, f"{column.name} is read with the month first")
    error = create_ambiguous_date_error(scanner.raw, column, ambiguous_indices)
    error.is_fatal = bool(bin_count)
    raise error
