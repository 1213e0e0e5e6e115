"""Infers the kind of each column, and parses it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import ColumnSelector, FileOptions, ReadOptions
from rsr.base.table import Encoding
from rsr.io.arrow import has_rounding_collisions
from rsr.io.literals.missing_tokens import are_program_tokens_missing, find_missing_tokens
from rsr.io.literals.numbers import MAX_EXACT_INTEGER, ScanResult
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.binning.policy import MAX_DISCRETE_VALUES, are_integers, choose_bin_count, is_continuous
from rsr.preprocessing.column_options import resolve_na_positions
from rsr.preprocessing.values import identifiers
from rsr.preprocessing.values.column import ColumnNote, NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.conventions import FormatConventions
from rsr.preprocessing.values.identifiers import IdentifierKind, Uniqueness
from rsr.preprocessing.values.labels import has_fractions, has_version_variants, parse_labels
from rsr.preprocessing.values.numeric_parsing import (
    AmbiguousValueError,
    create_invalid_token_error,
    find_censored_entries,
    parse_numeric_column,
)
from rsr.preprocessing.values.saved_encoding import parse_with_encoding
from rsr.preprocessing.values.scanner import KIND_SAMPLE_SIZE, EntryScanner
from rsr.preprocessing.values.seen_values import SeenValues
lazy from rsr.preprocessing.values.row_sampling import MAX_SAMPLE_ROWS, RowSampler

# Within either limit, the tokens in a continuous column are errors. Beyond both, the column is nominal.
_MAX_INVALID_TOKEN_COUNT = 3
_MAX_INVALID_ROW_FRACTION = 0.1
_MAX_VERSION_COUNT = 200  # A column with more entries holds no version numbers.
MERGED_NUMBERS_NOTE = "Numbers that are spelled differently count as one value: {}. --nominal keeps them apart."
_CODE_COLUMN_NOTE = "Read as labels, since the column names indicate numeric codes: {}. --cuts bins them."


class ColumnParser:
    """Parses the columns of `raw`, which may be a subset of a file's rows, with the whole file's conventions."""

    def __init__(self, raw: RawTable, options: ReadOptions) -> None:
        self.raw = raw
        self.options = resolve_na_positions(options, raw.names)
        self._scanner = EntryScanner(raw, self.options)
        self._conventions = FormatConventions(self._scanner)
        self._numeric_cache: dict[tuple[object, ...], tuple[RawColumn, NumericColumn | None]] = {}

    def adopt_saved_conventions(self, saved_options: FileOptions, seen_values: Mapping[str, SeenValues]) -> None:
        """Treat `raw` as a batch of the training table that had `saved_options` and `seen_values`."""
        self._conventions.saved_delimiter = saved_options.delimiter
        self._conventions.seen_values = seen_values

    def bind_rows(self, raw: RawTable, options: ReadOptions | None = None) -> Self:
        """Return a parser with these conventions for the rows `raw`, or for `options` that assign other roles."""
        parser = type(self)(raw, options or self.options)
        parser._conventions = self._conventions
        return parser

    def drop_incomplete_rows(self, columns: Sequence[ParsedColumn]) -> ColumnParser:
        """Return a parser for the rows that have a value in each of `columns`."""
        masks = [is_missing for values in columns if (is_missing := values.flag_missing_rows()) is not None]
        if not masks:
            return self
        return self.bind_rows(self.raw.take_rows(np.flatnonzero(~np.logical_or.reduce(masks))))

    def filter_rows(self, is_kept: BoolArray, column: ColumnSelector | None) -> ColumnParser:
        """Return a parser for the rows in the mask `is_kept`, which was computed from `column`, if from any."""
        return self.bind_rows(self.raw.take_rows(np.flatnonzero(is_kept)))

    def sample_rows(self, sampler: RowSampler, names: Sequence[str]) -> RawTable:
        """Return the columns `names` of the rows that `sampler` selects, or of all rows if the table is short."""
        columns = dict(zip(self.raw.names, self.raw.columns, strict=True))
        table = replace(self.raw, columns=tuple(columns[name] for name in names))
        return (
            table
            if table.row_count <= MAX_SAMPLE_ROWS
            else table.take_rows(sampler.select_rows(columns[sampler.column_name]))
        )

    def get_declared_missing_tokens(self, column: RawColumn) -> tuple[str, ...]:
        return self._scanner.get_missing_tokens(column)

    def count_token_elsewhere(self, column: RawColumn, token: str) -> tuple[int, int]:
        return self._conventions.count_token_elsewhere(column, token)

    def find_mode(self, values: ParsedColumn, weights: IntArray | None) -> str | float | None:
        return values.find_mode(weights)

    def parse_column(self, column: RawColumn, nominal: bool = False) -> ParsedColumn:
        """Parse `column` as its inferred kind, or as labels if the user declared it `nominal`."""
        if nominal:
            return self.parse_as_nominal(column, nominal=True)
        return self.create_values(column, self.try_parse_numeric(column))

    def parse_column_leniently(self, column: RawColumn) -> ParsedColumn:
        """Parse an excluded or output `column`, as labels if it has invalid cells. Missing cells are not filled."""
        if column.encoding is not None:
            values = self.parse_with_encoding(column, replace(column.encoding, cuts=None, fill=None))
            return self.parse_as_nominal(column) if isinstance(values, NumericColumn) and values.tokens else values
        try:
            return self.parse_column(column)
        except InputError:
            return self.parse_as_nominal(column)

    def parse_unless_identifier(self, column: RawColumn) -> ParsedColumn | None:
        """Return None if `column` looks like an identifier, whatever it predicts."""
        numeric, uniqueness = self.parse_with_uniqueness(column)
        return None if self.classify_identifier(column, numeric, uniqueness) else self.create_values(column, numeric)

    def parse_with_uniqueness(self, column: RawColumn) -> tuple[NumericColumn | None, Uniqueness]:
        """Return `column` as numeric, or None, and its uniqueness, which is measured only for a possible identifier."""
        try:
            numeric = self.try_parse_numeric(column)
        except InputError:
            if (
                identifiers.is_id_name(column.name)
                and (uniqueness := self.measure_uniqueness(column, None)).is_mostly_unique
            ):
                return None, uniqueness
            raise
        if numeric is None:
            return None, self.measure_uniqueness(column, None)
        name = column.name if self.raw.has_header else None
        file_row_count = self._conventions.get_full_column(column).row_count
        is_number = numeric.encoding.kind == "numeric"
        if is_number and identifiers.may_be_number_identifier(name, numeric.numbers, column.row_count, file_row_count):
            return numeric, self.measure_uniqueness(column, numeric)
        return numeric, Uniqueness(column.row_count, 0)

    def parse_with_encoding(self, column: RawColumn, encoding: Encoding, lenient: bool = False) -> ParsedColumn:
        """Parse each cell of `column` with the saved `encoding`. If `lenient`, an invalid cell raises no error."""
        return parse_with_encoding(self._scanner, self._conventions, column, encoding, lenient)

    def measure_uniqueness(self, column: RawColumn, numeric: NumericColumn | None) -> Uniqueness:
        if numeric and identifiers.may_be_unique(column):
            return identifiers.measure_number_uniqueness(numeric, column.row_count)
        return identifiers.measure_text_uniqueness(column)

    def classify_identifier(
        self,
        column: RawColumn,
        numeric: NumericColumn | None,
        uniqueness: Uniqueness,
        has_frequency_weights: bool = False,
    ) -> IdentifierKind | None:
        """Return the kind of identifier that `column` is. With frequency weights, a one-row label may be frequent."""
        is_first = column.is_index or column.name == self.raw.columns[0].name
        if not numeric:
            if not identifiers.is_text_identifier(column, uniqueness, is_first, has_frequency_weights):
                return None
            return "declared" if identifiers.is_declared_identifier(column.name) else "text"
        full_column = self._conventions.get_full_column(column)
        # After rows are dropped, a row counter is consecutive only in the full column.
        is_file_counter = (
            uniqueness.is_unique
            and full_column.row_count != column.row_count
            and self.is_row_counter(self._scanner.scan_column(full_column, "numeric").numbers, full_column, is_first)
        )
        name = column.name if self.raw.has_header else None
        return identifiers.classify_number_identifier(name, numeric.numbers, uniqueness, is_first, is_file_counter)

    def is_row_counter(self, numbers: FloatArray, full_column: RawColumn, is_first: bool) -> bool:
        return identifiers.is_row_counter(numbers, full_column.row_count, is_first)

    def create_values(self, column: RawColumn, numeric: NumericColumn | None) -> ParsedColumn:
        """Return `numeric`, or `column` as labels if `numeric` is None or holds codes or version numbers."""
        if numeric is None:
            return self.parse_as_nominal(column)
        if numeric.encoding.kind != "numeric" or column.declared_type:
            return numeric
        if numeric.encoding.continuous and identifiers.is_code_name(column.name) and are_integers(numeric.numbers):
            note = None if self.options.bin_setting == "none" else ColumnNote(_CODE_COLUMN_NOTE, column.name)
            return replace(self.parse_as_nominal(column), note=note)
        if spellings := _find_merged_spellings(column, numeric):
            if column.is_text and numeric.count_distinct_values() <= MAX_DISCRETE_VALUES:
                return self.parse_as_nominal(column)
            return replace(numeric, note=ColumnNote(MERGED_NUMBERS_NOTE, f"{' and '.join(spellings)} in {column.name}"))
        return numeric

    def parse_as_nominal(self, column: RawColumn, nominal: bool = False) -> NominalColumn:
        """Parse `column` as labels. `nominal` means that the user declared it so."""
        na_tokens = self._scanner.get_missing_tokens(column)
        if column.declared_type == "label":
            return parse_labels(column, Encoding(column.name, "nominal", verbatim=True, missing_words=na_tokens))
        is_declared = nominal or column.declared_type == "category"
        full_column = self._conventions.get_full_column(
            column
        ).deduplicated  # A batch may have the missing tokens of dropped rows.
        texts = set() if is_declared else {(text or "").strip() for text in full_column.get_texts()}
        encoding = Encoding(
            column.name,
            "nominal",
            fold_case=not self.options.case_sensitive,
            missing_words=(*na_tokens, *self._infer_nominal_missing_tokens(full_column)),
            exact_numbers=has_fractions(column) if is_declared or column.is_text else has_version_variants(column),
            program_gaps=not is_declared and are_program_tokens_missing(texts),
        )
        return parse_labels(column, encoding)

    def _infer_nominal_missing_tokens(self, column: RawColumn) -> tuple[str, ...]:
        """Return the tokens of `column`, such as None, that are missing among its own numbers or the file's."""
        tokens = find_missing_tokens(column.get_texts())
        if not tokens or self._scanner.find_numeric_missing_tokens(column):
            return tokens
        return tuple(token for token in tokens if token in self._conventions.numeric_missing_tokens)

    def parse_as_numeric(self, column: RawColumn) -> NumericColumn:
        """Parse a `column` that an option requires to be numeric. Raise InputError for any other token."""
        kind = self._scanner.infer_kind(replace(column, declared_type=""))
        numeric, scan = parse_numeric_column(
            self._scanner, self._conventions, column, "numeric" if kind == "nominal" else kind
        )
        if token_indices := self._scanner.find_token_entries(scan, numeric.encoding.missing_words):
            fix = "Correct the cell. If it means 'missing', pass it to --na."
            raise create_invalid_token_error(self.raw, column, token_indices, numeric.encoding, fix)
        return replace(numeric, encoding=replace(numeric.encoding, continuous=True))

    def try_parse_numeric(self, column: RawColumn) -> NumericColumn | None:
        """Return `column` as numbers, dates or times, or None if it is nominal."""
        if column.codes is None or len(column.entries) > KIND_SAMPLE_SIZE:
            return self._parse_numeric_uncached(column)
        # The columns of a wide table share their entries. Caching the column keeps that id from being reused.
        key = id(column.entries), column.declared_type, self._scanner.get_missing_tokens(column)
        if key not in self._numeric_cache:
            self._numeric_cache[key] = column, self._parse_numeric_uncached(column)
        cached_column, numeric = self._numeric_cache[key]
        if numeric is None or cached_column is column:
            return numeric
        encoding = replace(numeric.encoding, name=column.name)
        return NumericColumn(encoding, column.codes, numeric.numbers, numeric.wildcard_indices, column.code_counts)

    def _parse_numeric_uncached(self, column: RawColumn) -> NumericColumn | None:
        kind = self._scanner.infer_kind(column)
        if kind == "nominal":
            return None
        try:
            numeric, scan = parse_numeric_column(self._scanner, self._conventions, column, kind)
        except AmbiguousValueError as error:
            if error.is_fatal:
                raise
            return None
        # Censored values are no evidence of a measurement: `<1`, `1`, ..., `9`, `>9` are labels.
        censored_indices = list(find_censored_entries(column, scan))
        if censored_indices and not is_continuous(np.delete(scan.numbers, censored_indices)):
            return None
        if token_indices := self._scanner.find_token_entries(scan, numeric.encoding.missing_words):
            self._validate_tokens(column, numeric, scan, token_indices)
            return None
        may_be_labels = scan.decorated_indices or (kind == "time" and column.entries.type == pa.string())  # 3rd, 2:10
        if may_be_labels and not numeric.is_continuous:
            return None
        is_unbinned = column.stored_kind and not choose_bin_count(numeric.numbers, self.options.bin_setting)
        if is_unbinned and has_rounding_collisions(column.entries):
            return None
        if not scan.has_codes:
            return numeric
        is_integral = are_integers(numeric.numbers)
        is_inexact = np.nanmax(abs(scan.numbers)) >= MAX_EXACT_INTEGER
        if is_inexact and (is_integral or not numeric.is_continuous):
            return None
        return None if is_integral and not column.declared_type else numeric

    def _validate_tokens(
        self, column: RawColumn, numeric: NumericColumn, scan: ScanResult, token_indices: list[int]
    ) -> None:
        """Raise InputError if the tokens at `token_indices` are errors in a numeric `column`.

        As labels, a continuous column with a few tokens would look like an identifier or a perfect predictor.
        """
        if column.declared_type:
            fix = "Correct the cell, or write ? if it is missing."
            raise create_invalid_token_error(self.raw, column, token_indices, numeric.encoding, fix)
        if self.options.is_key_search or not numeric.is_continuous:
            return
        text_indices = [index for index in token_indices if index not in scan.other_unit_indices]
        has_few_tokens = len({scan.unparsed[index] for index in text_indices}) <= _MAX_INVALID_TOKEN_COUNT
        if has_few_tokens or column.count_entries()[text_indices].sum() <= _MAX_INVALID_ROW_FRACTION * column.row_count:
            fix = (
                "Correct the cell. If it means 'missing', pass it to --na; "
                f"to read the column as labels, pass --nominal {quote_value(column.name)}."
            )
            raise create_invalid_token_error(self.raw, column, token_indices, numeric.encoding, fix)


def _find_merged_spellings(column: RawColumn, numeric: NumericColumn) -> tuple[str, str] | None:
    """Return two entries of `column` such as 3.1 and 3.10, which are one number but may be two versions."""
    if len(column.entries) > _MAX_VERSION_COUNT or column.entries.type != pa.string():
        return None
    numbers = numeric.numbers.tolist()
    if len(set(numbers)) == len(numbers) or len(numbers) != len(column.entries):
        return None
    spelling_by_number: dict[float, str] = {}
    for text, number in sorted(zip((text or "" for text in column.get_texts()), numbers, strict=True)):
        if number % 1 > 0:
            spelling = text.strip()
            first_spelling = spelling_by_number.setdefault(number, spelling)
            if spelling != first_spelling and spelling.rstrip("0") == first_spelling.rstrip("0"):
                return first_spelling, spelling
    return None
