"""Cleanup after reading: makes column names unique, and drops rows and columns that are only layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.formatting import format_list, quote_value
from rsr.base.options import FileOptions
from rsr.io.column_names import deduplicate_names, normalize_column_name
from rsr.io.formats.footer import MAX_FOOTER_LINES, format_footer_note, is_footer_text
from rsr.io.formats.header_detection import TextRow
from rsr.io.formats.layout import TableLayout
from rsr.io.formats.totals import (
    TOTALS_LABEL_PATTERN,
    TotalsCandidate,
    compute_column_sums,
    is_confirmed_by_sums,
    parse_totals_candidate,
)
from rsr.io.raw_table import RawColumn, RawTable, SavedLayout


@dataclass(frozen=True)
class CleanupPolicy:
    """Which rows may be dropped as layout. It is chosen once per file, so that all of its chunks agree."""

    drops_repeated_headers: bool = False
    drops_totals: bool = False
    drops_padded_footer: bool = False
    first_cells: frozenset[str] = frozenset()  # of the sampled data rows; these never start a footer


def is_footer_allowed(options: FileOptions, saved_layout: SavedLayout | None) -> bool:
    """Return whether trailing rows may be dropped: not with `--skip-rows none`, nor if `saved_layout` had none."""
    return options.skip_rows != () and (saved_layout is None or saved_layout.file_options.has_footer)


def choose_cleanup_policy(
    layout: TableLayout, sample: Sequence[TextRow], options: FileOptions, saved_layout: SavedLayout | None
) -> CleanupPolicy:
    """Return the policy supported by `sample`, the first non-blank rows below the header."""
    if options.skip_rows == ():
        return CleanupPolicy()
    names = [name.strip() for name in layout.names or ()]
    if saved_layout:
        # The name of a numeric column cannot be one of its values, unless it is a number such as 2024.
        has_distinct_header = any(name in saved_layout.numeric_names and name[:1].isalpha() for name in names)
    else:
        has_distinct_header = _is_header_distinct(names, sample)
    if not is_footer_allowed(options, saved_layout):
        return CleanupPolicy(has_distinct_header)

    rows = [list(islice(filter(None, map(str.strip, row[layout.has_row_names :])), 3)) for row in sample]
    while rows and len(rows[-1]) < 2:  # the footer itself, if the sample is the whole table
        rows.pop()
    first_cells = frozenset(row[0] for row in rows if row)
    # A row with one cell lacks the table's shape only if no data row resembles it.
    has_single_cell_rows = any(len(row) == 1 for row in rows)
    has_two_cell_rows = all(len(row) == 2 for row in rows)
    is_ambiguous = not rows or has_single_cell_rows or (has_two_cell_rows and any(map(is_footer_text, first_cells)))
    return CleanupPolicy(has_distinct_header, True, not is_ambiguous, first_cells)


def _is_header_distinct(names: list[str], sample: Sequence[TextRow]) -> bool:
    """Return whether one of `names` is absent from its column in `sample`. If not, a row equal to them is data."""
    rows = [row for row in sample if any(cell.strip() != name for cell, name in zip(row, names, strict=False))]
    return any(
        name and all(index >= len(row) or row[index].strip() != name for row in rows)
        for index, name in enumerate(names)
    )


def validate_has_rows(table: RawTable) -> None:
    if not table.row_count:
        raise table.create_error("there are no data rows", "A table needs a header and at least one row below it.")


def _find_matching_rows(table: RawTable, predicate: Callable[[RawColumn, str], bool]) -> IntArray:
    """Return the indices of the rows of `table` in which every stripped cell satisfies `predicate`."""
    indices = None
    for column in sorted(table.columns, key=lambda column: len(column.entries)):  # cheapest early exit first
        if indices is not None:
            column = column.take_rows(indices)
        matches = np.array([predicate(column, (text or "").strip()) for text in column.get_texts()], bool)
        if not matches.any():
            return np.empty(0, np.intp)
        indices = (
            np.flatnonzero(column.expand_to_rows(matches))
            if indices is None
            else indices[column.expand_to_rows(matches)]
        )
    return np.empty(0, np.intp) if indices is None else indices


def _drop_rows(table: RawTable, row_indices: IntArray, *notes: str) -> RawTable:
    return replace(table.take_rows(np.delete(np.arange(table.row_count), row_indices)), notes=(*table.notes, *notes))


def drop_blank_rows(table: RawTable) -> RawTable:
    """Return `table` without blank rows. `source_rows` is reset, because `find_line_number` skips them too."""
    blank_indices = _find_matching_rows(table, lambda _, cell: not cell)
    return replace(_drop_rows(table, blank_indices), source_rows=None) if len(blank_indices) else table


def drop_repeated_headers(table: RawTable, policy: CleanupPolicy) -> RawTable:
    """Return `table` without the copies of its header that concatenated files contain, if `policy` allows."""
    if not table.has_header or len(table.columns) < 2:
        return table
    header_indices = _find_matching_rows(table, lambda column, cell: cell == column.name.strip())
    if not len(header_indices):
        return table
    if policy.drops_repeated_headers:
        return _drop_rows(table, header_indices, "Left out the rows that repeat the header.")
    return replace(table, notes=(*table.notes, "Read the rows that equal the header as data; see --skip-rows."))


def drop_blank_columns(table: RawTable, saved_layout: SavedLayout | None) -> RawTable:
    """Return `table` without empty, unnamed columns. A headerless batch keeps the width of `saved_layout`."""

    def is_blank_column(column: RawColumn) -> bool:
        return not column.name.strip() and not any(text and text.strip() for text in column.deduplicated.get_texts(8))

    # In a batch without a header, an empty last column is a saved column whose values are all missing.
    min_column_count = len(saved_layout.names) if saved_layout and not table.has_header else 0
    columns = list(table.columns)
    while len(columns) > min_column_count and is_blank_column(columns[-1]):
        columns.pop()
    if table.has_header:  # Without a header, dropping an inner column would renumber the following ones.
        columns = [column for column in columns if not is_blank_column(column)]
    return replace(table, columns=tuple(columns))


def _get_cell_text(column: RawColumn, row_index: int) -> str:
    return (column.get_entry_text(column.get_entry_index(row_index)) or "").strip()


def _mark_footer(table: RawTable) -> RawTable:
    """Return `table` with `has_footer` set, so that a saved result allows a footer in a batch."""
    return replace(table, file_options=replace(table.file_options, has_footer=True))


def drop_footer(table: RawTable, policy: CleanupPolicy) -> RawTable:
    """Return `table` without the footer lines that a spreadsheet padded to full rows, if `policy` allows."""
    if not policy.drops_padded_footer:
        return table
    footer_start = table.row_count
    for row_index in range(table.row_count - 1, 0, -1)[:MAX_FOOTER_LINES]:
        filled_columns = (column for column in table.columns if _get_cell_text(column, row_index))
        first_filled = next(filled_columns, None)
        if first_filled is None:
            continue
        is_leading_cell = first_filled is table.columns[0] or not table.columns[0].name.strip()
        if next(filled_columns, None) or not is_leading_cell:
            break
        text = _get_cell_text(first_filled, row_index)
        if text in policy.first_cells:
            break
        if is_footer_text(text, allow_sentence=len(table.columns) > 2) or TOTALS_LABEL_PATTERN.fullmatch(text):
            footer_start = row_index
    if footer_start == table.row_count:
        return table
    footer_indices = np.arange(footer_start, table.row_count)
    lines = ["".join(_get_cell_text(column, index) for column in table.columns) for index in footer_indices.tolist()]
    return _mark_footer(_drop_rows(table, footer_indices, format_footer_note(list(filter(None, lines)))))


def find_totals_candidate(table: RawTable) -> TotalsCandidate | None:
    """Return the last row of `table` if it is labelled as a totals row, and otherwise None."""
    last_cells = (_get_cell_text(column, table.row_count - 1) for column in table.columns)
    return parse_totals_candidate(last_cells) if table.row_count else None


def drop_totals(table: RawTable, policy: CleanupPolicy, preceding_sums: FloatArray | None = None) -> RawTable:
    """Return `table` without a last row of column sums. `preceding_sums` are those of the file's earlier chunks."""
    candidate = find_totals_candidate(table)
    if candidate is None:
        return table
    last_index = table.row_count - 1
    description = f"the last row, which is labelled {quote_value(candidate.label)}"
    if policy.drops_totals:
        sums = compute_column_sums(table.columns, candidate, last_index)
        if is_confirmed_by_sums(candidate, sums if preceding_sums is None else sums + preceding_sums):
            return _mark_footer(_drop_rows(table, np.array([last_index]), f"Left out {description}."))
        description += " but does not hold the column sums"
    return replace(table, notes=(*table.notes, f"Read {description}, as data; --skip-rows leaves it out."))


def deduplicate_column_names(table: RawTable) -> RawTable:
    """Return `table` with unique column names, and a note that lists the renamed duplicates."""
    names = deduplicate_names(table.names)
    if names == table.names:
        return table
    renamed = [new for old, new in zip(table.names, names, strict=True) if normalize_column_name(old) not in ("", new)]
    notes = [f"Some columns share a name; the later ones are called {format_list(renamed)}."] if renamed else []
    columns = (replace(column, name=name) for column, name in zip(table.columns, names, strict=True))
    return replace(table, columns=tuple(columns), notes=(*table.notes, *notes))


def drop_layout_rows(table: RawTable, policy: CleanupPolicy) -> RawTable:
    """Return `table`, a whole file, without the repeated headers, footer and totals that `policy` drops."""
    return drop_totals(drop_footer(drop_repeated_headers(table, policy), policy), policy)
