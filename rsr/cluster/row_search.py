"""A distributed row search, which treats each chunk as an independent dataset."""

from collections.abc import Sequence
from functools import partial

from rsr.cluster.reading.lookups import ChunkColumnReader
from rsr.cluster.reading.remote_table import RemoteTable
from rsr.io.chunks import Chunk
from rsr.pipeline.backend import RowFinder, RowMatches
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import ParsedColumn


def find_remote_rows(
    remote_table: RemoteTable,
    find_rows: RowFinder,
    conditions: Sequence[ParsedColumn],
    decisions: Sequence[ParsedColumn],
) -> RowMatches:
    """Return the rows of `remote_table` that `find_rows` selects from the columns `conditions` and `decisions`."""
    condition_readers = [remote_table.create_reader(column.encoding) for column in conditions]
    decision_readers = [remote_table.create_reader(column.encoding) for column in decisions]
    search_chunk = partial(_search_chunk, find_rows, condition_readers, decision_readers)
    matches = remote_table.gather_chunks(search_chunk, remote_table.split_offsets.tolist())
    return RowMatches(
        sum(match.total_count for match in matches), [row for match in matches for row in match.first_row_numbers]
    )


def _search_chunk(
    find_rows: RowFinder,
    condition_readers: list[ChunkColumnReader],
    decision_readers: list[ChunkColumnReader],
    chunk: Chunk,
    split_offset: int,
) -> RowMatches:
    table = chunk.table
    if not table.row_count:
        return RowMatches(0, [])
    dataset = Dataset(
        source=table,
        raw=table,
        options=[*condition_readers, *decision_readers][0].options,
        conditions=tuple(reader.read_column(table) for reader in condition_readers),
        decisions=tuple(reader.read_column(table) for reader in decision_readers),
        excluded_columns={},
        notes=(),
    )
    row_indices = find_rows(dataset)
    split_rows = row_indices if table.source_rows is None else table.source_rows[row_indices]
    return RowMatches.create_from_row_numbers(split_offset + split_rows + 1)
