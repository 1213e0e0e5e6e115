"""Write a result as one self-contained HTML page: the command's view inside the page template."""

from pathlib import Path

lazy import jinja2

from rsr.base.errors import UsageError, import_extra
from rsr.io.atomic import STANDARD_STREAM, PathLike, validate_not_an_input, write_text
from rsr.rendering.header import format_seconds, format_table_summary
from rsr.rendering.page import ReportPage
from rsr.rendering.result import Result, TableResult


def validate_report_target(target: PathLike, *inputs: object) -> None:
    """Raise if `target` is not an HTML path or "-", if it is one of `inputs`, or if the report extra is missing."""
    if target != STANDARD_STREAM and Path(target).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report must end in .html, or be - for standard output; got {str(target)!r}.")
    validate_not_an_input(target, inputs)
    for module in ("jinja2", "matplotlib"):
        import_extra(module, "report", "--report")


def write_report(result: Result, target: PathLike, title: str = "") -> None:
    """Write the report of `result` to `target`, with `title` appended to its heading.

    The report of a reduction includes the search steps only if it was computed with `explain=True`.
    """
    validate_report_target(target)
    page = ReportPage()
    result.render_to_page(page)
    if not page.title or not isinstance(result, TableResult):  # Only the views that support reports set a title.
        raise UsageError(
            f"There is no report for {type(result).__name__}. "
            "Pass a result of reduce, select, rules or a single-table compare."
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rsr", "report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    document = environment.get_template("page.html").render(
        title=f"{page.title}: {title}" if title else page.title,
        subtitle=format_table_summary(result.table),
        body=page.render_html(),
        notes=result.notes,
        glossary=page.glossary,
        duration=format_seconds(result.timings["total"]),
    )
    write_text(target, document)
