"""The view of `predict`."""

from collections import Counter

from rsr.base.formatting import format_fraction, format_list
from rsr.commands.predict.result import Predictions
from rsr.rendering.header import format_unseen_fields, render_header
from rsr.rendering.page import Page, SummaryField

_MAX_PREDICTIONS = 10  # The number of rows displayed.
_MAX_MATRIX_CLASSES = 7  # A wider confusion matrix does not fit in 80 columns.


def render_result(result: Predictions, page: Page) -> None:
    """Render `result` to `page`."""
    counts = Counter(result.predictions).most_common()
    fields: list[SummaryField] = [("Predicted", format_list([f"{label} ({count:,})" for label, count in counts]))]
    if result.unmatched:
        fields.append(("Coverage", f"{format_fraction(result.coverage)} of the rows match a rule"))
    fields += format_unseen_fields(result.unseen)
    if result.accuracy is not None and result.majority_accuracy is not None:
        accuracy = format_fraction(result.accuracy) + (", weighted" if result.weighted else "")
        if result.unmatched and result.matched_accuracy is not None:
            accuracy += f" ({format_fraction(result.matched_accuracy)} on matched rows)"
        fields.append(("Accuracy", accuracy))
        fields.append(("Guessing", f"{format_fraction(result.majority_accuracy)} by always saying {result.default!r}"))
    render_header(result, page, fields, "Predicted")
    _render_class_metrics(result, page)
    _render_first_predictions(result, page)


def _render_class_metrics(result: Predictions, page: Page) -> None:
    if result.recall is None or result.precision is None:
        return
    rows = [
        [label, format_fraction(recall), format_fraction(result.precision[label])]
        for label, recall in result.recall.items()
    ]
    headers = ["Actual", "Recall>", "Precision>"]
    if result.confusion and len(rows) <= _MAX_MATRIX_CLASSES:
        headers[1:1] = [f"Pred. {label}>" for label in result.confusion]
        for row, counts in zip(rows, result.confusion.values(), strict=True):
            row[1:1] = [f"{count:,}" for count in counts.values()]
    elif result.confusion:
        headers.append("Misclassified as")
        for row, (label, counts) in zip(rows, result.confusion.items(), strict=True):
            row.append(_format_misclassifications(label, counts))
    page.add_table(headers, rows)


def _format_misclassifications(actual: str, counts: dict[str, float]) -> str:
    descending = sorted(counts.items(), key=lambda item: -item[1])
    errors = [f"{label} ({count:,})" for label, count in descending if count and label != actual]
    return format_list(errors, 3)


def _render_first_predictions(result: Predictions, page: Page) -> None:
    predictions = zip(result.predictions[:_MAX_PREDICTIONS], result.probabilities, result.deciding_rules, strict=False)
    rows = [
        [str(row), label, format_fraction(probability), str(rule or "none")]
        for row, (label, probability, rule) in enumerate(predictions, 1)
    ]
    page.add_table(["Row>", "Prediction", "Probability>", "Rule>"], rows)
    omitted_count = len(result.predictions) - _MAX_PREDICTIONS
    if omitted_count > 0:
        page.add_line(f"... and {omitted_count:,} more; use -o or --json for the full list.")
