"""The header and the text fragments that several views use."""

from collections.abc import Sequence

from rsr.base.formatting import format_count, format_distinct_fractions, format_list
from rsr.base.table import DECISION_SEPARATOR
from rsr.rendering.page import MAX_DISPLAY_NAMES, Metric, Page, ReportPage, SummaryField
from rsr.rendering.result import TableResult, TableSummary

REDUCT_GLOSSARY = {
    "Dependency": "is the fraction of rows whose decision the attributes determine with certainty.",
    "A reduct": "is a set of attributes that preserves the dependency and has no redundant attribute.",
    "The core": "is the intersection of all reducts.",
}


def format_names(names: list[str], max_names: int = MAX_DISPLAY_NAMES) -> str:
    """Return `names` as a truncated list, or "(none)"."""
    return format_list(names, max_names) if names else "(none)"


def format_seconds(duration: float) -> str:
    """Return `duration`, given in seconds, with the unit ms or s."""
    return f"{duration * 1000:.0f} ms" if duration < 0.9995 else f"{duration:.2f} s"


def format_timings(timings: dict[str, float]) -> str:
    """Return the total of `timings` and each stage in the same unit, as in "1.60 s (load 0.19, reduce 1.40)"."""
    total = format_seconds(timings["total"])
    scale, decimals = (1000, 0) if total.endswith("ms") else (1, 2)
    parts = [f"{name} {duration * scale:.{decimals}f}" for name, duration in timings.items() if name != "total"]
    return f"{total} ({', '.join(parts)})"


def format_table_summary(summary: TableSummary) -> str:
    """Return the row count, attribute count and decisions of `summary`."""
    labels = [
        f"{name} (in {format_count(len(summary.bins[name]) + 1, 'bin')})" if name in summary.bins else name
        for name in summary.decisions
    ]
    decision = f"decision {DECISION_SEPARATOR.join(labels)}" if labels else "no decision"
    return f"{format_count(summary.rows, 'row')}, {format_count(len(summary.attributes), 'attribute')}, {decision}"


def format_row_pairs(pairs: Sequence[Sequence[int]]) -> str:
    """Return `pairs` of row numbers, as in "1 and 2; 3 and 5"."""
    return "; ".join(f"{first} and {second}" for first, second in pairs)


def render_header(result: TableResult, page: Page, fields: Sequence[SummaryField], highlight: str = "") -> None:
    """Add `fields` to `page` between the table summary and timings of `result`. A report's template shows those two."""
    if not isinstance(page, ReportPage):
        fields = [("Table", format_table_summary(result.table)), *fields, ("Time", format_timings(result.timings))]
    page.add_fields(fields, highlight)


def format_dependency_field(dependency: float, full_dependency: float) -> SummaryField:
    """Return the summary field that compares `dependency` with `full_dependency`."""
    dependency_text, full_text = format_distinct_fractions(dependency, full_dependency)
    return "Dependency", Metric(dependency_text, f" (all attributes: {full_text})")


def format_unseen_fields(unseen: dict[str, int | None]) -> list[SummaryField]:
    """Return a summary field that lists the nonzero row counts in `unseen`, or none if there are none."""
    counts = [f"{name} ({format_count(row_count, 'row')})" for name, row_count in unseen.items() if row_count]
    return [("Unseen", format_list(counts))] if counts else []
