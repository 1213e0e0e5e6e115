"""The view of `check`."""

from rsr.base.formatting import format_count, format_distinct_fractions
from rsr.base.table import format_number
from rsr.commands.check.result import Check
from rsr.drift.baseline import DriftCheck
from rsr.rendering.header import format_dependency_field, format_names, format_row_pairs, render_header
from rsr.rendering.page import Page, SummaryField

_CHECK_TITLES = {
    "relation": "Relation to the decision",
    "column-relation": "Relation of {}",
    "class-relation": "Relation to class {}",
    "contradictions": "Conflicting rows",
    "new-decisions": "Rows with a new decision",
    "filled": "Filled cells of {}",
    "varied": "Variability of {}",
    "in-range": "In-range values of {}",
    "size": "Median magnitude of {}",
    "dependency": "Dependency",
    "collapse": "Dependency against baseline",
    "minimal": "Redundant columns",
}
_FAILURE_MESSAGES = {
    "relation": "the relation to the decision has changed",
    "column-relation": "{} no longer predicts the decision as before",
    "class-relation": "the columns no longer predict the class {}",
    "contradictions": "rows with equal values have different decisions",
    "new-decisions": "a common combination has a new decision",
    "filled": "{} has become empty",
    "varied": "{} has become constant",
    "in-range": "{} is out of range",
    "size": "{} has changed its scale",
    "dependency": "the columns do not preserve the dependency",
    "collapse": "the dependency has collapsed",
    "minimal": "some columns are redundant",
}
_INTEGER_CHECKS = ("contradictions", "new-decisions", "minimal")


def render_result(result: Check, page: Page) -> None:
    """Render `result` to `page`."""
    if result.tolerance is None:
        _render_column_check(result, page)
    else:
        _render_batch_check(result, page)
    if result.conflicts:
        conflicts = zip(result.conflicts, result.separated_by, strict=True)
        rows = [[format_row_pairs([pair]), format_names(attributes)] for pair, attributes in conflicts]
        page.add_table(["Conflicting rows", "Distinguished by"], rows)


def _render_column_check(result: Check, page: Page) -> None:
    requirement = "the full dependency"
    if result.min_dependency is not None:
        requirement = f"a dependency of {format_number(result.min_dependency)}"
    if result.ok:
        verdict = f"passed: the columns preserve {requirement}"
    elif result.keeps_dependency:
        verdict = f"FAILED: the columns preserve {requirement}, but some are redundant"
    else:
        verdict = f"FAILED: the columns do not preserve {requirement}"
    fields = [
        ("Check", verdict),
        ("Columns", format_names(result.reduct)),
        format_dependency_field(result.dependency, result.full_dependency),
    ]
    if result.redundant:
        fields.append(_format_redundant_field(result))
    render_header(result, page, fields, "Check" if result.ok else "")


def _format_redundant_field(result: Check) -> SummaryField:
    qualifier = " (individually)" if len(result.redundant) > 1 else ""
    return "Redundant", format_names(result.redundant) + qualifier


def _render_batch_check(result: Check, page: Page) -> None:
    failures = [check for check in result.checks if check.verdict == "failed"]
    verdict = "passed"
    if failures:
        verdict = "FAILED: " + _FAILURE_MESSAGES[failures[0].check].format(failures[0].subject)
    if len(failures) > 1:
        verdict += f", and {len(failures) - 1} more"
    fields: list[SummaryField] = [("Check", verdict), ("Columns", format_names(result.reduct))]
    if result.small_batch:
        fields.append(("Batch", f"small: {format_count(result.table.rows, 'row')} may be too few to detect a failure"))
    if any(check.check == "minimal" for check in failures):
        fields.append(_format_redundant_field(result))
    render_header(result, page, fields, "Check" if result.ok else "")
    page.add_table(["Check", "Then>", "Now>", "Limit>", "Verdict"], [_format_row(check) for check in result.checks])
    has_passed_column = any(check.subject and check.verdict == "passed" for check in result.checks)
    if has_passed_column and len(result.reduct) > 1:
        page.add_line("If all columns pass a check, only the one closest to its limit is shown.")


def _format_row(check: DriftCheck) -> list[str]:
    title = _CHECK_TITLES[check.check].format(check.subject)
    return [title, *_format_metrics(check), "FAILED" if check.verdict == "failed" else check.verdict]


def _format_metrics(check: DriftCheck) -> list[str]:
    """Return the cells for `then`, `now` and `limit` of `check`; an empty string for None."""
    values = [check.then, check.now, check.limit]
    present_values = [value for value in values if value is not None]
    if check.check in _INTEGER_CHECKS:
        texts = [f"{value:,.0f}" for value in present_values]
    elif check.check == "size":
        texts = _format_magnitudes(present_values)
    else:
        texts = format_distinct_fractions(*present_values)
    return ["" if value is None else texts.pop(0) for value in values]


def _format_magnitudes(values: list[float]) -> list[str]:
    """Return `values` with 3 significant digits, or enough to distinguish those that differ.

    >>> _format_magnitudes([0.78, 0.77358490566, 36000.0]), _format_magnitudes([0.78, 0.78004])
    (['0.78', '0.774', '36000'], ['0.78', '0.78004'])
    """
    for digits in range(3, 18):
        rounded = [float(f"{value:.{digits}g}") for value in values]
        if len(set(rounded)) == len(set(values)):
            break
    return [format_number(value) for value in rounded]
