"""A table's cells as the source stores them, before any value is parsed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rsr.base.arrays import FloatArray, IntArray, get_code_dtype
from rsr.base.errors import InputError
from rsr.base.options import FileOptions
from rsr.base.table import Encoding
from rsr.io.arrow import (
    StoredKind,
    convert_to_arrow,
    convert_to_numbers,
    convert_to_numpy,
    convert_to_strings,
    create_string_array,
    encode_distinct_values,
    get_stored_kind,
    take_values,
    validate_text_size,
)

# The column type that the source declares. "label" cells are used verbatim; a "category" is never numeric.
DeclaredType = Literal["", "label", "category", "numeric", "date", "nested"]


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A dictionary-encoded column, so that each entry is parsed only once. Every entry occurs in some row."""

    name: str
    entries: pa.Array  # text, unless the source has types
    codes: IntArray | None  # None: one entry per row
    declared_type: DeclaredType = ""
    encoding: Encoding | None = None  # how the cells were parsed, for writers that declare column types
    code_counts: IntArray | None = None  # in a column profile, the number of rows that each code represents
    is_text: bool = False  # a typed source stores these cells as text
    mixed_type_numbers: FloatArray | None = None  # in a mixed-type column, each entry's number, or NaN for text
    categories: pa.DictionaryArray | None = None  # empty; preserves the source's categories and their order
    extension_entries: pa.Array | None = None  # the UUIDs, periods or intervals whose text is in `entries`
    is_index: bool = False  # a level of a pandas index. It follows the other columns, but is no default decision.

    @classmethod
    def create_from_texts(cls, name: str, cells: Sequence[str | None]) -> RawColumn:
        code_by_text = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_by_text.__getitem__, cells), get_code_dtype(len(code_by_text)), len(cells))
        return cls(name, create_string_array(list(code_by_text)), codes)

    @classmethod
    def create_from_arrow(cls, name: str, cells: pa.Array | pa.ChunkedArray) -> RawColumn:
        """Return a column of `cells`. If they are dictionary-encoded, no index may be null and no entry unused."""
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
        if not isinstance(cells, pa.DictionaryArray):
            return cls(name, cells, None)
        entries = cells.dictionary
        return cls(name, entries, convert_to_numpy(cells.indices, np.int32).astype(get_code_dtype(len(entries))))

    @classmethod
    def create_from_sparse(
        cls, entries: pa.Array, row_count: int, starts: IntArray, row_indices: IntArray, codes: IntArray
    ) -> Iterator[RawColumn]:
        """Yield the unnamed columns of a compressed sparse column matrix whose default cell is `entries[0]`.

        Column n stores `row_indices` and `codes` from `starts[n]` to `starts[n + 1]`.
        Columns that use the same entries share one array, which is then parsed only once.
        """
        shared_entries: dict[bytes, pa.Array] = {}
        for start, end in pairwise(starts.tolist()):
            stored_codes = codes[start:end]
            is_dense = len(stored_codes) == row_count
            used_codes = np.unique(stored_codes if is_dense else np.append(stored_codes, np.zeros(1, codes.dtype)))
            column_codes = np.zeros(row_count, get_code_dtype(len(used_codes)))
            column_codes[row_indices[start:end]] = used_codes.searchsorted(stored_codes)
            if (key := used_codes.tobytes()) not in shared_entries:
                shared_entries[key] = take_values(entries, used_codes)
            yield cls("", shared_entries[key], column_codes)

    @classmethod
    def concatenate_chunks(cls, chunks: Sequence[RawColumn]) -> RawColumn:
        """Return the concatenation of a column's `chunks`. If they have codes, its entries are distinct."""
        first_chunk = chunks[0]
        if first_chunk.entries.type == pa.string():
            validate_text_size(sum(chunk.entries.nbytes for chunk in chunks))
        entries = pa.concat_arrays([chunk.entries for chunk in chunks])
        extension_entries = _concatenate_extension_entries(chunks)
        if first_chunk.codes is None:
            return replace(first_chunk, entries=entries, extension_entries=extension_entries)
        merged_entries, merged_codes = encode_distinct_values(entries)
        codes = []
        numbers = None
        start = 0
        for chunk in chunks:
            code_mapping = merged_codes[start : start + len(chunk.entries)]
            codes.append(chunk.expand_to_rows(code_mapping))
            if chunk.mixed_type_numbers is not None:
                numbers = np.full(len(merged_entries), math.nan) if numbers is None else numbers
                numbers[code_mapping] = chunk.mixed_type_numbers
            start += len(chunk.entries)
        return replace(
            first_chunk,
            entries=merged_entries,
            codes=np.concatenate(codes),
            mixed_type_numbers=numbers,
            extension_entries=_take_distinct_entries(extension_entries, merged_codes),
        )

    @property
    def row_count(self) -> int:
        if self.code_counts is not None:
            return int(self.code_counts.sum())
        return len(self.entries if self.codes is None else self.codes)

    @property
    def may_be_default_decision(self) -> bool:
        return self.declared_type != "nested" and not self.is_index

    @cached_property
    def strings(self) -> pa.Array:
        """The entries as text."""
        if self.declared_type == "nested":  # Formatting nested values is slow, and no parser reads them.
            return pa.nulls(len(self.entries), pa.string())
        return convert_to_strings(self.entries)

    @property
    def stored_kind(self) -> StoredKind | None:
        """The numeric kind of the entries' Arrow type; None for text and booleans."""
        return get_stored_kind(self.entries.type)

    def get_stored_numbers(self) -> FloatArray | None:
        """Return each entry's stored number: seconds for a time, and NaN for text and null."""
        return convert_to_numbers(self.entries) if self.stored_kind else self.mixed_type_numbers

    def get_texts(self, max_count: int | None = None) -> list[str | None]:
        """Return the text of the first `max_count` entries, or of all."""
        if max_count is None or len(self.entries) <= max_count:
            return self._all_texts
        return replace(self, entries=self.entries.slice(0, max_count))._all_texts

    @cached_property
    def _all_texts(self) -> list[str | None]:
        texts: list[str | None] = self.strings.to_pylist()
        return texts

    @cached_property
    def deduplicated(self) -> RawColumn:
        """This column with distinct entries."""
        if self.codes is not None:
            return self
        entries, codes = encode_distinct_values(self.entries)
        extension_entries = _take_distinct_entries(self.extension_entries, codes)
        return replace(self, entries=entries, codes=codes, extension_entries=extension_entries)

    def expand_to_rows[Scalar: np.generic](self, entry_values: NDArray[Scalar]) -> NDArray[Scalar]:
        return entry_values if self.codes is None else entry_values.take(self.codes)

    def get_entry_index(self, row_index: int) -> int:
        return row_index if self.codes is None else int(self.codes[row_index])

    def get_entry_text(self, entry_index: int) -> str | None:
        """Return the text of entry `entry_index`, without converting the others."""
        text: str | None = convert_to_strings(self.entries.slice(entry_index, 1))[0].as_py()
        return text

    def count_entries(self) -> IntArray:
        """Return the number of rows that have each entry."""
        if self.codes is None:
            return np.ones(self.row_count, np.intp)
        return np.bincount(self.codes, self.code_counts).astype(np.intp)

    def expand_cells(self, entries: pa.Array | None = None) -> pa.Array:
        """Return one cell per row. `entries`, if given, replaces the column's entries one to one."""
        entries = self.entries if entries is None else entries
        return entries if self.codes is None else entries.take(convert_to_arrow(self.codes))

    def take_rows(self, row_indices: IntArray) -> RawColumn:
        if self.codes is None:
            return self._take_entries(row_indices, None)
        codes = self.codes.take(row_indices)
        is_used = np.bincount(codes, minlength=len(self.entries)) > 0
        if is_used.all():
            return replace(self, codes=codes)
        codes = (np.cumsum(is_used) - 1).astype(codes.dtype).take(codes)
        return self._take_entries(np.flatnonzero(is_used), codes)

    def _take_entries(self, indices: IntArray, codes: IntArray | None) -> RawColumn:
        """Return a column of the entries at `indices`, into which `codes` index."""
        return replace(
            self,
            entries=take_values(self.entries, indices),
            codes=codes,
            mixed_type_numbers=None if self.mixed_type_numbers is None else self.mixed_type_numbers[indices],
            extension_entries=None if self.extension_entries is None else take_values(self.extension_entries, indices),
        )


