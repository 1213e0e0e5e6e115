"""Output of a table chunk by chunk, as CSV, TSV or Parquet. The file is written whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.io.arrow import create_string_array
from rsr.io.atomic import PathLike, replace_atomically
from rsr.io.chunks import cast_entries, find_common_type
from rsr.io.formats.arrow_columns import convert_arrow_column
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import get_opener, split_suffixes
from rsr.io.write import build_typed_table, get_output_format, write_delimited


@contextmanager
def open_chunk_writer(target: PathLike) -> Iterator[Callable[[RawTable], None]]:
    """Yield a function that appends a chunk to `target`, which is replaced only if the block succeeds."""
    file_format = get_output_format(target)
    with replace_atomically(target) as path:
        if file_format == "parquet":
            with TemporaryFile(dir=path.parent) as stream:  # The default directory may be in memory.
                spool = _ParquetSpool(stream)
                yield spool.append_chunk
                spool.write_parquet(path)
        else:
            with get_opener(split_suffixes(target)[1])(path, "wb") as stream:
                yield _DelimitedWriter(stream, file_format).append_chunk


class _DelimitedWriter:
    """Writes the header and the delimiter that the first chunk determines."""

    def __init__(self, stream: BinaryIO, file_format: str) -> None:
        self._stream = stream
        self._file_format = file_format
        self._decimal_comma: bool | None = None

    def append_chunk(self, table: RawTable) -> None:
        is_first = self._decimal_comma is None
        if self._decimal_comma is None:
            self._decimal_comma = table.decimal_comma
        write_delimited(replace(table, decimal_comma=self._decimal_comma), self._stream, self._file_format, is_first)


class _ParquetSpool:
    """Holds the chunks in `stream` until each column's type is known: the last chunk can turn numbers into text."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._chunk_sizes: list[int] = []
        self._chunk_fields: list[list[pa.Field | None]] = []  # None if the chunk has no value in the column
        self._first_schema: pa.Schema = None

    def append_chunk(self, table: RawTable) -> None:
        self._chunk_fields.append(list(map(_infer_field, table.columns)))
        arrow_table = build_typed_table(table, keep_text=True)
        self._first_schema = self._first_schema or arrow_table.schema
        start = self._stream.tell()
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(self._stream, arrow_table.schema, options=options) as writer:
            writer.write_table(arrow_table)
        self._chunk_sizes.append(self._stream.tell() - start)

    def write_parquet(self, path: Path) -> None:
        fields_by_column = zip(*self._chunk_fields, strict=True)
        schema = pa.schema(map(_merge_fields, self._first_schema, fields_by_column, strict=True))
        self._stream.seek(0)
        with pq.ParquetWriter(path, schema) as writer:
            for size in self._chunk_sizes:
                batch = pa.ipc.open_stream(self._stream.read(size)).read_next_batch()
                arrays = list(map(_cast_cells, batch.columns, schema, strict=True))
                writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def _infer_field(column: RawColumn) -> pa.Field | None:
    """Return the field that `column` would have in a file of its own, or None if it has no value."""
    if _nullify_empty_text(column.entries).null_count == len(column.entries):
        return None
    return build_typed_table(RawTable("", (replace(column, codes=None),))).field(0)


def _merge_fields(default: pa.Field, chunk_fields: tuple[pa.Field | None, ...]) -> pa.Field:
    fields = [field for field in chunk_fields if field is not None] or [default]
    types = {field.type for field in fields}
    return fields[0] if len(types) == 1 else fields[0].with_type(find_common_type(types))


def _nullify_empty_text(cells: pa.Array) -> pa.Array:
    empty, null = create_string_array(["", None])
    return pc.if_else(pc.equal(cells, empty), null, cells) if cells.type == pa.string() else cells


def _cast_cells(cells: pa.Array, field: pa.Field) -> pa.Array:
    if cells.type == field.type:
        return cells
    if isinstance(cells.type, pa.BaseExtensionType):  # A cast would yield the storage, such as the bytes of a UUID.
        cells = convert_arrow_column(field.name, cells).expand_cells()
    try:
        return cast_entries(RawColumn(field.name, _nullify_empty_text(cells), None), field.type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        cause = f"column {quote_value(field.name)} cannot be cast to {field.type}, its type in other files"
        raise InputError(cause, "Store the column with the same type in all files.") from None
