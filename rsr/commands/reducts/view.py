"""The view of `reducts`."""

from rsr.base.formatting import format_count
from rsr.commands.reducts.result import Reducts
from rsr.rendering.header import format_names, render_header
from rsr.rendering.page import Page


def render_result(result: Reducts, page: Page) -> None:
    """Render `result` to `page`."""
    sizes = [f"{count:,} of size {size}" for size, count in result.sizes.items()]
    fields = [
        ("Reducts", f"{result.count:,} ({_format_completeness(result)})"),
        ("Sizes", format_names(sizes)),
    ]
    if result.required:
        fields.append(("Required", format_names(result.required)))
    if result.row is not None:
        fields.append(("For row", f"{result.row:,}: each of these sets determines its decision"))
    render_header(result, page, fields, "Reducts")
    ranking = sorted(result.frequency.items(), key=lambda item: -item[1])
    rows = [[name, f"{count:,}", f"{count / result.count:.1%}"] for name, count in ranking if count]
    if rows:
        page.add_table(["Attribute", "Reducts>", "Fraction>"], rows)


def _format_completeness(result: Reducts) -> str:
    if not result.complete:
        return "incomplete"
    if result.max_size is None:
        return "complete"
    return f"complete up to {format_count(result.max_size, 'attribute')}"
