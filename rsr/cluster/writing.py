"""Distributed output: each chunk is written to a part file, and one worker concatenates the parts."""

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet

from rsr.base import progress
from rsr.base.errors import UsageError
from rsr.base.table import Encoding
from rsr.cluster.reading.remote_table import RemoteTable
from rsr.io.atomic import PathLike, replace_atomically
from rsr.io.chunks import Chunk
from rsr.io.raw_table import DeclaredType, RawTable
from rsr.io.sources.file import get_opener, split_suffixes
from rsr.io.sources.paths import is_url
from rsr.io.write import build_typed_table, get_output_format, validate_has_columns, write_delimited


class _OutputColumn(NamedTuple):
    """A column's index in the chunks, and the metadata inferred from the full table."""

    column_index: int
    name: str
    declared_type: DeclaredType
    encoding: Encoding | None


def validate_dask_output(output_path: PathLike) -> None:
    """Raise UsageError if Dask cannot write `output_path`."""
    if get_output_format(output_path) in ("arff", "xlsx"):
        raise UsageError(f"-o {output_path}: on Dask, the output must be .csv, .tsv or .parquet.")
    if is_url(str(output_path)):
        raise UsageError(f"-o {output_path}: the output must be a file path, not a URL.")


def write_remote_table(remote_table: RemoteTable, profile: RawTable, output_path: PathLike) -> None:
    """Write the columns of `remote_table` that `profile` contains to `output_path`, atomically."""
    validate_has_columns(profile)
    file_format = get_output_format(output_path)
    _, compression = split_suffixes(output_path)
    columns = [
        _OutputColumn(remote_table.column_indices[column.name], column.name, column.declared_type, column.encoding)
        for column in profile.columns
    ]
    write_chunk = partial(_write_chunk, columns, profile.decimal_comma, file_format, compression)
    progress.report_progress("Writing the table")
    with (
        replace_atomically(output_path) as staged,
        tempfile.TemporaryDirectory(prefix=".rsr-", dir=staged.parent) as directory,
    ):
        part_paths = [Path(directory, str(index)) for index in range(len(remote_table.chunk_row_counts))]
        remote_table.gather_chunks(write_chunk, part_paths)
        concatenate = _concatenate_parquet if file_format == "parquet" else _concatenate_bytes
        remote_table.cluster.compute_results(partial(concatenate, part_paths), [staged])


def _write_chunk(
    columns: list[_OutputColumn], decimal_comma: bool, file_format: str, compression: str, chunk: Chunk, path: Path
) -> None:
    raw_columns = tuple(
        replace(chunk.table.columns[index], name=name, declared_type=declared_type, encoding=encoding)
        for index, name, declared_type, encoding in columns
    )
    table = RawTable(chunk.table.source, raw_columns, decimal_comma=decimal_comma)
    if file_format == "parquet":
        pyarrow.parquet.write_table(build_typed_table(table, keep_text=True), path)
        return
    with get_opener(compression)(path, "wb") as stream:
        write_delimited(table, stream, file_format, header=path.name == "0")


def _concatenate_parquet(part_paths: list[Path], output_path: Path) -> None:
    schema = pyarrow.parquet.read_schema(part_paths[0])
    with pyarrow.parquet.ParquetWriter(output_path, schema) as writer:
        for path in part_paths:
            writer.write_table(pyarrow.parquet.ParquetFile(path).read().cast(schema))


def _concatenate_bytes(part_paths: list[Path], output_path: Path) -> None:
    """Copy `part_paths` into `output_path`. A concatenation of compressed streams is also a valid stream."""
    with output_path.open("wb") as output:
        for path in part_paths:
            with path.open("rb") as part:
                shutil.copyfileobj(part, output)
