"""Division of a CSV file into byte ranges that each start at a record boundary.

Dask's `read_bytes` splits at any newline, even inside a quoted cell, and provides no line numbers for error messages.
A first pass therefore counts the lines of each range and finds the parser's state at its end. The parity of the quotes
is not that state: a quote opens a cell only at the cell's start, and is literal in `5" nail`.
"""

import codecs
import re
from collections.abc import Sequence
from io import BufferedReader
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from rsr.io.formats.records import detect_escapes
from rsr.io.limits import MAX_LINE_BYTES
from rsr.io.sources.file import count_lines
from rsr.io.sources.inputs import FileSource, InputFile

_BLOCK_BYTES = 1 << 18
_MAX_CONTINUATION_LINES = 100


class FilePosition(NamedTuple):
    """The start of a line."""

    offset: int
    line_count: int  # before `offset`
    is_quoted: bool  # whether the line continues a quoted cell


class RangeScan(NamedTuple):
    """The summary of the lines in a byte range."""

    end_offset: int
    line_count: int
    end_states: tuple[bool, bool]  # `is_quoted` at the end, indexed by `is_quoted` at the start
    has_escapes: bool  # whether a block is malformed without backslash escapes


def is_quote_open(text: bytes, delimiter: str, is_quoted: bool = False) -> bool:
    """Return whether the lines `text` end inside a quoted cell. `is_quoted` says whether they start inside one.

    >>> [is_quote_open(text, ",") for text in (b'1,5" nail', b'1,"5"" nail', b'1,"5"" nail"')]
    [False, True, False]
    """
    if b'"' not in text:
        return is_quoted
    terminators = rb"\r\n" + (rb" \t" if delimiter == " " else re.escape(delimiter).encode())
    padding = b"" if delimiter == " " else b" *+"
    cell = rb'%s(?:"(?:[^"]++|"")*+"|(?!"))[^%s]*+' % (padding, terminators)
    return not re.fullmatch(rb"%s(?:[%s]%s)*+" % (cell, terminators, cell), b'"' + text if is_quoted else text)


def scan_byte_range(file: InputFile, delimiter: str, offsets: range) -> RangeScan:
    """Return the summary of the lines of `file` from the line end after each bound of `offsets` to the next."""
    line_count = 0
    quoted_blocks = []
    has_escapes = False
    with FileSource(file).open_stream() as stream:
        end = _seek_next_line(stream, offsets.stop)
        start = _seek_next_line(stream, offsets.start)
        while start < end and (block := stream.read(min(_BLOCK_BYTES, end - start))):
            if not block.endswith(b"\n"):
                block += stream.readline()
            line_count += count_lines(block)
            has_escapes = has_escapes or (b"\\" in block and _detect_block_escapes(block, stream, delimiter))
            if b'"' in block:
                quoted_blocks.append((start, len(block)))
            start += len(block)
        # Usually the last block alone determines the state at the end, so the blocks are parsed backwards.
        end_states = (False, True)
        while quoted_blocks and end_states[False] != end_states[True]:
            start, byte_count = quoted_blocks.pop()
            stream.seek(start)
            block = stream.read(byte_count).removeprefix(codecs.BOM_UTF8)
            end_states = (
                end_states[is_quote_open(block, delimiter, is_quoted=False)],
                end_states[is_quote_open(block, delimiter, is_quoted=True)],
            )
    return RangeScan(end, line_count, end_states, has_escapes)


def _detect_block_escapes(block: bytes, stream: BinaryIO, delimiter: str) -> bool:
    """Return whether `block` needs escapes. Its last record may continue in `stream`, whose position is restored."""
    position = stream.tell()
    for _ in range(_MAX_CONTINUATION_LINES):
        if block.endswith(b"\\\n"):
            block += stream.readline()
    stream.seek(position)
    return detect_escapes(block.decode(errors="replace").encode(), delimiter)  # The reader reports invalid UTF-8.


def _seek_next_line(stream: BinaryIO, offset: int) -> int:
    """Move `stream` past the first line end from `offset`, or to its start if `offset` is 0. Return its position."""
    stream.seek(offset)
    if offset:
        stream.readline()
    return stream.tell()


def accumulate_positions(scans: Sequence[RangeScan]) -> list[FilePosition]:
    """Return the start of the file, followed by the end of each of the consecutive `scans`."""
    positions = [FilePosition(0, 0, False)]
    for scan in scans:
        _, line_count, is_quoted = positions[-1]
        positions.append(FilePosition(scan.end_offset, line_count + scan.line_count, scan.end_states[is_quoted]))
    return positions


class ByteRangeSource(FileSource):
    """The records of `file` that start between `start` and `end`. If `end` is None, the range is open-ended."""

    def __init__(self, file: InputFile, delimiter: str, start: FilePosition, end: FilePosition | None) -> None:
        super().__init__(file)
        self._delimiter = delimiter
        self._start = start
        self._end = end

    def _open_stored_stream(self) -> BinaryIO:
        stream = self.file.open_binary()
        end = self._find_next_record(stream, self._end).offset if self._end else self.file.size
        start, self.preceding_line_count, _ = self._find_next_record(stream, self._start)
        return BufferedReader(pa.PythonFile(stream, "r").get_stream(start, max(0, end - start)))

    def _find_next_record(self, stream: BinaryIO, position: FilePosition) -> FilePosition:
        """Return the first record start from `position`. If the cell there is never closed, return `position`.

        The preceding range then ends inside that cell, and reports the line on which it opens.
        """
        stream.seek(position.offset)
        offset, line_count, is_quoted = position
        while is_quoted:
            line = stream.readline()
            if not line or offset - position.offset > MAX_LINE_BYTES:
                return position
            offset += len(line)
            line_count += count_lines(line)
            is_quoted = is_quote_open(line, self._delimiter, is_quoted=True)
        return FilePosition(offset, line_count, False)
