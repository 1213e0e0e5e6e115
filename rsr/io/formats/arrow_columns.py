"""Conversion of Arrow and NumPy arrays to raw columns that keep their data type."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pandas
lazy import pyarrow.compute as pc

from rsr.io.arrow import (
    MAX_TEXT_BYTES,
    convert_to_arrow,
    convert_to_numpy,
    create_string_array,
    get_stored_kind,
    validate_text_size,
)
from rsr.io.raw_table import RawColumn

_SAMPLE_SIZE = 2000
_STRING_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TEXT_EXTENSION_NAMES = ("pandas.interval", "pandas.period", "arrow.uuid")  # Their values are read as text.


def restore_pandas_type(field: pa.Field, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `cells` as intervals or periods if `field` declares that type, which Arrow ignores until registered."""
    if (field.metadata or {}).get(b"ARROW:extension:name") not in (b"pandas.interval", b"pandas.period"):
        return cells
    pa.array(pandas.array([], "period[D]"))  # On the first conversion, pandas registers both types.
    return pa.table(pa.RecordBatchReader.from_stream(pa.table([cells], pa.schema([field])))).column(0)


def convert_arrow_column(name: str, cells: pa.Array | pa.ChunkedArray, is_category: bool = True) -> RawColumn:
    """Return `cells` as a column. With `is_category`, dictionary encoding means a category, not just compression."""
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if pa.types.is_run_end_encoded(cells.type):
        cells = pc.run_end_decode(cells)
    if is_text_type(cells.type) and cells.get_total_buffer_size() > MAX_TEXT_BYTES:
        return convert_arrow_column(name, cells.dictionary_encode(), is_category=False)
    value_type = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not _is_comparable_type(value_type):
        return RawColumn(name, cells.combine_chunks(), np.arange(len(cells)), "nested")
    if pa.types.is_dictionary(cells.type) and len(cells):
        column = RawColumn.concatenate_chunks(
            [_convert_dictionary_chunk(name, chunk) for chunk in cells.chunks if len(chunk)]
        )
        if is_category:
            column = replace(column, declared_type="category", categories=_collect_categories(cells))
    elif pa.types.is_integer(cells.type) and not cells.null_count:
        return convert_integer_column(name, convert_to_numpy(cells.combine_chunks(), value_type.to_pandas_dtype()))
    else:
        values = cells.combine_chunks()
        extension_entries = values if getattr(values.type, "extension_name", None) in _TEXT_EXTENSION_NAMES else None
        column = RawColumn(name, _normalize_type(values), None, extension_entries=extension_entries)
        column = _deduplicate_if_repetitive(column)
    if value_type == pa.bool_():
        return replace(column, declared_type="category")
    return replace(column, is_text=is_text_type(value_type))


def convert_integer_column(name: str, cells: NDArray[Any]) -> RawColumn:
    """Return integer `cells` as a column. A small range is encoded by offset, several times faster than by hash."""
    if not len(cells):
        return RawColumn(name, convert_to_arrow(cells), None)
    minimum, maximum = int(cells.min()), int(cells.max())
    if maximum - minimum >= 256:
        return _deduplicate_if_repetitive(RawColumn(name, convert_to_arrow(cells), None))
    codes = np.subtract(cells, cells.dtype.type(minimum), out=np.empty(len(cells), np.uint8), casting="unsafe")
    entries = convert_to_arrow(np.array(range(minimum, maximum + 1), cells.dtype))
    column = RawColumn(name, entries, codes)
    uses_all_entries = np.count_nonzero(np.bincount(codes[:4096])) == len(entries)
    return column if uses_all_entries else column.take_rows(np.arange(len(codes)))


def is_text_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a string or binary type; older Parquet files store strings as binary."""
    return data_type in _STRING_TYPES or data_type in _BINARY_TYPES or pa.types.is_fixed_size_binary(data_type)


def _is_comparable_type(data_type: pa.DataType) -> bool:
    if isinstance(data_type, pa.BaseExtensionType):
        return data_type.extension_name == "pandas.interval" or _is_comparable_type(data_type.storage_type)
    return bool(get_stored_kind(data_type)) or is_text_type(data_type) or data_type in (pa.bool_(), pa.null())


def _deduplicate_if_repetitive(column: RawColumn) -> RawColumn:
    """Return `column` dictionary-encoded, unless it is long and its first values are mostly distinct."""
    if column.row_count < _SAMPLE_SIZE or len(column.entries.slice(0, _SAMPLE_SIZE).unique()) < 0.75 * _SAMPLE_SIZE:
        return column.deduplicated
    return column


def _convert_dictionary_chunk(name: str, chunk: pa.DictionaryArray) -> RawColumn:
    """Return a column whose entries are the values used in `chunk`, null included, in order of first occurrence."""
    index_column = RawColumn(name, chunk.indices, None).deduplicated
    return replace(index_column, entries=_normalize_type(chunk.dictionary).take(index_column.entries))


def _collect_categories(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    """Return an empty array whose dictionary is the union of the dictionaries of `cells`."""
    values = pa.concat_arrays([_normalize_type(chunk.dictionary) for chunk in cells.chunks]).unique().drop_null()
    return pa.DictionaryArray.from_arrays(convert_to_arrow(np.empty(0, np.int32)), values, ordered=cells.type.ordered)


def _normalize_type(values: pa.Array) -> pa.Array:
    """Return `values` in a type that Arrow's compute functions support."""
    data_type = values.type
    if isinstance(data_type, pa.BaseExtensionType):
        return _convert_extension_array(values)
    if pa.types.is_dictionary(data_type):
        return _normalize_type(values.dictionary).take(values.indices)
    if is_text_type(data_type):
        return _decode_text(values)
    if data_type == pa.null():
        return values.cast(pa.string())
    if data_type == pa.float16():
        return values.cast(pa.float32())
    if pa.types.is_decimal(data_type) and data_type.bit_width < 128:
        return values.cast(pa.decimal128(data_type.precision, data_type.scale))
    return values


def _convert_extension_array(values: pa.Array) -> pa.Array:
    """Return `values` as strings if they are intervals, periods or UUIDs, and otherwise in their storage type."""
    if values.type.extension_name not in _TEXT_EXTENSION_NAMES:
        return _normalize_type(values.storage)
    cells = values.to_pylist() if values.type == pa.uuid() else values.type.to_pandas_dtype().__from_arrow__(values)
    null_mask = values.is_null().to_pylist()
    return create_string_array([None if is_null else str(cell) for cell, is_null in zip(cells, null_mask, strict=True)])


def _decode_text(values: pa.Array) -> pa.Array:
    """Return `values` as strings. Invalid UTF-8 is escaped, as in `caf\\xe9`, so distinct values stay distinct."""
    validate_text_size(values.nbytes)
    try:
        texts = values.cast(pa.string())
        texts.validate(full=True)
    except pa.ArrowInvalid:
        cells = values.cast(pa.large_binary()).to_pylist()
        return create_string_array([None if cell is None else cell.decode(errors="backslashreplace") for cell in cells])
    return texts
