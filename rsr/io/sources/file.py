"""Reading of a path or standard input, with decompression and transcoding to UTF-8."""

import codecs
import importlib
import lzma
import os
import re
import sys
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO
lazy from compression.zstd import ZstdError
lazy from zipfile import BadZipFile

from rsr.base.errors import InputError
from rsr.io import limits
lazy from rsr.io.sources.archive import ArchiveMember, find_table_member, open_member

FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".arff": "arff",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",  # calamine identifies the type of a workbook by its content.
    ".ods": "xlsx",
}
ARCHIVE_SUFFIX = ".zip"
ZIP_SIGNATURE = b"PK\3\4"
_COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_WRITE_OPTIONS = {".gz": {"compresslevel": 3}, ".xz": {"preset": 1}}  # The default levels take minutes on large tables.
_CHUNK_BYTES = 1 << 22
_PEAK_COPY_COUNT = 4  # copies in memory of a fully loaded text while it is parsed


def split_suffixes(path: str | os.PathLike[str]) -> tuple[str, str]:
    """Return the lowercase format suffix and compression suffix of `path`; either may be empty."""
    name = Path(Path(path).name.lower())
    is_compressed = name.suffix in _COMPRESSION_MODULES or name.suffix == ARCHIVE_SUFFIX
    return (Path(name.stem).suffix, name.suffix) if is_compressed else (name.suffix, "")


def get_opener(compression: str) -> Callable[[Any, str], BinaryIO]:
    """Return the `open` function for the suffix `compression`, which is empty for an uncompressed file."""
    module = importlib.import_module(_COMPRESSION_MODULES.get(compression, "io"))
    return lambda file, mode: module.open(file, mode, **(_WRITE_OPTIONS.get(compression, {}) if "w" in mode else {}))


def count_lines(text: bytes) -> int:
    """Return the number of line terminators (LF, CR or CRLF) in `text`."""
    line_feed_count = text.count(b"\n")
    return line_feed_count + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else line_feed_count


