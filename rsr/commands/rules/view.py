"""The view of `rules`."""

from typing import Any

from rsr.base.formatting import format_count, format_fraction, format_percent
from rsr.base.table import Encoding, Label, format_number
from rsr.commands.rules.result import Rules
from rsr.induction.rules import NEGATION_KEY, ORDERED_ALGORITHM, Condition, HeldOutScore, Rule
from rsr.rendering.header import render_header
from rsr.rendering.page import MAX_DISPLAY_ROWS, Metric, NameList, Page, ReportPage, RuleRow, SummaryField
lazy from rsr.commands.rules.plots import add_plots

_MIN_ANNOTATION_LIFT = 1.5  # An annotation names another class only from this lift
_MIN_ANNOTATION_ROWS = 5  # and from this many of the rule's rows.
_MAX_REPORT_ROWS = 200
_GLOSSARY = {
    "Support": "is the number of a rule's rows that it predicts correctly.",
    "Confidence": "is the support as a fraction of the rule's rows.",
    "Lift": "is the confidence divided by the frequency of the class in the whole table.",
    "All three": "are measured on the training rows. A rule shows association, not necessarily causation.",
}


def render_result(result: Rules, page: Page) -> None:
    """Render `result` to `page`."""
    if result.algorithm == ORDERED_ALGORITHM:
        _render_rule_list(result, page)
    else:
        _render_voting_rules(result, page)
    if isinstance(page, ReportPage):
        page.title = f"Rules for {result.table.decision}"
        page.glossary = _GLOSSARY
        add_plots(result, page)
        if result.held_out:
            _render_class_metrics(result, result.held_out, page)


def _render_rule_list(result: Rules, page: Page) -> None:
    fields: list[SummaryField] = [
        ("Rules", Metric(f"{len(result.rules):,}", "; the first that a row meets decides it")),
        ("Attributes", NameList(result.attributes)),
    ]
    if score := result.held_out:
        is_report = isinstance(page, ReportPage)
        format_rate = format_percent if is_report else format_fraction
        error = f"{score.accuracy_error:.1%}" if is_report else f"{score.accuracy_error:.4f}"
        suffix = f" ± {error} on {format_count(score.rows, 'held-out row')}"
        fields.append(("Accuracy", Metric(format_rate(score.accuracy), suffix)))
        suffix = f" by always saying {result.classes[0]!r}"
        fields.append(("Guessing", Metric(format_rate(score.majority_accuracy), suffix)))
    render_header(result, page, fields, "Accuracy" if score else "Rules")
    if isinstance(page, ReportPage):
        page.add_heading("Rules")
        page.add_line("The rules are ordered: the first rule that matches a row predicts its class.")
    _render_rule_table(result, page, "If", list(enumerate(result.rules, 1)))
    if warning := _format_baseline_warning(result):
        page.add_warning(warning)


def _render_voting_rules(result: Rules, page: Page) -> None:
    certain_rules = [(number, rule) for number, rule in enumerate(result.rules, 1) if rule.certain]
    possible_rules = [(number, rule) for number, rule in enumerate(result.rules, 1) if not rule.certain]
    suffix = f" certain and {len(possible_rules):,} possible, by {result.algorithm}"
    fields: list[SummaryField] = [
        ("Rules", Metric(f"{len(certain_rules):,}", suffix)),
        ("Attributes", NameList(result.attributes)),
        ("Otherwise", f"{result.classes[0]}, the majority class"),
    ]
    render_header(result, page, fields, "Rules")
    max_rules = MAX_DISPLAY_ROWS
    if isinstance(page, ReportPage):
        max_rules = _MAX_REPORT_ROWS
        page.add_heading("Rules")
        page.add_line("These rules were not evaluated on held-out rows. The rules that match a row vote on its class.")
    for title, numbered_rules in (("Certain: if", certain_rules), ("Possible: if", possible_rules)):
        if numbered_rules:
            _render_rule_table(result, page, title, numbered_rules[:max_rules])
        if len(numbered_rules) > max_rules:
            page.add_line(f"... and {len(numbered_rules) - max_rules:,} more; use -o or --json for the full list.")


def _render_rule_table(result: Rules, page: Page, title: str, numbered_rules: list[tuple[int, Rule]]) -> None:
    is_report = isinstance(page, ReportPage)
    rows = []
    for number, rule in numbered_rules:
        if is_report:
            metrics = [f"{rule.rows:,}", f"{rule.support:,}", format_percent(rule.confidence), f"{rule.lift:.1f}×"]
        else:
            metrics = [f"{rule.support:,}", format_fraction(rule.confidence), f"{rule.lift:.2f}"]
        conditions = format_conditions(result, rule)
        rows.append(RuleRow(number, conditions, [rule.decision, *metrics], _format_annotation(result, rule)))
    headers = [title, "Then", "Rows>", "Support>", "Confidence>", "Lift>"]
    if not is_report:
        headers.remove("Rows>")
    page.add_rules(headers, rows)


