"""The fast path of all text formats: Arrow parses blocks of regular lines into dictionary-encoded columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rsr.base.arrays import IntArray, get_code_dtype
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.arrow import take_values
from rsr.io.formats.escapes import escape_literal_backslashes
from rsr.io.formats.narrow_columns import build_narrow_columns, count_narrow_columns, split_narrow_prefix
from rsr.io.raw_table import RawColumn

_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
_DEFAULT_BLOCK_BYTES = 1 << 21
_MIN_STACKED_WIDTH = 400
_EMPTY_COLUMN = RawColumn.create_from_texts("", [])


class ParsedBlock(NamedTuple):
    """The result of parsing one line block."""

    columns: list[RawColumn]  # those after the narrow (one-character) columns, or all cells stacked in one column
    narrow_characters: IntArray | None = None  # the cells of the narrow columns, as columns x rows


def _is_nearly_unique(cells: Sequence[str]) -> bool:
    """Return whether `cells` resemble floats or identifiers, for which hashing costs more than parsing."""
    if len(cells[0]) == 1:
        return False
    long_cells = [cell for cell in cells if len(cell) > 3]
    are_fractions = len(long_cells) >= 4 and all("." in cell and len(cell) > 5 for cell in long_cells)
    return (len(long_cells) >= 64 or are_fractions) and len(set(long_cells)) > 0.97 * len(long_cells)


@dataclass(frozen=True)
class DelimitedParser:
    """A parser of line blocks, which are byte strings of whole lines."""

    width: int
    delimiter: str
    unencoded_indices: frozenset[int] = frozenset()  # columns that are not dictionary-encoded
    is_stacked: bool = False  # Parse all cells as one column, to avoid Arrow's overhead per column.
    narrow_count: int = 0  # leading columns that have one character per cell in the sample
    min_block_bytes: int = _DEFAULT_BLOCK_BYTES  # Parsing needs about 20 times this much memory.
    has_escapes: bool = False  # Backslashes escape quotes, delimiters and line breaks.

    @classmethod
    def create_from_sample(cls, width: int, delimiter: str, sample: Sequence[Sequence[str]]) -> DelimitedParser:
        """Return a parser tuned for a large file whose first rows are `sample`."""
        rows = [row for row in sample if len(row) == width]
        narrow_count = count_narrow_columns(rows)
        if width - narrow_count > min(narrow_count, _MIN_STACKED_WIDTH):
            narrow_count = 0
        cells = [cell for row in rows for cell in row[:: 1 + width // 500]]
        if width >= _MIN_STACKED_WIDTH and len(set(cells)) < 0.8 * len(cells):
            return cls(width, delimiter, is_stacked=True, narrow_count=narrow_count)
        columns = zip(*rows, strict=True)
        unencoded_indices = frozenset(index for index, column in enumerate(columns) if _is_nearly_unique(column))
        return cls(width, delimiter, unencoded_indices, narrow_count=narrow_count)

    @property
    def block_bytes(self) -> int:
        """The target size of a line block. It grows with `width`, as each block has an overhead per column."""
        return self.min_block_bytes if self.is_stacked else min(max(self.min_block_bytes, self.width << 11), 1 << 26)

    def parse_block(self, line_block: bytes | memoryview, has_quotes: bool) -> ParsedBlock:
        """Return the columns of `line_block`. Raise `pa.ArrowInvalid` if a row does not have `width` cells."""
        if self.has_escapes:
            text = escape_literal_backslashes(bytes(line_block), self.delimiter)
            return ParsedBlock(_parse_csv(text, self.width, self.delimiter, True, self.unencoded_indices, "\\"))
        may_be_narrow = self.narrow_count and not has_quotes
        if may_be_narrow and (parts := split_narrow_prefix(line_block, self.narrow_count, self.delimiter)):
            characters, remainder = parts
            unencoded_indices = frozenset(index - self.narrow_count for index in self.unencoded_indices)
            columns = _parse_csv(remainder, self.width - self.narrow_count, self.delimiter, False, unencoded_indices)
            if columns[0].row_count == characters.shape[1]:  # They differ if a lone carriage return ends a line.
                return ParsedBlock(columns, characters)
        if not self.is_stacked:
            return ParsedBlock(_parse_csv(line_block, self.width, self.delimiter, has_quotes, self.unencoded_indices))
        delimiter = self.delimiter.encode()
        lines = list(filter(None, bytes(line_block).splitlines()))
        if has_quotes or any(line.count(delimiter) != self.width - 1 for line in lines):
            raise pa.ArrowInvalid("stacking requires unquoted rows of equal width")
        stacked_text = b"\n".join([*lines, b""]).translate(bytes.maketrans(delimiter, b"\n"))
        return ParsedBlock(_parse_csv(stacked_text, 1, self.delimiter, False, self.unencoded_indices))

    def join_blocks(self, blocks: list[ParsedBlock]) -> list[RawColumn]:
        """Return the unnamed columns of the concatenated `blocks`, which are consumed to free their memory."""
        narrow_blocks = [block.narrow_characters for block in blocks if block.narrow_characters is not None]
        if 0 < len(narrow_blocks) < len(blocks):
            return _concatenate_columns([self.join_blocks([block]) for block in blocks])
        columns = _concatenate_columns([block.columns for block in blocks])
        blocks.clear()
        if not narrow_blocks:
            return _unstack_column(columns[0], self.width) if self.is_stacked else columns
        characters = np.concatenate(narrow_blocks, axis=1)
        narrow_blocks.clear()
        return build_narrow_columns(characters) + columns


def _concatenate_columns(blocks: list[list[RawColumn]]) -> list[RawColumn]:
    """Return each column concatenated over `blocks`, which are consumed."""

    def concatenate_column(index: int) -> RawColumn:
        chunks = [block[index] for block in blocks if block[index].row_count] or [blocks[0][index]]
        for block in blocks:
            block[index] = _EMPTY_COLUMN  # Free each chunk as soon as it is copied.
        return chunks[0] if len(chunks) == 1 else RawColumn.concatenate_chunks(chunks)

    return map_in_threads(
        concatenate_column, range(len(blocks[0])), should_parallelize(sum(block[0].row_count for block in blocks))
    )


def _parse_csv(
    text: bytes | memoryview,
    width: int,
    delimiter: str,
    has_quotes: bool,
    unencoded_indices: frozenset[int],
    escape_character: str | None = None,
) -> list[RawColumn]:
    """Return the `width` columns of `text`, dictionary-encoded except at `unencoded_indices`."""
    if not text:
        return [_EMPTY_COLUMN] * width
    names = [str(index) for index in range(width)]
    types = {name: pa.string() if index in unencoded_indices else _DICTIONARY_TYPE for index, name in enumerate(names)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, block_size=min(len(text) + 1, 1 << 30), use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if has_quotes else False,
            escape_char=escape_character or False,
            newlines_in_values=has_quotes,
            ignore_empty_lines=width > 1,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
    )
    return [RawColumn.create_from_arrow("", cells) for cells in table.itercolumns()]


def _unstack_column(stacked: RawColumn, width: int) -> list[RawColumn]:
    """Return `stacked` as `width` columns. Equal entry arrays are shared, so that they are parsed only once."""
    assert stacked.codes is not None
    entry_cache: dict[bytes, tuple[pa.Array, IntArray]] = {}
    columns = []
    for codes in np.ascontiguousarray(stacked.codes.reshape(-1, width).T):
        if len(stacked.entries) > 4 * len(codes):
            used_codes, codes = np.unique(codes, return_inverse=True)
            columns.append(
                RawColumn("", take_values(stacked.entries, used_codes), codes.astype(get_code_dtype(len(used_codes))))
            )
            continue
        is_used = np.bincount(codes, minlength=len(stacked.entries)) > 0
        if (key := is_used.tobytes()) not in entry_cache:
            used_codes = np.flatnonzero(is_used)
            code_map = (np.cumsum(is_used) - 1).astype(get_code_dtype(len(used_codes)))
            entry_cache[key] = (take_values(stacked.entries, used_codes), code_map)
        entries, code_map = entry_cache[key]
        columns.append(RawColumn("", entries, codes if len(entries) == len(is_used) else code_map.take(codes)))
    return columns
