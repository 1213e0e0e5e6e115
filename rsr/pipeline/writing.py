"""Table output, with type inference for ARFF, the one format that declares every column's type."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from rsr.base.options import ReadOptions
from rsr.io.atomic import PathLike
from rsr.io.formats.arff_writer import TypedColumn, TypedLabels, TypedNumbers
from rsr.io.raw_table import RawTable
from rsr.io.write import collect_output_notes, validate_has_columns, write_raw_table
from rsr.preprocessing.values.column import NominalColumn, NumericColumn
from rsr.preprocessing.values.column_parser import ColumnParser
lazy from rsr.io.chunk_writer import open_chunk_writer


def write_table(table: RawTable, target: PathLike, options: ReadOptions) -> list[str]:
    """Write `table` to `target`, inferring ARFF types under `options`. Return notes on what the format cannot store."""
    return write_raw_table(table, target, _iterate_typed_columns(table, options))


class TableWriter(ExitStack):
    """Writes the chunks of one table to `target`. Leaving its `with` block by an exception writes nothing."""

    def __init__(self, target: PathLike) -> None:
        super().__init__()
        self._target = target
        self._first_chunk: RawTable | None = None  # Retained while it may be the whole table.
        self._write_chunk: Callable[[RawTable], None] | None = None
        self._notes: list[str] = []

    def append_chunk(self, table: RawTable) -> None:
        validate_has_columns(table)
        self._notes = self._notes or collect_output_notes(table, self._target)
        if self._first_chunk is not None:
            self._write_chunk = self.enter_context(open_chunk_writer(self._target))
            self._write_chunk(self._first_chunk)
            self._first_chunk = None
        if self._write_chunk is None:
            self._first_chunk = table
        else:
            self._write_chunk(table)

    def commit_output(self, options: ReadOptions) -> list[str]:
        """Complete the file, inferring ARFF types under `options`. Return notes on what the format cannot store."""
        self.close()
        return self._notes if self._first_chunk is None else write_table(self._first_chunk, self._target, options)


def _iterate_typed_columns(table: RawTable, options: ReadOptions) -> Iterator[TypedColumn]:
    parser = ColumnParser(table, replace(options, bins="none"))
    for raw_column in table.columns:
        column = parser.parse_column_leniently(raw_column)
        if isinstance(column, NumericColumn) and (column.wildcard_indices or math.inf in abs(column.numbers)):
            column = parser.parse_as_nominal(raw_column)  # The numeric type of ARFF allows neither `*` nor infinity.
        if isinstance(column, NominalColumn):
            yield TypedLabels(column.labels, column.codes)
        else:
            yield TypedNumbers(column.numbers, column.codes, is_date=column.encoding.kind == "date")
