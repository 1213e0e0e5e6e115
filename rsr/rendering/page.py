"""The `Page` protocol that views render to, and its HTML implementations for notebooks and reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol
lazy import base64
lazy import html

from rsr.base.formatting import escape_control_characters, format_list

MAX_DISPLAY_ROWS = 40
MAX_DISPLAY_NAMES = 60


@dataclass(frozen=True)
class Metric:
    """A number and the text that follows it. A report shows it as a card."""

    value: str
    suffix: str = ""

    def __str__(self) -> str:
        return self.value + self.suffix


@dataclass(frozen=True)
class NameList:
    """Column names. A report shows each as a chip, with a second colour for `core_names`."""

    column_names: list[str]
    core_names: Collection[str] = ()

    def __str__(self) -> str:
        return format_list(self.column_names, MAX_DISPLAY_NAMES) if self.column_names else "(none)"


class HighlightedCell(str):
    """A table cell that has a background colour in a report."""


type SummaryField = tuple[str, str | Metric | NameList]  # a label and its value


class RuleRow(NamedTuple):
    """One row of a rule table. Lines may break between `conditions`, but not inside one."""

    number: int
    conditions: list[str]
    cells: list[str]
    annotation: str


class Page(Protocol):
    """The output of a view. Every string is plain text, which the page escapes."""

    def add_line(self, text: str) -> None:
        """Append `text` as a paragraph."""

    def add_warning(self, text: str) -> None:
        """Append `text` as an emphasized paragraph."""

    def add_fields(self, fields: Sequence[SummaryField], highlight: str = "") -> None:
        """Append the label-value pairs `fields`, emphasizing the one whose label is `highlight`."""

    def add_table(
        self, headers: Sequence[str], rows: Sequence[Sequence[str]], max_rows: int = MAX_DISPLAY_ROWS
    ) -> None:
        """Append `rows`, truncated to `max_rows`. Columns whose `headers` end in `>` are right-aligned."""

    def add_rules(self, headers: Sequence[str], rules: Sequence[RuleRow]) -> None:
        """Append a table of `rules`. The first of `headers` is for the conditions, the others for the cells."""


class HtmlPage:
    """A `Page` that builds an HTML fragment, which a notebook displays without a style sheet."""

    def __init__(self) -> None:
        self._fragments: list[str] = []

    def add_line(self, text: str) -> None:
        self._fragments.append(f"<p>{_escape_text(text)}</p>")

    def add_warning(self, text: str) -> None:
        self._fragments.append(f'<p class="warning"><strong>{_escape_text(text)}</strong></p>')

    def add_fields(self, fields: Sequence[SummaryField], highlight: str = "") -> None:
        rows = []
        for label, value in fields:
            value_tag = "th" if label == highlight else "td"
            rows.append(_render_cell("th", label) + _render_cell(value_tag, str(value)))
        self._append_table(rows)

    def add_table(
        self, headers: Sequence[str], rows: Sequence[Sequence[str]], max_rows: int = MAX_DISPLAY_ROWS
    ) -> None:
        body = [_render_cells(row, headers) for row in rows[:max_rows]]
        self._append_table([_render_headers(headers), *body])
        if len(rows) > max_rows:
            self.add_line(f"... and {len(rows) - max_rows:,} more; to_dict() returns all rows.")

    def add_rules(self, headers: Sequence[str], rules: Sequence[RuleRow]) -> None:
        rows = [_render_headers(["#>", *headers])]
        for rule in rules:
            number = _render_cell("td", str(rule.number), is_numeric=True)
            rows.append(number + _render_premise(rule) + _render_cells(rule.cells, headers[1:]))
        self._append_table(rows)

    def _append_table(self, rows: Sequence[str]) -> None:
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        self._fragments.append(f'<div class="scroll"><table>{body}</table></div>')

    def render_html(self) -> str:
        """Return the content as one HTML element."""
        # The classes stop MathJax from parsing dollar signs as formulas.
        return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(self._fragments) + "</div>"


class ReportPage(HtmlPage):
    """The body of a report, styled by the page template. It supports figures and never truncates a table."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.glossary: dict[str, str] = {}  # maps a term to its definition, which follows it in a sentence

    def add_fields(self, fields: Sequence[SummaryField], highlight: str = "") -> None:
        cards = []
        paragraphs = []
        for label, value in fields:
            if isinstance(value, Metric):
                cards.append(_render_card(label, value))
            elif isinstance(value, NameList) and value.column_names:
                self._fragments.append(_render_chips(label, value))
            else:
                paragraphs.append(f'<p class="fact"><b>{_escape_text(label)}:</b> {_escape_text(str(value))}</p>')
        if cards:
            self._fragments.append(f'<div class="cards">{"".join(cards)}</div>')
        self._fragments += paragraphs

    def add_table(
        self, headers: Sequence[str], rows: Sequence[Sequence[str]], max_rows: int = MAX_DISPLAY_ROWS
    ) -> None:
        super().add_table(headers, rows, len(rows))

    def add_heading(self, text: str) -> None:
        """Append `text` as a section heading."""
        self._fragments.append(f"<h2>{_escape_text(text)}</h2>")

    def add_details(self, summary: str, text: str) -> None:
        """Append `text`, collapsed under `summary`."""
        self._fragments.append(f"<details><summary>{_escape_text(summary)}</summary>{_escape_text(text)}</details>")

    def add_figure(self, title: str, caption: str, svg: bytes) -> None:
        """Append `svg` between `title` and `caption`, embedded as an image so that it cannot run scripts."""
        url = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
        self._fragments.append("<figure>")
        self.add_heading(title)
        self._fragments.append(f'<img src="{url}" alt="{_escape_text(title)}; the tables list the values">')
        self._fragments.append(f"<figcaption>{_escape_text(caption)}</figcaption></figure>")


def _escape_text(text: str) -> str:
    return html.escape(escape_control_characters(text))


def _render_cell(tag: str, text: str, is_numeric: bool = False) -> str:
    attributes = 'class="number" style="text-align: right"' if is_numeric else 'style="text-align: left"'
    if isinstance(text, HighlightedCell):
        attributes += ' class="highlighted"'
    return f"<{tag} {attributes}>{_escape_text(text)}</{tag}>"


def _render_cells(cells: Sequence[str], headers: Sequence[str]) -> str:
    return "".join(_render_cell("td", cell, header.endswith(">")) for cell, header in zip(cells, headers, strict=True))


def _render_headers(headers: Sequence[str]) -> str:
    return "".join(_render_cell("th", header.removesuffix(">"), header.endswith(">")) for header in headers)


def _render_premise(rule: RuleRow) -> str:
    start_tag = '<span class="condition" style="display: inline-block">'
    conditions = [f"{start_tag}{_escape_text(condition)}</span>" for condition in rule.conditions]
    premise = " <small>AND</small> ".join(conditions)
    if rule.annotation:
        premise += f"<br><em>{_escape_text(rule.annotation)}</em>"
    return f'<td class="premise" style="text-align: left">{premise}</td>'


def _render_card(label: str, metric: Metric) -> str:
    suffix = metric.suffix.lstrip(",; ")
    return f"<div><small>{_escape_text(label)}</small><b>{_escape_text(metric.value)}</b>{_escape_text(suffix)}</div>"


def _render_chips(label: str, name_list: NameList) -> str:
    chips = []
    for name in name_list.column_names:
        css_class = "chip core" if name in name_list.core_names else "chip"
        chips.append(f'<span class="{css_class}">{_escape_text(name)}</span>')
    return f'<p class="chips"><b>{_escape_text(label)}:</b> {" ".join(chips)}</p>'
