"""Picklable functions with which a worker applies the client's parsing and encoding of a column to its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rsr.base.arrays import BoolArray, IntArray, get_code_dtype
from rsr.base.options import ReadOptions
from rsr.base.table import Attribute, Encoding
from rsr.io.arrow import convert_to_numpy
from rsr.io.chunks import Chunk
from rsr.io.raw_table import RawTable
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser

# Maps a chunk's table to one number or flag per row, consistently across workers.
type RowLookup = Callable[[RawTable], NDArray[Any]]


@dataclass(frozen=True)
class EntryLookup:
    """A `RowLookup` that maps `entries` to `entry_values`, for a column whose entries are all in the profile."""

    column_index: int
    entries: pa.Array
    entry_values: NDArray[Any]

    def __call__(self, table: RawTable) -> NDArray[Any]:
        column = table.columns[self.column_index]
        profile_indices = convert_to_numpy(pc.index_in(column.entries, self.entries), np.int32)
        return column.expand_to_rows(self.entry_values.take(profile_indices))


@dataclass(frozen=True)
class ChunkColumnReader:
    """Parses a column with the same `encoding` on every worker, for when the profile has only a sample of it."""

    column_index: int
    encoding: Encoding
    options: ReadOptions  # Without `na`: `encoding` has this column's missing-value tokens.

    def read_column(self, table: RawTable) -> ParsedColumn:
        column = replace(table.columns[self.column_index], name=self.encoding.name)
        return ColumnParser(table, self.options).parse_with_encoding(column, self.encoding)

    def read_numeric_column(self, table: RawTable) -> NumericColumn:
        column = self.read_column(table)
        if not isinstance(column, NumericColumn):
            raise TypeError(f"column {self.encoding.name!r} has a nominal encoding, expected a numeric one")
        return column

    def flag_missing_rows(self, table: RawTable) -> BoolArray:
        is_missing = self.read_column(table).flag_missing_rows()
        return np.zeros(table.row_count, bool) if is_missing is None else is_missing

    def read_codes(self, attribute: Attribute, table: RawTable) -> IntArray:
        """Return each row's code in the binned `attribute`. Codes are remapped, since `table` may lack some bins."""
        chunk_attribute, chunk_codes = self.read_column(table).encode_values(self.encoding.cuts)
        code_map = [attribute.labels.index(label) for label in chunk_attribute.labels]
        return np.array(code_map, get_code_dtype(attribute.value_count)).take(chunk_codes)


def drop_flagged_rows(flag_lookups: Sequence[RowLookup], chunk: Chunk) -> Chunk:
    """Return `chunk` without the rows that any of `flag_lookups` flags."""
    is_dropped = np.logical_or.reduce([lookup(chunk.table) for lookup in flag_lookups])
    return chunk.take_rows(np.flatnonzero(~is_dropped))
