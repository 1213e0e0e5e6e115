"""Detects columns that identify rows instead of describing them. `evidence` tests those that are not declared."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.io.raw_table import RawColumn
from rsr.preprocessing.binning.policy import are_integers
from rsr.preprocessing.values.column import NumericColumn

# "declared": an identifier by its name or its form. "text" and "number": one unless it predicts the decision.
type IdentifierKind = Literal["declared", "text", "number"]

_DECLARED_NAME_PATTERN = re.compile(
    r"(^|[\W_])(id|ids|uid|uuid|guid|key|no|nr|serial|rowid|phone|ssn|isbn)\W*$|^(id|unnamed)[\W_]"
    r"|(?-i:[a-z](Id|ID|No|Nr)$)|^(#|row|case|obs|object|instance|record|sample)$"
    r"|^(user|customer|cust|patient|order|item|product|client|member|employee|emp|account)id$"
    r"|(^|[\W_])(row|line|serial|code|case|record|sample)[\W_]?(num|number|index|idx)$"
    r"|^(row[._]?names?|\.\.\.1|level_0|__index_level_0__)$",  # as R and pandas call a saved index
    re.IGNORECASE,
)
# These also name attributes: price_index, atomic_number, bank_name.
_SUGGESTIVE_NAME_PATTERN = re.compile(
    r"(^|[\W_])(index|idx|number|code|row|name|zip)\W*$|(?-i:[a-z](Name|Number)$)", re.I
)
# An unnamed first column is c1 here, and X after R's read.csv.
_COUNTER_NAME_PATTERN = re.compile(r"index|idx|number|num|seq|(?-i:X|c1)", re.IGNORECASE)
# Lookup tables and time series have one row for each of these, so consecutive values are no sign of a counter.
_QUANTITY_NAME_PATTERN = re.compile(r"(^|[\W_])(age|year|yr)s?($|[\W_])", re.IGNORECASE)
# Numbers under these names are labels. "Number" and "index" also name quantities, and so does "lines of code".
_CODE_NAME_PATTERN = re.compile(
    r"(^|[\W_])(id|(?<!of.)code|zip|zipcode|postcode|postalcode|postal|plz|fips|sku)\d?\W*$"
    r"|^(id|zip)[\W_]|(?-i:[a-z](Id|ID|(?<!Of)Code|Zip)$)",
    re.IGNORECASE,
)
_PREFIXED_NUMBER_PATTERN = re.compile(r"(\D+)\d+")
_MIN_EVIDENCE_ROWS = 20  # With fewer, an ordinary attribute can be unique by chance.
MAX_DUPLICATE_FACTOR = 10  # rows per value of a declared identifier whose rows are duplicated
_MAX_SAMPLING_INTERVAL = 20  # A table may hold as few as one in this many of the rows that a counter numbered.
_SIGNIFICANCE_LEVEL = 1e-3  # for the absence of repeated values


@dataclass(frozen=True)
class Uniqueness:
    """The statistics of a column that identifier detection uses."""

    row_count: int
    singleton_count: int  # rows whose value no other row has
    is_increasing: bool = False  # strictly, in row order
    distinct_count: int = 0  # 0 if the values were not counted, since the column cannot be an identifier

    @property
    def is_unique(self) -> bool:
        return self.singleton_count == self.row_count

    @property
    def is_mostly_unique(self) -> bool:
        return self.row_count >= 4 and 2 * self.singleton_count > self.row_count

    @property
    def has_many_values(self) -> bool:
        return self.distinct_count >= _MIN_EVIDENCE_ROWS


def may_be_unique(column: RawColumn) -> bool:
    """Whether `column` has enough entries to be an identifier, even one whose rows are duplicated."""
    return (MAX_DUPLICATE_FACTOR if is_declared_identifier(column.name) else 2) * len(
        column.entries
    ) >= column.row_count


def measure_text_uniqueness(column: RawColumn) -> Uniqueness:
    if not may_be_unique(column):
        return Uniqueness(column.row_count, 0)
    counts = column.deduplicated.count_entries()
    return Uniqueness(column.row_count, int(np.count_nonzero(counts == 1)), distinct_count=len(counts))


def measure_number_uniqueness(column: NumericColumn, row_count: int) -> Uniqueness:
    if not are_integers(column.numbers):
        return Uniqueness(row_count, 0)
    numbers = column.row_values
    counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)[1]
    is_ascending = bool((numbers[1:] > numbers[:-1]).all())
    return Uniqueness(row_count, int(np.count_nonzero(counts == 1)), is_ascending, len(counts))


def is_declared_identifier(name: str) -> bool:
    """Whether the column `name` can only denote an identifier.

    >>> [is_declared_identifier(name) for name in ("order_id", "rownames", "Row Number", "price_index")]
    [True, True, True, False]
    """
    return bool(_DECLARED_NAME_PATTERN.search(name))


def is_id_name(name: str) -> bool:
    """Whether the column `name` declares or suggests an identifier."""
    return is_declared_identifier(name) or bool(_SUGGESTIVE_NAME_PATTERN.search(name))


def is_code_name(name: str) -> bool:
    """Whether the column `name` declares its numbers to be labels.

    >>> [is_code_name(name) for name in ("zip", "Postal Code", "storeId", "lines_of_code", "humid")]
    [True, True, True, False, False]
    """
    return bool(_CODE_NAME_PATTERN.search(name))


def is_text_identifier(column: RawColumn, uniqueness: Uniqueness, is_first: bool, has_frequency_weights: bool) -> bool:
    """Whether `column` is mostly unique and has an identifier's name, many rows, or a series such as x1, x2, x3."""
    if not uniqueness.is_mostly_unique:
        return False
    if is_id_name(column.name) or (uniqueness.row_count >= _MIN_EVIDENCE_ROWS and not has_frequency_weights):
        return True
    matches = [_PREFIXED_NUMBER_PATTERN.fullmatch((text or "").strip()) for text in column.get_texts()]
    is_series = all(matches) and len({match[1] for match in matches if match}) == 1
    return is_series and uniqueness.is_unique and (is_first or uniqueness.row_count >= 8) and not has_frequency_weights


