"""A table whose cells are on the workers, and its profile on the client."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsr.base.arrays import IntArray, get_code_dtype
from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import ReadOptions
from rsr.base.table import Attribute, Encoding
from rsr.cluster.reading.chunk_tasks import ChunkLoader, extract_columns, locate_entry_error
from rsr.cluster.reading.lookups import ChunkColumnReader, EntryLookup, RowLookup, drop_flagged_rows
from rsr.cluster.reading.profiles import TableProfile, merge_profiles, profile_chunk
from rsr.cluster.scheduling import Cluster, Future
from rsr.io.arrow import convert_to_arrow
from rsr.io.chunks import Chunk, cast_columns, finalize_table, find_common_type
from rsr.io.formats import cleanup
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.inputs import TableInput
from rsr.pipeline.loading import assign_saved_names
from rsr.preprocessing.values.column import ParsedColumn
from rsr.serialization.table import SavedTable

_MAX_PROFILE_ENTRIES = 4_000_000  # Over all columns. Reached with 1 GB of memory per thread.


class _RemoteRowSubset(NamedTuple):
    """Rows that were extracted from their chunks and are still on the workers."""

    row_indices: IntArray  # ascending
    chunks: list[Future]
    split_offsets: IntArray  # The index of the first row of each chunk's split.


class RemoteTable:
    """The rows of one input that have not been dropped, as chunks on the workers."""

    def __init__(
        self,
        cluster: Cluster,
        table_input: TableInput,
        load_chunks: ChunkLoader,
        options: ReadOptions,
        saved_table: SavedTable | None,
    ) -> None:
        self.cluster = cluster
        self._options = options
        self._load_chunks = load_chunks
        self._transforms: list[Callable[[Chunk], Chunk]] = []  # Replayed when the chunks are reloaded.
        self._chunks: list[Future] | None = self._load_chunks(None)
        self._retained_subset: _RemoteRowSubset | None = None

        profile = self._compute_profile()
        if profile.mismatched_columns:
            types = {index: find_common_type(profile.column_types[index]) for index in profile.mismatched_columns}
            self._transform_chunks(partial(cast_columns, types))
            profile = self._compute_profile()
        self._split_row_counts = profile.split_row_counts
        self.split_offsets = np.cumsum([0, *profile.split_row_counts[:-1]])  # among the input's data rows
        self.chunk_row_counts = profile.chunk_row_counts
        self._sampled_columns = profile.sampled_columns

        table = finalize_table(profile.table, table_input, saved_table.saved_layout if saved_table else None)
        indices_by_id = {id(column): index for index, column in enumerate(profile.table.columns)}
        indices = [indices_by_id[id(column)] for column in table.columns]
        table = cleanup.deduplicate_column_names(table)
        if saved_table:
            table = assign_saved_names(table, saved_table)
        self.column_indices = dict(zip(table.names, indices, strict=True))  # in the chunks
        self._profile_indices = {name: index for index, name in enumerate(table.names)}
        self.profile = ProfiledTable(**_get_raw_table_fields(table), remote_table=self)

    @property
    def chunk_offsets(self) -> list[int]:
        """The table index of each chunk's first row."""
        return [0, *accumulate(self.chunk_row_counts[:-1])]

    def _compute_profile(self) -> TableProfile:
        max_entries = min(_MAX_PROFILE_ENTRIES, self.cluster.chunk_bytes // 7)
        profiles = self.map_chunks(partial(profile_chunk, self._options, max_entries))
        merge = partial(merge_profiles, self._options, max_entries)
        return self.cluster.reduce_results(profiles, merge, is_large=True)

    def _transform_chunks(self, transform: Callable[[Chunk], Chunk]) -> None:
        self._chunks = self.map_chunks(transform)
        self._transforms.append(transform)

    def get_chunks(self, indices: Sequence[int] | None = None) -> list[Future]:
        """Return the chunks at `indices`, or all chunks. After `release_chunks`, they are reloaded from the input."""
        if self._chunks is not None:
            return self._chunks if indices is None else [self._chunks[index] for index in indices]
        chunks = self._load_chunks(indices)
        for transform in self._transforms:
            chunks = self.cluster.map_tasks(transform, chunks)
        return chunks

    def map_chunks(self, function: Callable[..., Any], *sequences: Sequence[Any], shared: Any = None) -> list[Future]:
        """Return the futures of `Cluster.map_tasks` over all chunks, zipped with `sequences`."""
        return self.cluster.map_tasks(function, self.get_chunks(), *sequences, shared=shared)

    def gather_chunks[T](self, function: Callable[..., T], *sequences: Sequence[Any], shared: Any = None) -> list[T]:
        """Return the results of `map_chunks` on the client."""
        return self.cluster.gather_results(self.map_chunks(function, *sequences, shared=shared))

    def release_chunks(self, retained_rows: IntArray | None = None) -> None:
        """Free the chunks, since the search needs only codes. `retained_rows` stay available to `fetch_cells`."""
        self._retained_subset = None if retained_rows is None else self._extract_rows(np.unique(retained_rows))
        self._chunks = None

    def drop_rows(self, flag_lookups: Sequence[RowLookup]) -> None:
        """Drop the rows that any of `flag_lookups` flags, and recompute `profile`."""
        self._transform_chunks(partial(drop_flagged_rows, flag_lookups))
        profile = self._compute_profile()
        self.chunk_row_counts = profile.chunk_row_counts
        self._sampled_columns = profile.sampled_columns
        columns = tuple(replace(profile.table.columns[index], name=name) for name, index in self.column_indices.items())
        self.profile = replace(self.profile, columns=columns)

    def get_profile_column(self, name: str) -> RawColumn:
        return self.profile.columns[self._profile_indices[name]]

    def is_sampled(self, name: str) -> bool:
        """Return whether the profile has only a sample of the entries of column `name`."""
        return self.column_indices[name] in self._sampled_columns

    def validate_not_sampled(self, name: str, fix: str) -> None:
        """Raise InputError with `fix` if the profile has only a sample of column `name`."""
        if self.is_sampled(name):
            cause = f"column {quote_value(name)} has too many distinct values to count them across a cluster"
            raise self.profile.create_error(
                cause, f"{fix} The limit is lower on workers with less than 1 GB per thread."
            )

    def create_entry_lookup(self, name: str, entry_values: NDArray[Any]) -> RowLookup:
        return EntryLookup(self.column_indices[name], self.get_profile_column(name).entries, entry_values)

    def create_reader(self, encoding: Encoding) -> ChunkColumnReader:
        return ChunkColumnReader(self.column_indices[encoding.name], encoding, replace(self._options, na=()))

    def create_missing_lookup(self, column: ParsedColumn) -> RowLookup:
        """Return a lookup that flags the missing cells of `column`, which was parsed from the profile."""
        name = column.encoding.name
        is_missing = column.flag_missing_rows()
        if self.is_sampled(name) or is_missing is None:
            return self.create_reader(column.encoding).flag_missing_rows
        return self.create_entry_lookup(name, is_missing)

    def create_code_lookup(self, attribute: Attribute, entry_codes: IntArray) -> RowLookup:
        """Return a lookup of each row's code in `attribute`, given the `entry_codes` of the profile's entries."""
        if attribute.encoding.cuts is None:
            self.validate_not_sampled(attribute.name, "Exclude it with --ignore, or bin it with --bins.")
        if self.is_sampled(attribute.name):
            return partial(self.create_reader(attribute.encoding).read_codes, attribute)
        return self.create_entry_lookup(attribute.name, entry_codes.astype(get_code_dtype(attribute.value_count)))

    def fetch_cells(self, row_indices: IntArray, names: Sequence[str]) -> RawTable:
        """Return the columns `names` at `row_indices`, which must not be empty, as a table on the client."""
        subset = self._retained_subset
        if subset is None or not np.isin(row_indices, subset.row_indices).all():
            subset = self._extract_rows(np.unique(row_indices))
        column_indices = [self.column_indices[name] for name in names]
        parts = self.cluster.compute_results(partial(extract_columns, column_indices), subset.chunks)

        columns = []
        for index, name in enumerate(names):
            column = RawColumn.concatenate_chunks([part.columns[index] for part in parts])
            profile_column = self.get_profile_column(name)
            columns.append(
                replace(column, name=name, declared_type=profile_column.declared_type, is_text=profile_column.is_text)
            )
        source_rows = [offset + part.source_rows for offset, part in zip(subset.split_offsets, parts, strict=True)]
        template = RawTable(**_get_raw_table_fields(self.profile))
        fetched = replace(template, columns=tuple(columns), source_rows=np.concatenate(source_rows))
        return fetched.take_rows(subset.row_indices.searchsorted(row_indices))

    def _extract_rows(self, row_indices: IntArray) -> _RemoteRowSubset:
        offsets = np.array(self.chunk_offsets)
        chunk_ids = offsets.searchsorted(row_indices, "right") - 1
        chunk_indices, first_occurrences = np.unique(chunk_ids, return_index=True)
        rows_by_chunk = np.split(row_indices - offsets[chunk_ids], first_occurrences[1:])
        chunks = self.cluster.map_tasks(Chunk.take_rows, self.get_chunks(chunk_indices.tolist()), rows_by_chunk)
        return _RemoteRowSubset(row_indices, chunks, self.split_offsets[chunk_indices])

    def get_source_rows(self, row_indices: IntArray) -> IntArray:
        """Return the indices among the input's data rows, including dropped ones, of the rows at `row_indices`."""
        if self.chunk_row_counts == self._split_row_counts or not row_indices.size:
            return row_indices
        source_rows = self.fetch_cells(row_indices.ravel(), []).source_rows
        assert source_rows is not None
        return source_rows.reshape(row_indices.shape)

    def parse_fetched_column(self, column: ParsedColumn, fetched: RawTable) -> ParsedColumn:
        """Return the values of `column`, which was parsed from the profile, for the rows of `fetched`."""
        name = column.encoding.name
        if self.is_sampled(name):
            reader = replace(self.create_reader(column.encoding), column_index=fetched.names.index(name))
            return reader.read_column(fetched)
        return replace(column.take_rows(self.find_entry_indices(name, fetched)), code_counts=None)

    def find_entry_indices(self, name: str, fetched: RawTable) -> IntArray:
        """Return, for each row of `fetched`, the index of its entry in the profile of column `name`."""
        entries = self.get_profile_column(name).entries
        return EntryLookup(fetched.names.index(name), entries, np.arange(len(entries)))(fetched)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProfiledTable(RawTable):
    """The distinct entries of each column of `remote_table`, with their row counts in `code_counts`.

    The local parsing rules run on this table, so labels, identifiers and bins equal those of a local run.
    """

    remote_table: RemoteTable

    def create_entry_error(self, column: RawColumn, entry_indices: Sequence[int], cause: str, fix: str) -> InputError:
        """Return an error at the first cell of `column` with one of `entries`. The workers look up its line."""
        remote_table = self.remote_table
        values = column.entries.take(convert_to_arrow(np.array(entry_indices)))
        locate_error = partial(locate_entry_error, remote_table.column_indices[column.name], values, cause, fix)
        errors = remote_table.cluster.compute_results(locate_error, remote_table.get_chunks())
        dropped_row_error = self.create_error(
            cause.replace("{cell}", repr(column.strings[entry_indices[0]].as_py())), fix
        )
        return next(filter(None, errors), dropped_row_error)


def _get_raw_table_fields(table: RawTable) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for field in fields(RawTable)}
