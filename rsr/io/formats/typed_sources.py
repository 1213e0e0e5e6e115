"""Readers of sources with typed columns: Parquet files, DataFrames, Arrow tables, arrays and sparse matrices."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import accumulate, batched
from json import JSONDecodeError
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import FileOptions
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io import limits
from rsr.io.arrow import convert_to_arrow
from rsr.io.formats.arrow_columns import convert_arrow_column, convert_integer_column, is_text_type, restore_pandas_type
from rsr.io.formats.object_columns import convert_object_column
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import Source

LABEL_METADATA = {b"rsr": b"label"}  # marks a Parquet field whose cells are literal labels
_IN_MEMORY_NAME = "the table"  # the name of an in-memory input in messages
_MAX_BATCH_CELLS = 1 << 23  # A Parquet cell takes eight bytes until it is encoded.
_UNNAMED_INDEX_PATTERN = re.compile(r"__index_level_\d+__|__null_dask_index__")  # as Arrow and Dask store it


class _RangeIndex(msgspec.Struct):
    """A pandas `RangeIndex`, which Arrow stores in the schema instead of a field."""

    name: Any
    start: int
    stop: int
    step: int


class _PandasMetadata(msgspec.Struct):
    """The part of a schema's pandas metadata that describes the index. A string is the name of a field."""

    index_columns: tuple[str | _RangeIndex, ...] = ()


@contextmanager
def _open_parquet(source: Source, dictionary_columns: Sequence[str] = ()) -> Iterator[Any]:
    """Yield `source` as a ParquetFile that keeps `dictionary_columns` encoded. Arrow errors become InputError."""
    with source.open_stream() as stream:
        try:
            # In nanoseconds, Arrow's default for legacy INT96 timestamps, years after 2262 overflow.
            yield pq.ParquetFile(stream, read_dictionary=dictionary_columns, coerce_int96_timestamp_unit="us")
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, JSONDecodeError) as error:  # pandas stores a type's parameters as JSON.
            fix = "The file is corrupt or in another format; see --format."
            raise source.create_error(f"cannot be read as Parquet ({str(error).strip().rstrip('.')})", fix) from None