def may_be_number_identifier(name: str | None, numbers: FloatArray, row_count: int, file_row_count: int) -> bool:
    """A cheap test that rules out most numeric columns. `name` is None in a table without a header."""
    if not are_integers(numbers[:8]):
        return False
    if name is None or is_id_name(name):
        return True
    minimum, maximum = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    return minimum >= 0 and row_count / 2 <= maximum - minimum + 1 <= _MAX_SAMPLING_INTERVAL * file_row_count


def classify_number_identifier(
    name: str | None, numbers: FloatArray, uniqueness: Uniqueness, is_first: bool, counts_file_rows: bool
) -> IdentifierKind | None:
    """Return the kind of identifier that `numbers` are, if any. `counts_file_rows` includes the dropped rows."""
    if not uniqueness.is_mostly_unique:
        return None
    has_many_rows = uniqueness.row_count >= _MIN_EVIDENCE_ROWS
    has_id_name = name is not None and is_id_name(name) and (has_many_rows or uniqueness.is_unique)
    if name is not None and has_id_name and (is_declared_identifier(name) or is_code_name(name)):
        return "declared"
    if name is not None and _QUANTITY_NAME_PATTERN.search(name):
        return None
    if counts_file_rows or _is_counter(numbers, uniqueness, is_first):
        is_index = is_first and np.nanmin(numbers) <= 1 if name is None else _COUNTER_NAME_PATTERN.fullmatch(name)
        return "declared" if is_index else "number"
    may_be_key = name is None and is_first and has_many_rows
    is_long_key = may_be_key and np.nanmin(numbers) >= 1000 and np.nanmax(numbers) >= 100_000
    return "number" if has_id_name or is_long_key else None


def _is_counter(numbers: FloatArray, uniqueness: Uniqueness, is_first: bool) -> bool:
    """Whether `numbers` are a row counter, or a sample of one."""
    minimum, maximum = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if not uniqueness.is_unique or minimum < 0:
        return False
    row_count = uniqueness.row_count
    span = maximum - minimum + 1
    if span == row_count and minimum <= 1:
        return row_count >= _MIN_EVIDENCE_ROWS or (is_first and uniqueness.is_increasing and row_count >= 6)
    if row_count < _MIN_EVIDENCE_ROWS:
        return False
    # After a random split of rows numbered from 0 or 1, the minimum is rarely more than a few mean steps.
    starts_like_sample = row_count < span and minimum <= 3 + 7 * (span / row_count - 1)
    is_dense_sequence = is_first and uniqueness.is_increasing and span <= 2 * row_count
    return is_dense_sequence or ((starts_like_sample or is_first) and _is_improbably_unique(numbers, row_count, span))


def is_row_counter(numbers: FloatArray, row_count: int, is_first: bool) -> bool:
    """Whether `numbers` are `row_count` consecutive integers from 0 or 1, in any order."""
    if len(numbers) != row_count or row_count < (6 if is_first else _MIN_EVIDENCE_ROWS):
        return False
    ordered = np.sort(numbers)
    return ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())


def _is_improbably_unique(numbers: FloatArray, row_count: int, span: float) -> bool:
    """Whether `row_count` random integers in a range of `span` would hardly all differ (the birthday problem)."""
    if span > _MAX_SAMPLING_INTERVAL * row_count:
        return False
    prefix = numbers[:1000]
    is_grid = np.gcd.reduce((prefix - prefix.min()).astype(np.int64)) > 1  # 0, 5, 10: the steps of an experiment
    log_probability = math.lgamma(span + 1) - math.lgamma(span - row_count + 1) - row_count * math.log(span)
    return not is_grid and log_probability < math.log(_SIGNIFICANCE_LEVEL)
