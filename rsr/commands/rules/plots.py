"""The report plots of `rules`."""

from typing import Any

from rsr.base.formatting import escape_control_characters
from rsr.commands.rules.result import Rules
from rsr.induction.rules import ORDERED_ALGORITHM
from rsr.rendering.page import ReportPage
from rsr.rendering.plots import BLUE, GREY, MAX_BARS, ORANGE, create_plot, label_rows

_CLASS_COLOURS = (BLUE, ORANGE, "#2f855a", "#805ad5", "#d69e2e")  # for the most frequent classes


def add_plots(result: Rules, page: ReportPage) -> None:
    """Add plots of `result` to `page`: the class distribution per rule of an ordered list."""
    if result.algorithm != ORDERED_ALGORITHM or len(result.rules) == 1:
        return
    rules = result.rules[:MAX_BARS]
    rule_indices = range(len(rules))
    caption = "Each bar shows the rows that one rule classifies, coloured by their actual class."
    with create_plot(page, "Class distribution per rule", caption, len(rules) + 1) as axes:
        row_counts = [rule.rows or 0 for rule in rules]
        offsets = [0.0] * len(rules)
        bars: list[Any] = []
        legend_labels = []
        for label, colour in zip(result.classes, _CLASS_COLOURS, strict=False):
            widths = [(rule.shares or {}).get(label, 0) * (rule.rows or 0) for rule in rules]
            bars.append(axes.barh(rule_indices, widths, 0.65, offsets, color=colour))
            legend_labels.append(escape_control_characters(label[:20]))
            offsets = [offset + width for offset, width in zip(offsets, widths, strict=True)]
        if len(result.classes) > len(_CLASS_COLOURS):
            bars.append(axes.barh(rule_indices, row_counts, 0.65, color=GREY, zorder=0.9))
            legend_labels.append("others")
        axes.figure.legend(bars, legend_labels, loc="outside upper right", ncols=3, frameon=False)
        label_rows(axes, [f"rule {index + 1}" for index in rule_indices], "rows")
