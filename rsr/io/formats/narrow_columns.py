"""The fast path for narrow columns, which have one character per cell, as flags, answers and genotypes do.

Leading narrow columns have fixed offsets in each line. Slicing them is ten times faster than parsing them.

Without this module, reducing the benchmark table `long` (1,000,000 x 40) takes 1.5 times as long, and `wide`
(2,000 x 5,000) 1.6 to 1.9 times.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsr.base.arrays import IntArray
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.arrow import create_string_array
from rsr.io.raw_table import RawColumn

_MIN_PRINTABLE = ord("!")
_MAX_PRINTABLE = ord("~")
_SAMPLE_SIZE = 256  # This many cells usually include every character of a column.


def count_narrow_columns(rows: Sequence[Sequence[str]]) -> int:
    """Return the number of leading columns with one character in all `rows`, never including the last column."""
    narrow_count = min(map(len, rows), default=1) - 1
    for row in rows:
        cells = row[:narrow_count]
        if set(map(len, cells)) != {1}:
            narrow_count = next((index for index, cell in enumerate(cells) if len(cell) != 1), narrow_count)
    return narrow_count


def split_narrow_prefix(
    line_block: bytes | memoryview, narrow_count: int, delimiter: str
) -> tuple[IntArray, bytes] | None:
    """Return the first `narrow_count` columns (columns x rows) and the rest of each line, or None on a mismatch."""
    text = np.frombuffer(line_block, np.uint8)
    prefix_bytes = 2 * narrow_count
    line_ends = np.flatnonzero(text == ord("\n")) + 1
    if not len(line_ends) or line_ends[-1] < len(text):
        line_ends = np.append(line_ends, len(text))
    line_starts = np.append(0, line_ends[:-1])
    suffix_lengths = line_ends - line_starts - prefix_bytes
    if suffix_lengths.min() < 1:
        return None
    # Each 16-bit item is a cell and the delimiter after it.
    pairs = sliding_window_view(text, prefix_bytes)[line_starts].view("<u2")
    pairs -= ord(delimiter) << 8
    if pairs.min() < _MIN_PRINTABLE or pairs.max() > _MAX_PRINTABLE or (pairs == ord(delimiter)).any():
        return None
    output_starts = np.cumsum(suffix_lengths) - suffix_lengths
    suffix_offsets = np.repeat(line_starts + prefix_bytes - output_starts, suffix_lengths)
    suffix_offsets += np.arange(len(suffix_offsets))
    return np.ascontiguousarray(pairs.astype(np.uint8).T), text.take(suffix_offsets).tobytes()


def build_narrow_columns(characters: IntArray) -> list[RawColumn]:
    """Return the columns of `characters`, encoded in place. Equal entry arrays are shared, to be parsed only once."""
    minima = characters.min(axis=1)
    characters -= minima[:, None]
    spans = characters.max(axis=1) + 1
    sample = np.sort(characters[:, :_SAMPLE_SIZE], axis=1, kind="stable")
    distinct_counts = np.count_nonzero(sample[:, 1:] != sample[:, :-1], axis=1) + 1
    alphabets = [bytes(range(start, start + span)) for start, span in zip(minima.tolist(), spans.tolist(), strict=True)]

    def compact_codes(index: int) -> None:
        """Renumber the codes of column `index`, which may not use every character in its range."""
        is_used = np.bincount(characters[index]) > 0
        characters[index] = (np.cumsum(is_used) - 1).astype(np.uint8).take(characters[index])
        alphabets[index] = bytes(compress(alphabets[index], is_used))

    map_in_threads(
        compact_codes, np.flatnonzero(distinct_counts < spans).tolist(), should_parallelize(characters.shape[1])
    )
    entries = {alphabet: create_string_array(list(alphabet.decode())) for alphabet in set(alphabets)}
    return [RawColumn("", entries[alphabet], codes) for alphabet, codes in zip(alphabets, characters, strict=True)]
