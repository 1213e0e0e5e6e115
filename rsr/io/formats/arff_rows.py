"""Splitting of ARFF rows into token columns. Arrow parses simple dense rows; a tokenizer handles all others."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np
import pyarrow as pa

from rsr.base.arrays import FloatArray
from rsr.base.errors import InputError
from rsr.base.formatting import format_count, quote_value
from rsr.base.threads import map_in_threads
from rsr.io import limits
from rsr.io.arrow import create_string_array
from rsr.io.formats.arff_header import ArffHeader
from rsr.io.formats.arff_syntax import VALUE_PATTERN, WHITESPACE, tokenize_line
from rsr.io.formats.block_parser import DelimitedParser
from rsr.io.literals.numbers import PLAIN_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn
from rsr.io.sources.file import LineIterator, Source, count_lines

_COMMENT_LINE_PATTERN = re.compile(rb"\n[ \t]*%[^\r\n]*")
_BRACKETED_TOKEN_PATTERN = re.compile(r"\[[^\]]*\]|\{[^}]*\}|[^\s,]+", re.ASCII)
_NUMERIC_BYTES_PATTERN = re.compile(rb"[-+0-9.eE?]*")
_UNIT_SEPARATOR = 0x1F
_LARGE_INPUT_BYTES = 1 << 20


def parse_dense_rows(source: Source, data: bytes, header: ArffHeader) -> list[RawColumn] | None:
    """Return the token columns of `data`, or None unless every row has one comma-separated token per column."""
    body = data[header.end_offset :]
    if b"%" in body:
        body = _COMMENT_LINE_PATTERN.sub(b"", b"\n" + body)
    body = body.strip()
    if header.has_bracketed_values or body.startswith(b"{"):
        return None
    width = len(header.attributes)
    max_row_count = min(count_lines(body), len(body) / width)
    limits.validate_memory(limits.estimate_table_bytes(max_row_count, width), source.name)
    sample = [line.decode(errors="ignore").split(",") for line in body[: 1 << 18].splitlines()[:200]]
    columns = _split_tokens(body, ",", width, sample)
    if columns is None and b"'" in body and bytes([_UNIT_SEPARATOR]) not in body:
        # Quoted values may contain commas, so replace the unquoted ones. A wrong split yields invalid tokens.
        characters = np.frombuffer(body, np.uint8).copy()
        in_quotes = np.bitwise_xor.accumulate(characters == ord("'"))
        characters[(characters == ord(",")) & ~in_quotes] = _UNIT_SEPARATOR
        columns = _split_tokens(characters.tobytes(), chr(_UNIT_SEPARATOR), width, sample)
    return columns


def _split_tokens(body: bytes, delimiter: str, width: int, sample: list[list[str]]) -> list[RawColumn] | None:
    """Return `body` split at `delimiter` into `width` columns, or None if a row or a token is invalid."""
    is_large = len(body) > _LARGE_INPUT_BYTES
    parser = (
        DelimitedParser.create_from_sample(width, delimiter, sample) if is_large else DelimitedParser(width, delimiter)
    )
    offsets = [0]
    while offsets[-1] < len(body) or len(offsets) < 2:
        offsets.append(body.find(b"\n", offsets[-1] + parser.block_bytes) + 1 or len(body))
    line_blocks = [memoryview(body)[start:end] for start, end in pairwise(offsets)]
    try:
        blocks = map_in_threads(
            lambda block: parser.parse_block(block, has_quotes=False), line_blocks, len(line_blocks) > 1
        )
        columns = parser.join_blocks(blocks)
    except pa.ArrowInvalid:
        return None
    return columns if all(map(_has_valid_tokens, columns)) else None


def _has_valid_tokens(column: RawColumn) -> bool:
    if has_only_numeric_tokens(column):
        return True
    return all(VALUE_PATTERN.fullmatch((text or "").strip(WHITESPACE)) for text in column.get_texts())


def has_only_numeric_tokens(column: RawColumn) -> bool:
    """Return True if one scan of the buffer proves that no entry of `column` is quoted, padded or empty."""
    _, offset_buffer, characters = column.entries.buffers()
    if len(column.entries) < 16 or not characters:
        return False
    offsets = np.frombuffer(offset_buffer, np.int32, len(column.entries) + 1)
    is_numeric = _NUMERIC_BYTES_PATTERN.fullmatch(memoryview(characters)[: offsets[-1]])
    return bool(is_numeric and (offsets[1:] > offsets[:-1]).all())


def iterate_data_lines(data: bytes, header: ArffHeader) -> Iterator[tuple[int, str]]:
    """Yield the line number and text of each row in `data` after `header`."""
    lines = LineIterator(data)
    for line in lines:
        if lines.offset > header.end_offset and line.lstrip(" \t,\x1a")[:1] not in ("", "%", "\r", "\n"):
            yield lines.line_number, line


def tokenize_rows(source: Source, data: bytes, header: ArffHeader) -> tuple[list[RawColumn], FloatArray | None]:
    """Return the token columns of `data` and the row weights (None if all are 1). Omitted sparse values are null."""
    width = len(header.attributes)
    code_by_token: defaultdict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
    column_indices = array("i")  # Like `codes`, one item per explicit value, in row order.
    codes = array("i")
    row_lengths = []
    weights = []
    max_rows = limits.compute_max_sparse_rows(width, len(data))
    for line_number, line in iterate_data_lines(data, header):
        try:
            value_indices, values, weight = _parse_row(line, header)
        except InputError as error:
            raise source.create_error(error.cause, error.fix, line_number) from None
        column_indices.extend(value_indices)
        codes.extend(map(code_by_token.__getitem__, values))
        row_lengths.append(len(values))
        weights.append(weight)
        if len(row_lengths) > max_rows:
            raise limits.create_sparse_limit_error(width, len(data), source.name)
    order = np.argsort(column_indices, kind="stable")
    starts = np.concatenate([[0], np.cumsum(np.bincount(column_indices, minlength=width))])
    row_indices = np.repeat(np.arange(len(row_lengths), dtype=np.int32), row_lengths)
    entries = create_string_array(list(code_by_token))
    columns = RawColumn.create_from_sparse(
        entries, len(row_lengths), starts, row_indices[order], np.asarray(codes)[order]
    )
    return list(columns), None if set(weights) <= {1} else np.array(weights)


def _parse_row(line: str, header: ArffHeader) -> tuple[Sequence[int], list[str], float]:
    """Return the column indices, the value tokens and the weight of the row in `line`."""
    width = len(header.attributes)
    if header.has_bracketed_values:
        tokens = [f"'{token}'" if token[0] in "[{" else token for token in _BRACKETED_TOKEN_PATTERN.findall(line)]
    else:
        tokens = tokenize_line(line)
    weight = 1.0
    has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
    if has_weight:
        weight = _parse_weight(tokens[-2])
        tokens = tokens[:-3]
    is_sparse = tokens[:1] == ["{"] and tokens[-1] == "}"
    if is_sparse:
        tokens = tokens[1:-1]
    if "{" in tokens or "}" in tokens:
        raise InputError("a brace is misplaced", "Quote a value that contains { or }.")
    if is_sparse:
        return _parse_sparse_indices(tokens, width), tokens[1::2], weight
    if len(tokens) != width:
        cause = f"found {format_count(len(tokens), 'value')}, but {width} attributes are declared"
        raise InputError(cause, "Write ? for a missing value, and quote values that contain spaces or commas.")
    return range(width), tokens, weight


def _parse_weight(token: str) -> float:
    weight = float(token) if PLAIN_NUMBER_PATTERN.fullmatch(token) else math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"the row's weight is {quote_value(token)}", "Use a finite, non-negative number.")
    return weight


def _parse_sparse_indices(tokens: list[str], width: int) -> list[int]:
    """Return the column indices from `tokens`, which alternate between index and value."""
    index_tokens = tokens[::2]
    are_small_integers = all(map(str.isdecimal, index_tokens)) and max(map(len, index_tokens), default=0) < 10
    if len(tokens) % 2 == 0 and are_small_integers:
        indices = list(map(int, index_tokens))
        if len(set(indices)) == len(indices) and max(indices, default=0) < width:
            return indices
    fix = f"Write {{index value, ...}} with distinct indices from 0 to {width - 1}."
    raise InputError("this sparse row is malformed", fix)
