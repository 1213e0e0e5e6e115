"""The integer-coded decision table that the algorithms work on, and the mapping from its codes to values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, get_code_dtype

AttributeIndices = tuple[int, ...]
ColumnKind = Literal["nominal", "numeric", "date", "time"]  # "time" is a time of day or a duration
Label = str | None  # None is the missing value

WILDCARD = "*"
DECISION_SEPARATOR = " | "  # joins the names, and the classes, of multiple decision columns
EPOCH = datetime(1970, 1, 1)  # dates are stored as seconds since EPOCH
_MAX_TIMESTAMP = (datetime.max - EPOCH).total_seconds()  # float rounding moves it into the year 10000


def format_number(number: float, kind: ColumnKind = "numeric") -> str:
    """Return the shortest text that parses back to `number` in a column of `kind`.

    >>> format_number(3.0), format_number(1.00002), format_number(86400, "date"), format_number(3725.5, "time")
    ('3', '1.00002', '1970-01-02', '1:02:05.5')
    """
    number = float(number) + 0.0  # -0.0 becomes 0.0
    if kind == "date" and math.isfinite(number):
        return _format_date(number).removesuffix(" 00:00:00")
    if kind == "time" and abs(number) < 2**63:
        return _format_time(number)
    return repr(number).removesuffix(".0")


def _format_date(seconds: float) -> str:
    if seconds == _MAX_TIMESTAMP:
        return datetime.max.isoformat(" ")
    try:
        return (EPOCH + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:  # Parquet can store dates outside the years 1 to 9999.
        return str(np.datetime64(int(seconds), "s")).replace("T", " ") if abs(seconds) < 2**63 else repr(seconds)


def _format_time(seconds: float) -> str:
    whole_seconds, _, fraction = f"{Decimal(repr(abs(seconds))):f}".partition(".")
    minutes, second = divmod(int(whole_seconds), 60)
    hour, minute = divmod(minutes, 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{hour}:{minute:02}:{second:02}" + f".{fraction}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Encoding:
    """How the cells of a column are parsed and binned, in the training table and in every batch.

    The field names are public, and are stored keys.
    """

    name: str
    kind: ColumnKind
    cuts: tuple[float, ...] | None = None  # inner cut points, if the column is binned
    verbatim: bool = False  # labels are not normalized, as for those that ARFF declares
    fold_case: bool = False  # `Yes` and `yes` are one label
    missing_words: tuple[str, ...] = ()  # missing-value tokens in addition to the defaults
    day_first: bool | None = None  # None: undetermined by the training table
    fill: str | float | None = None  # replaces missing cells
    decimal_comma: bool | None = None  # None: undetermined by the training table
    unit: str | None = None  # "" for plain numbers; None if not recorded (format 1), and then inferred per batch
    continuous: bool = False  # a non-numeric token is an error instead of an additional value
    exact_numbers: bool = False  # `3.1` and `3.10` are distinct labels
    program_gaps: bool = False  # tokens such as NA, NaN and NULL are missing values in this nominal column

    @cached_property
    def _edge_labels(self) -> list[str]:
        return ["-inf", *(format_number(cut, self.kind) for cut in self.cuts or ()), "inf"]

    def format_interval(self, first_bin: int, last_bin: int) -> str:
        """Return the interval from `first_bin` to `last_bin`. The outer bins are unbounded, so every value has a bin.

        >>> Encoding("x", "numeric", (1.0, 2.5)).format_interval(1, 2)
        '(1, inf)'
        """
        low, high = self._edge_labels[first_bin], self._edge_labels[last_bin + 1]
        return f"({low}, inf)" if high == "inf" else f"({low}, {high}]"

    def parse_interval(self, interval: str) -> range:
        """Return the bins of `interval`, a result of `format_interval`. Raise ValueError for any other text."""
        low, high = interval[1:-1].split(", ")
        return range(self._edge_labels.index(low), self._edge_labels.index(high))


@dataclass(frozen=True, eq=False)
class Attribute:
    """The distinct values of a column. Codes index `numbers` or the bins first, and then `tokens`."""

    encoding: Encoding
    tokens: tuple[Label, ...]  # the labels; in a numeric column, `*`, a batch's non-numeric cells, and None
    numbers: FloatArray = field(default_factory=lambda: np.empty(0))  # ascending; empty if binned

    @property
    def name(self) -> str:
        return self.encoding.name

    @property
    def numeric_code_count(self) -> int:
        """The number of codes that represent numbers or bins."""
        cuts = self.encoding.cuts
        return len(self.numbers) if cuts is None else len(cuts) + 1

    @property
    def value_count(self) -> int:
        return self.numeric_code_count + len(self.tokens)

    def get_label(self, code: int) -> Label:
        if code >= self.numeric_code_count:
            return self.tokens[code - self.numeric_code_count]
        if self.encoding.cuts is None:
            return format_number(self.numbers[code], self.encoding.kind)
        return self.encoding.format_interval(code, code)

    @cached_property
    def labels(self) -> list[Label]:
        return [self.get_label(code) for code in range(self.value_count)]

    def get_token_code(self, token: Label) -> int | None:
        return self.numeric_code_count + self.tokens.index(token) if token in self.tokens else None


@dataclass(frozen=True, eq=False)
class DecisionTable:
    """The codes of the condition attributes and the decision. Without a decision, each distinct row is a class."""

    attributes: tuple[Attribute, ...]
    codes: IntArray  # attributes x rows
    decision: Attribute | None
    classes: IntArray | None  # the decision's code in each row
    weights: IntArray | None = None  # scaled to integers, so that sums compare exactly
    certainty: FloatArray | None = None  # confidence in each row's decision
    source_rows: IntArray | None = None  # each row's index in the input, if rows were dropped
    weights_are_counts: bool = True  # the input weights were integers, so each is a number of rows

    @classmethod
    def create_from_columns(
        cls,
        columns: Sequence[tuple[Attribute, IntArray]],
        row_count: int,
        decision: Attribute | None,
        classes: IntArray | None,
    ) -> DecisionTable:
        attributes = tuple(attribute for attribute, _ in columns)
        max_value_count = max((attribute.value_count for attribute in attributes), default=1)
        codes = np.empty((len(columns), row_count), get_code_dtype(max_value_count))
        for index, (_, column_codes) in enumerate(columns):
            codes[index] = column_codes
        return cls(attributes, codes, decision, classes)

    @property
    def row_count(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def value_counts(self) -> list[int]:
        return [attribute.value_count for attribute in self.attributes]

    def get_row_numbers(self, row_indices: IntArray) -> IntArray:
        """Return the 1-based data row numbers of `row_indices` in the input."""
        return (row_indices if self.source_rows is None else self.source_rows[row_indices]) + 1
