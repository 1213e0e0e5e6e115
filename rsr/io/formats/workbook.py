"""The xlsx reader. Cells keep their types. A line is a 1-based row number of the sheet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import dropwhile, islice, pairwise
from typing import Any

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import FileOptions
from rsr.io.formats import cleanup
from rsr.io.formats.header_detection import is_likely_header
from rsr.io.formats.layout import TableLayout, create_second_header_error, detect_layout, find_second_headers
from rsr.io.formats.object_columns import convert_object_column, format_cell
from rsr.io.formats.second_table import (
    CONTEXT_ROW_COUNT,
    MAX_BLANK_ROW_CHECKS,
    create_second_table_error,
    has_shared_labels,
    is_second_table_header,
)
from rsr.io.formats.sheets import MergedRange, SheetGrid, read_sheet
from rsr.io.formats.skipped_lines import find_skipped_lines
from rsr.io.literals.numbers import uses_decimal_comma
from rsr.io.raw_table import RawColumn, RawTable, SavedLayout
from rsr.io.sources.file import Source

_SAMPLE_ROW_COUNT = 200
_EXACT_INTEGER_LIMIT = 1e15


def read_workbook(
    source: Source, options: FileOptions, saved_layout: SavedLayout | None, keep_blank_rows: bool
) -> RawTable:
    """Return the table on one sheet of `source`. See `read_raw_table`."""
    sheet = read_sheet(source, options.sheet, saved_layout.file_options.sheet if saved_layout else None)

    def read_lines(lines: Sequence[int]) -> dict[int, str]:
        return {line: " ".join(_format_row(sheet, line)) for line in lines if 0 < line <= max(sheet.rows)}

    skipped_lines = find_skipped_lines(
        source.name, options, saved_layout, lambda: max(_iterate_filled_lines(sheet), default=0), read_lines
    )
    skipped = set(skipped_lines.line_numbers)
    for cell in sheet.unreadable_cells:
        if cell.line not in skipped:
            raise InputError(
                cell.cause, f"{cell.fix} If the row is no data, add it to --skip-rows.", source.name, cell.line
            )
    sample_lines = islice(_iterate_filled_lines(sheet), _SAMPLE_ROW_COUNT + len(skipped))
    stored_rows = {line: _format_row(sheet, line) for line in sample_lines}
    for merged in sheet.merged_ranges:
        if len(merged.columns) == 1:
            _fill_merged_range(sheet, merged)
    filled_lines = [line for line in _iterate_filled_lines(sheet) if line not in skipped]
    if not filled_lines:
        raise source.create_error(f"the sheet {quote_value(sheet.title)} is empty", "Choose another with --sheet.")
    sample = [_format_row(sheet, line) for line in filled_lines[:_SAMPLE_ROW_COUNT]]
    layout = detect_layout(sample, options.header, source.name, saved_layout)
    if sheet.merged_ranges:
        # Once filled, a vertically merged name repeats like data, which hides a header below a title.
        stored_sample = [stored_rows.get(line, cells) for line, cells in zip(filled_lines, sample, strict=False)]
        stored_layout = detect_layout(stored_sample, options.header, source.name, saved_layout)
        if stored_layout.names is not None and (layout.names is None or stored_layout.start_index > layout.start_index):
            layout = stored_layout
        layout = _combine_header_rows(layout, sheet, filled_lines, sample)
    if not saved_layout and (header_indices := find_second_headers(layout, sample, options)):
        header_lines = [filled_lines[index] for index in header_indices]
        raise create_second_header_error(source.name, sample[header_indices[0]], header_lines, options.skipped_rows)

    first_line = filled_lines[layout.start_index] if layout.names is None else filled_lines[layout.data_index - 1] + 1
    lines = filled_lines[layout.data_index :]
    second_table_line = _find_second_table(source, sheet, layout, lines, options, saved_layout)
    notes = [*sheet.notes, *layout.notes]
    end_line = max(sheet.rows) + 1
    if second_table_line:
        notes.append(f"Skipped a second table, from row {second_table_line} on; --skip-rows none reads every row.")
        lines = [line for line in lines if line < second_table_line]
        end_line = lines[-1] + 1
    policy = cleanup.choose_cleanup_policy(layout, sample[layout.data_index :][: len(lines)], options, saved_layout)
    if keep_blank_rows:
        lines = [line for line in sheet.rows if first_line <= line < end_line and line not in skipped]
    for merged in sheet.merged_ranges:
        if len(merged.columns) > 1 and merged.lines[0] >= first_line and not _is_only_cell_in_row(sheet, merged):
            _fill_merged_range(sheet, merged)
    rows = [sheet.rows[line] for line in lines]
    text_cells = [cell for row in rows[:_SAMPLE_ROW_COUNT] for cell in row if isinstance(cell, str)]
    table = RawTable(
        source.name,
        _build_columns(layout, rows),
        notes=tuple(notes),
        file_options=FileOptions(
            format="xlsx", header=layout.names is not None, sheet=sheet.title, has_footer=bool(second_table_line)
        ),
        default_decision=layout.decision,
        unused_columns=layout.unused_names,
        decimal_comma=uses_decimal_comma(text_cells, prefer_comma=False),
        find_line_number=lines.__getitem__,
    )
    table = cleanup.drop_layout_rows(table, policy)
    if table.source_rows is not None:  # Without "Total" or a footer, a mixed column may have a single type.
        table = replace(table, columns=_build_columns(layout, [rows[index] for index in table.source_rows]))
    if layout.names is None:  # Columns are numbered from column A.
        empty_column = RawColumn.create_from_texts("", [None] * table.row_count)
        table = replace(table, columns=(empty_column,) * sheet.column_offset + table.columns)
    return skipped_lines.annotate_table(table)


def _find_second_table(
    source: Source,
    sheet: SheetGrid,
    layout: TableLayout,
    lines: list[int],
    options: FileOptions,
    saved_layout: SavedLayout | None,
) -> int | None:
    """Return the first line of a second table among the non-blank `lines`. Raise InputError if it may be data."""
    if not cleanup.is_footer_allowed(options, saved_layout):
        return None
    skipped = set(options.skipped_rows)
    get_row = cache(partial(_format_row, sheet))
    indices_after_blank = (
        index
        for index, (previous, line) in enumerate(pairwise(lines), 1)
        if line > previous + 1 and not skipped.issuperset(range(previous + 1, line))
    )
    for index in islice(indices_after_blank, MAX_BLANK_ROW_CHECKS):
        # A title may precede the header.
        next_lines = lines[index : index + CONTEXT_ROW_COUNT]
        next_lines = list(dropwhile(lambda line: sum(map(bool, get_row(line))) < 2, next_lines))
        if not next_lines or not all(isinstance(cell, str) for cell in sheet.rows[next_lines[0]]):
            continue
        header, *below = map(get_row, next_lines)
        above = list(map(get_row, lines[max(0, index - CONTEXT_ROW_COUNT) : index]))
        if not is_second_table_header(header, layout.names, above, below):
            continue
        is_secondary = saved_layout or len(lines) - index <= index  # A longer table may be the main one.
        if is_secondary and not has_shared_labels(above, below):
            return lines[index]
        if not options.header and not saved_layout:
            table_lines = range(lines[index], lines[-1] + 1)
            raise create_second_table_error(source.name, header, table_lines, options.skipped_rows)
    return None


def _iterate_filled_lines(sheet: SheetGrid) -> Iterator[int]:
    return (line for line, row in sheet.rows.items() if any(not isinstance(cell, str) or cell.strip() for cell in row))


def _format_row(sheet: SheetGrid, line: int) -> list[str]:
    return [format_cell(_normalize_cell(cell)) for cell in sheet.rows.get(line, [])]


def _normalize_cell(cell: Any) -> Any:
    """Return `cell` as a spreadsheet displays it: 15 digits (0.1 + 0.2 is 0.3), 2.0 as 2, and None if empty."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < _EXACT_INTEGER_LIMIT else float(f"{cell:.15g}")
    return None if cell == "" else cell


