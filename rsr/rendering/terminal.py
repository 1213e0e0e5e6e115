"""The `Page` for terminals and pipes. User-supplied text is never interpreted as markup or escape sequences."""

import sys
from collections.abc import Sequence

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from rsr.base.formatting import escape_control_characters
from rsr.rendering.page import MAX_DISPLAY_ROWS, RuleRow, SummaryField
lazy from rsr.rendering.rule_table import format_rule_table

_MAX_UNWRAPPED_LENGTH = 16


class TerminalPage:
    """A `Page` with borders and colour if stdout is a terminal, and plain aligned text otherwise."""

    def __init__(self) -> None:
        self._is_terminal = sys.stdout.isatty()
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._is_terminal:
            self._console = Console(markup=False, emoji=False, highlight=False, color_system=None, width=80)
        self._sections: list[str] = []

    def _append_renderable(self, renderable: object) -> None:
        with self._console.capture() as capture:
            self._console.print(renderable)
        self._sections.append("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))

    def add_line(self, text: str, style: str = "") -> None:
        self._append_renderable(Text(escape_control_characters(text), style))

    def add_warning(self, text: str) -> None:
        self.add_line(text, "bold yellow")

    def add_fields(self, fields: Sequence[SummaryField], highlight: str = "") -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold", no_wrap=True)
        table.add_column(overflow="fold")
        for label, value in fields:
            style = "bold green" if label == highlight else ""
            table.add_row(label, Text(escape_control_characters(str(value)), style))
        self._append_renderable(table)

    def add_table(
        self, headers: Sequence[str], rows: Sequence[Sequence[str]], max_rows: int = MAX_DISPLAY_ROWS
    ) -> None:
        table = Table(box=box.ROUNDED if self._is_terminal else None, pad_edge=self._is_terminal, border_style="dim")
        for column_index, header in enumerate(headers):
            is_numeric = header.endswith(">")
            is_short = all(len(row[column_index]) <= _MAX_UNWRAPPED_LENGTH for row in rows[:max_rows])
            table.add_column(
                header.removesuffix(">"), justify="right" if is_numeric else "left", overflow="fold", no_wrap=is_short
            )
        for row in rows[:max_rows]:
            table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
        self._append_renderable(table)
        if len(rows) > max_rows:
            self._sections[-1] += f"... and {len(rows) - max_rows:,} more; --json prints all rows.\n"

    def add_rules(self, headers: Sequence[str], rules: Sequence[RuleRow]) -> None:
        with self._console.capture() as capture:
            self._console.print(format_rule_table(headers, rules, self._console.width), soft_wrap=True)
        self._sections.append(capture.get())

    def write_to_stdout(self) -> None:
        """Write the sections to stdout, separated by blank lines."""
        sys.stdout.write("\n".join(self._sections))
