"""The ARFF reader: decodes row tokens into cells according to the attribute declarations."""

from dataclasses import replace
from itertools import islice

import pyarrow as pa

from rsr.base.formatting import quote_value
from rsr.base.options import FileOptions
from rsr.base.table import EPOCH
from rsr.io.arrow import create_string_array
from rsr.io.formats.arff_dates import DatePattern
from rsr.io.formats.arff_header import ArffAttribute, read_header
from rsr.io.formats.arff_rows import has_only_numeric_tokens, iterate_data_lines, parse_dense_rows, tokenize_rows
from rsr.io.formats.arff_syntax import COMMENT_PATTERN, WHITESPACE, unquote_token
from rsr.io.formats.object_columns import convert_object_column
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import Source

_MISSING_TOKEN = "?"
_KEEL_MISSING_TOKEN = "<null>"


def read_arff(source: Source) -> RawTable:
    """Return the table in the ARFF file `source`."""
    # Comments are not decoded: old files contain author names in legacy encodings.
    data = source.read_utf8(COMMENT_PATTERN)
    header = read_header(source, data)
    weights = None
    token_columns = parse_dense_rows(source, data, header)
    if token_columns is None:
        token_columns, weights = tokenize_rows(source, data, header)

    def find_row_line(row_index: int) -> int | None:
        data_lines = iterate_data_lines(source.read_utf8(COMMENT_PATTERN), header)
        numbered_line = next(islice(data_lines, row_index, None), None)
        return source.get_file_line_number(numbered_line[0]) if numbered_line else None

    unused_names = []
    if header.inputs and header.outputs:
        used_names = {*header.inputs, *header.outputs}
        unused_names = [attribute.name for attribute in header.attributes if attribute.name not in used_names]
    table = RawTable(
        source.name,
        tuple(token_columns),
        file_options=FileOptions(format="arff", encoding=source.encoding),
        default_decision=header.outputs[-1] if header.outputs else None,
        unused_columns=tuple(unused_names),
        weights=weights,
        find_line_number=find_row_line,
    )
    return replace(table, columns=_decode_columns(table, header.attributes))


def _decode_columns(token_table: RawTable, attributes: list[ArffAttribute]) -> tuple[RawColumn, ...]:
    """Return the decoded columns of `token_table`. Columns with the same tokens and type share their entries."""
    entry_cache: dict[tuple[object, ...], pa.Array] = {}
    columns = []
    for column, attribute in zip(token_table.columns, attributes, strict=True):
        if attribute.date_pattern is not None:
            columns.append(_decode_dates(token_table, column, attribute, attribute.date_pattern))
            continue
        key = (id(column.entries), attribute.data_type, attribute.labels)
        if key not in entry_cache:
            entry_cache[key] = _decode_entries(token_table, column, attribute)
        columns.append(RawColumn(attribute.name, entry_cache[key], column.codes, attribute.data_type))
    return tuple(columns)


def _decode_entries(token_table: RawTable, column: RawColumn, attribute: ArffAttribute) -> pa.Array:
    """Return the decoded entries of `column`. Raise InputError for a label that `attribute` does not declare."""
    if attribute.data_type == "numeric" and has_only_numeric_tokens(column):
        return column.entries
    if attribute.labels is None:
        return create_string_array(_decode_tokens(column, attribute, sparse_default="0"))
    texts = _decode_tokens(column, attribute, sparse_default=next(iter(attribute.labels), None))
    allowed_texts = {*attribute.labels, None}
    if invalid_indices := [index for index, text in enumerate(texts) if text not in allowed_texts]:
        cause = f"{{cell}} is not a declared label of {quote_value(attribute.name)}"
        fix = "Correct it, or add it to the @attribute line."
        raise token_table.create_entry_error(_replace_entries(column, texts), invalid_indices, cause, fix)
    return create_string_array(texts)


def _decode_dates(
    token_table: RawTable, column: RawColumn, attribute: ArffAttribute, pattern: DatePattern
) -> RawColumn:
    """Return `column` as dates or timestamps. Raise InputError for a cell that does not match `pattern`."""
    texts = _decode_tokens(column, attribute, sparse_default=EPOCH.isoformat())
    timestamps = [None if text is None else pattern.parse_timestamp(text.strip()) for text in texts]
    if invalid_indices := [index for index, text in enumerate(texts) if text is not None and timestamps[index] is None]:
        date_format = quote_value(pattern.text) if pattern.text else "2024-01-31T23:59:59"
        cause = f"column {quote_value(attribute.name)} holds dates of the form {date_format}, but this cell is {{cell}}"
        fix = "Correct the cell or the pattern; write ? for a missing date."
        raise token_table.create_entry_error(_replace_entries(column, texts), invalid_indices, cause, fix)
    has_times = any(timestamp.time() != EPOCH.time() for timestamp in timestamps if timestamp)
    values = timestamps if has_times else [timestamp and timestamp.date() for timestamp in timestamps]
    date_column = convert_object_column(attribute.name, values)
    assert date_column.codes is not None
    return replace(date_column, codes=column.expand_to_rows(date_column.codes), declared_type="date")


def _replace_entries(column: RawColumn, texts: list[str | None]) -> RawColumn:
    """Return `column` with the unquoted `texts` as entries, so that an error message quotes a cell only once."""
    return replace(column, entries=create_string_array(texts))


def _decode_tokens(column: RawColumn, attribute: ArffAttribute, sparse_default: str | None) -> list[str | None]:
    """Return the unquoted tokens of `column`: None for a bare `?`, `sparse_default` for an omitted sparse value."""
    declares_keel_token = _KEEL_MISSING_TOKEN in (attribute.labels or ())
    null_tokens = {_MISSING_TOKEN} if declares_keel_token else {_MISSING_TOKEN, _KEEL_MISSING_TOKEN}

    def decode_token(token: str) -> str | None:
        return None if token in null_tokens else unquote_token(token)

    return [sparse_default if token is None else decode_token(token.strip(WHITESPACE)) for token in column.get_texts()]
