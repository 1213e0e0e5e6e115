"""Classifies and parses a column's entries: numbers, dates, times, missing values and other tokens."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from rsr.base.options import ReadOptions
from rsr.base.table import WILDCARD, ColumnKind, Encoding
from rsr.io.literals.dates import parse_date, scan_dates
from rsr.io.literals.missing_tokens import ALWAYS_MISSING_TOKENS, find_missing_tokens, is_missing_token
from rsr.io.literals.numbers import ScanResult, parse_number, restrict_to_unit, scan_numbers
from rsr.io.literals.times import parse_time, scan_times
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.column_options import resolve_missing_tokens
from rsr.preprocessing.values.column import NumericColumn

KIND_SAMPLE_SIZE = 64  # entries from which a column's kind is inferred
_VECTORIZED_TABLE_ENTRIES = 30_000  # Up to this size, parsing in Python is faster than importing pyarrow.compute.
_VECTORIZED_COLUMN_ENTRIES = 32
_KIND_BY_STORED_KIND: dict[str | None, ColumnKind] = {
    "number": "numeric",
    "date": "date",
    "time": "time",
    "duration": "time",
}


def sample_texts(column: RawColumn, max_count: int) -> list[str]:
    """Return up to `max_count` evenly spaced entries of `column`, stripped, without those stored as numbers."""
    entry_count = len(column.entries)
    indices = range(0, entry_count, math.ceil(entry_count / max_count) or 1)
    is_short = entry_count <= 4 * max_count  # Then converting all entries at once is faster.
    texts = column.get_texts()[:: indices.step] if is_short else [column.strings[index].as_py() for index in indices]
    if (stored_numbers := column.mixed_type_numbers) is not None:
        texts = [text for index, text in zip(indices, texts, strict=True) if math.isnan(stored_numbers[index])]
    return [text.strip() for text in texts if text]


class EntryScanner:
    """Parses the entries of one table's columns, each independently of the others."""

    def __init__(self, raw: RawTable, options: ReadOptions) -> None:
        self.raw = raw
        self.options = options
        self._table_na_tokens, self._na_tokens_by_column = resolve_missing_tokens(options, raw.names)

    @cached_property
    def _max_entry_count(self) -> int:
        return max((len(column.entries) for column in self.raw.columns), default=0)

    def get_missing_tokens(self, column: RawColumn) -> tuple[str, ...]:
        """Return the `--na` tokens that apply to `column`."""
        return self._table_na_tokens + self._na_tokens_by_column.get(column.name, ())

    def infer_kind(self, column: RawColumn) -> ColumnKind:
        """Return the kind of most entries. A sample suffices: a column that is nearly half text is nominal anyway."""
        if column.declared_type:
            return column.declared_type if column.declared_type in ("numeric", "date") else "nominal"
        if column.entries.type != pa.string():
            return _KIND_BY_STORED_KIND.get(column.stored_kind, "nominal")
        texts = set(sample_texts(column, KIND_SAMPLE_SIZE))
        texts = texts.difference(ALWAYS_MISSING_TOKENS, self.get_missing_tokens(column), WILDCARD)
        texts = {text for text in texts if not is_missing_token(text)}
        if len(texts) < KIND_SAMPLE_SIZE / 2 and len(column.entries) > KIND_SAMPLE_SIZE and column.codes is None:
            return self.infer_kind(column.deduplicated)  # Missing or repeated entries fill the sample.
        stored_count = 0
        if (stored_numbers := column.mixed_type_numbers) is not None:
            stored_count = math.ceil(np.mean(~np.isnan(stored_numbers)) * min(KIND_SAMPLE_SIZE, len(stored_numbers)))
        total_count = len(texts) + stored_count
        if not total_count:
            return "nominal"
        number_count = stored_count + sum(bool(parse_number(text) or parse_number(text, True)) for text in texts)
        if 2 * number_count >= total_count:
            return "numeric"
        if 2 * sum(parse_date(text) is not None or parse_date(text, True) is not None for text in texts) > total_count:
            return "date"
        return "time" if 2 * sum(parse_time(text) is not None for text in texts) > total_count else "nominal"

    def scan_column(
        self,
        column: RawColumn,
        kind: ColumnKind,
        day_first: bool | None = None,
        decimal_comma: bool | None = None,
        unit: str | None = None,
        missing_tokens: Collection[str] = (),
    ) -> ScanResult:
        """Parse the entries of `column` as `kind`. Values that the source stores as `kind` are used unparsed."""
        numbers = column.get_stored_numbers() if _KIND_BY_STORED_KIND.get(column.stored_kind) == kind else None
        if numbers is not None:
            is_exact = pa.types.is_integer(column.entries.type) or pa.types.is_decimal(column.entries.type)
            scan = ScanResult(numbers, {}, has_codes=is_exact and bool((np.abs(numbers) >= 1e15).any()))
            return restrict_to_unit(scan, column, {}, unit) if unit == "%" else scan
        skipped_tokens = ALWAYS_MISSING_TOKENS.union(missing_tokens, self.get_missing_tokens(column))
        if kind == "date":
            return scan_dates(column, day_first, skipped_tokens)
        if kind == "time" and column.declared_type == "numeric":  # ARFF stores a time in seconds.
            unit = ""
        elif kind == "time":
            return scan_times(column, unit, skipped_tokens)
        if decimal_comma is None:
            decimal_comma = self.raw.decimal_comma
        entry_count = len(column.entries)
        vectorized = (
            entry_count > _VECTORIZED_COLUMN_ENTRIES
            and max(entry_count * len(self.raw.columns), self._max_entry_count) > _VECTORIZED_TABLE_ENTRIES
        )
        return scan_numbers(
            column, decimal_comma and column.declared_type != "numeric", unit, skipped_tokens, vectorized
        )

    def find_token_entries(self, scan: ScanResult, missing_tokens: Collection[str] = ()) -> list[int]:
        """Return the indices of the unparsed entries that are not missing, in `missing_tokens` or wildcards."""
        if not scan.unparsed:
            return []
        ignored = ALWAYS_MISSING_TOKENS.union(self._table_na_tokens, missing_tokens, WILDCARD)
        return [index for index, text in scan.unparsed.items() if text not in ignored and not is_missing_token(text)]

    @staticmethod
    def build_numeric_column(encoding: Encoding, scan: ScanResult, column: RawColumn) -> NumericColumn:
        """Return `scan` as a column. A number equal to a missing token of `encoding`, in any spelling, is missing."""
        numbers = scan.numbers
        parsed_tokens = (_parse_sentinel(token, encoding) for token in encoding.missing_words)
        if sentinels := [number for number in parsed_tokens if number is not None]:
            numbers = np.where(np.isin(numbers, sentinels), math.nan, numbers)
        wildcards = tuple(index for index, text in scan.unparsed.items() if text == WILDCARD)
        if WILDCARD in encoding.missing_words:
            wildcards = ()
        found_tokens = find_missing_tokens(scan.unparsed.values()) if scan.unparsed else ()
        return NumericColumn(
            encoding, column.codes, numbers, wildcards, column.code_counts, missing_tokens=found_tokens
        )

    def find_numeric_missing_tokens(self, column: RawColumn) -> tuple[str, ...]:
        """Return the tokens such as NA in `column`, if all its other entries are numbers without a unit."""
        column = replace(column, declared_type="") if column.declared_type else column
        if self.infer_kind(column) != "numeric":
            return ()
        scan = self.scan_column(column, "numeric")
        return (
            ()
            if scan.unit or self.find_token_entries(scan, self.get_missing_tokens(column))
            else find_missing_tokens(scan.unparsed.values())
        )


def _parse_sentinel(token: str, encoding: Encoding) -> float | None:
    """Return the value of a missing-value `token`, such as -999, under `encoding`, or None if it has none."""
    if encoding.kind == "date":
        return parse_date(token, bool(encoding.day_first))
    if encoding.kind == "time":
        return parse_time(token, encoding.unit or "")
    decimal_comma = bool(encoding.decimal_comma)
    number = parse_number(token, decimal_comma) or parse_number(token, not decimal_comma)
    return number.value if number and number.unit.strip() in ("", encoding.unit) else None
