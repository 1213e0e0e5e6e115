"""Shared style and helpers for report plots. Importing this module loads matplotlib."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rsr.base.formatting import escape_control_characters
from rsr.rendering.page import ReportPage

BLUE = "#2563a8"
ORANGE = "#c2570c"
GREY = "#667085"
MAX_BARS = 25
_MAX_LABEL_LENGTH = 24
_STYLE: Any = {
    "text.parse_math": False,  # Column names may contain dollar signs.
    "svg.fonttype": "none",  # Browser fonts cover more of Unicode.
    "svg.hashsalt": "rsr",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ec",
}


@contextmanager
def create_plot(page: ReportPage, title: str, caption: str, row_count: int) -> Iterator[Axes]:
    """Yield axes tall enough for `row_count` labels, then add the figure to `page` with `title` and `caption`."""
    svg = io.BytesIO()
    # "default" overrides the user's matplotlibrc, which may enable LaTeX or a dark theme.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((4.8, 0.9 + 0.27 * max(row_count, 4)), layout="constrained")
        yield figure.subplots()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    page.add_figure(title, caption, svg.getvalue())


def label_rows(axes: Axes, labels: Sequence[str], axis_title: str) -> None:
    """Put `labels` on the y axis of `axes`, top to bottom, and `axis_title` on the x axis."""
    short_labels = [
        label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…" for label in labels
    ]
    axes.set_yticks(range(len(labels)), [escape_control_characters(label) for label in short_labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel(axis_title)
    axes.grid(axis="x")
