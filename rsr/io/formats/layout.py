"""Detection of the title, header and first data rows in a grid of cells."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rsr.base.errors import InputError
from rsr.base.formatting import format_count, quote_value
from rsr.base.options import FileOptions
from rsr.io.column_names import deduplicate_names, normalize_column_name
from rsr.io.formats.header_detection import (
    TextRow,
    has_data_values,
    is_ambiguous_header,
    is_likely_header,
    is_likely_second_header,
)
from rsr.io.raw_table import SavedLayout

_MAX_TITLE_ROWS = 50
_MAX_SECOND_HEADERS = 3
_PROSE_COMMENT_PATTERN = re.compile(r"\s*(#+|//)(\s+\S|\s*$)")  # excludes values such as #dev and #1001
_ORANGE_TYPE_PATTERN = re.compile(r"[dcst]|discrete|continuous|string|text|time|basket|", re.IGNORECASE)
_ORANGE_FLAG_PATTERN = re.compile(r"[cmiw]|class|meta|ignore|weight|\S+=\S*")
_ORANGE_UNUSED_FLAGS = {"meta", "m", "ignore", "i", "weight", "w"}


@dataclass(frozen=True)
class TableLayout:
    start_index: int  # index of the header, or of the first data row if there is no header
    data_index: int  # index of the first data row
    names: list[str] | None  # None if there is no header
    width: int
    notes: tuple[str, ...] = ()
    has_row_names: bool = False  # in a first column that the header omits, as R writes them
    decision: str | None = None  # the decision column, if the header declares it
    unused_names: tuple[str, ...] = ()  # columns that the header excludes from the inputs


def is_blank(row: TextRow) -> bool:
    return not any(map(str.strip, row))


def _count_filled_cells(row: TextRow) -> int:
    return sum(map(bool, map(str.strip, row)))


def _quote_row(row: TextRow) -> str:
    return quote_value(" ".join(filter(None, map(str.strip, row))))


def find_modal_width(rows: Sequence[TextRow]) -> int:
    """Return the most common length of `rows`. Later rows win a tie."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def find_saved_header(rows: Sequence[TextRow], saved_layout: SavedLayout) -> tuple[int, int]:
    """Return the index of the first of `rows` with the most names of `saved_layout`, and that number of names."""
    names = {normalize_column_name(name).casefold() for name in saved_layout.names}
    counts = [
        len(names.intersection(normalize_column_name(cell).casefold() for cell in row))
        for row in rows[:_MAX_TITLE_ROWS]
    ]
    if saved_layout.file_options.header is False:  # Only rsr writes a header c1, c2, ..., so it must match completely.
        counts = [count if count == len(rows[0]) else 0 for count in counts[:1]]
    max_count = max(counts, default=0)
    return (counts.index(max_count) if max_count else 0), max_count


def detect_layout(
    rows: Sequence[TextRow], has_header: bool | None, source_name: str, saved_layout: SavedLayout | None = None
) -> TableLayout:
    """Return the layout of a table from its first non-blank `rows`. If `has_header` is None, it is detected."""
    modal_width = find_modal_width(rows)
    start, match_count = find_saved_header(rows, saved_layout) if saved_layout and has_header is not False else (0, 0)
    if match_count:
        has_header = True
    elif saved_layout and not has_header and saved_layout.file_options.header is False:
        has_header = False
        start = next(index for index, row in enumerate(rows) if len(row) == modal_width or not _is_title(row))
    else:
        start = _find_table_start(rows, modal_width, has_header)
    first_row = rows[start]
    below = rows[start + 1 :]
    notes = []
    if start:
        notes.append(f"Skipped {format_count(start, 'line')} above the table, starting with {_quote_row(rows[0])}.")
    if has_header is None:
        aligned_row = ["", *first_row] if len(first_row) + 1 == modal_width else first_row
        has_header, header_notes = _detect_header(aligned_row, below, source_name)
        notes += header_notes
    if not has_header:
        return TableLayout(start, start, None, len(first_row), tuple(notes))
    return _apply_vendor_headers(TableLayout(start, start + 1, list(first_row), len(first_row), tuple(notes)), below)


def _detect_header(row: TextRow, below: Sequence[TextRow], source_name: str) -> tuple[bool, list[str]]:
    """Return whether `row` is a header, and the notes about it. Raise InputError if the evidence conflicts."""
    if is_likely_header(row, below):
        note = "The first row is read as the header, although it resembles the data; --no-header overrides this."
        return True, [note] if has_data_values(row, below) else []
    if is_ambiguous_header(row, below):
        cause = f"the first row may be a header or data: {_quote_row(row)}"
        raise InputError(cause, "Pass --header or --no-header.", source_name)
    return False, ["The first row looks like data, so the columns are named c1, c2, ...; --header overrides this."]