def _concatenate_extension_entries(chunks: Sequence[RawColumn]) -> pa.Array | None:
    """Return the `extension_entries` of `chunks` as one array, or None unless all have the same extension type."""
    arrays = [chunk.extension_entries for chunk in chunks if chunk.extension_entries is not None]
    has_common_type = len(arrays) == len(chunks) and all(array.type == arrays[0].type for array in arrays)
    return pa.concat_arrays(arrays) if has_common_type else None


def _take_distinct_entries(entries: pa.Array | None, codes: IntArray) -> pa.Array | None:
    """Return one of `entries` for each distinct code, in order of code. `codes` has one item per entry."""
    return None if entries is None else take_values(entries, np.unique(codes, return_index=True)[1])


@dataclass(frozen=True)
class SavedLayout:
    """The layout stored with a result, with which new batches of its table are read."""

    file_options: FileOptions  # all None if not saved; `names` still identifies the header
    names: Sequence[str]  # of all known columns
    numeric_names: frozenset[str] = frozenset()  # of the columns that hold numbers, dates or times


@dataclass(frozen=True, eq=False)
class RawTable:
    """Raw columns, with the metadata of their source."""

    source: str  # the input's name in messages
    columns: tuple[RawColumn, ...]
    notes: tuple[str, ...] = ()
    file_options: FileOptions = field(default_factory=FileOptions)  # specified by the user or detected
    default_decision: str | None = None  # if the file declares one
    unused_columns: tuple[str, ...] = ()  # columns that the file declares not to be inputs
    partition_columns: tuple[str, ...] = ()  # columns that the names of Hive directories define
    decimal_comma: bool = False
    weights: FloatArray | None = None
    source_rows: IntArray | None = None  # each row's index among the source's data rows, if any were dropped
    find_line_number: Callable[[int], int | None] | None = None  # rereads the file, so use it only for errors

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def has_header(self) -> bool:
        return self.file_options.header is not False

    @property
    def row_count(self) -> int:
        return self.columns[0].row_count if self.columns else 0

    def take_rows(self, row_indices: IntArray) -> RawTable:
        return replace(
            self,
            columns=tuple(column.take_rows(row_indices) for column in self.columns),
            weights=None if self.weights is None else self.weights[row_indices],
            source_rows=row_indices if self.source_rows is None else self.source_rows[row_indices],
        )

    def create_error(self, cause: str, fix: str, row_index: int | None = None) -> InputError:
        """Return an InputError for this table, located at the line of `row_index` if that is known."""
        if row_index is None:
            return InputError(cause, fix, self.source)
        source_row = row_index if self.source_rows is None else int(self.source_rows[row_index])
        line = self.find_line_number(source_row) if self.find_line_number else None
        return InputError(cause, fix, self.source if line else f"{self.source}, data row {source_row + 1}", line)

    def create_entry_error(self, column: RawColumn, entry_indices: Sequence[int], cause: str, fix: str) -> InputError:
        """Return an InputError at the first cell with one of `entry_indices`. Its text replaces `{cell}` in `cause`."""
        codes = column.expand_to_rows(np.arange(len(column.entries)))
        row_index = int(np.isin(codes, entry_indices).argmax())
        cell = column.strings[int(codes[row_index])].as_py() or ""
        return self.create_error(cause.replace("{cell}", repr(cell.strip()[:60])), fix, row_index)