def _build_columns(layout: TableLayout, rows: list[list[Any]]) -> tuple[RawColumn, ...]:
    names = layout.names or [""] * layout.width
    columns = zip(*rows, strict=True) if rows else [()] * layout.width
    named_cells = zip(names, columns, strict=True)
    return tuple(convert_object_column(name, cells, _normalize_cell) for name, cells in named_cells)


def _fill_merged_range(sheet: SheetGrid, merged: MergedRange) -> None:
    """Copy the value of `merged` into all of its cells in `sheet`."""
    value = sheet.rows[merged.lines[0]][merged.columns[0]]
    for line in merged.lines:
        sheet.rows[line][merged.columns.start : merged.columns.stop] = [value] * len(merged.columns)


def _is_only_cell_in_row(sheet: SheetGrid, merged: MergedRange) -> bool:
    """Return whether `merged` holds the only value in its row, as a footer does."""
    return sum(cell != "" for cell in sheet.rows[merged.lines[0]]) == 1


def _combine_header_rows(
    layout: TableLayout, sheet: SheetGrid, lines: list[int], sample: list[list[str]]
) -> TableLayout:
    """Return `layout` with a multi-row header combined. A horizontally merged cell names the group below it."""
    if layout.names is None or layout.data_index > layout.start_index + 1:
        return layout
    last = layout.start_index
    while last + 1 < len(sample) and _is_header_continued(sheet, lines[last], lines[last + 1], sample[last + 1 :]):
        last += 1
    first = max(0, layout.start_index - 1)  # A sparse row of group names may have been classified as a title.
    group_rows = [_expand_merged_cells(sheet, lines[index], sample[index]) for index in range(first, last)]
    names = _expand_merged_cells(sheet, lines[last], sample[last])
    for groups in reversed(group_rows):
        name_counts = Counter(names)
        is_title = len(set(groups) - {""}) < 2 and groups is group_rows[0] and layout.start_index > 0
        for index, (group, name) in enumerate(zip(groups, names, strict=True)):
            if not is_title and group != name and (not name or name_counts[name] > 1):
                names[index] = f"{group} {name}".strip()
    data_index = last + 1
    if data_index < len(sample) and _is_index_name_row(sample[data_index], names):
        names = [name or index_name for name, index_name in zip(names, sample[data_index], strict=True)]
        data_index += 1
    notes = [f"Read {data_index - layout.start_index} rows as the header."] if data_index > layout.data_index else []
    return replace(layout, names=names, data_index=data_index, notes=(*layout.notes, *notes))


def _is_header_continued(sheet: SheetGrid, line: int, next_line: int, below: Sequence[list[str]]) -> bool:
    """Return whether the header at `line` continues at `next_line`, the first of the rows `below`."""
    merged_ranges = [merged for merged in sheet.merged_ranges if line in merged.lines]
    if any(next_line in merged.lines for merged in merged_ranges):
        return True
    has_groups = any(len(merged.columns) > 1 for merged in merged_ranges)
    return has_groups and is_likely_header(below[0], below[1:], min_log_odds=1.5)


def _expand_merged_cells(sheet: SheetGrid, line: int, cells: list[str]) -> list[str]:
    """Return a copy of `cells`, the row at `line`, with each merged cell's text in all of its columns."""
    cells = list(cells)
    for merged in sheet.merged_ranges:
        if line in merged.lines:
            text = _format_row(sheet, merged.lines[0])[merged.columns[0]]
            cells[merged.columns.start : merged.columns.stop] = [text] * len(merged.columns)
    return cells


def _is_index_name_row(cells: list[str], names: list[str]) -> bool:
    """Return whether `cells` fill exactly the empty `names`, as pandas writes index names below a multi-row header."""
    return all(bool(cell) != bool(name) for cell, name in zip(cells, names, strict=True))