def read_parquet(source: Source, group_indices: list[int] | None = None) -> RawTable:
    """Return the rows of `source` in the row groups `group_indices`, by default all."""
    with _open_parquet(source) as file:
        schema = file.schema_arrow
        group_indices = list(range(file.num_row_groups)) if group_indices is None else group_indices
        all_groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    groups = [all_groups[index] for index in group_indices]
    group_offsets = [0, *accumulate(group.num_rows for group in all_groups)]
    row_count = sum(group.num_rows for group in groups)
    if not row_count:
        empty_table = read_arrow_table(schema.empty_table().replace_schema_metadata(), source.name)
        return _add_pandas_index(empty_table, schema, group_offsets[-1], [slice(0)])
    fields = _get_data_fields(schema)
    limits.validate_column_count(len(fields), source.name)
    max_group_bytes = max(group.total_byte_size for group in groups)
    limits.validate_memory(max(limits.estimate_table_bytes(row_count, len(fields)), max_group_bytes), source.name)

    # Text stays dictionary-encoded: once decoded, a small file could exhaust memory.
    text_names = [field.name for field in fields.values() if is_text_type(field.type)]
    has_unique_names = len(set(schema.names)) == len(schema)
    batch_size = max(1, _MAX_BATCH_CELLS // row_count if has_unique_names else len(fields))
    columns = []
    with _open_parquet(source, text_names) as file:
        for batch_fields in batched(fields.values(), batch_size, strict=False):
            if len(batch_fields) == len(fields):
                batch = file.read_row_groups(group_indices).select(list(fields))
            else:
                names = [field.name for field in batch_fields]
                batch = file.read_row_groups(group_indices, names).select(names)
            columns += _convert_arrow_columns(batch_fields, batch)
    row_ranges = [slice(group_offsets[index], group_offsets[index + 1]) for index in group_indices]
    return _add_pandas_index(RawTable(source.name, tuple(columns)), schema, group_offsets[-1], row_ranges)


def batch_row_groups(source: Source, cells_per_batch: int) -> list[list[int]]:
    """Return the row group indices of the Parquet file `source`, in batches of about `cells_per_batch` cells."""
    batches: dict[int, list[int]] = {}
    cell_count = 0
    with _open_parquet(source) as file:
        for index in range(file.num_row_groups):
            batches.setdefault(cell_count // cells_per_batch, []).append(index)
            cell_count += file.metadata.row_group(index).num_rows * len(file.schema)
    return list(batches.values()) or [[]]


def read_arrow_table(table: pa.Table, source_name: str) -> RawTable:
    """Return the Arrow `table` as a raw table, with a pandas index only if it is named."""
    fields = _get_data_fields(table.schema)
    columns = _convert_arrow_columns(list(fields.values()), table.select(list(fields)))
    return _add_pandas_index(RawTable(source_name, tuple(columns)), table.schema, table.num_rows, [slice(None)])


def _get_data_fields(schema: pa.Schema) -> dict[int, pa.Field]:
    """Return the fields of `schema` by position, except an unnamed pandas index."""
    return {position: field for position, field in enumerate(schema) if not _is_unnamed_index(field.name)}


def _is_unnamed_index(name: Any) -> bool:
    return name is None or bool(_UNNAMED_INDEX_PATTERN.fullmatch(str(name)))


def _add_pandas_index(table: RawTable, schema: pa.Schema, total_row_count: int, row_ranges: list[slice]) -> RawTable:
    """Return `table` with the index columns that `schema` declares marked, and a named `RangeIndex` appended.

    `table` holds the `row_ranges` of a source with `total_row_count` rows.
    """
    try:
        levels = msgspec.json.decode((schema.metadata or {}).get(b"pandas", b"{}"), type=_PandasMetadata).index_columns
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return replace(table, notes=(f"Ignored invalid pandas metadata ({error}); an index is an ordinary column.",))
    columns = [replace(column, is_index=True) if column.name in levels else column for column in table.columns]
    for level in levels:
        if isinstance(level, str) or _is_unnamed_index(level.name) or str(level.name) in table.names:
            continue
        # Arrow keeps the metadata of a table that it filters or splits, so the range may be outdated.
        if level.step and -((level.start - level.stop) // level.step) == total_row_count:
            values = range(level.start, level.stop, level.step)
            cells = np.concatenate([np.fromiter(values[row_range], np.int64) for row_range in row_ranges])
            columns.append(replace(convert_integer_column(str(level.name), cells), is_index=True))
    return replace(table, columns=tuple(columns))


def _convert_arrow_columns(fields: Sequence[pa.Field], table: pa.Table) -> list[RawColumn]:
    """Return the raw columns of `table`, whose declared types are in `fields`."""

    def convert_field(index: int) -> RawColumn:
        field = fields[index]
        cells = restore_pandas_type(field, table.column(index))
        column = convert_arrow_column(field.name, cells, is_category=pa.types.is_dictionary(field.type))
        return replace(column, declared_type="label") if field.metadata == LABEL_METADATA else column

    return map_in_threads(convert_field, range(len(fields)), should_parallelize(table.num_rows))


def read_in_memory_table(data: Any) -> RawTable:
    """Return the raw table of `data`: a DataFrame, a mapping of names to columns, an array or a sparse matrix."""
    has_header = True
    index_columns = []
    if isinstance(data, Mapping):
        named_cells = _list_mapping_columns(data)
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        named_cells = list(data.items())
        index_columns = _convert_named_index(data)
    elif hasattr(data, "__arrow_c_stream__"):
        return read_arrow_table(_import_arrow_stream(data), _IN_MEMORY_NAME)
    elif hasattr(data, "tocsc") and data.ndim == 2:
        return RawTable(_IN_MEMORY_NAME, tuple(_iterate_sparse_columns(data)), file_options=FileOptions(header=False))
    elif isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype.names:
        named_cells = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        array = np.asarray(data) if isinstance(data, np.matrix) else data
        named_cells = [("", cells) for cells in array.T]
        has_header = False
    else:
        raise TypeError(f"a table is a path, a DataFrame, a mapping or a 2-D array, not {type(data).__name__}")
    lengths = {len(cells) for _, cells in named_cells}
    if len(lengths) > 1:
        raise InputError("the columns differ in length", "Give every column one cell per row.", _IN_MEMORY_NAME)
    row_count = max(lengths, default=0)
    columns = map_in_threads(
        lambda pair: _convert_column(str(pair[0]), pair[1]), named_cells, should_parallelize(row_count)
    )
    return RawTable(_IN_MEMORY_NAME, (*columns, *index_columns), file_options=FileOptions(header=has_header))


def _convert_named_index(frame: Any) -> list[RawColumn]:
    """Return a column for each index level of the pandas `frame` that has a name, unless a column has that name."""
    column_names = set(map(str, frame.columns))
    return [
        replace(_convert_column(str(name), frame.index.get_level_values(level).to_series()), is_index=True)
        for level, name in enumerate(frame.index.names)
        if not _is_unnamed_index(name) and str(name) not in column_names
    ]


def _import_arrow_stream(frame: Any) -> pa.Table:
    try:
        return pa.table(frame)
    except pa.ArrowInvalid as error:  # for example, the Int128 type of Polars
        fix = "Cast its columns to common types."
        raise InputError(f"cannot be converted to an Arrow table ({error})", fix, _IN_MEMORY_NAME) from None


def _list_mapping_columns(data: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Return (name, cells) per column of `data`: a sequence, or a mapping by row as from `DataFrame.to_dict()`."""
    row_keys = dict.fromkeys(key for cells in data.values() if isinstance(cells, Mapping) for key in cells)
    named_cells = []
    for name, cells in data.items():
        if isinstance(cells, str | bytes | Set) or not hasattr(cells, "__len__"):
            cause = f"column {quote_value(name)} is a {type(cells).__name__}"
            raise InputError(cause, "Pass each column as a list of cells.", _IN_MEMORY_NAME)
        named_cells.append((name, list(map(cells.get, row_keys)) if isinstance(cells, Mapping) else cells))
    return named_cells


def _convert_column(name: str, cells: Any) -> RawColumn:
    """Return `cells`, any one-dimensional array or sequence, as a raw column."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return convert_arrow_column(name, cells)
    dtype = getattr(cells, "dtype", None)
    if hasattr(dtype, "fill_value"):  # a sparse pandas column
        return _convert_column(name, np.asarray(cells))
    if isinstance(dtype, np.dtype):
        if not dtype.isnative:
            cells = cells.astype(dtype.newbyteorder("="))
        if dtype.kind in "iu" and not np.ma.isMaskedArray(cells):
            return convert_integer_column(name, np.ascontiguousarray(cells))
    elif hasattr(cells, "__arrow_c_stream__") and not hasattr(cells, "iloc"):
        return convert_arrow_column(name, pa.chunked_array(cells))
    has_objects = dtype is None or dtype == np.dtype(object)
    # Arrow would coerce mixed objects to the first type: a datetime after a date would lose its time.
    has_mixed_types = has_objects and len(set(map(type, cells)) - {type(None)}) > 1
    if not has_mixed_types:
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            return convert_arrow_column(name, pa.array(cells, from_pandas=True))
    objects = list(cells)
    if any(isinstance(cell, list | dict | set | np.ndarray) and cell is not np.ma.masked for cell in objects):
        return replace(RawColumn.create_from_texts(name, list(map(str, objects))), declared_type="nested")
    return convert_object_column(name, objects)


def _iterate_sparse_columns(matrix: Any) -> Iterator[RawColumn]:
    row_count, width = matrix.shape
    limits.validate_column_count(width, _IN_MEMORY_NAME)
    stored_bytes = matrix.nnz * matrix.dtype.itemsize
    if row_count > limits.compute_max_sparse_rows(width, stored_bytes):
        raise limits.create_sparse_limit_error(width, stored_bytes, _IN_MEMORY_NAME)
    matrix = matrix.tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    values, value_codes = np.unique(matrix.data, return_inverse=True)
    entries = convert_to_arrow(np.concatenate([np.zeros(1, values.dtype), values]))
    for column in RawColumn.create_from_sparse(entries, row_count, matrix.indptr, matrix.indices, value_codes + 1):
        yield replace(column, declared_type="category") if values.dtype == bool else column
