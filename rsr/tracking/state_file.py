"""The content of a state file: a summary, the records, their indexes, and a log of later changes.

A row's id is its index among the stored records. The record of a removed row remains until the next full pass.
"""

from functools import cached_property

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import DecisionTable
from rsr.roughsets.engine.partition import compute_partition
from rsr.tracking.index import HashIndex, IndexEntries
from rsr.tracking.records import Records, build_record_dtype, take_records, view_as_bytes
from rsr.tracking.store import BlobStore
from rsr.tracking.summary import LAYOUT_FLAGS, StateSummary, parse_summary

_SUMMARY_SECTION, _RECORD_SECTION, _LOG_SECTION, _NEIGHBOUR_SECTION, _FIRST_INDEX_SECTION = range(5)
_LOG_ID_COLUMN, _LOG_SIGN_COLUMN, _LOG_FIRST_KEY_COLUMN = range(3)
_CHUNK_BYTES = 990  # Four chunks fit in one SQLite page.


class StateFile:
    """Access to the content of `store` within one transaction."""

    def __init__(self, store: BlobStore, summary: StateSummary) -> None:
        self._store = store
        self.summary = summary
        self.record_dtype = build_record_dtype(summary.columns)  # As stored; new labels can widen that of a batch.

    @classmethod
    def read_from_store(cls, store: BlobStore) -> StateFile:
        (summary_json,) = store.read_first_blobs(_SUMMARY_SECTION, 1)
        summary = parse_summary(summary_json, store.format_version)
        for blob_number, key in enumerate(LAYOUT_FLAGS, 1):
            summary.layout[key] = store.has_blob(_SUMMARY_SECTION, blob_number)
        return cls(store, summary)

    def write_summary(self) -> None:
        self._store.write_blobs(_SUMMARY_SECTION, [(0, self.summary.serialize_json())])
        for blob_number, key in enumerate(LAYOUT_FLAGS, 1):
            if self.summary.layout[key]:
                self._store.write_blobs(_SUMMARY_SECTION, [(blob_number, b"")])

    # Records

    @property
    def _rows_per_chunk(self) -> int:
        return max(1, _CHUNK_BYTES // self.record_dtype.itemsize)

    def read_records(self, row_ids: IntArray) -> Records:
        """Return the records with `row_ids`, reading only the chunks that contain them."""
        chunk_numbers, chunk_indices = np.unique(row_ids // self._rows_per_chunk, return_inverse=True)
        chunks = self._store.read_blobs(_RECORD_SECTION, chunk_numbers.tolist())
        records = np.frombuffer(b"".join(chunks), self.record_dtype)
        return take_records(records, chunk_indices * self._rows_per_chunk + row_ids % self._rows_per_chunk)

    def read_live_records(self) -> tuple[IntArray, Records]:
        """Return the ascending ids and the records of all rows that have not been removed."""
        chunk_count = -(-self.summary.record_count // self._rows_per_chunk)
        records = np.frombuffer(b"".join(self._store.read_first_blobs(_RECORD_SECTION, chunk_count)), self.record_dtype)
        is_removal = self.change_log[:, _LOG_SIGN_COLUMN] < 0
        row_ids = np.delete(np.arange(len(records)), self.change_log[is_removal, _LOG_ID_COLUMN])
        return row_ids, take_records(records, row_ids)

    def append_records(self, records: Records) -> None:
        """Append `records`, which must have `record_dtype`."""
        chunk_number, partial_row_count = divmod(self.summary.record_count, self._rows_per_chunk)
        data = view_as_bytes(records).tobytes()
        if partial_row_count:
            data = self._store.read_blobs(_RECORD_SECTION, [chunk_number])[0] + data
        chunk_size = self._rows_per_chunk * self.record_dtype.itemsize
        chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
        self._store.write_blobs(_RECORD_SECTION, enumerate(chunks, chunk_number))
        self.summary.record_count += len(records)

    def rewrite_records(self, records: Records) -> None:
        """Delete all stored content, and write `records` with ids from 0."""
        self._store.delete_all_blobs()
        self.record_dtype = records.dtype
        self.summary.record_count = 0
        self.summary.log_blob_count = 0
        self.summary.indexes = []
        self.summary.has_neighbours = False
        self.append_records(records)

    # Indexes and change log, for the partition relation

    def build_indexes(self, table: DecisionTable) -> None:
        """Write the indexes of `table`: one for `find_reduct_blocks`, then one or two for `find_similar_rows`."""
        reduct = list(self.summary.get_attribute_indices(self.summary.reduct))
        class_partition = compute_partition(table.codes, table.value_counts, reduct, table.classes)
        row_counts = np.bincount(class_partition.block_ids)
        block_index = HashIndex.write_pages(
            self._store, _FIRST_INDEX_SECTION, reduct, table.codes, class_partition.first_rows, row_counts
        )
        self.summary.indexes = [block_index]
        # Rows that differ in at most one attribute of the reduct agree on the others, and on one half of the reduct.
        other_attributes = sorted(set(range(len(table.value_counts))) - set(reduct))
        is_one_index_sufficient = (
            len(reduct) < 2
            or 2 * compute_partition(table.codes, table.value_counts, other_attributes).block_count > table.row_count
        )
        reduct_parts = [[]] if is_one_index_sufficient else [reduct[::2], reduct[1::2]]
        row_ids = np.arange(table.row_count)
        for section, reduct_part in enumerate(reduct_parts, _FIRST_INDEX_SECTION + 1):
            index = HashIndex.write_pages(self._store, section, other_attributes + reduct_part, table.codes, row_ids)
            self.summary.indexes.append(index)

    def find_reduct_blocks(self, codes: IntArray) -> tuple[IntArray, IntArray]:
        """Return row ids and signed counts that sum to complete blocks of the reduct, including those of `codes`."""
        return self._search_index(0, codes)

    def find_similar_rows(self, codes: IntArray) -> IntArray:
        """Return the ascending ids of a superset of the live rows that are similar to a row of `codes`.

        Similar rows differ in at most one attribute of the reduct, and in no other attribute.
        """
        row_ids = [self._search_index(number, codes)[0] for number in range(1, len(self.summary.indexes))]
        return np.unique(np.concatenate(row_ids))

    def _search_index(self, index_number: int, codes: IntArray) -> tuple[IntArray, IntArray]:
        log = self.change_log
        log_keys = log[:, _LOG_FIRST_KEY_COLUMN + index_number]
        log_entries = IndexEntries(log[:, _LOG_ID_COLUMN], log[:, _LOG_SIGN_COLUMN], log_keys)
        return self.summary.indexes[index_number].find_rows(self._store, codes, log_entries)

    @cached_property
    def change_log(self) -> IntArray:
        """One entry per added or removed row: its id, the sign 1 or -1, and its key in each index."""
        blobs = self._store.read_first_blobs(_LOG_SECTION, self.summary.log_blob_count)
        return np.frombuffer(b"".join(blobs), "<i8").reshape(-1, _LOG_FIRST_KEY_COLUMN + len(self.summary.indexes))

    def log_change(self, row_ids: IntArray, sign: int, codes: IntArray) -> None:
        """Log that the rows `row_ids` with the attribute `codes` were added (`sign` is 1) or removed (`sign` is -1)."""
        keys = [index.compute_keys(codes) for index in self.summary.indexes]
        entries = np.stack([row_ids, np.full(len(row_ids), sign), *keys], axis=1)
        self._store.write_blobs(_LOG_SECTION, [(self.summary.log_blob_count, entries.astype("<i8").tobytes())])
        self.summary.log_blob_count += 1

    # Neighbours, for neighbourhood relations

    def read_neighbours(self) -> tuple[IntArray, IntArray]:
        """Return the ids of the boundary rows, and for each the id of a neighbour in another class."""
        (data,) = self._store.read_first_blobs(_NEIGHBOUR_SECTION, 1)
        boundary_ids, neighbour_ids = np.frombuffer(data, "<u4").reshape(2, -1).astype(np.intp)
        return boundary_ids, neighbour_ids

    def write_neighbours(self, boundary_ids: IntArray, neighbour_ids: IntArray) -> None:
        data = np.stack([boundary_ids, neighbour_ids]).astype("<u4").tobytes()
        self._store.write_blobs(_NEIGHBOUR_SECTION, [(0, data)])
        self.summary.has_neighbours = True
