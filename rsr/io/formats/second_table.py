"""Detection of a second table below the first: a blank row, then another header."""

from collections.abc import Iterable, Sequence

from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.io.formats.header_detection import TextRow, is_likely_header, is_likely_second_header

CONTEXT_ROW_COUNT = 200  # above and below a candidate header
MAX_BLANK_ROW_CHECKS = 20  # bounds the work on a double-spaced table


def is_second_table_header(
    row: TextRow, names: TextRow | None, above: Sequence[TextRow], below: Sequence[TextRow]
) -> bool:
    """Return whether `row` has distinct labels other than `names`, and fits neither the rows `above` nor `below`."""
    cells = [cell.strip() for cell in row]
    filled_cells = list(filter(None, cells))
    has_distinct_names = len(set(filled_cells)) >= max(2, len(filled_cells))
    if not has_distinct_names or not below or cells == [name.strip() for name in names or ()]:
        return False
    if not (is_likely_second_header(row, above) or _is_narrower_table(cells, above, below)):
        return False
    return not _has_cell_in(cells, below) and (len(below) < 2 or is_likely_header(row, below))


def _has_cell_in(cells: TextRow, rows: Sequence[TextRow]) -> bool:
    """Return whether one of the non-empty `cells` is also a value of its column in `rows`."""
    return any(cell and cell == other.strip() for row in rows for cell, other in zip(cells, row, strict=False))


def _is_narrower_table(header: TextRow, above: Sequence[TextRow], below: Sequence[TextRow]) -> bool:
    """Return whether `header` has only new labels, and it and the rows `below` are narrower than all rows `above`."""
    if len(above) < 2 or max(map(_compute_filled_width, [header, *below])) >= min(map(_compute_filled_width, above)):
        return False
    return not _has_cell_in(header, above) and all(cell[:1].isalpha() for cell in header if cell)


def _compute_filled_width(row: TextRow) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def has_shared_labels(above: Sequence[TextRow], below: Sequence[TextRow]) -> bool:
    """Return whether a column has the same label in both groups of rows, so that `below` may continue `above`."""

    def collect_labels(rows: Iterable[TextRow]) -> set[tuple[int, str]]:
        return {(index, cell) for row in rows for index, cell in enumerate(row) if cell[:1].isalpha()}

    return not collect_labels(above).isdisjoint(collect_labels(below))


def create_second_table_error(source_name: str, header: TextRow, lines: range, skip_rows: Iterable[int]) -> InputError:
    """Return the error for a second table with `header` at `lines`. Its fix extends `skip_rows`."""
    line_list = ",".join([f"{lines[0]}-{lines[-1]}", *map(str, skip_rows)])
    cause = f"a second table seems to start here, with the header {quote_value(' '.join(filter(None, header)))}"
    fix = f"Exclude it with --skip-rows {line_list}. If these rows are data, pass --header."
    return InputError(cause, fix, source_name, lines[0])
