"""The JSON Lines reader, and the detection of JSON in a file of another name."""

import re
from dataclasses import replace
lazy import json
lazy from decimal import Decimal

import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.json as arrow_json

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.raw_table import RawTable
from rsr.io.sources.file import Source, count_lines
lazy from rsr.io.formats.typed_sources import read_arrow_table

_BLOCK_BYTES = 1 << 18  # Arrow's memory is quadratic in this size if every object has different keys.
_MEMORY_PER_BYTE = 2  # The values, and their copy when the blocks are joined.
_MAX_SAMPLE_OBJECTS = 200
_JSON_OPENING_PATTERN = re.compile(
    r'[\[\s]*+\{\s*+"(?:[^"\\]|\\.)*+"\s*+:|\[\s*+[\["]|\[\s*+-?[\d.]++\s*+,[-\d.,\s]*+$'
)
_JSON_CONTINUATION_PATTERN = re.compile(r"[ \t]*+(?:,?[\r\n]|[{\[]|$)")
_ARROW_ERROR_PATTERN = re.compile(r"(?:JSON parse error: )?(?P<cause>.*?)\.?(?: in row (?P<row>\d+))?", re.DOTALL)
_TYPE_CHANGE_PATTERN = re.compile(r"Column\(/(.*)\) changed from (\w+) to (\w+)", re.DOTALL)
_LONG_INTEGER_PATTERN = re.compile(rb'(?P<key>"(?:[^"\\]|\\.)*+")(?:\s*+:\s*+(?P<digits>-?\d{16,}+)(?![.eE]))?')
_INTEGER_FIX = "Write all values of that key as strings."
_TYPE_FIX = "Give each key values of one type, and write null for a missing value."
JSON_DOCUMENT_FIX = (
    "Write one JSON object per line, as jq -c '.[]' does. If the file is delimited text, pass --format csv."
)


def is_json(prefix: bytes) -> bool:
    r"""Return whether the text that starts with `prefix` is JSON, and not delimited text with JSON in its first cell.

    >>> [is_json(text) for text in (b'{"a": 1}\n', b'[\n{"a": 1, "b', b'{"a": 1}\tyes\n', b"[id],[name]\n")]
    [True, True, False, False]
    """
    if not re.match(rb"\s*[{\[]", prefix):
        return False
    text = prefix.decode(errors="replace").lstrip()
    try:
        _, end_offset = json.JSONDecoder().raw_decode(text)
    except RecursionError:
        return True
    except ValueError:  # The first value is malformed, or longer than `prefix`.
        return bool(_JSON_OPENING_PATTERN.match(text))
    return bool(_JSON_CONTINUATION_PATTERN.match(text, end_offset))


def read_json_lines(source: Source, is_declared: bool) -> RawTable:
    """Return a row per object in `source`. `is_declared` means that its suffix or `--format` specifies JSON Lines."""
    tables = []
    key_paths: set[str] = set()
    first_block = b""
    line_count = 0
    row_count = 0
    for line_block in source.iterate_line_blocks(_BLOCK_BYTES, _MEMORY_PER_BYTE):
        if line_block.strip():
            first_block = first_block or line_block
            table = _parse_block(source, line_block, line_count)
            tables.append(table)
            row_count += table.num_rows
            key_paths.update(table.flatten().column_names)
            limits.validate_column_count(len(key_paths), source.name)
            limits.validate_memory(8 * row_count * len(key_paths), source.name, "Use fewer rows or keys.")
        line_count += count_lines(line_block)
    if not key_paths:
        raise source.create_error("the file has no JSON object with a key", "Write one object per row of the table.")
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise source.create_error(f"the values of a key differ in type ({error})", _TYPE_FIX) from None
    if row_count == 1 and not is_declared and any(map(pa.types.is_nested, table.schema.types)):
        raise source.create_error("this is one JSON document, not JSON Lines", JSON_DOCUMENT_FIX)
    table = table.select(_order_keys(table.column_names, first_block))
    return replace(
        read_arrow_table(table, source.name),
        file_options=FileOptions(format="jsonl", encoding=source.encoding),
    )


