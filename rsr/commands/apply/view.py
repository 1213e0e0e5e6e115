"""The view of `apply`."""

from rsr.commands.apply.result import Applied
from rsr.rendering.header import format_names, format_unseen_fields, render_header
from rsr.rendering.page import Page


def render_result(result: Applied, page: Page) -> None:
    """Render `result` to `page`."""
    content = "the saved bins" if result.binned else "the original values"
    fields = [("Columns", format_names(result.table.attributes)), ("Written", f"{result.output}, with {content}")]
    render_header(result, page, [*fields, *format_unseen_fields(result.unseen)])
