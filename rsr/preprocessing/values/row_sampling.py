"""Row samples that depend only on each row's index and cell, so that every backend draws the same rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.arrays import FloatArray, IntArray, mix_hash_bits
from rsr.io.arrow import convert_to_numpy, take_values
from rsr.io.raw_table import RawColumn

MAX_SAMPLE_ROWS = 2048  # expected size; a table that is no longer is used whole
_MIN_STRATUM_ROWS = 8


@dataclass(frozen=True)
class RowSampler:
    """Selects each row with a probability that depends on its cell in one column."""

    column_name: str
    default_rate: float
    entries: pa.Array | None = None  # cells with a rate of their own
    entry_rates: FloatArray | None = None

    def select_rows(self, column: RawColumn, first_row_index: int = 0) -> IntArray:
        """Return the table-wide indices of the selected rows of a chunk that starts at `first_row_index`."""
        rates: FloatArray | float = self.default_rate
        if self.entries is not None and self.entry_rates is not None:
            indices = pc.fill_null(pc.index_in(column.entries, self.entries), len(self.entries))
            rates = column.expand_to_rows(
                np.append(self.entry_rates, self.default_rate)[convert_to_numpy(indices, np.int32)]
            )
        hashes = mix_hash_bits(np.arange(first_row_index + 1, first_row_index + column.row_count + 1, dtype=np.uint64))
        return first_row_index + np.flatnonzero(hashes * 2.0**-64 <= rates)


def create_stratified_sampler(column: RawColumn, entry_strata: IntArray) -> RowSampler:
    """Return a sampler that draws equally many rows from each stratum of the entries of `column`, or all it has."""
    row_counts = np.bincount(entry_strata, column.count_entries())
    rates = max(_MIN_STRATUM_ROWS, MAX_SAMPLE_ROWS / np.count_nonzero(row_counts)) / np.maximum(row_counts, 1)
    # Entries of stratum 0 are not listed: they may be most of the column, and a Dask profile may lack some.
    listed_indices = np.flatnonzero(entry_strata)
    entries = take_values(column.entries, listed_indices)
    return RowSampler(column.name, float(rates[0]), entries, rates[entry_strata[listed_indices]])
