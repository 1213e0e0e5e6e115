"""The report plots of `reduce`."""

import math

from rsr.commands.reduce.result import Reduction
from rsr.rendering.page import ReportPage
from rsr.rendering.plots import BLUE, GREY, MAX_BARS, ORANGE, create_plot, label_rows


def add_plots(result: Reduction, page: ReportPage) -> None:
    """Add plots of `result` to `page`: dependency per step and significance per attribute."""
    if steps := result.steps:
        stride = math.ceil(len(steps) / (2 * MAX_BARS))
        steps = steps[::stride]
        caption = "The fraction of rows in the positive region after each step. Dashed: all attributes."
        with create_plot(page, "Dependency as attributes are added", caption, len(steps)) as axes:
            axes.plot([step.dependency for step in steps], range(len(steps)), "o-", color=BLUE, clip_on=False)
            axes.axvline(result.full_dependency, color=GREY, linestyle="--")
            axes.set_xlim(0, 1.02)
            labels = [("− " if step.action == "drop" else "+ ") + step.attribute for step in steps]
            label_rows(axes, labels, "dependency")
    if ranking := sorted((result.significance or {}).items(), key=lambda pair: -pair[1])[:MAX_BARS]:
        caption = "The dependency that is lost if one attribute is removed. Orange: in every reduct (the core)."
        with create_plot(page, "Significance of each attribute", caption, len(ranking)) as axes:
            colours = [ORANGE if name in result.core else BLUE for name, _ in ranking]
            axes.barh(range(len(ranking)), [loss for _, loss in ranking], 0.65, color=colours)
            label_rows(axes, [name for name, _ in ranking], "dependency lost")
