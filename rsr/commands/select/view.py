"""The view of `select`."""

from rsr.base.formatting import format_count, format_list, format_score, quote_value
from rsr.commands.select.result import Selection
from rsr.rendering.header import format_names, render_header
from rsr.rendering.page import Metric, NameList, Page, ReportPage, SummaryField
lazy from rsr.commands.select.plots import add_plots

_BAR_WIDTH = 16
_MIN_BALANCED_GAIN = 0.05


def render_result(result: Selection, page: Page) -> None:
    """Render `result` to `page`."""
    _render_warnings(result, page)
    metric_name = "R²" if result.guess is None else "Accuracy"
    render_header(result, page, _build_fields(result, metric_name), "Selected")
    if isinstance(page, ReportPage):
        page.title = "Predictive columns"
        page.glossary = _build_glossary(result)
        add_plots(result, page, metric_name)
    if result.selected:
        _render_curve(result, page, metric_name)
    for first, second in result.pairs:
        page.add_line(f"{first} and {second} are predictive only in combination.")
    if isinstance(page, ReportPage):
        page.add_fields([("Not selected, in ranking order", format_names(result.ranking[len(result.selected) :]))])
    elif result.stand_ins:
        replacements = [f"{format_list(substitutes, 4)} for {name}" for name, substitutes in result.stand_ins.items()]
        page.add_line(f"Substitutes: {'; '.join(replacements)}.")


def _render_warnings(result: Selection, page: Page) -> None:
    if result.leaks:
        subject = "it" if len(result.leaks) == 1 else "each"
        page.add_warning(
            f"Possible target leakage in {format_list([quote_value(name) for name in result.leaks])}: "
            f"{subject} predicts the decision almost perfectly, and the other columns together do not. "
            "If it is unavailable at prediction time, exclude it with --ignore."
        )
    if not result.selected:
        page.add_warning(
            f"Nothing is selected: in these {format_count(result.rows_used, 'row')}, "
            "no column predicts the decision better than chance."
        )
    elif not _is_better_than_baseline(result):
        page.add_warning("On held-out rows, these columns do not score significantly above the baseline.")


def _is_better_than_baseline(result: Selection) -> bool:
    """Return whether the score or the balanced score exceeds its baseline by two standard errors."""
    margin = 2 * result.score_error
    if result.balanced and result.balanced.score - result.balanced.baseline > max(margin, _MIN_BALANCED_GAIN):
        return True
    return result.score - result.baseline > margin


def _build_fields(result: Selection, metric_name: str) -> list[SummaryField]:
    noun = " attribute" if len(result.ranking) == 1 else " attributes"
    constant_prediction = "the mean" if result.guess is None else quote_value(result.guess)
    fields: list[SummaryField] = [
        ("Selected", NameList(result.selected)),
        ("Size", Metric(f"{len(result.selected):,} of {len(result.ranking):,}", noun)),
        (metric_name, Metric(format_score(result.score), f" ± {result.score_error:.3f} on new rows")),
        ("All attributes", Metric(format_score(result.full_score))),
        ("No attribute", Metric(format_score(result.baseline), f" by always guessing {constant_prediction}")),
    ]
    if balanced := result.balanced:
        references = f"all attributes: {format_score(balanced.full_score)}, baseline: {format_score(balanced.baseline)}"
        fields.append(("Balanced", f"accuracy {format_score(balanced.score)} ({references})"))
    return fields


def _build_glossary(result: Selection) -> dict[str, str]:
    glossary = {
        "Scores": f"are measured on {result.rows_held_out:,} rows that were held out from the whole selection.",
        "±": "precedes the standard error.",
    }
    if result.guess is None:
        glossary["R²"] = "is the fraction of the decision's variance that the predictions explain."
    else:
        glossary["Accuracy"] = "is the fraction of rows whose class is predicted correctly."
    if result.balanced:
        glossary["Balanced accuracy"] = "gives every class the same weight, regardless of its row count."
    return glossary


def _render_curve(result: Selection, page: Page, metric_name: str) -> None:
    curve = result.curve
    columns = {
        "Size>": [str(point.size) for point in curve],
        "Attribute": [point.attribute for point in curve],
        f"{metric_name}>": [format_score(point.score) for point in curve],
        "Gain>": [f"{point.gain:+z.3f}" for point in curve],
    }
    if result.balanced:
        columns["Balanced>"] = [format_score(point.balanced_score) for point in curve]
    selected_points = curve[: len(result.selected)]
    if isinstance(page, ReportPage):
        page.add_heading("Attributes")
        columns["Importance>"] = [format_score(result.importance[point.attribute]) for point in curve]
        columns["Substitutes"] = [", ".join(result.stand_ins.get(point.attribute, [])) for point in curve]
        markers = ["selected"] * len(selected_points)
    else:
        markers = [_format_bar(result, point.score) for point in selected_points]
    columns[""] = markers + ["not selected"] * (len(curve) - len(markers))
    page.add_table(list(columns), list(zip(*columns.values(), strict=True)))


def _format_bar(result: Selection, score: float) -> str:
    """Return a bar whose length is proportional to the gain of `score` over the baseline of `result`."""
    max_gain = max(point.score for point in result.curve) - result.baseline
    return "█" * round(_BAR_WIDTH * (score - result.baseline) / max_gain) if max_gain > 0 else ""