class Source:
    """An input that can be read repeatedly, so that an error can look up its line number."""

    preceding_line_count = 0  # nonzero if this is a byte range of a file
    skipped_line_numbers: tuple[int, ...] = ()  # file lines omitted from the text, ascending
    estimated_bytes = 0.0  # of a compressed input after decompression; 0 until `MAX_LINE_BYTES` have been read

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        self._path = None if path == "-" else Path(path)
        self.name = "standard input" if path == "-" else os.fspath(path)
        self.encoding = encoding
        self._path_suffixes = split_suffixes(path)

    @cached_property
    def archive_member(self) -> ArchiveMember | None:
        """The table in a zip archive; None for any other input."""
        if self._path and self._path_suffixes[1] != ARCHIVE_SUFFIX:
            return None
        with self._open_checked_stream() as stream:
            if not self._path and stream.read(4) != ZIP_SIGNATURE:
                return None
            return find_table_member(stream, self.name, lambda name: split_suffixes(name)[0] in FORMAT_BY_SUFFIX)

    @property
    def suffix(self) -> str:
        """The format suffix of the file, or of the table in an archive."""
        return self._content_suffixes[0]

    @property
    def _content_suffixes(self) -> tuple[str, str]:
        """The format suffix and the suffix of a stream compression, which a zip archive is not."""
        suffix, compression = split_suffixes(self.archive_member.name) if self.archive_member else self._path_suffixes
        return suffix, compression if compression in _COMPRESSION_MODULES else ""

    @property
    def size(self) -> int:
        """The size on disk in bytes; 0 for a stream."""
        return self._path.stat().st_size if self._path and self._path.is_file() else 0

    def get_file_line_number(self, line_number: int) -> int:
        """Return the line number in the file that corresponds to `line_number` in the text that was read."""
        line_number += self.preceding_line_count
        for skipped_line in self.skipped_line_numbers:
            if self.preceding_line_count < skipped_line <= line_number:
                line_number += 1
        return line_number

    def create_error(self, cause: str, fix: str, line_number: int | None = None) -> InputError:
        """Return an InputError for this input. `line_number` refers to the text that was read."""
        return InputError(cause, fix, self.name, line_number and self.get_file_line_number(line_number))

    def read_bytes(self) -> bytes:
        """Return the whole decompressed content."""
        return b"".join(self._iterate_chunks(_CHUNK_BYTES, _PEAK_COPY_COUNT))

    def read_utf8(self, comment_pattern: re.Pattern[bytes] | None = None) -> bytes:
        """Return the whole text in UTF-8. Matches of `comment_pattern` may be invalid, and may be replaced by %."""
        return b"".join(self.iterate_line_blocks(_CHUNK_BYTES, _PEAK_COPY_COUNT, comment_pattern))

    def read_signature(self) -> bytes:
        """Return the first four bytes, which identify the binary formats."""
        with self.open_stream() as stream:
            return stream.read(4)

    def read_prefix(self) -> bytes:
        """Return a prefix that is long enough to distinguish the text formats."""
        if self.encoding:
            return next(self.iterate_line_blocks(1 << 20), b"")
        with self.open_stream() as stream:
            return stream.read(1 << 20).removeprefix(codecs.BOM_UTF8)

    def iterate_line_blocks(
        self, chunk_bytes: int, memory_factor: float = 0, comment_pattern: re.Pattern[bytes] | None = None
    ) -> Iterator[bytes]:
        """Yield the UTF-8 text in blocks of whole lines, of about `chunk_bytes` each.

        The caller retains `memory_factor` bytes per byte of text. Raise InputError once that exceeds the memory limit.
        """
        chunks = self._iterate_chunks(chunk_bytes, memory_factor)
        if self.encoding:
            line_blocks = self._align_to_lines(self._transcode_chunks(chunks, self.encoding))
        else:
            line_blocks = self._validate_utf8(self._align_to_lines(chunks), comment_pattern)
        line_blocks = (line_block.removeprefix(codecs.BOM_UTF8) for line_block in line_blocks)
        return self._drop_skipped_lines(line_blocks) if self.skipped_line_numbers else line_blocks

    @contextmanager
    def open_stream(self) -> Iterator[BinaryIO]:
        """Yield the decompressed stream."""
        with self._open_streams() as (_, decompressed):
            yield decompressed

    @contextmanager
    def _open_streams(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """Yield the stored stream, which in an archive is its member, and the decompressed stream."""
        member = self.archive_member
        _, compression = self._content_suffixes
        with self._open_checked_stream() as stream:
            try:
                stored = open_member(stream, member) if member else stream
            except NotImplementedError as error:  # for example, Deflate64
                raise self.create_error(f"cannot be extracted ({error})", "Extract it with another program.") from None
            yield stored, get_opener(compression)(stored, "rb") if compression else stored

    @contextmanager
    def _open_checked_stream(self) -> Iterator[BinaryIO]:
        """Yield the stored stream, converting errors in reading or decompressing it to InputError."""
        try:
            stream = self._open_stored_stream()
        except OSError as error:
            raise self.create_error(
                f"cannot be read ({error.strerror})", "Check the path and its permissions."
            ) from None
        with stream:
            try:
                yield stream
            except GeneratorExit:  # A caller stopped reading. The next clause would import its exception classes.
                raise
            except (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, BadZipFile) as error:
                cause = f"cannot be {'decompressed' if self._path_suffixes[1] else 'read'} ({error})"
                raise self.create_error(
                    cause, "The file is corrupt or has the wrong suffix; replace or rename it."
                ) from None

    def _open_stored_stream(self) -> BinaryIO:
        return self._path.open("rb") if self._path and self._path.is_file() else BytesIO(self._pipe_content)

    @cached_property
    def _pipe_content(self) -> bytes:
        """The whole content of a pipe, cached because a pipe can be read only once."""
        buffer = BytesIO()
        fix = "Save the input to a file, and pass its path."
        with self._path.open("rb") if self._path else nullcontext(sys.stdin.buffer) as pipe:
            while chunk := pipe.read(_CHUNK_BYTES):
                buffer.write(chunk)
                limits.validate_memory(_PEAK_COPY_COUNT * buffer.tell(), self.name, fix)
        return buffer.getvalue()

    def _iterate_chunks(self, chunk_bytes: int, memory_factor: float) -> Iterator[bytes]:
        """Yield decompressed chunks of about `chunk_bytes`. Most end at a line end, which avoids a later copy."""
        total_bytes = 0
        with self._open_streams() as (stored, decompressed):
            while chunk := decompressed.read(chunk_bytes) + decompressed.readline(1 << 16):
                yield chunk
                total_bytes += len(chunk)
                # After `MAX_LINE_BYTES`, the compression ratio is reliable enough to extrapolate the total size.
                if total_bytes > limits.MAX_LINE_BYTES:
                    if self._path_suffixes[1] or self.archive_member:
                        stored_bytes = self.archive_member.size if self.archive_member else self.size
                        self.estimated_bytes = total_bytes * max(1, stored_bytes / stored.tell())
                    limits.validate_memory(max(total_bytes, self.estimated_bytes) * memory_factor, self.name)

    def _align_to_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield `chunks` regrouped into blocks of whole lines."""
        partial_line: list[bytes] = []
        for chunk in chunks:
            # A final CR may be the first half of a CRLF.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join([*partial_line, chunk[:end]])
                partial_line.clear()
            if end < len(chunk):
                partial_line.append(chunk[end:])
            if sum(map(len, partial_line)) > limits.MAX_LINE_BYTES:
                cause = f"a line exceeds the limit of {limits.MAX_LINE_BYTES >> 20} MB"
                raise self.create_error(cause, "Check that the file is a table with one row per line.")
        if partial_line:
            yield b"".join(partial_line)

    def _transcode_chunks(self, chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        """Yield `chunks` converted from `encoding` to UTF-8."""
        decoder = codecs.getincrementaldecoder(encoding)()
        offset = 0
        try:
            for chunk in chunks:
                yield decoder.decode(chunk).encode()
                offset += len(chunk)
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise self._create_encoding_error(offset + getattr(error, "start", 0)) from None

    def _validate_utf8(self, blocks: Iterable[bytes], comment_pattern: re.Pattern[bytes] | None) -> Iterator[bytes]:
        """Yield `blocks`. Raise InputError for invalid UTF-8 outside the matches of `comment_pattern`."""
        offset = 0
        for block in blocks:
            if not block.isascii():
                if comment_pattern:
                    block = comment_pattern.sub(lambda comment: b"%" * len(comment[0]), block)
                try:
                    block.decode()
                except UnicodeDecodeError as error:
                    raise self._create_encoding_error(offset + error.start) from None
            yield block
            offset += len(block)

    def _create_encoding_error(self, offset: int) -> InputError:
        line_number = self.preceding_line_count + 1
        with self.open_stream() as stream:
            while chunk := stream.read(min(_CHUNK_BYTES, offset - stream.tell())):
                line_number += chunk.count(b"\n")
        fix = "Specify the file's encoding with --encoding, for example cp1252, latin-1 or utf-16."
        return InputError(f"this is not {self.encoding or 'UTF-8'} text", fix, self.name, line_number)

    def _drop_skipped_lines(self, line_blocks: Iterable[bytes]) -> Iterator[bytes]:
        line_count = 0
        for line_block in line_blocks:
            previous_line = self.preceding_line_count + line_count
            line_count += count_lines(line_block)
            last_line = self.preceding_line_count + line_count + 1
            numbers = self.skipped_line_numbers[
                bisect_right(self.skipped_line_numbers, previous_line) : bisect_right(
                    self.skipped_line_numbers, last_line
                )
            ]
            if numbers:
                lines = dict(enumerate(line_block.splitlines(keepends=True), previous_line + 1))
                for number in numbers:
                    lines.pop(number, None)
                line_block = b"".join(lines.values())
            yield line_block


class LineIterator(Iterator[str]):
    """An iterator over UTF-8 lines, with terminators, that tracks the last line's number and end offset in bytes."""

    def __init__(self, data: bytes) -> None:
        self._stream = TextIOWrapper(BytesIO(data), "utf-8", newline="")
        self.line_number = 0
        self.offset = 0

    def __next__(self) -> str:
        line = next(self._stream)
        self.line_number += 1
        self.offset += len(line) if line.isascii() else len(line.encode())
        return line
