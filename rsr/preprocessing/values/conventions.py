"""Detects a file's format conventions: its decimal mark, its date order and its missing-value tokens."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from rsr.base.table import ColumnKind
from rsr.io.literals.dates import detect_day_first
from rsr.io.literals.numbers import AMBIGUOUS_NUMBER_PATTERN, CURRENCY_PATTERN, detect_decimal_comma, parse_number
from rsr.io.raw_table import RawColumn
from rsr.preprocessing.values.scanner import KIND_SAMPLE_SIZE, EntryScanner, sample_texts
from rsr.preprocessing.values.seen_values import SeenValues

_LARGE_SAMPLE_SIZE = 2048
_MAX_VOTING_COLUMNS = 100
_SEARCH_BLOCK_BYTES = 1 << 16


def has_any_byte(column: RawColumn, characters: bytes) -> bool:
    """Whether the buffer of a text `column` has any of `characters`. A slice may give a false positive."""
    if column.entries.type != pa.string() or (data := column.entries.buffers()[2]) is None:
        return False
    blocks = (bytes(data[start : start + _SEARCH_BLOCK_BYTES]) for start in range(0, len(data), _SEARCH_BLOCK_BYTES))
    return any(character in block for block in blocks for character in characters)


def detect_column_decimal_comma(column: RawColumn) -> bool | None:
    """Return True if a sample of `column` has a decimal comma, False for a decimal point, None if undetermined."""
    decimal_comma = _find_first_vote(detect_decimal_comma, sample_texts(column, KIND_SAMPLE_SIZE // 8))
    if decimal_comma is None and has_any_byte(column, b".,"):
        return _find_first_vote(detect_decimal_comma, sample_texts(column, _LARGE_SAMPLE_SIZE))
    return decimal_comma


def list_texts(column: RawColumn) -> list[str]:
    """Return all entries of `column`, stripped, without those stored as numbers."""
    return sample_texts(column, len(column.entries) or 1)


def find_entries(column: RawColumn, predicate: Callable[[str], object]) -> list[int]:
    """Return the indices of the entries whose text satisfies `predicate`. One stored as a number has no text."""
    matches = set(filter(predicate, list_texts(column)))
    return (
        [index for index, text in enumerate(column.get_texts()) if text and text.strip() in matches] if matches else []
    )


class _TokenCount(NamedTuple):
    column_name: str
    cell_count: int
    is_numeric: bool  # numbers, dates or times


class FormatConventions:
    """The conventions of a file, from all its rows, dropped ones included. A column's own cells take precedence."""

    def __init__(self, scanner: EntryScanner) -> None:
        self._scanner = scanner
        self._raw = scanner.raw
        self.saved_delimiter: str | None = None  # of the training table, if this file is a batch
        self.seen_values: Mapping[str, SeenValues] = {}  # of the training table, by its column names
        self._token_counts: dict[str, list[_TokenCount]] = {}

    @cached_property
    def _columns_by_name(self) -> dict[str, RawColumn]:
        return dict(zip(self._raw.names, self._raw.columns, strict=True))

    def get_full_column(self, column: RawColumn) -> RawColumn:
        """Return `column` with all rows of the file."""
        return self._columns_by_name.get(column.name, column)

    def _iterate_text_columns(self, kind: ColumnKind, characters: bytes) -> Iterator[RawColumn]:
        """Yield the undeclared text columns of `kind` that contain any of `characters`."""
        for column in self._raw.columns:
            if (
                not column.declared_type
                and has_any_byte(column, characters)
                and self._scanner.infer_kind(column) == kind
            ):
                yield column

    @cached_property
    def decimal_comma(self) -> bool | None:
        """Whether most numeric columns have a decimal comma; None in a tie."""
        votes = map(detect_column_decimal_comma, self._iterate_text_columns("numeric", b".,"))
        counts = Counter(islice((vote for vote in votes if vote is not None), _MAX_VOTING_COLUMNS))
        return None if counts[True] == counts[False] else counts[True] > counts[False]

    @property
    def has_semicolon_delimiter(self) -> bool:
        """Spreadsheets use this delimiter where the comma is the decimal mark."""
        return self._raw.file_options.delimiter == ";"

    def has_delimiter_conflict(self, decimal_comma: bool | None) -> bool:
        """Whether this batch's delimiter suggests another decimal mark than the saved `decimal_comma`."""
        delimiter = self._raw.file_options.delimiter
        if decimal_comma is None:
            return self.has_semicolon_delimiter
        return self.saved_delimiter not in (None, delimiter) and delimiter == ("," if decimal_comma else ";")

    def is_decimal_mark_ambiguous(self, column: RawColumn, decimal_comma: bool) -> bool:
        """Whether `decimal_comma` may misread cells such as 1.234 in a `column` whose cells do not determine it."""
        texts = sample_texts(column, _LARGE_SAMPLE_SIZE)
        ambiguous = [match for text in texts if (match := AMBIGUOUS_NUMBER_PATTERN.fullmatch(text))]
        decimal_mark = "," if decimal_comma else "."
        fractions = [match for match in ambiguous if match["mark"] == decimal_mark]
        is_plain_csv = self._raw.file_options.delimiter == ","
        if not fractions:
            # The mark would group thousands. A point does so only if other columns have a decimal comma.
            return bool(ambiguous) and decimal_comma and (is_plain_csv or self.decimal_comma is None)
        if any(CURRENCY_PATTERN.search(match[0]) for match in fractions) and self.decimal_comma is None:
            return True  # Currencies rarely have three decimals.
        # A program that pads 1.25 to 1.250 also pads 950 to 950.000.
        integers = (parse_number(text) for text in texts if "." not in text and "," not in text)
        has_padding = any(match["last_digits"].endswith("0") for match in fractions)
        if has_padding and any(number and 10 <= abs(number.value) < 1000 for number in integers):
            return True
        are_round = all(match["last_digits"].endswith("00") for match in fractions)
        return are_round and not is_plain_csv and self.decimal_comma is None

    def detect_day_first(self, column: RawColumn) -> bool | None:
        """Return whether 01/02/2024 in `column` is in February, or None if no cell of the file determines it."""
        is_day_first = _detect_column_day_first(self.get_full_column(column))
        return self._file_day_first if is_day_first is None else is_day_first

    @cached_property
    def _file_day_first(self) -> bool | None:
        votes = set(map(_detect_column_day_first, self._iterate_text_columns("date", b"/-"))) - {None}
        return votes.pop() if len(votes) == 1 else None

    @cached_property
    def numeric_missing_tokens(self) -> set[str]:
        """The missing-value tokens that occur in the file's numeric columns."""
        columns = self._iterate_text_columns("numeric", b"nN#")  # Each such token has one of these characters.
        return {token for column in columns for token in self._scanner.find_numeric_missing_tokens(column)}

    def count_token_elsewhere(self, column: RawColumn, token: str) -> tuple[int, int]:
        """Return how many cells of the other numeric columns are `token`, and how many other columns contain it."""
        counts = [count for count in self._count_token_cells(token) if count.column_name != column.name]
        return sum(count.cell_count for count in counts if count.is_numeric), len(counts)

    def _count_token_cells(self, token: str) -> list[_TokenCount]:
        if token not in self._token_counts:
            counts = []
            for column in self._raw.columns:
                if has_any_byte(column, token[:1].encode()) and (indices := find_entries(column, token.__eq__)):
                    is_numeric = self._scanner.infer_kind(column) != "nominal"
                    counts.append(_TokenCount(column.name, int(column.count_entries()[indices].sum()), is_numeric))
            self._token_counts[token] = counts
        return self._token_counts[token]


def _detect_column_day_first(column: RawColumn) -> bool | None:
    return _find_first_vote(detect_day_first, list_texts(column.deduplicated))


def _find_first_vote(detect: Callable[[str], bool | None], texts: Iterable[str]) -> bool | None:
    """Return the first result of `detect` on `texts` that is not None."""
    return next((vote for vote in map(detect, texts) if vote is not None), None)
