"""The report plots of `select`."""

from matplotlib.ticker import MaxNLocator

from rsr.commands.select.result import Selection
from rsr.rendering.page import ReportPage
from rsr.rendering.plots import BLUE, GREY, MAX_BARS, ORANGE, create_plot, label_rows


def add_plots(result: Selection, page: ReportPage, metric_name: str) -> None:
    """Add plots of `result` to `page`: the score curve and the importances."""
    size = len(result.selected)
    scores = [result.baseline, *(point.score for point in result.curve)]
    caption = "On held-out rows. Orange: the selection. Dashed: all attributes. Dotted: the baseline."
    with create_plot(page, f"{metric_name} against size", caption, 10) as axes:
        axes.axhline(result.full_score, color=GREY, linestyle="--")
        axes.axhline(result.baseline, color=GREY, linestyle=":")
        axes.plot(range(len(scores)), scores, "o-", color=BLUE)
        axes.errorbar([size], [result.score], [result.score_error], fmt="o", markersize=9, color=ORANGE, zorder=3)
        axes.set(xlabel="attributes", ylabel=metric_name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid()
    if size:
        attributes = result.selected[:MAX_BARS]
        caption = "The fraction of the squared error of the baseline that each attribute removes, after those above it."
        with create_plot(page, "Importance of each attribute", caption, len(attributes)) as axes:
            axes.barh(range(len(attributes)), [result.importance[name] for name in attributes], 0.65, color=BLUE)
            label_rows(axes, attributes, "error removed")