def _is_comment(row: TextRow) -> bool:
    return row[0].lstrip().startswith(("#", "//"))


def _is_title(row: TextRow) -> bool:
    return len(row) == 1 or _is_comment(row)


def _find_table_start(rows: Sequence[TextRow], modal_width: int, has_header: bool | None) -> int:
    """Return the index of the first of `rows` below the titles and comments, which must lack the shape of data."""
    max_filled = max(_count_filled_cells(row) for row in rows[:30] if len(row) >= modal_width or row is rows[0])
    expected_filled = min(max_filled, modal_width)

    def is_sparse(row: TextRow) -> bool:
        filled_count = _count_filled_cells(row)
        # Two names after an empty cell are the header of a table with an unnamed index, not a key and its value.
        is_key_value_pair = filled_count == 2 and bool(row[0].strip())
        return filled_count < expected_filled and (2 * filled_count <= max_filled or is_key_value_pair)

    start = 0
    for index, row in enumerate(rows[:-1]):
        is_prose = bool(_PROSE_COMMENT_PATTERN.match(row[0]))
        has_other_width = len(row) != modal_width and (is_prose or _count_filled_cells(row) != expected_filled)
        is_padded_comment = is_prose and _count_filled_cells(row) == 1
        if len(row) == 1 < modal_width or (has_other_width and _is_comment(row)) or is_padded_comment:
            start = index + 1
        elif not is_prose and not is_sparse(row):
            break
    # Sparse rows are titles only above a header; otherwise they are data, or an error to report.
    end = start
    while end < len(rows) - 1 and is_sparse(rows[end]):
        end += 1
    if end == start or has_header is False:
        return start
    # A single cell over three or more columns is a less likely header than any plausible full row.
    top_row = rows[start]
    has_only_first_cell = modal_width > 2 and _count_filled_cells(top_row) == 1 and top_row[0].strip()
    is_padded_title = has_only_first_cell and is_likely_header(top_row, rows[start + 1 :])
    return end if is_likely_header(rows[end], rows[end + 1 :], min_log_odds=0 if is_padded_title else 3) else start


def _apply_vendor_headers(layout: TableLayout, below: Sequence[TextRow]) -> TableLayout:
    """Return `layout`, extended if the rows `below` complete the unambiguous 3-row header of Qualtrics or Orange."""
    if len(below) < 2 or layout.names is None:
        return layout
    second_row, third_row = below[:2]
    if third_row[0].startswith('{"ImportId"'):
        note = "Skipped the two rows of questions and import ids under the header."
        return replace(layout, data_index=layout.data_index + 2, notes=(*layout.notes, note))
    column_flags = [cell.split() for cell in third_row]
    has_flags = all(_ORANGE_FLAG_PATTERN.fullmatch(flag) for flags in column_flags for flag in flags)
    has_types = all(_ORANGE_TYPE_PATTERN.fullmatch(cell.strip()) or " " in cell.strip() for cell in second_row)
    has_unabbreviated_flag = any("class" in flags or "meta" in flags for flags in column_flags)
    is_orange_header = has_flags and has_types and has_unabbreviated_flag and not all(column_flags)
    if not is_orange_header:
        return layout
    flags_by_name = dict(zip(deduplicate_names(layout.names), map(set, column_flags), strict=False))
    class_names = [name for name, flags in flags_by_name.items() if flags & {"class", "c"}]
    ignored_names = [name for name, flags in flags_by_name.items() if flags & _ORANGE_UNUSED_FLAGS]
    return replace(
        layout,
        data_index=layout.data_index + 2,
        notes=(*layout.notes, "Took the two rows under the header for Orange's types and roles."),
        decision=class_names[-1] if class_names else None,
        unused_names=(*class_names[:-1], *ignored_names),
    )


def find_second_headers(layout: TableLayout, rows: Sequence[TextRow], options: FileOptions) -> range:
    """Return the indices of the `rows` that appear to continue the header; none if `options.header` is set."""
    end = layout.data_index
    if layout.names is not None and not options.header:
        max_end = layout.data_index + _MAX_SECOND_HEADERS
        below = rows[max_end:]
        while end < max_end and below and is_likely_second_header(rows[end], below):
            end += 1
    return range(layout.data_index, end)


def create_second_header_error(
    source_name: str, row: TextRow, line_numbers: Sequence[int], skip_rows: Iterable[int] | None
) -> InputError:
    """Return the error for extra headers at `line_numbers`, starting with `row`. Its fix extends `skip_rows`."""
    line_list = ",".join(map(str, [*line_numbers, *(skip_rows or ())]))
    cause = f"this row looks like a second header, not like data: {_quote_row(row)}"
    fix = f"Exclude it with --skip-rows {line_list}. If it is data, pass --header."
    return InputError(cause, fix, source_name, line_numbers[0])
