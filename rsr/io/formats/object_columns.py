"""Conversion of Python objects, from a workbook or a list, to raw columns. The cells may differ in type."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from rsr.base.arrays import get_code_dtype
from rsr.base.table import EPOCH, format_number
from rsr.io.arrow import convert_to_arrow, create_string_array, format_duration
from rsr.io.raw_table import RawColumn

_MICROSECOND = timedelta(microseconds=1)
_MISSING_TYPE_NAMES = ("NoneType", "NAType", "NaTType", "MaskedConstant")  # Names avoid importing pandas.
_MAX_EXACT_INTEGER = 2**53


def convert_object_column(name: str, cells: Sequence[Any], normalize: Callable[[Any], Any] | None = None) -> RawColumn:
    """Return `cells` as a column: typed if they share a type, and otherwise text that retains the numeric values.

    `normalize` maps a cell to its built-in value, or to None if it is missing.
    """
    has_booleans = not {bool, np.bool_}.isdisjoint(map(type, cells))
    keys = list(zip(map(type, cells), cells, strict=True)) if has_booleans else cells  # because True == 1
    code_by_key = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    distinct_cells = [cell for _, cell in code_by_key] if has_booleans else code_by_key
    values = list(map(normalize or _convert_to_builtin, distinct_cells))
    codes = np.fromiter(map(code_by_key.__getitem__, keys), get_code_dtype(len(code_by_key)), len(keys))
    types = {type(value) for value in values if value is not None}
    entries = _build_typed_entries(values, types)
    if entries is None:
        entries = create_string_array([None if value is None else format_cell(value) for value in values])
    column = RawColumn(name, entries, codes, "category" if types == {bool} else "", is_text=types == {str})
    if entries.type == pa.string() and types & {int, float}:
        numbers = [value if _is_exact_as_float(value) else math.nan for value in values]
        column = replace(column, mixed_type_numbers=np.array(numbers, np.float64))
    return RawColumn.concatenate_chunks([column])  # Merges entries that became equal: 1 and 1.0, None and NaN.


def format_cell(cell: Any) -> str:
    """Return the built-in value `cell` as text.

    >>> [format_cell(cell) for cell in (2.0, True, timedelta(days=1), None)]
    ['2', 'true', '24:00:00', '']
    """
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return format_number(cell)
    if isinstance(cell, timedelta):
        return format_duration(cell // _MICROSECOND, 10**6)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _convert_to_builtin(cell: Any) -> Any:
    """Return the built-in equivalent of a NumPy or pandas `cell`, or None for any missing value."""
    if type(cell) in (str, int):
        return cell
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.floating):
        cell = float(str(cell))  # float32(0.3) must become 0.3, not 0.30000001192...
    elif isinstance(cell, np.generic):
        cell = cell.item()
    if type(cell).__name__ in _MISSING_TYPE_NAMES or (isinstance(cell, float | Decimal) and math.isnan(cell)):
        return None
    if hasattr(cell, "to_pydatetime"):
        return cell.to_pydatetime(warn=False)
    return cell.to_pytimedelta() if hasattr(cell, "to_pytimedelta") else cell


def _is_exact_as_float(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= _MAX_EXACT_INTEGER)


def _build_typed_entries(values: list[Any], types: set[type]) -> pa.Array | None:
    """Return `values` as a non-text Arrow array, or None if no such type represents all their `types`."""
    present = [value for value in values if value is not None]
    is_null = np.array([value is None for value in values], bool)

    def build_array(numbers: Sequence[Any], dtype: Any) -> pa.Array:
        buffer = np.zeros(len(values), dtype)
        buffer[~is_null] = numbers
        return convert_to_arrow(buffer, is_null)

    def build_temporal_array(durations: Sequence[timedelta], arrow_type: pa.DataType) -> pa.Array:
        return build_array([duration // _MICROSECOND for duration in durations], np.int64).view(arrow_type)

    if not types:
        return None
    if types == {bool}:
        return build_array(present, bool)
    if types == {int} and min(present) >= -(2**63) and max(present) < 2**63:
        return build_array(present, np.int64)
    if all(map(_is_exact_as_float, present)):
        return build_array(present, np.float64)
    if types == {date}:
        return build_array([(day - EPOCH.date()).days for day in present], np.int32).view(pa.date32())
    if types <= {date, datetime}:
        return build_temporal_array(list(map(_subtract_epoch, present)), pa.timestamp("us"))
    if types == {time}:
        since_midnight = [datetime.combine(EPOCH, value, None) - EPOCH for value in present]
        return build_temporal_array(since_midnight, pa.time64("us"))
    if types == {timedelta} and max(map(abs, present)) // _MICROSECOND < 2**63:
        return build_temporal_array(present, pa.duration("us"))
    return None


def _subtract_epoch(timestamp: date) -> timedelta:
    if not isinstance(timestamp, datetime):
        return timestamp - EPOCH.date()
    return timestamp - (EPOCH.replace(tzinfo=UTC) if timestamp.tzinfo else EPOCH)