def _render_class_metrics(result: Rules, score: HeldOutScore, page: ReportPage) -> None:
    page.add_heading("Expected accuracy on new rows")
    page.add_line(
        f"Rules learned in the same way were tested on {score.rows:,} held-out rows. They predicted "
        f"{format_percent(score.accuracy)} correctly, within {200 * score.accuracy_error:.1f} percentage points "
        "(two standard errors). This holds while new rows have the same distribution as this table."
    )
    rows = []
    for label in result.classes[:_MAX_REPORT_ROWS]:
        fractions = (result.class_shares[label], score.recall[label], score.precision[label])
        rows.append([label, *map(format_percent, fractions)])
    headers = ["Class", "Fraction of all rows>", "Recall (of its rows)>", "Precision (of its predictions)>"]
    page.add_table(headers, rows)


def _format_baseline_warning(result: Rules) -> str:
    """Return a warning unless the held-out accuracy exceeds the baseline by two standard errors, else ""."""
    score = result.held_out
    if score is None or len(result.rules) == 1:
        return ""
    if score.accuracy - score.majority_accuracy > 2 * score.accuracy_error:
        return ""
    warning = "On held-out rows, these rules are not significantly more accurate than the majority class."
    if any(_format_annotation(result, rule) or (rule.lift or 0) >= _MIN_ANNOTATION_LIFT for rule in result.rules):
        warning += " They may still identify rows in which a minority class is more probable."
    return warning


def _format_annotation(result: Rules, rule: Rule) -> str:
    """Return an annotation if a class other than the decision of `rule` has the highest lift, else ""."""
    fractions = rule.shares or {}
    lifts = {
        label: fraction / result.class_shares[label]
        for label, fraction in fractions.items()
        if fraction * (rule.rows or 0) >= _MIN_ANNOTATION_ROWS or label == rule.decision
    }
    label = max(lifts, key=lifts.__getitem__, default=rule.decision)
    if label == rule.decision or lifts[label] < _MIN_ANNOTATION_LIFT:
        return ""
    return f"but {format_percent(fractions[label])} are {label!r}, {lifts[label]:.1f} times the base rate"


def format_conditions(result: Rules, rule: Rule) -> list[str]:
    """Return each condition of `rule` as text, using the encodings of `result`."""
    if not rule.conditions:
        return ["otherwise" if result.algorithm == ORDERED_ALGORITHM and len(result.rules) > 1 else "always"]
    encodings = {encoding.name: encoding for encoding in result.encodings}
    return [_format_condition(encodings[name], condition) for name, condition in rule.conditions.items()]


def _format_condition(encoding: Encoding, condition: Condition) -> str:
    """Return `condition` on the column of `encoding` as text.

    >>> age = Encoding("age", "numeric", cuts=(30, 40))
    >>> [_format_condition(age, condition) for condition in ("(30, 40]", {">=": 4}, ["a", None], {"not": ["a"]})]
    ['30 < age <= 40', 'age >= 4', 'age in {a, (missing)}', 'age != a']
    """
    name = encoding.name
    if isinstance(condition, dict) and NEGATION_KEY in condition:
        return _format_negation(name, condition[NEGATION_KEY])
    if isinstance(condition, dict):
        return _format_range(name, {operator: format_number(cut, encoding.kind) for operator, cut in condition.items()})
    if isinstance(condition, list):
        return f"{name} in {_format_set(condition)}"
    if condition is None:
        return f"{name} is missing"
    if encoding.cuts is None or not condition.startswith("("):
        return f"{name} = {condition}"
    lower, upper = condition[1:-1].split(", ")
    bounds = {">": lower, "<=": upper}
    return _format_range(name, {operator: cut for operator, cut in bounds.items() if cut not in ("-inf", "inf")})


def _format_negation(name: str, labels: list[Label]) -> str:
    if labels == [None]:
        return f"{name} is known"
    return f"{name} != {labels[0]}" if len(labels) == 1 else f"{name} not in {_format_set(labels)}"


def _format_set(labels: list[Label]) -> str:
    return "{" + ", ".join("(missing)" if label is None else label for label in labels) + "}"


def _format_range(name: str, bounds: dict[str, Any]) -> str:
    """Return an inequality on `name`. `bounds` maps operators to cuts, the lower bound first."""
    if not bounds:
        return f"{name} is known"
    if len(bounds) == 1:
        ((operator, cut),) = bounds.items()
        return f"{name} {operator} {cut}"
    (lower_operator, lower), (upper_operator, upper) = bounds.items()
    if lower == upper:
        return f"{name} = {lower}"
    return f"{lower} {lower_operator.replace('>', '<')} {name} {upper_operator} {upper}"
