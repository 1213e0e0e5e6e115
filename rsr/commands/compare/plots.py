"""The report plots of `compare`."""

from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rsr.commands.compare.result import Comparison, Trial
from rsr.rendering.page import ReportPage
from rsr.rendering.plots import BLUE, GREY, ORANGE, create_plot, label_rows


def add_plots(result: Comparison, page: ReportPage) -> None:
    """Add plots of `result` to `page`: score against size and time against size."""
    trials = [trial for trial in result.results if not trial.error]
    trials.sort(key=lambda trial: (len(trial.reduct or ()), trial.seconds))
    if not trials:
        return
    _add_score_plot(page, result, trials)
    _add_time_plot(page, trials)


def _add_time_plot(page: ReportPage, trials: list[Trial]) -> None:
    caption = "Smallest reduct first; its size is in parentheses."
    with create_plot(page, "Size against time", caption, len(trials)) as axes:
        axes.plot([max(trial.seconds, 1e-5) for trial in trials], range(len(trials)), "o", color=BLUE)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
        label_rows(axes, [f"{trial.method} ({len(trial.reduct or ())})" for trial in trials], "seconds")


def _add_score_plot(page: ReportPage, result: Comparison, trials: list[Trial]) -> None:
    metric_name = "dependency"
    full_score = result.full_dependency
    if result.full_accuracy is not None:
        metric_name = "held-out R²" if result.metric == "r2" else "held-out accuracy"
        full_score = result.full_accuracy
    points = defaultdict[tuple[int, float], list[str]](list)
    for trial in trials:
        score = trial.dependency if trial.accuracy is None else trial.accuracy
        points[len(trial.reduct or ()), score or 0].append(trial.method)
    # Methods often coincide, so points are numbered and the caption names them.
    legend = " ".join(f"{number}: {', '.join(methods)}." for number, methods in enumerate(points.values(), 1))
    caption = f"Higher scores and smaller sizes are better. {legend}"
    with create_plot(page, f"Size against {metric_name}", caption, row_count=12) as axes:
        axes.axhline(full_score, color=GREY, linestyle="--", zorder=1, label="all attributes")
        if result.majority_accuracy is not None:
            axes.axhline(result.majority_accuracy, color=ORANGE, linestyle=":", zorder=1, label="baseline")
        sizes, scores = zip(*points, strict=True)
        axes.scatter(sizes, scores, s=30, color=BLUE, zorder=2)
        axes.margins(0.12)
        _annotate_points(axes, list(points))
        axes.set(xlabel="attributes", ylabel=metric_name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        axes.grid()


def _annotate_points(axes: Axes, points: list[tuple[int, float]]) -> None:
    """Label `points` on `axes` with one-based numbers, merging labels that would overlap."""
    low, high = axes.get_ylim()
    min_distance = (high - low) / 20
    labels: dict[tuple[int, float], list[str]] = {}
    for number, (size, score) in enumerate(points, 1):
        nearby_points = (point for point in labels if point[0] == size and abs(point[1] - score) < min_distance)
        labels.setdefault(next(nearby_points, (size, score)), []).append(str(number))
    for point, numbers in labels.items():
        axes.annotate(",".join(numbers), point, (5, 3), textcoords="offset points", fontsize=9)