def _parse_block(source: Source, line_block: bytes, preceding_line_count: int) -> pa.Table:
    """Return the objects in `line_block`, which follows `preceding_line_count` lines of `source`."""
    if not line_block.lstrip().startswith(b"{"):
        raise source.create_error("this line is not a JSON object", JSON_DOCUMENT_FIX, preceding_line_count + 1)
    read_options = arrow_json.ReadOptions(use_threads=False, block_size=len(line_block) + 1)
    try:
        table = arrow_json.read_json(pa.BufferReader(line_block), read_options)
        # Arrow infers timestamps from strings. Dates must stay as written, and have one type in every block.
        if text_fields := [(field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]:
            parse_options = arrow_json.ParseOptions(explicit_schema=pa.schema(text_fields))
            text_table = arrow_json.read_json(pa.BufferReader(line_block), read_options, parse_options)
            table = text_table.select(table.column_names)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise _create_parse_error(source, str(error), line_block, preceding_line_count) from None
    _validate_exact_integers(source, table, line_block, preceding_line_count)
    return table


def _validate_exact_integers(source: Source, table: pa.Table, line_block: bytes, preceding_line_count: int) -> None:
    """Raise InputError if an integer in `line_block` was rounded in a float column of `table`."""
    float_keys = (field.name for field in table.schema if field.type == pa.float64())
    large_keys = {key for key in float_keys if pc.max(pc.abs(table[key])).as_py() >= 2**53}
    for match in _LONG_INTEGER_PATTERN.finditer(line_block) if large_keys else ():
        digits = (match["digits"] or b"").decode()
        # JavaScript writes a float below 1e21 as its shortest digits, padded with zeros.
        is_rounded = digits and Decimal(digits) not in (float(digits), Decimal(repr(float(digits))))
        if is_rounded and (key := json.loads(match["key"])) in large_keys:
            cause = f"the integer {quote_value(digits)} of the key {quote_value(key)} would be rounded to a float"
            line_number = preceding_line_count + count_lines(line_block[: match.start()]) + 1
            raise source.create_error(cause, _INTEGER_FIX, line_number)


def _create_parse_error(source: Source, message: str, line_block: bytes, preceding_line_count: int) -> InputError:
    """Return the InputError for Arrow's `message`, whose row index counts the non-blank lines of `line_block`."""
    match = _ARROW_ERROR_PATTERN.fullmatch(message)
    assert match is not None
    lines = enumerate(line_block.splitlines(), preceding_line_count + 1)
    line_numbers = [line_number for line_number, line in lines if line.strip()]
    # The message for a truncated object has no row index.
    line_number = line_numbers[min(int(match["row"] or -1), len(line_numbers) - 1)]
    if change := _TYPE_CHANGE_PATTERN.fullmatch(match["cause"]):
        cause = f"the key {quote_value(change[1])} changes its type from {change[2]} to {change[3]}"
        return source.create_error(cause, _TYPE_FIX, line_number)
    if "BIGINT_ERROR" in match["cause"]:
        return source.create_error("an integer beyond 64 bits would be rounded to a float", _INTEGER_FIX, line_number)
    return source.create_error(f"cannot be read as JSON Lines ({match['cause']})", JSON_DOCUMENT_FIX, line_number)


def _order_keys(keys: list[str], first_block: bytes) -> list[str]:
    """Return `keys` with the default decision last: the last key of the largest object at the start of `first_block`.

    Writers may omit null values, so the key that occurs first in the latest row can be any column.
    """
    try:
        objects = [json.loads(line) for line in first_block.splitlines()[:_MAX_SAMPLE_OBJECTS] if line.strip()]
    except ValueError, RecursionError:  # Arrow also accepts objects that span lines.
        return keys
    sample_keys = list(max(filter(None, objects), key=len, default=()))
    return [key for key in dict.fromkeys([*sample_keys, *keys]) if key not in sample_keys[-1:]] + sample_keys[-1:]
