"""The view of `track`."""

from rsr.base.formatting import format_distinct_fractions, format_list
from rsr.commands.reduce import view
from rsr.commands.track.result import Tracked
from rsr.rendering.header import format_names, format_row_pairs
from rsr.rendering.page import Page, SummaryField


def render_result(result: Tracked, page: Page) -> None:
    """Render `result` to `page`."""
    view.render_result(result, page, _build_change_fields(result))
    if result.before is None:
        return
    before = result.before
    rows = [
        ["Rows", f"{before.rows:,}", f"{result.table.rows:,}"],
        ["Dependency", *format_distinct_fractions(before.dependency, result.dependency)],
        ["Core", format_names(before.core), format_names(result.core)],
    ]
    page.add_table(["Update", "Before", "After"], rows)


def _build_change_fields(result: Tracked) -> list[SummaryField]:
    if not result.changed:
        return [("Changed", "no")] if result.before else []
    fields: list[SummaryField] = [
        ("Changed", "yes"),
        ("Added", format_names(result.came)),
        ("Removed", format_names(result.went)),
    ]
    if result.caused_by:
        noun = "row" if len(result.caused_by) == 1 else "rows"
        fields.append(("Cause", f"in the update's table, {noun} {format_list(result.caused_by)}"))
    if result.conflicts:
        fields.append(("Conflicts", "rows " + format_row_pairs(result.conflicts)))
    return fields
