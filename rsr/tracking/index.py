"""An on-disk hash index from attribute codes to row ids. Hashes can collide, so the caller must compare the rows."""

from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rsr.base.arrays import IntArray, compute_row_hashes
from rsr.tracking.store import BlobStore

_ENTRIES_PER_PAGE = 32
_TAG_BITS = 16


class IndexEntries(NamedTuple):
    """Stored rows, each of which represents `row_counts` equal rows. A negative count subtracts rows."""

    row_ids: IntArray
    row_counts: IntArray
    keys: IntArray


class HashIndex(msgspec.Struct, frozen=True):
    """An immutable hash table. The high `page_bits` of a key are its page number, and the other bits are its tag."""

    section: int  # The section of the store that contains the pages.
    attributes: list[int]
    page_bits: int
    has_counts: bool

    @classmethod
    def write_pages(
        cls,
        store: BlobStore,
        section: int,
        attributes: list[int],
        codes: IntArray,
        row_ids: IntArray,
        row_counts: IntArray | None = None,
    ) -> HashIndex:
        """Return a new index on `attributes` of the rows `row_ids` of `codes`, written to `section` of `store`."""
        page_bits = (len(row_ids) // _ENTRIES_PER_PAGE).bit_length()
        index = cls(section, attributes, page_bits, has_counts=row_counts is not None)
        keys = index.compute_keys(codes).take(row_ids)
        order = np.argsort(keys)
        entries = np.empty(len(row_ids), index._entry_dtype)
        entries["tag"] = keys.take(order) & ((1 << _TAG_BITS) - 1)
        entries["row"] = row_ids.take(order)
        if row_counts is not None:
            entries["count"] = row_counts.take(order)
        page_sizes = np.bincount(keys >> _TAG_BITS, minlength=1 << page_bits) * entries.itemsize
        page_offsets = [0, *np.cumsum(page_sizes).tolist()]
        data = entries.tobytes()
        store.write_blobs(section, enumerate(data[start:end] for start, end in pairwise(page_offsets)))
        return index

    @property
    def _entry_dtype(self) -> np.dtype[Any]:
        fields = [("tag", "<u2"), ("row", "<u4")]
        if self.has_counts:
            fields.append(("count", "<u4"))
        return np.dtype(fields)

    def compute_keys(self, codes: IntArray) -> IntArray:
        """Return the key of each row of `codes`."""
        hashes = compute_row_hashes(codes, self.attributes)
        return (hashes >> np.uint64(64 - _TAG_BITS - self.page_bits)).astype(np.int64)

    def find_rows(self, store: BlobStore, codes: IntArray, log_entries: IndexEntries) -> tuple[IntArray, IntArray]:
        """Return the ascending ids and the net counts of the rows that have the key of a row of `codes`.

        `log_entries` are the changes since the index was written.
        """
        keys = np.sort(self.compute_keys(codes))
        row_ids = []
        row_counts = []
        for entries in (self._read_pages(store, keys), log_entries):
            is_match = keys.take(keys.searchsorted(entries.keys), mode="clip") == entries.keys
            row_ids.append(entries.row_ids[is_match])
            row_counts.append(entries.row_counts[is_match])
        distinct_ids, inverse = np.unique(np.concatenate(row_ids), return_inverse=True)
        net_counts = np.bincount(inverse, np.concatenate(row_counts), len(distinct_ids)).astype(np.int64)
        is_nonzero = net_counts != 0
        return distinct_ids[is_nonzero], net_counts[is_nonzero]

    def _read_pages(self, store: BlobStore, sorted_keys: IntArray) -> IndexEntries:
        """Return all entries of the pages of `sorted_keys`."""
        page_numbers = sorted_keys >> _TAG_BITS
        page_numbers = page_numbers[np.diff(page_numbers, prepend=-1) > 0]
        pages = store.read_blobs(self.section, page_numbers.tolist())
        entries = np.frombuffer(b"".join(pages), self._entry_dtype)
        entry_counts = [len(page) // entries.itemsize for page in pages]
        keys = np.repeat(page_numbers << _TAG_BITS, entry_counts) | entries["tag"]
        row_counts = entries["count"] if self.has_counts else np.ones(len(entries), np.int64)
        return IndexEntries(entries["row"], row_counts, keys)
