"""The cells of one input split, and the rules by which the splits of a table are combined."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.arrays import IntArray
from rsr.base.formatting import format_list, quote_value
from rsr.io.arrow import get_stored_kind
from rsr.io.formats import cleanup
from rsr.io.raw_table import RawColumn, RawTable, SavedLayout
from rsr.io.sources.inputs import TableInput


@dataclass(frozen=True)
class Chunk:
    table: RawTable
    split_row_count: int  # The split's data rows, including dropped ones. `table.source_rows` indexes these.

    def __sizeof__(self) -> int:
        return count_table_bytes(self.table)

    def take_rows(self, row_indices: IntArray) -> Chunk:
        return replace(self, table=self.table.take_rows(row_indices))


def count_table_bytes(table: RawTable) -> int:
    arrays = (array for column in table.columns for array in (column.entries, column.codes, column.code_counts))
    return sum(array.nbytes for array in arrays if array is not None)


def get_stripped_names(table: RawTable) -> list[str]:
    return [name.strip() for name in table.names]


def align_columns(chunk: Chunk, expected_names: list[str]) -> Chunk:
    """Return `chunk` with its columns in the order of `expected_names`, the column names of the first file."""
    table = chunk.table
    names = get_stripped_names(table)
    if names == expected_names:
        return chunk
    column_by_name = dict(zip(names, table.columns, strict=True))
    if sorted(column_by_name) != sorted(expected_names) or len(column_by_name) < len(names):
        cause = f"the columns differ from those of the first file: {_describe_difference(names, expected_names)}"
        raise table.create_error(cause, "Pass only files that belong to one table; a glob selects some of them.")
    return replace(chunk, table=replace(table, columns=tuple(column_by_name[name] for name in expected_names)))


def _describe_difference(names: list[str], expected_names: list[str]) -> str:
    """Return how `names` differ from `expected_names`.

    >>> _describe_difference(["a", "x"], ["a", "b"]), _describe_difference(["", ""], [""])
    ("it lacks 'b' and adds 'x'", 'it has 2, not 1')
    """
    differences = {"lacks": set(expected_names) - set(names), "adds": set(names) - set(expected_names)}
    phrases = [
        f"{verb} {format_list([quote_value(name) for name in sorted(difference)])}"
        for verb, difference in differences.items()
        if difference
    ]
    if phrases:
        return f"it {' and '.join(phrases)}"
    if len(names) != len(expected_names):
        return f"it has {len(names)}, not {len(expected_names)}"
    return "its repeated names are in another order"


def get_value_types(entries: pa.Array) -> frozenset[pa.DataType]:
    """Return the type of `entries` as a set, which is empty if all are null and thus compatible with any type."""
    return frozenset([entries.type] if entries.null_count < len(entries) else [])


def find_common_type(types: Collection[pa.DataType]) -> pa.DataType:
    """Return a type that holds all `types`. Files can differ: pandas stores integers with nulls as floats.

    >>> str(find_common_type([pa.int8(), pa.float64()])), str(find_common_type([pa.int8(), pa.date32()]))
    ('double', 'string')
    """
    if not types or len({get_stored_kind(data_type) for data_type in types}) > 1:
        return pa.string()
    try:
        schemas = [pa.schema([("", data_type)]) for data_type in types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def cast_columns(types_by_index: Mapping[int, pa.DataType], chunk: Chunk) -> Chunk:
    """Return `chunk` with each column in `types_by_index` cast to its type."""
    columns = list(chunk.table.columns)
    for index, data_type in types_by_index.items():
        try:
            column = _preserve_stored_numbers(columns[index]) if data_type == pa.string() else columns[index]
            columns[index] = replace(column, entries=cast_entries(column, data_type))
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            cause = f"column {quote_value(columns[index].name)} cannot be cast to {data_type}, its type in other files"
            raise chunk.table.create_error(cause, "Store the column with the same type in all files.") from None
    return replace(chunk, table=replace(chunk.table, columns=tuple(columns)))


def _preserve_stored_numbers(column: RawColumn) -> RawColumn:
    """Return `column` with `mixed_type_numbers` if it stores a number such as 1.125, whose text can also mean 1125."""
    if column.stored_kind != "number" or not pc.any(pc.match_substring_regex(column.strings, r"\.\d{3}$")).as_py():
        return column
    column = column.deduplicated
    return replace(column, mixed_type_numbers=column.get_stored_numbers())


def cast_entries(column: RawColumn, data_type: pa.DataType) -> pa.Array:
    """Return the entries of `column` as `data_type`. Raise an Arrow error if that would change a value."""
    entries = column.entries
    if entries.null_count == len(entries):
        return pa.nulls(len(entries), data_type)
    # A float32 0.3 widens to 0.3 only through its text.
    needs_text = data_type == pa.string() or entries.type == pa.float32()
    return (column.strings if needs_text and column.declared_type != "nested" else entries).cast(data_type)


def concatenate_columns(parts: Sequence[RawColumn]) -> RawColumn:
    """Return the concatenation of `parts`, the chunks of one column, whose entries have the same type."""
    # An all-null part carries no type information.
    typed_parts = [part for part in parts if part.entries.null_count < len(part.entries)] or parts
    typed_part = typed_parts[0]
    if typed_part.declared_type == "nested" and typed_part.entries.type != pa.string():  # Arrow cannot hash these.
        cells = pa.concat_arrays([part.expand_cells() for part in parts])
        return RawColumn(parts[0].name, cells, np.arange(len(cells)), "nested")
    if any(part.codes is not None for part in parts):
        parts = [parts[0].deduplicated, *parts[1:]]
    return replace(
        RawColumn.concatenate_chunks(parts),
        declared_type=typed_part.declared_type,
        is_text=typed_part.is_text,
        categories=_merge_categories(typed_parts),
    )


def _merge_categories(parts: Sequence[RawColumn]) -> pa.DictionaryArray | None:
    """Return the union of the categories of `parts`, or None unless all have categories of the same type."""
    categories = [part.categories for part in parts if part.categories is not None]
    if len(categories) < len(parts) or len({array.type for array in categories}) > 1:
        return None
    return pa.chunked_array(categories).unify_dictionaries().chunk(0)


def merge_metadata(tables: Sequence[RawTable]) -> RawTable:
    """Return the first of `tables`, with the notes and the detected conventions of all."""
    return replace(
        tables[0],
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        file_options=replace(
            tables[0].file_options,
            has_footer=any(table.file_options.has_footer for table in tables),
            has_escapes=any(table.file_options.has_escapes for table in tables),
        ),
        decimal_comma=any(table.decimal_comma for table in tables),
    )


def finalize_table(table: RawTable, table_input: TableInput, saved_layout: SavedLayout | None) -> RawTable:
    """Return `table`, the combined chunks of `table_input`, with the input's name and notes and no blank columns."""
    table = replace(table, source=table_input.name, notes=(*table_input.notes, *table.notes))
    cleanup.validate_has_rows(table)
    return cleanup.drop_blank_columns(table, saved_layout)
