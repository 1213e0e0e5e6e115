"""The ARFF writer."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.table import Label, format_number
from rsr.io.arrow import create_string_array
from rsr.io.formats.arff_syntax import quote_token
from rsr.io.formats.cell_output import write_rows
from rsr.io.literals.numbers import PLAIN_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn, RawTable

_DATE_PATTERN = "yyyy-MM-dd HH:mm:ss.SSS"
_DATE_PADDING = "0000-00-00 00:00:00.000"


class TypedLabels(NamedTuple):
    labels: Sequence[Label]
    codes: IntArray  # each row's index into `labels`


class TypedNumbers(NamedTuple):
    numbers: FloatArray  # one per entry of the raw column; finite, or NaN if missing
    codes: IntArray | None  # each row's index into `numbers`; None if each row is an entry
    is_date: bool


type TypedColumn = TypedLabels | TypedNumbers


def write_arff(table: RawTable, typed_columns: Iterable[TypedColumn], stream: BinaryIO) -> None:
    """Write `table` to `stream`. `typed_columns` holds the type and the values of each of its columns."""
    header_lines = ["@relation rsr", ""]
    columns = []
    for column, typed in zip(table.columns, typed_columns, strict=True):
        if isinstance(typed, TypedLabels):
            arff_type, entries = _format_labels(typed.labels)
        elif typed.is_date:
            arff_type, entries = _format_dates(typed.numbers)
        else:
            arff_type = "numeric"
            entries = list(map(_format_numeric_token, column.get_texts(), typed.numbers.tolist(), strict=True))
        header_lines.append(f"@attribute {quote_token(column.name)} {arff_type}")
        columns.append(RawColumn(column.name, create_string_array(entries), typed.codes))
    if table.weights is not None:
        weight_tokens = ["{" + format_number(weight) + "}" for weight in table.weights.tolist()]
        columns.append(RawColumn("", create_string_array(weight_tokens), None))
    stream.write("\n".join([*header_lines, "", "@data", ""]).encode())
    write_rows(replace(table, columns=tuple(columns)), [column.entries for column in columns], ",", stream)


def _format_labels(labels: Sequence[Label]) -> tuple[str, list[str]]:
    """Return the ARFF type of a column with `labels`, and a token per label."""
    label_tokens = [quote_token(label) for label in labels if label is not None]
    arff_type = "{" + ",".join(label_tokens) + "}" if label_tokens else "string"
    return arff_type, ["?" if label is None else quote_token(label) for label in labels]


def _format_dates(timestamps: FloatArray) -> tuple[str, list[str]]:
    """Return the ARFF type of `timestamps` and a token for each, padded to the highest precision among them."""
    texts = ["" if math.isnan(number) else format_number(number, "date") for number in timestamps.tolist()]
    pattern = _DATE_PATTERN[: max(len("yyyy-MM-dd"), *map(len, texts))]
    tokens = [quote_token((text + _DATE_PADDING[len(text) :])[: len(pattern)]) if text else "?" for text in texts]
    return f"date {quote_token(pattern)}", tokens


def _format_numeric_token(text: str | None, number: float) -> str:
    """Return the token for `number`: its original `text` if that is a plain numeric literal."""
    text = (text or "").strip()
    if math.isnan(number):
        return "?"
    return text if PLAIN_NUMBER_PATTERN.fullmatch(text) and float(text) == number else format_number(number)
