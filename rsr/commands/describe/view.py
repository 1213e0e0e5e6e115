"""The view of `describe`."""

from typing import cast

from rsr.base.formatting import format_count, format_fraction, format_list
from rsr.base.table import ColumnKind, format_number
from rsr.commands.describe.result import ColumnReport, Description
from rsr.rendering.header import format_names, format_row_pairs, render_header
from rsr.rendering.page import Page

_MAX_COLUMNS = 100
_MAX_LISTED_ROWS = 500


def render_result(result: Description, page: Page) -> None:
    """Render `result` to `page`."""
    scope = "all attributes" if result.attributes == result.table.attributes else format_names(result.attributes)
    fields = [("Dependency", f"{format_fraction(result.dependency)} with {scope}")]
    if result.accuracy is not None:
        fields.append(("Accuracy", f"{format_fraction(result.accuracy)} (ratio of lower to upper approximations)"))
    if result.conflicts:
        fields.append(("Conflicts", "for example rows " + format_row_pairs(result.conflicts)))
    render_header(result, page, fields)
    rows = [
        [column.name, column.kind, f"{column.distinct:,}", f"{column.missing:,}", _format_treatment(column)]
        for column in result.columns
    ]
    page.add_table(["Column", "Kind", "Values>", "Missing>", "Treatment"], rows, _MAX_COLUMNS)
    _render_approximations(result, page)
    if result.matrix is not None:
        rows = [[format_row_pairs([entry.rows]), format_names(entry.attributes)] for entry in result.matrix]
        page.add_table(["Rows", "Discerning attributes"], rows, _MAX_LISTED_ROWS)


def _render_approximations(result: Description, page: Page) -> None:
    metric_rows = []
    member_rows = []
    for label, approximation in result.classes.items():
        counts = (approximation.size, approximation.lower, approximation.upper, approximation.boundary)
        fractions = (approximation.accuracy, approximation.belief, approximation.plausibility)
        metric_rows.append([label, *(f"{count:,}" for count in counts), *map(format_fraction, fractions)])
        if approximation.lower_rows is not None and approximation.upper_rows is not None:
            lower_rows = format_list(approximation.lower_rows, _MAX_LISTED_ROWS) or "(none)"
            member_rows.append([label, lower_rows, format_list(approximation.upper_rows, _MAX_LISTED_ROWS)])
    if metric_rows:
        headers = ["Class", "Rows>", "Lower>", "Upper>", "Boundary>", "Accur.>", "Belief>", "Plaus.>"]
        page.add_table(headers, metric_rows)
    if member_rows:
        page.add_table(["Class", "Lower approximation", "Upper approximation"], member_rows)


def _format_treatment(column: ColumnReport) -> str:
    parts = []
    if column.reason:
        parts.append(f"left out: {column.reason}")
    elif column.role == "decision":
        parts.append("decision")
    if column.bins is not None:
        kind = cast(ColumnKind, column.kind)
        outer_cuts = dict.fromkeys(format_number(cut, kind) for cut in column.bins[:1] + column.bins[-1:])
        cut_range = f", cut at {' ... '.join(outer_cuts)}" if outer_cuts else ""
        parts.append(format_count(len(column.bins) + 1, "bin") + cut_range)
    return "; ".join(parts)
