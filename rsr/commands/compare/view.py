"""The view of `compare`."""

from collections import defaultdict
from statistics import fmean

from rsr.base.formatting import format_fraction, format_score
from rsr.commands.compare.result import Comparison, Comparisons, Trial
from rsr.rendering.header import REDUCT_GLOSSARY, format_names, format_seconds, format_timings, render_header
from rsr.rendering.page import Metric, NameList, Page, ReportPage, SummaryField
lazy from rsr.commands.compare.plots import add_plots

_MAX_ATTRIBUTE_NAMES = 20


def render_result(result: Comparison, page: Page) -> None:
    """Render the single-table comparison `result` to `page`."""
    fields: list[SummaryField] = [
        ("Core", NameList(result.core, result.core)),
        ("Dependency", Metric(format_fraction(result.full_dependency), " with all attributes")),
        ("Minimum", _format_minimum(result)),
    ]
    headers = ["Method", "Size>", "Excess>", "Dependency>", "Reduct", "Time>"]
    if result.folds:
        full_score = format_score(result.full_accuracy, result.full_accuracy_spread)
        suffix = f" with all attributes; baseline {format_score(result.majority_accuracy)}"
        fields.append((_get_metric_name(result), Metric(full_score, suffix)))
        headers.append(_get_metric_name(result) + ">")
    render_header(result, page, fields)
    if isinstance(page, ReportPage):
        page.title = "Methods compared"
        page.glossary = REDUCT_GLOSSARY
        add_plots(result, page)
        page.add_heading("Methods")
    page.add_table(headers, [_format_trial(trial, result)[: len(headers)] for trial in result.results])
    if warning := _format_baseline_warning(result):
        page.add_warning(warning)
    reduct_rows = [[trial.method, _format_reduct(trial, result)] for trial in result.results]
    page.add_table(["Method", "Attributes"], reduct_rows)
    if legend := _format_legend(result):
        page.add_line(legend)


def render_comparisons(result: Comparisons, page: Page) -> None:
    """Render each table of `result` to `page`, followed by the means over all tables."""
    finished_trials = defaultdict[str, list[Trial]](list)
    for title, comparison in result.tables.items():
        page.add_line(f"{title}:")
        render_result(comparison, page)
        for trial in comparison.results:
            if trial.error is None:
                finished_trials[trial.method].append(trial)
    rows = [_format_means(trials) for trials in finished_trials.values() if len(trials) == len(result.tables)]
    page.add_fields([("Tables", str(len(result.tables))), ("Time", format_timings(result.timings))])
    page.add_line("Means over all tables, for the methods that finished on every table:")
    headers = ["Method", "Size>", "Dependency>", "Time>"]
    metric_names = {_get_metric_name(comparison) for comparison in result.tables.values() if comparison.folds}
    if len(metric_names) == 1:  # Accuracy and R² cannot be averaged together.
        headers.append(metric_names.pop() + ">")
    page.add_table(headers, [row[: len(headers)] for row in rows])


def _format_trial(trial: Trial, comparison: Comparison) -> list[str]:
    if trial.reduct is None or trial.dependency is None:
        return [trial.method, "-", "-", "-", "-", "-", "-"]
    return [
        trial.method,
        str(len(trial.reduct)),
        _format_excess(trial, comparison),
        format_fraction(trial.dependency),
        ("yes" if trial.is_reduct else "no") + ("*" if _has_custom_criterion(trial) else ""),
        format_seconds(trial.seconds),
        format_score(trial.accuracy, trial.accuracy_spread),
    ]


def _format_means(trials: list[Trial]) -> list[str]:
    return [
        trials[0].method,
        f"{fmean(len(trial.reduct or ()) for trial in trials):.1f}",
        format_fraction(fmean(trial.dependency or 0 for trial in trials)),
        format_seconds(fmean(trial.seconds for trial in trials)),
        format_score(fmean(trial.accuracy or 0 for trial in trials)),
    ]


def _get_metric_name(comparison: Comparison) -> str:
    return "R²" if comparison.metric == "r2" else "Accuracy"


def _has_custom_criterion(trial: Trial) -> bool:
    return trial.preserves not in ("positive-region", None)


def _format_baseline_warning(comparison: Comparison) -> str:
    """Return a warning that names the methods that do not beat the baseline on held-out rows, or ""."""
    trials = [trial for trial in comparison.results if trial.beats_guessing is False]
    worse_methods = [trial.method for trial in trials if trial.accuracy != comparison.majority_accuracy]
    tied_methods = [trial.method for trial in trials if trial.accuracy == comparison.majority_accuracy]
    sentences = []
    if worse_methods:
        sentences.append(f"Worse than the baseline on held-out rows: {', '.join(worse_methods)}.")
    if tied_methods:
        sentences.append(f"No better than the baseline on held-out rows: {', '.join(tied_methods)}.")
    return " ".join(sentences)


def _format_excess(trial: Trial, comparison: Comparison) -> str:
    """Return the number of attributes that `trial` has above the lower bound of `comparison`."""
    if trial.above_minimum is None:
        return "-"
    excess = f"+{trial.above_minimum}" if trial.above_minimum else "0"
    return excess if comparison.minimum_proven else f"{excess} at most"


def _format_minimum(comparison: Comparison) -> Metric | str:
    noun = " attribute" if comparison.lower_bound == 1 else " attributes"
    if comparison.minimum_proven:
        return Metric(f"{comparison.lower_bound:,}", noun)
    if comparison.lower_bound:
        return Metric(f"at least {comparison.lower_bound:,}", noun)
    return "unknown; add minimum to --methods to compute it"


def _format_reduct(trial: Trial, comparison: Comparison) -> str:
    """Return the error of `trial`, or its attributes, each with the number of folds that selected it."""
    if trial.error or trial.reduct is None:
        return trial.error or ""
    labels = trial.reduct
    if trial.stability is not None and comparison.folds is not None:
        labels = [f"{name} ({round(trial.stability.get(name, 0) * comparison.folds)})" for name in trial.reduct]
    return format_names(labels, _MAX_ATTRIBUTE_NAMES)


def _format_legend(comparison: Comparison) -> str:
    sentences = []
    if any(map(_has_custom_criterion, comparison.results)):
        sentences.append("* By the method's own criterion, not by the positive region.")
    if comparison.folds:
        sentences.append(
            f"{_get_metric_name(comparison)}: a decision tree's mean and standard deviation over {comparison.folds} "
            "folds. Baseline: a constant prediction. In parentheses: the number of folds that selected the attribute."
        )
    return " ".join(sentences)
