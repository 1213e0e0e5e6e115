"""The `--report` option."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from rsr.base.database_urls import is_database_url, redact_database_url
from rsr.base.declarations import Option
lazy from rsr.rendering.result import Result
lazy from rsr.report import validate_report_target, write_report


class ReportFlags(TypedDict, total=False):
    """For commands whose result has an HTML report."""

    report: Annotated[str, Option(metavar="FILE.html", is_path=True)]
    """Also write an HTML report with plots. - prints it."""


def call_with_report[R: Result](function: Callable[..., R], report: str | None = None, **options: Any) -> R:
    """Return `function(**options)`, and write its HTML report to the path `report` unless that is None."""
    if report is None:
        return function(**options)
    table = options["table"]
    validate_report_target(report, table)  # Fail before the computation.
    result = function(**options)
    title = redact_database_url(table) if is_database_url(table) else Path(table).name
    write_report(result, report, title="" if table == "-" else title)
    return result
