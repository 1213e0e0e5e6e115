"""Resolution of `--skip-rows` to line numbers, in a file or in a new batch of a saved table."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from rsr.base.errors import InputError
from rsr.base.formatting import format_list
from rsr.base.options import FileOptions
from rsr.io.formats.arff_syntax import COMMENT_PATTERN
from rsr.io.raw_table import RawTable, SavedLayout
from rsr.io.sources.file import Source, count_lines

_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class SkippedLines:
    line_numbers: tuple[int, ...] = ()  # 1-based, ascending
    option_values: tuple[int, ...] | None = None  # as in `--skip-rows`; a negative value counts from the end
    checksums: tuple[int, ...] = ()  # one per item of `option_values`
    notes: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # one per item of `line_numbers`

    @property
    def max_bytes(self) -> int:
        """An upper bound on the skipped bytes."""
        return sum(len(text.encode()) + len("\r\n") for text in self.texts)

    def annotate_table(self, table: RawTable) -> RawTable:
        """Return `table` with the skipped lines recorded in its file options and notes."""
        options = replace(table.file_options, skip_rows=self.option_values, skipped_checksums=self.checksums)
        return replace(table, file_options=options, notes=(*self.notes, *table.notes))


def find_skipped_text_lines(
    source: Source, options: FileOptions, saved_layout: SavedLayout | None = None
) -> SkippedLines:
    """Return the lines to skip in the text file `source`. See `find_skipped_lines`."""

    def find_last_line() -> int:
        last_line = 0
        line_count = 0
        for line_block in source.iterate_line_blocks(_BLOCK_BYTES, comment_pattern=COMMENT_PATTERN):
            if content := line_block.rstrip():
                last_line = line_count + count_lines(content) + 1
            line_count += count_lines(line_block)
        return last_line

    def read_lines(numbers: Sequence[int]) -> dict[int, str]:
        texts: dict[int, str] = {}
        start = 0
        for line_block in source.iterate_line_blocks(_BLOCK_BYTES, comment_pattern=COMMENT_PATTERN):
            end = start + count_lines(line_block)
            if block_numbers := [number for number in numbers if start < number <= end + 1]:
                lines = dict(enumerate(line_block.splitlines(), start + 1))
                texts |= {number: lines[number].decode() for number in block_numbers if number in lines}
            if end >= max(numbers):
                break
            start = end
        return texts

    return find_skipped_lines(source.name, options, saved_layout, find_last_line, read_lines)


def find_skipped_lines(
    source_name: str,
    options: FileOptions,
    saved_layout: SavedLayout | None,
    find_last_line: Callable[[], int],
    read_lines: Callable[[Sequence[int]], Mapping[int, str]],
) -> SkippedLines:
    """Return the lines in `options.skip_rows` or, if that is None, those that were skipped for `saved_layout`.

    `find_last_line` returns the last non-blank line's number. `read_lines` returns the given lines that exist.
    """
    saved_options = saved_layout.file_options if saved_layout and options.skip_rows is None else None
    rows = (saved_options or options).skipped_rows
    if not rows:
        return SkippedLines()
    end_line = find_last_line() + 1 if min(rows) < 0 else 0
    line_by_row = {row: row if row > 0 else end_line + row for row in rows}
    texts = read_lines(list(line_by_row.values()))
    checksums = {row: _compute_checksum(texts[line]) for row, line in line_by_row.items() if line in texts}
    notes = []
    if saved_options:
        # A batch that lacks the saved table's extra lines has data rows at those line numbers.
        expected = dict(zip(rows, saved_options.skipped_checksums, strict=False))
        checksums = {row: checksum for row, checksum in checksums.items() if checksum == expected.get(row, checksum)}
        if checksums:
            line_list = _format_lines(list(checksums))
            notes.append(f"Skipped {line_list}, as in the earlier table; --skip-rows none reads all.")
        if kept_rows := [row for row in rows if row not in checksums and line_by_row[row] in texts]:
            reason = "the earlier table had other words there"
            notes.append(f"Did not skip {_format_lines(kept_rows)}: {reason}. --skip-rows overrides this.")
    elif absent_rows := [row for row in rows if row not in checksums]:
        raise InputError(f"there is no line {absent_rows[0]}", "Check --skip-rows.", source_name)
    lines = tuple(sorted({line_by_row[row] for row in checksums}))
    line_texts = tuple(texts[line] for line in lines)
    return SkippedLines(lines, tuple(checksums), tuple(checksums.values()), tuple(notes), line_texts)


def _format_lines(numbers: Sequence[int]) -> str:
    return f"line{'s' if len(numbers) > 1 else ''} {format_list(numbers)}"


def _compute_checksum(line: str) -> int:
    """Return the CRC-32 of the words in `line`, or of its numbers if it has none. Saved results store this value.

    >>> _compute_checksum("Exported on 2024-05-01;;") == _compute_checksum('"Exported on 1.6.2024"')
    True
    >>> _compute_checksum("1,2") == _compute_checksum("1,3")
    False
    """
    tokens = re.findall(r"[^\W\d]+", line) or re.findall(r"\d+", line)
    return zlib.crc32(" ".join(tokens).encode())
