"""Conversions between Arrow and NumPy arrays, and from typed values to numbers and text.

`pa.array` and `Array.to_numpy` are avoided: they import pandas if it is installed, which takes longer than a small job.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pyarrow.compute as pc

from rsr.base.arrays import BoolArray, FloatArray, IntArray, get_code_dtype
from rsr.base.errors import InputError

StoredKind = Literal["number", "date", "time", "duration"]

MAX_TEXT_BYTES = 2**31 - 1  # per array, because string offsets have 32 bits
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MAX_PYTHON_VALUES = 1000
_SECONDS_PER_DAY = 86_400


def convert_to_numpy(array: pa.Array, dtype: Any) -> NDArray[Any]:
    """Return a view of the fixed-width `array` as `dtype`. The elements at nulls are undefined."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def convert_to_arrow(values: NDArray[Any], is_null: BoolArray | None = None) -> pa.Array:
    """Return `values` as an Arrow array, with nulls where `is_null` is set."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if is_null is None else pa.py_buffer(np.packbits(~is_null, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def create_string_array(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    validate_text_size(int(offsets[-1]))
    validity = None
    if None in texts:
        validity = pa.py_buffer(np.packbits([text is not None for text in texts], bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def take_values(values: pa.Array, indices: IntArray) -> pa.Array:
    if _is_small_string_array(values) and len(indices) <= _MAX_PYTHON_VALUES:
        texts = values.to_pylist()
        return create_string_array([texts[index] for index in indices.tolist()])
    return values.take(convert_to_arrow(indices))


def encode_distinct_values(values: pa.Array) -> tuple[pa.Array, IntArray]:
    """Return the distinct `values` (null included) in order of first occurrence, and each value's index in them."""
    if _is_small_string_array(values):
        texts = values.to_pylist()
        code_by_text = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return create_string_array(list(code_by_text)), np.array(
            [code_by_text[text] for text in texts], get_code_dtype(len(code_by_text))
        )
    encoded = values.dictionary_encode("encode")
    return encoded.dictionary, convert_to_numpy(encoded.indices, np.int32).astype(
        get_code_dtype(len(encoded.dictionary))
    )


def _is_small_string_array(values: pa.Array) -> bool:
    """Return whether Python handles `values` faster than importing `pyarrow.compute`, a quarter of a small job."""
    return bool(
        values.type == pa.string() and len(values) <= _MAX_PYTHON_VALUES and "pyarrow.compute" not in sys.modules
    )


def validate_text_size(byte_count: int) -> None:
    if byte_count > MAX_TEXT_BYTES:
        cause = f"a column has about {byte_count:,} bytes of text, which exceeds the limit of 2 GB"
        raise InputError(cause, "Remove that column from the table.")


def get_stored_kind(data_type: pa.DataType) -> StoredKind | None:
    """Return the numeric kind of `data_type`, or None for text, booleans and nested types."""
    if data_type == pa.string():
        return None
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        return "number"
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        return "date"
    if pa.types.is_time(data_type):
        return "time"
    return "duration" if pa.types.is_duration(data_type) else None


def convert_to_numbers(values: pa.Array) -> FloatArray:
    """Return numeric `values` as floats: seconds for dates, times and durations, and NaN for null."""
    data_type = values.type
    numbers: FloatArray
    if data_type == pa.float64():
        numbers = convert_to_numpy(values, np.float64)
    elif pa.types.is_integer(data_type):
        numbers = convert_to_numpy(values, data_type.to_pandas_dtype()).astype(np.float64)
    elif get_stored_kind(data_type) == "number":
        # Casting through the shortest decimal text maps a float32 or decimal 0.3 to exactly the float64 0.3.
        numbers = convert_to_numpy(values.cast(pa.string()).cast(pa.float64()), np.float64)
    elif data_type == pa.date32():
        numbers = convert_to_numpy(values, np.int32) * float(_SECONDS_PER_DAY)
    else:
        ticks_per_second = _TICKS_PER_SECOND["ms" if data_type == pa.date64() else data_type.unit]
        seconds, ticks = np.divmod(convert_to_numpy(values, f"int{data_type.bit_width}"), ticks_per_second)
        numbers = seconds + ticks / ticks_per_second  # Two terms, so that rounding is independent of the unit.
    if not values.null_count:
        return numbers
    validity = np.unpackbits(np.frombuffer(values.buffers()[0], np.uint8), bitorder="little")
    return np.where(validity[values.offset : values.offset + len(values)], numbers, math.nan)


def has_rounding_collisions(values: pa.Array) -> bool:
    """Return whether distinct decimal or temporal `values` are equal as floats, or as dates in microseconds."""
    if not pa.types.is_decimal(values.type) and getattr(values.type, "unit", None) not in ("us", "ns"):
        return False
    numbers = convert_to_numbers(values.unique().drop_null())
    if pa.types.is_timestamp(values.type):
        fractions, seconds = np.modf(numbers)
        numbers = seconds + fractions.round(6)  # The label of a date has six decimals.
    return len(np.unique(numbers)) < len(numbers)


def convert_to_strings(values: pa.Array) -> pa.Array:
    """Return `values` as text that is independent of their storage unit."""
    data_type = values.type
    if data_type == pa.string():
        return values
    if pa.types.is_duration(data_type):
        ticks_per_second = _TICKS_PER_SECOND[data_type.unit]
        durations = values.view(pa.int64()).to_pylist()
        return create_string_array(
            [None if ticks is None else format_duration(ticks, ticks_per_second) for ticks in durations]
        )
    if pa.types.is_timestamp(data_type) or pa.types.is_time(data_type):
        try:
            texts = values.cast(pa.string())
        except pa.ArrowInvalid:  # The time zone is unknown. Arrow stores UTC, so the instants do not depend on it.
            texts = values.view(pa.timestamp(data_type.unit, "UTC")).cast(pa.string())
        trailing_zeros = r"(?:(\.\d*[1-9])|\.)0*(Z|[-+]\d+)?$"
        return pc.replace_substring_regex(texts, trailing_zeros, r"\1\2")
    return values.cast(pa.string())


def format_duration(ticks: int, ticks_per_second: int) -> str:
    """Return a duration of `ticks` as H:MM:SS, with fractional seconds if it has any.

    >>> format_duration(93_784_500, 1000), format_duration(-60, 1)
    ('26:03:04.5', '-0:01:00')
    """
    seconds, subsecond_ticks = divmod(abs(ticks), ticks_per_second)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    fraction = f".{subsecond_ticks * 10**9 // ticks_per_second:09}".rstrip("0") if subsecond_ticks else ""
    return f"{'-' if ticks < 0 else ''}{hours}:{minutes:02}:{seconds:02}{fraction}"
